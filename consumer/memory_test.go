package consumer_test

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/consumer"
)

var errHeld = errors.New("held")

func TestStuckPartitionsLeaveRoomAndLaterGiveEveryOffsetOnce(t *testing.T) {
	t.Parallel()
	const stuck = 3
	for name, c := range map[string]struct{ count, size int }{"small records": {2000, 500}, "records that fill the queue": {3, 300_000}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, stuck+1)
			for partition := range int32(stuck) {
				w.send(records(topic, partition, c.count, c.size))
			}
			var mended atomic.Bool
			var refused [stuck]atomic.Bool
			m := w.join(consumer.Config{Memory: 4 << 20}, func(m *member, batch *consumer.Batch) error {
				if batch.Partition == stuck || mended.Load() {
					return finishing(m, batch)
				}
				if first := batch.Records[0].Offset; first == 0 {
					m.take(batch, 1).Finish()
				}
				refused[batch.Partition].Store(true)
				return errHeld
			})
			w.await("every partition to stick", func() bool { return refused[0].Load() && refused[1].Load() && refused[2].Load() })
			w.send(records(topic, stuck, 2000, 500))
			w.awaitCommit(stuck, 2000)

			mended.Store(true)
			for partition := range int32(stuck) {
				w.awaitCommit(partition, int64(c.count))
				m.expectTaken(partition, run(0, int64(c.count)))
			}
			m.awaitNoTrouble()
			if buffered := m.Status().BufferedBytes; buffered != 0 {
				t.Errorf("%d bytes are left", buffered)
			}
		})
	}
}

func TestRecordsDeletedUnderAParkedPartitionAreCountedOnce(t *testing.T) {
	w := newWorld(t, 1)
	w.send(records(topic, 0, 2000, 500))
	var mended, refused atomic.Bool
	m := w.join(consumer.Config{Memory: 4 << 20}, func(m *member, batch *consumer.Batch) error {
		refused.Store(true)
		if !mended.Load() {
			return errHeld
		}
		return finishing(m, batch)
	})
	w.await("the partition to park", func() bool { return refused.Load() && m.Status().BufferedBytes < 20_000 })
	w.must(w.kafka.DeleteRecords(topic, 0, 1990))
	m.awaitEvent(consumer.Gap)
	w.expectCommitStays(0, 0)

	mended.Store(true)
	w.awaitCommit(0, 2000)
	m.expectTaken(0, run(0, 1), run(1990, 2000))
	if gaps := m.eventsOf(consumer.Gap); len(gaps) != 1 || gaps[0].From != 1 || gaps[0].To != 1990 {
		t.Errorf("got %v, want one gap from 1 to 1990", gaps)
	}
}

func TestAnOpenTicketPaysForTheRecordsThatItKeepsAlive(t *testing.T) {
	w := newWorld(t, 1)
	w.send(records(topic, 0, 2000, 500))
	var neighbours, refusals atomic.Int64
	m := w.join(consumer.Config{Memory: 4 << 20}, func(m *member, batch *consumer.Batch) error {
		if batch.Records[0].Offset == 0 {
			neighbours.Store(int64(len(batch.Records)))
			return keeping(1)(m, batch)
		}
		if len(batch.Records) == 1 {
			refusals.Add(1)
		}
		return errHeld
	})
	w.await("the partition to park", func() bool { return refusals.Load() > 0 })
	var buffered int64
	w.await("the offer to end", func() bool { buffered = m.Status().BufferedBytes; return buffered < 200_000 })
	if shared := neighbours.Load() * 500; buffered < shared {
		t.Errorf("%d bytes are counted, and the ticket's record shares an allocation of %d", buffered, shared)
	}
	finish(m.awaitTickets(1)...)
	w.must(m.stop())
	if buffered := m.Status().BufferedBytes; buffered != 0 {
		t.Errorf("%d bytes are left", buffered)
	}
}

