package traffic

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/sourcecontextpb"

	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// read takes src.File, or else input as stdin.
func read(t *testing.T, src Source, input string) (records []Record, err error) {
	t.Helper()
	if src.File == "" {
		src.File = "-"
		src.Stdin = strings.NewReader(input)
	}
	file, err := Open(t.Context(), src)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	err = file.Each(func(r Record) error {
		records = append(records, r)
		return nil
	})
	return records, err
}

var schemas = map[string]string{
	"": "",
	"s.proto": `syntax = "proto3"; import "google/protobuf/timestamp.proto";
		message M { int64 id = 1; optional string city_name = 2; repeated M parts = 3; google.protobuf.Timestamp at = 4; oneof o { bool a = 5; bool b = 6; } }`,
	"s.avsc": `{"type":"record","name":"M","fields":[{"name":"id","type":"long"},{"name":"city_name","type":["null","string"]},
		{"name":"parts","type":{"type":"array","items":"M"},"default":[]}]}`,
	"s.json": `{"type":"object","required":["id"],"additionalProperties":false,
		"properties":{"id":{"type":"integer"},"city_name":{"maxLength":6},"parts":{"items":{"$ref":"#"}}}}`,
}

func source(t *testing.T, schema string) Source {
	if schema == "" {
		return Source{}
	}
	return Source{SchemaFile: write(t, schema, schemas[schema])}
}

func TestLinesAreEncodedHoweverTheyWereSaved(t *testing.T) {
	const first, second = `{"id":9007199254740993,"city_name":"Å"}`, `{"id":0}`
	const clean = first + "\n" + second + "\n"
	utf16 := func(order unicode.Endianness, text string) string {
		return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text))
	}
	unhex := func(s string) []byte { return must(hex.DecodeString(s)) }

	for schema, values := range map[string][2][]byte{
		"":        {[]byte(first), []byte(second)},
		"s.json":  {[]byte(first), []byte(second)},
		"s.proto": {unhex("088180808080808010" + "1202c385"), {}},
		"s.avsc":  {unhex("8280808080808020" + "0204c385" + "00"), {0, 0, 0}},
	} {
		want := []Record{{[]byte("9007199254740993"), values[0]}, {[]byte("0"), values[1]}}
		for name, save := range map[string]func(string) string{
			"clean":           func(s string) string { return s },
			"byte-order mark": func(s string) string { return "\ufeff" + s },
			"CRLF and blanks": func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n \r\n") },
			"no last newline": func(s string) string { return strings.TrimSuffix(s, "\n") },
			"long lines":      func(s string) string { return strings.ReplaceAll(s, "\n", strings.Repeat(" ", 100_000)+"\n") },
			"PowerShell":      func(s string) string { return utf16(unicode.LittleEndian, strings.ReplaceAll(s, "\n", "\r\n")) },
			"UTF-16BE":        func(s string) string { return utf16(unicode.BigEndian, s) },
		} {
			src := Source{File: write(t, "in.jsonl", save(clean)), KeyField: "id"}
			if schema != "" {
				src.SchemaFile = write(t, schema, save(schemas[schema]))
			}
			got, err := read(t, src, "")
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%s, %s: error %v (-want +got):\n%s", schema, name, err, diff)
			}
		}
	}
}

func TestABadLineIsNamedWithoutItsValues(t *testing.T) {
	for _, c := range []struct{ schema, key, line, want string }{
		{"", "", `{"é":secret}`, "not JSON at column 6"},
		{"", "", `{"a":"secret"`, "the JSON ends early; each line must be one whole JSON value"},
		{"", "", "\"secret\xe9\"", "not UTF-8 text"},
		{"", "", "{\x00}\x00", "not UTF-8 text"},
		{"", "id", `{"ID":"secret"}`, `key field "id": the record has no such top-level field`},
		{"", "id", `{"id":["secret"]}`, `key field "id": it must be a string, a number or a boolean`},
		{"s.proto", "", `{"city_name":"ééé","parts":[{},{"id":"secret"}]}`, `field "parts.1.id" is not a valid int64`},
		{"s.proto", "", `{"at":"secret"}`, `field "at" is not a valid google.protobuf.Timestamp`},
		{"s.proto", "", `{"ciyt":"secret"}`, `field "ciyt" is not in the schema`},
		{"s.proto", "", `{"parts":"secret"}`, `field "parts" does not have the shape`},
		{"s.proto", "", `{"a":true,"b":true}`, `field "b" is in a oneof that is already set`},
		{"s.avsc", "", `{"id":1,"parts":[{"id":"secret"}]}`, `field "parts.0.id" is not a valid long`},
		{"s.avsc", "", `{"id":1.5}`, `field "id" is not a valid long`},
		{"s.avsc", "", `{"id":1,"city_name":7}`, `field "city_name" is not a valid null or string`},
		{"s.avsc", "", `{"di":"secret"}`, `field "di" is not in the schema`},
		{"s.avsc", "", `{}`, `field "id" is missing and has no default`},
		{"s.avsc", "", `["secret"]`, `the record is not a valid M`},
		{"s.json", "", `{"id":1,"parts":[{"id":"secret"}]}`, `field "parts.0.id" is not a valid integer`},
		{"s.json", "", `{"id":1,"city_name":"secret town"}`, `field "city_name" breaks the schema's maxLength`},
		{"s.json", "", `{"id":1,"x":"secret"}`, `field "x" is not in the schema`},
		{"s.json", "", `{}`, `the record lacks the required field "id"`},
	} {
		src := source(t, c.schema)
		src.KeyField = c.key
		_, err := read(t, src, "{\"id\":1}\n\n"+c.line+"\n")
		if err == nil || !strings.HasPrefix(err.Error(), "stdin:3: "+c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s, %s:\n got %v\nwant %s", c.schema, c.line, err, c.want)
		}
	}
}

