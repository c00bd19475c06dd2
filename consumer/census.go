package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/internal/support/backoff"
)

// census is the subscribed partitions, and their stable ends, as Run first found them.
type census struct {
	ends map[partitionKey]int64
	ids  map[string][16]byte
}

func (s *session) takeCensus() error {
	ctx, cancel := context.WithTimeout(s.ctx, requestTimeout)
	defer cancel()
	topics, err := s.describe(ctx, s.config.Topics)
	if err != nil {
		return fmt.Errorf("reach the brokers: %w", err)
	}
	taken := &census{ids: map[string][16]byte{}}
	var keys []partitionKey
	for name, topic := range topics {
		if !s.subscription.Has(name) || errors.Is(topic.err, kerr.UnknownTopicOrPartition) {
			continue
		}
		if topic.err != nil {
			return fmt.Errorf("describe topic %s: %w", name, topic.err)
		}
		taken.ids[name] = topic.id
		for number := range topic.leaders {
			keys = append(keys, partitionKey{name, number})
		}
	}
	// A drain cannot know its end until every topic that it names exists.
	if s.config.UntilCaughtUp && len(taken.ids) < len(s.config.Topics) {
		return nil
	}
	if taken.ends, err = s.listOffsets(s.ctx, keys, stableEnd); err != nil {
		return err
	}
	if !s.config.EndTime.IsZero() {
		timed, err := s.listOffsets(s.ctx, keys, mark{max(s.config.EndTime.UnixMilli(), 0), stableEnd.isolation})
		if err != nil {
			return err
		}
		for key, offset := range timed {
			if offset >= 0 {
				taken.ends[key] = min(taken.ends[key], offset)
			}
		}
	}
	s.census.Store(taken)
	return nil
}

// awaitCaughtUp ends the session once the group has committed the census's ends.
func (s *session) awaitCaughtUp() {
	var behind map[partitionKey]int64
	askedAt := time.Now()
	for backoff.Sleep(s.ctx, steerEvery) == nil {
		taken := s.census.Load()
		if taken == nil {
			continue
		}
		if behind == nil {
			behind = maps.Clone(taken.ends)
		}
		for _, p := range s.assigned() {
			// The log may have been cut back since the census, or since the commit, which then vouches for nothing.
			if status := p.status(); status.Committed >= 0 && status.Committed <= min(status.Finished, status.End) && status.Committed >= min(behind[p.partitionKey], status.End) {
				delete(behind, p.partitionKey)
			}
		}
		if len(behind) > 0 && time.Since(askedAt) > time.Second {
			s.dropCaughtUpElsewhere(behind)
			askedAt = time.Now()
		}
		if len(behind) == 0 {
			s.end(errCaughtUp)
		}
	}
}

// dropCaughtUpElsewhere covers the partitions that other members have, and deleted topics.
func (s *session) dropCaughtUpElsewhere(behind map[partitionKey]int64) {
	elsewhere := map[string]bool{}
	for key := range behind {
		if s.lookup(key.topic, key.number) == nil {
			elsewhere[key.topic] = true
		}
	}
	if len(elsewhere) == 0 || !s.joined.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, requestTimeout)
	defer cancel()
	committed, fetchErr := kadm.NewClient(s.client).FetchOffsets(ctx, s.config.Group)
	topics, describeErr := s.describe(ctx, slices.Collect(maps.Keys(elsewhere)))
	if fetchErr != nil || describeErr != nil {
		return // the survey reports an outage
	}
	maps.DeleteFunc(behind, func(key partitionKey, end int64) bool {
		offset, found := committed.Lookup(key.topic, key.number)
		deleted := errors.Is(topics[key.topic].err, kerr.UnknownTopicOrPartition)
		return s.lookup(key.topic, key.number) == nil && (deleted || (found && offset.Err == nil && offset.At >= end))
	})
}
