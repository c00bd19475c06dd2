package avro

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"
)

const (
	uuidType     = `{"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"}`
	durationType = `{"type": "fixed", "name": "D", "size": 12, "logicalType": "duration"}`
	suitType     = `{"type": "enum", "name": "Suit", "symbols": ["HEARTS", "CLUBS"]}`
	emptyType    = `{"type": "record", "name": "Empty", "fields": []}`
	variableType = `{"type": "record", "name": "V", "connect.name": "io.debezium.data.VariableScaleDecimal",
		"fields": [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}]}`
	absent = ""
)

func decimalOf(precision, scale int) string {
	return fmt.Sprintf(`{"type": "bytes", "logicalType": "decimal", "precision": %d, "scale": %d}`, precision, scale)
}

func unscaled(digits string) []byte {
	n, _ := new(big.Int).SetString(digits, 10)
	return append([]byte{0}, n.Bytes()...)
}

// A valueCase is a field's type, its column, its bytes and the value that lands.
type valueCase struct {
	typ, column string
	record      []byte
	want        string
}

func checkValues(t *testing.T, cases []valueCase) {
	for _, c := range cases {
		t.Run("", func(t *testing.T) {
			t.Log(c.typ)
			// The field after it shows that the value took up the right bytes.
			row := "[v:" + c.want + " z:7]"
			if c.want == absent {
				row = "[z:7]"
			}
			compile(t, schemaOf("v", c.typ, "z", `"int"`)).expect(t, "v "+c.column+", z INT64", append(c.record, wire(7)...), row)
		})
	}
}

func TestPlainTypes(t *testing.T) {
	checkValues(t, []valueCase{
		{`"null"`, "JSON", nil, absent},
		{`"boolean"`, "BOOL", wire(raw("\x01")), "true"},
		{`"int"`, "INT64", wire(math.MinInt32), "-2147483648"},
		{`"long"`, "INT64", wire(math.MinInt64), "-9223372036854775808"},
		{`"long"`, "INT64", wire(math.MaxInt64), "9223372036854775807"},
		{`"float"`, "FLOAT64", wire(float32(0.1)), "0.10000000149011612"},
		{`"double"`, "FLOAT64", wire(0.1), "0.1"},
		{`"string"`, "STRING", wire("Zoë"), "Zoë"},
		{`"bytes"`, "BYTES", wire("\xff\x00"), "[255 0]"},
		{`{"type": "fixed", "name": "F", "size": 2}`, "BYTES", wire(raw("\xff\x00")), "[255 0]"},
		{`{"type": "fixed", "name": "F", "size": 0}`, "BYTES", nil, "[]"},
		{suitType, "STRING", wire(1), "CLUBS"},
		{`{"type": "error", "name": "E", "fields": [{"name": "code", "type": "int"}]}`, "RECORD(code INT64)", wire(4), "[code:4]"},
	})
}

func TestEachKindOfTimeKeepsItsValueEvenBefore1970(t *testing.T) {
	checkValues(t, []valueCase{
		{logical("long", "timestamp-micros"), "TIMESTAMP", wire(-1_250_000), "1969-12-31T23:59:58.75Z"},
		{connectNamed("long", "io.debezium.time.MicroTimestamp"), "TIMESTAMP", wire(-1_250_000), "1969-12-31T23:59:58.75Z"},
		{logical("long", "timestamp-millis"), "TIMESTAMP", wire(-1250), "1969-12-31T23:59:58.75Z"},
		{logical("long", "timestamp-nanos"), "TIMESTAMP", wire(-1), "1969-12-31T23:59:59.999999Z"},
		{logical("long", "local-timestamp-millis"), "DATETIME", wire(-1250), "1969-12-31T23:59:58.750000"},
		{logical("long", "local-timestamp-micros"), "DATETIME", wire(-1250), "1969-12-31T23:59:59.998750"},
		{logical("long", "local-timestamp-nanos"), "DATETIME", wire(-1250), "1969-12-31T23:59:59.999998"},
		{logical("int", "date"), "DATE", wire(-1), "1969-12-31"},
		{logical("int", "time-millis"), "TIME", wire(86_399_999), "23:59:59.999000"},
		{logical("long", "time-micros"), "TIME", wire(1), "00:00:00.000001"},
		{connectNamed("int", "org.apache.kafka.connect.data.Date"), "DATE", wire(1), "1970-01-02"},
		{connectNamed("string", "io.debezium.time.ZonedTimestamp"), "TIMESTAMP", wire("1970-01-01T00:00:00+01:00"), "1969-12-31T23:00:00Z"},
		{durationType, "RECORD(months INT64, days INT64, milliseconds INT64)",
			wire(raw("\x01\x00\x00\x00\x00\x00\x00\x00\xff\xff\xff\xff")), "[days:0 milliseconds:4294967295 months:1]"},
	})
}

