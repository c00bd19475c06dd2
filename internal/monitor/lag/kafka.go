package lag

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/support/backoff"
)

const (
	requestTimeout = 10 * time.Second
	// maxBatchBytes is the most that one batch may decompress to. A larger one's age is estimated.
	maxBatchBytes = 32 << 20
)

// Kafka measures one consumer, and remembers enough of its readings to know its rates.
// It has connections of its own, so that it never waits behind another's requests.
// It is not safe for concurrent use.
type Kafka struct {
	// LoadInterval is set for a consumer that commits only after each interval's load job.
	LoadInterval time.Duration

	client     *kgo.Client
	tracks     map[key]*track
	retentions map[string]retention
	now        func() time.Time
}

type key struct {
	topic  string
	number int32
}

// Position is the next offset that a consumer needs from a partition, or -1 if it has none.
type Position struct {
	Topic     string
	Partition int32
	Offset    int64
	// Time is that record's timestamp, if the consumer knows it. It saves a fetch while the consumer is moving.
	Time time.Time
}

// NewKafka returns a monitor for one consumer. It dials nothing.
func NewKafka(c cluster.Config) (*Kafka, error) {
	client, err := cluster.NewClient(c, kgo.RequestRetries(2), kgo.ConnIdleTimeout(5*time.Minute), kgo.MaxDecompressBatchBytes(maxBatchBytes))
	if err != nil {
		return nil, err
	}
	return &Kafka{client: client, now: time.Now}, nil
}

// Close ends the connections.
func (k *Kafka) Close() { k.client.Close() }

// Offsets measures a consumer from the next offsets that it needs, by topic and partition.
// A partition of those topics that has none is unknown, unless it is empty.
func (k *Kafka) Offsets(ctx context.Context, offsets map[string]map[int32]int64) Reading {
	return k.offsets(ctx, offsets, unseen)
}

func (k *Kafka) offsets(ctx context.Context, offsets map[string]map[int32]int64, consumer presence) Reading {
	positions := map[key]Position{}
	for topic, partitions := range offsets {
		for number, offset := range partitions {
			positions[key{topic, number}] = Position{Offset: offset}
		}
	}
	if len(offsets) == 0 {
		return Unread(NoOffset, "the consumer has no offset in any topic")
	}
	return k.measure(ctx, slices.Sorted(maps.Keys(offsets)), positions, true, consumer)
}

// Share measures only the given partitions, which are one process's share of a consumer.
func (k *Kafka) Share(ctx context.Context, share []Position) Reading {
	positions := map[key]Position{}
	topics := map[string]bool{}
	for _, position := range share {
		positions[key{position.Topic, position.Partition}] = position
		topics[position.Topic] = true
	}
	if len(share) == 0 {
		return Unread(NoOffset, "this process has no partition")
	}
	return k.measure(ctx, slices.Sorted(maps.Keys(topics)), positions, false, present)
}

// measure needs positions that were read before it is called, so that none can be past its log's end.
func (k *Kafka) measure(ctx context.Context, topics []string, positions map[key]Position, wholeTopics bool, consumer presence) Reading {
	var logs []*log
	for attempt := 1; ; attempt++ {
		var err error
		if logs, err = k.describe(ctx, topics, positions, wholeTopics); err != nil {
			return Failed(err)
		}
		k.readRetentions(ctx, topics)
		k.survey(ctx, logs)
		if attempt == 3 || !slices.ContainsFunc(logs, leaderMoved) || backoff.Sleep(ctx, time.Second/4) != nil {
			break
		}
	}
	slices.SortFunc(logs, func(a, b *log) int { return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.number, b.number)) })
	now := k.now()
	partitions := make([]Partition, len(logs))
	k.tracks = make(map[key]*track, len(logs))
	for i, l := range logs {
		k.tracks[l.key] = l.track
		partitions[i] = l.assess(now)
		partitions[i].trend.excused = excusedBy(k.LoadInterval)
	}
	return sum(partitions, now, consumer)
}

func leaderMoved(l *log) bool {
	return errors.Is(l.err, kerr.NotLeaderForPartition) || errors.Is(l.err, kerr.LeaderNotAvailable) || errors.Is(l.err, kerr.OffsetNotAvailable)
}

// survey asks each broker about all the logs that it leads at once, and the brokers side by side.
func (k *Kafka) survey(ctx context.Context, logs []*log) {
	byLeader := map[int32][]*log{}
	for _, l := range logs {
		l.retention = k.retentions[l.topic]
		if l.err == nil {
			byLeader[l.leader] = append(byLeader[l.leader], l)
		}
	}
	var asking sync.WaitGroup
	for id, led := range byLeader {
		b := &leader{
			broker: k.client.Broker(int(id)), now: k.now, budget: fetchBudget / len(logs) * len(led),
			decompressor: k.client.OptValue(kgo.WithDecompressor).(kgo.Decompressor),
		}
		asking.Go(func() {
			b.findBounds(ctx, led)
			b.findSizes(ctx, led)
			b.findOldest(ctx, led)
		})
	}
	asking.Wait()
}
