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

func TestAReshapedRowDoesNotDependOnWhatIsReadFirstAfterARestart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ output, good, odd, row string }{
		"flattened": {"table: events, columns: {flatten: true}", `{"meta":{"shop":{"city":"Oslo"}}}`, `{"meta":{"shop":7}}`, `{"meta_shop_city":"Oslo"}`},
		"renamed":   {"table: events, columns: {flatten: true, rename: {meta: m}}", `{"meta":{"a-b":1}}`, `{"meta":"none"}`, `{"m_a_b":1}`},
		"unnested":  {"table: events, unnest: lines", `{"lines":[{"id":1}]}`, `{"lines":"none"}`, `{"lines":{"id":1},"message_index":0}`},
		"further down": {
			"table: events, unnest: order.lines", `{"order":{"lines":[{"id":1}]}}`, `{"order":[{"lines":{"id":2}}]}`, `{"order":{"lines":{"id":1}},"message_index":0}`,
		},
		"both":   {"table: events, unnest: lines, columns: {flatten: true}", `{"lines":[{"id":1}]}`, `{"lines":{"id":2}}`, `{"lines_id":1,"message_index":0}`},
		"a list": {"table: events, unnest: value", `[{"at":{"x":1}}]`, `[7,{"at":"home"}]`, `{"at":{"x":1},"message_index":0}`},
		"routed": {`table: "e{rest}", route: {rest: '"vents"'}`, `{"at":{"x":1}}`, `{"at":"home"}`, `{"at":{"x":1}}`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			pipeline := "{name: events, topics: [events], format: json, outputs: [{" + c.output + "}]}"
			w.sendInOrder([]byte(c.good))
			w.drain(pipeline)
			w.sendInOrder([]byte(c.odd), []byte(c.good))
			w.drain(pipeline)
			w.expectResult(w.query("select * from events where message_offset != 1", ownColumns...), c.row, c.row)
		})
	}
}

func TestAnAddedColumnWithNoTypeYetCanPartitionATable(t *testing.T) {
	w := newWorld(t)
	w.sendInOrder([]byte(`{"id":1}`))
	pipeline := events(schemaless, "", "partition_by: {column: at}, columns: {add: {at: record.meta.time}}")
	w.drain(pipeline)
	w.sendInOrder([]byte(`{"id":2,"meta":{"time":"2026-01-02T03:04:05Z"}}`))
	w.drain(pipeline)
	w.expectResult(w.query("select id, `at` from events"), `{"id":1}`, `{"id":2,"at":"2026-01-02T03:04:05.000000Z"}`)
	w.expectSame("the partition column", []string{w.table("events").TimePartitioning.Field}, []string{"at"})
}

func TestClusteringByAnAddedColumnWithNoTypeYetAsksForOne(t *testing.T) {
	w := newWorld(t)
	w.sendInOrder([]byte(`{"id":1}`))
	p := w.start(events(schemaless, "", "cluster_by: [tenant], columns: {add: {tenant: key.tenant}}"))
	w.expectMentions(fmt.Sprint(w.awaitTrouble(p)), "cluster_by names tenant", "give it a type")
	p.stop()
	w.drain(events(schemaless, "", "cluster_by: [tenant], columns: {add: {tenant: {expr: key.tenant, type: STRING}}}"))
	w.expectRows("events", `{"id":1}`)
}

func TestAnAddedColumnWithNoTypeYetChangesNoTableThatMayNotEvolve(t *testing.T) {
	in(t, []format{avro, schemaless}, func(w *world, f format) {
		w.createTable("events", "id INTEGER", "known INTEGER", "weir_rescued JSON")
		w.produce(f, event(id), `{"id":1}`, `{"id":2}`)
		const untyped = `'{"1": 7}[string(record.id)]'`
		w.drain(events(f, "", "evolve: false, columns: {add: {known: "+untyped+", unknown: "+untyped+"}}"))
		w.expectColumns("events", "id INTEGER, known INTEGER")
		w.expectRows("events", `{"id":1,"known":7,"weir_rescued":{"unknown":7}}`, `{"id":2}`)
	})
}

