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

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/client/cluster"
)

const (
	partitionBytes = 256 << 10
	// roundBytes is the most that a round asks for, divided among the brokers. Each broker still sends one whole batch, however large it is.
	roundBytes = 4 << 20
	// leastExpanded is how much of an answer may be decompressed at once, however many checks there are.
	leastExpanded = 1 << 20
)

// fetch reads some more of each partition, and reports whether any got further. It sends its own requests
// because it needs each log's end at a known time, which a consuming client does not expose.
func (l *logs) fetch(ctx context.Context, partitions []*partition) (moved bool, err error) {
	byLeader := map[int32][]*partition{}
	for _, p := range partitions {
		byLeader[p.leader] = append(byLeader[p.leader], p)
	}
	type reply struct {
		partitions []*partition
		answers    []*cluster.Fetched
		err        error
	}
	round := int(min(roundBytes, l.memory.even()/2))
	asked := time.Now()
	replies := make(chan reply, len(byLeader))
	var asking sync.WaitGroup
	for leader, led := range byLeader {
		// A broker fills its answer in order, so the partitions that hold the windows back go first.
		slices.SortStableFunc(led, func(a, b *partition) int { return cmp.Compare(a.watermark(), b.watermark()) })
		positions := make([]cluster.Position, len(led))
		for i, p := range led {
			positions[i] = cluster.Position{Topic: p.topic.name, TopicID: p.topic.id, Partition: p.number, Offset: p.next}
		}
		fetch := cluster.Fetch{Isolation: cluster.ReadCommitted, MaxBytes: int32(max(round/len(byLeader), partitionBytes)), PartitionBytes: partitionBytes}
		asking.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			answers, err := fetch.Send(ctx, l.client.Broker(int(leader)), positions)
			replies <- reply{led, answers, err}
		})
	}
	asking.Wait()
	close(replies)

	l.horizon = time.Now().Add(farFuture).UnixMilli()
	for r := range replies {
		if r.err != nil {
			err = cluster.Classify(fmt.Errorf("fetch: %w", r.err))
		}
		for i, answer := range r.answers {
			if answer == nil {
				continue
			}
			p := r.partitions[i]
			failed := l.read(ctx, p, answer, asked)
			if isFatal(failed) {
				return moved, failed
			}
			moved = moved || p.next > answer.From.Offset
			err = cmp.Or(failed, err)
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

func (l *logs) read(ctx context.Context, p *partition, answer *cluster.Fetched, asked time.Time) error {
	defer l.decoder.End()
	now := time.Now()
	next, err := answer.Each(min(roundBytes, max(l.memory.even(), leastExpanded)), func(records []*kgo.Record) error {
		for _, record := range records {
			if record.Offset < p.stop && !record.Attrs.IsControl() {
				if err := l.readRecord(ctx, p, record, now); err != nil {
					return fatal{err}
				}
			}
		}
		return nil
	})
	switch {
	case isFatal(err):
		return err
	case errors.Is(err, kerr.OffsetOutOfRange):
		return l.relocate(ctx, p)
	}
	p.next = max(p.next, next)
	if err != nil {
		return cluster.Classify(fmt.Errorf("fetch %s/%d: %w", p.topic.name, p.number, err))
	}
	if p.gap != noGap && p.next >= min(answer.HighWatermark, p.stop) {
		l.closeGap(p, now.UnixMilli())
	}
	p.resumed = false
	p.heardEnd(answer.HighWatermark, asked, l.config.IdleAfter)
	return nil
}

func (l *logs) readRecord(ctx context.Context, p *partition, record *kgo.Record, now time.Time) error {
	undecoded := cluster.RawRecord(record)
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
	// The partition was taken to be idle, but older records are still arriving. The other partitions may get some too.
	if earliest < p.idleTo && earliest >= l.from {
		for _, other := range l.partitions {
			other.wake(now)
		}
	}
	p.observe(earliest, now)
	return nil
}

// relocate handles an offset that is out of range: either retention deleted it, or the log was truncated.
func (l *logs) relocate(ctx context.Context, p *partition) error {
	starts, err := l.offsetsAt(ctx, []*partition{p}, cluster.LogStart)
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