func TestAvroValuesAsPeopleWriteThem(t *testing.T) {
	const decimal = `{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`
	const millis = `{"type":"long","logicalType":"timestamp-millis"}`
	for _, c := range []struct{ schema, value, want string }{
		{`["null","int","long"]`, `1`, "0202"},
		{`["null","int","long"]`, `{"long":1}`, "0402"},
		{`["int","double"]`, `0.5`, "02000000000000e03f"},
		{`["null",{"type":"map","values":"int"}]`, `{"map":1}`, "0202066d61700200"},
		{`{"type":"map","values":"int"}`, `{"b":2,"a":1}`, "0402610202620400"},
		{decimal, `1.25`, "027d"},
		{decimal, `"1.25"`, "027d"},
		{decimal, `1.255`, ""},
		{decimal, `100`, ""},
		{millis, `1000`, "d00f"},
		{millis, `"1970-01-01T01:00:01+01:00"`, "d00f"},
		{`{"type":"int","logicalType":"date"}`, `"1970-01-03"`, "04"},
		{`"bytes"`, `"\u00ff"`, "02ff"},
		{`"bytes"`, `"€"`, ""},
		{`"float"`, `"-Infinity"`, "000080ff"},
		{`"int"`, `2147483648`, ""},
		{`"int"`, `"1"`, ""},
		{`"string"`, `null`, ""},
		{`{"type":"enum","name":"E","symbols":["A","B"]}`, `"B"`, "02"},
		{`{"type":"enum","name":"E","symbols":["A","B"]}`, `"C"`, ""},
		{`{"type":"record","name":"R","fields":[{"name":"d","type":` + decimal + `,"default":"}"},{"name":"u","type":["int","null"],"default":1}]}`, `{}`, "027d0002"},
	} {
		records, err := read(t, Source{SchemaFile: write(t, "s.avsc", c.schema)}, c.value)
		got := ""
		if err == nil {
			got = hex.EncodeToString(records[0].Value)
		}
		if got != c.want {
			t.Errorf("%s as %s: got %q and error %v, want %q", c.value, c.schema, got, err, c.want)
		}
	}
}

func TestAnAbsentOptionalKeyIsNull(t *testing.T) {
	for _, schema := range []string{"s.proto", "s.avsc"} {
		src := source(t, schema)
		src.KeyField = "city_name"
		got := must(read(t, src, "{\"id\":1}\n{\"id\":1,\"city_name\":\"\"}"))
		if got[0].Key != nil || got[1].Key == nil {
			t.Errorf("%s: keys %#v and %#v", schema, got[0].Key, got[1].Key)
		}
	}
}

func TestAnEndlessLineIsRefused(t *testing.T) {
	_, err := Open(t.Context(), Source{File: "-", Stdin: bytes.NewReader(make([]byte, MaxRecordBytes+100))})
	if err == nil || err.Error() != "stdin:1: larger than the limit of 64 MiB" {
		t.Errorf("got %v", err)
	}
}

func TestCancellingEndsAWaitForInput(t *testing.T) {
	stdin, typist := io.Pipe()
	defer typist.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = io.WriteString(typist, "{}\n{")
		cancel()
	}()
	if _, err := Open(ctx, Source{File: "-", Stdin: stdin}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAJSONSchemaRefersOnlyToFilesInItsFolder(t *testing.T) {
	outside := write(t, "outside.json", "{}")
	schema := filepath.Join(filepath.Dir(outside), "schemas", "s.json")
	if err := os.Mkdir(filepath.Dir(schema), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, ref := range []string{"../outside.json", "%2e%2e/outside.json", "file://" + filepath.ToSlash(outside)} {
		if err := os.WriteFile(schema, []byte(`{"$ref":"`+ref+`"}`), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := LoadSchema(t.Context(), Source{SchemaFile: schema}); err == nil {
			t.Errorf("%s was read", ref)
		}
	}
}

func TestOnlyADescriptorSetMayBeASchemaFileThatIsNotText(t *testing.T) {
	file := protodesc.ToFileDescriptorProto(sourcecontextpb.File_google_protobuf_source_context_proto)
	file.Name = new("shop.proto")
	file.Package = new("shop")
	set := &descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{file}}
	src := Source{SchemaFile: write(t, "s.binpb", string(must(proto.Marshal(set))))}
	if got, err := read(t, src, `{"file_name":"a"}`); err != nil || len(got) != 1 || string(got[0].Value) != "\x0a\x01a" {
		t.Errorf("a descriptor set gives %q, %v", got, err)
	}
	src = Source{SchemaFile: write(t, "s.avsc", "{\"type\":\"int\",\"doc\":\"caf\xe9\"}")}
	if _, err := read(t, src, "1"); err == nil || !strings.Contains(err.Error(), "s.avsc: line 1, column 25: this character is not UTF-8") {
		t.Errorf("a schema in Windows-1252 gives %v", err)
	}
}
