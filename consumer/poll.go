package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/client/cluster"
)

const (
	// steerEvery is how often the poll loop pauses, resumes and moves partitions.
	steerEvery = 50 * time.Millisecond
	// quietAfter is how long all partitions must be idle before the loop slows down, and how long its ticks then last.
	quietAfter = time.Second
)

// poll is the poll loop. No partition can be assigned or revoked between a poll and AllowRebalance, so
// the loop does all its work on partitions there.
func (s *session) poll() {
	for quiet := false; s.ctx.Err() == nil; {
		tick, cancel := s.nextTick(quiet)
		for tick.Err() == nil {
			// Once tick has ended this takes no records, but it still holds off rebalances.
			fetches := s.client.PollFetches(tick)
			s.distribute(fetches, tick)
			s.client.AllowRebalance()
			if quiet {
				cancel()
			}
		}
		s.client.PollFetches(tick)
		quiet = s.steer(time.Now())
		s.client.AllowRebalance()
		cancel()
		s.beat.Store(time.Now().UnixNano())
	}
}

// nextTick returns a context that ends when steer is next due. Waking up is most of what an idle
// process costs, so a quiet tick is long. A new survey ends it early.
func (s *session) nextTick(quiet bool) (context.Context, context.CancelFunc) {
	if !quiet {
		return context.WithTimeout(s.ctx, steerEvery)
	}
	tick, cancel := context.WithTimeout(s.ctx, quietAfter)
	s.endQuiet.Store(&cancel)
	if len(s.surveys) > 0 {
		cancel()
	}
	return tick, cancel
}

func (s *session) distribute(fetches kgo.Fetches, tick context.Context) {
	if err := fetches.Err0(); err != nil && errors.Is(err, tick.Err()) && len(fetches) == 1 && fetches[0].Topics[0].Topic == "" {
		if s.client.BufferedFetchRecords() == 0 {
			s.throttle.releaseIfIdle() // the answers were empty, or were dropped
		}
		return
	}
	s.throttle.spent.Store(0)
	held := s.throttle.held.Swap(0)
	defer s.memory.unfetch(held)
	// Errors go first: the notice of a truncated log comes after the records that follow the cut.
	fetches.EachError(s.onFetchError)

	var cost int64
	now := time.Now()
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if p := s.lookup(fetched.Topic, fetched.Partition); p != nil && len(fetched.Records) > 0 {
			cost += p.enqueue(fetched.FetchPartition, now) + int64(len(fetched.Records))*cluster.RecordBytes
		}
	})
	fetches.EachRecord((*kgo.Record).Recycle)
	s.throttle.polled(s.client, cost)
}

func (s *session) onFetchError(topic string, number int32, err error) {
	p := s.lookup(topic, number)
	switch {
	case errors.Is(err, errThrottled), errors.Is(err, kgo.ErrClientClosed):
		return
	case errors.Is(err, kerr.FencedInstanceID):
		s.end(fmt.Errorf("%w: %w: %w", errRejoin, committer.ErrFenced, err))
		return
	case topic == "":
		s.report(wholly("group"), cluster.Classify(err))
		return
	case p == nil:
		signal(s.resurvey) // which says what is wrong with the topic
		return
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if loss, ok := errors.AsType[*kgo.ErrDataLoss](err); ok {
		p.rewind(committer.Position{Offset: loss.ResetTo, LeaderEpoch: loss.ResetToEpoch})
		return
	}
	now := time.Now()
	switch {
	case errors.Is(err, errTooLarge):
		p.tooLarge = !p.inPieces
	case errors.Is(err, kerr.OffsetOutOfRange):
		if p.outOfRangeAt.IsZero() {
			p.outOfRangeAt = now
		}
		signal(s.resurvey)
	case errors.Is(err, kerr.UnknownTopicID):
		p.unknownIDAt = now
		signal(s.resurvey)
	default:
		p.failedAt = now
		s.report(p.concern("fetch"), cluster.Classify(err))
	}
}
