package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func secondsOn(n int64) time.Time { return epoch.Add(time.Duration(n) * time.Second) }

// stampOf gives records a second each, but every tenth is 5,000 late.
func stampOf(id int64) int64 {
	if id%10 == 0 {
		return id - 5000
	}
	return id
}

func sendStamped(topic *rig.Topic, count int) []rig.Sent {
	padding := strings.Repeat("x", 500)
	return topic.SendEach(count, func(id int64) *kgo.Record {
		return &kgo.Record{Value: rig.Event{ID: id, Name: padding}.Encode(), Timestamp: secondsOn(stampOf(id))}
	})
}

func backfillArgs(config string, from, to int64, more ...string) []string {
	return append([]string{"backfill", "-c", config, "--from", secondsOn(from).Format(time.RFC3339), "--to", secondsOn(to).Format(time.RFC3339)}, more...)
}

func TestABackfillThatIsKilledAndRunAgainFillsExactlyItsRange(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	topic := r.Topic(2)
	all := sendStamped(topic, 30_000)
	config := r.Config(topic, delivering("at-least-once"))
	r.Drain(config)
	live := topic.Committed()
	sendStamped(topic, 100) // so that a commit to the live group would show
	wanted := slices.DeleteFunc(slices.Clone(all), func(s rig.Sent) bool { return stampOf(s.ID) < 2000 || stampOf(s.ID) >= 20_000 })
	args := backfillArgs(config, 2000, 20_000, "--table", "refilled")

	r.BigQuery.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallAppend, Skip: 4, Code: codes.Unavailable, Applied: true}}})
	w := r.Start(args...)
	r.Await(func() error { return rig.Want(r.Count("refilled") > 0, "no row is visible") })
	w.Kill()
	if rows := r.Count("refilled"); rows >= len(wanted) {
		t.Fatalf("it was killed too late, at %d rows", rows)
	}

	r.BigQuery.SetFaults(fakebq.Faults{})
	for range 2 {
		w = r.Start(args...)
		w.ExpectExit(0)
		r.ExpectOnce("refilled", wanted)
	}
	if !strings.Contains(w.Stderr(), "pass --attempt 2") {
		t.Errorf("a finished backfill does not say how to repeat it:\n%s", w.Stderr())
	}
	must(t, r.Dataset().Table("refilled").Delete(t.Context()))
	r.Start(append(args, "--attempt", "2")...).ExpectExit(0)
	r.ExpectOnce("refilled", wanted)
	r.ExpectOnce(rig.Table, all)
	if now := topic.Committed(); !slices.Equal(now, live) {
		t.Errorf("the live group moved from %v to %v", live, now)
	}
}

func TestABackfillSaysWhatItCannotDo(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	topic := r.Topic(1)
	sendStamped(topic, 9)
	topic.DeleteBefore(0, 5)
	one := r.Config(topic, rig.Config{})
	two := r.Config(topic, delivering("at-least-once", "a", "b"))
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{"backfill", "-c", one, "--from", "1h"}, 2, "--from and --to"},
		{backfillArgs(one, 5, 1), 2, "must be earlier"},
		{backfillArgs(one, 1, 5, "--table", "a$b"), 2, "is not a table name"},
		{backfillArgs(two, 1, 5, "--table", "c"), 2, "--output"},
		{backfillArgs(two, 1, 5, "--output", "c"), 2, `has no output "c"`},
		{backfillArgs(two, 1, 5, "--output", "a", "--table", "lake.b"), 2, "the pipeline writes table lake.b"},
		{backfillArgs(one, 1, 8), 0, "has yet to deliver 4 offsets"},
		{backfillArgs(one, 1, 8, "--all"), 0, "Kafka no longer has what came before"},
	} {
		w := r.Start(c.args...)
		w.ExpectExit(c.code)
		if !strings.Contains(w.Stderr(), c.says) {
			t.Errorf("%v does not say %q:\n%s", c.args, c.says, w.Stderr())
		}
	}
}

func eventAt(id, second int64) *kgo.Record {
	return &kgo.Record{Value: rig.Event{ID: id}.Encode(), Timestamp: secondsOn(second)}
}

