package schemas

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	rest "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/tool/plan"
)

const ownLetters = "dead_letters: {table: weir_dead_letters}"

func hashOf(value string) string {
	mac := hmac.New(sha256.New, []byte("pepper"))
	mac.Write([]byte(value))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func TestEachOutputGetsOnlyItsFields(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		root := event(id, text.called("ip"), integer.called("card"), list(record("people", text.called("name"), text.called("mail"))))
		w.produce(f, root, `{"id":1,"ip":"10.0.0.1","card":4111,"people":[{"name":"Ada","mail":"a@x"},{"name":"Bo"}]}`)
		w.drain(`{name: events, topics: [events], format: ` + f.setting + `, sensitive: {fields: [ip]}, ` + ownLetters + `, outputs: [
			{table: dropped, columns: {drop: [card, people.mail], types: {people: JSON}}},
			{table: kept, allow: [ip], columns: {keep: [id, ip]}},
			{table: hashed, columns: {hash: [ip, card, people.mail], hash_key: pepper}}]}`)

		w.expectResult(w.query("select id, people ->> '$[0].name' as name, people ->> '$[0].mail' as mail from dropped"), `{"id":1,"name":"Ada"}`)
		w.expectColumns("dropped", "id INTEGER, people []JSON")
		w.expectRows("kept", `{"id":1,"ip":"10.0.0.1"}`)
		w.expectRows("hashed", fmt.Sprintf(`{"id":1,"ip":%q,"card":%q,"people":[{"name":"Ada","mail":%q},{"name":"Bo"}]}`, hashOf("10.0.0.1"), hashOf("4111"), hashOf("a@x")))
		w.expectLetters()
	})
}

func TestAnOutputThatHidesRescuesOnlyWhatItMaySee(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "id INTEGER", "weir_rescued JSON")
	root := event(id, record("user", text.called("name"), text.called("mail")))
	w.produce(jsonSchema, root, `{"id":1,"user":{"name":"Ada","mail":"a@x"},"undeclared":"b@x"}`)
	p := w.drain(events(jsonSchema, ownLetters, "evolve: false, columns: {drop: [user.mail]}"))
	w.expectResult(w.query("select cast(weir_rescued as text) as rescued from events"), `{"rescued":"{\"user\":{\"name\":\"Ada\"}}"}`)
	if p.counts().Unmapped != 1 {
		t.Errorf("got %+v", p.counts())
	}
}

func TestAPathThatNoSchemaHasHoldsUntilOneDoes(t *testing.T) {
	w := newWorld(t)
	w.produce(avro, event(id, text.called("email")), `{"id":1,"email":"a@x"}`)
	p := w.start(events(avro, ownLetters, `columns: {drop: [emial, "later?"]}`))
	trouble := w.awaitTrouble(p)
	w.expectMentions(fmt.Sprint(trouble.Held, trouble.ID, trouble), "true", "unknown-field", `outputs[0].columns.drop[0] is "emial"`, `did you mean "email"`)
	w.expectTables()

	w.registerAs("events-value", avro, event(id, text.called("emial")))
	w.catchUp()
	w.expectRows("events", `{"id":1,"email":"a@x"}`)
}

func TestAFieldThatArrivesTaggedIsHiddenFromItsFirstRecord(t *testing.T) {
	in(t, registrable, func(w *world, f format) {
		outputs := "{table: events}, {table: allowed, allow: [\"mail?\"]}"
		if f != jsonSchema {
			w.registerAs("team-value", f, event(id, text.called("mail")))
			outputs += ", {topic: team}"
		}
		w.produce(f, event(id), `{"id":1}`)
		p := w.start(`{name: events, topics: [events], format: ` + f.setting + `, sensitive: {tags: ["PII?"]}, ` + ownLetters + `, outputs: [` + outputs + `]}`)
		w.catchUp()
		w.produce(f, event(id, field{name: "mail", kind: text, tag: "PII"}, field{name: "note", kind: text, tag: "PUBLIC"}), `{"id":2,"mail":"a@x","note":"hi"}`)
		w.catchUp()

		w.expectRows("events", `{"id":1}`, `{"id":2,"note":"hi"}`)
		w.expectRows("allowed", `{"id":1}`, `{"id":2,"mail":"a@x","note":"hi"}`)
		if f != jsonSchema {
			w.expectMessages("team", `{"id":1}`, `{"id":2}`)
			w.expectMentions(fmt.Sprint(p.status().Targets[0].Refused), "forbidden-field", "mail")
		}
	})
}

func TestATableGetsOnlyTheHeadersThatAreForwarded(t *testing.T) {
	w := newWorld(t)
	w.sendRecords("events", &kgo.Record{Key: []byte("k"), Value: []byte(`{"id":1,"ip":"x"}`), Headers: []kgo.RecordHeader{{Key: "user", Value: []byte("u")}, {Key: "trace", Value: []byte("t")}}})
	w.drain(`{name: events, topics: [events], format: json, ` + ownLetters + `, outputs: [
		{table: all_of_it, metadata: {headers: true}}, {table: events, columns: {drop: [ip]}, metadata: {headers: true}, forward: [headers.trace]}]}`)
	for table, want := range map[string]int{"all_of_it": 1, "events": 0} {
		if got := w.query("select message_headers from " + table)[0]; strings.Count(got, "user") != want || !strings.Contains(got, "trace") {
			t.Errorf("%s has %s", table, got)
		}
	}
}

