package constraints

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/internal/schema/protosource"
)

const protoHeader = `syntax = "proto3"; package shop;
import "buf/validate/validate.proto"; import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
import "google/protobuf/wrappers.proto"; import "google/protobuf/field_mask.proto";
`

const (
	integerRules = `gt: 1 | gte: 2, lte: 5 | lt: 2, gt: 5 | lte: 2 | gte: 5, lt: 1 | const: 2 | in: [1, 5] | not_in: [0, 2]`
	integers     = `0 | 1 | 2 | 5 | 7`
	stringRules  = `min_len: 2 | max_len: 2, min_bytes: 1 | len: 2 | len_bytes: 4 | const: "ab" | in: ["ab", ""] | not_in: ["a"] | prefix: "a", suffix: "b" | ` +
		`contains: ".", not_contains: "@" | pattern: "^[a-z]+$" | email: true | uuid: true | hostname: true | ip: true | ipv4: true | ipv6: true | uri: true | ` +
		`uri_ref: true | address: true | tuuid: true | ip_prefix: true | host_and_port: true | email: false | well_known_regex: KNOWN_REGEX_HTTP_HEADER_NAME`
	texts = `"" | "a" | "ab" | "éé" | "a@b.cd" | "a@-b" | "shop.example" | "a.1" | "10.0.0.1" | "10.0.0.01" | "10.0.0.0/8" | "::1" | "fe80::1%e" | "a:80" | ` +
		`"https://a.b/c?d=1" | "a b:" | "123e4567-e89b-12d3-a456-426614174000" | "123e4567e89b12d3a456426614174000"`
)

// fieldKinds has a type, its family of rules, and some rules, conditions and values.
var fieldKinds = []struct{ typ, family, rules, conditions, values string }{
	{"int32", "int32", integerRules, `this % 2 == 1 | 10 / this > 2`, integers + " | -1"},
	{"sint64", "sint64", integerRules, `this > 1 ? '' : 'it is %s'.format([this])`, integers + " | -1"},
	{"uint32", "uint32", integerRules, `this + 1u < 3u`, integers},
	{"fixed64", "fixed64", integerRules, `this in [1u, 2u]`, integers + ` | "18446744073709551615"`},
	{"double", "double", integerRules + " | finite: true", `this * 2.0 >= 4.0 | !this.isNan()`, integers + ` | 1.5 | "NaN" | "-Infinity"`},
	{"float", "float", "gt: 0.1 | lte: 0.1 | const: 0.1", `this < 1.0`, "0 | 0.1 | 2"},
	{"bool", "bool", "const: true | const: false", `this`, "true | false"},
	{"string", "string", stringRules, `this.isEmail() | this.size() < 3 | this.upperAscii() == 'AB' | this.isHostname() || this.isIp()`, texts},
	{"string", "string", stringRules, `this.isUri() | this.matches('b$')`, texts},
	{"bytes", "bytes", `min_len: 2 | len: 4 | prefix: "a" | const: "ab" | not_in: ["a"] | ipv4: true | suffix: "b"`, `this.size() > 1`, `"" | "YQ==" | "YWI=" | "/wAAAQ=="`},
	{"State", "enum", "defined_only: true | const: 1 | in: [1, 7] | not_in: [0]", `this != 2`, "0 | 1 | 2 | 7 | -1"},
	{"google.protobuf.Int32Value", "int32", integerRules, `this > 1`, integers},
	{"google.protobuf.StringValue", "string", "min_len: 2 | email: true", `this != 'a'`, texts},
	{
		"google.protobuf.Timestamp", "timestamp", "gt: {seconds: 100} | gte: {seconds: 100}, lt: {seconds: 200} | lt_now: true | gt_now: true | within: {seconds: 3600}",
		`this < now | this.getFullYear() == 1970`, `"1970-01-01T00:00:00Z" | "1970-01-01T00:01:40Z" | "1970-01-01T00:01:40.000001Z" | "2999-01-01T00:00:00Z"`,
	},
	{"google.protobuf.Duration", "duration", "gt: {seconds: 1} | lte: {nanos: 5} | in: [{seconds: 1}]", `this <= duration('1s')`, `"0s" | "1s" | "1.000000001s" | "-2s"`},
	{"google.protobuf.FieldMask", "field_mask", `in: ["a"] | not_in: ["b"]`, `size(this.paths) == 1`, `"" | "a.c" | "a,b"`},
	{
		"Part", "", "", `this.n > 1 | has(this.n) | has(this.note) | this.note == '' | this.inner.n == 0 | this.state == 1 | this.at < timestamp('1971-01-01T00:00:00Z') | this.size == null | this.tags['a'] == 1`,
		`{} | {"n": 1, "note": ""} | {"n": 9, "state": 1, "size": 0} | {"n": 2, "note": "x", "inner": {"n": 1}, "tags": {"a": 1}} | {"at": "2020-01-01T00:00:00Z"}`,
	},
}

