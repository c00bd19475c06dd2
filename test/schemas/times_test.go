package schemas

import (
	"fmt"
	"testing"
)

func typed(spelling string) string { return "columns: {time_unit: us, types: {v: {" + spelling + "}}}" }

func TestEachTimeFieldHasItsOwnUnitFormatAndZone(t *testing.T) {
	line := record("lines", text.called("packed"), integer.called("due"), list(integer.called("slots")))
	order := event(integer.called("shipped"), double.called("paid"), integer.called("seen"), list(line))
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, order, `{"shipped":1700000000,"paid":1700000000.25,"seen":1700000000123,"lines":[{"packed":"01/07/2024 12:30","due":20240229,"slots":[60]}]}`)
		w.drain(events(f, "", `partition_by: {column: shipped}, columns: {time_unit: ms, types: {shipped: {type: timestamp, unit: s}, seen: TIMESTAMP,
			paid: {type: DATETIME, unit: s, zone: Asia/Tokyo}, lines.packed: {type: TIMESTAMP, format: "%d/%m/%Y %H:%M", zone: Europe/Paris},
			lines.due: {type: DATE, format: "%Y%m%d"}, lines.slots: {type: TIME, unit: s}}}`))
		w.expectLetters()
		w.expectRows("events", `{"shipped":"2023-11-14T22:13:20.000000Z","paid":"2023-11-15T07:13:20.250000","seen":"2023-11-14T22:13:20.123000Z",`+
			`"lines":[{"packed":"2024-07-01T10:30:00.000000Z","due":"2024-02-29","slots":["00:01:00.000000"]}]}`)
	})
}

func TestAUnitOrZoneAppliesOnlyWhereTheSchemaLeavesItOpen(t *testing.T) {
	const stored, inTokyo = `"2023-11-14T22:13:20.000000Z"`, "type: TIMESTAMP, zone: Asia/Tokyo"
	checkLandings(t, []landing{
		{"fixed64", protobuf, kind{protobuf: "fixed64"}, `"1700000000000000999"`, "", typed("type: TIMESTAMP, unit: ns"), "TIMESTAMP", stored},
		{"days", avro, integer, "19782", "", typed("type: DATE, unit: d"), "DATE", `"2024-02-29"`},
		{"the output's unit", avro, integer, "1700000000000000", "", typed(inTokyo), "TIMESTAMP", stored},
		{"the schema's unit", avro, instant, "1700000000000000", "", typed(inTokyo + ", unit: s"), "TIMESTAMP", stored},
		{"local", avro, avroLogical("long", "local-timestamp-millis"), "1700032400000", "", typed(inTokyo), "TIMESTAMP", stored},
		{"Debezium", avro, connectLong("io.debezium.time.Timestamp"), "1700032400000", "", typed(inTokyo), "TIMESTAMP", stored},
		{"Debezium", connect, connectLong("io.debezium.time.Timestamp"), "1700032400000", "", typed(inTokyo), "TIMESTAMP", stored},
		{"no offset", jsonSchema, instant, `"2023-11-15T07:13:20"`, "", typed(inTokyo), "TIMESTAMP", stored},
		{"an offset", jsonSchema, instant, `"2023-11-14T22:13:20Z"`, "", typed(inTokyo), "TIMESTAMP", stored},
		{"day before month", schemaless, kind{}, `"2024-01-02"`, "", typed(`type: DATE, format: "%Y-%d-%m"`), "DATE", `"2024-02-01"`},
	})
}

func TestALocalTimeThatNamesNoOneInstantIsRescued(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, event(text.called("v")), `{"v":"2024-03-31 02:30"}`, `{"v":"2024-10-27 02:30"}`, `{"v":"2024-02-30 02:30"}`)
		w.drain(events(f, "", typed(`type: TIMESTAMP, format: "%F %R", zone: Europe/Paris`)))
		rescued := []string{`{"weir_rescued":{"v":"2024-03-31 02:30"}}`, `{"weir_rescued":{"v":"2024-10-27 02:30"}}`}
		if f == schemaless {
			w.expectRows("events", append(rescued, `{"weir_rescued":{"v":"2024-02-30 02:30"}}`)...)
			return
		}
		w.expectRows("events", rescued...)
		w.expectLetters("invalid-value: field v")
	})
}

func TestChangesAreOrderedByATimeAsItIsSpelled(t *testing.T) {
	w := newWorld(t)
	const ordered = upsertByID + ", order_by: v, "
	w.change(schemaless, "1", `{"id":1,"v":"01/02/2024"}`)
	w.change(schemaless, "1", `{"id":1,"v":"31/01/2024"}`)
	w.drain(events(schemaless, "", ordered+typed(`type: DATE, format: "%d/%m/%Y"`)))
	w.expectRows("events", `{"id":1,"v":"2024-02-01"}`)

	// Bare numbers do not compare with the microseconds by which the rows are ranked.
	w.change(schemaless, "1", `{"id":1,"v":20240301}`)
	p := w.start(events(schemaless, "", ordered))
	w.expectMentions(fmt.Sprint(w.awaitTrouble(p).ID), "order-changed")
}
