package descriptor

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sandbox/fakesr"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

func withRegistry(t *testing.T) (*Source, *fakesr.Server, *sr.Client) {
	server, err := fakesr.Start(fakesr.Options{})
	must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	source, err := Open(t.Context(), Config{Format: Avro, Registry: &Registry{URL: server.URL()}})
	must(t, err)
	t.Cleanup(source.Close)
	client, err := sr.NewClient(sr.URLs(server.URL()))
	must(t, err)
	return source, server, client
}

func targetAt(t *testing.T, location Location) *Target {
	t.Helper()
	target, err := ReadTarget(t.Context(), location)
	must(t, err)
	return target
}

func expectCheck(t *testing.T, s *Source, target *Target, want string) {
	t.Helper()
	r, err := s.Check(t.Context(), "team/a", target)
	must(t, err)
	if got := fmt.Sprint(r.Number, r.NewSubject, r.Compatible, r.PendingImports, r.Messages); !strings.HasPrefix(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAFileIsCheckedAgainstItsSubjectsWholeHistory(t *testing.T) {
	s, server, client := withRegistry(t)
	ctx := t.Context()
	first := targetAt(t, Location{Text: avroOf(aText)})
	second := targetAt(t, Location{Text: avroOf()})
	third := targetAt(t, Location{Text: avroOf(avroField("a", `"int"`, `"default":0`))})
	if numbers, err := s.Versions(ctx, "team/a"); numbers != nil || err != nil {
		t.Fatalf("got %v, %v", numbers, err)
	}
	expectCheck(t, s, first, "0 true true")
	for i, target := range []*Target{first, second, first} {
		if v, err := s.Register(ctx, "team/a", target); err != nil || v.Number != 1+i%2 {
			t.Fatalf("got %+v, %v", v, err)
		}
	}
	expectCheck(t, s, first, "1 false true")
	expectCheck(t, s, third, "0 false true")
	must(t, client.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatBackwardTransitive}, "team/a")[0].Err)
	expectCheck(t, s, third, "0 false false [] [the new schema cannot read data of version 1")
	if _, err := s.Register(ctx, "team/a", third); err == nil || fault.Of(err).ID != fault.SchemaConflict {
		t.Errorf("got %v", err)
	}
	if _, err := s.Version(ctx, "team/a", 3); err == nil || fault.Of(err).ID != fault.NotFound {
		t.Errorf("got %v", err)
	}
	must(t, client.DeleteSchema(ctx, "team/a", 1, sr.SoftDelete))
	if numbers, err := s.Versions(ctx, "team/a"); !slices.Equal(numbers, []int{2}) {
		t.Errorf("got %v, %v", numbers, err)
	}
	server.Fail(http.StatusServiceUnavailable)
	if _, err := s.Version(ctx, "team/a", 2); err == nil || fault.Of(err).Class != fault.Passing {
		t.Errorf("a number can be given out again, so only the registry can say what it stands for; got %v", err)
	}
}

func TestAProtoIsRegisteredWithItsImportsAndFramedWithItsIndexes(t *testing.T) {
	s, _, _ := withRegistry(t)
	dir := t.TempDir()
	ctx := t.Context()
	write := func(name, text string) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o750))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(`syntax = "proto3"; `+text), 0o600))
	}
	write("common/unit.proto", `import "google/protobuf/timestamp.proto"; message Unit { google.protobuf.Timestamp at = 1; }`)
	write("common/price.proto", `import "common/unit.proto"; message Price { Unit unit = 1; }`)
	write("a.proto", `import "common/price.proto"; message First {} message Outer { map<string, string> m = 1; message Inner { Price price = 1; } }`)
	location := Location{File: filepath.Join(dir, "a.proto")}
	expectCheck(t, s, targetAt(t, location), "0 true true [common/unit.proto common/price.proto]")
	v, err := s.Register(ctx, "team/a", targetAt(t, location))
	must(t, err)
	expectCheck(t, s, targetAt(t, location), "1 false true []")

	if schemas, err := v.Schemas(); err != nil || len(schemas) != 2 || schemas[0].Name() != "First" {
		t.Fatalf("got %v, %v", schemas, err)
	}
	if _, err := v.Target("Price"); err == nil || !strings.Contains(err.Error(), "declared in an import") {
		t.Errorf("got %v", err)
	}
	target, err := v.Target("Outer.Inner")
	must(t, err)
	const oneNanosecond = "\x0a\x06\x0a\x04\x0a\x02\x10\x01"
	record := string(target.frame) + oneNanosecond
	var d Decoder
	d.Begin(s, Origin{})
	schema, err := d.Decode(ctx, &Record{Value: []byte(record + "\x78\x01")})
	must(t, err)
	p, err := schema.Project(target, View{})
	must(t, err)
	if got, err := d.AppendProjected(nil, p); string(got) != record || schema.Name() != "Outer.Inner" {
		t.Errorf("got %x of %s, %v", got, schema.Name(), err)
	}

	write("common/unit.proto", `message Unit { double at = 1; }`)
	expectCheck(t, s, targetAt(t, location), `0 false false [common/unit.proto common/price.proto] [import "common/unit.proto"`)
}

