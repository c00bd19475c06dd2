package row

import (
	"bytes"
	"unicode/utf8"

	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
)

// Origin is what the records of one batch have in common.
type Origin struct {
	Topic     string
	Partition int32
	// LoadTime is in microseconds since the epoch.
	LoadTime int64
	// Key and Headers say whether any plan reads them.
	Key, Headers bool
}

// AddMetadata puts a record's coordinates on the tape, and returns their frame. With only, it leaves out the other headers.
func AddMetadata(t *tape.Tape, origin *Origin, record *raw.Record, only *hide.Forward) int {
	var cells [layout.MetadataCells]tape.Cell
	cells[layout.TopicCell] = t.Keep(model.String, append(t.Scratch(), origin.Topic...))
	cells[layout.PartitionCell] = tape.Signed(model.Int, int64(origin.Partition))
	cells[layout.OffsetCell] = tape.Signed(model.Int, record.Offset)
	cells[layout.LoadTimeCell] = tape.Signed(model.Timestamp, origin.LoadTime)
	if record.HasTimestamp() {
		cells[layout.TimestampCell] = tape.Signed(model.Timestamp, record.Timestamp*1000)
	}
	if origin.Key {
		cells[layout.KeyCell] = keepBytes(t, record.Key)
	}
	frame := t.NewFrame(cells[:])
	if !origin.Headers {
		return frame
	}
	for _, header := range record.Headers {
		if only != nil && !only.Header(header) {
			continue
		}
		name := header.Key
		if !utf8.Valid(name) {
			name = bytes.ToValidUTF8(name, []byte(string(utf8.RuneError)))
		}
		pair := [2]tape.Cell{t.Keep(model.String, append(t.Scratch(), name...)), keepBytes(t, header.Value)}
		t.Push(frame+layout.HeadersCell, tape.Signed(model.Record, int64(t.NewFrame(pair[:]))))
	}
	return frame
}

func keepBytes(t *tape.Tape, value []byte) tape.Cell {
	if value == nil {
		return tape.Cell{}
	}
	return t.Keep(model.Bytes, append(t.Scratch(), value...))
}
