package schemas

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

func TestEachTypeGoesToItsTableAndTheCommitWaitsForAll(t *testing.T) {
	in(t, declared, func(w *world, f format) {
		created := numbered(`{"id":%d,"total":1.5}`, 0, 6)
		cancelled := numbered(`{"id":%d,"why":"late"}`, 0, partitions)
		w.box.BigQuery().SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: fakebq.TablesUpdateData, Table: "shop_Cancelled"}}})
		w.produce(f, record("Cancelled", id, text.called("why")), cancelled...) // the first of each partition
		w.produce(f, record("Created", id, double.called("total")), created...)
		w.createTopic("marks")
		p := w.start(`{name: events, topics: [events, marks], format: ` + f.setting + `, outputs: [{table: "{type}"}]}`)
		w.expectMentions(w.awaitTrouble(p).Table, "shop_Cancelled")
		w.await("the other type's rows", func() bool { return p.counts().Written == int64(len(created)) })
		// A later record of another topic shows that commits are being made.
		w.send("marks", nil)
		w.awaitCommitted("events", "marks")
		if n := w.committed("events", "events"); n > 0 {
			w.Errorf("%d records are committed ahead of those that are not stored", n)
		}

		w.box.BigQuery().SetFaults(fakebq.Faults{})
		w.catchUp()
		w.expectRows("shop_Created", created...)
		w.expectRows("shop_Cancelled", cancelled...)
	})
}

