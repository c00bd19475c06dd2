package load

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
)

// This file turns finished rows into Avro. Every value has been converted for its column by then, so only its encoding changes.

var (
	errLargeRow = &fault.Error{
		Class: fault.BadRecord, ID: fault.OverLimit, Cause: fmt.Errorf("the row would be larger than %d MB in a load job", maxRowBytes/1_000_000),
		Remedy: "replay the letter, which streams it",
	}
	errUnordered = errors.New("the row's fields are not in the order of its columns")
)

// encoder is working memory, for one goroutine at a time.
type encoder struct {
	// sorts is set once a row has had its fields out of order. ordered has the present row's records after sorting.
	sorts      bool
	ordered    []byte
	spans      [][]byte
	limit      int
	compressed []byte
	// A partition's time must be from earliest up to tooLate, in Unix microseconds.
	earliest, tooLate int64
}

// begin readies the encoder for some rows of one container. It takes the times that BigQuery
// streams into a table's partitions, since a table has only so many, and a job can reach only 4,000.
func (e *encoder) begin(now time.Time) {
	e.sorts = false
	today := now.UTC().Truncate(24 * time.Hour)
	e.earliest = today.AddDate(-10, 0, 0).UnixMicro()
	e.tooLate = today.AddDate(1, 0, 1).UnixMicro()
}

func (e *encoder) checkWindow(kind model.Kind, word uint64) error {
	micros := int64(word)
	switch kind {
	case model.Date:
		micros *= (24 * time.Hour).Microseconds()
	case model.DateTime:
		micros = layout.UnpackDateTime(word)
	}
	if micros < e.earliest || micros >= e.tooLate {
		return fault.Record(fault.RowRefused, "the value partitions the table, and is more than 10 years in the past or 1 year in the future")
	}
	return nil
}

// appendRow appends a row that weir made for the container's layout. An error is the row's fault, and leaves dst as it was.
func (e *encoder) appendRow(dst []byte, c *container, row []byte) ([]byte, error) {
	e.ordered = e.ordered[:0]
	e.limit = len(dst) + maxRowBytes
	grown, err := e.appendRecord(dst, c.fields, row)
	switch {
	case err == nil:
		return grown, nil
	case errors.Is(err, errUnordered) && !e.sorts:
		e.sorts = true
		return e.appendRow(dst, c, row)
	}
	return dst, err
}

// sort returns a record with its fields in the layout's order, as Avro has them. The values of one field follow each other already.
func (e *encoder) sort(fields int, record []byte) []byte {
	e.spans = slices.Grow(e.spans[:0], fields)[:fields]
	for at := 0; at < len(record); {
		number, _, size := protowire.ConsumeField(record[at:])
		e.spans[number-1] = record[at-len(e.spans[number-1]) : at+size]
		at += size
	}
	start := len(e.ordered)
	for _, span := range e.spans {
		e.ordered = append(e.ordered, span...)
	}
	clear(e.spans)
	return e.ordered[start:]
}

func varintAt(encoded []byte, at int) (word uint64, end int) {
	for shift := uint(0); ; shift += 7 {
		b := encoded[at]
		at++
		word |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			return word, at
		}
	}
}

