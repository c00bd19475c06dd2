package consumer_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/fault"
)

func TestARevokedPartitionGoesOnFromItsFirstOpenTicket(t *testing.T) {
	w := newWorld(t, 2)
	w.produce(0, 10)
	w.produce(1, 10)
	open := make(chan *consumer.Ticket, 8)
	first := w.join(consumer.Config{}, func(m *member, batch *consumer.Batch) error {
		ticket := m.take(batch, 1)
		if batch.Records[0].Offset == 4 && len(m.offsets(topic, batch.Partition)) == 5 {
			open <- ticket
		} else {
			ticket.Finish()
		}
		return nil
	})
	w.await("both partitions", func() bool { return len(first.offsets(topic, 0))+len(first.offsets(topic, 1)) == 20 })

	second := w.join(consumer.Config{}, keeping(1))
	moved := second.awaitEvent(consumer.Started).Partition
	tickets := second.awaitTickets(6)
	second.expectTaken(moved, run(4, 10))

	// Of the first member's late tickets, only that of the partition which it kept counts.
	finish(<-open, <-open)
	w.awaitCommit(1-moved, 10)
	w.expectCommitStays(moved, 4)
	finish(tickets...)
	w.awaitCommit(moved, 10)

	// A partition that comes back is not left paused.
	w.must(second.stop())
	w.produce(moved, 2)
	w.awaitCommit(moved, 12)
	first.expectTaken(moved, run(0, 12))
}

func TestAShutdownWaitsForOpenTickets(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(0, 2)
	m := w.join(consumer.Config{DrainTimeout: deadline}, keeping(1))
	tickets := m.awaitTickets(2)
	go m.stop() //nolint:errcheck // wait returns the same
	w.await("the drain", func() bool { return !m.Status().Ready })
	time.Sleep(200 * time.Millisecond)
	finish(tickets...)
	w.must(m.wait())
	if got := w.committed(topic, 0); got != 2 {
		t.Errorf("committed %d, want 2", got)
	}
}

func TestALostPartitionCommitsNothingAndIsReadAgain(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(0, 3)
	m := w.join(consumer.Config{DrainTimeout: deadline}, keeping(1))
	old := m.awaitTickets(3)
	w.awaitCommit(0, 0)

	w.kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.UnknownMemberID})
	m.awaitEvent(consumer.Stopped)
	if old[0].Context().Err() == nil {
		t.Error("a lost partition's ticket is still wanted")
	}
	finish(old...)
	again := m.awaitTickets(3)
	w.expectCommitStays(0, 0)
	finish(again...)
	w.awaitCommit(0, 3)
	m.awaitNoTrouble()
	if buffered := m.Status().BufferedBytes; buffered != 0 {
		t.Errorf("%d bytes are left", buffered)
	}
}

func TestMembersThatComeAndGoMissNoOffset(t *testing.T) {
	w := newWorld(t, 4)
	late := func(m *member, batch *consumer.Batch) error {
		ticket := m.take(batch, 1)
		time.AfterFunc(20*time.Millisecond, func() { ticket.Finish() })
		time.Sleep(5 * time.Millisecond)
		return nil
	}
	for partition := range int32(4) {
		w.produce(partition, 1000)
	}
	config := consumer.Config{DrainTimeout: deadline}
	members := []*member{w.join(config, late)}
	members[0].awaitEvent(consumer.StartedFresh)
	for i := range 2 {
		members = append(members, w.join(config, late))
		w.await("a share for the newcomer", func() bool { return len(members[i+1].Status().Partitions) > 0 })
		w.must(members[i].stop())
	}
	for partition := range int32(4) {
		w.awaitCommit(partition, 1000)
		var taken []int64
		for _, m := range members {
			taken = append(taken, m.offsets(topic, partition)...)
		}
		slices.Sort(taken)
		if !slices.Equal(slices.Compact(taken), run(0, 1000)) {
			t.Errorf("partition %d misses offsets", partition)
		}
	}
}

func TestAMemberWithNoPartitionGetsOverAGroupError(t *testing.T) {
	w := newWorld(t, 1)
	w.join(consumer.Config{}, finishing).awaitEvent(consumer.StartedFresh)
	denial := w.kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.JoinGroup}, Err: kerr.GroupAuthorizationFailed, Count: -1})
	spare := w.join(consumer.Config{}, finishing)
	spare.awaitHold(fault.PermissionDenied)
	denial.Remove()
	spare.awaitNoTrouble()
}

func TestARefusedOffsetOrFetchIsAHoldThatEndsUnaided(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.OffsetFetch, kmsg.ListOffsets, kmsg.Fetch} {
		t.Run(key.Name(), func(t *testing.T) {
			w := newWorld(t, 1)
			w.produce(0, 5)
			w.commit(2, -1, "")
			denial := w.kafka.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Topic: topic, Err: kerr.TopicAuthorizationFailed, Count: -1})
			m := w.join(consumer.Config{}, finishing)
			m.awaitHold(fault.PermissionDenied)
			denial.Remove()
			w.awaitCommit(0, 5)
			m.expectTaken(0, run(2, 5))
			m.awaitNoTrouble()
		})
	}
}
