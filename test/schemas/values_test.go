package schemas

import (
	"fmt"
	"strings"
	"testing"
)

// landing is one value, in a field called v, and what becomes of it.
type landing struct {
	name   string
	format format
	kind   kind
	sent   string
	// existing is the type of an operator's column, and keys is more YAML for the output.
	existing, keys string
	column, stored string
}

func checkLandings(t *testing.T, landings []landing) {
	t.Parallel()
	for _, c := range landings {
		t.Run(strings.TrimSpace(c.format.name+" "+c.name), func(t *testing.T) {
			w := newWorld(t)
			if c.existing != "" {
				w.createTable("events", "v "+c.existing)
			}
			w.produce(c.format, event(c.kind.called("v")), `{"v":`+c.sent+`}`)
			w.drain(events(c.format, "", c.keys))
			w.expectLetters()
			w.expectColumns("events", "v "+c.column)
			w.expectRows("events", `{"v":`+c.stored+`}`)
		})
	}
}

func avroLogical(on, name string) kind {
	return kind{avro: fmt.Sprintf(`{"type":%q,"logicalType":%q}`, on, name)}
}

// connectLong is a count with one of Connect's names, in each format that its converters write.
func connectLong(name string) kind {
	return kind{avro: fmt.Sprintf(`{"type":"long","connect.name":%q}`, name), connect: fmt.Sprintf(`"type":"int64","name":%q`, name)}
}

var instant = kind{
	"google.protobuf.Timestamp", avroLogical("long", "timestamp-micros").avro,
	`"type":"string","format":"date-time"`, `"type":"string","name":"io.debezium.time.ZonedTimestamp"`,
}

func TestTimesBeforeTheEpochKeepTheirFraction(t *testing.T) {
	const spelled, stored = `"1969-12-31T23:59:58.750Z"`, `"1969-12-31T23:59:58.750000Z"`
	landings := []landing{
		{name: "micros", format: avro, kind: instant, sent: "-1250000"},
		{name: "millis", format: avro, kind: avroLogical("long", "timestamp-millis"), sent: "-1250"},
		{name: "nanos are floored", format: avro, kind: avroLogical("long", "timestamp-nanos"), sent: "-1249999001"},
		{name: "Debezium", format: avro, kind: connectLong("io.debezium.time.MicroTimestamp"), sent: "-1250000"},
		{name: "Debezium", format: connect, kind: connectLong("io.debezium.time.MicroTimestamp"), sent: "-1250000"},
		{name: "nanos are floored", format: connect, kind: connectLong("io.debezium.time.NanoTimestamp"), sent: "-1249999001"},
		{name: "millis", format: connect, kind: connectLong("org.apache.kafka.connect.data.Timestamp"), sent: "-1250"},
		{format: protobuf, kind: instant, sent: spelled},
		{name: "nanos are floored", format: protobuf, kind: instant, sent: `"1969-12-31T23:59:58.750000999Z"`},
		{format: jsonSchema, kind: instant, sent: `"1970-01-01T00:59:58.75+01:00"`},
		{name: "text", format: schemaless, sent: spelled},
		{name: "fractional seconds", format: schemaless, sent: "-1.25", existing: "TIMESTAMP", keys: "columns: {time_unit: s}"},
	}
	for i := range landings {
		landings[i].column = "TIMESTAMP"
		landings[i].stored = stored
	}
	checkLandings(t, append(landings,
		landing{name: "local", format: avro, kind: avroLogical("long", "local-timestamp-micros"), sent: "-1250000", column: "DATETIME", stored: `"1969-12-31T23:59:58.750000"`},
		landing{name: "date", format: avro, kind: avroLogical("int", "date"), sent: "-1", column: "DATE", stored: `"1969-12-31"`},
	))
}

func TestANumericTimeHasTheUnitThatIsSet(t *testing.T) {
	const stored = `"2023-11-14T22:13:20.123000Z"`
	var landings []landing
	for _, f := range everyFormat {
		landings = append(landings, landing{"ms", f, integer, "1700000000123", "TIMESTAMP", "columns: {time_unit: ms}", "TIMESTAMP", stored})
	}
	checkLandings(t, append(landings,
		landing{"s", schemaless, kind{}, "1700000000.123", "TIMESTAMP", "columns: {time_unit: s}", "TIMESTAMP", stored},
		landing{"us", jsonSchema, integer, "1700000000123000", "TIMESTAMP", "columns: {time_unit: us}", "TIMESTAMP", stored},
		landing{"ns to a new column", protobuf, integer, "1700000000123000999", "", "columns: {time_unit: ns, types: {v: TIMESTAMP}}", "TIMESTAMP", stored},
	))
}

func TestANumberThatFitsNoDateIsKeptAndNamed(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.createTable("events", "id INTEGER", "at TIMESTAMP")
		w.produce(f, event(id, integer.called("at")), `{"id":1,"at":1700000000}`, `{"id":2,"at":1700000000123}`)
		w.drain(events(f, "", "columns: {time_unit: s}"))
		good := `{"id":1,"at":"2023-11-14T22:13:20.000000Z"}`
		if f == schemaless {
			w.expectRows("events", good, `{"id":2,"weir_rescued":{"at":1700000000123}}`)
			w.expectLetters()
		} else {
			w.expectRows("events", good)
			w.expectLetters("invalid-value: field at")
		}
	})
}

