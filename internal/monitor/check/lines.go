package check

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/support/textfile"
)

// maxFileRecord bounds a line, a CSV row and an Avro block.
const maxFileRecord = 32 << 20

var errLongRecord = mend(fmt.Errorf("a record is larger than %d MiB", maxFileRecord>>20), "check that each has a line of its own, and that every quote is closed")

var errNotUTF8 = mend(errors.New("it is not UTF-8 text"), "save it as UTF-8, or as UTF-16 with a byte-order mark")

// readLines reads a JSON object from each line that is not blank.
func (r *run) readLines(ctx context.Context, s *side, index int32, in io.Reader) error {
	r.decoder.Begin(s.schemas, descriptor.Origin{Received: time.Now()})
	record := raw.Record{Timestamp: -1}
	var stopped error
	// A query reads a plain object's text itself, so the decoder is needed only for a schema, an expression or an envelope.
	needsDecoder := r.config.Target != nil || s.Filter != "" || s.EventTime != "" || s.Decoding.Location != nil
	plain := expr.Input{Tape: &tape.Tape{}, Type: &model.Type{Kind: model.Record}, Record: &record, Partition: index}
	_, err := textfile.EachLine(in, maxFileRecord, func(number int, line []byte) error {
		isFirst := record.Offset == 0
		record.Offset = int64(number)
		record.Value = bytes.TrimSpace(line)
		switch {
		case !textfile.IsText(line):
			stopped = within(fmt.Sprintf("line %d", number), errNotUTF8)
		case isFirst && (record.Value[0] == '[' || string(record.Value) == "{"):
			stopped = mend(errors.New("it is not JSON lines"), "give each object a line of its own: `jq -c .` does, and `jq -c '.[]'` for an array")
		case isFirst && bytes.Contains(record.Value, []byte("\r")) && !json.Valid(record.Value):
			stopped = mend(errors.New("its lines end in a bare CR"), "save it with LF or CRLF line ends")
		case !needsDecoder && record.Value[0] == '{' && !isEnvelope(record.Value):
			plain.Tape.Buffers[tape.InRecord] = record.Value
			r.record.Input = plain
			r.record.side = s
			r.record.schemaless = true
			stopped = r.takeFromFile(ctx, nil)
		default:
			stopped = r.takeFromFile(ctx, r.decode(ctx, s, index, &record))
		}
		return stopped
	})
	if errors.Is(err, bufio.ErrTooLong) {
		return errLongRecord
	}
	return cmp.Or(stopped, damaged(err))
}

// isEnvelope reports whether an object may be Kafka Connect's envelope around a record.
func isEnvelope(text []byte) bool {
	return bytes.Contains(text, []byte(`payload"`)) && bytes.Contains(text, []byte(`schema"`))
}

func (r *run) takeFromFile(ctx context.Context, decodeErr error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	_, _, err := r.take(ctx, decodeErr, false)
	return err
}
