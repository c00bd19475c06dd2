package descriptor

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/schema/registry"
)

// facts lists each path that has tags, aliases (~) or a wrapper for its type ([]).
func facts(ancestry model.Ancestry, parent string) (lines []string) {
	for _, f := range ancestry[len(ancestry)-1].Fields {
		path := model.Path(parent, f.Name)
		found := slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.Tags, f.Type.Tags))))
		for _, alias := range f.Aliases {
			found = append(found, "~"+alias)
		}
		if f.Type.Wrapper {
			found = append(found, "[]")
		}
		if len(found) > 0 {
			lines = append(lines, path+"="+strings.Join(found, ","))
		}
		if !slices.Contains(ancestry, f.Type) {
			lines = append(lines, facts(ancestry.Enter(f.Type), path)...)
		}
	}
	return lines
}

func recordOfFields(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func avroField(name, typ string, more ...string) string {
	return fmt.Sprintf(`{%s}`, strings.Join(append(more, fmt.Sprintf(`"name":%q,"type":%s`, name, typ)), ","))
}

func TestTagsAliasesAndWrappersReachTheType(t *testing.T) {
	const pii, text = `"confluent:tags":["PII"]`, `{"type":"string","confluent:tags":["PII"]}`
	avroOf := func(fields ...string) registry.Schema { return registry.Schema{Text: recordOfFields("n.R", fields...)} }
	protoOf := func(text string) registry.Schema {
		return registry.Schema{Type: "PROTOBUF", Text: `syntax = "proto3"; package n; import "google/protobuf/timestamp.proto"; import "google/protobuf/descriptor.proto";` + text}
	}
	jsonOf := func(properties string) registry.Schema {
		return registry.Schema{Type: "JSON", Text: `{"$defs":{"s":{"type":"string"},"t":` + text + `,"o":{"properties":{"x":` + text + `,"y":{"type":"string"}}}},"properties":{` + properties + `}}`}
	}
	with := func(s registry.Schema, patterns ...string) registry.Schema {
		s.Tags = map[string][]string{}
		for _, pattern := range patterns {
			s.Tags[pattern] = []string{"M"}
		}
		return s
	}
	referring := avroOf(avroField("a", `"o.P"`))
	referring.References = []registry.Reference{{Name: "o.P", Text: recordOfFields("o.P", avroField("x", `"int"`, pii, `"aliases":["w"]`))}}
	inner := recordOfFields("In", avroField("x", `"int"`), avroField("y", `"int"`))

	for _, c := range []struct {
		schema registry.Schema
		want   string
	}{
		{avroOf(avroField("a", `"int"`, pii, `"aliases":["old"]`), avroField("b", `"int"`), avroField("c", `"int"`, `"confluent:tags":"One"`)), "a=PII,~old c=One"},
		{avroOf(avroField("a", `["null",`+text+`]`), avroField("b", `["int",`+text+`]`), avroField("c", `[{"type":"null",`+pii+`},"int"]`)), "a=PII b=[] b.string=PII c=PII"},
		{avroOf(avroField("a", `{"type":"array","items":`+text+`}`), avroField("b", `{"type":"map","values":"int",`+pii+`}`), avroField("c", `{"type":"map","values":`+text+`}`)), "a=PII b=PII c.value=PII"},
		{avroOf(avroField("a", `{"type":"array","items":{"type":"array","items":`+text+`}}`)), "a=[] a.value=PII"},
		{avroOf(avroField("a", inner), avroField("b", `"In"`, pii), avroField("c", `{"type":"In",`+pii+`}`), avroField("d", `"In"`)), "b=PII c=PII"},
		{avroOf(avroField("a", `{"type":"enum","name":"E","symbols":["A"],`+pii+`}`), avroField("b", `["null","E"]`)), "a=PII b=PII"},
		{avroOf(avroField("a", `{"type":"fixed","name":"F","size":16,"logicalType":"uuid",`+pii+`}`), avroField("b", `"F"`)), "a=PII b=PII"},
		{avroOf(avroField("a", `{"type":"int","logicalType":"date",`+pii+`}`), avroField("b", `{"type":"int","logicalType":"date"}`)), "a=PII"},
		{avroOf(avroField("a", strings.Replace(recordOfFields("V", avroField("scale", `"int"`), avroField("value", `"bytes"`, pii)), `{`, `{"connect.name":"io.debezium.data.VariableScaleDecimal",`, 1))), "a=PII"},
		{registry.Schema{Text: strings.Replace(inner, `{`, `{`+pii+`,`, 1)}, "x=PII y=PII"},
		{registry.Schema{Text: text}, "value=PII"},
		{referring, "a.x=PII,~w"},
		{with(avroOf(avroField("a", inner), avroField("x", `"int"`), avroField("ssn", `"int"`)), "n.In.x", "**.s?n", "*.y.*"), "a.x=M ssn=M"},

		{protoOf(`message R { string a = 1 [(confluent.field_meta) = {tags: ["PII", "X"]}]; string b = 2 [debug_redact = true]; string c = 3;
			map<string, int32> d = 4 [(confluent.field_meta).tags = "PII"]; google.protobuf.Timestamp e = 5 [debug_redact = true]; google.protobuf.Timestamp f = 6; }`),
			"a=PII,X b=debug_redact d=PII e=debug_redact"},
		{protoOf(`message R { In a = 1; repeated E b = 2; } message In { option (confluent.message_meta).tags = "PII"; } enum E { option (confluent.enum_meta).tags = "X"; Z = 0; }`), "a=PII b=X"},
		{protoOf(`message R { option (confluent.message_meta).tags = "PII"; int32 a = 1; }`), "a=PII"},
		{protoOf(`message R { int32 a = 1 [(class) = SECRET]; int32 b = 2 [(class) = OPEN]; }
			enum Class { OPEN = 0; SECRET = 1 [debug_redact = true]; } extend google.protobuf.FieldOptions { Class class = 50000; }`), "a=debug_redact"},
		{with(protoOf(`message R { In a = 1; message In { int32 x = 1; int32 y = 2; } }`), "n.R.In.x"), "a.x=M"},

		{jsonOf(`"a":{"$ref":"#/$defs/s",` + pii + `},"b":{"$ref":"#/$defs/s"},"c":{"$ref":"#/$defs/t"},"d":{"$ref":"#/$defs/o"}`), "a=PII c=PII d.x=PII"},
		{jsonOf(`"a":{"oneOf":[{"type":"null"},` + text + `]},"b":{"anyOf":[{"type":"integer"},{"$ref":"#/$defs/o"}]},"c":{"allOf":[` + text + `]}`), "a=PII b=PII c=PII"},
		{jsonOf(`"a":{"items":` + text + `},"b":{"additionalProperties":` + text + `},"c":{"items":{"items":{"$ref":"#/$defs/o"}}}`), "a=PII b=PII c=[] c.value.x=PII"},
		{jsonOf(`"whole":{"$ref":"#/$defs/o"},"a":{"properties":{"x":{"type":"string"}},"then":{"properties":{"x":{` + pii + `}}}}`), "whole=PII a.x=PII"},
		{with(jsonOf(`"a":{"items":{"properties":{"x":{"type":"string"},"y":{"type":"string"}}}},"b":{},"c":{},"x":{"type":"string"}`), "$.a[*].x", "$.b.deep"), "a.x=M b=M"},
	} {
		e, err := (&registrySchemas{options: json.Options{AsJSON: []string{"whole"}}}).compile(t.Context(), &c.schema, "schema")
		must(t, err)
		schema, _, err := e.schemaFor([]byte{0})
		must(t, err)
		if got := strings.Join(facts(model.Ancestry{schema.Type()}, ""), " "); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.schema.Text, got, c.want)
		}
	}
}
