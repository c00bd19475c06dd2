package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

// lateAnswers keeps rows in flight for as long as records keep coming.
var lateAnswers = fakebq.Faults{AppendLatency: fakebq.Duration(300 * time.Millisecond)}

// traffic sends a topic's records in waves, one for each change to the group.
type traffic struct {
	rig   *rig.Rig
	topic *rig.Topic
	wave  int
	sent  []rig.Sent
}

// during sends half a wave, makes the change, and spreads the other half over the wait for it to be done.
func (tr *traffic) during(change func(), done func() error) {
	left := tr.wave
	send := func(count int) {
		tr.sent = append(tr.sent, tr.topic.Send(count)...)
		left -= count
	}
	send(tr.wave / 2)
	change()
	tr.rig.Await(func() error {
		send(min(left, tr.wave/200))
		return done()
	})
	send(left)
}

// join starts a member beside another.
func (tr *traffic) join(config string, other *rig.Weir) (joined *rig.Weir) {
	tr.during(
		func() { joined = tr.rig.Start("run", "-c", config) },
		func() error { return tr.topic.Shared(other, joined) })
	return joined
}

func (tr *traffic) leave(leaving, staying *rig.Weir) {
	tr.during(
		func() { leaving.Signal(syscall.SIGTERM) },
		func() error { return tr.topic.Shared(staying) })
	leaving.ExpectExit(0)
}

func TestNoOffsetIsMissingAfterMembersJoinLeaveAndAreKilled(t *testing.T) {
	r := begin(t)
	total := 100_000
	if rig.RealKafka {
		total = 1_000_000
	}
	topic := r.Topic(8)
	config := r.Config(topic, rig.Config{Kafka: rig.Keys{"session_timeout": "6s"}})
	tr := &traffic{rig: r, topic: topic, wave: total / 5}
	r.BigQuery.SetFaults(lateAnswers)

	first := r.Start("run", "-c", config)
	topic.AwaitShared(first)
	victim := tr.join(config, first)
	tr.leave(first, victim)
	survivor := tr.join(config, victim)

	// The victim dies with rows that BigQuery has not stored, after it had time to commit them wrongly.
	r.BigQuery.SetFaults(fakebq.Faults{Stall: true})
	tr.during(func() {
		outlastCommits(victim)
		if victim.Metrics().Sum("weir_records_in_flight") == 0 {
			t.Fatal("the victim has nothing in flight")
		}
		victim.Kill()
		r.ExpectCommittedStored(topic, rig.Table, tr.sent)
		r.BigQuery.SetFaults(lateAnswers)
	}, func() error { return topic.Shared(survivor) })

	last := tr.join(config, survivor)
	survivor.Stop()
	topic.AwaitCommitted()
	last.AwaitMetric(0, "weir_lag_records").Expect(0, "weir_records_lost_total")
	last.Stop()

	expectEqual(t, "the records sent", len(tr.sent), total)
	verdict := r.ExpectAtLeastOnce(rig.Table, tr.sent)
	expectEqual(t, "the dead letters", r.Count(rig.DeadLetters), 0)
	t.Logf("%d records, %d missing, %d duplicated", total, len(verdict.Missing), len(verdict.Duplicated))
}

func TestOrderlyRebalancesRepeatNothing(t *testing.T) {
	r := begin(t)
	topic := r.Topic(8)
	config := r.Config(topic, rig.Config{})
	tr := &traffic{rig: r, topic: topic, wave: 4000}
	r.BigQuery.SetFaults(lateAnswers)

	first := r.Start("run", "-c", config)
	topic.AwaitShared(first)
	second := tr.join(config, first)
	// The rebalance is cooperative: what stays with a member is never taken from it.
	expectEqual(t, "the partitions that the first gave up", len(first.Logged("gave up a partition")), 4)
	tr.leave(first, second)

	topic.AwaitCommitted()
	r.ExpectOnce(rig.Table, tr.sent)
}
