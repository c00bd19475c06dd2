package schemas

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	rest "google.golang.org/api/bigquery/v2"
)

// withDefault gives the table events' column at an index a default.
func (w *world) withDefault(column int, expression string) {
	w.Helper()
	w.alter(func(table *rest.Table) { table.Schema.Fields[column].DefaultValueExpression = expression })
}

func TestAnAbsentKeyGetsTheDefaultAndANullDoesNot(t *testing.T) {
	t.Parallel()
	for _, delivery := range []string{"at-least-once", "exactly-once"} {
		t.Run(delivery, func(t *testing.T) {
			in(t, []format{jsonSchema, connect, schemaless}, func(w *world, f format) {
				w.createTable("events", "id INTEGER", "tier STRING", "zone STRING REQUIRED")
				w.withDefault(1, "'basic'")
				w.withDefault(2, "'eu'")
				root := event(id, text.called("tier"), text.called("zone"))
				config := events(f, "delivery: "+delivery, "")
				w.produce(f, root, `{"id":0,"tier":null}`)
				w.drain(config)
				want := []string{`{"id":0,"zone":"eu"}`}
				for range 20 {
					w.sendInOrder(w.encode(f, root, `{"id":1,"tier":"gold","zone":"us"}`, `{"id":2}`, `{"id":3,"tier":null}`, `{"id":4,"zone":"us"}`)...)
					want = append(want, `{"id":1,"tier":"gold","zone":"us"}`, `{"id":2,"tier":"basic","zone":"eu"}`, `{"id":3,"zone":"eu"}`, `{"id":4,"tier":"basic","zone":"us"}`)
				}
				w.produce(f, root, `{"id":5,"zone":null}`)
				w.drain(config)
				w.expectRows("events", want...)
				w.expectColumns("events", "id INTEGER, tier STRING, zone STRING REQUIRED")
				w.expectLetters("field zone: there is no value, and the column is REQUIRED")
			})
		})
	}
}

func TestAVersionWithoutAFieldGetsItsDefaultBesideOneThatHasIt(t *testing.T) {
	in(t, projectable, func(w *world, f format) {
		w.createTable("events", "id INTEGER", "tier STRING")
		w.withDefault(1, "'basic'")
		w.sendInOrder(w.encode(f, event(id, text.called("tier")), `{"id":1,"tier":"gold"}`, `{"id":2}`)...)
		w.sendInOrder(w.encode(f, event(id), `{"id":3}`)...)
		w.drain(events(f, "", ""))
		w.expectRows("events", `{"id":1,"tier":"gold"}`, `{"id":2}`, `{"id":3,"tier":"basic"}`)
	})
}

func TestTheSpellingsOfAKeyShareOneColumn(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "eventid INTEGER", "in RECORD", "in.unit_price INTEGER")
	w.produce(schemaless, event(), `{"eventId":1,"IN":{"unit-price":1}}`, `{"eventid":2,"in":{"unit_price":2}}`, `{"eventId":3,"eventid":null,"in":{"Unit Price":3}}`)
	w.drain(events(schemaless, "", ""))
	w.expectColumns("events", "eventid INTEGER, in {unit_price INTEGER}")

	w.produce(schemaless, event(), `{"eventId":4,"eventid":5}`, `{"eventId":6}`)
	w.drain(events(schemaless, "", ""))
	w.expectRows("events", append(numbered(`{"eventid":%[1]d,"in":{"unit_price":%[1]d}}`, 1, 4),
		`{"eventid":5,"`+suffixed("eventId", "eventId")+`":4}`, `{"eventid":6}`)...)
}

func TestKeysThatAreDataDoNotUseUpTheColumns(t *testing.T) {
	t.Parallel()
	ids := strings.Join(numbered(`"u%d":1`, 0, 600), ",")
	var rescued []string
	for n := range 600 {
		rescued = append(rescued, fmt.Sprintf(`"known.u%d":1`, n))
	}
	elements := strings.Join(numbered(`{"sku%d":1}`, 0, 600), ",")
	for name, c := range map[string]struct{ stray, columns, row string }{
		"in a new object": {stray: `{"by":{` + ids + `}}`, columns: "known {a INTEGER}, by JSON"},
		"further down":    {stray: `{"known":{"by":{` + ids + `}}}`, columns: "known {a INTEGER, by JSON}"},
		"across a list":   {stray: `{"stock":[` + elements + `]}`, columns: "known {a INTEGER}, stock JSON"},
		"in a RECORD":     {`{"known":{` + ids + `}}`, "known {a INTEGER}", `{"known":{},"weir_rescued":{` + strings.Join(rescued, ",") + `}}`},
		"at the top":      {`{` + ids + `}`, "known {a INTEGER}", `{"weir_rescued":{` + ids + `}}`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			const first, last = `{"known":{"a":1}}`, `{"late":true}`
			w.createTopic("events")
			w.start(events(schemaless, "", ""))
			for _, line := range []string{first, c.stray, last} {
				w.produce(schemaless, event(), line)
				w.catchUp()
			}
			w.expectColumns("events", c.columns+", late BOOLEAN")
			w.expectRows("events", first, cmp.Or(c.row, c.stray), last)
		})
	}
}

func TestAnUpsertGetsTheDefaultOfAKeyThatItLeavesOut(t *testing.T) {
	w := newWorld(t)
	config := events(schemaless, "", "mode: upsert, primary_key: [id]")
	w.sendInOrder([]byte(`{"id":1,"tier":"gold"}`), []byte(`{"id":2,"tier":"gold"}`))
	w.drain(config)
	w.withDefault(1, "'basic'")
	w.sendInOrder([]byte(`{"id":1,"tier":"silver"}`), []byte(`{"id":1}`), []byte(`{"id":2}`), []byte(`{"id":2,"tier":null}`))
	w.drain(config)
	w.expectRows("events", `{"id":1,"tier":"basic"}`, `{"id":2}`)
}