const sharedTypes = `enum State { NONE = 0; PAID = 1; SENT = 2; }
message Part {
  option (buf.validate.message).cel = {id: "noted", expression: "this.n < 9 || has(this.note)"};
  int32 n = 1 [(buf.validate.field).int32.lt = 9]; optional string note = 2; Inner inner = 3; State state = 4;
  google.protobuf.Timestamp at = 5; google.protobuf.Int32Value size = 6; map<string, int32> tags = 7;
}
message Inner { int32 n = 1; }`

// drawField returns a field's declaration, and what draws its values in JSON.
func drawField(r *rand.Rand, number int, inOneof bool) (string, func() string) {
	k := pick(r, fieldKinds...)
	var options []string
	if k.family != "" && r.IntN(5) > 0 {
		options = append(options, fmt.Sprintf("%s: {%s}", k.family, pickWord(r, k.rules)))
	}
	if r.IntN(3) == 0 {
		options = append(options, fmt.Sprintf(`cel: {id: "custom", expression: %q}`, pickWord(r, k.conditions)))
	}
	ignore := func() string {
		return pick(r, "", "", "", "", " ignore: IGNORE_IF_ZERO_VALUE", " ignore: IGNORE_IF_ZERO_VALUE", " ignore: IGNORE_ALWAYS")
	}
	rules := strings.Join(options, " ")
	typ := k.typ
	draw := func() string { return pickWord(r, k.values) }
	one := draw
	isScalar := !strings.Contains(typ, ".") && typ != "Part"
	if shape := r.IntN(6); !inOneof && shape < 2 && isScalar {
		rules += ignore()
	}
	switch shape := r.IntN(6); {
	case inOneof || strings.Contains(rules, "ignore"):
	case shape == 0:
		typ = "repeated " + typ
		limits := pick(r, "min_items: 1", "max_items: 1", "")
		if isScalar {
			limits += " unique: true"
			rules += ignore()
		}
		rules = fmt.Sprintf(`repeated: {%s items: {%s}} cel: {id: "few", expression: "size(this) != 2"}`, limits, rules) + ignore()
		draw = func() string { return "[" + strings.Join([]string{one(), one(), one()}[:r.IntN(4)], ",") + "]" }
	case shape == 1:
		typ = "map<string, " + typ + ">"
		rules = fmt.Sprintf(`map: {min_pairs: 1 keys: {string: {max_len: 1}} values: {%s}} cel: {id: "keyed", expression: "this.all(k, k != 'a')"}`, rules) + ignore()
		draw = func() string {
			return "{" + strings.Join([]string{`"bb":` + one(), `"a":` + one()}[r.IntN(3):], ",") + "}"
		}
	case shape == 2:
		typ = "optional " + typ
	}
	if r.IntN(5) == 0 && !inOneof {
		rules += " required: true"
	}
	return fmt.Sprintf("%s f%d = %[2]d [(buf.validate.field) = {%s}];\n", typ, number, rules), draw
}

// messageOf gives the first message of a schema, with options that protovalidate's library can read.
func messageOf(t *testing.T, schema string) protoreflect.MessageDescriptor {
	t.Helper()
	files, err := protosource.Compile(t.Context(), "s.proto", map[string]string{"s.proto": schema})
	if err != nil {
		t.Fatal(err, schema)
	}
	message, _ := files.MessageAt([]int{0})
	encoded, _ := proto.Marshal(protodesc.ToFileDescriptorProto(message.ParentFile()))
	var described descriptorpb.FileDescriptorProto
	_ = proto.Unmarshal(encoded, &described)
	file, err := protodesc.NewFile(&described, protoregistry.GlobalFiles)
	if err != nil {
		t.Fatal(err)
	}
	return file.Messages().Get(0)
}

func encode(t *testing.T, descriptor protoreflect.MessageDescriptor, text string) (proto.Message, string) {
	t.Helper()
	message := dynamicpb.NewMessage(descriptor)
	if err := protojson.Unmarshal([]byte(text), message); err != nil {
		t.Fatal(err, text)
	}
	encoded, _ := proto.Marshal(message)
	return message, string(encoded)
}

