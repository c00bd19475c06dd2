package traffic

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	_ "google.golang.org/protobuf/types/known/wrapperspb" // what a generated Any holds
)

// NewProtobuf returns a generator of messages whose times are just before now.
func NewProtobuf(md protoreflect.MessageDescriptor, seed uint64, now time.Time) *Generator {
	g := protobufGenerator{faker: newFaker(seed, now), open: map[protoreflect.FullName]int{}}
	return &Generator{g.faker, func() []byte {
		message := dynamicpb.NewMessage(md)
		g.fill(message, string(md.Name()), 0)
		// It is partial only if it requires itself. Nothing else here can fail to marshal.
		value, _ := proto.MarshalOptions{Deterministic: true, AllowPartial: true}.Marshal(message)
		return value
	}}
}

type protobufGenerator struct {
	*faker
	open map[protoreflect.FullName]int // the messages being filled
}

func (g protobufGenerator) fill(m protoreflect.Message, name string, depth int) {
	md := m.Descriptor()
	if standard := g.standardValue(md, name); standard != nil {
		text, _ := json.Marshal(standard) // It holds only maps, strings and finite numbers.
		if protojson.Unmarshal(text, m.Interface()) == nil {
			return
		}
	}
	g.nested++
	g.open[md.FullName()]++
	defer func() { g.open[md.FullName()]-- }()

	chosen := make([]protoreflect.FieldDescriptor, md.Oneofs().Len())
	for i := range chosen {
		members := md.Oneofs().Get(i).Fields()
		chosen[i] = members.Get(g.IntN(members.Len()))
	}
	isWrapper := md.ParentFile().Path() == "google/protobuf/wrappers.proto"
	for i := range md.Fields().Len() {
		field := md.Fields().Get(i)
		oneof := field.ContainingOneof()
		switch {
		case isWrapper:
			m.Set(field, g.scalar(field, name))
		case field.Cardinality() == protoreflect.Required:
			if field.Message() == nil || !requiresItself(field.Message(), nil) {
				g.set(m, field, depth)
			}
		case !g.hasRoom(field, depth):
		case oneof != nil && !oneof.IsSynthetic():
			if chosen[oneof.Index()] == field {
				g.set(m, field, depth)
			}
		case !field.HasPresence() || isTimestamp(field) || g.present():
			g.set(m, field, depth)
		}
	}
}

// requiresItself reports whether a message's required fields lead in a circle, so that no value of it exists.
func requiresItself(md protoreflect.MessageDescriptor, within []protoreflect.FullName) bool {
	if slices.Contains(within, md.FullName()) {
		return true
	}
	for i := range md.RequiredNumbers().Len() {
		inner := md.Fields().ByNumber(md.RequiredNumbers().Get(i)).Message()
		if inner != nil && requiresItself(inner, append(within, md.FullName())) {
			return true
		}
	}
	return false
}

// isTimestamp marks fields that are always set, since tables are partitioned by them.
func isTimestamp(field protoreflect.FieldDescriptor) bool {
	return field.Message() != nil && field.Message().FullName() == "google.protobuf.Timestamp"
}

func (g protobufGenerator) hasRoom(field protoreflect.FieldDescriptor, depth int) bool {
	if field.IsMap() {
		field = field.MapValue()
	}
	return field.Message() == nil || isTimestamp(field) || g.mayNest(depth, g.open[field.Message().FullName()])
}

func (g protobufGenerator) set(m protoreflect.Message, field protoreflect.FieldDescriptor, depth int) {
	name := string(field.Name())
	value := func(field protoreflect.FieldDescriptor, empty func() protoreflect.Value) protoreflect.Value {
		if field.Message() == nil {
			return g.scalar(field, name)
		}
		v := empty()
		g.fill(v.Message(), name, depth+1)
		return v
	}
	switch {
	case field.IsMap():
		entries := m.Mutable(field).Map()
		for _, text := range g.mapKeys(g.length()) {
			key := protoreflect.ValueOfString(text)
			if field.MapKey().Kind() != protoreflect.StringKind {
				key = g.scalar(field.MapKey(), "key")
			}
			entries.Set(key.MapKey(), value(field.MapValue(), entries.NewValue))
		}
	case field.IsList():
		list := m.Mutable(field).List()
		for range g.length() {
			list.Append(value(field, list.NewElement))
		}
	default:
		m.Set(field, value(field, func() protoreflect.Value { return m.NewField(field) }))
	}
}

