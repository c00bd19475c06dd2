package schemas

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/sandbox/traffic"
)

// format is one way to say what records look like.
type format struct {
	name string
	// setting is the pipeline's format, and extension that of a schema file, if there can be one.
	setting, extension string
	registered         sr.SchemaType
}

var (
	protobuf   = format{"protobuf", "protobuf", ".proto", sr.TypeProtobuf}
	avro       = format{"avro", "avro", ".avsc", sr.TypeAvro}
	jsonSchema = format{"json-schema", "json", ".json", sr.TypeJSON}
	connect    = format{name: "connect", setting: "json"}
	schemaless = format{name: "schemaless", setting: "json"}

	registrable = []format{protobuf, avro, jsonSchema}
	declared    = []format{protobuf, avro, jsonSchema, connect}
	everyFormat = []format{protobuf, avro, jsonSchema, connect, schemaless}
)

// in runs a test once for each format, in a world of its own.
func in(t *testing.T, formats []format, test func(*world, format)) {
	t.Parallel()
	for _, f := range formats {
		t.Run(f.name, func(t *testing.T) { test(newWorld(t), f) })
	}
}

// kind is a type as each format spells it. The last two are an object's members.
type kind struct{ protobuf, avro, jsonSchema, connect string }

var (
	integer = kind{"int64", `"long"`, `"type":"integer"`, `"type":"int64"`}
	text    = kind{"string", `"string"`, `"type":"string"`, `"type":"string"`}
	double  = kind{"double", `"double"`, `"type":"number"`, `"type":"double"`}
	boolean = kind{"bool", `"boolean"`, `"type":"boolean"`, `"type":"boolean"`}
)

// field is a record where it has no kind. It may be null unless it is required or repeated.
type field struct {
	name, doc, tag     string
	kind               kind
	fields             []field
	repeated, required bool
}

func (f field) tagged(spelling string) string {
	if f.tag == "" {
		return ""
	}
	return fmt.Sprintf(spelling, f.tag)
}

func (k kind) called(name string) field { return field{name: name, kind: k} }

func record(name string, fields ...field) field { return field{name: name, fields: fields} }

func event(fields ...field) field { return record("Event", fields...) }

func list(f field) field {
	f.repeated = true
	return f
}

func required(f field) field {
	f.required = true
	return f
}

var id = integer.called("id")

// schema spells a record type, in the package or namespace shop.
func (f format) schema(root field) string {
	switch f {
	case protobuf:
		body := protobufMessage(root.name, root.fields)
		var imports strings.Builder
		for name, file := range map[string]string{"google.protobuf.Timestamp": "google/protobuf/timestamp", "confluent.type.Decimal": "confluent/type/decimal", "confluent.field_meta": "confluent/meta"} {
			if strings.Contains(body, name) {
				fmt.Fprintf(&imports, "import %q;\n", file+".proto")
			}
		}
		return "syntax = \"proto3\";\npackage shop;\n" + imports.String() + body
	case avro:
		return avroRecord("shop."+root.name, root.fields)
	case jsonSchema:
		return fmt.Sprintf(`{"title":"shop.%s",%s}`, root.name, jsonObject(root.fields))
	default:
		return fmt.Sprintf(`{"name":"shop.%s",%s}`, root.name, connectStruct(root.fields))
	}
}

func protobufMessage(name string, fields []field) string {
	var body strings.Builder
	for i, f := range fields {
		label := "optional"
		typ := f.kind.protobuf
		if f.kind == (kind{}) {
			typ = "Of_" + f.name
			body.WriteString(protobufMessage(typ, f.fields))
		}
		if f.repeated {
			label = "repeated"
		} else if f.required {
			label = ""
		}
		if f.doc != "" {
			fmt.Fprintf(&body, "// %s\n", f.doc)
		}
		fmt.Fprintf(&body, "%s %s %s = %d%s;\n", label, typ, f.name, i+1, f.tagged(` [(confluent.field_meta) = {tags: [%q]}]`))
	}
	return "message " + name + " {\n" + body.String() + "}\n"
}

