package lag

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The timestamps by which ListOffsets names a place.
const (
	latest        = -1
	earliest      = -2
	earliestLocal = -4
)

const readUncommitted, readCommitted int8 = 0, 1

var errUnanswered = errors.New("the broker left it out of its answer")

// leader asks one broker about many logs in each request.
type leader struct {
	broker       *kgo.Broker
	decompressor kgo.Decompressor
	now          func() time.Time
	// budget is the bytes that one fetch may bring.
	budget int
}

func (b *leader) ask(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return b.broker.RetriableRequest(ctx, request)
}

func those(logs []*log, wanted func(*log) bool) (some []*log) {
	for _, l := range logs {
		if l.err == nil && wanted(l) {
			some = append(some, l)
		}
	}
	return some
}

// byTopic splits logs into runs of one topic. describe lists a topic's partitions together.
func byTopic(logs []*log) (runs [][]*log) {
	for i, l := range logs {
		if i == 0 || l.topic != logs[i-1].topic {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], l)
	}
	return runs
}

// listing is one log's answer. Where no record is that late, offset is -1.
type listing struct {
	offset, timestamp int64
	err               error
}

// list asks for the first offset from a timestamp on, in one request, and has take called for every log.
func (b *leader) list(ctx context.Context, logs []*log, isolation int8, from func(*log) int64, take func(*log, listing)) {
	if len(logs) == 0 {
		return
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolation
	for _, run := range byTopic(logs) {
		topic := kmsg.ListOffsetsRequestTopic{Topic: run[0].topic}
		for _, l := range run {
			partition := kmsg.NewListOffsetsRequestTopicPartition()
			partition.Partition = l.number
			partition.Timestamp = from(l)
			topic.Partitions = append(topic.Partitions, partition)
		}
		request.Topics = append(request.Topics, topic)
	}
	listed := map[key]listing{}
	response, err := b.ask(ctx, request)
	if err == nil {
		err = errUnanswered
		for _, topic := range response.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range topic.Partitions {
				listed[key{topic.Topic, p.Partition}] = listing{p.Offset, p.Timestamp, kerr.ErrorForCode(p.ErrorCode)}
			}
		}
	}
	for _, l := range logs {
		answer, answered := listed[l.key]
		if !answered {
			answer.err = err
		}
		take(l, answer)
	}
}

func always(timestamp int64) func(*log) int64 { return func(*log) int64 { return timestamp } }

// findBounds costs two requests while nothing is written or deleted.
func (b *leader) findBounds(ctx context.Context, logs []*log) {
	b.list(ctx, logs, readUncommitted, always(latest), func(l *log, got listing) {
		l.high = got.offset
		l.stable = got.offset
		l.listedAt = b.now()
		l.fail(got.err)
		if l.err == nil && l.high < l.last.high { // cut back, so offsets will name other records
			*l.track = *newTrack(l.topicID)
		}
	})
	mayBeOpen := those(logs, func(l *log) bool { return l.high != l.last.stable })
	b.list(ctx, mayBeOpen, readCommitted, always(latest), func(l *log, got listing) {
		l.stable = min(got.offset, l.high)
		l.fail(got.err)
	})
	b.list(ctx, those(logs, func(*log) bool { return true }), readUncommitted, always(earliest), func(l *log, got listing) {
		l.start = got.offset
		l.localStart = got.offset
		l.high = max(l.high, got.offset)
		l.stable = max(l.stable, got.offset)
		l.fail(got.err)
		if l.start == l.last.start {
			l.first = l.last.first
		}
	})
	b.list(ctx, those(logs, func(l *log) bool { return l.first.IsZero() && l.start < l.high }), readUncommitted, always(0), func(l *log, got listing) {
		if got.err == nil && got.offset >= 0 {
			l.first = time.UnixMilli(got.timestamp)
		}
	})
}

// findSizes asks only about the logs that are limited by size.
func (b *leader) findSizes(ctx context.Context, logs []*log) {
	logs = those(logs, func(l *log) bool { return l.retention.bytes < Never })
	if len(logs) == 0 {
		return
	}
	request := kmsg.NewPtrDescribeLogDirsRequest()
	for _, run := range byTopic(logs) {
		topic := kmsg.DescribeLogDirsRequestTopic{Topic: run[0].topic}
		for _, l := range run {
			topic.Partitions = append(topic.Partitions, l.number)
		}
		request.Topics = append(request.Topics, topic)
	}
	sizes := map[key]int64{}
	response, err := b.ask(ctx, request)
	if err == nil {
		described := response.(*kmsg.DescribeLogDirsResponse)
		if err = kerr.ErrorForCode(described.ErrorCode); err == nil {
			err = errUnanswered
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
	b.list(ctx, those(logs, func(l *log) bool { return l.retention.tiered }), readUncommitted, always(earliestLocal), func(l *log, got listing) {
		l.localStart = got.offset
		if got.err != nil {
			l.size = Unknown
			l.sizeErr = classify(fmt.Errorf("find the local start of %s: %w", l.key, got.err), "Describe on the topic")
		}
	})
}