func deleteRows(t *testing.T, r *rig.Rig, table, condition string) {
	t.Helper()
	deleted, err := r.BigQuery.DeleteRows(table, condition)
	must(t, err)
	must(t, rig.Want(deleted > 0, "no row of %s has %s", table, condition))
}

func TestABackfillIntoALiveTableLoadsOnlyWhatIsMissing(t *testing.T) {
	r := begin(t)
	topic := r.Topic(2)
	sent := sendStamped(topic, 6000)
	topic.Produce(&kgo.Record{Value: []byte("\xffbad"), Timestamp: secondsOn(500)})
	config := r.Config(topic, delivering("at-least-once", "a", "b"))
	r.Drain(config)
	pending := topic.SendEach(10, func(id int64) *kgo.Record { return eventAt(id, 500) })
	args := backfillArgs(config, 100, 5000)
	inRange := func(s rig.Sent) bool { return stampOf(s.ID) >= 100 && stampOf(s.ID) < 5000 }

	// The same command repairs the same damage twice. That has more holes than verify lists, and late records beyond the range's end.
	for range 2 {
		deleteRows(t, r, "a", "message_offset % 2 = 0")
		r.Start(args...).ExpectExit(0)
		r.ExpectOnce("a", slices.DeleteFunc(slices.Clone(sent), func(s rig.Sent) bool { return s.Offset%2 == 0 && !inRange(s) }))
	}
	again := r.Start(append(args, "--output", "a", "--table", "lake.a")...)
	again.ExpectExit(0)
	expectText(t, "a backfill with nothing to do", again.Stderr(), "a lacks 0 records", "has yet to deliver 10 offsets")
	r.ExpectOnce("b", sent)
	expectEqual(t, "the dead letters", r.Count(rig.DeadLetters), 2)

	r.Drain(config)
	r.Start(backfillArgs(config, -5000, 6000)...).ExpectExit(0)
	r.ExpectOnce("a", append(sent, pending...))
}

func TestARepairThatIsKilledBeforeItPublishesRepeatsNothing(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	sent := sendStamped(topic, 100)
	config := r.Config(topic, rig.Config{Kafka: rig.Keys{"session_timeout": "6s"}})
	r.Drain(config)
	deleteRows(t, r, rig.Table, "id >= 50")

	r.BigQuery.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallFlush, Code: codes.Unavailable}}})
	killed := r.Start(backfillArgs(config, -5000, 100)...)
	r.Await(func() error { return rig.Want(strings.Contains(killed.Stderr(), "Unavailable"), "no flush has failed") })
	killed.Kill()
	r.BigQuery.SetFaults(fakebq.Faults{})
	// Another range loads the rows that the killed run's commit still names.
	for _, to := range []int64{101, 100} {
		r.Start(backfillArgs(config, -5000, to)...).ExpectExit(0)
		r.ExpectOnce(rig.Table, sent)
	}
	deleteRows(t, r, rig.Table, "id = 7")
	r.Start(backfillArgs(config, -5000, 100)...).ExpectExit(0)
	r.ExpectOnce(rig.Table, sent)
}

func TestABackfillRefusesWhatCannotBeVerified(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	send := func(second int64) []rig.Sent {
		return topic.SendEach(5, func(id int64) *kgo.Record { return eventAt(id, second) })
	}
	before := send(0)
	config := r.Config(topic, startAt("latest"))
	r.Drain(config)
	since := send(10)
	r.Drain(config)

	refused := r.Start(backfillArgs(config, 0, 20)...)
	refused.ExpectExit(1)
	expectText(t, "the refusal", refused.Stderr(), "unverifiable at events in offsets 0-4", "may have started after them", "start: earliest", "--all")
	r.ExpectOnce(rig.Table, since)
	r.Start(backfillArgs(r.Config(topic, startAt("earliest")), 0, 20)...).ExpectExit(0)
	r.ExpectOnce(rig.Table, append(before, since...))
	r.Start(backfillArgs(config, 0, 20, "--all")...).ExpectExit(0)
	expectEqual(t, "the rows after --all", r.Count(rig.Table), 20)
}