func TestTypesOfSeveralFormatsShareATopic(t *testing.T) {
	w := newWorld(t)
	w.produce(avro, record("Created", id, double.called("total")), `{"id":1,"total":1.5}`)
	w.produce(jsonSchema, record("Cancelled", id, text.called("why")), `{"id":1,"why":"late"}`)
	w.produce(connect, record("Created", id), `{"id":2}`)
	w.produce(schemaless, field{}, `{"id":3}`)
	schema, err := w.registry.CreateSchema(w.Context(), "shop.proto", sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; package shop;
		message Created { int64 id = 1; } message Refund { message Unused {} message Paid { int64 cents = 1; } }`})
	w.must(err)
	// The indexes [0] in short, and [1, 1]; then field 1.
	w.send("events", append(byID(schema.ID), 0, 0x08, 4), append(byID(schema.ID), 4, 2, 2, 0x08, 99))
	w.drain(`{name: events, topics: [events], format: json, outputs: [{table: "{type}"}]}`)
	w.expectTables("shop_Created", "shop_Cancelled", "shop_Refund_Paid", "events")
	w.expectRows("shop_Created", `{"id":1,"total":1.5}`, `{"id":2}`, `{"id":4}`)
	w.expectRows("shop_Cancelled", `{"id":1,"why":"late"}`)
	w.expectRows("shop_Refund_Paid", `{"cents":99}`)
	w.expectRows("events", `{"id":3}`)
}

func TestAPatternTakesInNewTopicsAndNamesTheirTables(t *testing.T) {
	w := newWorld(t)
	send := func(topic string) {
		w.send(topic, w.encode(avro, event(text.called("from")), `{"from":"`+topic+`"}`)...)
	}
	for _, topic := range []string{"pg.eu.orders", "pg.eu.orders-dlq", "old.pg.eu.orders", "pg.eu.orders.v2"} {
		send(topic)
	}
	w.start(`{name: pg, format: avro, topic_pattern: 'pg\.(?P<region>\w+)\.(?P<entity>[\w-]+)', exclude_topics: ['.*-dlq', orders],
		outputs: [{table: "{region}.{entity}"}, {table: "all_{topic}"}]}`)
	w.awaitCommitted("pg", "pg.eu.orders")

	send("pg.us.refunds-dlq")
	send("pg.us.line-items")
	w.awaitCommitted("pg", "pg.us.line-items")
	w.expectTables("eu.orders", "us.line_items", "all_pg_eu_orders", "all_pg_us_line_items")
	w.expectRows("eu.orders", `{"from":"pg.eu.orders"}`)
	w.expectRows("us.line_items", `{"from":"pg.us.line-items"}`)
	w.expectRows("all_pg_us_line_items", `{"from":"pg.us.line-items"}`)
}

func TestTopicsWhoseNamesCollideShareATableAndStayApartByTopic(t *testing.T) {
	w := newWorld(t)
	w.send("a.b", []byte(`{"x":1}`))
	w.send("a-b", []byte(`{"y":2}`))
	w.drain(`{name: all, topic_pattern: 'a.b', format: json, outputs: [{table: "{topic}"}]}`)
	w.expectResult(w.query("select message_topic, x, y from a_b"), `{"message_topic":"a.b","x":1}`, `{"message_topic":"a-b","y":2}`)
}

func TestPipelinesOnTwoClustersKeepTheirSchemasApart(t *testing.T) {
	w := newWorld(t)
	other := anotherWorld(t)
	// Both registries call their schema 1, and both groups have one name.
	w.produce(avro, event(id), `{"id":1}`)
	other.produce(avro, event(text.called("note")), `{"note":"a"}`)
	e := other.box.Endpoints()
	w.drain(events(avro, "", ""), fmt.Sprintf(`{name: far, group: weir-events, kafka: {brokers: [%q]}, registry: {url: %q},
		topics: [events], format: avro, outputs: [{table: events}, {table: far}]}`, e.Kafka, e.Registry))
	w.expectRows("events", `{"id":1}`, `{"note":"a"}`)
	w.expectRows("far", `{"note":"a"}`)
	w.catchUp()
	other.catchUp()
	other.expectTables()
}

func TestEachOutputHasItsOwnFilterAndColumns(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		lines := []string{`{"id":1,"region":"EU","buyer":{"zip":"0150","age":30}}`, `{"id":2,"region":"US","buyer":{"zip":"10001","age":17}}`, `{"id":3}`}
		values := w.encode(f, event(id, text.called("region"), record("buyer", text.called("zip"), integer.called("age"))), lines...)
		w.sendRecords("events",
			&kgo.Record{Value: values[0]}, &kgo.Record{Value: values[1], Key: []byte("vip")},
			&kgo.Record{Value: values[2], Partition: 2, Headers: []kgo.RecordHeader{{Key: "app", Value: []byte("ios")}}})
		p := w.drain(`{name: events, topics: [events], format: ` + f.setting + `, outputs: [
			{table: everything},
			{table: eu, filter: 'record.region == "EU" && record.buyer.age >= 18', columns: {rename: {buyer: customer, buyer.zip: postcode}, types: {id: STRING, buyer.age: NUMERIC}}},
			{table: keyed, filter: 'key == "vip"', columns: {types: {buyer: JSON}}},
			{table: ios, filter: '"app" in headers && headers["app"] == "ios" && partition == 2 && topic == "events"'},
			{table: nothing, filter: record.id > 3}]}`)
		w.expectTables("everything", "eu", "keyed", "ios")
		w.expectRows("everything", lines...)
		w.expectColumns("eu", "id STRING, region STRING, customer {postcode STRING, age NUMERIC}")
		w.expectRows("eu", `{"id":"1","region":"EU","customer":{"postcode":"0150","age":"30"}}`)
		w.expectColumns("keyed", "id INTEGER, region STRING, buyer JSON")
		w.expectRows("keyed", lines[1])
		w.expectRows("ios", lines[2])
		for _, o := range p.status().Topics[0].Outputs {
			if o.Written+o.Filtered != int64(len(lines)) {
				w.Errorf("%+v", o)
			}
		}
	})
}

func TestARecordThatOneOutputRefusesStillReachesTheOthers(t *testing.T) {
	in(t, declared, func(w *world, f format) {
		w.produce(f, event(text.called("code")), `{"code":"12"}`, `{"code":"twelve"}`)
		w.drain(`{name: events, topics: [events], format: ` + f.setting + `, outputs: [{table: numbers, columns: {types: {code: INT64}}}, {table: texts}]}`)
		w.expectRows("numbers", `{"code":12}`)
		w.expectRows("texts", `{"code":"12"}`, `{"code":"twelve"}`)
		w.expectResult(w.query("select output, error_id, instr(reason, 'twelve') as quoted from weir_dead_letters"), `{"output":"numbers","error_id":"invalid-value","quoted":0}`)
	})
}

func TestMetadataSaysWhereARowCameFrom(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		values := w.encode(f, event(id, text.called("kafka")), `{"id":1}`, `{"id":2,"kafka":"mine"}`)
		at := time.UnixMilli(1_700_000_000_123)
		w.sendRecords("events", &kgo.Record{Value: values[0], Partition: 2, Timestamp: at}, &kgo.Record{
			Value: values[1], Partition: 2, Timestamp: at, Key: []byte{0xff, 0},
			Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("1")}, {Key: "a"}},
		})
		w.drain(`{name: events, topics: [events], format: ` + f.setting + `, outputs: [
			{table: flat, metadata: {key: true, headers: true}}, {table: nested, metadata: {namespace: kafka, key: true, headers: true}}]}`)

		const from = `"message_topic":"events","message_partition":2,"message_timestamp":"2023-11-14T22:13:20.123000Z",`
		const first, second = from + `"message_offset":0`, from + `"message_offset":1,"message_key":"/wA=","message_headers":[{"key":"a","value":"MQ=="},{"key":"a"}]`
		w.expectResult(w.query("select * from flat", "load_time"), `{"id":1,`+first+`}`, `{"id":2,"kafka":"mine",`+second+`}`)
		nested := w.query("select id, " + suffixed("kafka", "kafka") + " as own from nested")
		w.expectResult(nested, `{"id":1}`, `{"id":2,"own":"mine"}`)
		for i, row := range w.query("select kafka from nested order by id") {
			w.expectResult([]string{loadTime.ReplaceAllString(row, "")}, `{"kafka":{`+[]string{first, second}[i]+`}}`)
		}
		w.expectSame("partition columns", []string{w.table("flat").TimePartitioning.Field, w.table("nested").TimePartitioning.Field}, []string{"load_time", ""})
	})
}

var loadTime = regexp.MustCompile(`"load_time":"[^"]+",`)
