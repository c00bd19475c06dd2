package fakesr_test

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/weir/weir/internal/sandbox/fakesr"
	"github.com/weir/weir/internal/schema/protosource"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func start(t *testing.T, dir string) (*fakesr.Server, *sr.Client) {
	t.Helper()
	server := must(fakesr.Start(fakesr.Options{Dir: dir}))
	t.Cleanup(func() { server.Close() })
	return server, must(sr.NewClient(sr.URLs(server.URL())))
}

func code(_ any, err error) int {
	if response, ok := errors.AsType[*sr.ResponseError](err); ok {
		return response.ErrorCode
	}
	if err != nil {
		return -1
	}
	return 0
}

func avroRecord(fields string) sr.Schema {
	return sr.Schema{Schema: `{"type":"record","name":"R","fields":[` + fields + `]}`}
}

func protobuf(text string, references ...sr.SchemaReference) sr.Schema {
	return sr.Schema{Type: sr.TypeProtobuf, Schema: text, References: references}
}

func jsonSchema(text string, references ...sr.SchemaReference) sr.Schema {
	return sr.Schema{Type: sr.TypeJSON, Schema: text, References: references}
}

const (
	fieldA = `{"name":"a","type":"int"}`
	fieldB = `{"name":"b","type":"string","default":""}`
)

