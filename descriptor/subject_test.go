package descriptor

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"testing"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/schema/registry"
)

// One record type in each format, and the same record in each.
const (
	protoText = `syntax = "proto3";
		message Order { int64 id = 1; repeated Item items = 2; message Item { string sku = 1; } }
		message Refund { message Unused {} message Paid { int64 cents = 1; } }`
	avroText = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},
		{"name":"items","type":{"type":"array","items":{"type":"record","name":"Item","fields":[{"name":"sku","type":"string"}]}}}]}`
	jsonText    = `{"type":"object","properties":{"id":{"type":"integer"},"items":{"type":"array","items":{"properties":{"sku":{"type":"string"}}}}}}`
	connectText = `{"type":"struct","fields":[{"field":"id","type":"int64"},
		{"field":"items","type":"array","items":{"type":"struct","fields":[{"field":"sku","type":"string"}]}}]}`

	protoBody = "\x08\x07\x12\x05\x0a\x03tea"
	avroBody  = "\x0e\x02\x06tea\x00"
	jsonBody  = `{"id":7,"items":[{"sku":"tea"}]}`
)

// The last byte of an id or GUID says which schema it has.
const (
	protoID = iota
	avroID
	jsonID
	unusableID
)

// subject makes sources whose registry has no client, so that a request would panic.
type subject struct {
	entries    []*entry
	configured map[Format]*configuredSchema
}

func newSubject(tb testing.TB) *subject {
	s := &subject{configured: map[Format]*configuredSchema{}}
	for _, schema := range []registry.Schema{{Type: "PROTOBUF", Text: protoText}, {Text: avroText}, {Type: "JSON", Text: jsonText}, {Text: "{"}} {
		e, err := new(registrySchemas).compile(tb.Context(), &schema, "schema")
		must(tb, err)
		s.entries = append(s.entries, e)
	}
	for format, location := range map[Format]Location{Protobuf: {Text: protoText, Message: "Order"}, Avro: {Text: avroText}, JSON: {Text: jsonText}} {
		source, err := Open(tb.Context(), Config{Format: format, Location: &location})
		must(tb, err)
		s.configured[format] = source.configured
	}
	return s
}

// setup is what a pipeline's config says.
type setup struct {
	format             Format
	schema, noRegistry bool
}

// source has already fetched every schema that the record could name.
func (s *subject) source(tb testing.TB, config setup, record *Record) *Source {
	source, err := Open(tb.Context(), Config{Format: config.format, MaxColumns: 500})
	must(tb, err)
	if config.schema {
		source.configured = s.configured[config.format]
	}
	if config.noRegistry {
		return source
	}
	source.registered = &registrySchemas{named: map[schemaRef]*entry{}}
	for _, frame := range [][]byte{record.Value, schemaHeader(record)} {
		if size := idSize(frame); size > 0 {
			var id schemaID
			copy(id[:], frame[:size])
			for _, topic := range []string{"", "orders"} {
				source.registered.named[schemaRef{id: id, topic: topic}] = s.entries[int(frame[size-1])%len(s.entries)]
			}
		}
	}
	return source
}

// idSize is the length of a magic byte and its id or GUID, or 0 if b starts with neither.
func idSize(b []byte) int {
	for magic, size := range []int{1 + 4, 1 + 16} {
		if len(b) >= size && int(b[0]) == magic {
			return size
		}
	}
	return 0
}

func byID(id byte) string   { return string([]byte{0, 0, 0, 0, id}) }
func byGUID(id byte) string { return "\x01" + "0123456789abcde" + string([]byte{id}) }

func (s *subject) singleObject() string {
	for fingerprint := range s.configured[Avro].fingerprints {
		return string(binary.LittleEndian.AppendUint64([]byte{0xc3, 0x01}, fingerprint)) + avroBody
	}
	return ""
}

// recordOf gives the record a schema header, unless that is empty.
func recordOf(header, value string) *Record {
	record := &Record{Key: []byte("key"), Value: append([]byte{}, value...), Headers: []raw.Header{{Key: []byte("app")}}}
	if header != "" {
		record.Headers = append(record.Headers, raw.Header{Key: []byte(valueSchemaHeader), Value: []byte(header)})
	}
	return record
}

// planFor plans a new table.
func planFor(schema *Schema, metadata layout.Metadata) (*Plan, *layout.Layout, error) {
	binding, err := layout.Bind(schema.Type(), nil, layout.Policy{Schemaless: schema.Learned(), MaxColumns: 500, Metadata: metadata})
	if err != nil {
		return nil, nil, err
	}
	rows := (*layout.Layout)(nil).Extend(binding)
	return schema.Plan(layout.Placement{Binding: binding, Layout: rows}, View{}), rows, nil
}

// rowOf gives a record's own columns as JSON, or nothing for a tombstone.
func (s *subject) rowOf(tb testing.TB, d *Decoder, config setup, record *Record) (string, error) {
	d.Begin(s.source(tb, config, record), Origin{})
	defer d.End()
	schema, err := d.Decode(tb.Context(), record)
	if schema == nil || err != nil {
		return "", err
	}
	plan, rows, err := planFor(schema, layout.Metadata{Namespace: "kafka"})
	must(tb, err)
	row, _, err := d.AppendRow(nil, plan)
	if err != nil {
		return "", err
	}
	var columns map[string]json.RawMessage
	must(tb, json.Unmarshal(rows.AppendJSON(nil, row), &columns))
	maps.DeleteFunc(columns, func(name string, value json.RawMessage) bool { return name == "kafka" || string(value) == "null" })
	text, err := json.Marshal(columns)
	must(tb, err)
	return string(text), nil
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
