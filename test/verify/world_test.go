package verify

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// The exit codes.
const (
	clean   = 0
	problem = 1
	misuse  = 2
)

// world is a rig, a topic of one partition, and a config that reads it.
type world struct {
	*rig.Rig
	t      testing.TB
	topic  *rig.Topic
	config string
}

// newWorld also makes its test parallel.
func newWorld(t *testing.T, changes rig.Config) *world {
	t.Parallel()
	return worldOn(t, rig.New(t), changes)
}

func worldOn(t testing.TB, r *rig.Rig, changes rig.Config) *world {
	w := &world{Rig: r, t: t, topic: r.Topic(1)}
	w.config = r.Config(w.topic, changes)
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) drain() {
	w.t.Helper()
	w.Drain(w.config)
}

// sendAt sends events a millisecond apart, from a time on.
func (w *world) sendAt(at time.Time, count int) {
	w.t.Helper()
	w.topic.SendEach(count, func(id int64) *kgo.Record {
		at = at.Add(time.Millisecond)
		return &kgo.Record{Value: rig.Event{ID: id}.Encode(), Timestamp: at}
	})
}

// sendValues takes "-" for a tombstone.
func (w *world) sendValues(values ...string) {
	w.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		record := &kgo.Record{Key: []byte("key"), Value: []byte(value)}
		if value == "-" {
			record.Value = nil
		}
		records = append(records, record)
	}
	w.topic.Produce(records...)
}

func (w *world) setTopicConfig(name, value string) {
	w.t.Helper()
	altered, err := w.Admin.AlterTopicConfigs(w.t.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, w.topic.Name)
	w.must(err)
	w.must(altered[0].Err)
}

// commit moves the group's offset, as an operator would.
func (w *world) commit(offset int64) {
	w.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(w.topic.Name, 0, offset, -1)
	w.Await(func() error {
		committed, err := w.Admin.CommitOffsets(w.t.Context(), w.Group, offsets)
		return errors.Join(err, committed.Error())
	})
}

func (w *world) delete(table, condition string) {
	w.t.Helper()
	n, err := w.BigQuery.DeleteRows(table, condition)
	w.must(errors.Join(err, rig.Want(n > 0, "%s has no row where %s", table, condition)))
}

func (w *world) double(table, condition string) {
	w.t.Helper()
	n, err := w.BigQuery.DuplicateRows(table, condition)
	w.must(errors.Join(err, rig.Want(n > 0, "%s has no row where %s", table, condition)))
}

func (w *world) run(code int, flags ...string) *rig.Weir {
	w.t.Helper()
	process := w.Start(append([]string{"verify", "-c", w.config}, flags...)...)
	process.ExpectExit(code)
	return process
}

// result is a line of --json. It is spelled out again here, so that a renamed field fails a test.
type result struct {
	Pipeline, Output, Topic                                     string
	Partition                                                   int32
	From                                                        int64 `json:"from_offset"`
	To                                                          int64 `json:"to_offset"`
	DeadLettered                                                int64 `json:"dead_lettered"`
	NoRecord                                                    int64 `json:"no_record"`
	Stored, Skipped, Pending, Missing, Duplicated, Unverifiable int64
	Incomplete                                                  int64
	IncompleteOffsets                                           []offsets `json:"incomplete_offsets"`
	Unexpected                                                  int64
	MissingOffsets                                              []offsets `json:"missing_offsets"`
	DuplicatedOffsets                                           []offsets `json:"duplicated_offsets"`
	UnverifiableOffsets                                         []offsets `json:"unverifiable_offsets"`
	UnexpectedOffsets                                           []offsets `json:"unexpected_offsets"`
	Truncated                                                   bool
	Notes                                                       []string
}

type offsets struct {
	First, Last int64
	Reason      string
}

func (o offsets) String() string {
	return strings.TrimSpace(fmt.Sprintf("%d-%d %s", o.First, o.Last, o.Reason))
}

// String leaves out what is zero.
func (r result) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "[%d,%d)", r.From, r.To)
	for _, count := range []struct {
		name   string
		n      int64
		ranges []offsets
	}{
		{"stored", r.Stored, nil}, {"letters", r.DeadLettered, nil}, {"skipped", r.Skipped, nil}, {"no-record", r.NoRecord, nil},
		{"pending", r.Pending, nil}, {"missing", r.Missing, r.MissingOffsets}, {"duplicated", r.Duplicated, r.DuplicatedOffsets},
		{"incomplete", r.Incomplete, nil}, {"unverifiable", r.Unverifiable, r.UnverifiableOffsets}, {"unexpected", r.Unexpected, r.UnexpectedOffsets},
	} {
		if count.n > 0 {
			fmt.Fprintf(&text, " %s=%d", count.name, count.n)
		}
		if count.ranges != nil {
			fmt.Fprint(&text, count.ranges)
		}
	}
	return text.String()
}

// verify checks that every result accounts for each of its offsets once.
func (w *world) verify(code int, flags ...string) (results []result) {
	w.t.Helper()
	decoder := json.NewDecoder(strings.NewReader(w.run(code, append(flags, "--json")...).Stdout()))
	for decoder.DisallowUnknownFields(); decoder.More(); {
		var r result
		w.must(decoder.Decode(&r))
		if r.Stored+r.DeadLettered+r.Skipped+r.NoRecord+r.Missing+r.Unverifiable != r.To-r.From {
			w.t.Errorf("the counts do not add up: %v", r)
		}
		results = append(results, r)
	}
	return results
}

func (w *world) expect(results []result, want ...string) {
	w.t.Helper()
	var got []string
	for _, r := range results {
		got = append(got, r.String())
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Errorf("-want +got:\n%s", diff)
	}
}

func (w *world) expectMention(text, part string) {
	w.t.Helper()
	if !strings.Contains(text, part) {
		w.t.Errorf("%q does not mention %q", text, part)
	}
}

// queries returns how many queries some work runs, and how many rows they give.
func (w *world) queries(work func()) (count, rows int64) {
	before := w.BigQuery.Stats()
	work()
	after := w.BigQuery.Stats()
	return after.Queries - before.Queries, after.QueryRows - before.QueryRows
}

// schemaless is a pipeline's keys for JSON, with outputs.
func schemaless(outputs ...rig.Keys) rig.Config {
	return rig.Config{Pipeline: rig.Keys{"format": "json", "schema": nil, "outputs": outputs}}
}

func stamp(at time.Time) string { return at.Format(time.RFC3339Nano) }
