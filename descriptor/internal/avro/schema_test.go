package avro

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
)

var nodeType = namedSchemaOf("Node", "label", `"string"`, "next", `["null", "Node"]`)

func TestARecursiveTypeIsJSONFromWhereItRecurs(t *testing.T) {
	compile(t, nodeType).expect(t, "label STRING, next JSON",
		wire("a", 1, "b", 1, "c", 0), `[label:a next:{"label":"b","next":{"label":"c"}}]`)
	compile(t, namedSchemaOf("Tree", "v", `["int", `+mapOf(`"Tree"`)+`]`)).expect(t,
		"v RECORD(int INT64, map ARRAY<RECORD>(key STRING, value JSON))",
		wire(1, 1, "k", 0, 5, 0), `[v:[map:[[key:k value:{"v":{"int":5}}]]]]`)
}

func TestAnyNameIsAllowed(t *testing.T) {
	compile(t, namedSchemaOf("my-app.1st order", "unit-price", `"int"`, "größe", `{"type": "enum", "name": "é", "symbols": ["x-l"]}`)).
		expect(t, "unit_price INT64, größe STRING", wire(3, 0), "[größe:x-l unit_price:3]")
}

func TestATableGrowsWithItsSchema(t *testing.T) {
	first := compile(t, schemaOf("legacy", `"int"`, "items", arrayOf(namedSchemaOf("Item", "sku", `"string"`))))
	first.evolve(t, schemaOf("note", `["null", "string"]`, "items", arrayOf(namedSchemaOf("Item", "state", `"int"`, "sku", `"string"`)))).
		expect(t, "legacy INT64, items ARRAY<RECORD>(sku STRING, state INT64), note STRING",
			wire(1, "n", 1, 2, "s", 0), "[items:[[sku:s state:2]] note:n]")
}

func TestAnExistingColumnKeepsItsType(t *testing.T) {
	decoder := compile(t, schemaOf("updated", logical("long", "timestamp-micros"))).decoder
	bind(t, decoder, []*layout.Column{{Name: "updated", Type: layout.DateTime}}).
		expect(t, "updated DATETIME", wire(1), "[updated:1970-01-01T00:00:00.000001]")
}

func TestANewBranchRenamesNoOther(t *testing.T) {
	first := compile(t, schemaOf("v", `["int", `+namedSchemaOf("a.Event", "n", `"int"`)+`]`))
	first.evolve(t, schemaOf("v", `[`+namedSchemaOf("b.Event")+`, "null", `+namedSchemaOf("a.Event", "n", `"int"`)+`, "int"]`)).
		expect(t, "v RECORD(int INT64, a_Event RECORD(n INT64), b_Event BOOL)", wire(2, 5), "[v:[a_Event:[n:5]]]")
}

func TestABareNullMayLaterHoldAnything(t *testing.T) {
	compile(t, schemaOf("v", `"null"`)).evolve(t, schemaOf("v", `["null", `+arrayOf(`"int"`)+`]`)).
		expect(t, "v JSON", wire(1, 1, 5, 0), "[v:[5]]")
}

func TestOnlyWhatCanBeNullIsNullable(t *testing.T) {
	for typ, want := range map[string]bool{
		`"int"`: false, `["int"]`: false, `["int", "string"]`: false, arrayOf(`["null", "int"]`): false,
		`"null"`: true, `["int", "null"]`: true, `["int", "null", "string"]`: true, `["null", ` + mapOf(`"int"`) + `]`: true,
	} {
		if got := compile(t, schemaOf("v", typ)).decoder.Type().Fields[0].Nullable; got != want {
			t.Errorf("%s: nullable is %t", typ, got)
		}
	}
}

func TestASchemaThatIsNoRecordIsWrapped(t *testing.T) {
	item := namedSchemaOf("a.Item", "n", `"int"`)
	for _, c := range []struct {
		schema, name, columns string
		record                []byte
		row                   string
	}{
		{`"string"`, "string", "value STRING", wire("x"), "[value:x]"},
		{suitType, "Suit", "value STRING", wire(0), "[value:HEARTS]"},
		{arrayOf(item), "array", "value ARRAY<RECORD>(n INT64)", wire(1, 5, 0), "[value:[[n:5]]]"},
		{`["null", "string"]`, "union", "value STRING", wire(0), "[]"},
		{`["null", ` + arrayOf(item) + `]`, "union", "value ARRAY<RECORD>(n INT64)", wire(1, 1, 5, 0), "[value:[[n:5]]]"},
		{`["null", ` + variableType + `]`, "union", "value BIGNUMERIC", wire(1, 1, "\x0f"), "[value:1.5]"},
		{`["int", ` + item + `]`, "union", "value RECORD(int INT64, a_Item RECORD(n INT64))", wire(0, 5), "[value:[int:5]]"},
		{variableType, "V", "value BIGNUMERIC", wire(1, "\x0f"), "[value:1.5]"},
	} {
		s := compile(t, c.schema)
		s.expect(t, c.columns, c.record, c.row)
		if got := s.decoder.Type().Name; got != c.name {
			t.Errorf("%s is named %q", c.schema, got)
		}
	}
}