func TestSchemasKeepTheirIdentityAcrossSubjectsAndRestarts(t *testing.T) {
	ctx := t.Context()
	dir := t.TempDir()
	server, client := start(t, dir)
	first := must(client.CreateSchema(ctx, "a/b-value", avroRecord(fieldA)))
	second := must(client.CreateSchema(ctx, "a/b-value", avroRecord(fieldA+","+fieldB)))
	respelt := must(client.CreateSchema(ctx, "a/b-value", avroRecord(`{ "type": "int", "name": "a" }`)))
	elsewhere := must(client.CreateSchema(ctx, "other", avroRecord(fieldA+","+fieldB)))
	got := [][2]int{{first.ID, first.Version}, {second.ID, second.Version}, {respelt.ID, respelt.Version}, {elsewhere.ID, elsewhere.Version}}
	if want := [][2]int{{1, 1}, {2, 2}, {1, 1}, {2, 1}}; !slices.Equal(got, want) {
		t.Fatalf("ids and versions: got %v, want %v", got, want)
	}
	client.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatFull}, "other")
	server.Close()

	_, client = start(t, dir)
	for name, pair := range map[string][2]any{
		"subjects": {must(client.Subjects(ctx)), []string{"a/b-value", "other"}},
		"versions": {must(client.SubjectVersions(ctx, "a/b-value")), []int{1, 2}},
		"latest":   {must(client.SchemaByVersion(ctx, "a/b-value", -1)), second},
		"lookup":   {must(client.LookupSchema(ctx, "a/b-value", avroRecord(fieldA))), first},
		"by id":    {must(client.SchemaByID(ctx, 2)), second.Schema},
		"by GUID":  {must(client.SchemaByGUID(ctx, first.GUID)).Schema, first.Schema},
		"text":     {must(client.SchemaTextByID(ctx, 1)), first.Schema.Schema},
		"users":    {must(client.SubjectsByID(ctx, 2)), []string{"a/b-value", "other"}},
		"all":      {must(client.AllSchemas(ctx)), []sr.SubjectSchema{first, second, elsewhere}},
		"level":    {client.Compatibility(ctx, "other")[0].Level, sr.CompatFull},
		"default":  {client.Compatibility(sr.WithParams(ctx, sr.DefaultToGlobal), "a/b-value")[0].Level, sr.CompatBackward},
	} {
		if diff := cmp.Diff(pair[1], pair[0]); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestErrorCodes(t *testing.T) {
	ctx := t.Context()
	_, client := start(t, "")
	must(client.CreateSchema(ctx, "s", avroRecord(fieldA)))
	register := func(s sr.Schema) int { return code(client.CreateSchema(ctx, "s", s)) }
	local := filepath.Join(t.TempDir(), "local.json")
	if err := os.WriteFile(local, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}

	for name, got := range map[string][2]int{
		"no subject":        {40401, code(client.SchemaByVersion(ctx, "none", 1))},
		"no version":        {40402, code(client.SchemaByVersion(ctx, "s", 2))},
		"no id":             {40403, code(client.SchemaByID(ctx, 2))},
		"no GUID":           {40403, code(client.SchemaByGUID(ctx, "00000000-0000-0000-0000-000000000000"))},
		"not registered":    {40403, code(client.LookupSchema(ctx, "s", avroRecord(fieldB)))},
		"no subject config": {40408, code(nil, client.Compatibility(ctx, "s")[0].Err)},
		"another format":    {40901, register(jsonSchema(`{}`))},
		"empty":             {42201, register(sr.Schema{})},
		"bad Avro":          {42201, register(avroRecord(`{"name":"a","type":"Nowhere"}`))},
		"bad Protobuf":      {42201, register(protobuf(`message {`))},
		"bad descriptor":    {42201, register(protobuf(`////`))},
		"missing import":    {42201, register(protobuf(`import "absent.proto";`))},
		"bad JSON Schema":   {42201, register(jsonSchema(`{"type":"text"}`))},
		"local $ref":        {42201, register(jsonSchema(`{"$ref":"file://` + filepath.ToSlash(local) + `"}`))},
		"missing reference": {42201, register(jsonSchema(`{}`, sr.SchemaReference{Name: "x", Subject: "none", Version: 1}))},
		"unparsable check":  {42201, code(client.CheckCompatibility(ctx, "s", -1, sr.Schema{Schema: "{"}))},
		"bad version":       {42202, code(client.SchemaByVersion(ctx, "s", 0))},
		"chosen id":         {42205, code(client.RegisterSchema(ctx, "s", avroRecord(fieldB), 7, -1))},
		"too large":         {42209, register(sr.Schema{Schema: strings.Repeat(" ", 8<<20)})},
	} {
		if got[1] != got[0] {
			t.Errorf("%s: got code %d, want %d", name, got[1], got[0])
		}
	}
}

func TestReferencesResolveThroughEachOther(t *testing.T) {
	ref := func(name, subject string) sr.SchemaReference {
		return sr.SchemaReference{Name: name, Subject: subject, Version: 1}
	}
	avro := func(name, fieldType string, references ...sr.SchemaReference) sr.Schema {
		return sr.Schema{Schema: `{"type":"record","name":"` + name + `","fields":[{"name":"f","type":"` + fieldType + `"}]}`, References: references}
	}
	for name, chain := range map[string][3]sr.Schema{
		"avro": {avro("A", "int"), avro("B", "A", ref("A", "a")), avro("C", "B", ref("B", "b"))},
		"protobuf": {
			protobuf(`syntax="proto3"; import "google/type/money.proto"; message A { google.type.Money f = 1; }`),
			protobuf(`syntax="proto3"; import "x/a.proto"; message B { A f = 1; }`, ref("x/a.proto", "a")),
			protobuf(`syntax="proto3"; import "b.proto"; message C { B f = 1; }`, ref("b.proto", "b")),
		},
		"json": {
			jsonSchema(`{"type":"string"}`),
			jsonSchema(`{"items":{"$ref":"a.json"}}`, ref("a.json", "a")),
			jsonSchema(`{"$id":"https://acme.invalid/c.json","items":{"$ref":"b.json"}}`, ref("b.json", "b")),
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			_, client := start(t, "")
			for i, subject := range []string{"a", "b", "c"} {
				if _, err := client.CreateSchema(ctx, subject, chain[i]); err != nil {
					t.Fatalf("%s: %v", subject, err)
				}
			}
			if got := must(client.SchemaByID(ctx, 3)); !cmp.Equal(got, chain[2]) {
				t.Errorf("got %+v, want %+v", got, chain[2])
			}
			if got := must(client.SchemaReferences(ctx, "b", 1)); len(got) != 1 || got[0].Subject != "c" {
				t.Errorf("referrers of b: %+v", got)
			}
			if got := code(client.DeleteSubject(ctx, "a", sr.SoftDelete)); got != 42206 {
				t.Errorf("deleting a referenced subject: code %d", got)
			}
			chain[2].References = nil
			if got := code(client.CreateSchema(ctx, "d", chain[2])); got != 42201 {
				t.Errorf("without its reference: code %d", got)
			}
		})
	}
}

