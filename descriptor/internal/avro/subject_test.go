package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/weir/weir/descriptor/internal/rowtest"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/tape"
)

// subject is a schema compiled all the way to rows.
type subject struct {
	decoder *Decoder
	table   *rowtest.Table
	tape    tape.Tape
}

func compile(t testing.TB, schema string, references ...string) *subject {
	t.Helper()
	decoder, err := Compile(schema, references...)
	if err != nil {
		t.Fatalf("%v\n%s", err, schema)
	}
	return bind(t, decoder, nil)
}

func bind(t testing.TB, decoder *Decoder, existing []*layout.Column) *subject {
	t.Helper()
	table, err := rowtest.Bind(decoder.Type(), existing, layout.Policy{Evolve: true}, false)
	if err != nil {
		t.Fatal(err)
	}
	return &subject{decoder: decoder, table: table}
}

// evolve binds another version of the schema to the table that s made.
func (s *subject) evolve(t testing.TB, schema string) *subject {
	t.Helper()
	return bind(t, compile(t, schema).decoder, s.table.Binding.Columns)
}

func (s *subject) planned(dst, record []byte) ([]byte, error) {
	if err := s.decoder.Decode(&s.tape, record); err != nil {
		return dst, err
	}
	return s.table.Append(dst, &s.tape)
}

func (s *subject) values(t testing.TB, record []byte) map[string]any {
	t.Helper()
	row, err := s.planned(nil, record)
	if err != nil {
		t.Fatal(err)
	}
	values, err := s.table.Values(row)
	if err != nil {
		t.Fatal(err)
	}
	return values
}

// expect checks the columns, and a record's row as fmt prints it without the word map.
func (s *subject) expect(t testing.TB, columns string, record []byte, row string) {
	t.Helper()
	if got := s.table.Schema(); got != columns {
		t.Errorf("columns:\n got %s\nwant %s", got, columns)
	}
	if got := show(s.values(t, record)); got != row {
		t.Errorf("row:\n got %s\nwant %s", got, row)
	}
}

func show(values map[string]any) string { return strings.ReplaceAll(fmt.Sprint(values), "map[", "[") }

// schemaOf makes a record R of names and types in turn.
func schemaOf(namesAndTypes ...string) string { return namedSchemaOf("R", namesAndTypes...) }

func namedSchemaOf(name string, namesAndTypes ...string) string {
	var fields []string
	for i := 0; i < len(namesAndTypes); i += 2 {
		fields = append(fields, fmt.Sprintf(`{"name": %q, "type": %s}`, namesAndTypes[i], namesAndTypes[i+1]))
	}
	return fmt.Sprintf(`{"type": "record", "name": %q, "fields": [%s]}`, name, strings.Join(fields, ", "))
}

func arrayOf(items string) string { return `{"type": "array", "items": ` + items + `}` }
func mapOf(values string) string  { return `{"type": "map", "values": ` + values + `}` }

func logical(typ, name string) string {
	return fmt.Sprintf(`{"type": %q, "logicalType": %q}`, typ, name)
}

func connectNamed(typ, name string) string {
	return fmt.Sprintf(`{"type": %q, "connect.name": %q}`, typ, name)
}

// raw is bytes that go on the wire with no length.
type raw string

// wire encodes values in turn. An int is any integer, count or index.
func wire(values ...any) []byte {
	var out []byte
	for _, value := range values {
		switch v := value.(type) {
		case int:
			out = binary.AppendVarint(out, int64(v))
		case string:
			out = append(binary.AppendVarint(out, int64(len(v))), v...)
		case []byte:
			out = append(binary.AppendVarint(out, int64(len(v))), v...)
		case float32:
			out = binary.LittleEndian.AppendUint32(out, math.Float32bits(v))
		case float64:
			out = binary.LittleEndian.AppendUint64(out, math.Float64bits(v))
		default:
			out = append(out, v.(raw)...)
		}
	}
	return out
}
