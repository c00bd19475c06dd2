//go:build interop

package lag

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/testkit/kafka"
)

// These need the real broker's segments, cleaner and fetch limits, and are too slow for every change.
func TestOnApacheKafka(t *testing.T) {
	if !kafka.Available() {
		t.Skip(`run eval "$(.ci/install)" first`)
	}
	broker, err := kafka.Start(t.TempDir(), map[string]string{"log.cleaner.backoff.ms": "200"})
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Kill()

	t.Run("a thousand partitions", func(t *testing.T) {
		const partitions = 1000
		a := onApache(t, broker.Addr(), "wide", partitions, nil)
		for i, size := range []int{1000, 100_000} {
			var records []*kgo.Record
			for partition := range int32(partitions) {
				records = append(records, &kgo.Record{Partition: partition, Value: make([]byte, size), Timestamp: a.now.Add(-time.Duration(900-100*i) * time.Second)})
			}
			a.produce(a.producer, records...)
			for _, what := range []string{"moved", "standing still"} {
				r := a.at(partitions, int64(i))
				most, busiest := a.requests.take()
				t.Logf("batches of %d bytes, %s: %d requests, %v", size, what, busiest, most)
				a.expect(r, r.State, partitions, Figure(900-100*i), Figure(week-900+100*i))
				if busiest > 20 {
					t.Errorf("%d requests", busiest)
				}
			}
		}
	})

	t.Run("compaction", func(t *testing.T) {
		a := onApache(t, broker.Addr(), "compacted", 1, map[string]*string{"cleanup.policy": new("compact"), "segment.ms": new("1000"), "min.cleanable.dirty.ratio": new("0")})
		for i, key := range []string{"a", "b", "b", "b", "c"} {
			a.produce(a.producer, &kgo.Record{Key: []byte(key), Value: []byte("v"), Timestamp: a.now.Add(-time.Duration(500-100*i) * time.Second)})
		}
		a.await("the age of what compaction leaves", func() bool {
			a.reader.tracks = nil
			r := a.at(1, 1)
			return r.LagSeconds == 200 && r.Headroom == Never
		})
	})

	t.Run("retention by size", func(t *testing.T) {
		a := onApache(t, broker.Addr(), "sized", 1, map[string]*string{"retention.bytes": new("2000000"), "segment.bytes": new("1048576")})
		a.reader.now = time.Now
		var r Reading
		written := 0
		warnedAt := 0
		a.await("a loss", func() bool {
			if written < 100 {
				a.produce(a.producer, &kgo.Record{Value: make([]byte, 100_000)})
				written++
			}
			r = a.at(1, 0)
			if r.State != Lost && r.Headroom == 0 && warnedAt == 0 {
				warnedAt = written
			}
			return r.State == Lost
		})
		t.Logf("headroom was 0 from record %d on; %v were deleted after record %d", warnedAt, r.LostRecords, written)
		if warnedAt != 20 {
			t.Errorf("headroom was 0 from record %d on, want 20", warnedAt)
		}
	})
}

type apache struct {
	*world
	topic string
}

func onApache(t *testing.T, broker, topic string, partitions int32, configs map[string]*string) apache {
	a := apache{&world{T: t, now: time.Now().Truncate(time.Millisecond), requests: &requestCounter{}}, topic}
	settings := cluster.Config{Brokers: []string{broker}}
	var err error
	a.producer, err = cluster.NewClient(settings, kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.UnknownTopicRetries(-1), kgo.MetadataMinAge(100*time.Millisecond))
	a.must(err)
	t.Cleanup(a.producer.Close)
	created, err := kadm.NewClient(a.producer).CreateTopics(t.Context(), partitions, 1, configs, topic)
	a.must(errors.Join(err, created.Error()))
	a.reader, err = NewKafka(cluster.With(settings, kgo.WithHooks(a.requests)))
	a.must(err)
	t.Cleanup(a.reader.Close)
	a.reader.now = func() time.Time { return a.now }
	return a
}

// at reads a group that is at the same offset in every partition.
func (a apache) at(partitions int32, offset int64) Reading {
	var offsets kadm.Offsets
	for partition := range partitions {
		offsets.AddOffset(a.topic, partition, offset, -1)
	}
	a.await(fmt.Sprint("a commit in ", a.topic), func() bool {
		committed, err := kadm.NewClient(a.producer).CommitOffsets(a.Context(), a.topic, offsets)
		return err == nil && committed.Ok()
	})
	return a.reader.Group(a.Context(), a.topic, Topics{})
}

func (a apache) await(what string, holds func() bool) {
	a.Helper()
	for began := time.Now(); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > 2*time.Minute {
			a.Fatalf("waited in vain for %s", what)
		}
	}
}
