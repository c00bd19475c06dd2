package checks

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

type keys = rig.Keys

type world struct {
	*rig.Rig
	tb testing.TB
	// start is a whole minute, more than an hour ago.
	start time.Time
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return worldOn(t, rig.New(t))
}

func worldOn(tb testing.TB, r *rig.Rig) *world {
	r.Group = "weir-check-" + r.Name
	return &world{r, tb, time.Now().Add(-70 * time.Minute).Truncate(time.Minute)}
}

func (w *world) must(err error) {
	w.tb.Helper()
	if err != nil {
		w.tb.Fatal(err)
	}
}

func (w *world) expect(what string, got, want any) {
	w.tb.Helper()
	if d := cmp.Diff(want, got); d != "" {
		w.tb.Errorf("%s (-want +got):\n%s", what, d)
	}
}

func (w *world) write(config keys) string {
	text, err := yaml.Marshal(config)
	w.must(err)
	return w.WriteFile("weir.yaml", string(text))
}

// config has a broker, and more at the top level.
func (w *world) config(top keys, checks ...keys) string {
	config := keys{"kafka": keys{"brokers": []string{w.Broker}}, "listen": "127.0.0.1:0", "checks": checks}
	maps.Copy(config, top)
	return w.write(config)
}

// accuracy compares ids in windows of a minute. Only records that exist before weir starts may meet a short idle_after.
func accuracy(name string, source, target *rig.Topic, idleAfter string) keys {
	return keys{"name": name, "window": "1m", "idle_after": idleAfter, "accuracy": keys{
		"source": keys{"topic": source.Name, "format": "json", "key": []string{"id"}},
		"target": keys{"topic": target.Name, "format": "json", "key": []string{"ref"}},
		"within": "20s", "min_matched": 0.99,
	}}
}

func (w *world) record(after time.Duration, partition int, format string, args ...any) *kgo.Record {
	return &kgo.Record{Timestamp: w.start.Add(after), Partition: int32(partition), Value: fmt.Appendf(nil, format, args...)}
}

// stream has 100 requests a minute, and an answer to all but every 25th: some 10 s before, most 15 s after.
type stream struct {
	requests, answers []*kgo.Record
	dropped           map[int]*kgo.Record
}

func (w *world) stream(minutes, partitions, padding int) (s stream) {
	s.dropped = map[int]*kgo.Record{}
	for id := range 100 * minutes {
		at := time.Duration(id) * 600 * time.Millisecond
		delay := 15 * time.Second
		s.requests = append(s.requests, w.record(at, id%partitions, `{"id":%d}`, id))
		if id%7 == 0 && at > time.Minute {
			delay = -10 * time.Second
		}
		if id%25 == 3 {
			s.dropped[id] = s.requests[id]
		} else {
			s.answers = append(s.answers, w.record(at+delay, id/2%partitions, `{"ref":"%d","body":%q}`, id, strings.Repeat("x", padding)))
		}
	}
	slices.SortStableFunc(s.answers, func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
	return s
}

// missed spells the dropped requests as misses does, once they have been produced.
func (s stream) missed() (lines []string) {
	for id, r := range s.dropped {
		lines = append(lines, fmt.Sprintf(`%s/%d@%d {"id":%d}`, r.Topic, r.Partition, r.Offset, id))
	}
	slices.Sort(lines)
	return lines
}

type document struct {
	Name, ID, Kind string
	Tmst           int64
	Emitted        time.Time
	Value          map[string]any
}

func (d document) number(name string) int {
	n, _ := d.Value[name].(float64)
	return int(n)
}

func (d document) asMiss() string {
	key, _ := json.Marshal(d.Value["key"])
	return fmt.Sprintf("%s/%d@%d %s", d.Value["topic"], d.number("partition"), d.number("offset"), key)
}

// all gives a check's results or misses, oldest first.
func all(weir *rig.Weir, name, route string) (found []document) {
	for token := ""; ; {
		var page struct {
			Results, Misses []document
			Next            string `json:"next_page_token"`
		}
		query := url.Values{"limit": {"1000"}}
		if token != "" {
			query.Set("page_token", token)
		}
		weir.GetJSON("/api/v1/checks/"+name+"/"+route+"?"+query.Encode(), &page)
		found = slices.Concat(found, page.Results, page.Misses)
		token = page.Next
		if token == "" {
			slices.Reverse(found)
			return found
		}
	}
}

func misses(weir *rig.Weir, name string) (lines []string) {
	for _, d := range all(weir, name, "misses") {
		lines = append(lines, d.asMiss())
	}
	slices.Sort(lines)
	return lines
}

func sum(results []document, name string) (total int) {
	for _, d := range results {
		total += d.number(name)
	}
	return total
}

// awaitTotal returns a check's results once they count so many records.
func (w *world) awaitTotal(weir *rig.Weir, name string, total int) (results []document) {
	w.tb.Helper()
	w.Await(func() error {
		results = all(weir, name, "results")
		return rig.Want(sum(results, "total") >= total, "check %s has counted %d of %d records", name, sum(results, "total"), total)
	})
	return results
}

// check runs weir check, and returns the lines of its JSON.
func (w *world) check(code int, args ...string) (lines []document) {
	w.tb.Helper()
	weir := w.Start(append([]string{"check", "--json"}, args...)...)
	weir.ExpectExit(code)
	for line := range strings.Lines(weir.Stdout()) {
		lines = append(lines, document{})
		w.must(json.Unmarshal([]byte(line), &lines[len(lines)-1]))
	}
	return lines
}

// closedThrough returns the least time in the group's commits, once each partition has one.
func (w *world) closedThrough(topics ...*rig.Topic) (least time.Time) {
	commits, _ := w.Admin.FetchOffsets(w.tb.Context(), w.Group) // none, before the group exists
	least = time.Now().Add(time.Hour)
	for _, topic := range topics {
		for partition := range int32(topic.Partitions) {
			var note struct {
				Closed time.Time `json:"closed_through"`
			}
			if text, tagged := strings.CutPrefix(commits[topic.Name][partition].Metadata, "weir-check/1 "); tagged {
				w.must(json.Unmarshal([]byte(text), &note))
			}
			if note.Closed.Before(least) {
				least = note.Closed
			}
		}
	}
	return least
}

func (w *world) awaitClosed(after time.Duration, topics ...*rig.Topic) {
	w.tb.Helper()
	w.Await(func() error {
		closed := w.closedThrough(topics...)
		return rig.Want(!closed.Before(w.start.Add(after)), "the commits are closed through %s, from a start at %s", closed, w.start)
	})
}

// until splits records, which are in order, at a time.
func (w *world) until(after time.Duration, records []*kgo.Record) (before, rest []*kgo.Record) {
	at, _ := slices.BinarySearchFunc(records, w.start.Add(after), func(r *kgo.Record, t time.Time) int { return r.Timestamp.Compare(t) })
	return records[:at], records[at:]
}

// tick moves every partition's time on with a tombstone.
func (w *world) tick(after time.Duration, topics ...*rig.Topic) {
	for _, topic := range topics {
		for partition := range int32(topic.Partitions) {
			topic.Produce(&kgo.Record{Timestamp: w.start.Add(after), Partition: partition})
		}
	}
}
