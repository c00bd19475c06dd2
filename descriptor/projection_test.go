package descriptor

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/hide"
)

func hashOf(text string) string {
	mac := hmac.New(sha256.New, []byte("k"))
	mac.Write([]byte(text))
	return fmt.Sprintf(`"%x"`, mac.Sum(nil))
}

// projectOne returns the error, or else the record as JSON with the projection's lists.
func projectOne(t *testing.T, source, target string, rules *hide.Rules, body string) (string, error) {
	format := Avro
	if strings.HasPrefix(source, "syntax") {
		format = Protobuf
	} else if source == jsonText {
		format = JSON
	}
	s, err := Open(t.Context(), Config{Format: format, Location: &Location{Text: source, Message: "R"}})
	must(t, err)
	to, err := ReadTarget(t.Context(), Location{Text: target})
	must(t, err)
	var d Decoder
	d.Begin(s, Origin{})
	schema, err := s.Located(t.Context())
	must(t, err)
	if body != "" { // before there is a projection, as with a schema's first record
		_, err = d.Decode(t.Context(), &Record{Value: []byte(body)})
		must(t, err)
	}
	p, err := schema.Project(to, hide.Sight{Fields: rules.Compile(schema.Type())})
	if err != nil {
		return "", err
	}
	framed, err := d.AppendProjected([]byte("before"), p)
	if err != nil {
		if string(framed) != "before" {
			t.Errorf("dst became %q", framed)
		}
		return "", err
	}
	text, err := to.AppendJSON(nil, framed[len("before"):])
	must(t, err)
	return fmt.Sprintf("%s %v %v %v", text, p.Fields(), p.Unfilled(), p.Forbidden()), nil
}

func avroOf(fields ...string) string { return recordOfFields("R", fields...) }
func protoOf(fields string, more ...string) string {
	return `syntax = "proto3"; import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto"; message R {` + fields + `}` + strings.Join(more, " ")
}
func logicalOf(typ, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, typ, name)
}

var (
	aText, aLong = avroField("a", `"string"`), avroField("a", `"long"`)
	aUnion       = avroField("a", `["int","string"]`)
	aMap         = avroField("a", `{"type":"map","values":"string"}`)
	dropA, hashA = &hide.Rules{Drop: []string{"a"}}, &hide.Rules{Hash: []string{"a"}, Key: hide.NewKey("k")}
)

func TestWhatATargetGets(t *testing.T) {
	variable := avroField("a", `{"type":"record","name":"V","connect.name":"io.debezium.data.VariableScaleDecimal","fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}`)
	next := func(name string) string { return avroField("next", `["null","`+name+`"]`) }
	for name, c := range map[string]struct {
		source, target string
		rules          *hide.Rules
		body, want     string
	}{
		"another root name, also where it recurs": {avroOf(aLong, next("R")), recordOfFields("Slim", next("Slim"), aLong), nil, "\x02\x02\x04\x00",
			`{"next":{"a":2},"a":1} [{next next false} {a a false}] [] []`},
		"a misspelt field":           {avroOf(aLong), avroOf(avroField("b", `"long"`, `"default":9007199254740993`)), nil, "\x02", `{"b":9007199254740993} [] [b] []`},
		"an alias of a hidden field": {avroOf(aText), avroOf(avroField("b", `"string"`, `"aliases":["a"],"default":"-"`)), dropA, "\x02x", `{"b":"-"} [] [] [a]`},
		"a hashed number":            {avroOf(aLong), avroOf(avroField("a", `["null","string"]`)), hashA, "\x18", `{"a":` + hashOf("12") + `} [{a a true}] [] []`},
		"a hashed union":             {avroOf(aUnion), avroOf(aText), hashA, "\x02\x02x", `{"a":` + hashOf("x") + `} [{a.int a true} {a.string a true}] [] []`},
		"a hashed map":               {avroOf(aMap), avroOf(aMap), hashA, "\x02\x02x\x02y\x00", `{"a":{` + hashOf("x") + `:` + hashOf("y") + `}} [{a.key a.key true} {a.value a.value true}] [] []`},
		"a record that is a decimal": {avroOf(variable), avroOf(variable), nil, "\x02\x02\x0f", `{"a":"1.5"} [{a a false}] [] []`},
		"Connect's name for a time": {avroOf(avroField("a", `{"type":"int","connect.name":"io.debezium.time.Date"}`)), avroOf(avroField("a", logicalOf("int", "date"))), nil, "\x02",
			`{"a":"1970-01-02"} [{a a false}] [] []`},
		"a root that is no record": {`["int","string"]`, `["string","long"]`, nil, "\x00\x02", `{"value":{"long":1}} [{value.int value.long false} {value.string value.string false}] [] []`},
		"bare bytes":               {`"string"`, `"bytes"`, nil, "\x04hi", `{"value":"aGk="} [{value value false}] [] []`},
		"a hidden Protobuf field": {protoOf(`string a = 1; int32 b = 2;`), protoOf(`sint64 b = 1; optional string a = 2; optional int32 c = 3;`), dropA, "\x0a\x01x\x10\x05",
			`{"b":5} [{b b false}] [c] [a]`},
		"a hash in a wrapper":    {protoOf(`int32 a = 1;`), protoOf(`google.protobuf.StringValue a = 9;`), hashA, "\x08\x0c", `{"a":` + hashOf("12") + `} [{a a true}] [] []`},
		"an enum's next number":  {protoOf(`E a = 1;`, `enum E { Z = 0; }`), protoOf(`E a = 2;`, `enum E { Z = 0; }`), nil, "\x08\x07", `{"a":"7"} [{a a false}] [] []`},
		"an enum's name as text": {protoOf(`E a = 1;`, `enum E { Z = 0; Y = 1; }`), protoOf(`string a = 2;`), nil, "\x08\x01", `{"a":"Y"} [{a a false}] [] []`},
	} {
		if got, err := projectOne(t, c.source, c.target, c.rules, c.body); got != c.want {
			t.Errorf("%s: %v\n got %s\nwant %s", name, err, got, c.want)
		}
	}
}

