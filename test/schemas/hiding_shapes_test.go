package schemas

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/service"
)

const hidesEmail = ownLetters + ", sensitive: {fields: [email]}"

// expectNoAddressIn fails if a table has one of the tests' addresses, in any column.
func (w *world) expectNoAddressIn(table string) {
	w.Helper()
	if rows := strings.Join(w.query("select * from "+table), "\n"); strings.Contains(rows, "@x") {
		w.Errorf("%s has an address:\n%s", table, rows)
	}
}

// refusalOf returns why a pipeline cannot start, or nothing.
func (w *world) refusalOf(pipeline string) string {
	w.Helper()
	c, err := config.Load(w.write("refused.yaml", fmt.Sprintf("kafka: {brokers: [%q]}\nbigquery: {project: acme, dataset: raw}\npipelines: [%s]",
		w.box.Endpoints().Kafka, pipeline)), config.Options{})
	if err == nil {
		_, err = service.Compile(w.Context(), c)
	}
	if err == nil {
		return ""
	}
	return err.Error()
}

func TestPathsApplyToEachElementOfARecordThatIsAnArray(t *testing.T) {
	w := newWorld(t)
	// Columns come in the order of their keys' arrival, which only one partition fixes.
	w.sendRecords("events", &kgo.Record{Value: []byte(`{"id":1,"email":"a@x"}`)}, &kgo.Record{Value: []byte(`[{"id":2,"email":"b@x"},{"id":3}]`)})
	w.drain(`{name: events, topics: [events], format: json, ` + hidesEmail + `, outputs: [{table: events}, {table: kept, columns: {keep: [id]}}]}`)
	for _, table := range []string{"events", "kept"} {
		w.expectRows(table, `{"id":1}`, `{"value":[{"id":2},{"id":3}]}`)
	}
	w.expectColumns("events", "id INTEGER, value []{id INTEGER}")
}

func TestARecordThatIsNoObjectHidesWhateverTheFieldValueHoldsInOthers(t *testing.T) {
	w := newWorld(t)
	w.produce(schemaless, event(), `{"id":1,"value":"plain"}`, `{"id":2,"value":"plain"}`)
	w.drain(events(schemaless, hidesEmail, ""))
	w.produce(schemaless, event(), `{"id":3,"value":"plain"}`, `[{"email":"a@x"}]`, `[[{"email":"b@x"}]]`, `["{\"email\":\"c@x\"}"]`, `"{\"email\":\"d@x\"}"`, `"email=e@x"`)
	w.drain(events(schemaless, hidesEmail, ""))
	w.expectNoAddressIn("events")
	w.expectResult(w.query("select count(*) as n from events where value = 'plain'"), `{"n":3}`)
}

func TestPathsApplyToEachElementOfADeclaredArray(t *testing.T) {
	w := newWorld(t)
	w.write("list.avsc", `{"type":"array","items":{"type":"record","name":"User","fields":[{"name":"id","type":"long"},{"name":"email","type":"string"}]}}`)
	w.send("events", []byte("\x02\x02\x06a@x\x00"))
	w.drain(events(avro, hidesEmail+", schema: {file: list.avsc}", ""))
	w.expectRows("events", `{"value":[{"id":1}]}`)
}

func TestAPathMatchesAKeyOrItsColumn(t *testing.T) {
	w := newWorld(t)
	w.produce(schemaless, event(), `{"id":1,"e-mail":"a@x","home_mail":"b@x","my user":{"2nd":"c@x","name":"Ada"},"contact":"d@x","doc":{"e.mail":"e@x"}}`)
	w.drain(events(schemaless, ownLetters+", sensitive: {fields: [e_mail, home-mail, my_user._2nd, mail, doc.e_mail]}, json: {as_json: [doc]}", "columns: {rename: {contact: mail}}"))
	w.expectNoAddressIn("events")
	w.expectResult(w.query("select id, my_user ->> '$.name' as name from events"), `{"id":1,"name":"Ada"}`)
}

