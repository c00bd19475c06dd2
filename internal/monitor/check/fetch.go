package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/record/raw"
)

const (
	partitionBytes = 256 << 10
	// roundBytes is shared by the brokers. Each still sends one whole batch, however large.
	roundBytes = 4 << 20
)

// fetch reads some more of each partition, and reports whether any got further. It sends its own
// requests, since each answer tells a log's end as of a known time, which a consumer's client keeps to itself.
func (l *logs) fetch(ctx context.Context, partitions []*partition) (moved bool, err error) {
	byLeader := map[int32][]*partition{}
	for _, p := range partitions {
		byLeader[p.leader] = append(byLeader[p.leader], p)
	}
	type answer struct {
		response *kmsg.FetchResponse
		err      error
	}
	asked := time.Now()
	answers := make(chan answer, len(byLeader))
	var asking sync.WaitGroup
	for leader, led := range byLeader {
		request := fetchRequest(led, int32(max(roundBytes/len(byLeader), partitionBytes)))
		asking.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			response, err := request.RequestWith(ctx, l.client.Broker(int(leader)))
			if err == nil {
				err = kerr.ErrorForCode(response.ErrorCode)
			}
			answers <- answer{response, err}
		})
	}
	asking.Wait()
	close(answers)

	l.horizon = time.Now().Add(farFuture).UnixMilli()
	for a := range answers {
		if a.err != nil {
			err = cluster.Classify(fmt.Errorf("fetch: %w", a.err))
			continue
		}
		for _, t := range a.response.Topics {
			for i := range t.Partitions {
				p := l.find(t.Topic, t.TopicID, t.Partitions[i].Partition)
				if p == nil {
					continue
				}
				before := p.next
				failed := l.read(ctx, p, &t.Partitions[i], asked)
				if isFatal(failed) {
					return moved, failed
				}
				moved = moved || p.next > before
				err = cmp.Or(failed, err)
			}
		}
	}
	return moved, err
}

// fatal is an error after which a run's scratch cannot be trusted.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

func isFatal(err error) bool {
	_, is := errors.AsType[fatal](err)
	return is || errors.Is(err, errStartOver)
}

// fetchRequest puts first those that hold the windows back, which is where a broker starts to fill its answer.
func fetchRequest(partitions []*partition, maxBytes int32) *kmsg.FetchRequest {
	slices.SortStableFunc(partitions, func(a, b *partition) int { return cmp.Compare(a.watermark(), b.watermark()) })
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes = maxBytes
	request.IsolationLevel = 1
	for _, p := range partitions {
		at := slices.IndexFunc(request.Topics, func(t kmsg.FetchRequestTopic) bool { return t.Topic == p.topic.name })
		if at < 0 {
			at = len(request.Topics)
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: p.topic.name, TopicID: p.topic.id})
		}
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition = p.number
		asked.FetchOffset = p.next
		asked.PartitionMaxBytes = partitionBytes
		request.Topics[at].Partitions = append(request.Topics[at].Partitions, asked)
	}
	return request
}

func (l *logs) read(ctx context.Context, p *partition, answer *kmsg.FetchResponseTopicPartition, asked time.Time) error {
	options := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: p.next, IsolationLevel: kgo.ReadCommitted(), Topic: p.topic.name, Partition: p.number}
	fetched, next := kgo.ProcessFetchPartition(options, answer, l.decompressor, nil)
	if errors.Is(fetched.Err, kerr.OffsetOutOfRange) {
		return l.relocate(ctx, p)
	}
	defer l.decoder.End()
	now := time.Now()
	for _, record := range fetched.Records {
		if record.Offset < p.stop && !record.Attrs.IsControl() {
			if err := l.readRecord(ctx, p, record, now); err != nil {
				return fatal{err}
			}
		}
	}
	p.next = max(p.next, next)
	if fetched.Err != nil {
		return cluster.Classify(fmt.Errorf("fetch %s/%d: %w", p.topic.name, p.number, fetched.Err))
	}
	if p.gap != noGap && p.next >= min(answer.HighWatermark, p.stop) {
		l.closeGap(p, now.UnixMilli())
	}
	p.resumed = false
	p.heardEnd(answer.HighWatermark, asked, l.config.IdleAfter)
	return nil
}

func (l *logs) readRecord(ctx context.Context, p *partition, record *kgo.Record, now time.Time) error {
	undecoded := raw.Record{Offset: record.Offset, Timestamp: record.Timestamp.UnixMilli(), Key: record.Key, Value: record.Value}
	for _, header := range record.Headers {
		undecoded.Headers = append(undecoded.Headers, raw.Header{Key: []byte(header.Key), Value: header.Value})
	}
	earliest := int64(forever)
	for _, s := range p.topic.sides {
		l.decoder.Begin(s.schemas, descriptor.Origin{Topic: s.Topic, Partition: p.number, Received: now})
		at, kept, err := l.take(ctx, l.decode(ctx, s, p.number, &undecoded), record.Offset < p.counted)
		if err != nil {
			return err
		}
		if at != never {
			earliest = min(earliest, at)
		}
		if kept && l.live {
			p.keep(l.windowOf(at+l.lookBack(s.index)), record.Offset)
		}
	}
	if earliest == forever {
		return nil
	}
	if p.gap != noGap {
		l.closeGap(p, earliest)
	}
	// The clock has misled: records are on their way after all, and the other partitions' may follow.
	if earliest < p.idleTo && earliest >= l.from {
		for _, other := range l.partitions {
			other.wake(now)
		}
	}
	p.observe(earliest, now)
	return nil
}

// relocate finds out why an offset is not in its log.
func (l *logs) relocate(ctx context.Context, p *partition) error {
	starts, err := l.offsetsAt(ctx, []*partition{p}, logStart)
	if err != nil {
		return err
	}
	if starts[p] <= p.next && !p.resumed {
		return fmt.Errorf("the log of %s/%d was cut back below offset %d; %w", p.topic.name, p.number, p.next, errStartOver)
	}
	l.skipTo(p, starts[p])
	p.counted = min(p.counted, p.next)
	p.resumed = false
	return nil
}