// ruleOf spells a violation as weir names its rule.
func ruleOf(v *validate.Violation) string {
	names := []string{"schema"}
	for _, step := range v.GetField().GetElements() {
		name := step.GetFieldName()
		switch {
		case step.HasIndex():
			name += "[]"
		case step.HasStringKey() && v.GetForKey():
			name += ".key"
		case step.HasStringKey():
			name += ".value"
		}
		names = append(names, name)
	}
	return strings.Join(append(names, v.GetRuleId()), ".")
}

func TestVerdictsEqualThoseOfProtovalidate(t *testing.T) {
	compared := 0
	rules := map[string]bool{}
	for seed := range 60 * *seeds {
		r := rand.New(rand.NewPCG(21, seed))
		schema := protoHeader + "message Order {\n" + pick(r, "", "", `option (buf.validate.message).oneof = {fields: ["f1", "f2"], required: true};`)
		var declarations []string
		var draws []func() string
		for number := 1; number <= 8; number++ {
			declaration, draw := drawField(r, number, number == 8)
			if number == 8 {
				declaration = "oneof choice { option (buf.validate.oneof).required = true; " + declaration + "}"
			}
			declarations = append(declarations, declaration)
			draws = append(draws, draw)
		}
		schema += strings.Join(declarations, "") + "}\n" + sharedTypes
		descriptor := messageOf(t, schema)
		oracle, err := protovalidate.New()
		if err != nil {
			t.Fatal(err)
		}
		p := open(t, "format: protobuf, schema: {file: s.proto, message: shop.Order}", "s.proto", schema)
		for range 50 {
			var members []string
			for i, draw := range draws {
				if r.IntN(5) > 0 {
					members = append(members, fmt.Sprintf(`"f%d": %s`, i+1, draw()))
				}
			}
			text := "{" + strings.Join(members, ", ") + "}"
			message, encoded := encode(t, descriptor, text)
			got := p.failed(encoded)
			var want []string
			err := oracle.Validate(message)
			if refusal, isInvalid := errors.AsType[*protovalidate.ValidationError](err); isInvalid {
				for _, violation := range refusal.Violations {
					want = append(want, ruleOf(violation.Proto))
					rules[violation.Proto.GetRuleId()] = true
				}
			} else if _, errs := errors.AsType[*protovalidate.RuntimeError](err); errs && len(got) > 0 {
				continue // the library stops at a condition that errs, and weir fails that one
			} else if err != nil {
				t.Fatalf("seed %d: %v\n%s\n%s", seed, err, schema, text)
			}
			slices.Sort(want)
			want = slices.Compact(want)
			if !slices.Equal(got, want) || len(p.converter.Unevaluated()) > 0 {
				t.Fatalf("seed %d: %s\n%s\ngot  %q\nwant %q\nunevaluated: %v", seed, schema, text, got, want, p.converter.Unevaluated())
			}
			compared++
		}
	}
	if compared < 2000 || len(rules) < 60 {
		t.Errorf("only %d records and %d rules were compared", compared, len(rules))
	}
	t.Log(compared, "records,", len(rules), "rules")
}

func TestPredefinedRulesApplyAndOddOnesAreListed(t *testing.T) {
	const schema = `syntax = "proto2"; package shop; import "buf/validate/validate.proto"; import "google/type/date.proto";
message Order {
  optional string code = 1 [(buf.validate.field).string.(starts) = "A"];
  optional string odd = 2 [(buf.validate.field).int32.gt = 1, (buf.validate.field).cel_expression = "this.nothing()"];
  optional string name = 3 [(buf.validate.field).string.pattern = "(?=a)"];
  optional google.type.Date day = 4 [(buf.validate.field).cel = {id: "recent", expression: "this.year > 2000"}];
}
extend buf.validate.StringRules { optional string starts = 1001 [(buf.validate.predefined).cel = {id: "string.starts", expression: "this.startsWith(rule)"}]; }`
	p := open(t, "format: protobuf, schema: {file: s.proto, message: shop.Order}", "s.proto", schema)
	p.expect("\x0a\x02Ab")
	p.expect("\x0a\x02Bb", "schema.code.string.starts")
	p.expectUnevaluated("schema.odd.cel_1", "schema.odd.int32", "schema.name.string.pattern", "schema.day.recent")
}
