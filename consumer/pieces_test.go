package consumer_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/budget"
)

func inOneBatch(codec kgo.CompressionCodec) []kgo.Opt {
	return []kgo.Opt{kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(64 << 20)}
}

func TestABatchThatIsLargerThanTheMemoryArrivesWholeAndWithinIt(t *testing.T) {
	const memory, count, size = 8 << 20, 2000, 10_000
	for name, codec := range map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.produce(0, 3)
			large := records(topic, 0, count, size)
			large[count/2].Headers = []kgo.RecordHeader{{Key: "middle", Value: []byte("yes")}}
			w.send(large, inOneBatch(codec)...)
			w.produce(0, 3)
			// The group begins inside the batch.
			w.commit(10, -1, "")
			held := budget.New(memory)
			var fullest atomic.Int64
			m := w.join(consumer.Config{Shared: consumer.NewMemory(held)}, func(m *member, batch *consumer.Batch) error {
				fullest.Store(max(fullest.Load(), held.Held(budget.Fetches)+held.Held(budget.Queues)))
				for _, r := range batch.Records {
					if isLarge := r.Offset < 3+count; isLarge && (!bytes.Equal(r.Value, large[0].Value) || (len(r.Headers) == 1) != (r.Offset == 3+count/2)) {
						t.Errorf("offset %d has %d bytes and %d headers", r.Offset, len(r.Value), len(r.Headers))
					}
				}
				return finishing(m, batch)
			})
			w.awaitCommit(0, count+6)
			m.expectTaken(0, run(10, count+6))
			if fullest.Load() > memory {
				t.Errorf("%d bytes were fetched or queued at once", fullest.Load())
			}
			w.await("all memory to be given back", func() bool { return held.Held(budget.Queues)+held.Held(budget.InFlight) == 0 })
		})
	}
}

func TestALargeBatchThatWasAbortedIsLeftOut(t *testing.T) {
	w := newWorld(t, 1)
	producer := w.client(append(inOneBatch(kgo.ZstdCompression()), kgo.TransactionalID("tx"), kgo.ManualFlushing())...)
	defer producer.Close()
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		w.must(producer.BeginTransaction())
		for _, record := range records(topic, 0, 500, 10_000) {
			producer.Produce(t.Context(), record, nil)
		}
		w.must(producer.Flush(t.Context()))
		w.must(producer.EndTransaction(t.Context(), end))
	}
	m := w.join(consumer.Config{Memory: 8 << 20}, finishing)
	w.awaitCommit(0, 1503)
	m.expectTaken(0, run(501, 1001))
}

func TestAPartitionThatIsStuckInALargeBatchStopsNoOtherConsumerAndMissesNothing(t *testing.T) {
	const count = 2000
	held := budget.New(8 << 20)
	shared := consumer.NewMemory(held)
	stuck := newWorld(t, 3)
	for partition := range int32(3) {
		stuck.send(records(topic, partition, count, 10_000), inOneBatch(kgo.ZstdCompression())...)
	}
	var flowing atomic.Bool
	m := stuck.join(consumer.Config{Shared: shared}, func(m *member, batch *consumer.Batch) error {
		if !flowing.Load() && batch.Records[0].Offset > 100 {
			return errors.New("the table is held")
		}
		return finishing(m, batch)
	})
	stuck.await("the queues to fill", func() bool { return held.Held(budget.Queues) > held.Total()/16 })

	other := newLoneWorld(t, 1)
	other.send(records(topic, 0, count, 10_000), inOneBatch(kgo.ZstdCompression())...)
	other.join(consumer.Config{Shared: shared}, finishing)
	other.awaitCommit(0, count)

	flowing.Store(true)
	for partition := range int32(3) {
		stuck.awaitCommit(partition, count)
		m.expectTaken(partition, run(0, count))
	}
}