func TestDecimalsAreExact(t *testing.T) {
	const connectDecimal = `{"type": "bytes", "connect.name": "org.apache.kafka.connect.data.Decimal", %s}`
	checkValues(t, []valueCase{
		{decimalOf(20, 4), "NUMERIC", wire(unscaled("12345678901234567891")), "1234567890123456.7891"},
		{decimalOf(38, 9), "NUMERIC", wire(unscaled(strings.Repeat("9", 38))), strings.Repeat("9", 29) + ".999999999"},
		{decimalOf(30, 0), "BIGNUMERIC", wire(unscaled(strings.Repeat("9", 30))), strings.Repeat("9", 30)},
		{decimalOf(10, 10), "BIGNUMERIC", wire("\xff"), "-0.0000000001"},
		{`{"type": "bytes", "logicalType": "decimal", "precision": 3}`, "NUMERIC", wire("\x80"), "-128"},
		{`{"type": "fixed", "name": "F", "size": 2, "logicalType": "decimal", "precision": 4, "scale": 2}`, "NUMERIC", wire(raw("\xff\x83")), "-1.25"},
		{logical("bytes", "big-decimal"), "BIGNUMERIC", wire(wire("\xff\x83", 30)), "-0.000000000000000000000000000125"},
		{logical("bytes", "big-decimal"), "BIGNUMERIC", wire(wire("\x05", -3)), "5000"},
		{fmt.Sprintf(connectDecimal, `"connect.parameters": {"scale": "2"}`), "BIGNUMERIC", wire("\x7d"), "1.25"},
		// Avro's own decimal is invalid with this scale, which databases allow.
		{fmt.Sprintf(connectDecimal, `"connect.parameters": {"scale": "-2", "connect.decimal.precision": "5"},
			"logicalType": "decimal", "precision": 5, "scale": -2`), "NUMERIC", wire("\x7d"), "12500"},
		{variableType, "BIGNUMERIC", wire(3, "\x7d"), "0.125"},
		{arrayOf(variableType), "ARRAY<BIGNUMERIC>", wire(2, 3, "\x7d", 0, "\x01", 0), "[0.125 1]"},
	})
}

func TestInfinitiesAndNaNAreThemselves(t *testing.T) {
	checkValues(t, []valueCase{
		{`"double"`, "FLOAT64", wire(math.Inf(1)), "+Inf"},
		{`"double"`, "FLOAT64", wire(math.NaN()), "NaN"},
		{`"float"`, "FLOAT64", wire(float32(math.Inf(-1))), "-Inf"},
	})
}

func TestZeroIsNotNull(t *testing.T) {
	checkValues(t, []valueCase{
		{`["null", "int"]`, "INT64", wire(1, 0), "0"},
		{`["null", "int"]`, "INT64", wire(0), absent},
		{`["boolean", "null"]`, "BOOL", wire(0, raw("\x00")), "false"},
		{`["boolean", "null"]`, "BOOL", wire(1), absent},
		{`["null", "bytes"]`, "BYTES", wire(1, ""), "[]"},
		{`["null", "int"]`, "INT64", wire(raw("\x82\x00"), 5), "5"}, // an index longer than it need be
		{`["int"]`, "INT64", wire(0, 0), "0"},
		{`["null"]`, "JSON", wire(0), absent},
	})
}

func TestOtherLogicalTypes(t *testing.T) {
	checkValues(t, []valueCase{
		{uuidType, "STRING", wire(raw("\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff")), "00112233-4455-6677-8899-aabbccddeeff"},
		{logical("string", "uuid"), "STRING", wire("As-Written"), "As-Written"},
		{connectNamed("string", "io.debezium.data.Json"), "JSON", wire(`{"a": 1}`), `{"a":1}`},
		{`"long", "logicalType": "timestamp-millis"`, "TIMESTAMP", wire(1000), "1970-01-01T00:00:01Z"},
		{`["null", "int"], "logicalType": "date"`, "DATE", wire(1, 0), "1970-01-01"},
		{logical("long", "timestamp-micros") + `, "logicalType": "timestamp-millis"`, "TIMESTAMP", wire(1000), "1970-01-01T00:00:00.001Z"},
	})
}

