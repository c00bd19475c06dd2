package cluster

import (
	"cmp"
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
	var answered fetchAnswered
	client, err := NewClient(c, kgo.WithHooks(&answered), kgo.RequestRetries(2),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond), kgo.FetchMaxBytes(8<<20))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	look, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	ranges, _, err := Ranges(look, client, topic, ReadCommitted)
	if err != nil {
		return nil, fmt.Errorf("look at topic %s: %w", topic, Classify(err))
	}
	for partition, held := range ranges {
		// Read twice as many offsets as records, since transaction markers take some.
		ranges[partition] = Range{max(held.Start, held.End-2*int64(n)), held.End}
	}

	var records []PartitionRecord
	// The first wait is longer, so that a slow broker does not pass for an empty topic.
	patience := lookTimeout
	for record, err := range ReadRanges(ctx, client, topic, ranges, func() time.Duration { return patience }) {
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil && answered.Load() {
			break
		} else if err != nil {
			return nil, fmt.Errorf("look at topic %s: %w", topic, Classify(err))
		}
		patience = quietFor
		if !record.Attrs.IsControl() {
			records = append(records, PartitionRecord{record.Partition, RawRecord(record)})
		}
		if len(records) > 2*n {
			records = newest(records, n)
		}
	}
	return newest(records, n), nil
}

// newest sorts records by time and keeps the last n.
func newest(records []PartitionRecord, n int) []PartitionRecord {
	slices.SortStableFunc(records, func(a, b PartitionRecord) int { return cmp.Compare(a.Timestamp, b.Timestamp) })
	return slices.Delete(records, 0, max(len(records)-n, 0))
}

// fetchAnswered is a hook that tells a quiet log from a quiet broker.
type fetchAnswered struct{ atomic.Bool }

func (f *fetchAnswered) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if key == kmsg.Fetch.Int16() && err == nil {
		f.Store(true)
	}
}
