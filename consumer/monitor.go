package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/backoff"
)

// surveyEvery is how often the logs are surveyed, and so how fresh the lag of an idle partition is.
const surveyEvery = 3 * time.Second

// survey holds the state of the assigned partitions' logs, as Kafka reported it at some time after began.
type survey struct {
	began time.Time
	logs  map[*partition]logState
}

type logState struct {
	topicID [16]byte
	cluster string
	// partitions is how many the topic has.
	partitions int32
	// end is the last stable offset.
	start, end, highWatermark int64
	// atStartTime is the first offset from the config's start time on, or -1 if it was not asked for.
	atStartTime int64
	// No record has an offset from emptyFrom up to emptyTo.
	emptyFrom, emptyTo int64
	// epochEnd is where an inherited intent's leader epoch ends. It is set only for a take-over that waits for it.
	epochEnd *committer.Position
	// trace is set for a partition that has no offset, once it is known why.
	trace *traceAnswer
}

// monitor surveys the logs on its own goroutine, because the poll loop must never wait for a broker.
func (s *session) monitor() {
	missing := map[string]bool{}
	for failures := 0; ; {
		// Joining the group reports whatever makes this fail.
		if s.knownAtStart.Load() == nil {
			if known, err := s.fetchKnownPartitions(); err == nil {
				s.knownAtStart.Store(&known)
			}
		}
		var err error
		if s.census.Load() == nil {
			err = s.takeCensus()
		}
		err = cmp.Or(s.survey(missing), s.reportDeleted(), err)
		if s.ctx.Err() != nil {
			return
		}
		s.report(wholly("survey"), cluster.Classify(err))
		pause := surveyEvery
		failures++
		if err == nil {
			failures = 0
		} else {
			pause = min(pause, backoff.Delay(failures))
		}
		_ = backoff.Sleep(s.ctx, steerEvery)
		select {
		case <-s.ctx.Done():
			return
		case <-s.resurvey:
		case <-time.After(pause):
		}
	}
}

func (s *session) survey(missing map[string]bool) error {
	found := &survey{began: time.Now(), logs: map[*partition]logState{}}
	partitions := s.assigned()
	topics, err := s.describeAssigned(partitions, missing)
	if err != nil {
		return err
	}
	var keys, timed []partitionKey
	for _, p := range partitions {
		if topic, described := topics[p.topic]; described && topic.err == nil {
			keys = append(keys, p.partitionKey)
			if s.config.Start == AtTime && p.status().Finished < 0 {
				timed = append(timed, p.partitionKey)
			}
		}
	}
	starts, startsErr := s.listOffsets(s.ctx, keys, logStart)
	ends, endsErr := s.listOffsets(s.ctx, keys, stableEnd)
	highs, highsErr := s.listOffsets(s.ctx, keys, highWatermark)
	// Look up the start time after the ends, so that no record can arrive between the answer "none that late" and the end.
	times, timesErr := s.listOffsets(s.ctx, timed, mark{max(s.config.StartTime.UnixMilli(), 0), stableEnd.isolation})

	probed := false
	asked := &traces{session: s, byTopic: map[string]traceAnswer{}}
	for _, p := range partitions {
		start, hasStart := starts[p.partitionKey]
		end, hasEnd := ends[p.partitionKey]
		high, hasHigh := highs[p.partitionKey]
		if !hasStart || !hasEnd || !hasHigh {
			continue
		}
		topic := topics[p.topic]
		log := logState{topicID: topic.id, cluster: topic.cluster, partitions: int32(len(topic.leaders)), start: start, end: end, highWatermark: high, atStartTime: -1}
		if p.needsTrace() {
			log.trace = asked.of(p.partitionKey, topic.id)
		}
		if offset, listed := times[p.partitionKey]; listed {
			log.atStartTime = offset
			if offset < 0 {
				log.atStartTime = end
			}
		}
		if next, short := p.idleShortOf(end); short && !s.memory.isCrowded() && (!probed || time.Since(found.began) < surveyEvery) {
			log.emptyFrom = next
			log.emptyTo = s.probe(s.ctx, p.partitionKey, topic, next)
			probed = true
		}
		var failed error
		log.epochEnd, failed = s.epochEnd(p, found.began)
		found.logs[p] = log
		err = cmp.Or(err, failed)
	}
	select {
	case <-s.surveys:
	default:
	}
	s.surveys <- found
	if wake := s.endQuiet.Load(); wake != nil {
		(*wake)()
	}
	return cmp.Or(startsErr, endsErr, highsErr, timesErr, err)
}

// describeAssigned describes the named and the assigned topics, and reports those that are in trouble.
func (s *session) describeAssigned(partitions []*partition, missing map[string]bool) (map[string]topicInfo, error) {
	names := map[string]bool{}
	for _, name := range s.config.Topics {
		names[name] = true
	}
	for _, p := range partitions {
		names[p.topic] = true
	}
	if len(names) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, requestTimeout)
	defer cancel()
	topics, err := s.describe(ctx, slices.Collect(maps.Keys(names)))
	if err != nil {
		return nil, fmt.Errorf("reach the brokers: %w", err)
	}
	for _, name := range s.config.Topics {
		err := topics[name].err
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			err = fault.Hold(fault.NotFound, fmt.Errorf("topic %s does not exist", name), "create it, or correct the pipeline's topics")
		}
		s.report(concern{"describe", name, -1}, cluster.Classify(err))
		if missing[name] && err == nil {
			s.client.ForceMetadataRefresh()
		}
		missing[name] = err != nil
	}
	return topics, nil
}

// idleShortOf reports whether a partition is being fetched but gets no records, though it is not at the log's end.
func (p *partition) idleShortOf(end int64) (next int64, short bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// The previous survey also found it short of the end, so the cause is not a record that has only just arrived.
	return p.next.Offset, p.ledger != nil && !p.paused && len(p.queue) == 0 &&
		p.next.Offset < min(p.end, end) && time.Since(p.fetchedAt) > surveyEvery/2
}
