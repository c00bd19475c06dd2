package schemas

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
)

func TestATagInAnyVersionOfAReferencedSubjectHidesTheField(t *testing.T) {
	in(t, registrable, func(w *world, f format) {
		user := func(email field) field { return record("User", text.called("name"), email) }
		referring := map[format]struct{ name, text string }{
			avro:       {"shop.User", `{"type":"record","name":"shop.Event","fields":[{"name":"users","type":{"type":"array","items":"shop.User"}}]}`},
			protobuf:   {"user.proto", `syntax = "proto3"; package shop; import "user.proto"; message Event { repeated User users = 1; }`},
			jsonSchema: {"user.json", `{"type":"object","properties":{"users":{"type":"array","items":{"$ref":"user.json"}}}}`},
		}[f]
		w.registerAs("user", f, user(plainEmail))
		registered, err := w.registry.CreateSchema(w.Context(), "events-value", sr.Schema{
			Type: f.registered, Schema: referring.text, References: []sr.SchemaReference{{Name: referring.name, Subject: "user", Version: 1}},
		})
		w.must(err)
		send := func(line string) {
			body := w.bare(f, event(list(record("users", text.called("name"), plainEmail))), line)[0]
			if f == avro {
				body = append([]byte{2}, append(w.bare(f, user(plainEmail), line[len(`{"users":[`):len(line)-2])[0], 0)...)
			}
			w.send("events", append(f.frame(byID(registered.ID)), body...))
			w.catchUp()
		}
		w.createTopic("events")
		w.start(events(f, ownLetters+`, sensitive: {tags: ["PII?"]}`, ""))
		send(`{"users":[{"name":"Ada","email":"early"}]}`)
		w.registerAs("user", f, user(taggedEmail))
		send(`{"users":[{"name":"Bo","email":"b@x"}]}`)
		w.expectRows("events", `{"users":[{"name":"Ada","email":"early"}]}`, `{"users":[{"name":"Bo"}]}`)
	})
}

func TestAVersionThatHasATagAndDoesNotCompileHoldsUntilItIsGone(t *testing.T) {
	w := newWorld(t)
	// The registry takes a schema that nests deeper than weir reads.
	deep := `"examples":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000)
	broken := func(email field) sr.SubjectSchema {
		schema := strings.Replace(jsonSchema.schema(event(id, email)), `"type":"integer"`, deep, 1)
		registered, err := w.registry.CreateSchema(w.Context(), "shop.Event", sr.Schema{Type: sr.TypeJSON, Schema: schema})
		w.must(err)
		return registered
	}
	broken(plainEmail)
	tagging := broken(taggedEmail)
	w.produce(jsonSchema, event(id, plainEmail, field{name: "phone", kind: text, tag: "PII"}), `{"id":1,"email":"a@x"}`)
	p := w.start(events(jsonSchema, hidesPII, ""))
	w.expectMentions(w.awaitFirstHold(p), "bad-schema", `version 2 of subject "shop.Event"`, "PII")

	w.register(jsonSchema, event(id, taggedEmail))
	w.must(w.registry.DeleteSchema(w.Context(), tagging.Subject, tagging.Version, sr.SoftDelete))
	w.must(w.registry.DeleteSchema(w.Context(), tagging.Subject, tagging.Version, sr.HardDelete))
	w.catchUp()
	w.expectRows("events", `{"id":1}`)
}
