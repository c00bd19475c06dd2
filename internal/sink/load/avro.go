package load

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/sink/table"
)

// This file turns finished rows into Avro. Every value has been converted for its column by then, so only its encoding changes.

// A block is compressed once it has blockBytes. With maxRowBytes it stays within BigQuery's 16 MB.
const blockBytes, maxRowBytes = 128 << 10, 15_000_000

var (
	errLargeRow = &fault.Error{
		Class: fault.BadRecord, ID: fault.OverLimit, Cause: fmt.Errorf("the row would be larger than %d MB in a load job", maxRowBytes/1_000_000),
		Remedy: "replay the letter, which streams it",
	}
	avroName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

type object = map[string]any

var avroTypes = map[layout.Type]any{
	layout.Bool: "boolean", layout.Int64: "long", layout.Float64: "double", layout.String: "string", layout.Bytes: "bytes",
	layout.Numeric:    object{"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": layout.NumericScale},
	layout.BigNumeric: object{"type": "bytes", "logicalType": "decimal", "precision": 77, "scale": layout.BigNumericScale},
	layout.Timestamp:  object{"type": "long", "logicalType": "timestamp-micros"},
	layout.DateTime:   object{"type": "long", "logicalType": "local-timestamp-micros"},
	layout.Date:       object{"type": "int", "logicalType": "date"},
	layout.Time:       object{"type": "long", "logicalType": "time-micros"},
	layout.JSON:       object{"type": "string", "sqlType": "JSON"},
	layout.Geography:  object{"type": "string", "sqlType": "GEOGRAPHY"},
}

// WhyNot says which of a table's columns a load job could not fill as streaming does, or nothing.
func WhyNot(columns []*layout.Column) string {
	for _, column := range columns {
		switch {
		case !avroName.MatchString(column.Name):
			return fmt.Sprintf("Avro cannot spell the name of column %s", column.Name)
		case column.HasDefault:
			return fmt.Sprintf("column %s has a default, which an Avro file cannot ask for row by row", column.Name)
		case column.Type == layout.Interval:
			return fmt.Sprintf("Avro has no type for the INTERVAL column %s", column.Name)
		}
		if why := WhyNot(column.Fields); why != "" {
			return why
		}
	}
	return ""
}

// avroRecord gives a default to each field that can have one, so that files of different layouts can share a job.
func avroRecord(name string, columns []avroField) object {
	var fields []object
	for _, column := range columns {
		typ := avroTypes[column.Type]
		if column.Type == layout.Record {
			typ = avroRecord(name+"."+column.Name+"_", column.fields)
		}
		field := object{"name": column.Name, "type": []any{"null", typ}, "default": nil}
		switch {
		case column.Repeated:
			field = object{"name": column.Name, "type": object{"type": "array", "items": typ}, "default": []any{}}
		case column.isRequired: // BigQuery can take an optional field for a change of the column's mode
			field = object{"name": column.Name, "type": typ}
		}
		fields = append(fields, field)
	}
	return object{"type": "record", "name": name, "fields": fields}
}

// container writes Avro's object container files for the rows of one layout, and one version of their table. It is immutable.
type container struct {
	fields []avroField
	// header starts each file, and ends with the marker that also ends each block.
	header []byte
}

const markerBytes = 16

// avroField is a column, with what the loop over a row's values needs of it.
type avroField struct {
	*layout.Column
	kind   model.Kind
	fields []avroField
	// These are as the table has them now, which a layout does not follow. An append
	// would have BigQuery check each row against them, but in a load one row would fail the whole job.
	isRequired, isPartition bool
	maxLength               int
}

func avroFields(written, columns []*layout.Column) (fields []avroField) {
	positions := layout.Positions(columns)
	for _, column := range written {
		present := column
		if at, has := positions[strings.ToLower(column.Name)]; has {
			present = columns[at]
		}
		field := avroField{
			Column: column, kind: column.Type.Kind(), fields: avroFields(column.Fields, present.Fields),
			isRequired: present.Required, maxLength: present.MaxLength,
		}
		if column.Type == layout.Record {
			field.kind = model.Record
		}
		fields = append(fields, field)
	}
	return fields
}

func newContainer(prepared *table.Prepared) *container {
	fields := avroFields(prepared.Stream.Layout().Columns, prepared.Binding.Columns)
	for i := range fields {
		fields[i].isPartition = strings.EqualFold(fields[i].Name, prepared.PartitionColumn)
	}
	schema, _ := json.Marshal(avroRecord("Row", fields)) // it holds only text, numbers and nil
	header := binary.AppendVarint([]byte("Obj\x01"), 2)
	for _, text := range []string{"avro.codec", "snappy", "avro.schema", string(schema)} {
		header = append(binary.AppendVarint(header, int64(len(text))), text...)
	}
	header = append(append(header, 0), rand.Text()[:markerBytes]...)
	return &container{fields, header}
}

// encoder is working memory, for one goroutine at a time.
type encoder struct {
	// values has, for each field of the records that are being written, where its values are.
	values     []valueSpan
	limit      int
	compressed []byte
	// A partition's time must be from earliest up to tooLate, in Unix microseconds.
	earliest, tooLate int64
}

// setWindow takes the times that BigQuery streams into a table's partitions. A table has only so many, and a job can reach only 4,000.
func (e *encoder) setWindow(now time.Time) {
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

// valueSpan is the start of a field's first value and the count of them all, which follow each other.
type valueSpan struct{ start, count int32 }

// block returns a block of so many encoded rows.
func (e *encoder) block(c *container, encoded []byte, rows int) []byte {
	e.compressed = s2.EncodeSnappy(e.compressed[:cap(e.compressed)], encoded)
	block := make([]byte, 0, 2*binary.MaxVarintLen32+len(e.compressed)+crc32.Size+markerBytes)
	block = binary.AppendVarint(binary.AppendVarint(block, int64(rows)), int64(len(e.compressed)+crc32.Size))
	block = binary.BigEndian.AppendUint32(append(block, e.compressed...), crc32.ChecksumIEEE(encoded))
	return append(block, c.header[len(c.header)-markerBytes:]...)
}

// appendRow appends a row that weir made for the container's layout. An error is the row's fault, and leaves dst as it was.
func (e *encoder) appendRow(dst []byte, c *container, row []byte) ([]byte, error) {
	e.values = e.values[:0]
	e.limit = len(dst) + maxRowBytes
	grown, err := e.appendRecord(dst, c.fields, row)
	if err != nil {
		return dst, err
	}
	return grown, nil
}

// locate notes where each field's values are, since a row has its fields in any order and Avro has them in the layout's.
func (e *encoder) locate(fields int, record []byte) (first int) {
	first = len(e.values)
	e.values = slices.Grow(e.values, fields)[:first+fields]
	values := e.values[first:]
	clear(values)
	for at := 0; at < len(record); {
		tag, start := varintAt(record, at)
		span := &values[tag>>3-1]
		if span.count == 0 {
			span.start = int32(at)
		}
		span.count++
		at = start + 8
		if wireType := protowire.Type(tag & 7); wireType != protowire.Fixed64Type {
			var word uint64
			word, at = varintAt(record, start)
			if wireType == protowire.BytesType {
				at += int(word)
			}
		}
	}
	return first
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

func (e *encoder) appendRecord(dst []byte, fields []avroField, record []byte) (_ []byte, err error) {
	const null, present = 0, 2
	first := e.locate(len(fields), record)
	for i := range fields {
		f := &fields[i]
		span := e.values[first+i]
		switch {
		case f.isRequired && span.count == 0:
			return dst, fault.Within(f.Name, fault.Record(fault.RowRefused, "the column is REQUIRED, and has no value"))
		case f.isRequired:
		case span.count == 0:
			dst = append(dst, null) // which is an empty array too
			continue
		case f.Repeated:
			dst = binary.AppendVarint(dst, int64(span.count))
		default:
			dst = append(dst, present)
		}
		at := int(span.start)
		for range span.count {
			if dst, at, err = e.appendValue(dst, f, record, at); err != nil {
				return dst, fault.Within(f.Name, err)
			}
		}
		if f.Repeated {
			dst = append(dst, 0)
		}
	}
	e.values = e.values[:first]
	if len(dst) > e.limit {
		return dst, errLargeRow
	}
	return dst, nil
}

// appendValue appends the value whose tag is at a place in a record, and returns where the next one's is.
func (e *encoder) appendValue(dst []byte, f *avroField, record []byte, at int) (_ []byte, end int, err error) {
	_, at = varintAt(record, at)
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
