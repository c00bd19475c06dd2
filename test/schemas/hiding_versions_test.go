package schemas

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/tool/plan"
)

const hidesPII = ownLetters + ", sensitive: {tags: [PII]}"

var (
	plainEmail  = text.called("email")
	taggedEmail = field{name: "email", kind: text, tag: "PII"}
)

// awaitFirstHold describes what keeps the first record from being written. It fails if that is written.
func (w *world) awaitFirstHold(p *pod) string {
	w.Helper()
	w.await("a hold or a row", func() bool { return len(p.status().Troubles) > 0 || w.committed("events", "events") > 0 })
	if w.committed("events", "events") > 0 {
		w.Fatal("the record was written")
	}
	trouble := w.awaitTrouble(p)
	return fmt.Sprint(trouble.ID, " ", trouble)
}

func TestATagInAnyVersionHidesTheFieldInAllOfThem(t *testing.T) {
	in(t, registrable, func(w *world, f format) {
		version := func(email field) field { return event(id, email, list(record("people", text.called("name"), email))) }
		const line = `{"id":%d,"email":"a@x","people":[{"name":"Ada","email":"b@x"}]}`
		w.produce(f, version(plainEmail), fmt.Sprintf(line, 1))
		tagging := w.register(f, version(taggedEmail))
		w.produce(f, event(id, plainEmail, list(record("people", text.called("name"), plainEmail)), text.called("note")), fmt.Sprintf(line, 2))
		w.must(w.registry.DeleteSchema(w.Context(), tagging.Subject, tagging.Version, sr.SoftDelete))
		w.drain(events(f, hidesPII, ""))
		w.expectRows("events", `{"id":1,"people":[{"name":"Ada"}]}`, `{"id":2,"people":[{"name":"Ada"}]}`)
	})
}

func TestATagThatIsRegisteredWhileWeirRunsHoldsFromTheNextRecord(t *testing.T) {
	in(t, registrable, func(w *world, f format) {
		first := event(id, plainEmail, field{name: "phone", kind: text, tag: "PII"})
		w.registerAs("events-value", f, first)
		w.produce(f, first, `{"id":1,"email":"early"}`)
		p := w.start(events(f, hidesPII, ""))
		w.catchUp()

		w.registerAs("events-value", f, event(id, taggedEmail, field{name: "phone", kind: text, tag: "PII"}))
		later := w.encode(f, first, `{"id":2,"email":"a@x"}`, `{"id":3,"email":"b@x"}`)
		w.box.Registry().Fail(http.StatusServiceUnavailable)
		w.send("events", later[0])
		w.await("a wait or a row", func() bool { return len(p.status().Troubles) > 0 || w.committed("events", "events") > 1 })
		w.expectRows("events", `{"id":1,"email":"early"}`)

		w.box.Registry().Fail(0)
		w.send("events", later[1])
		w.catchUp()
		w.expectRows("events", `{"id":1,"email":"early"}`, `{"id":2}`, `{"id":3}`)
		w.expectLetters()
	})
}

func TestATagInAnotherVersionOfAChangeEventHidesTheRowsField(t *testing.T) {
	in(t, registrable, func(w *world, f format) {
		change := func(email field) field { return event(text.called("op"), record("after", id, email)) }
		w.produce(f, change(plainEmail), `{"op":"c","after":{"id":1,"email":"a@x"}}`)
		w.register(f, change(taggedEmail))
		w.drain(`{name: events, topics: [events], format: ` + f.setting + `, envelope: debezium, ` + hidesPII + `, outputs: [{table: log}, {table: mirror, ` + upsertByID + `}]}`)
		for _, table := range []string{"log", "mirror"} {
			w.expectResult(w.query("select id from "+table), `{"id":1}`)
			w.expectNoAddressIn(table)
		}
	})
}

func TestTheSubjectsTagsHideFieldsOfRecordsWithoutAFrame(t *testing.T) {
	w := newWorld(t)
	w.registerAs("events-value", jsonSchema, event(id, taggedEmail))
	w.produce(schemaless, event(), `{"id":1,"email":"a@x"}`, `[{"email":"b@x"}]`)
	w.produce(connect, event(id, plainEmail), `{"id":2,"email":"c@x"}`)
	w.drain(events(jsonSchema, hidesPII, ""))
	w.expectNoAddressIn("events")
	w.expectResult(w.query("select count(*) as n from events"), `{"n":3}`)
}

func TestATagThatNoSchemaHasHoldsUntilOneDoes(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, event(id, taggedEmail), `{"id":1,"email":"a@x"}`)
		p := w.start(events(f, ownLetters+", sensitive: {tags: [PPI]}", ""))
		w.expectMentions(w.awaitFirstHold(p), "unknown-field", `sensitive.tags[0] is "PPI"`, "end it with ?")
		w.expectTables()

		w.registerAs("events-value", avro, event(id, field{name: "email", kind: text, tag: "PPI"}))
		w.catchUp()
		w.expectRows("events", `{"id":1}`)
	})
}

func TestATagThatNoSchemaCanHaveIsRefusedAtTheStart(t *testing.T) {
	w := newWorld(t)
	w.write("event.avsc", avro.schema(event(id, taggedEmail)))
	withTags := func(tags string) string {
		return w.refusalOf(events(avro, ownLetters+", schema: {file: event.avsc}, sensitive: {tags: "+tags+"}", ""))
	}
	w.expectMentions(withTags("[PII, PPI]"), `no schema has the tag "PPI"`)
	if refusal := withTags(`[pii, "LATER?"]`); refusal != "" {
		t.Error(refusal)
	}
	w.expectMentions(w.refusalOf(events(schemaless, hidesPII, "")), "sensitive.fields")
}

