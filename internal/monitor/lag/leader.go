package lag

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/record/raw"
)

// leader asks one broker about many logs in each request.
type leader struct {
	broker       *kgo.Broker
	decompressor kgo.Decompressor
	now          func() time.Time
	// budget is the bytes that one fetch may bring.
	budget int
}

// Request sends a request to the broker, with retries and a deadline.
func (b *leader) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := b.broker.RetriableRequest(ctx, request)
	if err != nil {
		return nil, err
	}
	return response, nil
}

func those(logs []*log, wanted func(*log) bool) (some []*log) {
	for _, l := range logs {
		if l.err == nil && wanted(l) {
			some = append(some, l)
		}
	}
	return some
}

// list asks in one request for each log's first offset from a timestamp on, and calls take for every log.
func (b *leader) list(ctx context.Context, logs []*log, isolation cluster.Isolation, from func(*log) int64, take func(*log, cluster.ListedOffset)) {
	queries := make([]cluster.OffsetQuery, len(logs))
	for i, l := range logs {
		queries[i] = cluster.OffsetQuery{Topic: l.topic, Partition: l.number, Timestamp: from(l)}
	}
	for i, listed := range cluster.ListOffsets(ctx, b, isolation, queries) {
		take(logs[i], listed)
	}
}

func always(timestamp int64) func(*log) int64 { return func(*log) int64 { return timestamp } }

// findBounds finds where each log starts and ends. It takes only two requests while nothing is written or deleted.
func (b *leader) findBounds(ctx context.Context, logs []*log) {
	b.list(ctx, logs, cluster.ReadUncommitted, always(cluster.LogEnd), func(l *log, got cluster.ListedOffset) {
		l.high = got.Offset
		l.stable = got.Offset
		l.listedAt = b.now()
		l.fail(got.Err)
		if l.err == nil && l.high < l.last.high { // cut back, so offsets will name other records
			*l.track = *newTrack(l.topicID)
		}
	})
	mayBeOpen := those(logs, func(l *log) bool { return l.high != l.last.stable })
	b.list(ctx, mayBeOpen, cluster.ReadCommitted, always(cluster.LogEnd), func(l *log, got cluster.ListedOffset) {
		l.stable = min(got.Offset, l.high)
		l.fail(got.Err)
	})
	b.list(ctx, those(logs, func(*log) bool { return true }), cluster.ReadUncommitted, always(cluster.LogStart), func(l *log, got cluster.ListedOffset) {
		l.start = got.Offset
		l.localStart = got.Offset
		l.high = max(l.high, got.Offset)
		l.stable = max(l.stable, got.Offset)
		l.fail(got.Err)
		if l.start == l.last.start {
			l.first = l.last.first
		}
	})
	b.list(ctx, those(logs, func(l *log) bool { return l.first.IsZero() && l.start < l.high }), cluster.ReadUncommitted, always(0), func(l *log, got cluster.ListedOffset) {
		if got.Err == nil && got.Offset >= 0 && raw.IsTimestamp(got.Timestamp) {
			l.first = time.UnixMilli(got.Timestamp)
		}
	})
}

// findSizes finds the size on disk of the logs whose retention has a size limit.
func (b *leader) findSizes(ctx context.Context, logs []*log) {
	logs = those(logs, func(l *log) bool { return l.retention.bytes < Never })
	if len(logs) == 0 {
		return
	}
	request := kmsg.NewPtrDescribeLogDirsRequest()
	for i, l := range logs {
		// describe lists a topic's partitions together.
		if i == 0 || l.topic != logs[i-1].topic {
			request.Topics = append(request.Topics, kmsg.DescribeLogDirsRequestTopic{Topic: l.topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, l.number)
	}
	sizes := map[key]int64{}
	described, err := request.RequestWith(ctx, b)
	if err == nil {
		if err = kerr.ErrorForCode(described.ErrorCode); err == nil {
			err = cluster.ErrUnanswered
		}
		for _, dir := range described.Dirs {
			for _, topic := range dir.Topics {
				for _, p := range topic.Partitions {
					if !p.IsFuture {
						sizes[key{topic.Topic, p.Partition}] = p.Size
					}
				}
			}
		}
	}
	for _, l := range logs {
		if size, found := sizes[l.key]; found {
			l.size = Figure(size)
		} else {
			l.sizeErr = classify(fmt.Errorf("read the size of %s: %w", l.key, err), "Describe on the cluster")
		}
	}
	b.list(ctx, those(logs, func(l *log) bool { return l.retention.tiered }), cluster.ReadUncommitted, always(cluster.LocalLogStart), func(l *log, got cluster.ListedOffset) {
		l.localStart = got.Offset
		if got.Err != nil {
			l.size = Unknown
			l.sizeErr = classify(fmt.Errorf("find the local start of %s: %w", l.key, got.Err), "Describe on the topic")
		}
	})
}
