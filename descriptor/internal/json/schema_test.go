package json

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/record/layout"
)

func TestEachSchemaGivesItsColumn(t *testing.T) {
	const (
		text    = `{"type":"string"}`
		integer = `{"type":"integer"}`
		instant = `{"type":"string","format":"date-time"}`
	)
	for _, c := range []struct{ schema, column, value, want string }{
		{`{"type":"boolean"}`, "BOOL", `false`, `k=false`},
		{integer, "INT64", `-9223372036854775808`, `k=-9223372036854775808`},
		{integer, "INT64", `1.0e2`, `k=100`},
		{integer, "INT64", `1.5`, `invalid-value: field k: this number cannot be stored exactly in a column of type INT64`},
		{`{"type":"integer","maximum":9223372036854776000}`, "INT64", `1`, `k=1`},
		{`{"type":"integer","maximum":18446744073709551615}`, "NUMERIC", `18446744073709551615`, `k=18446744073709551615`},
		{`{"type":["null","number","integer"]}`, "FLOAT64", `0.1`, `k=0.1`},
		{`{"type":"number","enum":[1,2]}`, "FLOAT64", `1`, `k=1`},
		{`{"type":"string","maxLength":1,"default":"d"}`, "STRING", `"not checked"`, `k="not checked"`},
		{`{"enum":["a","b",null]}`, "STRING", `null`, ``},
		{`{"const":3}`, "INT64", `3`, `k=3`},
		{`{"oneOf":[{"const":"a"},{"const":"b"}]}`, "STRING", `"a"`, `k="a"`},
		{`{"type":"string","contentEncoding":"base64"}`, "BYTES", `"aGk="`, `k=0x6869`},
		{`{"type":"string","contentEncoding":"base64"}`, "BYTES", `"?"`, `invalid-value: field k: this string cannot be stored exactly in a column of type BYTES`},

		{instant, "TIMESTAMP", `"1969-12-31T23:59:58.7500009Z"`, `k=1969-12-31T23:59:58.75Z`},
		{instant, "TIMESTAMP", `"2024-02-29 12:00:00"`, `k=2024-02-29T12:00:00Z`},
		{instant, "TIMESTAMP", `"01/02/2024"`, `weir_rescued={"k":"01/02/2024"}`},
		{`{"type":"string","format":"date"}`, "DATE", `"1969-12-31"`, `k=1969-12-31`},
		{`{"type":"string","format":"date"}`, "DATE", `"2024-02-29T12:00:00Z"`, `weir_rescued={"k":"2024-02-29T12:00:00Z"}`},
		{`{"type":"string","format":"time"}`, "TIME", `"12:30:01.5Z"`, `k=12:30:01.500000`},
		{`{"type":"string","format":"time"}`, "TIME", `"12:30:01+02:00"`, `weir_rescued={"k":"12:30:01+02:00"}`},

		{`{"oneOf":[{"type":"null"},` + instant + `]}`, "TIMESTAMP", `null`, ``},
		{`{"anyOf":[` + instant + `,` + text + `]}`, "STRING", `"soon"`, `k="soon"`},
		{`{"anyOf":[` + integer + `,{"type":"number"}]}`, "FLOAT64", `1`, `k=1`},
		{`{"anyOf":[` + integer + `,` + text + `]}`, "JSON", `"1"`, `k="1"`},
		{`{"oneOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}`, "JSON", `{"b":null}`, `k={"b":null}`},
		{`{"type":["string","integer"]}`, "JSON", `1`, `k=1`},
		{`true`, "JSON", `[1,{}]`, `k=[1,{}]`},
		{`{"type":"object"}`, "JSON", `{"a":1}`, `k={"a":1}`},
		{`{"type":"array"}`, "JSON", `[1,null]`, `k=[1,null]`},
		{`{"$ref":"http://json-schema.org/draft-07/schema#"}`, "JSON", `{}`, `k={}`},

		{`{"items":` + instant + `}`, "ARRAY<TIMESTAMP>", `["?","2024-02-29"]`, `k=[2024-02-29T00:00:00Z] weir_rescued={"k":["?","2024-02-29T00:00:00Z"]}`},
		{`{"items":{"items":` + integer + `}}`, "ARRAY<RECORD>(value ARRAY<INT64>)", `[[1,2],[]]`, `k=[(value=[1 2]) ()]`},
		{`{"prefixItems":[` + integer + `,{"type":"number"}],"items":false}`, "ARRAY<FLOAT64>", `[1,2.5]`, `k=[1 2.5]`},
		{`{"items":[` + integer + `,` + text + `]}`, "JSON", `[1,"a"]`, `k=[1,"a"]`},
		{`{"additionalProperties":` + integer + `}`, "ARRAY<RECORD>(key STRING, value INT64)", `{"b":1,"a":null}`, `k=[(key="a") (key="b" value=1)]`},
		{`{"additionalProperties":` + integer + `}`, "ARRAY<RECORD>(key STRING, value INT64)", `{"a":1,"a":2}`, `k=[(key="a" value=2)] weir_rescued={"#original":"{\"k\":{\"a\":1,\"a\":2}}"}`},
		{`{"patternProperties":{"^x":{"items":` + text + `}}}`, "ARRAY<RECORD>(key STRING, value RECORD(value ARRAY<STRING>))", `{"x":["a"]}`, `k=[(key="x" value=(value=["a"]))]`},
		{`{"properties":{"a":` + text + `}}`, "RECORD(a STRING)", `{"a":"x","b":[1],"c":null}`, `k=(a="x") weir_rescued={"k.b":[1]}`},
		{`{"properties":{"a":` + text + `}}`, "RECORD(a STRING)", `[]`, `invalid-value: field k: this JSON cannot be stored exactly in a column of type RECORD`},
		{`{"allOf":[{"properties":{"a":{"type":"number"}}},{"properties":{"a":` + integer + `,"b":` + text + `}}]}`, "RECORD(a INT64, b STRING)", `{"a":1}`, `k=(a=1)`},
		{
			`{"properties":{"a":` + text + `},"oneOf":[{"properties":{"b":` + text + `}},{"properties":{"b":` + integer + `}}],"then":{"properties":{"c":` + integer + `}}}`,
			"RECORD(a STRING, b JSON, c INT64)", `{"b":1,"c":2}`, `k=(b=1 c=2)`,
		},

		{`{"type":"integer","title":"org.apache.kafka.connect.data.Timestamp","connect.type":"int64"}`, "TIMESTAMP", `1700000000123`, `k=2023-11-14T22:13:20.123Z`},
		{`{"type":"number","title":"org.apache.kafka.connect.data.Decimal","connect.type":"bytes","connect.parameters":{"scale":"2"}}`, "BIGNUMERIC", `0.10`, `k=0.1`},
		{`{"properties":{"a":{"connect.index":1},"b":{"connect.index":0}}}`, "RECORD(b JSON, a JSON)", `{}`, `k=()`},
	} {
		s := withSchema(t, `{"type":"object","properties":{"k":`+c.schema+`}}`)
		s.expectSchema(t, "k "+c.column)
		s.expect(t, `{"k":`+c.value+`}`, c.want)
	}
}

