// Package produce writes an output's records to a Kafka topic, at least once and in order.
//
// All that came from one source partition goes to one partition: the one of the same
// number, modulo their count. So order is kept, and so is the producer's partitioning by key.
package produce

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/worker"
)

const (
	writeTimeout = time.Minute
	// framing covers a batch's and a record's own fields.
	framing = 128
	// recheckAfter is how old the knowledge of a topic's limit may be when a message is refused for it.
	recheckAfter = time.Second
)

// Topic is a worker.Ordered destination. The first write creates the topic if it is missing.
type Topic struct {
	// outbox looks after the topic. Its own writes keep no order, so they are not used.
	outbox cluster.Outbox

	mu       sync.Mutex
	producer *producer
}

// producer is a client for a topic's max.message.bytes as it was when the client was made.
type producer struct {
	*kgo.Client
	batchBytes int
	madeAt     time.Time
}

// New returns a destination, and does no I/O. Sources lists the topics whose partitions a new topic should match.
func New(c cluster.Config, name string, sources func(context.Context) ([]string, error)) *Topic {
	return &Topic{outbox: cluster.Outbox{
		Cluster: c, Topic: name, Holds: "a message", Like: sources, Refused: fault.RequestRefused, Key: "outputs",
		Settings: map[string]*string{"message.timestamp.type": new("CreateTime")},
	}}
}

// Prepare creates the topic or, without create, says why that or writing to it would fail.
func (t *Topic) Prepare(ctx context.Context, create bool) error {
	_, err := t.outbox.Look(ctx, create)
	return err
}

// Name returns the topic's name.
func (t *Topic) Name() string { return t.outbox.Topic }

// InOrder marks the destination as ordered.
func (*Topic) InOrder() {}

// Write returns once all in-sync replicas have every row. After an error, each partition has a prefix of its rows.
func (t *Topic) Write(ctx context.Context, rows [][]byte) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.admit(ctx, rows); err != nil {
		return err
	}

	// Nothing is sent before the flush, and a failure takes with it all that is buffered behind it.
	messages := make([]kgo.Record, len(rows))
	answers := kgo.AbortingFirstErrPromise(t.producer.Client)
	for i, row := range rows {
		unpack(&messages[i], row)
		t.producer.Produce(ctx, &messages[i], answers.Promise())
	}
	if err := t.producer.Flush(ctx); err != nil {
		t.disconnect() // which answers the rest
		return t.outbox.Explain("write to", "Write", errors.Join(err, answers.Err()))
	}
	err := answers.Err()
	if err == nil {
		return nil
	}
	// The next write looks at the topic again: it may be gone, or have another limit.
	t.disconnect()
	if errors.Is(err, kerr.InvalidTimestamp) || errors.Is(err, kerr.InvalidRecord) || errors.Is(err, kerr.MessageTooLarge) {
		return &worker.Rejection{Cause: Refused{t.outbox.Explain("write to", "Write", err)}}
	}
	return t.outbox.Explain("write to", "Write", err)
}

// Refused is a broker's refusal of some message, which may be of every one.
type Refused struct{ error }

func (r Refused) Unwrap() error { return r.error }

// admit connects, and refuses the rows that the topic has no room for.
func (t *Topic) admit(ctx context.Context, rows [][]byte) error {
	if err := t.connect(ctx); err != nil {
		return err
	}
	// A broker that compresses again can make a batch a little larger.
	limit := t.producer.batchBytes - t.producer.batchBytes/64 - framing
	tooLarge := map[int]error{}
	for i, row := range rows {
		if len(row) > limit {
			err := fault.Record(fault.OverLimit, "the message has %d bytes, and topic %s has room for %d", len(row), t.outbox.Topic, limit)
			tooLarge[i] = err
			err.Remedy = "raise its max.message.bytes"
		}
	}
	switch {
	case len(tooLarge) == 0:
		return nil
	case time.Since(t.producer.madeAt) > recheckAfter:
		t.disconnect()
		return t.admit(ctx, rows)
	default:
		return &worker.Rejection{Rows: tooLarge}
	}
}

func (t *Topic) connect(ctx context.Context) error {
	if t.producer != nil {
		return nil
	}
	batchBytes, err := t.outbox.Look(ctx, true)
	if err != nil {
		return err
	}
	bySource := kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int {
		return func(message *kgo.Record, partitions int) int { return int(message.Partition) % partitions }
	})
	// Without idempotence a write can be given up. Order holds, since a broker then gets one request at a time.
	client, err := cluster.NewClient(t.outbox.Cluster, kgo.DefaultProduceTopic(t.outbox.Topic), kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(1), kgo.RecordRetries(4), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.ManualFlushing(), kgo.MaxBufferedRecords(math.MaxInt32), kgo.RecordPartitioner(bySource),
		kgo.ProducerBatchMaxBytes(int32(batchBytes-batchBytes/64)))
	if err != nil {
		return fmt.Errorf("connect to topic %s: %w", t.outbox.Topic, err)
	}
	t.producer = &producer{client, batchBytes, time.Now()}
	return nil
}

func (t *Topic) disconnect() {
	if t.producer != nil {
		t.producer.Close()
		t.producer = nil
	}
}

// Close waits for the write in flight.
func (t *Topic) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.disconnect()
}
