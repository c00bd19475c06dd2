package schemas

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"strings"
	"testing"
)

// chain is n nodes, each the next of the one before.
func chain(n int) string {
	line := fmt.Sprintf(`{"label":"%d"}`, n)
	for n--; n > 0; n-- {
		line = fmt.Sprintf(`{"label":"%d","next":%s}`, n, line)
	}
	return line
}

func TestARecursiveTypeLandsWhole(t *testing.T) {
	in(t, registrable, func(w *world, f format) {
		itself := kind{protobuf: "Event", avro: `"shop.Event"`, jsonSchema: `"$ref":"#"`}
		w.produce(f, event(text.called("label"), itself.called("next")), chain(1), chain(3), chain(100), chain(250))
		w.drain(events(f, "", ""))
		w.expectColumns("events", "label STRING, next JSON")
		w.expectRows("events", chain(1), chain(3), chain(100))
		w.expectLetters("more than 200 levels deep")
	})
}

func TestWhatIsBelowBigQuerysDepthIsJSON(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		fields := []field{text.called("label")}
		for range 19 {
			fields = []field{text.called("label"), record("next", fields...)}
		}
		w.produce(f, event(fields...), chain(3), chain(20))
		w.drain(events(f, "", ""))
		w.expectColumns("events", strings.Repeat("label STRING, next {", 15)+"label STRING, next JSON"+strings.Repeat("}", 15))
		w.expectRows("events", chain(3), chain(20))
	})
}

func TestARecordWithoutFieldsIsAFlag(t *testing.T) {
	in(t, declared, func(w *world, f format) {
		w.produce(f, event(id, record("ping"), record("outer", record("ping")), list(record("pings"))),
			`{"id":1,"ping":{},"outer":{"ping":{}},"pings":[{},{}]}`, `{"id":2}`)
		w.drain(events(f, "", ""))
		w.expectColumns("events", "id INTEGER, ping BOOLEAN, outer {ping BOOLEAN}, pings []BOOLEAN")
		w.expectRows("events", `{"id":1,"ping":true,"outer":{"ping":true},"pings":[true,true]}`, `{"id":2}`)
	})
}

func TestAUnionBranchWithoutFieldsIsAFlag(t *testing.T) {
	w := newWorld(t)
	union := kind{avro: `["string",{"type":"record","name":"Nothing","fields":[]}]`}
	w.produce(avro, event(id, required(union.called("v"))), `{"id":1,"v":"a"}`, `{"id":2,"v":{}}`)
	w.drain(events(avro, "", ""))
	w.expectColumns("events", "id INTEGER, v {string STRING, shop_Nothing BOOLEAN}")
	w.expectRows("events", `{"id":1,"v":{"string":"a"}}`, `{"id":2,"v":{"shop_Nothing":true}}`)
}

func TestAWholeRecordWithoutFieldsIsARow(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, event(), `{}`, `{}`)
		w.drain(events(f, "", ""))
		w.expectRows("events", `{}`, `{}`)
	})
}

func TestAnEmptyRecordThatGainsAFieldDoesNotHold(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, event(id, record("ping")), `{"id":1,"ping":{}}`)
		w.start(events(f, "", ""))
		w.catchUp()
		w.produce(f, event(id, record("ping", text.called("from"))), `{"id":2,"ping":{"from":"a"}}`)
		w.catchUp()
		w.produce(f, event(id, record("ping")), `{"id":3,"ping":{}}`)
		w.catchUp()
		if f == schemaless { // an empty object says nothing of its type, so it makes no column
			w.expectColumns("events", "id INTEGER, ping {from STRING}")
			w.expectRows("events", `{"id":1,"weir_rescued":{"ping":{}}}`, `{"id":2,"ping":{"from":"a"}}`, `{"id":3,"ping":{}}`)
			return
		}
		grown := suffixed("ping", "ping fields")
		w.expectColumns("events", "id INTEGER, ping BOOLEAN, "+grown+" {from STRING}")
		w.expectRows("events", `{"id":1,"ping":true}`, `{"id":2,"`+grown+`":{"from":"a"}}`, `{"id":3,"ping":true}`)
	})
}

