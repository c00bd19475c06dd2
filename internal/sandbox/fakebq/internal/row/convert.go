package row

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	pr "google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/value"
)

// converter turns one value from the wire into its stored form.
type converter func(*Request, wireValue) (any, error)

var decimalKinds = []pr.Kind{
	pr.BytesKind, pr.StringKind, pr.Int32Kind, pr.Int64Kind, pr.Uint32Kind, pr.Uint64Kind, pr.DoubleKind, pr.FloatKind,
}

// pairings lists the proto types that each column type accepts.
var pairings = map[string][]pr.Kind{
	schema.Bool: {pr.BoolKind, pr.Int32Kind, pr.Int64Kind, pr.Uint32Kind, pr.Uint64Kind},
	schema.Int: {
		pr.Int64Kind, pr.Int32Kind, pr.Uint32Kind, pr.EnumKind,
		pr.Sint32Kind, pr.Sint64Kind, pr.Sfixed32Kind, pr.Sfixed64Kind, pr.Fixed32Kind,
	},
	schema.Float:      {pr.DoubleKind, pr.FloatKind},
	schema.String:     {pr.StringKind, pr.EnumKind},
	schema.Bytes:      {pr.BytesKind, pr.StringKind},
	schema.Date:       {pr.Int32Kind, pr.Int64Kind, pr.StringKind},
	schema.Timestamp:  {pr.Int64Kind, pr.Int32Kind, pr.Uint32Kind, pr.MessageKind},
	schema.Time:       {pr.Int64Kind, pr.StringKind},
	schema.DateTime:   {pr.Int64Kind, pr.StringKind},
	schema.Numeric:    decimalKinds,
	schema.BigNumeric: decimalKinds,
	schema.JSON:       {pr.StringKind},
	schema.Geography:  {pr.StringKind},
	schema.Interval:   {pr.StringKind, pr.MessageKind},
}

var (
	errUTF8      = undocumented{errors.New("the string is not valid UTF-8")}
	errNonFinite = errors.New("the number is NaN or infinite")
)

// scalarConverter returns nil when the column does not accept the proto field.
func scalarConverter(f *schema.Field, source pr.FieldDescriptor) converter {
	kind := source.Kind()
	if f.Picoseconds() {
		if kind != pr.StringKind {
			return nil
		}
		return func(_ *Request, v wireValue) (any, error) { return value.ParseTimestamp(string(v.bytes), 12) }
	}
	if !slices.Contains(pairings[f.Type], kind) {
		return nil
	}
	switch f.Type {
	case schema.Bool:
		return func(_ *Request, v wireValue) (any, error) { return integer(kind, v) != 0, nil }
	case schema.Int:
		return func(_ *Request, v wireValue) (any, error) { return integer(kind, v), nil }
	case schema.Float:
		return func(r *Request, v wireValue) (any, error) { return r.storedFloat(float(kind, v)) }
	case schema.String, schema.JSON, schema.Geography:
		return stringConverter(f, source)
	case schema.Bytes:
		return func(_ *Request, v wireValue) (any, error) {
			return append([]byte{}, v.bytes...), checkLength(f, len(v.bytes))
		}
	case schema.Numeric, schema.BigNumeric:
		return decimalConverter(value.NewDecimal(f), kind)
	}
	return timeConverter(timeForms[f.Type], source)
}

func orUndocumented(text string, err error) (any, error) {
	if err != nil {
		return nil, undocumented{err}
	}
	return text, nil
}

func integer(kind pr.Kind, v wireValue) int64 {
	switch kind {
	case pr.Int32Kind, pr.Sfixed32Kind, pr.EnumKind:
		return int64(int32(v.bits))
	case pr.Uint32Kind, pr.Fixed32Kind:
		return int64(uint32(v.bits))
	case pr.Sint32Kind:
		return protowire.DecodeZigZag(v.bits & math.MaxUint32)
	case pr.Sint64Kind:
		return protowire.DecodeZigZag(v.bits)
	default:
		return int64(v.bits)
	}
}

