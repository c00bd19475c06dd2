// Package rowtest takes a format's decoder all the way to a row, and reads the
// row back with the Protobuf library, for the formats' tests.
package rowtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/descriptor/internal/row"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
)

// The coordinates that every row made here carries.
const (
	Topic     = "orders"
	Partition = 3
	Offset    = 1_234_567
	Millis    = 1_700_000_000_123
)

// Table is a record type bound to a table.
type Table struct {
	Binding *layout.Binding
	Layout  *layout.Layout
	// Row describes the rows, for a conventional decoder to fill.
	Row protoreflect.MessageDescriptor

	plan   *row.Plan
	writer row.Writer
}

// Bind binds a record type to existing columns, or to a new table when there are none.
func Bind(record *model.Type, existing []*layout.Column, policy layout.Policy, textIsJSON bool) (*Table, error) {
	binding, err := layout.Bind(record, existing, policy)
	if err != nil {
		return nil, err
	}
	rows := (*layout.Layout)(nil).Extend(binding)
	file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{
		Name: new("row.proto"), MessageType: []*descriptorpb.DescriptorProto{rows.Descriptor()},
	}, nil)
	if err != nil {
		return nil, err
	}
	return &Table{Binding: binding, Layout: rows, Row: file.Messages().Get(0), plan: row.Compile(layout.Placement{Binding: binding, Layout: rows}, nil, textIsJSON)}, nil
}

// Append appends the row for a filled tape, metadata included, as the sink does.
func (tb *Table) Append(dst []byte, t *tape.Tape) ([]byte, error) {
	origin := row.Origin{Topic: Topic, Partition: Partition, LoadTime: Millis * 1000}
	metadata := row.AddMetadata(t, &origin, &raw.Record{Offset: Offset, Timestamp: Millis}, nil)
	dst, _, err := tb.writer.Append(dst, tb.plan, t, 0, metadata)
	return dst, err
}

// NewRow returns a row with the metadata set, for a conventional decoder to go on with.
func (tb *Table) NewRow() *dynamicpb.Message {
	message := dynamicpb.NewMessage(tb.Row)
	fields := tb.Row.Fields()
	message.Set(fields.ByName("message_topic"), protoreflect.ValueOfString(Topic))
	message.Set(fields.ByName("message_partition"), protoreflect.ValueOfInt64(Partition))
	message.Set(fields.ByName("message_offset"), protoreflect.ValueOfInt64(Offset))
	message.Set(fields.ByName("message_timestamp"), protoreflect.ValueOfInt64(Millis*1000))
	message.Set(fields.ByName("load_time"), protoreflect.ValueOfInt64(Millis*1000))
	return message
}

// Schema describes the record's columns, as in "id INT64, tags ARRAY<STRING>, at RECORD(x FLOAT64)".
func (tb *Table) Schema() string {
	return describe(slices.DeleteFunc(slices.Clone(tb.Binding.Columns), func(c *layout.Column) bool {
		return isMetadata(c.Name) || c.Name == layout.RescuedColumn
	}))
}

func describe(columns []*layout.Column) string {
	var parts []string
	for _, column := range columns {
		part := column.Name + " " + column.Describe()
		if column.Type == layout.Record {
			part += "(" + describe(column.Fields) + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func isMetadata(name string) bool {
	return slices.Contains([]string{"message_topic", "message_partition", "message_offset", "message_timestamp", "load_time"}, name)
}

// Values reads a row by column name, without its metadata and its NULLs. Decimals,
// times and JSON come as canonical text; records as maps, and arrays as slices.
func (tb *Table) Values(encoded []byte) (map[string]any, error) {
	message := dynamicpb.NewMessage(tb.Row)
	if err := proto.Unmarshal(encoded, message); err != nil {
		return nil, err
	}
	values := readRecord(message, tb.Layout.Columns)
	for name := range values {
		if isMetadata(name) {
			delete(values, name)
		}
	}
	return values, nil
}

func readRecord(message protoreflect.Message, columns []*layout.Column) map[string]any {
	values := map[string]any{}
	if unknown := message.GetUnknown(); len(unknown) > 0 {
		values["(not in the descriptor)"] = []byte(unknown)
	}
	message.Range(func(fd protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		column := columns[fd.Number()-1]
		if !fd.IsList() {
			values[column.Name] = readValue(value, column)
			return true
		}
		var elements []any
		for i := range value.List().Len() {
			elements = append(elements, readValue(value.List().Get(i), column))
		}
		values[column.Name] = elements
		return true
	})
	return values
}

func readValue(value protoreflect.Value, column *layout.Column) any {
	switch column.Type {
	case layout.Record:
		return readRecord(value.Message(), column.Fields)
	case layout.Numeric:
		return readDecimal(value.Bytes(), layout.NumericScale)
	case layout.BigNumeric:
		return readDecimal(value.Bytes(), layout.BigNumericScale)
	case layout.Timestamp:
		return time.UnixMicro(value.Int()).UTC().Format(time.RFC3339Nano)
	case layout.Date:
		return time.Unix(value.Int()*86_400, 0).UTC().Format(time.DateOnly)
	case layout.Time:
		return readClock(value.Int())
	case layout.DateTime:
		packed := value.Int() >> 20
		return fmt.Sprintf("%04d-%02d-%02dT%s", packed>>26, packed>>22&15, packed>>17&31, readClock(value.Int()))
	case layout.JSON:
		return CanonicalJSON(value.String())
	default:
		return value.Interface()
	}
}

func readClock(packed int64) string {
	return fmt.Sprintf("%02d:%02d:%02d.%06d", packed>>32&31, packed>>26&63, packed>>20&63, packed&(1<<20-1))
}

func readDecimal(littleEndian []byte, scale int) string {
	bigEndian := slices.Clone(littleEndian)
	slices.Reverse(bigEndian)
	n := new(big.Int).SetBytes(bigEndian)
	if len(bigEndian) > 0 && bigEndian[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bigEndian))))
	}
	return decimalText(new(big.Rat).SetFrac(n, powerOfTen(scale)))
}

func decimalText(r *big.Rat) string {
	digits, _ := r.FloatPrec()
	return r.FloatString(digits)
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

// EncodeDecimal gives BigQuery's bytes for a value at a scale, by way of math/big.
func EncodeDecimal(value *big.Rat, scale int) ([]byte, bool) {
	scaled := new(big.Rat).Mul(value, new(big.Rat).SetInt(powerOfTen(scale)))
	n := scaled.Num()
	if !scaled.IsInt() || n.BitLen() > 255 {
		return nil, false
	}
	size := n.BitLen()/8 + 1
	if n.Sign() < 0 {
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	}
	encoded := n.FillBytes(make([]byte, size))
	slices.Reverse(encoded)
	return encoded, true
}

// CanonicalJSON sorts keys and gives each number one exact spelling.
func CanonicalJSON(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
		return "(invalid JSON) " + text
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(respell(value)); err != nil {
		return "(invalid JSON) " + text
	}
	return strings.TrimSpace(out.String())
}

func respell(value any) any {
	switch v := value.(type) {
	case json.Number:
		const longestExponent = len("e+308")
		if e := strings.IndexAny(string(v), "eE"); e >= 0 && len(v)-e > longestExponent {
			return v
		}
		if exact, ok := new(big.Rat).SetString(string(v)); ok {
			return json.Number(decimalText(exact))
		}
	case []any:
		for i := range v {
			v[i] = respell(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = respell(v[key])
		}
	}
	return value
}
