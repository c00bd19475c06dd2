package json

import (
	"testing"

	"github.com/weir/weir/internal/record/layout"
)

func withConnect(t testing.TB, schema string) *subject {
	t.Helper()
	d, err := CompileConnect([]byte(schema), Options{})
	if err != nil {
		t.Fatal(err)
	}
	return bind(t, d, nil, layout.Policy{})
}

func TestEachConnectTypeGivesItsColumn(t *testing.T) {
	const (
		money   = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"4","connect.decimal.precision":"20"}`
		micros  = `"type":"int64","name":"io.debezium.time.MicroTimestamp"`
		byCount = `"type":"map","keys":{"type":"int32"},"values":{"type":"string"}`
		entries = "ARRAY<RECORD>(key INT64, value STRING)"
	)
	for _, c := range []struct{ schema, column, value, want string }{
		{`"type":"int8","optional":true,"default":5`, "INT64", `null`, ``},
		{`"type":"boolean"`, "BOOL", `false`, `k=false`},
		{`"type":"float"`, "FLOAT64", `1.1`, `k=1.1`},
		{`"type":"double"`, "FLOAT64", `"Infinity"`, `k=+Inf`},
		{`"type":"bytes"`, "BYTES", `"AP8="`, `k=0x00ff`},
		{`"type":"string","name":"com.acme.Unheard"`, "STRING", `"a"`, `k="a"`},
		{micros, "TIMESTAMP", `-1250000`, `k=1969-12-31T23:59:58.75Z`},
		{micros, "TIMESTAMP", `1e6`, `k=1970-01-01T00:00:01Z`},
		{micros, "TIMESTAMP", `0.5`, `weir_rescued={"k":"0.5"}`},
		{micros, "TIMESTAMP", `9000000000000000000`, `weir_rescued={"k":"287168-08-24T16:00:00Z"}`},
		{`"type":"int32","name":"org.apache.kafka.connect.data.Date"`, "DATE", `19782`, `k=2024-02-29`},
		{`"type":"string","name":"io.debezium.time.ZonedTimestamp"`, "TIMESTAMP", `"2024-02-29T13:00:00+01:00"`, `k=2024-02-29T12:00:00Z`},
		{`"type":"string","name":"io.debezium.data.Json"`, "JSON", `"{\"a\": 1}"`, `k={"a":1}`},
		{money, "NUMERIC", `"AKtUqYzrHwrT"`, `k=1234567890123456.7891`},
		{money, "NUMERIC", `1234567890123456.7891`, `k=1234567890123456.7891`},
		{money, "NUMERIC", `-0.5`, `k=-0.5`},
		{money, "NUMERIC", `12`, `k=12`},
		{
			`"type":"struct","name":"io.debezium.data.VariableScaleDecimal","fields":[{"field":"scale","type":"int32"},{"field":"value","type":"bytes"}]`,
			"BIGNUMERIC", `{"value":"/w==","scale":2}`, `k=-0.01`,
		},
		{`"type":"array","items":{` + micros + `}`, "ARRAY<TIMESTAMP>", `[0,1]`, `k=[1970-01-01T00:00:00Z 1970-01-01T00:00:00.000001Z]`},
		{`"type":"map","keys":{"type":"string"},"values":{"type":"int32"}`, "ARRAY<RECORD>(key STRING, value INT64)", `{"b":1,"a":2}`, `k=[(key="a" value=2) (key="b" value=1)]`},
		{byCount, entries, `[[10,"a"],[-2,"b"]]`, `k=[(key=-2 value="b") (key=10 value="a")]`},
		{byCount, entries, `[[1,"a"],[1,"b"]]`, `k=[(key=1 value="b")] weir_rescued={"#original":"{\"k\":[[1,\"a\"],[1,\"b\"]]}"}`},
		{byCount, entries, `[[1,"a",2]]`, `invalid-value: field k: an entry of the map is not an array of a key and a value`},
		{byCount, entries, `[[1]]`, `invalid-value: field k: an entry of the map is not an array of a key and a value`},
		{
			`"type":"map","keys":{"type":"struct","fields":[{"field":"x","type":"int8"}]},"values":{"type":"int8"}`,
			"ARRAY<RECORD>(key RECORD(x INT64), value INT64)", `[[{"x":2,"y":0},3]]`, `k=[(key=(x=2) value=3)] weir_rescued={"k[0][0].y":0}`,
		},
	} {
		s := withConnect(t, `{"type":"struct","fields":[{"field":"k",`+c.schema+`}]}`)
		s.expectSchema(t, "k "+c.column)
		s.expect(t, `{"k":`+c.value+`}`, c.want)
	}
}

func TestConnectRootsNamesAndDocs(t *testing.T) {
	withConnect(t, `{"type":"string"}`).expect(t, `"a"`, `value="a"`)
	s := withConnect(t, `{"type":"struct","name":"db.Envelope","fields":[{"field":"op","type":"string","doc":"What happened."}]}`)
	name := s.decoder.Type().Name
	doc := s.Binding.Columns[0].Description
	if name != "db.Envelope" || doc != "What happened." {
		t.Errorf("name %q, description %q", name, doc)
	}
}

func TestAMistakeInAConnectSchemaIsLocated(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"struct"}`:                                                                    `at #: the struct has no list of "fields"`,
		`{"type":"map","keys":{"type":"string"}}`:                                              `at #: the map has no "values"`,
		`{"type":"array","items":{"type":"long"}}`:                                             `at #/items: "type" is not one of Connect's types`,
		`{"type":"struct","fields":[{"name":"a"}]}`:                                            `at #/fields/0: the field has no name under "field"`,
		`{"type":"struct","fields":[{"field":"a","type":"int8"},{"field":"a","type":"int8"}]}`: `at #/fields/1: an earlier field has the same name`,
	} {
		if _, err := CompileConnect([]byte(schema), Options{}); err == nil || err.Error() != want {
			t.Errorf("%s\n got %v\nwant %s", schema, err, want)
		}
	}
}