// suffixed is the name that a field gets when its own is taken.
func suffixed(mended, original string) string {
	return fmt.Sprintf("%s_%08x", mended, crc32.ChecksumIEEE([]byte(original)))
}

func TestOneRuleNamesColumnsForCreatingEvolvingAndWriting(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		first := "unit-price"
		second := "2nd choice"
		firstColumn := "unit_price"
		secondColumn := "_2nd_choice"
		if f == protobuf { // its names can be wrong only by their prefix
			first = "_table_no"
			second = "_PARTITIONTIME"
			firstColumn = "f_table_no"
			secondColumn = "f_PARTITIONTIME"
		}
		const before, after = `{%q:1,"select":2}`, `{%q:3,"select":4,"in":{%q:5}}`
		fields := []field{integer.called(first), integer.called("select")}
		w.produce(f, event(fields...), fmt.Sprintf(before, first))
		w.drain(events(f, "", ""))
		w.produce(f, event(append(fields, record("in", integer.called(second)))...), fmt.Sprintf(after, first, second))
		w.drain(events(f, "", ""))
		w.expectColumns("events", firstColumn+" INTEGER, select INTEGER, in {"+secondColumn+" INTEGER}")
		w.expectRows("events", fmt.Sprintf(before, firstColumn), fmt.Sprintf(after, firstColumn, secondColumn))
	})
}

func TestCollidingNamesEachKeepTheirColumn(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		// The newcomer takes no column over, even from a pod that never saw the first version.
		old := "unit_price"
		newcomer := "unit-price"
		mended := "unit_price"
		if f == protobuf {
			newcomer = "UNIT_PRICE"
			mended = "UNIT_PRICE"
		}
		own := []field{text.called("load_time"), text.called("weir_rescued")}
		const line = `{%q:"a",%q:"b",%q:1%s}`
		w.produce(f, event(append(own, integer.called(old))...), fmt.Sprintf(line, "load_time", "weir_rescued", old, ""))
		w.drain(events(f, "", ""))
		w.produce(f, event(append(own, integer.called(newcomer), integer.called(old))...), fmt.Sprintf(`{%q:2,%q:3}`, newcomer, old))
		w.drain(events(f, "", ""))
		w.expectRows("events",
			fmt.Sprintf(line, suffixed("load_time", "load_time"), suffixed("weir_rescued", "weir_rescued"), old, ""),
			fmt.Sprintf(`{%q:2,%q:3}`, suffixed(mended, newcomer), old))
	})
}

func TestPlainJSONNeedsNoRegistryAndNoTable(t *testing.T) {
	const line = `{"id":1,"name":"a"}`
	root := event(id, text.called("name"))
	in(t, []format{jsonSchema, connect, schemaless}, func(w *world, f format) {
		keys := ""
		if f == jsonSchema {
			keys = "schema: {file: " + w.write("event.json", f.schema(root)) + "}"
			w.send("events", []byte(line))
		} else {
			w.produce(f, root, line)
		}
		w.box.Registry().Fail(http.StatusServiceUnavailable)
		w.drain(events(f, keys, ""))
		w.expectColumns("events", "id INTEGER, name STRING")
		w.expectRows("events", line)
	})
}

func TestARecordWithNoSchemaNamesTheMissingSetting(t *testing.T) {
	in(t, []format{protobuf, avro}, func(w *world, f format) {
		w.send("events", w.bare(f, event(id), `{"id":1}`)...)
		w.drain(events(f, "", ""))
		w.expectLetters("no registry frame; name the schema of such records under schema")
	})
}

func TestDocCommentsBecomeDescriptions(t *testing.T) {
	in(t, declared, func(w *world, f format) {
		w.produce(f, event(field{name: "total", kind: double, doc: "Größe, in €."}), `{"total":1.5}`)
		w.drain(events(f, "", ""))
		w.produce(f, event(record("buyer", field{name: "city", kind: text, doc: "Where it goes."})), `{"buyer":{"city":"Oslo"}}`)
		w.drain(events(f, "", ""))
		columns := w.table("events").Schema.Fields
		w.expectSame("descriptions", []string{columns[0].Description, columns[len(columns)-1].Fields[0].Description}, []string{"Größe, in €.", "Where it goes."})
	})
}
