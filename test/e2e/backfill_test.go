package e2e

import (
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
		{backfillArgs(one, 1, 8), 0, "Kafka no longer has what came before"},
	} {
		w := r.Start(c.args...)
		w.ExpectExit(c.code)
		if !strings.Contains(w.Stderr(), c.says) {
			t.Errorf("%v does not say %q:\n%s", c.args, c.says, w.Stderr())
		}
	}
}