// appendRecord writes a 2 before each value that is not required, and a 0 for each field that it passes. For an optional field those
// choose the value or null. For an array they begin a block of one element, and end the array. So the two need no code of their own.
//
// The lengths of values cannot be predicted, so the common ones are copied in pieces of a fixed size, without a branch on their length.
func (e *encoder) appendRecord(dst []byte, fields []avroField, record []byte) (_ []byte, err error) {
	const piece = 32
	if e.sorts {
		record = e.sort(len(fields), record)
	}
	next := 0
	for at := 0; at < len(record); {
		var tag uint64
		tag, at = varintAt(record, at)
		place := int(tag>>3) - 1
		if place < next {
			return dst, errUnordered
		}
		if fields[next].nextRequired < place {
			return dst, e.lacks(&fields[fields[next].nextRequired])
		}
		f := &fields[place]
		dst = slices.Grow(dst, place-next+2*piece)
		room := dst[:cap(dst)]
		n := len(dst) + place - next
		binary.LittleEndian.PutUint64(room[len(dst):], 0)
		if place-next > 8 {
			clear(room[len(dst):n])
		}
		if !f.isRequired {
			room[n] = 2
			n++
		}
		next = place
		if !f.Repeated {
			next++
		}
		switch {
		case at+piece >= len(record):
		case f.isText && record[at] <= piece:
			size := int(record[at])
			room[n] = byte(2 * size)
			*(*[piece / 2]byte)(room[n+1:]) = [piece / 2]byte(record[at+1:]) // the compiler moves no more than this without a call
			*(*[piece / 2]byte)(room[n+1+piece/2:]) = [piece / 2]byte(record[at+1+piece/2:])
			dst = room[:n+1+size]
			at += 1 + size
			continue
		case f.isLong:
			if doubled, read, written := double(binary.LittleEndian.Uint64(record[at:])); read > 0 {
				binary.LittleEndian.PutUint64(room[n:], doubled)
				dst = room[:n+written]
				at += read
				continue
			}
		}
		if dst, at, err = e.appendValue(room[:n], f, record, at); err != nil {
			return dst, fault.Within(f.Name, err)
		}
	}
	if next < len(fields) && fields[next].nextRequired < len(fields) {
		return dst, e.lacks(&fields[fields[next].nextRequired])
	}
	for range len(fields) - next {
		dst = append(dst, 0)
	}
	if len(dst) > e.limit {
		return dst, errLargeRow
	}
	return dst, nil
}

// lacks is the error for a required field that was passed. Until the row is sorted, it may yet come.
func (e *encoder) lacks(f *avroField) error {
	if !e.sorts {
		return errUnordered
	}
	return fault.Within(f.Name, fault.Record(fault.RowRefused, "the column is REQUIRED, and has no value"))
}

// double takes eight bytes that start with a varint, and returns the varint of twice its value, which is Avro's form of a number
// that is not negative. It also returns the size of each. The first is 0 unless both fit in eight bytes.
func double(eight uint64) (doubled uint64, read, written int) {
	const more, high, low = 0x8080808080808080, 0x4040404040404040, 0x3f3f3f3f3f3f3f3f
	ends := ^eight & more
	own := eight & (ends ^ (ends - 1))
	if own>>62 != 0 {
		return 0, 0, 0
	}
	doubled = (own&low)<<1 | (own&high)<<2
	written = (bits.Len64(doubled|1) + 7) / 8
	return doubled | more&(1<<(8*written-8)-1), bits.TrailingZeros64(ends)/8 + 1, written
}

// appendValue appends the value that is at a place in a record, and returns where it ends.
func (e *encoder) appendValue(dst []byte, f *avroField, record []byte, at int) (_ []byte, end int, err error) {
	if f.kind == model.Number {
		return append(dst, record[at:at+8]...), at + 8, nil
	}
	word, at := varintAt(record, at)
	if f.isPartition {
		if err := e.checkWindow(f.kind, word); err != nil {
			return dst, at, err
		}
	}
	switch f.kind {
	case model.Bool:
		return append(dst, byte(word)), at, nil
	case model.Int, model.Timestamp, model.Date:
		return binary.AppendVarint(dst, int64(word)), at, nil
	case model.Time:
		return binary.AppendVarint(dst, layout.UnpackTime(word)), at, nil
	case model.DateTime:
		return binary.AppendVarint(dst, layout.UnpackDateTime(word)), at, nil
	}
	end = at + int(word)
	body := record[at:end]
	if f.kind == model.Record {
		dst, err = e.appendRecord(dst, f.fields, body)
		return dst, end, err
	}
	if f.maxLength > 0 && len(body) > f.maxLength && (f.kind == model.Bytes || utf8.RuneCount(body) > f.maxLength) {
		return dst, end, fault.Record(fault.RowRefused, "the value is longer than its column's limit of %d", f.maxLength)
	}
	dst = append(binary.AppendVarint(dst, int64(word)), body...)
	if f.kind == model.Decimal {
		slices.Reverse(dst[len(dst)-len(body):]) // Avro has the same integer, with its highest byte first
	}
	return dst, end, nil
}