func TestANumberReachesAnExactColumnWithEveryDigit(t *testing.T) {
	d := withSchema(t, `{"properties":{"n":{"type":"number"}}}`).decoder
	s := bind(t, d, nil, layout.Policy{Types: map[string]layout.Type{"n": layout.Numeric}})
	s.expect(t, `{"n":1234567890123456.7891}`, `n=1234567890123456.7891`)
	s.expect(t, `{"n":1234567890123456.7}`, `n=1234567890123456.7`)
}

func TestRecursionBecomesJSON(t *testing.T) {
	s := withSchema(t, `{"title":"Node","properties":{"label":{"type":"string"},"next":{"description":"d","oneOf":[{"type":"null"},{"$ref":"#"}]}}}`)
	s.expectSchema(t, "label STRING, next JSON")
	s.expect(t, `{"label":"a","next":{"label":"b","next":{"label":"c"}}}`, `label="a" next={"label":"b","next":{"label":"c"}}`)

	for schema, want := range map[string]string{
		`{"$ref":"#"}`: "value JSON",
		`{"anyOf":[{"$ref":"#"},{"type":"string"}]}`: "value JSON",
		`{"type":"array","items":{"$ref":"#"}}`:      "value ARRAY<RECORD>(value ARRAY<JSON>)",
		`{"additionalProperties":{"$ref":"#"}}`:      "value ARRAY<RECORD>(key STRING, value RECORD(value ARRAY<JSON>))",
	} {
		withSchema(t, schema).expectSchema(t, want)
	}
}

func TestAnObjectThatAllowsNoKeysIsAFlag(t *testing.T) {
	s := withSchema(t, `{"properties":{"none":{"type":"object","additionalProperties":false}}}`)
	s.expectSchema(t, "none BOOL")
	s.expect(t, `{"none":{}}`, `none=true`)
}

func TestRoots(t *testing.T) {
	withSchema(t, `{"type":"array","items":{"type":"integer"}}`).expect(t, `[1]`, `value=[1]`)
	withSchema(t, `{}`).expect(t, `{"a":1}`, `value={"a":1}`)
	withSchema(t, `{"properties":{"a":{}}}`).expect(t, `[1]`, `invalid-value: the record is not a JSON object, as its schema says it is`)
}