func TestTheUnitIsNeverGuessed(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.createTable("events", "at TIMESTAMP")
		w.produce(f, event(integer.called("at")), `{"at":1700000000123}`)
		p := w.start(events(f, "", ""))
		if f == schemaless {
			w.catchUp()
			w.expectRows("events", `{"weir_rescued":{"at":1700000000123}}`)
		} else {
			w.expectMentions(w.awaitTrouble(p).Error(), "field at (integer)", "TIMESTAMP", "columns.time_unit")
			w.expectRows("events")
		}
	})
}

func TestDecimalsKeepEveryDigit(t *testing.T) {
	const digits, unscaled = "1234567890123456.7891", `"AKtUqYzrHwrT"`
	avroDecimal := func(precision, scale int) kind {
		return kind{avro: fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale)}
	}
	connectDecimal := func(precision int) kind {
		return kind{connect: fmt.Sprintf(`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"4","connect.decimal.precision":"%d"}`, precision)}
	}
	const widest, finest = "-99999999999999999999999999999.999999999", "0.0000000001"
	quoted := `"` + digits + `"`
	checkLandings(t, []landing{
		{format: avro, kind: avroDecimal(20, 4), sent: quoted, column: "NUMERIC", stored: quoted},
		{name: "fixed", format: avro, kind: kind{avro: `{"type":"fixed","name":"D","size":12,"logicalType":"decimal","precision":20,"scale":4}`}, sent: quoted, column: "NUMERIC", stored: quoted},
		{name: "29 whole digits and 9 decimals", format: avro, kind: avroDecimal(38, 9), sent: widest, column: "NUMERIC", stored: `"` + widest + `"`},
		{name: "30 whole digits", format: avro, kind: avroDecimal(34, 4), sent: quoted, column: "BIGNUMERIC", stored: quoted},
		{name: "10 decimals", format: avro, kind: avroDecimal(20, 10), sent: finest, column: "BIGNUMERIC", stored: `"` + finest + `"`},
		{name: "base64", format: connect, kind: connectDecimal(20), sent: unscaled, column: "NUMERIC", stored: quoted},
		{name: "number", format: connect, kind: connectDecimal(20), sent: digits, column: "NUMERIC", stored: quoted},
		{name: "30 whole digits", format: connect, kind: connectDecimal(34), sent: unscaled, column: "BIGNUMERIC", stored: quoted},
		{name: "undeclared", format: protobuf, kind: kind{protobuf: "confluent.type.Decimal"}, sent: `{"value":` + unscaled + `,"scale":4}`, column: "BIGNUMERIC", stored: quoted},
		{name: "uint64", format: protobuf, kind: kind{protobuf: "uint64"}, sent: `"18446744073709551615"`, column: "NUMERIC", stored: `"18446744073709551615"`},
		{format: jsonSchema, kind: double, sent: digits, keys: "columns: {types: {v: NUMERIC}}", column: "NUMERIC", stored: quoted},
		{format: schemaless, sent: digits, existing: "NUMERIC", column: "NUMERIC", stored: quoted},
		{name: "past a float's integers", format: schemaless, sent: "9007199254740993", column: "INTEGER", stored: "9007199254740993"},
	})
}

func TestInfinitiesAndNaNAreStoredAsThemselves(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		if f == schemaless {
			w.createTable("events", "v FLOAT") // JSON can only spell them as text, which says nothing of their type
		}
		lines := []string{`{"v":1.5}`, `{"v":"Infinity"}`, `{"v":2.5}`, `{"v":"-Infinity"}`, `{"v":"NaN"}`}
		w.produce(f, event(required(double.called("v"))), lines...)
		w.drain(events(f, "", ""))
		w.expectColumns("events", "v FLOAT")
		w.expectRows("events", lines...)
		w.expectLetters()
	})
}

func TestZeroIsNotNull(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		plain := []field{required(integer.called("age")), required(boolean.called("active")), required(text.called("name")), required(double.called("score"))}
		const zeros = `"age":0,"active":false,"name":"","score":0`
		lines := []string{`{` + zeros + `}`, `{` + zeros + `,"tracked":0,"inner":{` + zeros + `}}`}
		root := event(append(plain, integer.called("tracked"), record("inner", plain...))...)
		if f == protobuf && len(w.bare(f, root, lines[0])[0]) > 0 {
			w.Fatal("the zeros are on the wire")
		}
		w.produce(f, root, lines...)
		w.drain(events(f, "", ""))
		w.expectRows("events", lines...)
	})
}

func TestAnEmptyProtobufValueIsARowAndNoTombstone(t *testing.T) {
	w := newWorld(t)
	w.write("event.proto", `syntax = "proto3"; enum Tier { FREE = 0; PAID = 1; } message Event { int32 age = 1; Tier tier = 2; optional bool vip = 3; }`)
	w.send("events", []byte{})
	w.drain(events(protobuf, "schema: {file: event.proto}", ""))
	w.expectRows("events", `{"age":0,"tier":"FREE"}`)
}

func TestTombstonesAreSkippedCountedAndCommitted(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.send("events", nil, nil, nil, nil)
		if f == connect {
			w.send("events", []byte(`{"schema":null,"payload":null}`))
		}
		p := w.start(events(f, "", ""))
		w.catchUp()
		if counts := p.counts(); counts.Tombstones != int64(w.sent["events"]) {
			w.Errorf("%+v", counts)
		}
		w.expectTables()

		w.produce(f, event(id), `{"id":1}`)
		w.catchUp()
		w.expectRows("events", `{"id":1}`)
		w.expectTables("events")
	})
}