func TestTopicsWhoseDeliveriesStallLeaveRoomForAnother(t *testing.T) {
	w := newWorld(t, 1)
	const stalled = 2
	for i := range stalled {
		w.must(w.kafka.CreateTopic(fmt.Sprint("stalled", i), 1, nil))
	}
	m := w.join(consumer.Config{Memory: 4 << 20, Pattern: ".*"}, func(m *member, batch *consumer.Batch) error {
		if batch.Topic == topic {
			return finishing(m, batch)
		}
		if len(batch.Records) == 1 {
			t.Errorf("%s creeps on by the record that it parked with, and fills the queue again each time", batch.Topic)
		}
		m.take(batch, len(batch.Records))
		return nil
	})
	for i := range stalled {
		name := fmt.Sprint("stalled", i)
		w.send(records(name, 0, 4000, 500))
		w.await(name, func() bool { return len(m.offsets(name, 0)) > 0 })
	}
	w.send(records(topic, 0, 2000, 500))
	w.awaitCommit(0, 2000)
}

func TestAnyNumberOfStalledTopicsLeaveAShareThatGivesEveryRecordWhole(t *testing.T) {
	w := newWorld(t, 1)
	const stalled, count = 24, 300
	var backlog []*kgo.Record
	for i := range stalled {
		w.must(w.kafka.CreateTopic(fmt.Sprint("stalled", i), 1, nil))
		backlog = append(backlog, records(fmt.Sprint("stalled", i), 0, 160, 500)...)
	}
	w.send(backlog)
	const memory = 4 << 20
	m := w.join(consumer.Config{Memory: memory, Pattern: ".*", ReuseRecords: true}, func(m *member, batch *consumer.Batch) error {
		if batch.Topic != topic {
			m.note(batch, len(batch.Records))
			batch.Take(len(batch.Records), batch.Allowance)
			return nil
		}
		for _, r := range batch.Records {
			got := fmt.Sprintf("%s %d %s", r.Key, len(r.Value), r.Headers)
			want := fmt.Sprintf("%d 500 [{h %[1]d}]", r.Offset)
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		return finishing(m, batch)
	})
	for i := range stalled {
		name := fmt.Sprint("stalled", i)
		w.await(name, func() bool { return len(m.offsets(name, 0)) > 0 })
	}
	flowing := records(topic, 0, count, 500)
	for i, record := range flowing {
		record.Key = fmt.Append(nil, i)
		record.Headers = []kgo.RecordHeader{{Key: "h", Value: record.Key}}
	}
	w.send(flowing)
	w.awaitCommit(0, count)
	m.expectTaken(0, run(0, count))
	if buffered := m.Status().BufferedBytes; buffered > memory {
		t.Errorf("%d bytes are buffered", buffered)
	}
}

// It measures the whole heap, so it runs alone.
func TestMemoryLevelsOffOnAHighlyCompressibleBacklog(t *testing.T) {
	const budget, partitions, count = 16 << 20, 4, 600
	w := newLoneWorld(t, partitions)
	for partition := range int32(partitions) {
		w.send(records(topic, partition, count, 100_000), kgo.ProducerBatchCompression(kgo.ZstdCompression().WithLevel(1)))
	}
	// What is kept outlasts any number of collections. Garbage can outlast several: what is made during
	// one, and the client's pooled decompressors, which hold their last output until they are finalized.
	heap := func() int64 {
		kept := uint64(math.MaxUint64)
		for range 5 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			kept = min(kept, stats.HeapAlloc)
			time.Sleep(20 * time.Millisecond) // spreads the readings, and lets finalizers run
		}
		return int64(kept)
	}
	before := heap()
	peak := int64(0)

	var flowing atomic.Bool
	m := w.join(consumer.Config{Memory: budget}, func(m *member, batch *consumer.Batch) error {
		if flowing.Load() {
			return finishing(m, batch)
		}
		return keeping(count)(m, batch)
	})
	w.await("memory to fill", func() bool { return m.Status().BufferedBytes > budget/3 })
	for range 10 {
		peak = max(peak, heap()-before)
	}
	t.Logf("the heap grew by %d kB", peak>>10)
	if peak > budget*5/4 {
		t.Errorf("that is too much for a budget of %d kB", budget>>10)
	}

	flowing.Store(true)
	w.await("the backlog", func() bool {
		finish(m.awaitTickets(0)...)
		return w.committed(topic, 0)+w.committed(topic, 1)+w.committed(topic, 2)+w.committed(topic, 3) == partitions*count
	})
	for partition := range int32(partitions) {
		m.expectTaken(partition, run(0, count))
	}
}
