package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/support/backoff"
)

const (
	lookTimeout        = 10 * time.Second
	coordinatorTimeout = 30 * time.Second
	// quietFor ends a look at a log whose last offsets hold no record.
	quietFor = 2 * time.Second
)

// ask puts one question to a cluster, on a client of its own.
func ask[T any](ctx context.Context, c Config, question func(context.Context, *kadm.Client) (T, error)) (answer T, err error) {
	client, err := NewClient(c, kgo.RequestRetries(2))
	if err != nil {
		return answer, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	answer, err = question(ctx, kadm.NewClient(client))
	return answer, Classify(err)
}

// Topics lists the topics that the user may see, sorted.
func Topics(ctx context.Context, c Config) ([]string, error) {
	topics, err := ask(ctx, c, func(ctx context.Context, admin *kadm.Client) (kadm.TopicDetails, error) { return admin.ListTopics(ctx) })
	return topics.Names(), err
}

// CheckGroup asks whether the user may see a group's offsets.
func CheckGroup(ctx context.Context, c Config, group string) error {
	for began := time.Now(); ; {
		_, err := ask(ctx, c, func(ctx context.Context, admin *kadm.Client) (kadm.OffsetResponses, error) {
			return admin.FetchOffsets(ctx, group)
		})
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		// A new cluster makes its offsets topic only when it is first asked about a group.
		starting := errors.Is(err, kerr.CoordinatorNotAvailable) || errors.Is(err, kerr.CoordinatorLoadInProgress) || errors.Is(err, kerr.NotCoordinator)
		if !starting || time.Since(began) > coordinatorTimeout || backoff.Sleep(ctx, time.Second/4) != nil {
			return err
		}
	}
}

// PartitionRecord is a record and its partition.
type PartitionRecord struct {
	Partition int32
	raw.Record
}

// Latest returns up to n of a topic's newest records, oldest first. It joins no group.
func Latest(ctx context.Context, c Config, topic string, n int) ([]PartitionRecord, error) {
	from := map[int32]kgo.Offset{}
	ends := map[int32]int64{}
	_, err := ask(ctx, c, func(ctx context.Context, admin *kadm.Client) (any, error) {
		first, err := admin.ListStartOffsets(ctx, topic)
		if err != nil {
			return nil, err
		}
		last, err := admin.ListCommittedOffsets(ctx, topic)
		for partition, end := range last[topic] {
			if start := first[topic][partition].Offset; start < end.Offset {
				// Twice as many offsets, since transaction markers take some.
				from[partition] = kgo.NewOffset().At(max(start, end.Offset-2*int64(n)))
				ends[partition] = end.Offset
			}
		}
		return nil, errors.Join(err, first.Error(), last.Error())
	})
	if err != nil {
		return nil, fmt.Errorf("look at topic %s: %w", topic, err)
	}
	var answered fetchAnswered
	client, err := NewClient(c, kgo.WithHooks(&answered), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: from}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond), kgo.FetchMaxBytes(8<<20))
	if err != nil {
		return nil, err
	}
	defer client.Close()

	var newest []PartitionRecord
	// A slow broker must not pass for an empty topic.
	for patience := lookTimeout; len(ends) > 0; patience = quietFor {
		wait, cancel := context.WithTimeout(ctx, patience)
		fetches := client.PollFetches(wait)
		cancel()
		if err := fetches.Err(); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil && (patience == quietFor || answered.Load()) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("look at topic %s: %w", topic, Classify(err))
		}
		for record := range fetches.RecordsAll() {
			if end, wanted := ends[record.Partition]; wanted && record.Offset < end && !record.Attrs.IsControl() {
				newest = append(newest, PartitionRecord{record.Partition, recordOf(record)})
			}
			if record.Offset+1 >= ends[record.Partition] {
				delete(ends, record.Partition)
			}
		}
		slices.SortStableFunc(newest, func(a, b PartitionRecord) int { return int(a.Timestamp - b.Timestamp) })
		newest = slices.Delete(newest, 0, max(len(newest)-n, 0))
	}
	return newest, nil
}

// fetchAnswered is a hook that tells a quiet log from a quiet broker.
type fetchAnswered struct{ atomic.Bool }

func (f *fetchAnswered) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if key == kmsg.Fetch.Int16() && err == nil {
		f.Store(true)
	}
}

func recordOf(r *kgo.Record) raw.Record {
	record := raw.Record{Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value, LeaderEpoch: r.LeaderEpoch}
	for _, header := range r.Headers {
		record.Headers = append(record.Headers, raw.Header{Key: []byte(header.Key), Value: header.Value})
	}
	return record
}