func float(kind pr.Kind, v wireValue) float64 {
	if kind == pr.FloatKind {
		return float64(math.Float32frombits(uint32(v.bits)))
	}
	return math.Float64frombits(v.bits)
}

func stringConverter(f *schema.Field, source pr.FieldDescriptor) converter {
	enum := source.Enum()
	return func(_ *Request, v wireValue) (any, error) {
		text := string(v.bytes)
		if enum != nil {
			text = string(enum.Values().ByNumber(pr.EnumNumber(v.bits)).Name())
		}
		return storedText(f, text)
	}
}

func checkLength(f *schema.Field, length int) error {
	if f.MaxLength > 0 && length > int(f.MaxLength) {
		return fmt.Errorf("%s(%d) has maximum length %d but got a value with length %d", f.Type, f.MaxLength, f.MaxLength, length)
	}
	return nil
}

func decimalConverter(d *value.Decimal, kind pr.Kind) converter {
	return func(r *Request, v wireValue) (any, error) {
		switch kind {
		case pr.BytesKind:
			return d.FromBytes(v.bytes, r.RoundDecimals)
		case pr.StringKind:
			return d.Parse(string(v.bytes), r.RoundDecimals)
		case pr.DoubleKind, pr.FloatKind:
			return d.Parse(strconv.FormatFloat(float(kind, v), 'e', -1, 64), true)
		case pr.Uint64Kind:
			return d.Parse(strconv.FormatUint(v.bits, 10), false)
		default:
			return d.Parse(strconv.FormatInt(integer(kind, v), 10), false)
		}
	}
}

// timeForm converts each encoding that a time type has.
type timeForm struct {
	number  func(int64) (string, error)
	literal func(string) (string, error)
	message func(seconds, nanos int64) (string, error)
}

var timeForms = map[string]timeForm{
	schema.Date:      {number: value.Date, literal: value.ParseDate},
	schema.Time:      {number: value.Time, literal: value.ParseTime},
	schema.DateTime:  {number: value.DateTime, literal: value.ParseDateTime},
	schema.Timestamp: {number: value.Timestamp, message: value.TimestampOf},
	schema.Interval:  {literal: value.ParseInterval, message: value.IntervalOf},
}

func timeConverter(form timeForm, source pr.FieldDescriptor) converter {
	switch kind := source.Kind(); kind {
	case pr.StringKind:
		return func(_ *Request, v wireValue) (any, error) { return form.literal(string(v.bytes)) }
	case pr.MessageKind:
		// A descriptor has no imports, so Timestamp and Duration are known by their shape.
		parts := secondsAndNanos(source.Message())
		if parts == nil {
			return nil
		}
		return func(r *Request, v wireValue) (any, error) {
			if err := parts.scan(r, v.bytes); err != nil {
				return nil, err
			}
			return form.message(integer(pr.Int64Kind, parts.columns[0].last), integer(pr.Int32Kind, parts.columns[1].last))
		}
	default:
		return func(_ *Request, v wireValue) (any, error) { return form.number(integer(kind, v)) }
	}
}

// secondsAndNanos returns a scanner for m, or nil when m is shaped unlike Timestamp and Duration.
func secondsAndNanos(m pr.MessageDescriptor) *message {
	parts := &message{columns: make([]column, 2), byNumber: map[protowire.Number]*column{}}
	for i, want := range []struct {
		name pr.Name
		kind pr.Kind
	}{{"seconds", pr.Int64Kind}, {"nanos", pr.Int32Kind}} {
		f := m.Fields().ByNumber(protowire.Number(i + 1))
		if m.Fields().Len() != 2 || f == nil || f.Name() != want.name || f.Kind() != want.kind || f.IsList() {
			return nil
		}
		parts.columns[i] = column{Field: &schema.Field{}, path: string(want.name), wireType: protowire.VarintType}
		parts.byNumber[f.Number()] = &parts.columns[i]
	}
	return parts
}
