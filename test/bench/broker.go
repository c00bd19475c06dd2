package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/test/bench/internal/workload"
)

// broker is a kfake in memory, filled from batches that are each compressed once.
type broker struct {
	cluster *kfake.Cluster
	client  *kgo.Client
	load    *workload.Workload
	// batches holds the full ones, by the index of their first record.
	batches map[int][]byte
	// ends has each partition's next offset, by topic.
	ends map[string][]int64
	// due counts the rows that each topic's records should give.
	due map[string]int64
}

func startBroker(load *workload.Workload, topics []string, partitions int) (*broker, error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(int32(partitions), topics...))
	if err != nil {
		return nil, err
	}
	b := &broker{cluster: cluster, load: load, batches: map[int][]byte{}, ends: map[string][]int64{}, due: map[string]int64{}}
	for _, topic := range topics {
		b.ends[topic] = make([]int64, partitions)
	}
	if b.client, err = kgo.NewClient(kgo.SeedBrokers(b.addr())); err != nil {
		cluster.Close()
		return nil, err
	}
	return b, nil
}

func (b *broker) addr() string { return b.cluster.ListenAddrs()[0] }

func (b *broker) close() {
	b.client.Close()
	b.cluster.Close()
}

// produce appends a partition's next records in one batch: a full one, or a single record with the present time.
func (b *broker) produce(ctx context.Context, topic string, partition, count int) (err error) {
	index := b.load.Index(workload.Place{Partition: int32(partition), Offset: b.ends[topic][partition]})
	batch := b.batches[index]
	if batch == nil || count != b.load.PerBatch {
		if batch, err = encodeBatch(b.load.Records(index, count)); err != nil {
			return err
		}
	}
	if count == b.load.PerBatch {
		b.batches[index] = batch
	}
	request := kmsg.NewPtrProduceRequest()
	request.Acks = -1
	request.TimeoutMillis = 60_000
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: topic, TopicID: b.cluster.TopicInfo(topic).TopicID,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: int32(partition), Records: batch}},
	}}
	response, err := request.RequestWith(ctx, b.client.SeedBrokers()[0])
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("produce to %s/%d: %w", topic, partition, err)
	}
	b.ends[topic][partition] += int64(count)
	b.due[topic] += b.load.RowsOf(index, count)
	return nil
}

// committed says whether the group has committed every record.
func (b *broker) committed(ctx context.Context) bool {
	offsets, err := kadm.NewClient(b.client).FetchOffsets(ctx, group)
	for topic, ends := range b.ends {
		for partition, end := range ends {
			if offset, _ := offsets.Lookup(topic, int32(partition)); offset.At != end {
				return false
			}
		}
	}
	return err == nil
}

func encodeBatch(values [][]byte) ([]byte, error) {
	var records []byte
	for i, value := range values {
		record := kmsg.Record{OffsetDelta: int32(i), Value: value}
		record.Length = int32(len(record.AppendTo(nil)) - 1) // less the one byte of a length of 0
		records = record.AppendTo(records)
	}
	// Kafka's Java producer frames lz4 in this way.
	var compressed bytes.Buffer
	w := lz4.NewWriter(&compressed)
	if err := w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)); err != nil {
		return nil, err
	}
	_, err := w.Write(records)
	if err = errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	now := time.Now().UnixMilli()
	batch := (&kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: int16(kgo.CodecLz4), LastOffsetDelta: int32(len(values) - 1),
		FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: int32(len(values)), Records: compressed.Bytes(),
	}).AppendTo(nil)
	// The length and the checksum each cover what follows them.
	const lengthAt, checksumAt = 8, 17
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-lengthAt-4))
	binary.BigEndian.PutUint32(batch[checksumAt:], crc32.Checksum(batch[checksumAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	return batch, nil
}
