package protobuf

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	pr "google.golang.org/protobuf/reflect/protoreflect"
)

const imports = `
import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto";
import "google/protobuf/duration.proto"; import "google/protobuf/empty.proto"; import "google/protobuf/any.proto";
import "google/type/date.proto"; import "google/type/timeofday.proto"; import "google/type/datetime.proto";
import "google/type/decimal.proto"; import "google/type/money.proto"; import "confluent/type/decimal.proto";
`

var (
	keyTypes    = strings.Fields("int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 bool string")
	scalarTypes = append(strings.Fields("float double bytes string Color"), keyTypes...)
	knownTypes  = strings.Fields(`google.protobuf.Timestamp google.protobuf.Duration google.protobuf.Empty google.protobuf.Any
		google.protobuf.Struct google.protobuf.Value google.protobuf.ListValue google.protobuf.DoubleValue google.protobuf.FloatValue
		google.protobuf.Int64Value google.protobuf.UInt64Value google.protobuf.Int32Value google.protobuf.UInt32Value
		google.protobuf.BoolValue google.protobuf.StringValue google.protobuf.BytesValue google.type.Date google.type.TimeOfDay
		google.type.DateTime google.type.Decimal google.type.Money confluent.type.Decimal`)
)

type random struct{ *rand.Rand }

func pick[T any](r random, choices ...T) T { return choices[r.IntN(len(choices))] }

// schema writes a file of messages M0 and up, which may refer to each other in cycles.
func (r random) schema() string {
	syntax := pick(r, "proto2", "proto3", "2023")
	messages := 1 + r.IntN(4)
	var text strings.Builder
	if syntax == "2023" {
		text.WriteString(`edition = "2023";`)
	} else {
		fmt.Fprintf(&text, "syntax = %q;", syntax)
	}
	text.WriteString(imports + "enum Color { option allow_alias = true; NONE = 0; RED = 1; CRIMSON = 1; FAR = 70000; COLD = -4; }\n")
	for m := range messages {
		fmt.Fprintf(&text, "message M%d {\n", m)
		numbers := r.Perm(20)
		for f := range r.IntN(9) {
			number := func(i int) int { return 1 + numbers[2*f+i] + pick(r, 0, 0, 0, 100, 5000, 536_870_000) }
			text.WriteString("  " + r.field(syntax, fmt.Sprint("f", f), number, messages) + "\n")
		}
		text.WriteString("}\n")
	}
	return text.String()
}

func (r random) field(syntax, name string, number func(int) int, messages int) string {
	anyType := func() string {
		return pick(r, pick(r, scalarTypes...), pick(r, scalarTypes...), pick(r, knownTypes...), fmt.Sprint("M", r.IntN(messages)))
	}
	optional := map[string]string{"proto2": "optional"}[syntax]
	switch shape := r.IntN(10); {
	case shape == 0:
		return fmt.Sprintf("map<%s, %s> %s = %d;", pick(r, keyTypes...), anyType(), name, number(0))
	case shape == 1:
		return fmt.Sprintf("oneof o%s { %s %[1]sa = %[3]d; %s %[1]sb = %[5]d; }", name, anyType(), number(0), anyType(), number(1))
	case shape <= 3:
		return fmt.Sprintf("repeated %s %s = %d;", anyType(), name, number(0))
	case shape == 4 && syntax == "proto2":
		return fmt.Sprintf("%s group G%s = %d { optional %s inner = 1; }", pick(r, "optional", "repeated"), name, number(0), anyType())
	case shape == 4 && syntax == "2023":
		return fmt.Sprintf("M%d %s = %d [features.message_encoding = DELIMITED];", r.IntN(messages), name, number(0))
	case shape == 5 && syntax == "proto2":
		return fmt.Sprintf("required %s %s = %d;", pick(r, scalarTypes...), name, number(0))
	case shape == 5 && syntax == "2023":
		return fmt.Sprintf("%s %s = %d [features.field_presence = %s];", pick(r, scalarTypes...), name, number(0), pick(r, "IMPLICIT", "LEGACY_REQUIRED"))
	case shape == 5:
		optional = "optional"
	}
	return fmt.Sprintf("%s %s %s = %d;", optional, anyType(), name, number(0))
}

