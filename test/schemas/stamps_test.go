package schemas

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// sendStamped makes its own batch, because the client cannot send a timestamp past the year 2262.
func (w *world) sendStamped(topic string, millis int64, value string) {
	w.Helper()
	w.createTopic(topic)
	record := kmsg.Record{Value: []byte(value)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, FirstTimestamp: millis, MaxTimestamp: millis,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: record.AppendTo(nil),
	}
	const lengthAt, checksumAt = 8, 17
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded)-lengthAt-4))
	binary.BigEndian.PutUint32(encoded[checksumAt:], crc32.Checksum(encoded[checksumAt+4:], crc32.MakeTable(crc32.Castagnoli)))

	request := kmsg.NewPtrProduceRequest()
	request.Acks = -1
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: topic, TopicID: w.box.Kafka().TopicInfo(topic).TopicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: encoded}},
	}}
	response, err := request.RequestWith(w.Context(), w.producer.Broker(int(w.box.Kafka().LeaderFor(topic, 0))))
	w.must(err)
	w.must(kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
	w.sent[topic]++
}

func TestAKafkaTimestampIsExactOrNull(t *testing.T) {
	w := newWorld(t)
	var want []string
	for i, c := range []struct {
		millis int64
		stored string
	}{
		{1_700_000_000_123, `"2023-11-14T22:13:20.123000Z"`},
		{253_402_300_799_999, `"9999-12-31T23:59:59.999000Z"`},
		{253_402_300_800_000, "null"},
		{1_700_000_000_000_000, "null"},
		{1_700_000_000_000_000_000, "null"},
		{math.MaxInt64, "null"},
		{-1_700_000_000_000_000, "null"},
	} {
		w.sendStamped("events", c.millis, fmt.Sprintf(`{"id":%d}`, i))
		want = append(want, fmt.Sprintf(`{"id":%d,"message_timestamp":%s}`, i, c.stored))
	}
	w.sendStamped("events", 1_700_000_000_000_000, "broken")
	w.drain(events(schemaless, "", ""))
	w.expectResult(w.query("select id, message_timestamp from events"), want...)
	w.expectResult(w.query("select message_offset, message_timestamp from weir_dead_letters"), `{"message_offset":7}`)
}

func TestAStampInNanosecondsRanksAChangeByItsTime(t *testing.T) {
	w := newWorld(t)
	now := time.Now()
	w.sendRecords("events", &kgo.Record{Partition: 1, Timestamp: now.Add(-time.Hour), Value: []byte(`{"id":1,"state":"old"}`)})
	w.sendStamped("events", now.UnixNano(), `{"id":1,"state":"new"}`)
	w.drain(events(schemaless, "", upsertByID))
	w.expectRows("events", `{"id":1,"state":"new"}`)
}