func TestACopyOfAWideNumberIsNotRounded(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "n BIGNUMERIC", "in_json JSON", "in_float FLOAT", "weir_rescued JSON")
	w.sendInOrder([]byte(`{"n":12345678901234567890.5}`))
	w.drain(events(schemaless, "", "evolve: false, columns: {add: {in_json: record.n, in_float: record.n}}"))
	w.expectRows("events", `{"n":"12345678901234567890.5","in_json":"12345678901234567890.5","weir_rescued":{"in_float":"12345678901234567890.5"}}`)
}

func TestAFloodOfValuesMakesNoMoreTablesAndNoMoreRequests(t *testing.T) {
	for name, template := range map[string]string{"tables": "events_{kind}", "datasets": "raw_{kind}.events"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.produce(schemaless, event(), numbered(`{"kind":"secret%d"}`, 0, 600)...)
			p := w.drain(`{name: events, topics: [events], format: json, outputs: [{table: "` + template + `", route: {kind: record.kind}, max_tables: 3}]}`)
			if counts := p.counts(); counts.Written != 3 || counts.DeadLetters != 597 {
				w.Errorf("the counts are %+v", counts)
			}
			if stats := w.box.BigQuery().Stats(); stats.TablesCreated != 4 || stats.TableGets > 100 {
				w.Errorf("BigQuery counts %+v", stats)
			}
			w.expectResult(w.query("select count(*) as quoting from weir_dead_letters where reason like '%secret%'"), `{"quoting":0}`)
		})
	}
}

func TestALongListOfWideElementsIsUnnestedHiddenAndFlattened(t *testing.T) {
	sent := stock(withOwner(func(value string) string { return fmt.Sprintf(`,"mail":%q`, value) }, func(string) string { return "" }))
	var want []string
	for i := range 600 {
		want = append(want, fmt.Sprintf(`{"id":1,"stock_sku%[1]d":%[2]d,"copy":{"sku%[1]d":%[2]d},"message_index":%[3]d}`, i%skus, i+1, i))
	}
	in(t, []format{protobuf, avro, jsonSchema}, func(w *world, f format) {
		w.produce(f, stockType(text.called("mail")), sent)
		w.drain(events(f, "sensitive: {fields: [stock.mail]}, "+ownLetters, "unnest: stock, columns: {flatten: true, add: {copy: record.stock}, types: {copy: JSON}}"))
		w.expectRows("events", want...)
	})
}