func TestABackfillLoadsWhatCameBeforeThePipelinesStartTime(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	sent := topic.SendEach(10, func(id int64) *kgo.Record { return eventAt(id, id-1) })
	config := r.Config(topic, startAt(secondsOn(5).Format(time.RFC3339)))
	r.Drain(config)
	r.ExpectOnce(rig.Table, sent[5:])
	r.Start(backfillArgs(config, 0, 20)...).ExpectExit(0)
	r.ExpectOnce(rig.Table, sent)
}

func TestABackfillAddsOnlyTheRowsThatARecordLacks(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	send := func(records int, lines string) {
		topic.SendEach(records, func(int64) *kgo.Record {
			return &kgo.Record{Value: []byte(`{"lines":[` + lines + `]}`), Timestamp: secondsOn(1)}
		})
	}
	send(1, `{"kind":"a","n":1},{"kind":"a","n":"bad"},{"kind":"b","n":3}`)
	send(2100, `{"kind":"a","n":1},{"kind":"a","n":2},{"kind":"b","n":3}`)
	config := r.Config(topic, rig.Config{
		Pipeline: rig.Keys{"format": "json", "schema": nil},
		Output: rig.Keys{
			"table": "lines_{kind}", "route": rig.Keys{"kind": "record.lines.kind"}, "unnest": "lines", "filter": "record.lines.n != 0",
			"on_unmapped": "dead-letter", "columns": rig.Keys{"types": rig.Keys{"lines.n": "INT64"}},
		},
	})
	r.Drain(config)
	rows := func() string {
		return fmt.Sprint(r.Query("select message_offset, message_index, lines from lines_a union all select message_offset, message_index, lines from lines_b order by 1, 2"))
	}
	whole := rows()
	expectEqual(t, "the rows and letters", fmt.Sprint(r.Count("lines_a"), r.Count("lines_b"), r.Count(rig.DeadLetters)), "4201 2101 1")

	// Every other record is incomplete, which is more than one run can fill.
	deleteRows(t, r, "lines_a", "message_index = 0 and message_offset % 2 = 0 or message_offset = 1")
	deleteRows(t, r, "lines_b", "message_offset = 1")
	first := r.Start(backfillArgs(config, 0, 10)...)
	first.ExpectExit(1)
	expectText(t, "the first run", first.Stderr(), "run the same command again")
	r.Start(backfillArgs(config, 0, 10)...).ExpectExit(0)
	if rows() != whole || r.Count(rig.DeadLetters) != 1 {
		t.Errorf("the rows differ: there are %d and %d, and %d dead letters", r.Count("lines_a"), r.Count("lines_b"), r.Count(rig.DeadLetters))
	}

	r.Start("dead-letters", "discard", "-c", config).ExpectExit(0)
	r.Start(backfillArgs(config, 0, 10, "--all")...).ExpectExit(0)
	expectEqual(t, "the rows after --all, and the letter with its mark", fmt.Sprint(r.Count("lines_a"), r.Count("lines_b"), r.Count(rig.DeadLetters)), "8402 4202 2")
}

func TestABackfillLoadsOrStreamsWhateverItsPipelineDoes(t *testing.T) {
	t.Parallel()
	const staging = "gs://acme-weir"
	r := rig.New(t)
	r.BigQuery.SetFaults(fakebq.Faults{NoLoadRateLimit: true})
	topic := r.Topic(2)
	sent := sendStamped(topic, 9)
	streams := r.Config(topic, rig.Config{})
	loads := r.Config(topic, rig.Config{Pipeline: rig.Keys{"load": rig.Keys{"staging": staging}}})
	for _, c := range []struct {
		table, config string
		flags         []string
		loaded        int64
	}{
		{"as_configured", loads, nil, 9},
		{"streamed", loads, []string{"--stream"}, 0},
		{"staged", streams, []string{"--staging", staging}, 9},
	} {
		before := r.BigQuery.Stats().LoadedRows
		r.Start(backfillArgs(c.config, 0, 100, append(c.flags, "--table", c.table)...)...).ExpectExit(0)
		r.ExpectOnce(c.table, sent)
		if loaded := r.BigQuery.Stats().LoadedRows - before; loaded != c.loaded {
			t.Errorf("jobs loaded %d rows of %s, want %d", loaded, c.table, c.loaded)
		}
	}
	r.Start(backfillArgs(streams, 0, 100, "--staging", "s3://acme")...).ExpectExit(2)
}
