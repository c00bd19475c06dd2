package fakesr_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
)

func TestEachChangeIsJudgedInBothDirections(t *testing.T) {
	message := func(body string) sr.Schema { return protobuf(`syntax="proto3"; message M {` + body + `}`) }
	proto2 := func(body string) sr.Schema { return protobuf(`syntax="proto2"; message M {` + body + `}`) }
	open := func(rest string) sr.Schema { return jsonSchema(`{"type":"object",` + rest + `}`) }
	closed := func(rest string) sr.Schema { return open(`"additionalProperties":false,` + rest) }
	tree := func(leaf string) sr.Schema {
		return closed(`"properties":{"leaf":{"type":"` + leaf + `"},"next":{"oneOf":[{"type":"null"},{"$ref":"#"}]}}`)
	}
	const badDefault = `{"name":"odd-name","type":"string","default":null}`

	_, client := start(t, "")
	for _, c := range []struct {
		name              string
		old, next         sr.Schema
		backward, forward bool
	}{
		{"avro field with default", avroRecord(fieldA), avroRecord(fieldA + "," + fieldB), true, true},
		{"avro field without default", avroRecord(fieldB), avroRecord(fieldA + "," + fieldB), false, true},
		{"avro promotion", avroRecord(fieldA), avroRecord(`{"name":"a","type":"long"}`), true, false},
		{"avro beside an invalid default", avroRecord(badDefault), avroRecord(badDefault + "," + fieldB), true, true},
		{"avro invalid default is none", avroRecord(fieldB), avroRecord(badDefault + "," + fieldB), false, true},

		{"protobuf new and renamed fields", message(`int32 a=1;`), message(`int64 b=1; string c=2;`), true, true},
		{"protobuf other wire type", message(`int32 a=1;`), message(`string a=1;`), false, false},
		{"protobuf zigzag", message(`int32 a=1;`), message(`sint32 a=1;`), false, false},
		{"protobuf repeated number", message(`int32 a=1;`), message(`repeated int32 a=1;`), false, false},
		{"protobuf repeated string", message(`string a=1;`), message(`repeated bytes a=1;`), true, true},
		{"protobuf new message", message(``), message(`message N {}`), true, false},
		{"protobuf other message", message(`message A{} message B{} A a=1;`), message(`message A{} message B{} B a=1;`), false, false},
		{"protobuf renamed map", message(`map<string,M> a=1;`), message(`map<string,M> b=1;`), true, true},
		{"protobuf map value", message(`map<string,M> a=1;`), message(`map<string,int32> a=1;`), false, false},
		{"protobuf fields into a oneof", message(`bool a=1; bool b=2;`), message(`oneof o {bool a=1; bool b=2;}`), false, true},
		{"protobuf new oneof member", message(`oneof o {bool a=1;}`), message(`oneof o {bool a=1; bool b=2;}`), true, false},
		{"protobuf now required", proto2(`optional bool a=1;`), proto2(`required bool a=1;`), false, true},
		{"protobuf other package", protobuf(`package a;`), protobuf(`package b;`), false, false},

		{"json property in a closed object", closed(`"properties":{}`), closed(`"properties":{"a":{"type":"string"}}`), true, false},
		{"json property in an open object", open(`"properties":{}`), open(`"properties":{"a":{"type":"string"}}`), false, true},
		{"json now required", open(`"required":[]`), open(`"required":["a"]`), false, true},
		{"json now closed", open(`"title":"t"`), closed(`"title":"t"`), false, true},
		{"json annotations", open(`"title":"t"`), open(`"title":"u"`), true, true},
		{"json widened in a recursive type", tree("integer"), tree("number"), true, false},
		{"json nullable", jsonSchema(`{"type":"string"}`), jsonSchema(`{"type":["null","string"]}`), true, false},
		{"json two spellings of a union", jsonSchema(`{"oneOf":[{"type":"null"},{"type":"string"}]}`), jsonSchema(`{"type":["null","string"]}`), true, true},
		{"json enum grows", jsonSchema(`{"enum":["a"]}`), jsonSchema(`{"enum":["a","b"]}`), true, false},
		{"json maximum excluded", jsonSchema(`{"maximum":5}`), jsonSchema(`{"exclusiveMaximum":5}`), false, true},
		{"json minimum lowered", jsonSchema(`{"minimum":5}`), jsonSchema(`{"minimum":4}`), true, false},
		{"json longer items", jsonSchema(`{"items":{"maxLength":2}}`), jsonSchema(`{"items":{"maxLength":3}}`), true, false},
		{"json look-ahead pattern", jsonSchema(`{"type":"string"}`), jsonSchema(`{"type":"string","pattern":"^(?!x)"}`), false, true},
		{"json behind a $ref", jsonSchema(`{"type":"integer"}`), jsonSchema(`{"$ref":"#/definitions/n","definitions":{"n":{"type":"number"}}}`), true, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			for level, want := range map[sr.CompatibilityLevel]bool{
				sr.CompatNone: true, sr.CompatBackward: c.backward, sr.CompatForward: c.forward, sr.CompatFull: c.backward && c.forward,
			} {
				ctx := t.Context()
				subject := c.name + level.String()
				client.SetCompatibility(ctx, sr.SetCompatibility{Level: level}, subject)
				must(client.CreateSchema(ctx, subject, c.old))
				verdict := must(client.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), subject, -1, c.next))
				if verdict.Is != want || (len(verdict.Messages) == 0) != want {
					t.Errorf("%v: got %+v, want %v", level, verdict, want)
				}
				if got := code(client.CreateSchema(ctx, subject, c.next)); want && got != 0 || !want && got != 40901 {
					t.Errorf("%v: registering gave code %d", level, got)
				}
			}
		})
	}
}

func TestWhichVersionsAreChecked(t *testing.T) {
	ctx := t.Context()
	_, client := start(t, "")
	must(client.CreateSchema(ctx, "s", avroRecord(`{"name":"b","type":"int","default":0}`)))
	must(client.CreateSchema(ctx, "s", avroRecord(``)))
	agreesOnlyWithVersion2 := avroRecord(fieldB)

	const latest, unnamed = -1, -2
	for _, c := range []struct {
		level   sr.CompatibilityLevel
		subject string
		version int
		want    bool
	}{
		{sr.CompatFull, "s", unnamed, true},
		{sr.CompatFull, "s", 1, false},
		{sr.CompatBackwardTransitive, "s", unnamed, false},
		{sr.CompatForwardTransitive, "s", unnamed, false},
		{sr.CompatFullTransitive, "s", latest, true},
		{sr.CompatFullTransitive, "misspelt", latest, true},
		{sr.CompatFullTransitive, "s", unnamed, false},
	} {
		client.SetCompatibility(ctx, sr.SetCompatibility{Level: c.level})
		if got := must(client.CheckCompatibility(ctx, c.subject, c.version, agreesOnlyWithVersion2)); got.Is != c.want {
			t.Errorf("%+v: got %v", c, got.Is)
		}
	}
	if got := code(client.CreateSchema(ctx, "s", agreesOnlyWithVersion2)); got != 40901 {
		t.Errorf("registering at a transitive level gave code %d", got)
	}
	if got := must(client.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), "s", latest, sr.Schema{Schema: "{"})); got.Is {
		t.Error("an unparsable schema passed a verbose check")
	}
}
