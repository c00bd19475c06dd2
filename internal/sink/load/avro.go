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

	"github.com/klauspost/compress/s2"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/sink/table"
)

// This file describes a table's rows in Avro's terms, and frames them as files.

// A block is compressed once it has blockBytes, which keeps most under the 64 KiB that Snappy is fastest for.
// With maxRowBytes it stays within BigQuery's 16 MB.
const blockBytes, maxRowBytes = 56 << 10, 15_000_000

var avroName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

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
	// nextRequired is the place of the first field from this one on that is required, or else the count of fields.
	nextRequired int
	// isLong and isText say that nothing need be checked, and only a number's encoding changes.
	isLong, isText bool
}

func avroFields(written, columns []*layout.Column, partitionColumn string) (fields []avroField) {
	positions := layout.Positions(columns)
	for _, column := range written {
		present := column
		if at, has := positions[strings.ToLower(column.Name)]; has {
			present = columns[at]
		}
		field := avroField{
			Column: column, kind: column.Type.Kind(), fields: avroFields(column.Fields, present.Fields, ""),
			isRequired: present.Required, isPartition: strings.EqualFold(column.Name, partitionColumn), maxLength: present.MaxLength,
		}
		if column.Type == layout.Record {
			field.kind = model.Record
		}
		field.isLong = !field.isPartition && slices.Contains([]model.Kind{model.Int, model.Timestamp, model.Date}, field.kind)
		field.isText = field.maxLength == 0 && slices.Contains([]model.Kind{model.String, model.Bytes, model.JSON}, field.kind)
		fields = append(fields, field)
	}
	nextRequired := len(fields)
	for i := range slices.Backward(fields) {
		if fields[i].isRequired {
			nextRequired = i
		}
		fields[i].nextRequired = nextRequired
	}
	return fields
}

func newContainer(prepared *table.Prepared) *container {
	fields := avroFields(prepared.Stream.Layout().Columns, prepared.Binding.Columns, prepared.PartitionColumn)
	schema, _ := json.Marshal(avroRecord("Row", fields)) // it holds only text, numbers and nil
	header := binary.AppendVarint([]byte("Obj\x01"), 2)
	for _, text := range []string{"avro.codec", "snappy", "avro.schema", string(schema)} {
		header = append(binary.AppendVarint(header, int64(len(text))), text...)
	}
	header = append(append(header, 0), rand.Text()[:markerBytes]...)
	return &container{fields, header}
}

// block returns a block of so many encoded rows.
func (e *encoder) block(c *container, encoded []byte, rows int) []byte {
	e.compressed = s2.EncodeSnappy(e.compressed[:cap(e.compressed)], encoded)
	block := make([]byte, 0, 2*binary.MaxVarintLen32+len(e.compressed)+crc32.Size+markerBytes)
	block = binary.AppendVarint(binary.AppendVarint(block, int64(rows)), int64(len(e.compressed)+crc32.Size))
	block = binary.BigEndian.AppendUint32(append(block, e.compressed...), crc32.ChecksumIEEE(encoded))
	return append(block, c.header[len(c.header)-markerBytes:]...)
}
