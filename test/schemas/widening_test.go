package schemas

import (
	"slices"
	"strings"
	"testing"

	rest "google.golang.org/api/bigquery/v2"
)

func TestAWidenedFieldGetsAColumnBesideItsOldOne(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		version := func(k kind) field {
			return event(k.called("price"), list(record("items", k.called("kg"), list(k.called("sizes")))))
		}
		const old = `{"price":10,"items":[{"kg":1,"sizes":[1]}]}`
		w.produce(f, version(integer), old)
		w.drain(events(f, "", ""))
		w.produce(f, version(double), `{"price":19.99,"items":[{"kg":0.5,"sizes":[1,2.5]}]}`)
		w.produce(f, version(integer), old)
		p := w.drain(events(f, "", ""))
		w.expectColumns("events", "price INTEGER, items []{kg INTEGER, sizes []INTEGER, kg_float64 FLOAT, sizes_float64 []FLOAT}, price_float64 FLOAT")
		w.expectRows("events", old, old, `{"price_float64":19.99,"items":[{"kg_float64":0.5,"sizes_float64":[1,2.5]}]}`)
		w.expectLetters()
		w.expectMentions(w.reported(p), `"path":"items.kg","outcome":"widened","column":"items.kg_float64"`)
	})
}

func TestABooleanAndAnIntegerWidenToEachOther(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, event(integer.called("a"), boolean.called("b")), `{"a":1,"b":true}`)
		w.drain(events(f, "", ""))
		w.produce(f, event(boolean.called("a"), integer.called("b")), `{"a":true,"b":2}`)
		w.drain(events(f, "", ""))
		w.expectRows("events", `{"a":1,"b":true}`, `{"a_bool":true,"b_int64":2}`)
	})
}

func TestFreeTextGoesBesideADateColumn(t *testing.T) {
	date := kind{jsonSchema: `"type":"string","format":"date"`}
	in(t, []format{jsonSchema, schemaless}, func(w *world, f format) {
		w.produce(f, event(date.called("due")), `{"due":"2024-02-29"}`)
		w.drain(events(f, "", ""))
		w.produce(f, event(text.called("due")), `{"due":"soon"}`, `{"due":"2024-03-01"}`)
		w.drain(events(f, "", ""))
		w.expectRows("events", `{"due":"2024-02-29"}`, `{"due_string":"soon"}`, `{"due":"2024-03-01"}`)
	})
}

func TestATypeThatBecomesAUnionIsWidened(t *testing.T) {
	w := newWorld(t)
	w.produce(avro, event(integer.called("v")), `{"v":1}`)
	w.drain(events(avro, "", ""))
	w.produce(avro, event(required(kind{avro: `["null","long","string"]`}.called("v"))), `{"v":"a"}`)
	w.drain(events(avro, "", ""))
	w.expectRows("events", `{"v":1}`, `{"v_record":{"string":"a"}}`)
}

func TestAColumnThatWeirDidNotInferIsNotWidenedAndItsPathIsNamed(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "price INTEGER", "items RECORD REPEATED", "items.kg INTEGER")
	config := events(schemaless, "", "columns: {types: {n: INT64}}")
	w.produce(schemaless, event(), `{"n":1,"own":1}`)
	w.drain(config)
	w.produce(schemaless, event(), `{"price":19.99,"n":0.5,"own":0.5,"items":[{"kg":0.5}]}`)
	p := w.drain(config)
	w.expectRows("events", `{"n":1,"own":1}`, `{"own_float64":0.5,"items":[{}],"weir_rescued":{"price":19.99,"n":0.5,"items[0].kg":0.5}}`)
	w.expectMentions(w.reported(p), `"path":"price","outcome":"rescued"`, `"path":"items.kg","outcome":"rescued"`, `"path":"own","outcome":"widened"`)
}

func TestWeirKnowsTheFirstColumnsOfItsOwnTableWithoutDescriptions(t *testing.T) {
	w := newWorld(t)
	w.produce(schemaless, event(), `{"price":10}`)
	w.drain(events(schemaless, "", ""))
	w.alter(func(table *rest.Table) {
		table.Description = "Prices."
		table.Schema.Fields[0].Description = ""
		table.Schema.Fields[0].ForceSendFields = []string{"Description"}
		table.Schema.Fields = addColumn(table.Schema.Fields, []string{"by_hand", "INTEGER", "NULLABLE"})
	})
	w.produce(schemaless, event(), `{"price":19.99,"by_hand":0.5}`)
	w.drain(events(schemaless, "", ""))
	w.expectRows("events", `{"price":10}`, `{"price_float64":19.99,"weir_rescued":{"by_hand":0.5}}`)
}

