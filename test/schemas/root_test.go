package schemas

import (
	"strconv"
	"testing"
)

var enveloped = event(text.called("trace"), record("body", id, text.called("email"), list(record("lines", text.called("sku")))))

// inString has a root that holds JSON.
var inString = event(text.called("trace"), text.called("body"))

func withBody(body string) string { return `{"trace":"t","body":` + strconv.Quote(body) + `}` }

func TestARootStandsForTheRecord(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, enveloped, `{"trace":"t","body":{"id":1,"lines":[{"sku":"a"},{"sku":"b"}]}}`, `{"trace":"t"}`, `{"body":{"id":2}}`)
		w.drain(events(f, "root: body", "filter: record.id == 1"))
		w.expectRows("events", `{"id":1,"lines":[{"sku":"a"},{"sku":"b"}]}`)
		w.expectLetters("the root body is null or absent")
	})
}

func TestARootMayBeAStringThatHoldsJSON(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, inString, withBody(`{"id":1,"price":2}`), withBody(`{"id":2,"price":2.5}`), withBody(`{"id":3,"price":3}`), withBody("plain words"))
		w.drain(events(f, "root: body", ""))
		w.expectRows("events", `{"id":1,"price":2}`, `{"id":2,"price":2.5}`, `{"id":3,"price":3}`)
		w.expectLetters("the root body is not a record")
	})
}

func TestARootLeadsOnInsideAString(t *testing.T) {
	in(t, []format{avro, schemaless}, func(w *world, f format) {
		w.produce(f, inString, withBody(`{"kind":"x","data":{"id":1}}`), withBody(`{"kind":tru,"data":{"id":2}}`))
		w.drain(events(f, "root: body.data", ""))
		w.expectRows("events", `{"id":1}`)
		w.expectLetters("not valid JSON")
	})
}

func TestARootThatIsAListIsTheListValue(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, enveloped, `{"body":{"id":1,"lines":[{"sku":"a"},{"sku":"b"}]}}`)
		w.drain(events(f, "root: body.lines", ""))
		w.expectRows("events", `{"value":[{"sku":"a"},{"sku":"b"}]}`)
	})
}

func TestOnlyWhatIsInsideTheRootIsRescued(t *testing.T) {
	in(t, []format{jsonSchema, connect}, func(w *world, f format) {
		w.produce(f, enveloped, `{"bodyguard":"out","other":"out","body":{"id":1,"extra":"in"}}`)
		w.drain(events(f, "root: body", ""))
		w.expectRows("events", `{"id":1,"weir_rescued":{"extra":"in"}}`)
	})
}

func TestPathsHideBelowTheRoot(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, enveloped, `{"body":{"id":1,"email":"a@example.com"}}`)
		w.drain(events(f, "root: body, sensitive: {fields: [email]}, "+ownLetters, ""))
		w.expectRows("events", `{"id":1}`)
	})
}

func TestATagOnTheRootInAnyVersionHidesAllOfIt(t *testing.T) {
	for name, shape := range map[string]struct {
		body field
		line string
	}{
		"record": {record("body", id, text.called("email")), `{"body":{"id":1,"email":"a@example.com"}}`},
		"string": {text.called("body"), `{"body":"{\"id\":1,\"email\":\"a@example.com\"}"}`},
	} {
		t.Run(name, func(t *testing.T) {
			in(t, registrable, func(w *world, f format) {
				tagged := shape.body
				tagged.tag = "PII"
				w.produce(f, event(tagged), shape.line)
				w.produce(f, event(shape.body), shape.line)
				w.drain(events(f, "root: body, sensitive: {tags: [PII]}, "+ownLetters, "allow: [id]"))
				w.expectRows("events", `{"id":1}`, `{"id":1}`)
			})
		})
	}
}

func TestATopicGetsOnlyTheRoot(t *testing.T) {
	in(t, projectable, func(w *world, f format) {
		w.createTopic("team")
		w.registerAs("team-value", f, event(text.called("trace"), text.called("email"), text.called("city")))
		sent := event(text.called("trace"), record("body", id, text.called("city"), text.called("email")))
		w.produce(f, sent, `{"trace":"t","body":{"id":1,"city":"Oslo","email":"a@example.com"}}`)
		w.drain(sliced(f, "root: body", "columns: {drop: [email]}"))
		w.expectSame("messages", []string{w.decode(w.messages("team")[0].Value)}, []string{`{"city":"Oslo"}`})
	})
}

func TestARootGainsAField(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, event(record("body", id)), `{"body":{"id":1}}`)
		w.drain(events(f, "root: body", ""))
		w.produce(f, event(record("body", id, text.called("city"))), `{"body":{"id":2,"city":"Oslo"}}`)
		w.drain(events(f, "root: body", ""))
		w.expectRows("events", `{"id":1}`, `{"id":2,"city":"Oslo"}`)
	})
}

func TestAnUpsertIsKeyedAndOrderedBelowTheRoot(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		shape := event(record("body", id, integer.called("version")))
		w.produce(f, shape, `{"body":{"id":1,"version":2}}`, `{"body":{"id":1,"version":1}}`, `{"body":{"id":2,"version":1}}`)
		w.drain(events(f, "root: body", "mode: upsert, primary_key: [id], order_by: version"))
		w.expectRows("events", `{"id":1,"version":2}`, `{"id":2,"version":1}`)
	})
}

func TestARootStartsInsideAChangesRow(t *testing.T) {
	in(t, []format{connect, schemaless}, func(w *world, f format) {
		row := []field{text.called("body")}
		change := event(text.called("op"), record("before", row...), record("after", row...))
		w.produce(f, change, `{"op":"c","after":{"body":"{\"id\":1}"}}`, `{"op":"d"}`)
		w.drain(events(f, "envelope: debezium, root: body", ""))
		w.expectResult(w.query("select id, change_op from events"), `{"id":1,"change_op":"create"}`, `{"change_op":"delete"}`)
	})
}