// message writes a legal encoding that no marshaller would: fields come in any
// order and any number of times, packed or not, with padded varints and strangers between.
func (r random) message(md pr.MessageDescriptor, depth int) []byte {
	var parts [][]byte
	for i := range md.Fields().Len() {
		fd := md.Fields().Get(i)
		times := pick(r, 0, 1, 1, 2, 3)
		if fd.Cardinality() == pr.Required || strings.HasPrefix(string(md.FullName()), "google.type.Date") && fd.Number() <= 3 {
			times++
		}
		if fd.Message() != nil {
			times = min(times, max(0, 4-depth))
		}
		for range times {
			parts = append(parts, r.occurrence(fd, depth))
		}
	}
	if r.IntN(20) == 0 {
		parts = append(parts, protowire.AppendString(protowire.AppendTag(nil, 77, protowire.BytesType), "stranger"))
	}
	r.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	var encoded []byte
	for _, part := range parts {
		encoded = append(encoded, part...)
	}
	return encoded
}

func (r random) occurrence(fd pr.FieldDescriptor, depth int) []byte {
	wireType := scalars[fd.Kind()].wireType
	tag := func(t protowire.Type) []byte { return protowire.AppendTag(nil, fd.Number(), t) }
	switch {
	case fd.Kind() == pr.GroupKind:
		return append(append(tag(wireType), r.message(fd.Message(), depth+1)...), tag(protowire.EndGroupType)...)
	case fd.Kind() == pr.MessageKind:
		return protowire.AppendBytes(tag(wireType), r.message(fd.Message(), depth+1))
	case fd.FullName() == "google.type.Decimal.value":
		return protowire.AppendString(tag(wireType), pick(r, "", "0", "-1.50", "+12e3", ".5", "123456789012345678901234567890.000000001"))
	case fd.FullName() == "confluent.type.Decimal.value":
		return protowire.AppendString(tag(wireType), pick(r, "", "\x01", "\xff\x01", "\x00\x80", "\x81\x02\x03\x04\x05\x06\x07\x08\x09\x0a"))
	case wireType == protowire.BytesType:
		return protowire.AppendString(tag(wireType), pick(r, "", "a", "b", "größe \"名\"\n\\", strings.Repeat("long ", 40)))
	case fd.IsList() && r.IntN(2) == 0:
		var packed []byte
		for range r.IntN(4) {
			packed = r.number(packed, fd)
		}
		return protowire.AppendBytes(tag(protowire.BytesType), packed)
	default:
		return r.number(tag(wireType), fd)
	}
}

func (r random) number(dst []byte, fd pr.FieldDescriptor) []byte {
	word := pick(r, 0, 1, 2, 127, 128, 70000, math.MaxInt32, 1<<31, math.MaxUint32, math.MaxInt64, 1<<63, math.MaxUint64-3, r.Uint64())
	switch parent := string(fd.Parent().FullName()); {
	case fd.Name() == "nanos" && fd.Kind() == pr.Int32Kind:
		word = pick(r, 0, 999, 999_999_999, r.Uint64N(1e9))
	case parent == "google.protobuf.Timestamp":
		word = uint64(pick(r, 0, -1, -62135596800, 253402300799, r.Int64N(4e9)))
	case strings.HasPrefix(parent, "google.type.") || parent == "confluent.type.Decimal":
		word = 1 + r.Uint64N(12)
	case fd.Kind() == pr.DoubleKind:
		word = math.Float64bits(pick(r, 0, 0.1, -2.5e-300, 1e21, math.Inf(-1), math.NaN(), r.NormFloat64()))
	}
	switch scalars[fd.Kind()].wireType {
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(dst, uint32(word))
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(dst, word)
	}
	dst = protowire.AppendVarint(dst, word)
	if word < 1<<56 && r.IntN(10) == 0 {
		dst[len(dst)-1] |= 0x80
		dst = append(dst, 0)
	}
	return dst
}

func (r random) damage(record []byte) []byte {
	damaged := append([]byte{}, record...)
	if len(damaged) == 0 {
		return []byte{byte(r.Uint32())}
	}
	at := r.IntN(len(damaged))
	switch r.IntN(3) {
	case 0:
		return damaged[:at]
	case 1:
		damaged[at] ^= 1 << r.IntN(8)
		return damaged
	default:
		return append(damaged[:at], damaged[at+1:]...)
	}
}