func TestWhatATargetIsRefused(t *testing.T) {
	timeIn := func(unit string) string { return avroOf(avroField("a", logicalOf("long", "timestamp-"+unit))) }
	decimalOf := func(scale int) string {
		return avroOf(avroField("a", fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":9,"scale":%d}`, scale)))
	}
	drop := func(path string) *hide.Rules { return &hide.Rules{Drop: []string{path}} }
	const forbidden = "may not have it"
	for _, c := range []struct {
		source, target string
		rules          *hide.Rules
		body           string
		field, words   string
	}{
		{timeIn("millis"), timeIn("micros"), nil, "", "a", "long (timestamp-millis) and the target has long (timestamp-micros)"},
		{timeIn("millis"), avroOf(aLong), nil, "", "a", "change their meaning"},
		{avroOf(aLong), timeIn("millis"), nil, "", "a", "change their meaning"},
		{decimalOf(2), decimalOf(3), nil, "", "a", "decimal(9,3)"},
		{avroOf(avroField("a", `["null","long"]`)), avroOf(aLong), nil, "", "a", "can be null"},
		{avroOf(aUnion), avroOf(aText), nil, "", "a.int", "cannot be read as string"},
		{avroOf(), avroOf(aText), nil, "", "a", "no default"},
		{avroOf(aLong), avroOf(aLong), hashA, "", "a", "its hash"},
		{jsonText, avroText, nil, "", "", "the source is JSON"},
		{avroOf(aText), protoOf(``), nil, "", "", "the source is avro and the target is protobuf"},
		{avroOf(aText), avroOf(avroField("b", `"string"`, `"aliases":["a"]`)), dropA, "", "a", forbidden},
		{avroOf(aUnion), avroOf(aUnion), drop("a.string"), "", "a.string", forbidden},
		{avroOf(aMap), avroOf(aMap), drop("a.key"), "", "a.key", forbidden},
		{avroOf(aText), avroOf(aText), drop("a.inside"), "", "a", forbidden},
		{`"string"`, `"string"`, drop("value"), "", "value", forbidden},
		{avroOf(avroField("a", `"bytes"`)), avroOf(aText), nil, "\x02\xff", "a", "not UTF-8"},

		{protoOf(`int64 a = 1;`), protoOf(`int32 a = 1;`), nil, "", "a", "int64, which cannot be written as int32"},
		{protoOf(`repeated int32 a = 1;`), protoOf(`int32 a = 1;`), nil, "", "a", "repeated int32"},
		{protoOf(`google.protobuf.Timestamp a = 1;`), protoOf(`T a = 1;`, `message T { int64 seconds = 1; }`), nil, "", "a", "change their meaning"},
		{protoOf(`int32 a = 1; int32 b = 2;`), protoOf(`oneof o { int32 a = 1; int32 b = 2; }`), nil, "", "b", "can set both"},
		{protoOf(`E a = 1;`, `enum E { Z = 0; Y = 1; }`), protoOf(`E a = 1;`, `enum E { Z = 0; }`), nil, "", "a", "lacks the value Y"},
		{protoOf(`map<string, string> a = 1;`), protoOf(`map<string, string> a = 1;`), drop("a.value"), "", "a.value", forbidden},
		{protoOf(`int32 a = 1;`), `syntax = "proto2"; message R { required int32 a = 1; }`, dropA, "", "a", forbidden},
		{protoOf(`bytes a = 1;`), protoOf(`string a = 1;`), nil, "\x0a\x01\xff", "a", "not UTF-8"},
		{protoOf(`E a = 1;`, `enum E { Z = 0; }`), protoOf(`E a = 1;`, `enum E { Z = 0; X = 7; }`), nil, "\x08\x07", "a", "no name for the number"},
	} {
		class := fault.NeedsPerson
		if c.body != "" {
			class = fault.BadRecord
		}
		got, err := projectOne(t, c.source, c.target, c.rules, c.body)
		if err == nil || fault.Of(err).Class != class || fault.Of(err).Field != c.field || fault.Of(err).Remedy == "" ||
			!strings.Contains(err.Error(), c.words) || errors.Is(err, ErrForbidden) != (c.words == forbidden) {
			t.Errorf("%s\n%s\n got %s %v\nwant %s: %s", c.source, c.target, got, err, c.field, c.words)
		}
	}
}

func TestATargetsFileMustHaveDefaultsThatFit(t *testing.T) {
	for _, field := range []string{avroField("a", `"string"`, `"default":null`), avroField("a", `"int"`, `"default":3000000000`), avroField("a", `"R"`, `"default":{}`)} {
		if _, err := ReadTarget(t.Context(), Location{Text: avroOf(field)}); err == nil || !strings.Contains(err.Error(), "field a of R: the default") {
			t.Errorf("%s: %v", field, err)
		}
	}
}
