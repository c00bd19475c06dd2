package schemas

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/encoding/protowire"
)

var (
	microTime = connectLong("io.debezium.time.MicroTime")
	// connected are the formats in which Kafka Connect writes its logical types.
	connected = []format{avro, connect}
)

// everyWay has an output for each place that the field v can go.
const everyWay = `{table: typed}, {table: spelled, columns: {types: {v: STRING}}}, {table: as_json, columns: {types: {v: JSON}}},
	{table: dropped, columns: {drop: [v]}}, {table: filtered, filter: "record.id != 1"}, {table: lossy, on_unmapped: drop}`

// expectJudgedByItsColumn checks the outputs of everyWay, after one record with the id 1.
func (w *world) expectJudgedByItsColumn(spelling string) {
	w.Helper()
	w.expectLetters()
	w.expectRows("typed", fmt.Sprintf(`{"id":1,"weir_rescued":{"v":%q}}`, spelling))
	w.expectRows("spelled", fmt.Sprintf(`{"id":1,"v":%q}`, spelling))
	if !strings.HasPrefix(spelling, "{") {
		w.expectRows("as_json", fmt.Sprintf(`{"id":1,"v":%q}`, spelling))
	}
	w.expectRows("dropped", `{"id":1}`)
	w.expectRows("lossy", `{"id":1}`)
}

func TestAValueOutOfRangeIsJudgedByItsColumn(t *testing.T) {
	t.Parallel()
	zoned := kind{avro: `{"type":"string","connect.name":"io.debezium.time.ZonedTimestamp"}`, connect: instant.connect}
	huge := new(big.Int).Exp(big.NewInt(10), big.NewInt(700), nil)
	unscaled := kind{connect: `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"0"}`}
	for name, c := range map[string]struct {
		formats        []format
		kind           kind
		sent, spelling string
	}{
		"25 hours":       {connected, microTime, "90000000000", "25:00:00"},
		"negative time":  {connected, connectLong("io.debezium.time.NanoTime"), "-3020398500000000", "-838:59:58.5"},
		"year 10000":     {connected, connectLong("io.debezium.time.Timestamp"), "253402300800000", "10000-01-01T00:00:00Z"},
		"year 0":         {connected, connectLong("io.debezium.time.Date"), "-719163", "0000-12-31"},
		"infinity":       {connected, zoned, `"infinity"`, "infinity"},
		"no date":        {[]format{jsonSchema}, instant, `"0000-00-00 00:00:00"`, "0000-00-00 00:00:00"},
		"half a count":   {[]format{connect}, microTime, "1.5", "1.5"},
		"700 digits":     {[]format{connect}, unscaled, `"` + base64.StdEncoding.EncodeToString(append([]byte{0}, huge.Bytes()...)) + `"`, huge.String()},
		"fine fractions": {[]format{protobuf}, kind{protobuf: "confluent.type.Decimal"}, `{"value":"AQ==","scale":2000}`, "1e-2000"},
	} {
		for _, f := range c.formats {
			t.Run(name+" "+f.name, func(t *testing.T) {
				w := newWorld(t)
				w.produce(f, event(id, c.kind.called("v")), `{"id":1,"v":`+c.sent+`}`)
				w.drain(`{name: events, topics: [events], format: ` + f.setting + `, ` + ownLetters + `, outputs: [` + everyWay + `]}`)
				w.expectJudgedByItsColumn(c.spelling)
			})
		}
	}
}

