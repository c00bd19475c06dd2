package results

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/sink/results"
)

type page struct {
	Scope            string
	CaughtUp         bool `json:"caught_up"`
	Truncated        bool
	TruncatedThrough string `json:"truncated_through"`
	NextPageToken    string `json:"next_page_token"`
	Results, Misses  []results.Document
}

func (p *pod) page(route, query string) (answer page) {
	p.t.Helper()
	p.getJSON("/api/v1/checks/c/"+route+"?"+query, &answer)
	return answer
}

func (p page) ids() (all string) {
	for _, d := range slices.Concat(p.Results, p.Misses) {
		all += d.ID
	}
	return all
}

func TestAnyPodGivesTheNextPage(t *testing.T) {
	w := newWorld(t)
	const own = "results: [{topic: of-the-check}]"
	one := w.start("{log: true}", own)
	for i := range 7 {
		one.deliver(result(results.Check, fmt.Sprint(i), i/2, `{}`))
	}
	first := one.page("results", "limit=3")
	one.deliver(result(results.Check, "7", 9, `{}`))
	one.stop()
	if len(one.logged()) > 0 {
		t.Errorf("the top-level destination got %q", one.logged())
	}

	two := w.newPod("{log: true}", own)
	if before := two.page("results", ""); before.Scope != "group" || before.CaughtUp || before.Results == nil {
		t.Errorf("before it has read the topic, it says %+v", before)
	}
	two.run(two.Run)
	await(t, "the second pod to catch up", func() bool { return two.page("results", "").CaughtUp })
	second := two.page("results", "limit=4&page_token="+first.NextPageToken)
	if first.ids() != "654" || second.ids() != "3210" || second.NextPageToken != "" {
		t.Errorf("the pages are %+v and %+v", first, second)
	}
	for query, want := range map[string]string{
		"from=2026-03-01T10:01:00Z&to=2026-03-01T10:03:00Z": "5432", "to=2026-03-01T11:01:00+01:00": "10", "from=1772359380000": "76",
		"from=2026-03-02": "", "from=36500d&to=2026-03-02": "76543210",
	} {
		if got := two.page("results", query).ids(); got != want {
			t.Errorf("%s gives %q, not %q", query, got, want)
		}
	}
}

func TestTheAPISaysWhatIsWrongAndWhatIsMissing(t *testing.T) {
	p := newWorld(t).newPod("", "history: 1h")
	for query, want := range map[string]string{
		"limit=0": "from 1 to 1000", "limit=1001": "from 1 to 1000", "limit=many": "from 1 to 1000", "limit=1&limit=2": "more than once",
		"from=yesterday": "from must be a time", "to=-5m": "to must be a time", "from=1h&to=2h": "later than to",
		"page_token=abc": "not one that weir gave", "size=3": "takes from, to, limit, page_token", "from=%zz": "not URL-encoded",
	} {
		if code, body := p.get("/api/v1/checks/c/misses?" + query); code != http.StatusBadRequest || !strings.Contains(body, want) {
			t.Errorf("%s gives %d: %s", query, code, body)
		}
	}
	if code, body := p.get("/api/v1/checks/d/results"); code != http.StatusNotFound || !strings.Contains(body, "there is c") {
		t.Errorf("an unknown check gives %d: %s", code, body)
	}

	p.Publish(result(results.Failure, "f", 0, `{}`), result(results.Lag, "l", 0, `{}`))
	var readings page
	p.getJSON("/api/v1/results/lag/c", &readings)
	if readings.ids() != "l" {
		t.Errorf("the lag results are %+v", readings)
	}

	large := `{"key":"` + strings.Repeat("x", 1<<20) + `"}`
	for minute := range 8 { // one more than fits in the share of the default memory
		p.Publish(result(results.Miss, fmt.Sprint(minute), minute, large))
	}
	got := p.page("misses", "to=2026-03-01T10:01:00Z")
	if got.Scope != "pod" || !got.CaughtUp || !got.Truncated || got.TruncatedThrough != "2026-03-01T10:00:00Z" || len(got.Misses) > 0 {
		t.Errorf("after a flood it says %+v", got)
	}
}