func TestTextThatAPathLeadsIntoIsLeftOutUnlessItIsJSON(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		encoded := base64.StdEncoding.EncodeToString([]byte(`{"email":"a@x"}`))
		w.produce(f, event(id, text.called("body")),
			`{"id":1,"body":"`+encoded+`"}`, `{"id":2,"body":"email=b@x"}`, `{"id":3,"body":"{\"email\":\"c@x\",\"n\":1}"}`)
		w.drain(events(f, ownLetters+", sensitive: {fields: [body.email]}", ""))
		w.expectRows("events", `{"id":1}`, `{"id":2}`, `{"id":3,"body":"{\"n\":1}"}`)
	})
}

func TestAChangeLogThatHidesLeavesOutTheStatement(t *testing.T) {
	w := newWorld(t)
	w.produce(schemaless, event(), `{"op":"c","after":{"id":1,"email":"a@x"},"source":{"db":"shop","query":"insert into users values (1, 'a@x')"}}`)
	w.drain(`{name: events, topics: [events], format: json, envelope: debezium, ` + ownLetters + `, outputs: [
		{table: whole}, {table: events, columns: {drop: [after.email]}}, {table: whole_too}]}`)
	w.expectNoAddressIn("events")
	w.expectResult(w.query("select change_source ->> '$.db' as db from events"), `{"db":"shop"}`)
	for _, table := range []string{"whole", "whole_too"} {
		w.expectMentions(w.query("select change_source from " + table)[0], "insert into")
	}
}

func TestAnUpsertThatHidesTakesNoColumnFromTheKeyUnlessItIsForwarded(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		value := w.encode(f, event(text.called("email"), text.called("name")), `{"email":"a@x","name":"Ada"}`)[0]
		w.sendRecords("events", &kgo.Record{Key: []byte("a@x"), Value: value})
		p := w.start(events(f, hidesEmail, upsertByID))
		w.expectMentions(w.awaitFirstHold(p), "forbidden-field", "forward: [key]", "columns.hash")
		w.expectTables()
		p.stop()

		w.drain(`{name: events, topics: [events], format: ` + f.setting + `, ` + hidesEmail + `, outputs: [
			{table: forwarded, ` + upsertByID + `, forward: [key]}, {table: hashed, ` + upsertByID + `, columns: {hash: [id], hash_key: pepper}}]}`)
		w.expectRows("forwarded", `{"id":"a@x","name":"Ada"}`)
		w.expectRows("hashed", fmt.Sprintf(`{"id":%q,"name":"Ada"}`, hashOf("a@x")))
	})
}

func TestAPrimaryKeyThatWouldShowAHiddenValueIsRefusedAtTheStart(t *testing.T) {
	w := newWorld(t)
	w.write("event.avsc", avro.schema(event(text.called("email"), text.called("name"))))
	w.expectMentions(w.refusalOf(events(avro, hidesEmail+", schema: {file: event.avsc}", upsertByID)), "would come from the record's key")
	const tagged = ", columns: {policy_tags: {email: projects/acme/locations/us/taxonomies/1/policyTags/2}}"
	w.expectMentions(w.refusalOf(events(avro, ownLetters+", schema: {file: event.avsc}", upsertByID+tagged)), "would come from the record's key")
	w.expectMentions(w.refusalOf(events(schemaless, hidesEmail, "mode: upsert, primary_key: [email]")), `"email" is hidden`)
}

const parcelSchema = `syntax = "proto3";
package shop;
import "google/protobuf/any.proto";
import "confluent/meta.proto";
message Event { int64 id = 1; google.protobuf.Any parcel = 2; }
message User { string name = 1; string email = 2 [(confluent.field_meta) = {tags: ["PII"]}]; string phone = 3; google.protobuf.Any more = 4; }
`

