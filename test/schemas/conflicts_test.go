package schemas

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	rest "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/fault"
)

// reported is a pod's status as the API gives it.
func (w *world) reported(p *pod) string {
	w.Helper()
	text, err := json.Marshal(p.status())
	w.must(err)
	return string(text)
}

// sendInOrder sends values to the first partition.
func (w *world) sendInOrder(values ...[]byte) {
	w.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Value: value})
	}
	w.sendRecords("events", records...)
}

// alter changes the table events as an operator would.
func (w *world) alter(change func(*rest.Table)) {
	w.Helper()
	table := w.table("events")
	change(table)
	_, err := w.bigQuery().Tables.Patch(project, dataset, "events", table).Do()
	w.must(err)
}

func TestAStraySchemaIsADeadLetterOnlyWhereItDoesNotFit(t *testing.T) {
	in(t, declared, func(w *world, f format) {
		lines := numbered(`{"id":%[1]d,"in":{"amount":%[1]d}}`, 1, 5)
		usual := w.encode(f, event(id, record("in", integer.called("amount"))), lines...)
		stray := w.encode(f, event(id, text.called("other"), record("in", list(integer.called("amount")))), `{"id":9,"in":{"amount":[1,2]}}`)
		w.sendInOrder(slices.Concat(usual[:2], stray, usual[2:])...)
		p := w.drain(strings.Replace(events(f, "dead_letters: {table: weir_dead_letters}", ""), "{table: events}", "{table: events}, {table: ids, columns: {keep: [id]}}", 1))

		w.expectColumns("events", "id INTEGER, in {amount INTEGER}")
		w.expectRows("events", lines...)
		w.expectRows("ids", append(numbered(`{"id":%d}`, 1, 5), `{"id":9}`)...)
		w.expectLetters("field in.amount (list of integer) does not fit column in.amount (INT64)")
		schema := "the record's own schema"
		if f != connect {
			schema = fmt.Sprint("schema ", binary.BigEndian.Uint32(stray[0][1:]))
		}
		w.expectMentions(w.reported(p), `"offset":2,"reason":"`+schema+" does not fit", "field in.amount")
	})
}

func TestARunOfStraysCostsFewRequestsAndAMendedTableTakesTheNext(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "id INTEGER", "amount DATE")
	root := event(id, list(integer.called("amount")))
	const strays = 2000
	w.produce(avro, root, numbered(`{"id":%d,"amount":[1]}`, 0, strays)...)
	w.start(events(avro, "", ""))
	w.catchUp()
	if reads := w.box.BigQuery().Stats().TableGets; reads > strays/50 {
		t.Errorf("the table was read %d times", reads)
	}
	w.must(w.bigQuery().Tables.Delete(project, dataset, "events").Do())
	w.produce(avro, root, `{"id":-1,"amount":[1]}`)
	w.catchUp()
	w.expectRows("events", `{"id":-1,"amount":[1]}`)
}

func TestAConflictThatIsNoRecordsFaultHolds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ column, keys, remedy string }{
		"a type that fits no value": {"note STRING", "columns: {types: {id: TIME}}", "columns.types"},
		"a column of weir's":        {"message_offset DATE", "", "metadata.namespace"},
		"numbers without a unit":    {"id TIMESTAMP", "", "columns.time_unit"},
		"no primary key":            {"id INTEGER", "mode: upsert, primary_key: [id]", "ADD PRIMARY KEY"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.createTable("events", c.column)
			w.produce(avro, event(id), `{"id":1}`)
			trouble := w.awaitTrouble(w.start(events(avro, "", c.keys)))
			if !trouble.Held || trouble.ID != fault.SchemaConflict {
				t.Errorf("%+v", trouble)
			}
			w.expectMentions(trouble.Remedy, c.remedy)
			w.expectLetters()
		})
	}
}

func TestAStraySchemaIsADeadLetterAtATopicOutputEvenIfItComesFirst(t *testing.T) {
	in(t, projectable, func(w *world, f format) {
		root := event(id, text.called("city"))
		w.registerAs("team-value", f, root)
		w.registerAs("events-value", f, root)
		stray := w.encode(f, event(id, record("city", id)), `{"id":9,"city":{"id":1}}`)[0]
		w.sendInOrder(stray, w.encode(f, root, `{"id":1,"city":"Oslo"}`)[0], stray)
		w.createTopic("events")
		p := w.start(sliced(f, "", ""))
		w.catchUp()
		w.expectMessages("team", `{"id":1,"city":"Oslo"}`)
		w.expectMentions(w.reported(p), `"dead_letters":2`, "does not fit the output", "city")
	})
}

func TestATopicOutputThatCanReadNoSchemaOfItsTopicHolds(t *testing.T) {
	w := newWorld(t)
	w.registerAs("team-value", avro, event(required(text.called("city"))))
	w.produce(avro, event(id), `{"id":1}`)
	if trouble := w.awaitTrouble(w.start(sliced(avro, "", ""))); !trouble.Held || trouble.ID != fault.SchemaConflict {
		t.Errorf("%+v", trouble)
	}
}

func TestAStrayNumberForATimeIsADeadLetterOnceAnotherSchemaHasFitted(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "at TIMESTAMP")
	const line = `{"at":"2024-02-29T12:00:00.000001Z"}`
	w.sendInOrder(w.encode(avro, event(instant.called("at")), line)[0], w.encode(avro, event(integer.called("at")), `{"at":1}`)[0])
	w.drain(events(avro, "", ""))
	w.expectRows("events", line)
	w.expectLetters("columns.time_unit")
}

func TestAStrayThatComesFirstDoesNotGiveTheTableItsColumns(t *testing.T) {
	in(t, registrable, func(w *world, f format) {
		root := event(id, integer.called("amount"))
		w.registerAs("events-value", f, root)
		const line = `{"id":1,"amount":1}`
		w.sendInOrder(w.encode(f, event(id, list(integer.called("amount"))), `{"id":9,"amount":[1]}`)[0], w.encode(f, root, line)[0])
		w.drain(events(f, "", ""))
		w.expectRows("events", line)
		w.expectLetters("as version 1 of events-value would create it: field amount (list of integer)")
	})
}
