package consumer

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/client/cluster"
)

func (s *session) onAssigned(_ context.Context, _ *kgo.Client, added map[string][]int32) {
	<-s.started
	s.joined.Store(true)
	// With partitions to add, the join is not through until adopt.
	if len(added) == 0 {
		s.report(wholly("group"), nil)
	}
}

// onOffsetsFetched keeps the commits' metadata for adopt. A partition whose offset is
// refused fails the assignment, because the client would leave it assigned but idle.
func (s *session) onOffsetsFetched(ctx context.Context, client *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	s.fetched = map[partitionKey]committer.Metadata{}
	var names map[[16]byte]string
	for _, topic := range response.Groups[0].Topics {
		if topic.Topic == "" && names == nil {
			var err error
			if names, err = s.topicNames(ctx, client); err != nil {
				return err
			}
		}
		name, named := names[topic.TopicID]
		if topic.Topic != "" {
			name = topic.Topic
		} else if !named {
			return kerr.UnknownTopicID
		}
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return fmt.Errorf("fetch the offset of %s/%d: %w", name, partition.Partition, err)
			}
			if partition.Metadata != nil {
				s.fetched[partitionKey{name, partition.Partition}] = committer.ParseMetadata(*partition.Metadata, partition.Offset)
			}
		}
	}
	return nil
}

func (s *session) topicNames(ctx context.Context, client *kgo.Client) (map[[16]byte]string, error) {
	topics, err := s.describe(ctx, client.GetConsumeTopics())
	names := map[[16]byte]string{}
	for name, topic := range topics {
		names[topic.id] = name
	}
	return names, err
}

// adopt takes on new partitions, paused. The poll loop starts each once a survey has
// said where, so one whose leader is away holds up neither the others nor the group.
func (s *session) adopt(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.ctx.Err() != nil {
		return nil, nil
	}
	adopted := map[string][]int32{}
	var fresh []*partition
	for topic, partitions := range offsets {
		// Brokers that assign by themselves match patterns against their own topics too.
		if s.subscription.Pattern != nil && (topic == "__consumer_offsets" || topic == "__transaction_state" || topic == "__share_group_state") {
			delete(offsets, topic)
			continue
		}
		for number, offset := range partitions {
			adopted[topic] = append(adopted[topic], number)
			key := partitionKey{topic, number}
			at := offset.EpochOffset()
			if at.Offset < 0 {
				at = kgo.EpochOffset{Offset: -1, Epoch: -1}
				partitions[number] = kgo.NewOffset().At(0).WithEpoch(-1)
			}
			fresh = append(fresh, newPartition(s, key, committer.Position{Offset: at.Offset, LeaderEpoch: at.Epoch}, s.fetched[key]))
		}
	}
	_ = s.giveUp(s.among(adopted), 0, false) // there are none, unless the client assigns a partition twice
	s.client.PauseFetchPartitions(adopted)

	s.partitionsMu.Lock()
	for _, p := range fresh {
		s.partitions[p.partitionKey] = p
		go p.run()
	}
	s.partitionsMu.Unlock()
	s.shareMemory()
	s.report(wholly("group"), nil)
	signal(s.resurvey)
	return offsets, nil
}

// onRevoked runs while the partitions are still ours, so it drains and commits.
func (s *session) onRevoked(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
	<-s.started
	s.changing.Lock()
	defer s.changing.Unlock()
	if err := s.giveUp(s.among(revoked), s.revokeTimeout(), true); err != nil {
		s.config.OnEvent(Event{Kind: Failed, Partition: -1, Err: err})
	}
}

// onLost runs when another member may already have them, so it commits nothing.
func (s *session) onLost(context.Context, *kgo.Client, map[string][]int32) {
	<-s.started
	s.changing.Lock()
	defer s.changing.Unlock()
	_ = s.giveUp(s.assigned(), 0, false)
}

func (s *session) among(numbers map[string][]int32) (partitions []*partition) {
	for topic := range numbers {
		for _, number := range numbers[topic] {
			if p := s.lookup(topic, number); p != nil {
				partitions = append(partitions, p)
			}
		}
	}
	return partitions
}

// giveUp ends assignments. What is not finished within drain is abandoned, and stays uncommitted.
func (s *session) giveUp(partitions []*partition, drain time.Duration, commit bool) (err error) {
	deadline, cancel := context.WithTimeout(context.Background(), drain)
	defer cancel()
	for _, p := range partitions {
		p.stopTaking()
	}
	var ledgers []*committer.Ledger
	for _, p := range partitions {
		p.finish(deadline)
		p.abandon()
		if p.ledger != nil {
			ledgers = append(ledgers, p.ledger)
		}
	}
	if len(ledgers) > 0 {
		if commit {
			err = s.commitLast(ledgers)
		}
		s.committer.Disown(ledgers...)
	}
	for _, p := range partitions {
		s.partitionsMu.Lock()
		delete(s.partitions, p.partitionKey)
		s.partitionsMu.Unlock()
		for _, activity := range []string{"handle", "fetch", "position", "publish"} {
			s.report(p.concern(activity), nil)
		}
		s.noteRemainder(p)
		p.emit(Stopped, 0, p.status().Finished)
	}
	s.shareMemory()
	return err
}

func (s *session) shareMemory() {
	partitions := s.assigned()
	topics := map[string]bool{}
	for _, p := range partitions {
		topics[p.topic] = true
	}
	s.memory.shareAmong(len(topics), len(partitions))
}

func (s *session) commitLast(ledgers []*committer.Ledger) error {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	if err := s.committer.Settle(ctx, ledgers...); err != nil {
		return cluster.Classify(fmt.Errorf("the last commit is incomplete, so the next owner has more to do: %w", err))
	}
	return nil
}
