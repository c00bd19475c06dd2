package cluster

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/record/raw"
)

// Isolation says whether a request sees the records of open and aborted transactions.
type Isolation int8

// The isolation levels, as Kafka numbers them.
const (
	ReadUncommitted Isolation = 0
	ReadCommitted   Isolation = 1
)

// ErrUnanswered is the error for a partition or topic that a broker was asked about and did not mention.
var ErrUnanswered = errors.New("the broker left it out of its answer")

// Position is an offset in a partition. Older brokers know the topic by its name, and newer ones by its id.
type Position struct {
	Topic     string
	TopicID   [16]byte
	Partition int32
	Offset    int64
}

// Fetch describes a single fetch request, outside any fetch session. It is for callers that need what a
// consuming client hides: aborted records, empty batches, and the end of the log at a known time.
type Fetch struct {
	Isolation Isolation
	// MaxBytes limits the whole answer, and PartitionBytes each partition's share of it.
	MaxBytes, PartitionBytes int32
}

// Fetched is a broker's answer for the partition at a position.
type Fetched struct {
	From Position
	*kmsg.FetchResponseTopicPartition
}

// Send asks the partitions' leader, which fills its answer in the order of the positions. It returns one
// answer for each position, in that order, with nil for a partition that the leader left out.
func (f Fetch) Send(ctx context.Context, leader kmsg.Requestor, positions []Position) ([]*Fetched, error) {
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = int8(f.Isolation)
	request.MaxBytes = f.MaxBytes
	topicAt := map[string]int{}
	names := map[[16]byte]string{}
	indexOf := map[topicPartition]int{}
	for i, from := range positions {
		if _, listed := topicAt[from.Topic]; !listed {
			topicAt[from.Topic] = len(request.Topics)
			names[from.TopicID] = from.Topic
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: from.Topic, TopicID: from.TopicID})
		}
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition = from.Partition
		partition.FetchOffset = from.Offset
		partition.PartitionMaxBytes = f.PartitionBytes
		topic := &request.Topics[topicAt[from.Topic]]
		topic.Partitions = append(topic.Partitions, partition)
		indexOf[topicPartition{from.Topic, from.Partition}] = i
	}
	response, err := request.RequestWith(ctx, leader)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	answers := make([]*Fetched, len(positions))
	for _, topic := range response.Topics {
		name := cmp.Or(topic.Topic, names[topic.TopicID])
		for i, partition := range topic.Partitions {
			if at, asked := indexOf[topicPartition{name, partition.Partition}]; asked {
				answers[at] = &Fetched{positions[at], &topic.Partitions[i]}
			}
		}
	}
	return answers, nil
}

// SendOne is Send for a single partition.
func (f Fetch) SendOne(ctx context.Context, leader kmsg.Requestor, from Position) (*Fetched, error) {
	answers, err := f.Send(ctx, leader, []Position{from})
	if err != nil {
		return nil, err
	}
	if answers[0] == nil {
		return nil, ErrUnanswered
	}
	return answers[0], nil
}

// Parse returns the answer's records, transaction markers included, and the offset to fetch next.
func (f *Fetched) Parse(isolation Isolation, decompressor kgo.Decompressor) (_ kgo.FetchPartition, next int64) {
	options := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Topic: f.From.Topic, Partition: f.From.Partition, Offset: f.From.Offset}
	if isolation == ReadCommitted {
		options.IsolationLevel = kgo.ReadCommitted()
	}
	return kgo.ProcessFetchPartition(options, f.FetchResponseTopicPartition, decompressor, nil)
}

// RawRecord converts the client's record to weir's. The two share the key and the values.
func RawRecord(r *kgo.Record) raw.Record {
	return raw.Record{Offset: r.Offset, Timestamp: Timestamp(r), Key: r.Key, Value: r.Value, Headers: RawHeaders(r.Headers), LeaderEpoch: r.LeaderEpoch}
}

// Timestamp returns a fetched record's timestamp in milliseconds, as Kafka has it.
//
// The client multiplies that by a million to make a time.Time, and the product wraps around for any stamp past
// the year 2262, such as one in microseconds. A million is 64 times an odd number, and a product with an odd
// number can be undone, so this finds every stamp of up to 58 bits again.
func Timestamp(r *kgo.Record) int64 {
	const inverseOf15625 = 0x790fb65668c26139 // modulo 2^64
	return int64(uint64(r.Timestamp.UnixNano())*inverseOf15625) >> 6
}

// RawHeaders converts the client's headers to weir's.
func RawHeaders(headers []kgo.RecordHeader) (converted []raw.Header) {
	for _, header := range headers {
		converted = append(converted, raw.Header{Key: []byte(header.Key), Value: header.Value})
	}
	return converted
}
