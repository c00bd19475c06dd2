package consumer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/client/cluster"
)

// remainder is the offsets that were unfinished when a partition was given up. The next owner reads
// them, unless the topic was deleted. In that case they are lost, and reportDeleted says so.
type remainder struct {
	topicID  [16]byte
	from, to int64
}

func (c *Consumer) noteRemainder(p *partition) {
	status := p.status()
	// A survey that straddles a topic's recreation gives the new log's end under the old id.
	p.mu.Lock()
	status.End = max(status.End, p.fetchedEnd)
	p.mu.Unlock()
	if status.Lag() == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remainders[p.partitionKey] = remainder{p.topicID, status.Finished, status.End}
}

// reportDeleted reports as gaps the remainders of topics that were deleted, and forgets the others.
func (s *session) reportDeleted() error {
	s.mu.Lock()
	remainders := maps.Clone(s.remainders)
	s.mu.Unlock()
	if len(remainders) == 0 {
		return nil
	}
	names := map[string]bool{}
	for key := range remainders {
		names[key.topic] = true
	}
	ctx, cancel := context.WithTimeout(s.ctx, requestTimeout)
	defer cancel()
	topics, err := s.describe(ctx, slices.Collect(maps.Keys(names)))
	if err != nil {
		return fmt.Errorf("reach the brokers: %w", err)
	}
	for key, r := range remainders {
		if topic := topics[key.topic]; cluster.IsMissingTopic(topic.err) || isAnother(r.topicID, topic.id) {
			s.config.OnEvent(Event{Kind: Gap, Topic: key.topic, Partition: key.number, From: r.from, To: r.to})
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.remainders, func(key partitionKey, r remainder) bool { return r == remainders[key] })
	return nil
}

// isAnother reports whether two ids belong to different topics. A zero id, from a broker without ids, matches any.
func isAnother(was, is [16]byte) bool { return was != is && was != [16]byte{} && is != [16]byte{} }