func TestProtobufsNumberIsFollowedThroughARename(t *testing.T) {
	w := newWorld(t)
	const tag = "projects/acme/locations/us/taxonomies/1/policyTags/2"
	w.register(protobuf, event(id, record("user", plainEmail)))
	w.registerAs("team-value", protobuf, event(id, record("person", text.called("mail")), text.called("note")))
	w.produce(protobuf, event(id, record("person", text.called("mail")), text.called("note")), `{"id":1,"person":{"mail":"a@x"},"note":"hi"}`)
	w.drain(`{name: events, topics: [events], format: protobuf, ` + ownLetters + `, outputs: [
		{table: dropped, columns: {drop: [user.email]}}, {topic: team, columns: {drop: [user.email]}},
		{table: hashed, columns: {hash: [user.email], hash_key: pepper}}, {table: tagged, columns: {policy_tags: {user.email: ` + tag + `}}}]}`)
	w.expectRows("dropped", `{"id":1,"note":"hi"}`)
	w.expectMessages("team", `{"id":1,"note":"hi"}`)
	w.expectRows("hashed", fmt.Sprintf(`{"id":1,"person":{"mail":%q},"note":"hi"}`, hashOf("a@x")))
	w.expectSame("the tagged columns", w.taggedColumns("tagged"), []string{"person.mail"})
}

func TestAFieldThatAppearsAsAHiddenOneVanishesIsWithheldUntilItIsNamed(t *testing.T) {
	in(t, []format{avro, jsonSchema, connect}, func(w *world, f format) {
		before := w.encode(f, event(id, text.called("name"), plainEmail), `{"id":1,"name":"Ada","email":"a@x"}`)
		after := w.encode(f, event(id, text.called("name"), text.called("mail"), text.called("note")), `{"id":2,"name":"Bo","mail":"b@x","note":"hi"}`)
		w.sendRecords("events", &kgo.Record{Value: before[0]}, &kgo.Record{Value: after[0]})
		w.drain(`{name: events, topics: [events], format: ` + f.setting + `, ` + hidesEmail + `, outputs: [
			{table: events}, {table: named, allow: ["note?"]}, {table: trusted, allow: [email]}]}`)
		w.expectRows("events", `{"id":1,"name":"Ada"}`, `{"id":2,"name":"Bo"}`)
		w.expectRows("named", `{"id":1,"name":"Ada"}`, `{"id":2,"name":"Bo","note":"hi"}`)
		w.expectRows("trusted", `{"id":1,"name":"Ada","email":"a@x"}`, `{"id":2,"name":"Bo","mail":"b@x","note":"hi"}`)
	})
}

func TestAFieldWithANewNumberIsWithheldWhereAHiddenNumberVanishes(t *testing.T) {
	w := newWorld(t)
	first := strings.Replace(protobuf.schema(event(id, plainEmail)), "email = 2", "email = 9", 1)
	_, err := w.registry.CreateSchema(w.Context(), "shop.Event", sr.Schema{Type: sr.TypeProtobuf, Schema: first})
	w.must(err)
	w.produce(protobuf, event(id, text.called("mail")), `{"id":1,"mail":"a@x"}`)
	w.drain(events(protobuf, hidesEmail, ""))
	w.expectRows("events", `{"id":1}`)
}

func TestAValueThatIsKeptWholeIsWithheldWhereAHiddenKeyInItIsRenamed(t *testing.T) {
	w := newWorld(t)
	w.produce(jsonSchema, event(id, record("user", id, plainEmail)), `{"id":1,"user":{"id":1,"email":"a@x"}}`)
	w.produce(jsonSchema, event(id, record("user", id, text.called("mail"))), `{"id":2,"user":{"id":2,"mail":"b@x"}}`)
	w.drain(events(jsonSchema, ownLetters+", json: {as_json: [user]}", "columns: {drop: [user.email]}"))
	w.expectRows("events", `{"id":1,"user":{"id":1}}`, `{"id":2}`)
}

func TestARenameIsFoundInTheRegistryByAProcessThatNeverSawTheOldVersion(t *testing.T) {
	w := newWorld(t)
	w.registerAs("events-value", avro, event(id, plainEmail))
	w.registerAs("events-value", avro, event(id, plainEmail, text.called("note")))
	moved := event(id, text.called("note"), record("contact", text.called("mail")))
	w.registerAs("events-value", avro, moved)
	w.produce(avro, moved, `{"id":1,"note":"hi","contact":{"mail":"a@x"}}`)
	pipeline := events(avro, ownLetters, "columns: {drop: [email]}")
	w.drain(pipeline)
	w.expectRows("events", `{"id":1,"note":"hi"}`)

	definitions, err := service.Compile(w.Context(), w.load(pipeline))
	w.must(err)
	_, grants, err := plan.Review(w.Context(), definitions[0], table.Rehearse(nil))
	w.must(err)
	w.expectSame("the planned fields", grants[0].Fields, []string{"id", "note"})
}

func TestVersionsAreFoundByTheRecordsNameWhereTheRegistryListsNoSubjectsOfAnID(t *testing.T) {
	w := newWorld(t)
	w.produce(avro, event(id, plainEmail), `{"id":1,"email":"a@x"}`)
	w.register(avro, event(id, taggedEmail))
	w.box.Registry().FailWhen(func(r *http.Request) int {
		if strings.HasPrefix(r.URL.Path, "/schemas/ids/") && strings.HasSuffix(r.URL.Path, "/versions") {
			return http.StatusNotFound
		}
		return 0
	})
	w.drain(events(avro, hidesPII, ""))
	w.expectRows("events", `{"id":1}`)
}
