// Package raw has the Kafka record as it travels from a partition to its outputs, free of any client's types.
package raw

import (
	"unsafe"

	"github.com/weir/weir/internal/record/model"
)

// Record is a Kafka record. A nil Value is a tombstone; an empty one is not.
type Record struct {
	Offset int64
	// Timestamp is in milliseconds since the epoch, and negative when there is none.
	Timestamp  int64
	Key, Value []byte
	Headers    []Header
	// LeaderEpoch goes into the commit, so that a later reader notices a truncated log.
	LeaderEpoch int32
}

// HasTimestamp is false when the record has none, or one past the year 9999.
func (r *Record) HasTimestamp() bool { return IsTimestamp(r.Timestamp) }

// IsTimestamp reports whether a Kafka timestamp is a time from 1970 to 9999.
func IsTimestamp(millis int64) bool { return millis >= 0 && millis <= model.MaxMicros/1000 }

// Header is one of a record's headers. Keys may repeat. Its JSON is a part of the dead letters' stored format.
type Header struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

// What a record and a header cost in memory besides their bytes.
const (
	RecordOverhead = int(unsafe.Sizeof(Record{}))
	HeaderOverhead = int(unsafe.Sizeof(Header{}))
)