func TestHandlersTakeTurnsAtLargeWorkingMemory(t *testing.T) {
	const partitions = 12
	w := newWorld(t, partitions)
	for partition := range int32(partitions) {
		w.produce(partition, 1)
	}
	held := budget.New(budget.DefaultTotal)
	var inside atomic.Int32
	w.join(consumer.Config{Shared: consumer.NewMemory(held)}, func(m *member, batch *consumer.Batch) error {
		if err := errors.Join(batch.Scratch(t.Context(), 1<<20), batch.Scratch(t.Context(), 64<<20)); err != nil {
			return err
		}
		if inside.Add(1) > 1 || held.Held(budget.Tapes) < 64<<20 {
			t.Errorf("%d handlers have %d bytes", inside.Load(), held.Held(budget.Tapes))
		}
		time.Sleep(5 * time.Millisecond) // the work, during which others could get in
		inside.Add(-1)
		return finishing(m, batch)
	})
	for partition := range int32(partitions) {
		w.awaitCommit(partition, 1)
	}
	w.await("the memory to be given back", func() bool { return held.Held(budget.Tapes) == 0 })
}

// cutShort is a producer's compressor that loses the end of each batch.
type cutShort struct{ kgo.Compressor }

func (c cutShort) Compress(dst *bytes.Buffer, src []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	return c.Compressor.Compress(dst, src[:len(src)-1], flags...)
}

func TestALargeBatchThatIsDamagedIsAHold(t *testing.T) {
	w := newWorld(t, 1)
	compressor, err := kgo.DefaultCompressor(kgo.GzipCompression())
	w.must(err)
	w.send(records(topic, 0, 500, 10_000), kgo.ProducerBatchMaxBytes(64<<20), kgo.WithCompressor(cutShort{compressor}))
	m := w.join(consumer.Config{Memory: 8 << 20}, finishing)
	m.awaitHold(fault.RequestRefused)
	if _, remedy := fault.Explain(m.Status().Troubles[0].Err); !strings.Contains(remedy, "t/0@500") {
		t.Errorf("the remedy is %s", remedy)
	}
}

// garbling is a producer's compressor that makes one record's value longer than the record.
type garbling struct{ kgo.Compressor }

func (g garbling) Compress(dst *bytes.Buffer, src []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	src = bytes.Clone(src)
	src[bytes.Index(src, []byte("garbled"))-1] = 126
	return g.Compressor.Compress(dst, src, flags...)
}

func TestADamagedRecordInALargeBatchIsNotPassedOver(t *testing.T) {
	w := newWorld(t, 1)
	compressor, err := kgo.DefaultCompressor(kgo.GzipCompression())
	w.must(err)
	large := records(topic, 0, 500, 10_000)
	large[250].Value = []byte("garbled")
	w.send(large, kgo.ProducerBatchMaxBytes(64<<20), kgo.WithCompressor(garbling{compressor}))
	m := w.join(consumer.Config{Memory: 8 << 20}, finishing)
	w.await("a trouble, or the end", func() bool { return len(m.Status().Troubles) > 0 || w.committed(topic, 0) == 500 })
	if taken := m.offsets(topic, 0); slices.Max(append(taken, 0)) > 250 {
		t.Fatalf("%d of 500 records were taken, and some follow the damaged one", len(taken))
	}
	m.awaitHold(fault.RequestRefused)
}

func TestAHeldPartitionGivesBackAQueueThatSpansALargeAbortedBatch(t *testing.T) {
	w := newWorld(t, 1)
	w.send(records(topic, 0, 70, 10_000))
	producer := w.client(append(inOneBatch(kgo.ZstdCompression()), kgo.TransactionalID("tx"), kgo.ManualFlushing())...)
	defer producer.Close()
	w.must(producer.BeginTransaction())
	for _, record := range records(topic, 0, 300, 10_000) {
		producer.Produce(t.Context(), record, nil)
	}
	w.must(producer.Flush(t.Context()))
	w.must(producer.EndTransaction(t.Context(), kgo.TryAbort))

	held := budget.New(8 << 20)
	var flowing atomic.Bool
	m := w.join(consumer.Config{Shared: consumer.NewMemory(held)}, func(m *member, batch *consumer.Batch) error {
		if !flowing.Load() {
			return errors.New("the table is held")
		}
		return finishing(m, batch)
	})
	w.await("the queue to fill", func() bool { return held.Held(budget.Queues) >= held.Total()/16 })
	w.await("the queue to be given back", func() bool { return held.Held(budget.Queues) < held.Total()/16 })
	flowing.Store(true)
	w.awaitCommit(0, 371)
	m.expectTaken(0, run(0, 70))
}