func lengthField(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func anyField(number protowire.Number, message string, parts ...[]byte) []byte {
	return lengthField(number, lengthField(1, []byte("type.googleapis.com/"+message)), lengthField(2, parts...))
}

func TestAnAnyIsLookedIntoOrLeftOut(t *testing.T) {
	w := newWorld(t)
	var frame []byte
	for _, subject := range []string{"team-value", "events-value"} {
		registered, err := w.registry.CreateSchema(w.Context(), subject, sr.Schema{Type: sr.TypeProtobuf, Schema: parcelSchema})
		w.must(err)
		frame = protobuf.frame(byID(registered.ID))
	}
	name := lengthField(1, []byte("Ada"))
	email := lengthField(2, []byte("a@x"))
	phone := lengthField(3, []byte("555"))
	undeclared := lengthField(9, []byte("b@x"))
	w.sendRecords("events",
		&kgo.Record{Value: slices.Concat(frame, []byte{8, 1}, anyField(2, "shop.User", name, email, phone, undeclared, anyField(4, "shop.User", name, email)))},
		&kgo.Record{Value: slices.Concat(frame, []byte{8, 2}, anyField(2, "other.User", email))},
		&kgo.Record{Value: slices.Concat(frame, []byte{8, 3}, anyField(2, "shop.User", email, []byte{0xff}))})
	w.drain(`{name: events, topics: [events], format: protobuf, sensitive: {tags: [PII], fields: [parcel.phone]}, ` + ownLetters + `, outputs: [
		{table: events}, {topic: team}, {table: trusting, allow: [parcel.value, parcel.phone]}]}`)

	row := func(id int, message string, parts ...[]byte) string {
		value := ""
		if parts != nil {
			value = fmt.Sprintf(`,"value":%q`, base64.StdEncoding.EncodeToString(slices.Concat(parts...)))
		}
		return fmt.Sprintf(`{"id":%d,"parcel":{"type_url":"type.googleapis.com/%s"%s}}`, id, message, value)
	}
	inner := anyField(4, "shop.User", name)
	w.expectRows("events", row(1, "shop.User", name, inner), row(2, "other.User"), row(3, "shop.User"))
	w.expectRows("trusting", row(1, "shop.User", name, phone, inner), row(2, "other.User", email), row(3, "shop.User"))
	var sent []string
	for _, message := range w.messages("team") {
		sent = append(sent, string(message.Value[len(frame):]))
	}
	w.expectSame("messages", sent, []string{
		"\x08\x01" + string(anyField(2, "shop.User", name, inner)),
		"\x08\x02" + string(lengthField(2, lengthField(1, []byte("type.googleapis.com/other.User")))),
		"\x08\x03" + string(lengthField(2, lengthField(1, []byte("type.googleapis.com/shop.User")))),
	})
}

func TestAPathReachesIntoAWrappedStringInBeastsLayout(t *testing.T) {
	w := newWorld(t)
	w.sendOrders(w.beastsSchema(""), `{"id":1,"nick":"{\"name\":\"Ada\",\"email\":\"a@x\"}"}`)
	w.drain(`{name: events, topics: [events], format: protobuf, schema: {file: order.proto, message: shop.Order}, ` + ownLetters + `,
		sensitive: {fields: [nick.email]}, outputs: [{table: events, values: beast}]}`)
	w.expectResult(w.query("select nick from events"), `{"nick":{"value":"{\"name\":\"Ada\"}"}}`)
}

func TestAHashedObjectLosesTheKeysThatAreData(t *testing.T) {
	w := newWorld(t)
	w.produce(schemaless, event(), `{"id":1,"friends":{"best":"Bo","bo@x":{"since":1},"4915112345":true}}`)
	w.drain(events(schemaless, ownLetters, "columns: {hash: [friends], hash_key: pepper}"))
	w.expectColumns("events", "id INTEGER, friends {best STRING}")
	w.expectRows("events", fmt.Sprintf(`{"id":1,"friends":{"best":%q}}`, hashOf("Bo")))
}