func TestAnOptionalRecordHasItsOwnColumnsAndItsNullIsATombstone(t *testing.T) {
	item := namedSchemaOf("a.Item", "n", `"int"`)
	for _, c := range []struct {
		texts   []string
		present int
		other   error
	}{
		{[]string{`["null", ` + item + `]`}, 1, ErrNull},
		{[]string{`[` + item + `, "null"]`}, 0, ErrNull},
		{[]string{`["null", "a.Item"]`, item}, 1, ErrNull},
		{[]string{`[` + item + `]`}, 0, errBadBranch},
	} {
		s := compile(t, c.texts[0], c.texts[1:]...)
		s.expect(t, "n INT64", wire(c.present, 5), "[n:5]")
		if got := s.decoder.Type().Name; got != "a.Item" {
			t.Errorf("%s is named %q", c.texts[0], got)
		}
		if err := s.decoder.Unprefixed().Decode(&s.tape, wire(1-c.present)); !errors.Is(err, c.other) {
			t.Errorf("%s: the other branch gave %v", c.texts[0], err)
		}
		// A registry's frame starts with the same byte as the first branch.
		for _, damaged := range [][]byte{nil, wire(2), wire(-1), wire(1-c.present, 0), wire(c.present), wire(c.present, 5, 0)} {
			if err := s.decoder.Decode(&s.tape, damaged); err == nil || fault.Of(err).ID != fault.Undecodable {
				t.Errorf("%s: % x gave %v", c.texts[0], damaged, err)
			}
		}
	}
}

func TestOnlyPlainBytesLoseTheirLengthUnderConfluentFraming(t *testing.T) {
	bytes := compile(t, `"bytes"`)
	bytes.expect(t, "value BYTES", wire("\x02\x03"), "[value:[2 3]]")
	bare := bind(t, bytes.decoder.Unprefixed(), nil)
	bare.expect(t, "value BYTES", []byte{2, 3}, "[value:[2 3]]")
	bare.expect(t, "value BYTES", nil, "[value:[]]")
	if d := bare.decoder; d.Unprefixed() != d || d.Type() != bytes.decoder.Type() || d.Fingerprint() != bytes.decoder.Fingerprint() {
		t.Error("the two decoders differ in more than the length")
	}
	bind(t, compile(t, decimalOf(4, 2)).decoder.Unprefixed(), nil).expect(t, "value NUMERIC", []byte{125}, "[value:1.25]")

	for _, schema := range []string{`"string"`, `["null", "bytes"]`, `["bytes"]`, schemaOf("value", `"bytes"`)} {
		if d := compile(t, schema).decoder; d.Unprefixed() != d {
			t.Errorf("%s lost its length", schema)
		}
	}
}

func TestNamesResolveInTheirNamespace(t *testing.T) {
	schema := `{"type": "record", "name": "R", "namespace": "a", "fields": [
		{"name": "early", "type": "X"},
		{"name": "x", "type": {"type": "fixed", "name": "X", "size": 1, "logicalType": "decimal", "precision": 2}},
		{"name": "inner", "type": {"type": "record", "name": "b.Inner", "fields": [
			{"name": "x", "type": {"type": "enum", "name": "X", "symbols": ["S"]}},
			{"name": "own", "type": {"type": "X"}},
			{"name": "outer", "type": "a.X"}]}},
		{"name": "top", "type": {"type": "record", "name": "Top", "namespace": "", "fields": []}},
		{"name": "again", "type": ["Top", "b.X"]}]}`
	s := compile(t, schema)
	s.expect(t, "early NUMERIC, x NUMERIC, inner RECORD(x STRING, own STRING, outer NUMERIC), top BOOL, again RECORD(Top BOOL, b_X STRING)",
		wire(raw("\x01\x02"), 0, 0, raw("\x03"), 1, 0), "[again:[b_X:S] early:1 inner:[outer:3 own:S x:S] top:true x:2]")
	if name := s.decoder.Type().Name; name != "a.R" {
		t.Errorf("the record is named %q", name)
	}
}

