package schemas

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline"
)

func TestAConflictHoldsOnlyWhatFeedsItUntilTheTableIsMended(t *testing.T) {
	in(t, declared, func(w *world, f format) {
		w.createTable("orders", "id INTEGER", "in RECORD", "in.paid DATE")
		root := event(id, record("in", boolean.called("paid")))
		lines := numbered(`{"id":%d,"in":{"paid":true}}`, 0, 9)
		w.send("orders", w.encode(f, root, lines...)...)
		w.createTopic("refunds")
		p := w.start(`{name: shop, topics: [orders, refunds], format: ` + f.setting + `, outputs: [{table: "{topic}", on_conflict: hold}]}`)

		var trouble pipeline.Trouble
		w.await("every partition to be held", func() bool {
			trouble = w.awaitTrouble(p)
			return len(trouble.Partitions) == partitions
		})
		if !trouble.Held || trouble.ID != fault.SchemaConflict || trouble.Topic != "orders" || trouble.Table != "acme.raw.orders" {
			w.Errorf("%+v", trouble)
		}
		w.expectMentions(trouble.Cause, "field in.paid (boolean)", "column in.paid (DATE)")
		w.expectMentions(trouble.Remedy, "columns.rename", "change the column's type")

		w.send("refunds", w.encode(f, root, lines...)...)
		w.awaitCommitted("shop", "refunds")
		w.expectRows("refunds", lines...)
		if n := w.committed("shop", "orders"); n > 0 || p.status().State != pipeline.Held {
			w.Errorf("%d held records are committed, and the state is %s", n, p.status().State)
		}

		w.must(w.bigQuery().Tables.Delete(project, dataset, "orders").Do())
		w.awaitCommitted("shop", "orders")
		w.expectRows("orders", lines...)
		w.expectLetters()
		w.await("the hold to be lifted", func() bool { return p.status().State == pipeline.Running })
	})
}

func TestAConflictKeepsTheRecordsAroundItAndRenameMendsIt(t *testing.T) {
	in(t, declared, func(w *world, f format) {
		old := w.encode(f, event(text.called("tag")), `{"tag":"before"}`, `{"tag":"after"}`, `{"tag":"beside"}`)
		changed := w.encode(f, event(list(text.called("tag"))), `{"tag":["a","b"]}`)[0]
		w.sendRecords("events", &kgo.Record{Value: old[0]}, &kgo.Record{Value: changed}, &kgo.Record{Value: old[1]})
		p := w.start(events(f, "", "on_conflict: hold"))
		trouble := w.awaitTrouble(p)
		w.expectMentions(trouble.Cause, "field tag (list of string) does not fit column tag (STRING)")
		if !slices.Equal(trouble.Partitions, []int32{0}) {
			w.Errorf("%+v", trouble)
		}
		w.sendRecords("events", &kgo.Record{Value: old[2], Partition: 1})
		w.await("the others' commits", func() bool { return w.committed("events", "events") == 2 })
		p.stop()
		w.expectRows("events", `{"tag":"before"}`, `{"tag":"beside"}`)

		// Both versions go on coming, and only a JSON column takes both.
		w.expectMentions(trouble.Remedy, "columns.rename: {tag: tag_json}", "columns.types: {tag: JSON}")
		w.drain(events(f, "", "on_conflict: hold, columns: {rename: {tag: tag_json}, types: {tag: JSON}}"))
		w.expectRows("events", `{"tag":"before"}`, `{"tag":"beside"}`, `{"tag_json":["a","b"]}`, `{"tag_json":"after"}`)
	})
}

func TestWithoutEvolveTheTableNeverChanges(t *testing.T) {
	const known, more = `{"id":1}`, `{"id":2,"note":"a"}`
	cases := []struct {
		name, onUnmapped string
		columns, rows    []string
		letters          []string
	}{
		{"rescued", "rescue", []string{"id INTEGER", "weir_rescued JSON"}, []string{known, `{"id":2,"weir_rescued":{"note":"a"}}`}, nil},
		{"no column to rescue to", "rescue", []string{"id INTEGER"}, []string{known}, []string{"weir_rescued"}},
		{"dead letter", "dead-letter", []string{"id INTEGER", "weir_rescued JSON"}, []string{known}, []string{"note"}},
		{"dropped", "drop", []string{"id INTEGER", "weir_rescued JSON"}, []string{known, `{"id":2}`}, nil},
	}
	t.Parallel()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			in(t, everyFormat, func(w *world, f format) {
				w.createTable("events", c.columns...)
				w.produce(f, event(id, text.called("note")), known, more)
				p := w.drain(events(f, "", "evolve: false, on_unmapped: "+c.onUnmapped))
				w.expectRows("events", c.rows...)
				w.expectLetters(c.letters...)
				if counted := p.counts(); counted.Unmapped+counted.DeadLetters != 1 || w.box.BigQuery().Stats().TablePatches > 0 {
					w.Errorf("%+v, %+v", counted, w.box.BigQuery().Stats())
				}
			})
		})
	}
}

func TestOnUnmappedDecidesOnDataThatNoSchemaExplains(t *testing.T) {
	sent := `{"id":1,"in":{"x":2,"extra":3}}`
	in(t, everyFormat, func(w *world, f format) {
		x := integer.called("x")
		root := event(id, record("in", x))
		keys := ""
		rescued := `{"in.extra":3}`
		switch f {
		case avro:
			w.Skip("Avro data cannot go beyond its schema")
		case protobuf:
			keys = "schema: {message: shop.Event, file: " + w.write("event.proto", f.schema(root)) + "}"
			rescued = `{"in.2":[{"varint":3}]}`
			w.send("events", w.bare(f, event(id, record("in", x, integer.called("extra"))), sent)...)
		case schemaless:
			w.createTable("rescue", "id INTEGER", "in RECORD", "in.x INTEGER")
			keys = "json: {max_columns: 3}"
			fallthrough
		default:
			w.produce(f, root, sent)
		}
		w.drain(strings.Replace(events(f, keys, ""), "{table: events}",
			"{table: rescue}, {table: drop, on_unmapped: drop}, {table: strict, on_unmapped: dead-letter}", 1))
		w.expectRows("rescue", `{"id":1,"in":{"x":2},"weir_rescued":`+rescued+`}`)
		w.expectRows("drop", `{"id":1,"in":{"x":2}}`)
		w.expectRows("strict")
		w.expectLetters("unmapped")
	})
}
