package produce

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/raw"
)

// schemaHeader names the schema of the source's value. Beside another value it would mislead every consumer.
const schemaHeader = "__value_schema_id"

// lastSendable is a timestamp in the year 2262. The client counts in nanoseconds, and would send a later one as another time.
const lastSendable = math.MaxInt64 / int64(time.Millisecond)

// A row is a message as a pool carries it: the source's partition and timestamp, a key,
// headers up to a null name, and a byte that says whether a value follows.

// AppendEnvelope starts the row for a record. The caller appends the value, unless the record is a tombstone.
func AppendEnvelope(dst []byte, partition int32, record *raw.Record, forward *hide.Forward, tombstone bool) []byte {
	timestamp := record.Timestamp
	key := record.Key
	if !record.HasTimestamp() || timestamp > lastSendable {
		timestamp = -1
	}
	if !forward.Key {
		key = nil
	}
	dst = appendNullable(binary.AppendVarint(binary.AppendVarint(dst, int64(partition)), timestamp), key)
	for _, header := range record.Headers {
		// A key that is framed by a header cannot be read without it.
		framesKey := string(header.Key) == "__key_schema_id"
		if string(header.Key) != schemaHeader && (framesKey && forward.Key || !framesKey && forward.Header(header)) {
			dst = appendNullable(append(binary.AppendVarint(dst, int64(len(header.Key))), header.Key...), header.Value)
		}
	}
	dst = appendNullable(dst, nil)
	if tombstone {
		return append(dst, 0)
	}
	return append(dst, 1)
}

func appendNullable(dst, value []byte) []byte {
	if value == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(value))), value...)
}

// Value returns a row's value, or nil for a tombstone.
func Value(row []byte) []byte {
	var message kgo.Record
	unpack(&message, row)
	return message.Value
}

// unpack leaves the source's partition in the message.
func unpack(message *kgo.Record, row []byte) {
	number := func() int64 {
		value, size := binary.Varint(row)
		row = row[size:]
		return value
	}
	nullable := func() (value []byte) {
		if size := number(); size >= 0 {
			value = row[:size:size]
			row = row[size:]
		}
		return value
	}
	message.Partition = int32(number())
	if millis := number(); millis >= 0 {
		message.Timestamp = time.UnixMilli(millis)
	}
	message.Key = nullable()
	for name := nullable(); name != nil; name = nullable() {
		message.Headers = append(message.Headers, kgo.RecordHeader{Key: string(name), Value: nullable()})
	}
	if row[0] == 1 {
		message.Value = row[1:]
	}
}
