package schemas

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/tool/plan"
)

var basket = event(id, record("meta", text.called("at"), record("shop", text.called("city"))), list(record("lines", text.called("sku"), integer.called("cents"))))

func TestEachElementIsARow(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, basket, `{"id":1,"lines":[{"sku":"a","cents":1},{"sku":"skip"},{"sku":"b","cents":2}]}`, `{"id":2}`, `{"id":3,"lines":[{"sku":"skip"}]}`)
		p := w.drain(events(f, "", `unnest: lines, filter: 'record.lines.sku != "skip"'`))
		w.expectRows("events",
			`{"id":1,"lines":{"sku":"a","cents":1},"message_index":0}`, `{"id":1,"lines":{"sku":"b","cents":2},"message_index":2}`, `{"id":2,"message_index":0}`)
		if counts := p.counts(); counts.Written != 3 || counts.Filtered != 1 || counts.InFlight != 0 {
			w.Errorf("the counts are %+v", counts)
		}
	})
}

func TestEveryListOnThePathIsUnnestedAndNoOther(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, event(list(text.called("tags")), list(record("boxes", id, list(integer.called("sizes"))))),
			`{"tags":["x","y"],"boxes":[{"id":1,"sizes":[5,6]},{"id":2},{"id":3,"sizes":[7]}]}`)
		w.drain(events(f, "", "unnest: boxes.sizes, columns: {flatten: {separator: __}}}, {table: whole"))
		w.expectRows("events",
			`{"tags":["x","y"],"boxes__id":1,"boxes__sizes":5,"message_index":0}`, `{"tags":["x","y"],"boxes__id":1,"boxes__sizes":6,"message_index":1}`,
			`{"tags":["x","y"],"boxes__id":2,"message_index":2}`, `{"tags":["x","y"],"boxes__id":3,"boxes__sizes":7,"message_index":3}`)
		w.expectRows("whole", `{"tags":["x","y"],"boxes":[{"id":1,"sizes":[5,6]},{"id":2},{"id":3,"sizes":[7]}]}`)
	})
}

func TestTheStepsTakeTheRecordsOwnNames(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, basket, `{"id":1,"meta":{"at":"2026-01-02T03:04:05Z","shop":{"city":"Oslo"}},"lines":[{"sku":"a","cents":1999}]}`, `{"id":2}`)
		w.drain(events(f, "", `unnest: lines, partition_by: {column: meta_at}, columns: {flatten: true, rename: {meta.shop: store}, types: {meta.at: TIMESTAMP}, add: {
			env: '"prod"', id: record.id * 10, price: {expr: "has(record.lines) ? decimal(record.lines.cents) / 100 : null", type: NUMERIC}}}`))
		w.expectColumns("events", "meta_at TIMESTAMP, meta_store_city STRING, lines_sku STRING, lines_cents INTEGER, env STRING, id INTEGER, price NUMERIC, message_index INTEGER")
		w.expectRows("events",
			`{"meta_at":"2026-01-02T03:04:05.000000Z","meta_store_city":"Oslo","lines_sku":"a","lines_cents":1999,"env":"prod","id":10,"price":"19.99","message_index":0}`,
			`{"env":"prod","id":20,"message_index":0}`)
		if got := w.table("events").TimePartitioning.Field; got != "meta_at" {
			w.Errorf("the table is partitioned by %q", got)
		}
	})
}

func TestAReshapedTableGainsFieldsAfterARestart(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		pipeline := events(f, "", "unnest: lines, columns: {add: {note: record.lines.note}}")
		w.produce(f, event(list(record("lines", id))), `{"lines":[{"id":1},{"id":2}]}`)
		w.drain(pipeline)
		w.produce(f, event(list(record("lines", id, text.called("note")))), `{"lines":[{"id":3,"note":"n"},{"id":4}]}`)
		w.drain(pipeline)
		w.expectRows("events", `{"lines":{"id":1},"message_index":0}`, `{"lines":{"id":2},"message_index":1}`,
			`{"lines":{"id":3,"note":"n"},"note":"n","message_index":0}`, `{"lines":{"id":4},"message_index":1}`)
	})
}

