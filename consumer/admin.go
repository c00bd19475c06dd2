package consumer

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/client/cluster"
)

// topicInfo is what a broker says of a topic.
type topicInfo struct {
	id [16]byte
	// cluster is the id of the cluster that it is in.
	cluster string
	err     error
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
		if response.ClusterID != nil {
			info.cluster = *response.ClusterID
		}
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
	isolation cluster.Isolation
}

var (
	logStart      = mark{timestamp: cluster.LogStart}
	highWatermark = mark{timestamp: cluster.LogEnd}
	stableEnd     = mark{timestamp: cluster.LogEnd, isolation: cluster.ReadCommitted}
)

// listOffsets returns the offsets that it could learn, and an error if that is not all.
func (s *session) listOffsets(ctx context.Context, keys []partitionKey, at mark) (offsets map[partitionKey]int64, err error) {
	queries := make([]cluster.OffsetQuery, len(keys))
	for i, key := range keys {
		queries[i] = cluster.OffsetQuery{Topic: key.topic, Partition: key.number, Timestamp: at.timestamp}
	}
	// Each listing has its own time, so that one silent broker does not spoil the next.
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	offsets = map[partitionKey]int64{}
	for i, listed := range cluster.ListOffsets(ctx, s.client, at.isolation, queries) {
		if listed.Err != nil {
			err = fmt.Errorf("list the offsets of %s/%d: %w", keys[i].topic, keys[i].number, listed.Err)
		} else {
			offsets[keys[i]] = listed.Offset
		}
	}
	return offsets, err
}

// probe returns how far a log is without records from an offset on. Compaction can
// leave empty batches at its end, which the client passes over without a word.
func (s *session) probe(ctx context.Context, key partitionKey, topic topicInfo, from int64) int64 {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	fetch := cluster.Fetch{Isolation: cluster.ReadCommitted, MaxBytes: smallestFetch, PartitionBytes: smallestFetch}
	leader := s.client.Broker(int(topic.leaders[key.number]))
	answer, err := fetch.SendOne(ctx, leader, cluster.Position{Topic: key.topic, TopicID: topic.id, Partition: key.number, Offset: from})
	if err != nil {
		return from
	}
	fetched, next := answer.Parse(cluster.ReadCommitted, s.throttle)
	if fetched.Err != nil || len(fetched.Records) > 0 {
		return from
	}
	return next
}
