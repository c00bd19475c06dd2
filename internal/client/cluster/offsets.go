package cluster

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Kafka reads these timestamps as places in a log, and not as times.
const (
	LogEnd        = -1
	LogStart      = -2
	LocalLogStart = -4
)

type topicPartition struct {
	topic     string
	partition int32
}

// OffsetQuery asks for a partition's first offset at or after a timestamp.
type OffsetQuery struct {
	Topic     string
	Partition int32
	Timestamp int64
}

// ListedOffset answers an OffsetQuery. Offset is -1 if no record is that late.
type ListedOffset struct {
	Offset, Timestamp int64
	Err               error
}

// ListOffsets asks a broker, or a client's whole cluster, and returns one answer for each query, in order.
// If some brokers fail, the answers of the others still count.
func ListOffsets(ctx context.Context, kafka kmsg.Requestor, isolation Isolation, queries []OffsetQuery) []ListedOffset {
	if len(queries) == 0 {
		return nil
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = int8(isolation)
	topicAt := map[string]int{}
	for _, query := range queries {
		if _, listed := topicAt[query.Topic]; !listed {
			topicAt[query.Topic] = len(request.Topics)
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: query.Topic})
		}
		partition := kmsg.NewListOffsetsRequestTopicPartition()
		partition.Partition = query.Partition
		partition.Timestamp = query.Timestamp
		topic := &request.Topics[topicAt[query.Topic]]
		topic.Partitions = append(topic.Partitions, partition)
	}
	response, err := request.RequestWith(ctx, kafka)
	listed := map[topicPartition]ListedOffset{}
	if response != nil {
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				listed[topicPartition{topic.Topic, p.Partition}] = ListedOffset{p.Offset, p.Timestamp, kerr.ErrorForCode(p.ErrorCode)}
			}
		}
	}
	answers := make([]ListedOffset, len(queries))
	for i, query := range queries {
		answer, answered := listed[topicPartition{query.Topic, query.Partition}]
		if !answered {
			answer.Err = cmp.Or(err, ErrUnanswered)
		}
		answers[i] = answer
	}
	return answers
}

// Commits returns a group's committed offsets. A group that does not exist has none.
func Commits(ctx context.Context, client *kgo.Client, group string) (kadm.OffsetResponses, error) {
	commits, err := kadm.NewClient(client).FetchOffsets(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	return commits, cmp.Or(err, commits.Error())
}

// Range is the offsets of a partition from Start up to, but not including, End.
type Range struct{ Start, End int64 }

// Ranges returns the offsets that each partition of a topic holds now, and the topic's id.
// The ranges are nil if the topic itself could not be described.
func Ranges(ctx context.Context, client *kgo.Client, topic string, isolation Isolation) (map[int32]Range, kadm.TopicID, error) {
	admin := kadm.NewClient(client)
	topics, err := admin.ListTopics(ctx, topic)
	if err := cmp.Or(err, topics[topic].Err); err != nil {
		return nil, kadm.TopicID{}, err
	}
	listEnds := admin.ListEndOffsets
	if isolation == ReadCommitted {
		listEnds = admin.ListCommittedOffsets
	}
	starts, startsErr := admin.ListStartOffsets(ctx, topic)
	ends, endsErr := listEnds(ctx, topic)
	ranges := map[int32]Range{}
	for partition, end := range ends[topic] {
		ranges[partition] = Range{starts[topic][partition].Offset, end.Offset}
	}
	return ranges, topics[topic].ID, errors.Join(startsErr, endsErr, starts.Error(), ends.Error())
}

// ReadRanges yields the records in some ranges of a topic, and stops after the first error. The client must
// keep control records, since a transaction's marker may be the last thing in a range. They are yielded too.
// Before each poll, patience says how long to wait for it.
func ReadRanges(ctx context.Context, client *kgo.Client, topic string, ranges map[int32]Range, patience func() time.Duration) iter.Seq2[*kgo.Record, error] {
	return func(yield func(*kgo.Record, error) bool) {
		unread := map[int32]kgo.Offset{}
		for partition, offsets := range ranges {
			if offsets.Start < offsets.End {
				unread[partition] = kgo.NewOffset().At(offsets.Start)
			}
		}
		client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: maps.Clone(unread)})
		for len(unread) > 0 {
			wait, cancel := context.WithTimeout(ctx, patience())
			fetches := client.PollFetches(wait)
			cancel()
			if err := fetches.Err(); err != nil {
				yield(nil, err)
				return
			}
			for record := range fetches.RecordsAll() {
				end := ranges[record.Partition].End
				if record.Offset+1 >= end {
					delete(unread, record.Partition)
					client.PauseFetchPartitions(map[string][]int32{topic: {record.Partition}})
				}
				if record.Offset < end && !yield(record, nil) {
					return
				}
			}
		}
	}
}
