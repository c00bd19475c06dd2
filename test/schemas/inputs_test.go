package schemas

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

var csvRows = format{name: "csv", setting: "csv"}

const people = "csv: {columns: [id, email, born]}"

func TestCellsOfCSVTakeTheirColumnsTypes(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "born DATE")
	w.send("events", []byte("id,email,born"), []byte("7,,2001-02-03"), []byte(`"",007,""`), []byte("seven,a,"))
	w.drain(events(csvRows, people, "columns: {types: {id: INT64}}"))
	w.expectRows("events", `{"id":7,"born":"2001-02-03"}`, `{"email":"007"}`)
	w.expectLetters("field id: this string cannot be stored exactly")
}

func TestAHeaderOfCSVDeletesNoRow(t *testing.T) {
	w := newWorld(t)
	w.sendRecords("events", &kgo.Record{Key: []byte("7"), Value: []byte("7,a,")}, &kgo.Record{Key: []byte("7"), Value: []byte("id,email,born")})
	p := w.drain(events(csvRows, people, "mode: upsert, primary_key: [id]"))
	w.expectRows("events", `{"id":"7","email":"a"}`)
	if counts := p.counts(); counts.Filtered != 1 {
		t.Errorf("the counts are %+v", counts)
	}
}

func TestAFieldStaysHiddenInARecordOfSeveralRows(t *testing.T) {
	const hiding = "sensitive: {fields: [email]}, " + ownLetters
	t.Run("csv", func(t *testing.T) {
		w := newWorld(t)
		w.send("events", []byte("1,a@example.com,\n2,b@example.com,"), []byte("3,c@example.com,"))
		w.drain(events(csvRows, people+", "+hiding, ""))
		w.expectRows("events", `{"value":[{"id":"1"},{"id":"2"}]}`, `{"id":"3"}`)
	})
	in(t, []format{jsonSchema, schemaless}, func(w *world, f format) {
		w.produce(f, event(id, text.called("email")), `{"id":1,"email":"a@example.com"}`+"\n"+`{"id":2}`, `[{"id":3,"email":"c@example.com"}]`, `{"id":4,"email":"d"}`)
		w.drain(events(f, hiding, ""))
		w.expectRows("events", `{"value":[{"id":1},{"id":2}]}`, `{"value":[{"id":3}]}`, `{"id":4}`)
	})
}

func TestUnnestGivesARowForEachLineHoweverManyARecordHas(t *testing.T) {
	const hiding = "sensitive: {fields: [email]}, " + ownLetters
	t.Run("csv", func(t *testing.T) {
		w := newWorld(t)
		w.send("events", []byte("id,email,born\n1,a@example.com,\n2,b@example.com,"), []byte("3,c@example.com,"))
		w.drain(events(csvRows, people+", "+hiding, "unnest: value, columns: {types: {id: INT64}}"))
		w.expectRows("events", `{"id":1,"message_index":0}`, `{"id":2,"message_index":1}`, `{"id":3,"message_index":0}`)
	})
	in(t, []format{jsonSchema, schemaless}, func(w *world, f format) {
		w.produce(f, event(id, text.called("email")), `{"id":1,"email":"a@example.com"}`+"\n"+`{"id":2}`, `{"id":3,"email":"c"}`)
		w.drain(events(f, hiding, "unnest: value"))
		w.expectRows("events", `{"id":1,"message_index":0}`, `{"id":2,"message_index":1}`, `{"id":3,"message_index":0}`)
	})
}

func TestARootThatIsAListCanBeUnnested(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, enveloped, `{"body":{"id":1,"lines":[{"sku":"a"},{"sku":"b"}]}}`)
		w.drain(events(f, "root: body.lines", "unnest: value"))
		w.expectRows("events", `{"sku":"a","message_index":0}`, `{"sku":"b","message_index":1}`)
	})
}