func TestAnInvalidLogicalTypeLeavesTheUnderlyingOne(t *testing.T) {
	checkValues(t, []valueCase{
		{logical("long", "fortnights"), "INT64", wire(3), "3"},
		{logical("long", "date"), "INT64", wire(3), "3"},
		{logical("int", "timestamp-millis"), "INT64", wire(3), "3"},
		{logical("string", "decimal"), "STRING", wire("1.5"), "1.5"},
		{logical("bytes", "decimal"), "BYTES", wire("\x01"), "[1]"},
		{`{"type": "long", "logicalType": 5}`, "INT64", wire(3), "3"},
		{decimalOf(2, 3), "BYTES", wire("\x01"), "[1]"},
		{decimalOf(2, -1), "BYTES", wire("\x01"), "[1]"},
		{`{"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": "2"}`, "BYTES", wire("\x01"), "[1]"},
		{`{"type": "fixed", "name": "F", "size": 1, "logicalType": "decimal", "precision": 3}`, "BYTES", wire(raw("\x01")), "[1]"},
		{`{"type": "fixed", "name": "F", "size": 1, "logicalType": "uuid"}`, "BYTES", wire(raw("\x01")), "[1]"},
		{`{"type": "fixed", "name": "F", "size": 1, "logicalType": "duration"}`, "BYTES", wire(raw("\x01")), "[1]"},
		{connectNamed("string", "io.debezium.time.Date"), "STRING", wire("x"), "x"},
	})
}

func TestArraysAndMaps(t *testing.T) {
	const ints, entries = "ARRAY<INT64>", "ARRAY<RECORD>(key STRING, value INT64)"
	checkValues(t, []valueCase{
		{arrayOf(`"int"`), ints, wire(0), absent},
		{arrayOf(`"int"`), ints, wire(2, 1, 2, -2, 2, 3, 4, 1, 5, 0), "[1 2 3 4 5]"},
		{`["null", ` + arrayOf(`"int"`) + `]`, ints, wire(0), absent},
		{`["null", ` + arrayOf(`"int"`) + `]`, ints, wire(1, 1, 9, 0), "[9]"},
		{`[` + mapOf(`"int"`) + `, "null"]`, entries, wire(1), absent},
		{mapOf(`"int"`), entries, wire(2, "b", 1, "a", 2, -1, 3, "b", 3, 0), "[[key:a value:2] [key:b value:3]]"},
		{mapOf(`["null", "int"]`), entries, wire(1, "a", 0, 0), "[[key:a]]"},
		{arrayOf(arrayOf(`"int"`)), "ARRAY<RECORD>(value ARRAY<INT64>)", wire(2, 1, 5, 0, 0, 0), "[[value:[5]] []]"},
		{arrayOf(`["null", ` + arrayOf(`"int"`) + `]`), "ARRAY<RECORD>(value ARRAY<INT64>)", wire(2, 0, 1, 1, 5, 0, 0), "[[] [value:[5]]]"},
		{mapOf(arrayOf(`"int"`)), "ARRAY<RECORD>(key STRING, value RECORD(value ARRAY<INT64>))", wire(1, "a", 1, 5, 0, 0), "[[key:a value:[value:[5]]]]"},
		{arrayOf(`"null"`), "ARRAY<JSON>", wire(2, 0), "[null null]"},
	})
}

func TestAnArrayWithANullIsAlsoRescuedWhole(t *testing.T) {
	compile(t, schemaOf("v", arrayOf(`["null", "int"]`))).
		expect(t, "v ARRAY<INT64>", wire(3, 1, 4, 0, 1, 5, 0), `[v:[4 5] weir_rescued:{"v":[4,null,5]}]`)
}

func TestAUnionOfSeveralTypesHasAFieldPerBranch(t *testing.T) {
	union := `["string", "null", ` + logical("int", "date") + `, ` + arrayOf(`"long"`) + `, ` + namedSchemaOf("com.acme.Card", "last4", `"int"`) + `]`
	const column = "RECORD(string STRING, int DATE, array ARRAY<INT64>, com_acme_Card RECORD(last4 INT64))"
	checkValues(t, []valueCase{
		{union, column, wire(0, "x"), "[string:x]"},
		{union, column, wire(1), absent},
		{union, column, wire(2, 0), "[int:1970-01-01]"},
		{union, column, wire(3, 1, 5, 0), "[array:[5]]"},
		{union, column, wire(3, 0), "[]"},
		{union, column, wire(4, 1234), "[com_acme_Card:[last4:1234]]"},
		{`[` + namedSchemaOf("a.b_c") + `, ` + namedSchemaOf("a_b.c") + `]`, "RECORD(a_b_c BOOL, a_b_c_65f19094 BOOL)", wire(1), "[a_b_c_65f19094:true]"},
	})
}

func TestARecordWithoutFieldsIsAFlag(t *testing.T) {
	checkValues(t, []valueCase{
		{emptyType, "BOOL", nil, "true"},
		{`["null", ` + emptyType + `]`, "BOOL", wire(0), absent},
		{`["int", ` + emptyType + `]`, "RECORD(int INT64, Empty BOOL)", wire(1), "[Empty:true]"},
		{arrayOf(emptyType), "ARRAY<BOOL>", wire(2, 0), "[true true]"},
	})
	compile(t, emptyType).expect(t, "", nil, "[]")
}