func TestAddedColumnsHaveTheirExpressionsTypes(t *testing.T) {
	w := newWorld(t)
	w.produce(avro, basket, `{"id":255,"meta":{"shop":{"city":"Oslo"}},"lines":[{"sku":"a","cents":1},{"sku":"b","cents":2}]}`)
	w.drain(events(avro, ownLetters, `columns: {keep: [id], add: {
		big: record.id > 9, half: record.id / 2.0, third: decimal(record.id + 1) / 3, skus: "record.lines.map(l, l.sku)", shop: record.meta.shop,
		first: "hex(record.lines.filter(l, l.cents == 1)[0].sku)", place: '{"topic": topic, "offset": offset}', mixed: '[1, "a"]', none: 'record.id < 0 ? "x" : null'}}`))
	w.expectColumns("events", "id INTEGER, big BOOLEAN, half FLOAT, third BIGNUMERIC, skus []STRING, shop {city STRING}, first STRING, place {topic STRING, offset INTEGER}, mixed JSON, none STRING")
	w.expectRows("events", `{"id":255,"big":true,"half":127.5,"third":"85.333333333","skus":["a","b"],"shop":{"city":"Oslo"},"first":"61",
		"place":{"topic":"events","offset":0},"mixed":[1,"a"]}`)
}

func TestAColumnCanComeFromTheKeyAndTheHeaders(t *testing.T) {
	w := newWorld(t)
	w.sendRecords("events",
		&kgo.Record{Value: []byte(`{"id":0}`)},
		&kgo.Record{Key: []byte(`{"tenant":7}`), Value: []byte(`{"id":1}`), Headers: []kgo.RecordHeader{{Key: "trace-id", Value: []byte("t")}}},
		&kgo.Record{Key: []byte{1, 2}, Value: []byte(`{"id":2}`)})
	w.drain(events(schemaless, "", `columns: {add: {tenant: key.tenant, whole: decoded(key), text: key, trace: 'headers["trace-id"]'}}`))
	w.expectRows("events", `{"id":0}`, `{"id":1,"tenant":7,"whole":{"tenant":7},"text":"{\"tenant\":7}","trace":"t"}`)
	w.expectLetters("column tenant: the record's key")
}

func TestAnExpressionThatFailsNamesItsColumnAndCostsOnlyItsRow(t *testing.T) {
	w := newWorld(t)
	w.produce(avro, basket, `{"lines":[{"cents":1},{"cents":2},{"cents":0},{"cents":5}]}`)
	w.drain(events(avro, "", "unnest: lines, columns: {flatten: true, add: {share: 10 / record.lines.cents}}"))
	w.expectResult(w.query("select share, message_index from events"), `{"share":10,"message_index":0}`, `{"share":5,"message_index":1}`, `{"share":2,"message_index":3}`)
	w.expectLetters("message_index 2: field lines.cents: column share: the expression fails at column 4: division by zero")
	w.expectResult(w.query("select unnested_rows from weir_dead_letters"), `{"unnested_rows":"lines:2"}`)
}

func TestARecordThatWouldUnnestToTooMuchIsOneDeadLetter(t *testing.T) {
	w := newWorld(t)
	w.produce(avro, event(text.called("note"), list(id)), fmt.Sprintf(`{"note":%q,"id":[%s1]}`, strings.Repeat("x", 400_000), strings.Repeat("1,", 100)), `{"id":[7]}`)
	w.drain(events(avro, "", "unnest: id"))
	w.expectRows("events", `{"id":7,"message_index":0}`)
	w.expectLetters("over-limit: the record would unnest to more than")
}

func TestTheElementsOfARecordThatIsAListAreRows(t *testing.T) {
	w := newWorld(t)
	w.sendRecords("events", &kgo.Record{Value: []byte(`[{"id":1},{"id":2}]`)}, &kgo.Record{Value: []byte("{\"id\":3}\n{\"id\":4}\n")}, &kgo.Record{Value: []byte(`{"id":5}`)})
	w.drain(events(schemaless, "", "unnest: value, filter: record.id != 2, columns: {rename: {id: n}, add: {twice: record.id * 2}}"))
	w.expectRows("events", `{"n":1,"twice":2,"message_index":0}`, `{"n":3,"twice":6,"message_index":0}`, `{"n":4,"twice":8,"message_index":1}`, `{"n":5,"twice":10,"message_index":0}`)
}

func TestEachRowRescuesOnlyItsOwnData(t *testing.T) {
	w := newWorld(t)
	w.produce(jsonSchema, basket, `{"more":0,"lines":[{"sku":"a","x":1},{"sku":"b"},{"sku":"c","x":3}]}`)
	w.drain(events(jsonSchema, "", "unnest: lines, columns: {flatten: true}"))
	w.expectRows("events", `{"lines_sku":"a","message_index":0,"weir_rescued":{"more":0,"lines.x":1}}`, `{"lines_sku":"b","message_index":1,"weir_rescued":{"more":0}}`,
		`{"lines_sku":"c","message_index":2,"weir_rescued":{"more":0,"lines.x":3}}`)
}

func TestAValueInPlaceOfAFlattenedRecordIsKept(t *testing.T) {
	w := newWorld(t)
	p := w.start(events(schemaless, "", "columns: {flatten: true}"))
	w.send("events", []byte(`{"meta":{"a":1}}`))
	w.catchUp()
	w.send("events", []byte(`{"meta":"none"}`))
	w.catchUp()
	p.stop()
	w.expectRows("events", `{"meta_a":1}`, `{"weir_rescued":{"meta":"none"}}`)
}