func TestEveryKindOfInputIsReshaped(t *testing.T) {
	t.Parallel()
	const lines = `{"id":1,"lines":[{"n":2},{"n":3}]}`
	const output = "outputs: [{table: events, unnest: lines, columns: {flatten: true, add: {twice: record.lines.n * 2}}}]"
	rows := []string{`{"id":1,"lines_n":2,"twice":4,"message_index":0}`, `{"id":1,"lines_n":3,"twice":6,"message_index":1}`}
	for name, c := range map[string]struct {
		keys, value string
		rows        []string
	}{
		"below a root":         {"format: json, root: payload, " + output, `{"id":9,"payload":` + lines + `}`, rows},
		"in a string":          {"format: json, root: payload, " + output, fmt.Sprintf(`{"payload":%q}`, lines), rows},
		"a change":             {"format: json, envelope: debezium, " + output, `{"op":"c","before":null,"after":` + lines + `,"source":{"ts_ms":1},"ts_ms":1}`, rows},
		"a delete":             {"format: json, envelope: debezium, " + output, `{"op":"d","after":null,"before":` + lines + `,"source":{"ts_ms":1},"ts_ms":1}`, rows},
		"lists in lines":       {"format: json, " + strings.Replace(output, "unnest: lines", "unnest: value.lines", 1), lines + "\n" + `{"id":2}`, append(rows[:2:2], `{"id":2,"message_index":2}`)},
		"one line with a list": {"format: json, " + strings.Replace(output, "unnest: lines", "unnest: value.lines", 1), lines, rows},
		"a list as the root": {
			"format: json, root: payload, outputs: [{table: events, unnest: value}]", `{"payload":[{"id":1},{"id":2}]}`,
			[]string{`{"id":1,"message_index":0}`, `{"id":2,"message_index":1}`},
		},
		"CSV": {
			"format: csv, csv: {columns: [id, n]}, outputs: [{table: events, columns: {add: {twice: int(record.n) * 2}}}]", "1,2", []string{`{"id":"1","n":"2","twice":4}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sendRecords("events", &kgo.Record{Value: []byte(c.value)})
			w.drain("{name: events, topics: [events], " + strings.Replace(c.keys, "record.lines.n * 2", `"has(record.lines) ? record.lines.n * 2 : null"`, 1) + "}")
			w.expectLetters()
			leftOut := append([]string{"change_type", "change_op", "change_time", "change_position", "change_source", "change_unsent"}, ownColumns...)
			w.expectResult(w.query("select * from events", leftOut...), c.rows...)
		})
	}
}

func TestAnOutputThatOnlyFlattensCanFollowOneThatAdds(t *testing.T) {
	w := newWorld(t)
	w.produce(avro, basket, `{"id":1,"lines":[{"cents":1},{"cents":2}]}`)
	w.drain(events(avro, ownLetters, `unnest: lines, columns: {hash: [a], hash_key: pepper, add: {a: "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]"}}}, {table: flat, columns: {flatten: true}`))
	w.expectRows("flat", `{"id":1,"lines":[{"cents":1},{"cents":2}]}`)
}

func TestAListAndAnObjectShareTheirColumns(t *testing.T) {
	w := newWorld(t)
	w.sendInOrder([]byte(`{"id":1}`), []byte(`[{"id":2}]`))
	w.drain(events(schemaless, "", "unnest: value"))
	w.expectColumns("events", "id INTEGER, message_index INTEGER")
}

func TestSchemalessKeysThatFlattenToOneNameAreBothKept(t *testing.T) {
	w := newWorld(t)
	w.sendInOrder([]byte(`{"a":{"id":1},"a_id":2}`))
	w.drain(events(schemaless, "", "columns: {flatten: true}"))
	w.expectMentions(fmt.Sprint(w.query("select * from events", ownColumns...)), ":1", ":2")
}

func TestWhatIsReadThroughAMapKeepsItsTagAndIsInTheLock(t *testing.T) {
	w := newWorld(t)
	const schema = `{"type":"record","name":"Event","fields":[{"name":"id","type":"long"},
		{"name":"people","type":{"type":"map","values":{"type":"record","name":"Person","fields":[{"name":"ssn","type":"string"}]}}}]}`
	w.sendInOrder(append(avro.frame(byID(w.registerText("events-value", avro, schema))), 2, 0))
	tagged := "policy_tags: {people.value.ssn: " + closedTag + "}"

	p := w.start(`{name: events, topics: [events], format: avro, ` + ownLetters + `, outputs: [{table: "to_{ssn}", route: {ssn: record.people.owner.ssn}, columns: {` + tagged + `}}]}`)
	w.expectMentions(fmt.Sprint(w.awaitTrouble(p)), "route.ssn reads a field that has a policy tag")
	p.stop()

	w.drain(events(avro, ownLetters, "columns: {add: {owner: record.people.owner.ssn}, "+tagged+"}"))
	w.expectSame("tags", w.taggedColumns("events"), []string{"people.value.ssn", "owner"})

	pipelines, err := service.Compile(w.Context(), w.load(events(avro, ownLetters, "columns: {keep: [id], add: {owner: record.people.owner.ssn}}")))
	w.must(err)
	_, grants, err := plan.Review(w.Context(), pipelines[0], table.Rehearse(nil))
	w.must(err)
	w.expectSame("the fields", grants[0].Fields, []string{"id", "people.key", "people.value.ssn"})
}
