package lag

import (
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

const (
	topic, group = "events", "billing"
	week         = 7 * 86400
)

// world is a cluster with one topic, and a reader whose clock moves only when it is told to.
type world struct {
	*testing.T
	*kfake.Cluster
	reader   *Kafka
	producer *kgo.Client
	now      time.Time
	requests *requestCounter
}

func newWorld(t *testing.T, brokers int, partitions int32, configs map[string]string) *world {
	t.Parallel()
	fake, err := kfake.NewCluster(kfake.NumBrokers(brokers))
	w := &world{T: t, Cluster: fake, now: time.Now().Truncate(time.Millisecond), requests: &requestCounter{}}
	w.must(err)
	t.Cleanup(fake.Close)
	w.must(fake.CreateTopic(topic, partitions, configs))
	w.producer = w.client()
	w.reader, err = NewKafka(cluster.With(cluster.Config{Brokers: fake.ListenAddrs()}, kgo.WithHooks(w.requests)))
	w.must(err)
	t.Cleanup(w.reader.Close)
	w.reader.now = func() time.Time { return w.now }
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) client(options ...kgo.Opt) *kgo.Client {
	client, err := cluster.NewClient(cluster.Config{Brokers: w.ListenAddrs()}, append([]kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
	}, options...)...)
	w.must(err)
	w.Cleanup(client.Close)
	return client
}

func (w *world) pass(seconds int) { w.now = w.now.Add(time.Duration(seconds) * time.Second) }

func (w *world) record(partition int32, age int) *kgo.Record {
	return &kgo.Record{Topic: topic, Partition: partition, Value: []byte("v"), Timestamp: w.now.Add(-time.Duration(age) * time.Second)}
}

// write produces a record of each age, in seconds.
func (w *world) write(partition int32, ages ...int) {
	var records []*kgo.Record
	for _, age := range ages {
		records = append(records, w.record(partition, age))
	}
	w.produce(w.producer, records...)
}

func (w *world) produce(through *kgo.Client, records ...*kgo.Record) {
	w.Helper()
	w.must(through.ProduceSync(w.Context(), records...).FirstErr())
}

// fill writes count records of size bytes, each in a batch of its own.
func (w *world) fill(count, size, age int) {
	for range count {
		record := w.record(0, age)
		record.Value = make([]byte, size)
		w.produce(w.producer, record)
	}
}

// commit sets the group's offsets, from partition 0 on. It leaves out those that are -1.
func (w *world) commit(offsets ...int64) {
	w.Helper()
	var all kadm.Offsets
	for partition, offset := range offsets {
		if offset >= 0 {
			all.AddOffset(topic, int32(partition), offset, -1)
		}
	}
	committed, err := kadm.NewClient(w.producer).CommitOffsets(w.Context(), group, all)
	w.must(errors.Join(err, committed.Error()))
}

func (w *world) read() Reading { return w.reader.Group(w.Context(), group, Topics{}) }

func (w *world) refuse(key kmsg.Key, err *kerr.Error) *kfake.FaultHandle {
	return w.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: err, Count: -1})
}

// expect compares a reading's state, and its lag in records and seconds, and its headroom.
func (w *world) expect(r Reading, state State, records, seconds, headroom Figure) {
	w.Helper()
	got := fmt.Sprint(r.State, r.LagRecords, r.LagSeconds, r.Headroom)
	want := fmt.Sprint(state, records, seconds, headroom)
	if got != want {
		w.Errorf("got %s, want %s; unknown: %v", got, want, r.Gaps)
	}
}

func (w *world) expectNear(what string, got, want, tolerance Figure) {
	w.Helper()
	if got != want && !(Figure(math.Abs(float64(got-want))) <= tolerance) {
		w.Errorf("%s is %v, want %v within %v", what, got, want, tolerance)
	}
}

func (w *world) expectGap(r Reading, figure string, reason Reason) Gap {
	w.Helper()
	for _, gap := range r.Gaps {
		if gap.Figure == figure && gap.Reason == reason {
			return gap
		}
	}
	w.Errorf("%s is not unknown for %s: %v", figure, reason, r.Gaps)
	return Gap{}
}

// requestCounter counts what the reader sends, by broker and kind.
type requestCounter struct {
	mu     sync.Mutex
	counts map[string]map[string]int
}

func (c *requestCounter) OnBrokerWrite(broker kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	address := net.JoinHostPort(broker.Host, fmt.Sprint(broker.Port))
	if c.counts == nil {
		c.counts = map[string]map[string]int{}
	}
	if c.counts[address] == nil {
		c.counts[address] = map[string]int{}
	}
	c.counts[address][kmsg.NameForKey(key)]++
}

// take returns the counts since it was last called: the most that one broker got of each kind, and of all.
func (c *requestCounter) take() (most map[string]int, busiest int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	most = map[string]int{}
	for _, kinds := range c.counts {
		all := 0
		for kind, count := range kinds {
			if kind != "ApiVersions" { // one for each new connection
				most[kind] = max(most[kind], count)
				all += count
			}
		}
		busiest = max(busiest, all)
	}
	c.counts = nil
	return most, busiest
}