func TestASerializedDescriptorComesBackAsTextWithItsMessagesInPlace(t *testing.T) {
	const text = `syntax = "proto3"; package shop;
		import "google/protobuf/timestamp.proto"; import "confluent/meta.proto";
		message Zebra {
			message First { int32 n = 1; }
			map<string, First> tags = 2;
			message Last { map<int32, string> names = 1; }
			oneof kind { string a = 3; Last b = 4; }
			optional string email = 5 [(confluent.field_meta) = {tags: "PII"}];
			google.protobuf.Timestamp at = 1;
		}
		message Apple { enum Colour { RED = 0; } }`
	compile := func(ctx context.Context, text string) *descriptorpb.FileDescriptorProto {
		fd := protodesc.ToFileDescriptorProto(must(protosource.Compile(ctx, "default", map[string]string{"default": text})).Main())
		fd.SourceCodeInfo = nil
		bare := new(descriptorpb.FileDescriptorProto)
		if err := proto.Unmarshal(must(proto.Marshal(fd)), bare); err != nil {
			t.Fatal(err)
		}
		return bare
	}
	ctx := t.Context()
	_, client := start(t, "")
	want := compile(ctx, text)
	created := must(client.CreateSchema(ctx, "s", protobuf(base64.StdEncoding.EncodeToString(must(proto.Marshal(want))))))

	// The printer sorts imports, whose order means nothing.
	same := []cmp.Option{protocmp.Transform(), protocmp.SortRepeatedFields(want, "dependency")}
	if diff := cmp.Diff(want, compile(ctx, created.Schema.Schema), same...); diff != "" {
		t.Errorf("text (-want +got):\n%s", diff)
	}
	serialized := must(client.SchemaByID(sr.WithParams(ctx, sr.Format("serialized")), created.ID)).Schema
	got := new(descriptorpb.FileDescriptorProto)
	if err := proto.Unmarshal(must(base64.StdEncoding.DecodeString(serialized)), got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, same...); diff != "" {
		t.Errorf("serialized (-want +got):\n%s", diff)
	}
	if again := must(client.CreateSchema(ctx, "s", protobuf(created.Schema.Schema+"\n"))); again.ID != created.ID {
		t.Errorf("the same schema as text got id %d, not %d", again.ID, created.ID)
	}
	if !strings.Contains(created.Schema.Schema, "option map_entry = true;") {
		t.Errorf("the map entries are not spelled out:\n%s", created.Schema.Schema)
	}
	if other := must(client.CreateSchema(ctx, "s", protobuf(text))); other.ID == created.ID {
		t.Error("a text whose message indexes count differently got the same id")
	}
}

func TestDeletedVersionsServeOldRecordsUntilPurged(t *testing.T) {
	ctx := t.Context()
	_, client := start(t, "")
	must(client.CreateSchema(ctx, "s", avroRecord(fieldA)))
	got := []int{
		code(client.DeleteSubject(ctx, "s", sr.HardDelete)),
		code(client.DeleteSubject(ctx, "s", sr.SoftDelete)),
		code(client.SubjectVersions(ctx, "s")),
		code(client.SchemaByID(ctx, 1)),
		must(client.CreateSchema(ctx, "s", jsonSchema(`{}`))).Version,
		code(nil, client.DeleteSchema(ctx, "s", 1, sr.HardDelete)),
		code(client.SchemaByID(ctx, 1)),
	}
	if want := []int{40405, 0, 40401, 0, 2, 0, 40403}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAChangeThatCannotBeSavedIsUndone(t *testing.T) {
	ctx := t.Context()
	dir := filepath.Join(t.TempDir(), "registry")
	_, client := start(t, dir)
	if err := os.Remove(dir); err != nil {
		t.Fatal(err)
	}
	if got := code(client.CreateSchema(ctx, "s", avroRecord(fieldA))); got != 50001 {
		t.Errorf("got code %d", got)
	}
	if got := must(client.Subjects(ctx)); len(got) != 0 {
		t.Errorf("subjects: %q", got)
	}
}

func TestFaultsAuthAndCounting(t *testing.T) {
	ctx := t.Context()
	server, client := start(t, "")
	var got []int
	for _, status := range []int{fakesr.HangUp, http.StatusInternalServerError, http.StatusTooManyRequests, 0} {
		server.Fail(status)
		got = append(got, code(client.Subjects(ctx)))
	}
	server.RequireBasicAuth("weir", "right")
	for _, password := range []string{"wrong", "right"} {
		got = append(got, code(must(sr.NewClient(sr.URLs(server.URL()), sr.BasicAuth("weir", password))).Subjects(ctx)))
	}
	if want := []int{-1, 50001, 429, 0, 401, 0}; !slices.Equal(got, want) || server.Requests() != len(want) {
		t.Errorf("got %v in %d requests, want %v", got, server.Requests(), want)
	}
}
