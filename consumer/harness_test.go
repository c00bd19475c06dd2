package consumer_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/testkit/offline"
)

const (
	deadline = time.Minute
	group    = "weir"
	topic    = "t"
	// commitRounds is long enough for a commit that should not be made to show.
	commitRounds = 2500 * time.Millisecond
)

func TestMain(m *testing.M) {
	// These tests mostly wait.
	if err := flag.Set("test.parallel", "32"); err != nil {
		panic(err)
	}
	offline.Main(m)
}

// world is a broker that has the topic.
type world struct {
	*testing.T
	kafka *kfake.Cluster
}

// newWorld also makes its test parallel.
func newWorld(t *testing.T, partitions int32) *world {
	t.Parallel()
	return newLoneWorld(t, partitions)
}

func newLoneWorld(t *testing.T, partitions int32) *world {
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(kafka.Close)
	return &world{t, kafka}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// client is closed by its caller.
func (w *world) client(opts ...kgo.Opt) *kgo.Client {
	w.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(w.kafka.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
	}, opts...)...)
	w.must(err)
	return client
}

func records(topic string, partition int32, n, size int) (all []*kgo.Record) {
	value := bytes.Repeat([]byte("x"), size)
	for range n {
		all = append(all, &kgo.Record{Topic: topic, Partition: partition, Value: value})
	}
	return all
}

// send flushes once, so that the batches do not depend on timing.
func (w *world) send(records []*kgo.Record, opts ...kgo.Opt) {
	w.Helper()
	client := w.client(append(opts, kgo.ManualFlushing())...)
	defer client.Close()
	var failure kgo.FirstErrPromise
	for _, record := range records {
		client.Produce(w.Context(), record, failure.Promise())
	}
	w.must(client.Flush(w.Context()))
	w.must(failure.Err())
}

// produce adds n small records to a partition of the topic.
func (w *world) produce(partition int32, n int) {
	w.Helper()
	w.send(records(topic, partition, n, 10))
}

// commit sets the group's offset for partition 0, as an administrator would.
func (w *world) commit(offset int64, epoch int32, metadata string) {
	w.Helper()
	client := w.client()
	defer client.Close()
	offsets := kadm.Offsets{}
	offsets.Add(kadm.Offset{Topic: topic, At: offset, LeaderEpoch: epoch, Metadata: metadata})
	w.must(kadm.NewClient(client).CommitAllOffsets(w.Context(), group, offsets))
}

// committed is -1 where the group has no offset.
func (w *world) committed(topic string, partition int32) int64 {
	if info := w.kafka.GroupInfo(group); info != nil {
		if commit, found := info.Commits[topic][partition]; found {
			return commit.Offset
		}
	}
	return -1
}

func (w *world) await(what string, reached func() bool) {
	w.Helper()
	for began := time.Now(); !reached(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > deadline {
			w.Fatalf("waited in vain for %s", what)
		}
	}
}

func (w *world) awaitCommit(partition int32, offset int64) {
	w.Helper()
	w.await(fmt.Sprintf("commit %d on partition %d", offset, partition), func() bool { return w.committed(topic, partition) == offset })
}

func (w *world) expectCommitStays(partition int32, offset int64) {
	w.Helper()
	w.awaitCommit(partition, offset)
	time.Sleep(commitRounds)
	if got := w.committed(topic, partition); got != offset {
		w.Fatalf("partition %d was committed at %d, want it to stay at %d", partition, got, offset)
	}
}

type place struct {
	topic     string
	partition int32
}

// member is a running consumer, and what it has taken and told.
type member struct {
	*consumer.Consumer
	world *world
	// stop ends Run, and wait lets it end by itself.
	stop, wait func() error

	mu      sync.Mutex
	taken   map[place][]int64
	tickets []*consumer.Ticket
	events  []consumer.Event
}

type handler func(m *member, batch *consumer.Batch) error

// finishing delivers each batch at once.
func finishing(m *member, batch *consumer.Batch) error {
	m.take(batch, len(batch.Records)).Finish()
	return nil
}