func TestTwoFieldsCannotFlattenToOneColumn(t *testing.T) {
	w := newWorld(t)
	w.produce(avro, event(record("a", id), integer.called("a_id")), `{"a":{"id":1},"a_id":2}`)
	w.drain(events(avro, "", "columns: {flatten: true}"))
	w.expectLetters("the fields a.id and a_id would both be the column a_id")
}

func TestAnExpressionSeesWhatIsLeftOutAndNothingSensitive(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, event(id, record("user", text.called("city"), text.called("email"))), `{"id":1,"user":{"city":"Oslo","email":"a@example.com"}}`)
		w.drain(events(f, "sensitive: {fields: [user.email]}, "+ownLetters,
			`columns: {drop: [user], hash: [town], hash_key: pepper, add: {copy: record.user, town: record.user.city, sly: 'record.user["em" + "ail" + topic.substring(0, 0)]'}}`))
		w.expectRows("events", fmt.Sprintf(`{"id":1,"copy":{"city":"Oslo"},"town":%q}`, hashOf("Oslo")))
	})
}

func TestAnExpressionThatNamesATaggedFieldHolds(t *testing.T) {
	w := newWorld(t)
	w.produce(avro, event(id, field{name: "email", kind: text, tag: "PII"}), `{"id":1,"email":"a@example.com"}`)
	p := w.start(events(avro, "sensitive: {tags: [PII]}, "+ownLetters, "columns: {add: {copy: record.email}}"))
	w.expectMentions(fmt.Sprint(w.awaitTrouble(p)), "columns.add.copy reads email", "allow")
}

func TestAComputedColumnHasTheTagOfItsInputs(t *testing.T) {
	w := newWorld(t)
	w.produce(avro, basket, `{"id":1}`)
	w.drain(events(avro, ownLetters, fmt.Sprintf(`columns: {flatten: true, policy_tags: {meta.shop: %[1]s, lines.sku: %[1]s},
		add: {town: record.meta.shop.city, cents: "record.lines.map(l, l.cents)", skus: "record.lines.map(l, l.sku)"}}`, closedTag)))
	w.expectSame("tags", w.taggedColumns("events"), []string{"meta_shop_city", "lines.sku", "town", "skus"})
}

func TestALockListsWhatExpressionsRead(t *testing.T) {
	w := newWorld(t)
	w.registerAs("events-value", avro, basket)
	pipelines, err := service.Compile(w.Context(), w.load(events(avro, ownLetters, "forward: [key], columns: {keep: [id], add: {town: record.meta.shop.city, k: key}}")))
	w.must(err)
	_, grants, err := plan.Review(w.Context(), pipelines[0], table.Rehearse(nil))
	w.must(err)
	w.expectSame("the fields", grants[0].Fields, []string{"(key)", "id", "meta.shop.city"})
}

func TestAMirrorHasAddedAndFlatColumns(t *testing.T) {
	w := newWorld(t)
	w.sendRecords("events",
		&kgo.Record{Key: []byte(`{"id":1}`), Value: []byte(`{"shop":{"city":"Oslo"}}`)},
		&kgo.Record{Key: []byte(`{"id":2}`), Value: []byte(`{"shop":{"city":"Rome"}}`)}, &kgo.Record{Key: []byte(`{"id":2}`)})
	w.drain(events(schemaless, "", "mode: upsert, columns: {flatten: true, add: {loud: record.shop.city.upperAscii()}}"))
	w.expectRows("events", `{"id":1,"shop_city":"Oslo","loud":"OSLO"}`)
}

func TestValuesChooseTablesUpToTheCapAcrossRestarts(t *testing.T) {
	w := newWorld(t)
	const pipeline = `{name: events, topics: [events], format: json, outputs: [{table: "weir_{kind}", route: {kind: record.kind}, max_tables: 2}]}`
	send := func(kinds ...string) {
		for _, kind := range kinds {
			w.sendRecords("events", &kgo.Record{Value: []byte(`{"id":1,"kind":` + kind + `}`)})
		}
	}
	send(`"a.b/c"`, `null`, `"dead letters"`, `"日本"`)
	w.drain(pipeline)
	send(`"third"`, `"a-b-c"`)
	w.drain(pipeline)
	w.expectTables("weir_a_b_c", "weir_日本", "weir_dead_letters")
	w.expectRows("weir_a_b_c", `{"id":1,"kind":"a.b/c"}`, `{"id":1,"kind":"a-b-c"}`)
	w.expectLetters("unroutable: route kind is null", "which the config uses for something else", "the output has 2 already")
}