// changeLeaderInPieces gives partition 0 a new leader while a batch of so many records is being read.
func changeLeaderInPieces(w *world, count int) *member {
	w.send(records(topic, 0, count, 10_000), inOneBatch(kgo.ZstdCompression())...)
	var flowing atomic.Bool
	m := w.join(consumer.Config{Memory: 32 << 20}, func(m *member, batch *consumer.Batch) error {
		if flowing.Load() {
			return finishing(m, batch)
		}
		time.Sleep(20 * time.Millisecond) // a slow table, which keeps the reading going
		m.take(batch, 1).Finish()
		return nil
	})
	w.await("the reading to begin", func() bool { return len(m.offsets(topic, 0)) > 0 })
	w.kafka.ShufflePartitionLeaders()
	// The other partition shows when the client has learned of the new leader.
	w.produce(1, 1)
	w.awaitCommit(1, 1)
	flowing.Store(true)
	return m
}

func TestANewLeaderThatHasTheBatchInPiecesRepeatsNothing(t *testing.T) {
	const count = 2000
	w := newWorld(t, 2)
	m := changeLeaderInPieces(w, count)
	w.produce(0, 3)
	w.awaitCommit(0, count+3)
	m.expectTaken(0, run(0, count+3))
}

func TestACutIsNoticedThatComesWhileABatchIsReadInPieces(t *testing.T) {
	const count = 2000
	w := newWorld(t, 2)
	// kfake cuts no log, so its new leader only says that it lost the batch, and serves the same offsets again.
	w.kafka.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		w.kafka.KeepControl()
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: topic}}
		for _, asked := range request.(*kmsg.OffsetForLeaderEpochRequest).Topics[0].Partitions {
			response.Topics[0].Partitions = append(response.Topics[0].Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: asked.Partition})
		}
		return response, nil, true
	})
	m := changeLeaderInPieces(w, count)
	cut := m.awaitEvent(consumer.Truncated)
	w.await("the offsets to be read again", func() bool { return len(m.offsets(topic, 0)) >= int(cut.From)+count })
	m.expectTaken(0, run(0, cut.From), run(0, count))
}

func TestAStuckConsumersLargeRowsLeaveRoomForAnothers(t *testing.T) {
	const partitions, rowBytes = 24, 9 << 20
	held := budget.New(budget.DefaultTotal)
	shared := consumer.NewMemory(held)
	takeLarge := func(batch *consumer.Batch) (*consumer.Ticket, error) {
		if err := batch.Scratch(t.Context(), 48<<20); err != nil {
			return nil, err
		}
		return batch.Take(1, rowBytes), nil
	}
	stuck := newWorld(t, partitions)
	for partition := range int32(partitions) {
		stuck.produce(partition, 1)
	}
	var tries atomic.Int32
	m := stuck.join(consumer.Config{Shared: shared, DrainTimeout: time.Millisecond}, func(_ *member, batch *consumer.Batch) error {
		defer tries.Add(1)
		_, err := takeLarge(batch)
		return err
	})
	stuck.await("every partition to try", func() bool { return tries.Load() >= partitions })

	other := newLoneWorld(t, 1)
	other.produce(0, 20)
	other.join(consumer.Config{Shared: shared}, func(_ *member, batch *consumer.Batch) error {
		ticket, err := takeLarge(batch)
		if err == nil {
			ticket.Finish()
		}
		return err
	})
	other.awaitCommit(0, 20)
	if status := m.Status(); status.BufferedBytes > held.Total()/2 || len(status.Troubles) > 0 {
		t.Errorf("the stuck consumer has %d bytes, and the troubles %v", status.BufferedBytes, status.Troubles)
	}
}