func TestAKeyCannotTakeAWidenedColumnNorTheOtherWayRound(t *testing.T) {
	w := newWorld(t)
	for _, line := range []string{`{"a":1,"b":1,"b_float64":0.25}`, `{"a":0.5,"b":0.5}`, `{"a_float64":0.75}`} {
		w.produce(schemaless, event(), line)
		w.drain(events(schemaless, "", ""))
	}
	w.expectRows("events", `{"a":1,"b":1,"b_float64":0.25}`, `{"a_float64":0.5,"`+suffixed("b_float64", "b as FLOAT64")+`":0.5}`,
		`{"`+suffixed("a_float64", "a_float64")+`":0.75}`)
}

func TestAPrimaryKeyNeverWidens(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		config := events(f, "", "mode: upsert, primary_key: [id]")
		w.sendInOrder(w.encode(f, event(id, integer.called("n")), `{"id":1,"n":1}`)...)
		w.drain(config)
		w.sendInOrder(w.encode(f, event(double.called("id"), integer.called("n")), `{"id":1.5,"n":2}`)...)
		w.sendInOrder(w.encode(f, event(id, double.called("n")), `{"id":1,"n":2.5}`)...)
		w.drain(config)
		w.expectRows("events", `{"id":1,"n_float64":2.5}`)
		w.expectLetters("field id")
	})
}

func TestAWidenedColumnInheritsThePolicyTag(t *testing.T) {
	const tag = "projects/acme/locations/us/taxonomies/1/policyTags/2"
	in(t, everyFormat, func(w *world, f format) {
		config := events(f, ownLetters, "columns: {policy_tags: {pay: "+tag+"}}")
		w.produce(f, event(integer.called("pay"), integer.called("bonus")), `{"pay":1,"bonus":1}`)
		w.drain(config)
		w.alter(func(table *rest.Table) {
			table.Schema.Fields[1].PolicyTags = &rest.TableFieldSchemaPolicyTags{Names: []string{tag}}
		})
		w.produce(f, event(double.called("pay"), double.called("bonus")), `{"pay":1.5,"bonus":1.5}`)
		w.drain(config)
		var tagged []string
		for _, column := range w.table("events").Schema.Fields {
			if column.PolicyTags != nil && slices.Equal(column.PolicyTags.Names, []string{tag}) {
				tagged = append(tagged, column.Name)
			}
		}
		w.expectSame("tagged columns", tagged, []string{"pay", "bonus", "pay_float64", "bonus_float64"})
	})
}

func TestWithoutEvolveTheRemedyNamesTheWiderColumn(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "amount INTEGER")
	w.produce(avro, event(double.called("amount")), `{"amount":0.5}`)
	p := w.start(events(avro, "", "evolve: false, on_conflict: hold"))
	w.expectMentions(w.awaitTrouble(p).Remedy, "add the column amount_float64 FLOAT64")
	w.alter(func(table *rest.Table) {
		table.Schema.Fields = addColumn(table.Schema.Fields, []string{"amount_float64", "FLOAT", "NULLABLE"})
	})
	w.catchUp()
	w.expectRows("events", `{"amount_float64":0.5}`)
}

func TestAFloodOfKeysNeitherHidesARescuedPathNorPutsAnAddressInTheStatus(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "price INTEGER", "by RECORD", "by.a INTEGER", "weir_rescued JSON")
	flood := `{"by":{"ann.lee@example.com":1,` + strings.Join(numbered(`"u%d":1`, 0, 600), ",") + `}}`
	w.sendInOrder([]byte(flood), []byte(`{"price":0.5}`))
	status := w.reported(w.drain(events(schemaless, "", "evolve: false")))
	w.expectMentions(status, `"path":"price","outcome":"rescued"`, `"path":"by.*"`)
	if strings.Contains(status, "ann") || strings.Count(status, `"path"`) > 110 {
		t.Error(status)
	}
}
