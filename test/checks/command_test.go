package checks

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/testkit/rig"
)

func missLines(lines []document) (misses []string) {
	for _, line := range lines {
		if line.Kind == "miss" {
			misses = append(misses, line.asMiss())
		}
	}
	slices.Sort(misses)
	return misses
}

func TestCheckReadsTopicsOnceAndCommitsNothing(t *testing.T) {
	w := newWorld(t)
	source := w.Topic(2)
	target := w.Topic(2)
	s := w.stream(4, 2, 0)
	source.Produce(s.requests...)
	slices.Reverse(s.answers) // no order makes a record late here
	target.Produce(s.answers...)
	lenient := accuracy("lenient", source, target, "1h")
	lenient["accuracy"].(keys)["min_matched"] = 0.96
	config := w.config(nil, accuracy(w.Name, source, target, "1h"), lenient)

	w.expect("the misses", missLines(w.check(1, w.Name, "-c", config, "--misses")), s.missed())
	var got []string
	for _, line := range w.check(0, "lenient", "-c", config, "--from", w.start.Add(time.Minute).Format(time.RFC3339), "--to", w.start.Add(3*time.Minute).Format(time.RFC3339)) {
		got = append(got, fmt.Sprint(line.Name, " ", time.UnixMilli(line.Tmst).Sub(w.start), line.number("total"), line.number("matched"), line.number("extras")))
	}
	w.expect("the windows in range", got, []string{"lenient 1m0s 100 96 0", "lenient 2m0s 100 96 0"})
	w.expect("the commits", source.Committed(), []int64{-1, -1})
	w.check(2, "lenint", "-c", config)
}

func TestSeedsInAFileAreLookedForInATopicOfAnotherFormat(t *testing.T) {
	w := newWorld(t)
	responses := w.Topic(2)
	for _, event := range []rig.Event{{ID: 12, Name: "ok"}, {ID: 12, Name: "ok"}, {ID: 13, Name: "failed"}, {ID: 99, Name: "ok"}} {
		event.CreatedAt = w.start
		responses.Produce(&kgo.Record{Value: event.Encode()})
	}
	seeds := w.WriteFile("seeds.csv", "id\n12\n13\n")
	config := w.config(nil, keys{"name": "seeds", "window": "1m", "accuracy": keys{
		"source": keys{"file": "seeds.csv", "key": []string{"id"}}, "within": "100ms",
		"target": keys{
			"topic": responses.Name, "format": "protobuf", "schema": keys{"file": rig.SchemaFile, "message": rig.SchemaMessage},
			"key": []string{"id"}, "filter": `record.name == "ok"`,
		},
	}})
	weir := w.Start("run", "-c", config)
	once := w.check(0, "-c", config, "--misses")
	for _, found := range [][]document{once, append(w.awaitTotal(weir, "seeds", 2), all(weir, "seeds", "misses")...)} {
		result := found[0]
		miss := found[1]
		w.expect("total, matched, duplicates and extras", []int{result.number("total"), result.number("matched"), result.number("duplicates"), result.number("extras")}, []int{2, 1, 1, 1})
		w.expect("the miss", miss.Value, map[string]any{"file": seeds, "line": 3.0, "key": map[string]any{"id": 13.0}})
	}
}

func TestAHiddenFieldIsInNoMiss(t *testing.T) {
	w := newWorld(t)
	both := w.Topic(1)
	both.Produce(w.record(0, 0, `{"id":"secret-1"}`), w.record(0, 0, `{"id":"secret-2"}`), w.record(0, 0, `{"ref":"secret-1"}`), w.record(0, 0, `{"id":["secret-3"]}`))
	check := accuracy("c", both, both, "1h")
	check["accuracy"].(keys)["source"].(keys)["filter"] = "has(record.id)"
	check["accuracy"].(keys)["target"].(keys)["filter"] = "has(record.ref)"
	check["accuracy"].(keys)["source"].(keys)["event_time"] = `timestamp + duration("7s")`
	weir := w.Start("check", "-c", w.config(keys{
		"results":   []keys{{"log": true}},
		"pipelines": []keys{{"name": "p", "topics": []string{both.Name}, "format": "json", "sensitive": keys{"fields": []string{"id"}}}},
	}, check))
	weir.ExpectExit(1)
	if said := weir.Stdout() + weir.Stderr(); strings.Contains(said, "secret") || strings.Contains(said, ":07Z") || !strings.Contains(said, "missed  "+both.Name+"/0 at offset 1\n") ||
		!strings.Contains(said, "total 2, matched 1, miss 1, undecodable 1") {
		t.Errorf("weir said:\n%s", said)
	}
}