func TestAWellKnownMessageOutOfRangeIsJudgedByItsColumn(t *testing.T) {
	t.Parallel()
	for spelling, c := range map[string]struct {
		message, file string
		fields        []int64
	}{
		"10000-01-01T00:00:00Z":    {"google.protobuf.Timestamp", "google/protobuf/timestamp", []int64{253402300800}},
		`{"seconds":1,"nanos":-1}`: {"google.protobuf.Timestamp", "google/protobuf/timestamp", []int64{1, -1}},
		"0000-02-03":               {"google.type.Date", "google/type/date", []int64{0, 2, 3}},
		"24:00:00":                 {"google.type.TimeOfDay", "google/type/timeofday", []int64{24}},
		"2016-12-31T23:59:60.25":   {"google.type.DateTime", "google/type/datetime", []int64{2016, 12, 31, 23, 59, 60, 250_000_000}},
	} {
		t.Run(spelling, func(t *testing.T) {
			w := newWorld(t)
			w.write("event.proto", fmt.Sprintf(`syntax = "proto3"; import "%s.proto"; message Event { int64 id = 1; %s v = 2; }`, c.file, c.message))
			var inner []byte
			for i, value := range c.fields {
				inner = protowire.AppendTag(inner, protowire.Number(i+1), protowire.VarintType)
				inner = protowire.AppendVarint(inner, uint64(value))
			}
			w.send("events", protowire.AppendBytes([]byte{0x08, 1, 0x12}, inner))
			w.drain(`{name: events, topics: [events], format: protobuf, schema: {file: event.proto}, ` + ownLetters + `, outputs: [` + everyWay + `]}`)
			w.expectJudgedByItsColumn(spelling)
		})
	}
}

func TestAValueOutOfRangeLeavesItsNeighboursInPlace(t *testing.T) {
	in(t, connected, func(w *world, f format) {
		root := event(list(microTime.called("laps")), list(record("legs", id, microTime.called("took"))))
		w.produce(f, root, `{"laps":[1000000,90000000000,2000000],"legs":[{"id":1,"took":0},{"id":2,"took":-1}]}`)
		w.drain(events(f, "", ""))
		w.expectRows("events", `{"laps":["00:00:01.000000","00:00:02.000000"],"legs":[{"id":1,"took":"00:00:00.000000"},{"id":2}],
			"weir_rescued":{"laps":["00:00:01","25:00:00","00:00:02"],"legs[1].took":"-00:00:00.000001"}}`)
	})
}

func TestAValueOutOfRangeIsADeadLetterWhereItCannotBeLeftOut(t *testing.T) {
	w := newWorld(t)
	w.createTable("strict", "v TIME REQUIRED")
	w.produce(avro, event(required(microTime.called("v"))), `{"v":90000000000}`)
	w.drain(`{name: events, topics: [events], format: avro, outputs: [{table: strict}, {table: picky, on_unmapped: dead-letter}, {table: events}]}`)
	w.expectLetters("field v", "field v")
	w.expectRows("events", `{"weir_rescued":{"v":"25:00:00"}}`)
}

func TestFiltersAndRulesCompareATimeOutOfRangeByItsValue(t *testing.T) {
	in(t, connected, func(w *world, f format) {
		root := event(id, microTime.called("took"), connectLong("io.debezium.time.Timestamp").called("until"))
		w.produce(f, root, `{"id":1,"took":90000000000,"until":0}`, `{"id":2,"took":-1,"until":253402300800000}`, `{"id":3,"took":0,"until":-70000000000000}`)
		w.drain(`{name: events, topics: [events], format: ` + f.setting + `, ` + ownLetters + `,
			quality: {rules: [{name: short, expect: "record.took < duration('26h')", on_fail: dead-letter}]}, outputs: [
			{table: long, filter: "record.took > duration('24h')", columns: {keep: [id]}},
			{table: open, filter: "record.until > timestamp('2030-01-01T00:00:00Z')", columns: {keep: [id]}}]}`)
		w.expectLetters()
		w.expectRows("long", `{"id":1}`)
		w.expectRows("open", `{"id":2}`)
	})
}

func TestAChangeWithAValueOutOfRangeReachesItsMirror(t *testing.T) {
	in(t, connected, func(w *world, f format) {
		row := []field{id, microTime.called("took")}
		envelope := event(record("before", row...), record("after", row...), text.called("op"))
		for _, line := range []string{
			`{"op":"c","after":{"id":1,"took":0}}`, `{"op":"d","before":{"id":1,"took":90000000000}}`,
			`{"op":"u","before":{"id":2,"took":90000000000},"after":{"id":2,"took":0}}`, `{"op":"c","after":{"id":3,"took":90000000000}}`,
		} {
			w.sendRecords("events", &kgo.Record{Value: w.encode(f, envelope, line)[0]})
		}
		w.drain(events(f, "envelope: debezium", upsertByID))
		w.expectLetters()
		w.expectResult(w.query("select id, took, weir_rescued from events"), `{"id":2,"took":"00:00:00.000000"}`, `{"id":3,"weir_rescued":{"took":"25:00:00"}}`)
	})
}