// keeping takes n records at a time, and leaves their tickets open.
func keeping(n int) handler {
	return func(m *member, batch *consumer.Batch) error {
		ticket := m.take(batch, min(n, len(batch.Records)))
		m.mu.Lock()
		defer m.mu.Unlock()
		m.tickets = append(m.tickets, ticket)
		return nil
	}
}

func (w *world) join(config consumer.Config, handle handler) *member {
	w.Helper()
	m := &member{world: w, taken: map[place][]int64{}}
	config.Cluster.Brokers = w.kafka.ListenAddrs()
	config.Group = group
	if config.Pattern == "" && config.Topics == nil {
		config.Topics = []string{topic}
	}
	if config.DrainTimeout == 0 {
		config.DrainTimeout = 100 * time.Millisecond
	}
	config.Handle = func(_ context.Context, batch *consumer.Batch) error { return handle(m, batch) }
	config.OnEvent = func(event consumer.Event) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.events = append(m.events, event)
	}
	var err error
	m.Consumer, err = consumer.New(config)
	w.must(err)

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- m.Run(ctx) }()
	m.wait = sync.OnceValue(func() error {
		select {
		case err := <-done:
			return err
		case <-time.After(deadline):
			return context.DeadlineExceeded
		}
	})
	m.stop = func() error { cancel(); return m.wait() }
	w.Cleanup(func() {
		if w.Failed() {
			w.Logf("status: %+v\nevents: %.2000s", m.Status(), fmt.Sprintf("%+v", m.told()))
		}
		_ = m.stop()
	})
	return m
}

func (m *member) take(batch *consumer.Batch, n int) *consumer.Ticket {
	m.note(batch, n)
	return batch.Take(n, 0)
}

func (m *member) note(batch *consumer.Batch, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	at := place{batch.Topic, batch.Partition}
	for _, record := range batch.Records[:n] {
		m.taken[at] = append(m.taken[at], record.Offset)
	}
}

func (m *member) offsets(topic string, partition int32) []int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.taken[place{topic, partition}])
}

// awaitTickets hands over the open tickets, once there are at least n.
func (m *member) awaitTickets(n int) (tickets []*consumer.Ticket) {
	m.world.Helper()
	m.world.await(fmt.Sprint(n, " tickets"), func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		tickets = append(tickets, m.tickets...)
		m.tickets = nil
		return len(tickets) >= n
	})
	return tickets
}

func (m *member) told() []consumer.Event {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.events)
}

func (m *member) eventsOf(kind consumer.EventKind) []consumer.Event {
	return slices.DeleteFunc(m.told(), func(event consumer.Event) bool { return event.Kind != kind })
}

func (m *member) awaitEvent(kind consumer.EventKind) consumer.Event {
	m.world.Helper()
	m.world.await(fmt.Sprint("an event of kind ", kind), func() bool { return len(m.eventsOf(kind)) > 0 })
	return m.eventsOf(kind)[0]
}

func (m *member) awaitHold(id fault.ID) {
	m.world.Helper()
	m.world.await("a hold for "+string(id), func() bool {
		return slices.ContainsFunc(m.Status().Troubles, func(t consumer.Trouble) bool {
			return fault.Of(t.Err).ID == id && fault.Of(t.Err).Class == fault.NeedsPerson
		})
	})
}

func (m *member) awaitNoTrouble() {
	m.world.Helper()
	m.world.await("the troubles to end", func() bool { return len(m.Status().Troubles) == 0 })
}

// expectTaken checks that a partition of the topic gave these runs of offsets, in order.
func (m *member) expectTaken(partition int32, runs ...[]int64) {
	m.world.Helper()
	got := m.offsets(topic, partition)
	want := slices.Concat(runs...)
	if !slices.Equal(got, want) {
		m.world.Errorf("partition %d gave %d offsets %.300s, want %d: %.300s", partition, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func run(from, to int64) (offsets []int64) {
	for ; from < to; from++ {
		offsets = append(offsets, from)
	}
	return offsets
}

func finish(tickets ...*consumer.Ticket) {
	for _, ticket := range tickets {
		ticket.Finish()
	}
}