func TestTitlesAndDescriptions(t *testing.T) {
	s := withSchema(t, `{"title":"shop.Order","$ref":"#/$defs/o","$defs":{"id":{"type":"string","description":"An id."},
		"o":{"properties":{"a":{"$ref":"#/$defs/id"},"b":{"$ref":"#/$defs/id","description":"The buyer."}}}}}`)
	got := []string{s.decoder.Type().Name, s.Binding.Columns[0].Description, s.Binding.Columns[1].Description}
	if want := []string{"shop.Order", "An id.", "The buyer."}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAsJSONChangesOnlyItsPath(t *testing.T) {
	d, err := CompileSchema(`{"$defs":{"p":{"properties":{"x":{"type":"integer"}}}},"properties":{
		"a":{"$ref":"#/$defs/p"},"b":{"$ref":"#/$defs/p"},"c":{"items":{"$ref":"#/$defs/p"}},"d":{"items":{"$ref":"#/$defs/p"}},
		"m":{"additionalProperties":{"$ref":"#/$defs/p"}}}}`, nil, Options{AsJSON: []string{"a.x", "c.x", "d", "m.value.x", "absent"}})
	if err != nil {
		t.Fatal(err)
	}
	bind(t, d, nil, layout.Policy{}).expectSchema(t,
		"a RECORD(x JSON), b RECORD(x INT64), c ARRAY<RECORD>(x JSON), d JSON, m ARRAY<RECORD>(key STRING, value RECORD(x JSON))")
}

func TestReferences(t *testing.T) {
	const schema = `{"$id":"https://example.com/s/order.json","examples":[{"$ref":"data.json"}],
		"definitions":{"a/b c":{"type":"boolean"},"n":{"$anchor":"n","type":"number"},"e":{"$id":"inner.json","type":"string"}},
		"properties":{
			"escaped":{"$ref":"#/definitions/a~1b%20c"},"anchor":{"$ref":"order.json#n"},"embedded":{"$ref":"inner.json"},
			"default":{"$ref":"common/money.json#/$defs/m"},"again":{"$ref":"common/money.json#/$defs/cents"},"$ref":{"$ref":"urn:day"}}}`
	if got, err := ExternalRefs(schema); err != nil || !slices.Equal(got, []string{"common/money.json", "urn:day"}) {
		t.Errorf("external: %q, %v", got, err)
	}
	for _, sibling := range []string{"unit.json", "common/unit.json", "https://example.com/s/common/unit.json"} {
		d, err := CompileSchema(schema, map[string]string{
			"common/money.json": `{"$defs":{"cents":{"type":"integer"},"m":{"properties":{"n":{"$ref":"#/$defs/cents"},"unit":{"$ref":"unit.json"}}}}}`,
			sibling:             `{"enum":["EUR"]}`,
			"urn:day":           `{"type":"string","format":"date"}`,
		}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		bind(t, d, nil, layout.Policy{}).expectSchema(t,
			"escaped BOOL, anchor FLOAT64, embedded STRING, default RECORD(n INT64, unit STRING), again INT64, _ref DATE")
	}
}

func TestAMistakeInASchemaIsLocated(t *testing.T) {
	// Each level offers two ways to add to the allOf, so the combinations double.
	var levels []string
	for i := range 40 {
		next := fmt.Sprintf(`{"$ref":"#/$defs/%d"}`, (i+1)%40)
		if i == 0 {
			next = `{"$ref":"#/$defs/0"}`
			levels = append(levels, `"0":{"properties":{"a":{"allOf":[`+next+`,{"$ref":"#/$defs/1"}]},"b":`+next+`}}`)
			continue
		}
		levels = append(levels, fmt.Sprintf(`"%d":{"properties":{"a":%s,"b":%s}}`, i, next, next))
	}
	for schema, want := range map[string]string{
		"":                                       "the schema is not valid JSON: line 1: it is empty",
		"{\r\n\"a\":1\r\n\"b\":2}":               "the schema is not valid JSON: line 3: ",
		`{} {}`:                                  "the schema is not valid JSON: line 1: more text follows it",
		strings.Repeat("[", 2000):                "the schema is not valid JSON: line 1: it nests more than 1000 levels deep",
		`{"properties":{"a":"string"}}`:          "at #/properties/a: a schema must be an object, true or false",
		`{"properties":{"a/b":{"type":"int"}}}`:  "at #/properties/a~1b/type: the type must be null, ",
		`{"properties":{"a":{"$ref":"#/nope"}}}`: `at #/properties/a/$ref: "#/nope" points at nothing`,
		`{"items":{"$ref":"other.json#/a"}}`:     `at #/items/$ref: the schema "other.json" is missing; `,
		`{"$ref":"#/$defs/0","$defs":{` + strings.Join(levels, ",") + `}}`: "the schema has more than 500000 parts",
	} {
		if _, err := CompileSchema(schema, nil, Options{}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.60s\n got %v\nwant %s", schema, err, want)
		}
	}
}