func TestATopicGetsAValueOutOfRangeAsItCame(t *testing.T) {
	w := newWorld(t)
	root := event(id, microTime.called("took"))
	w.registerAs("copies-value", avro, root)
	w.produce(avro, root, `{"id":1,"took":90000000000}`)
	w.drain(`{name: events, topics: [events], format: avro, ` + ownLetters + `, outputs: [{topic: copies}]}`)
	w.drain(`{name: copies, topics: [copies], format: avro, outputs: [{table: copies}]}`)
	w.expectLetters()
	w.expectRows("copies", `{"id":1,"weir_rescued":{"took":"25:00:00"}}`)
}

func TestEveryWayIntoAJSONColumnKeepsEveryDigit(t *testing.T) {
	const document = `{"n":12345678901234567890123,"f":[1234567890123456.7,0.1,1e999,7],"s":"12345678901234567890123"}`
	const kept = `{"n":"12345678901234567890123","f":["1234567890123456.7",0.1,"1e999",7],"s":"12345678901234567890123"}`
	quoted := fmt.Sprintf("%q", document)
	debeziums := kind{avro: `{"type":"string","connect.name":"io.debezium.data.Json"}`, connect: `"type":"string","name":"io.debezium.data.Json"`}
	landings := []landing{{name: "object", format: schemaless, sent: document, existing: "JSON", column: "JSON", stored: kept}}
	for _, f := range connected {
		landings = append(landings,
			landing{name: "Debezium", format: f, kind: debeziums, sent: quoted, column: "JSON", stored: kept},
			landing{name: "Debezium as text", format: f, kind: debeziums, sent: quoted, existing: "STRING", column: "STRING", stored: quoted},
			landing{name: "Debezium's broken text", format: f, kind: debeziums, sent: `"{oops"`, existing: "STRING", column: "STRING", stored: `"{oops"`})
	}
	for _, f := range everyFormat {
		landings = append(landings, landing{name: "string", format: f, kind: text, sent: quoted, existing: "JSON", column: "JSON", stored: kept})
	}
	checkLandings(t, landings)
}

func TestTextThatHoldsAnObjectIsThatObjectInAJSONColumn(t *testing.T) {
	const asJSON = "columns: {types: {v: JSON}}"
	anything := kind{jsonSchema: `"type":["string","object"]`}
	landings := []landing{
		{name: "asked of a union", format: jsonSchema, kind: anything, sent: `"[1]"`, keys: asJSON, column: "JSON", stored: `[1]`},
		{name: "a union's string stays one", format: jsonSchema, kind: anything, sent: `"[1]"`, column: "JSON", stored: `"[1]"`},
	}
	for _, f := range everyFormat {
		landings = append(landings,
			landing{name: "object", format: f, kind: text, sent: `" {\"a\":1}"`, keys: asJSON, column: "JSON", stored: `{"a":1}`},
			landing{name: "other text", format: f, kind: text, sent: `"{a}"`, keys: asJSON, column: "JSON", stored: `"{a}"`})
	}
	checkLandings(t, landings)
}

func TestA32BitFloatConvertsByItsOwnShortestSpelling(t *testing.T) {
	single := kind{protobuf: "float", avro: `"float"`, connect: `"type":"float"`}
	var landings []landing
	for _, f := range []format{protobuf, avro, connect} {
		for column, stored := range map[string]string{"STRING": `"0.1"`, "NUMERIC": `"0.1"`, "BIGNUMERIC": `"0.1"`, "JSON": "0.1"} {
			landings = append(landings, landing{name: column, format: f, kind: single, sent: "0.1", existing: column, column: column, stored: stored})
		}
	}
	checkLandings(t, landings)
}

