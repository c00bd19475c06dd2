package examples

import (
	"testing"

	"github.com/weir/weir/internal/sandbox/traffic"
)

var crawlerFindings = []string{
	"crawl_complete 2 of 4, 1 duplicates, 0 extras, passed false",
	"crawl_complete 0 of 0, 0 duplicates, 1 extras, passed true",
	`crawl_complete misses {"url":"https://example.org/shop"}`,
	`crawl_complete misses {"url":"https://example.org/slow"}`,
	`crawl_fresh {"pages":4,"median_seconds":5,"p95_seconds":30,"newest_unix_seconds":1709208050}`,
	`crawl_fresh {"pages":1,"median_seconds":240,"p95_seconds":240,"newest_unix_seconds":1709208270}`,
	"seeds_crawled 3 of 4, 1 duplicates, 0 extras, passed false",
	`seeds_crawled misses {"url":"https://example.org/shop"}`,
}

func TestCrawlerMeasuresCompletenessAndFreshness(t *testing.T) {
	t.Parallel()
	expectChecks(t, "crawler/weir.yaml", map[string]traffic.Source{
		"crawl-requests":  {File: "crawler/requests.jsonl"},
		"crawl-responses": {File: "crawler/responses.jsonl"},
	}, crawlerFindings...)
}