func TestReferencesAreTypesLikeAnyOther(t *testing.T) {
	money := namedSchemaOf("base.Money", "amount", decimalOf(9, 2)+`, "default": 5`)
	line := namedSchemaOf("shop.Line", "price", `"base.Money"`)
	// Money comes twice, as it does when two references both need it.
	s := compile(t, namedSchemaOf("shop.Order", "line", `"Line"`, "total", `"base.Money"`), money, line, money, emptyType)
	s.expect(t, "line RECORD(price RECORD(amount NUMERIC)), total RECORD(amount NUMERIC)",
		wire("\x01", "\x02"), "[line:[price:[amount:0.01]] total:[amount:0.02]]")

	inline := compile(t, namedSchemaOf("shop.Order", "line", namedSchemaOf("shop.Line", "price", money), "total", `"base.Money"`))
	if s.decoder.Fingerprint() != inline.decoder.Fingerprint() {
		t.Error("the fingerprint depends on where a type is defined")
	}
	compile(t, `"base.Money"`, money).expect(t, "amount NUMERIC", wire("\x01"), "[amount:0.01]")
	compile(t, `["base.Money", "Node"]`, money, nodeType).expect(t,
		"value RECORD(base_Money RECORD(amount NUMERIC), Node RECORD(label STRING, next JSON))", wire(1, "a", 0), "[value:[Node:[label:a]]]")
}

func TestWhatAWriterDoesNotUseMayBeWrong(t *testing.T) {
	compile(t, "{\"type\": \"record\",\r\n"+`"name": "R", "namespace": null, "doc": null, "aliases": "x", "fields": [
		{"name": "a", "type": "string", "default": null, "order": "sideways", "doc": 5},
		{"name": "default", "type": {"type": "enum", "name": "E", "symbols": ["A"], "default": "B"}}]}`).
		expect(t, "a STRING, default STRING", wire("x", 0), "[a:x default:A]")
}

func TestDocsBecomeDescriptions(t *testing.T) {
	s := compile(t, schemaOf(
		"a", `"int", "doc": "Of the field."`,
		"b", `{"type": "enum", "name": "E", "symbols": ["A"], "doc": "Of the type."}`,
		"c", `["null", {"type": "int", "logicalType": "date", "connect.doc": "Of Connect."}]`,
		"d", logical("int", "date"),
	))
	for i, want := range []string{"Of the field.", "Of the type.", "Of Connect.", ""} {
		if column := s.table.Binding.Columns[i]; column.Description != want {
			t.Errorf("%s: %q", column.Name, column.Description)
		}
	}
}

func TestABadSchemaNamesCauseAndPlace(t *testing.T) {
	inner := func(typ string) string {
		return schemaOf("a", `"int"`, "b", `["null", `+namedSchemaOf("B", "c", `"int"`, "d", typ, "e", `"int"`)+`]`, "f", `"int"`)
	}
	for _, c := range []struct {
		texts []string
		want  []string
	}{
		{[]string{""}, []string{"not JSON at line 1, column 1"}},
		{[]string{"{\r\n\"é\": 1,,}"}, []string{"not JSON at line 2, column 8"}},
		{[]string{`"int" "int"`}, []string{"not JSON at line 1, column 7"}},
		{[]string{`"strnig"`}, []string{"the Avro schema: unknown", `"strnig"`}},
		{[]string{inner(`"a.Missing"`)}, []string{"field b.d: ", `"a.Missing"`}},
		{[]string{inner(`{"type": "array"}`)}, []string{"field b.d: ", "items"}},
		{[]string{schemaOf("a", `"Empty"`, "b", `["int", "int"]`), emptyType}, []string{"field b: ", "duplicate"}},
		{[]string{`{"type": "record", "name": "R", "fields": [{"type": "int"}]}`}, []string{"field #1: ", "name"}},
		{[]string{`"int"`, emptyType, inner(`"Missing"`)}, []string{"reference 2 of", "field b.d: "}},
		{[]string{strings.Repeat(`{"type": "array", "items": `, 5000) + `"int"` + strings.Repeat("}", 5000)}, []string{"deep"}},
	} {
		_, err := Compile(c.texts[0], c.texts[1:]...)
		for _, want := range c.want {
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%.60s: got %.300v, want %q in it", c.texts[0], err, want)
			}
		}
	}
}