func TestPolicyTagsAreOnTheColumnsBeforeAnyRow(t *testing.T) {
	w := newWorld(t)
	const tag = "projects/acme/locations/us/taxonomies/1/policyTags/2"
	w.createTable("events", "id INTEGER", "pin INTEGER")
	w.send("events", []byte(`{"id":1,"pin":7,"user":{"name":"Ada","home":{"city":"Oslo"}}}`), []byte(`{"id":2,"pin":"seven"}`))
	w.drain(events(schemaless, ownLetters, fmt.Sprintf("columns: {policy_tags: {pin: %[1]s, user: %[1]s}}", tag)))

	w.expectSame("tags", w.taggedColumns("events"), []string{"pin", "user.name", "user.home.city"})
	w.expectLetters("under a policy tag, so it is not rescued")
}

// taggedColumns lists the paths of a table's columns that have closedTag.
func (w *world) taggedColumns(table string) (tagged []string) {
	var walk func(parent string, fields []*rest.TableFieldSchema)
	walk = func(parent string, fields []*rest.TableFieldSchema) {
		for _, f := range fields {
			walk(parent+f.Name+".", f.Fields)
			if f.PolicyTags != nil && strings.Join(f.PolicyTags.Names, ",") == closedTag {
				tagged = append(tagged, parent+f.Name)
			}
		}
	}
	walk("", w.table(table).Schema.Fields)
	return tagged
}

func TestAPolicyTagFindsItsFieldAsAnyPathDoes(t *testing.T) {
	w := newWorld(t)
	w.write("event.avsc", `{"type":"record","name":"Event","fields":[{"name":"id","type":"long"},{"name":"address","aliases":["ip"],"type":"string"},
		{"name":"pay","type":[{"type":"record","name":"Card","fields":[{"name":"number","type":"string"},{"name":"brand","type":"string"}]},
			{"type":"record","name":"Cash","fields":[{"name":"coins","type":"long"}]}]},
		{"name":"next","type":["null","Event"]}]}`)
	w.send("events", []byte("\x02\x02a\x00\x02n\x02b\x00"))
	const tag = "projects/acme/locations/us/taxonomies/1/policyTags/2"
	w.drain(events(avro, ownLetters+", schema: {file: event.avsc}", fmt.Sprintf("columns: {policy_tags: {ip: %[1]s, pay.number: %[1]s}}", tag)))
	w.expectSame("the tagged columns", w.taggedColumns("events"), []string{"address", "pay.Card.number", "next"})
}

func TestAPathReachesIntoAStringThatHoldsJSON(t *testing.T) {
	w := newWorld(t)
	w.send("events", []byte(`{"id":1,"doc":"{\"name\":\"Ada\",\"mail\":\"a@x\"}"}`), []byte(`{"id":2,"doc":"{\"mail\":\"a@x\""}`), []byte(`{"id":3,"doc":"plain"}`))
	w.drain(events(schemaless, ownLetters, "columns: {drop: [doc.mail]}"))
	w.expectRows("events", `{"id":1,"doc":"{\"name\":\"Ada\"}"}`, `{"id":2}`, `{"id":3}`)
}

func TestKeysInAHiddenFieldAreNamedByNoProfileOrError(t *testing.T) {
	w := newWorld(t)
	// In one partition, so that the keys are known when the bad record comes.
	w.sendRecords("events", &kgo.Record{Value: []byte(`{"id":1,"user":{"name":"Ada","pin":1},"friends":{"bo@x":{"note":"hi"}}}`)},
		&kgo.Record{Value: []byte("{\"id\":2,\"friends\":{\"bo@x\":{\"note\":\"\xff\"}}}")})
	p := w.start(events(schemaless, ownLetters, "columns: {drop: [friends, user.pin]}"))
	w.catchUp()
	var columns []string
	for _, column := range p.service.Pipelines()[0].Profiles()[0].Columns {
		columns = append(columns, column.Name)
	}
	w.expectSame("the profile's columns", columns, []string{"id", "user", "user.name", "user.pin", "friends"})
	w.expectLetters("field friends:")
}

func TestARecursiveTypeHidesAtEachLevelBesideAKeysField(t *testing.T) {
	w := newWorld(t)
	w.write("event.avsc", `{"type":"record","name":"Event","fields":[{"name":"name","type":"string"},{"name":"pin","type":"string"},{"name":"next","type":["null","Event"]}]}`)
	w.sendRecords("events", &kgo.Record{Key: []byte("k"), Value: []byte("\x02a\x0csecret\x02\x02b\x0csecret\x00")})
	w.drain(events(avro, ownLetters+", schema: {file: event.avsc}", upsertByID+", forward: [key], columns: {drop: [pin]}"))
	w.expectRows("events", `{"id":"k","name":"a","next":{"name":"b"}}`)
}

func TestALockSeesTheRegistrysVersionsBesideASchemaFile(t *testing.T) {
	w := newWorld(t)
	w.write("event.avsc", avro.schema(event(id)))
	w.registerAs("events-value", avro, event(id, text.called("mail")))
	pipelines, err := service.Compile(w.Context(), w.load(events(avro, "schema: {file: event.avsc}", "")))
	w.must(err)
	_, grants, err := plan.Review(w.Context(), pipelines[0], table.Rehearse(nil))
	w.must(err)
	w.expectSame("the fields", grants[0].Fields, []string{"id", "mail"})
}
