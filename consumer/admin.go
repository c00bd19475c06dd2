package consumer

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// topicInfo is what a broker says of a topic.
type topicInfo struct {
	id  [16]byte
	err error
	// leaders holds each partition's leader, by partition number.
	leaders map[int32]int32
}

// describe asks about topics, or with none about all but the internal ones.
func (s *session) describe(ctx context.Context, topics []string) (map[string]topicInfo, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, s.client)
	if err != nil {
		return nil, err
	}
	described := map[string]topicInfo{}
	for _, topic := range response.Topics {
		if topic.Topic == nil || (topic.IsInternal && len(topics) == 0) {
			continue
		}
		info := topicInfo{id: topic.TopicID, err: kerr.ErrorForCode(topic.ErrorCode), leaders: map[int32]int32{}}
		for _, partition := range topic.Partitions {
			info.leaders[partition.Partition] = partition.Leader
		}
		described[*topic.Topic] = info
	}
	return described, nil
}

// mark is a place in a log that Kafka can name.
type mark struct {
	timestamp int64
	isolation int8
}

var (
	logStart      = mark{timestamp: -2}
	highWatermark = mark{timestamp: -1}
	stableEnd     = mark{timestamp: -1, isolation: 1}
)

// listOffsets returns the offsets that it could learn, and an error if that is not all.
func (s *session) listOffsets(ctx context.Context, keys []partitionKey, at mark) (offsets map[partitionKey]int64, err error) {
	offsets = map[partitionKey]int64{}
	if len(keys) == 0 {
		return offsets, nil
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = at.isolation
	positions := map[string]int{}
	for _, key := range keys {
		if _, listed := positions[key.topic]; !listed {
			positions[key.topic] = len(request.Topics)
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: key.topic})
		}
		partition := kmsg.NewListOffsetsRequestTopicPartition()
		partition.Partition = key.number
		partition.Timestamp = at.timestamp
		topic := &request.Topics[positions[key.topic]]
		topic.Partitions = append(topic.Partitions, partition)
	}
	// Each listing has its own time, so that one silent broker does not spoil the next.
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for _, shard := range s.client.RequestSharded(ctx, request) {
		if shard.Err != nil {
			err = fmt.Errorf("list offsets: %w", shard.Err)
			continue
		}
		for _, topic := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, partition := range topic.Partitions {
				if refused := kerr.ErrorForCode(partition.ErrorCode); refused != nil {
					err = fmt.Errorf("list the offsets of %s/%d: %w", topic.Topic, partition.Partition, refused)
				} else {
					offsets[partitionKey{topic.Topic, partition.Partition}] = partition.Offset
				}
			}
		}
	}
	return offsets, err
}

// probe returns how far a log is without records from an offset on. Compaction can
// leave empty batches at its end, which the client passes over without a word.
func (s *session) probe(ctx context.Context, key partitionKey, topic topicInfo, from int64) int64 {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition = key.number
	partition.FetchOffset = from
	partition.PartitionMaxBytes = smallestFetch
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes = smallestFetch
	request.IsolationLevel = stableEnd.isolation
	request.Topics = []kmsg.FetchRequestTopic{{Topic: key.topic, TopicID: topic.id, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, s.client.Broker(int(topic.leaders[key.number])))
	if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return from
	}
	options := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: from, IsolationLevel: kgo.ReadCommitted(), Topic: key.topic, Partition: key.number}
	fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], s.throttle.inner, nil)
	if fetched.Err != nil || len(fetched.Records) > 0 {
		return from
	}
	return next
}