func TestADecimalThatMayBeBase64IsNotReadAsDigits(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "id INTEGER", "exact NUMERIC", "rough FLOAT", "whole INTEGER")
	for i, amount := range []string{"1234", "12e3", "123", "12.0"} {
		w.send("events", fmt.Appendf(nil, `{"op":"c","after":{"id":%d,"exact":%[2]q,"rough":%[2]q,"whole":%[2]q}}`, i, amount))
	}
	w.drain(events(schemaless, "envelope: debezium", ""))
	w.expectResult(w.query("select id, exact, rough, whole, weir_rescued from events"),
		`{"id":0,"weir_rescued":{"exact":"1234","rough":"1234","whole":"1234"}}`, `{"id":1,"weir_rescued":{"exact":"12e3","rough":"12e3","whole":"12e3"}}`,
		`{"id":2,"exact":"123","rough":123,"whole":123}`, `{"id":3,"exact":"12","rough":12,"whole":12}`)
}

var jsonFormats = []format{jsonSchema, connect, schemaless}

func TestAJSONNullIsATombstone(t *testing.T) {
	in(t, jsonFormats, func(w *world, f format) {
		for key, null := range []string{"null", " null\n", "\uFEFFnull"} {
			w.change(f, fmt.Sprint(key), fmt.Sprintf(`{"id":%d}`, key))
			if f == jsonSchema {
				w.change(f, fmt.Sprint(key), null)
			} else {
				w.sendRecords("events", &kgo.Record{Key: fmt.Append(nil, key), Value: []byte(null)})
			}
		}
		w.change(f, "3", `{"id":3}`)
		w.drain(`{name: events, topics: [events], format: json, outputs: [{table: events, ` + upsertByID + `}, {table: log}]}`)
		w.expectLetters()
		w.expectRows("events", `{"id":3}`)
		w.expectRows("log", numbered(`{"id":%d}`, 0, 4)...)
	})
}

func TestARecordThatIsAStringHoldingAnObjectIsThatObject(t *testing.T) {
	in(t, jsonFormats, func(w *world, f format) {
		lines := numbered(`{"id":%d,"name":"a\"b"}`, 0, 3)
		sent := slices.Clone(lines)
		sent[1] = fmt.Sprintf("%q", lines[1])
		sent[2] = fmt.Sprintf("%q", fmt.Sprintf("%q", lines[2]))
		w.produce(f, event(id, text.called("name")), sent...)
		if f == schemaless {
			w.send("events", []byte(`"{no object"`), []byte(`{"schema":{"type":"string"},"payload":"{\"id\":4}"}`))
			lines = append(lines, `{"value":"{no object"}`, `{"id":4}`)
		}
		w.drain(events(f, "", ""))
		w.expectLetters()
		w.expectRows("events", lines...)
	})
}

func TestAFlattenedChangeIsKnownByItsMarksAndItsBase64IsNotReadAsDigits(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "id INTEGER", "amount NUMERIC")
	w.sendRecords("events",
		&kgo.Record{Value: []byte(`{"id":1,"amount":"1234","__deleted":"false"}`)},
		&kgo.Record{Value: []byte(`{"id":2,"amount":"1234"}`)},
		&kgo.Record{Value: []byte(`{"id":3,"amount":"1234"}`), Headers: []kgo.RecordHeader{{Key: "__debezium.context.taskId", Value: []byte("0")}}},
		&kgo.Record{Value: []byte(`{"schema":null,"payload":{"id":4,"amount":"1234","__source_ts_ms":1}}`)},
		&kgo.Record{Value: []byte(`{"id":5,"amount":"1234","__typename":"Order"}`)})
	w.drain(events(schemaless, "", ""))
	w.expectResult(w.query("select id, amount from events where weir_rescued is null"), `{"id":2,"amount":"1234"}`, `{"id":5,"amount":"1234"}`)
	w.expectResult(w.query("select id from events where amount is null and weir_rescued ->> 'amount' = '1234'"), `{"id":1}`, `{"id":3}`, `{"id":4}`)
}