func TestFilesInObjectStores(t *testing.T) {
	w := newWorld(t)
	google, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true, PublicHost: "127.0.0.1"})
	w.must(err)
	google.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "lake"})
	amazon := s3mem.New()
	w.must(amazon.CreateBucket("lake"))
	endpoints := map[string]string{}
	for scheme, handler := range map[string]http.Handler{"gs": google.HTTPHandler(), "s3": gofakes3.New(amazon).Server()} {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		endpoints[scheme] = "?endpoint=" + server.URL
		objects := bucket.Open(bucket.Location{Scheme: scheme, Bucket: "lake", Endpoint: server.URL, Local: true})
		for key, content := range map[string]string{"a.csv": "id\n1\n", "b.csv": "id\n2\n3\n", "day/1/part.csv": "id\n4\n", "day/2/part.csv": "id\n5\n6\n", "day/_SUCCESS": "done"} {
			w.must(objects.Put(t.Context(), key, []byte(content)))
		}
		w.must(objects.Close())
	}
	var checks []keys
	var want []int
	for scheme, endpoint := range endpoints {
		for pattern, total := range map[string]int{"a.csv": 1, "*.csv": 6, "day/": 15, "day/*/part.csv": 15} {
			side := keys{"file": scheme + "://lake/" + pattern + endpoint, "format": "csv"}
			checks = append(checks, keys{"name": fmt.Sprint("c", len(checks)), "sql": keys{"source": side, "query": "select sum(id) as total from source"}})
			want = append(want, total)
		}
		checks = append(checks, keys{"name": "absent-" + scheme, "sql": keys{"source": keys{"file": scheme + "://lake/c.csv" + endpoint}, "query": "select 1"}})
	}
	var got []int
	for _, line := range w.check(1, "-c", w.write(keys{"checks": checks})) {
		got = append(got, line.number("total"))
	}
	w.expect("the sums", got, want)
}

func TestBatchesThatExpandPastAChecksMemoryAreReadWhole(t *testing.T) {
	w := newWorld(t)
	source := w.Topic(1)
	target := w.Topic(1)
	// The answers come to 11 MB. Most are in one batch, and the rest in several of 1 MB.
	s := w.stream(4, 1, 30_000)
	source.Produce(s.requests...)
	zstd := kgo.ProducerBatchCompression(kgo.ZstdCompression())
	target.Through(w.Producer(zstd, kgo.ProducerBatchMaxBytes(20<<20), kgo.ProducerLinger(200*time.Millisecond))).Produce(s.answers[:200]...)
	target.Through(w.Producer(zstd)).Produce(s.answers[200:]...)
	config := w.config(nil, accuracy(w.Name, source, target, "1h"))
	lines := w.check(1, w.Name, "-c", config, "--misses")
	w.expect("the misses", missLines(lines), s.missed())
	w.expect("the answers", sum(w.check(1, w.Name, "-c", config), "target_total"), len(s.answers))
}

func TestAQueryThatErrsMakesStatusExit1(t *testing.T) {
	w := newWorld(t)
	source := keys{"file": w.WriteFile("prices.csv", "price\n$5.00\n$7.00\n")}
	weir := w.Start("run", "-c", w.config(nil, keys{"name": w.Name, "sql": keys{"source": source, "query": "select sum(price) from source"}}))
	weir.AwaitMetric(1, "weir_check_windows_total", "outcome=error").Expect(0, "weir_check_passed")
	status := w.Start("status", "--url", weir.URL())
	status.ExpectExit(1)
	w.expect("the state and the cause", []bool{strings.Contains(status.Stdout(), "failing"), strings.Contains(status.Stdout(), "a column of text")}, []bool{true, true})
}