var envelopes = map[string][]string{
	`{"schema":{"type":"struct","fields":[]},"payload":{"a":"}\"]"}}`:           {`{"type":"struct","fields":[]}`, `{"a":"}\"]"}`},
	"\uFEFF{ \"payload\" : 1 ,\r\n\"schema\" : { \"type\" : \"int8\" } }\n":     {`{ "type" : "int8" }`, `1`},
	`{"schema":{"items":{"type":"int8"},"type":"array"},"payload":null}`:        {`{"items":{"type":"int8"},"type":"array"}`, `null`},
	`{"schema":null,"payload":[1]}`:                                             {``, `[1]`},
	`{"id":1,"schema":null,"payload":1}`:                                        nil,
	`{"schema":null,"payload":1,"id":1}`:                                        nil,
	`{"schema":null,"schema":null}`:                                             nil,
	`{"schema":null,"payload":}`:                                                nil,
	`{"schema":null,"payload":1} x`:                                             nil,
	`{"schema":null,"payload":{"a":1}`:                                          nil,
	`{"payload":1}`:                                                             nil,
	`{"schema":"iglu:com.acme/click/1-0-0","payload":{}}`:                       nil,
	`{"schema":{"type":"object","properties":{}},"payload":{}}`:                 nil,
	`{"schema":{"type":"record","fields":[]},"payload":{}}`:                     nil,
	`{"schema":{"type":"struct"},"payload":{}}`:                                 nil,
	`{"schema":{"name":"public","owner":{"type":"string"}},"payload":"a note"}`: nil,
}

func TestSplitEnvelope(t *testing.T) {
	for record, want := range envelopes {
		body := []byte(record)
		schema, payload, ok := SplitEnvelope(body)
		if ok != (want != nil) || ok && (string(schema) != want[0] || (schema == nil) != (want[0] == "") || string(payload) != want[1]) {
			t.Errorf("%s: got %s, %s, %t", record, schema, payload, ok)
		}
		if allocations := testing.AllocsPerRun(5, func() { SplitEnvelope(body) }); allocations != 0 {
			t.Errorf("%s: %v allocations", record, allocations)
		}
	}
}