func (g protobufGenerator) scalar(field protoreflect.FieldDescriptor, name string) protoreflect.Value {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(g.IntN(2) == 0)
	case protoreflect.EnumKind:
		values := field.Enum().Values()
		first := 0
		if zero := string(values.Get(0).Name()); values.Len() > 1 && (strings.HasSuffix(zero, "UNSPECIFIED") || strings.HasSuffix(zero, "UNKNOWN")) {
			first = 1
		}
		return protoreflect.ValueOfEnum(values.Get(first + g.IntN(values.Len()-first)).Number())
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return protoreflect.ValueOfInt32(int32(g.integer(name, false)))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return protoreflect.ValueOfUint32(uint32(g.integer(name, false)))
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		return protoreflect.ValueOfInt64(g.integer(name, true))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return protoreflect.ValueOfUint64(uint64(g.integer(name, true)))
	case protoreflect.FloatKind:
		return protoreflect.ValueOfFloat32(float32(g.float(name)))
	case protoreflect.DoubleKind:
		return protoreflect.ValueOfFloat64(g.float(name))
	case protoreflect.BytesKind:
		return protoreflect.ValueOfBytes(g.bytes(8))
	default:
		return protoreflect.ValueOfString(g.text(name))
	}
}

type object = map[string]any

// standardValue returns, in its JSON form, a value of a type whose fields have rules of their own.
func (g protobufGenerator) standardValue(md protoreflect.MessageDescriptor, name string) any {
	switch md.FullName() {
	case "google.protobuf.Timestamp":
		return g.instant(name)
	case "google.protobuf.Duration":
		return fmt.Sprintf("%d.%03ds", g.IntN(600), g.IntN(1000))
	case "google.protobuf.FieldMask":
		return strings.Join(g.mapKeys(2), ",")
	case "google.protobuf.Struct":
		return object{"channel": g.text("channel"), "attempts": g.integer("attempts", false)}
	case "google.protobuf.ListValue":
		return []any{g.text("tag"), g.float(name)}
	case "google.protobuf.Value":
		return g.text(name)
	case "google.protobuf.Any":
		return object{"@type": "type.googleapis.com/google.protobuf.StringValue", "value": g.text(name)}
	case "google.type.Date":
		t := g.instant(name)
		return object{"year": t.Year(), "month": t.Month(), "day": t.Day()}
	case "google.type.TimeOfDay":
		return object{"hours": g.IntN(24), "minutes": g.IntN(60), "seconds": g.IntN(60)}
	case "google.type.DateTime":
		t := g.instant(name)
		return object{"year": t.Year(), "month": t.Month(), "day": t.Day(), "hours": t.Hour(), "minutes": t.Minute(), "seconds": t.Second()}
	case "google.type.TimeZone":
		return object{"id": g.place.zone}
	case "google.type.Interval":
		end := g.instant(name)
		return object{"start_time": end.Add(-time.Duration(g.IntN(3600)) * time.Second), "end_time": end}
	case "google.type.Money":
		cents := g.cents()
		return object{"currency_code": g.place.currency, "units": cents / 100, "nanos": cents % 100 * 1e7}
	case "google.type.Decimal":
		return object{"value": big.NewRat(g.cents(), 100).FloatString(2)}
	case "google.type.Fraction":
		return object{"numerator": g.IntN(10), "denominator": 1 + g.IntN(10)}
	case "google.type.Color":
		return object{"red": g.float("ratio"), "green": g.float("ratio"), "blue": g.float("ratio")}
	case "google.type.Quaternion":
		return object{pick(g.faker, []string{"x", "y", "z", "w"}): 1}
	case "google.type.PhoneNumber":
		return object{"e164_number": g.text("phone")}
	case "google.type.PostalAddress":
		return object{"region_code": g.place.country, "locality": g.place.city, "address_lines": []string{g.text("street")}}
	case "confluent.type.Decimal":
		unscaled := append([]byte{0}, big.NewInt(g.cents()).Bytes()...) // The zero keeps it positive.
		return object{"value": base64.StdEncoding.EncodeToString(unscaled), "precision": 9, "scale": 2}
	}
	return nil
}