func TestAVersionIsTheSchemaOfItsRecordsWithItsMetadatasTags(t *testing.T) {
	s, _, client := withRegistry(t)
	made, err := client.CreateSchema(t.Context(), "in", sr.Schema{Schema: avroOf(aText), SchemaMetadata: &sr.SchemaMetadata{Tags: map[string][]string{"**.a": {"PII"}}}})
	must(t, err)
	var d Decoder
	d.Begin(s, Origin{})
	schema, err := d.Decode(t.Context(), &Record{Value: []byte(byID(byte(made.ID)) + "\x00")})
	must(t, err)
	v, err := s.Version(t.Context(), "in", 1)
	must(t, err)
	if schemas, _ := v.Schemas(); schemas[0] != schema || !slices.Equal(schema.Type().Fields[0].Tags, []string{"PII"}) {
		t.Errorf("got %p and %p, with tags %v", schemas[0], schema, schema.Type().Fields[0].Tags)
	}
}

func TestErrorsQuoteNoBytesThatOnlyLookLikeAFrame(t *testing.T) {
	s, server, _ := withRegistry(t)
	var d Decoder
	d.Begin(s, Origin{})
	for _, status := range []int{0, http.StatusInternalServerError, http.StatusForbidden} {
		server.Fail(status)
		for _, value := range []string{"\x00ssss", "\x00\xf3sss", "\x01ssssssssssssssss"} {
			_, err := d.Decode(t.Context(), &Record{Value: []byte(value)})
			if text := strings.ReplaceAll(fmt.Sprint(err), server.URL(), ""); err == nil || strings.Contains(text, "7373") || strings.Contains(text, "1936946035") || strings.Contains(text, "4084429683") {
				t.Errorf("%q: %v", value, err)
			}
		}
	}
}

func TestAnIDIsAskedForUnderEachTopicsSubjectAndCompiledOnce(t *testing.T) {
	s, server, client := withRegistry(t)
	made, err := client.CreateSchema(t.Context(), "a-value", sr.Schema{Schema: avroOf(aText)})
	must(t, err)
	asked := make(chan string, 16)
	server.FailWhen(func(r *http.Request) int { asked <- r.URL.Query().Get("subject"); return 0 })
	framed := []byte(byID(byte(made.ID)) + "\x00")
	schemas := map[*Schema]bool{}
	for _, topic := range []string{"a", "b", "a"} {
		var d Decoder
		d.Begin(s, Origin{Topic: topic})
		value, err := d.Decode(t.Context(), &Record{Key: framed, Value: framed})
		must(t, err)
		key, err := d.DecodeKey(t.Context())
		must(t, err)
		schemas[value] = true
		schemas[key] = true
	}
	var subjects []string
	for len(asked) > 0 {
		subjects = append(subjects, <-asked)
	}
	if !slices.Equal(subjects, []string{"a-value", "a-key", "b-value", "b-key"}) || len(schemas) != 1 {
		t.Errorf("asked under %q, and compiled %d schemas", subjects, len(schemas))
	}
}