func avroRecord(name string, fields []field) string {
	var parts []string
	for _, f := range fields {
		typ := f.kind.avro
		if f.kind == (kind{}) {
			typ = avroRecord(name+"_"+f.name, f.fields)
		}
		if f.repeated {
			typ = `{"type":"array","items":` + typ + `},"default":[]`
		} else if !f.required {
			typ = `["null",` + typ + `],"default":null`
		}
		parts = append(parts, fmt.Sprintf(`{"name":%q,"doc":%q,"type":%s%s}`, f.name, f.doc, typ, f.tagged(`,"confluent:tags":[%q]`)))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(parts, ","))
}

func jsonObject(fields []field) string {
	var parts []string
	for _, f := range fields {
		typ := f.kind.jsonSchema
		if f.kind == (kind{}) {
			typ = jsonObject(f.fields)
		}
		if f.repeated {
			typ = `"type":"array","items":{` + typ + `}`
		}
		parts = append(parts, fmt.Sprintf(`%q:{"description":%q,%s%s}`, f.name, f.doc, typ, f.tagged(`,"confluent:tags":[%q]`)))
	}
	return `"type":"object","additionalProperties":false,"properties":{` + strings.Join(parts, ",") + `}`
}

func connectStruct(fields []field) string {
	var parts []string
	for _, f := range fields {
		typ := f.kind.connect
		if f.kind == (kind{}) {
			typ = connectStruct(f.fields)
		}
		if f.repeated {
			typ = `"type":"array","items":{` + typ + `}`
		}
		parts = append(parts, fmt.Sprintf(`{"field":%q,"doc":%q,"optional":%t,%s}`, f.name, f.doc, !f.required, typ))
	}
	return `"type":"struct","fields":[` + strings.Join(parts, ",") + `]`
}

// bare encodes JSON lines with no frame or envelope. JSON goes as it is, valid or not.
func (w *world) bare(f format, root field, lines ...string) (values [][]byte) {
	w.Helper()
	if f.setting == "json" {
		for _, line := range lines {
			values = append(values, []byte(line))
		}
		return values
	}
	source := traffic.Source{File: "-", Stdin: strings.NewReader(strings.Join(lines, "\n")), SchemaFile: w.write("producer"+f.extension, f.schema(root))}
	if f == protobuf {
		source.Message = "shop." + root.name
	}
	file, err := traffic.Open(w.Context(), source)
	w.must(err)
	defer file.Close()
	w.must(file.Each(func(r traffic.Record) error {
		values = append(values, append([]byte{}, r.Value...))
		return nil
	}))
	return values
}

// register uses the type's name for the subject, so no subject is named after a topic.
func (w *world) register(f format, root field) sr.SubjectSchema {
	w.Helper()
	return w.registerAs("shop."+root.name, f, root)
}

func (w *world) registerAs(subject string, f format, root field) sr.SubjectSchema {
	w.Helper()
	registered, err := w.registry.CreateSchema(w.Context(), subject, sr.Schema{Type: f.registered, Schema: f.schema(root)})
	w.must(err)
	return registered
}

// frame follows a schema's id or GUID with the index of Protobuf's first message.
func (f format) frame(schemaID []byte) []byte {
	if f == protobuf {
		return append(schemaID, 0)
	}
	return schemaID
}

func byID(id int) []byte { return binary.BigEndian.AppendUint32([]byte{0}, uint32(id)) }

// encode gives what the format's usual serializer would send.
func (w *world) encode(f format, root field, lines ...string) [][]byte {
	w.Helper()
	var before, after []byte
	if f == connect {
		before = []byte(`{"schema":` + f.schema(root) + `,"payload":`)
		after = []byte("}")
	} else if f != schemaless {
		before = f.frame(byID(w.register(f, root).ID))
	}
	values := w.bare(f, root, lines...)
	for i, value := range values {
		values[i] = slices.Concat(before, value, after)
	}
	return values
}

// produce sends JSON lines to the topic events.
func (w *world) produce(f format, root field, lines ...string) {
	w.Helper()
	w.send("events", w.encode(f, root, lines...)...)
}
