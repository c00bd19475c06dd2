package row

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/value"
)

// Request is what the rows of one append have in common.
type Request struct {
	Now time.Time
	// UseDefault says whether an unset top-level column takes its default rather than NULL.
	UseDefault func(column string) bool
	// LenientWire reads rows as ordinary Protobuf does: the last scalar wins,
	// unknown fields and enum numbers are skipped, and packing is free.
	LenientWire bool
	// RoundDecimals rounds digits beyond a column's scale instead of refusing them.
	RoundDecimals bool
	// RejectNonFinite refuses NaN and the infinities.
	RejectNonFinite bool
}

// wireValue is a varint or a fixed-width number, or else length-delimited bytes.
type wireValue struct {
	bits  uint64
	bytes []byte
}

var (
	errMalformed = errors.New("the row is not valid Protobuf")
	errTwice     = undocumented{errors.New("a field that is not repeated occurs twice")}
	errPacking   = undocumented{errors.New("the wire type or packing disagrees with the descriptor")}
	errRequired  = undocumented{errors.New("a required field is not set")}
	errEnum      = undocumented{errors.New("the enum number is not declared in the descriptor")}
)

// Decode returns a stored value for each of the table's columns: nil, bool,
// int64, float64, string or []byte. Arrays and records are JSON text.
func (d *Decoder) Decode(r *Request, data []byte) ([]any, Change, error) {
	if err := d.root.scan(r, data); err != nil {
		return nil, Change{}, err
	}
	values := make([]any, len(d.root.columns))
	for i := range values {
		var err error
		if values[i], err = d.root.columns[i].value(r); err != nil {
			return nil, Change{}, err
		}
	}
	change, err := parseChange(values[d.width:])
	return values[:d.width], change, err
}

// record decodes a RECORD or a RANGE into a JSON object.
func (m *message) record(r *Request, data []byte, isRange bool) (any, error) {
	if err := m.scan(r, data); err != nil {
		return nil, err
	}
	out := append(make([]byte, 0, 2*len(data)+16*len(m.columns)), '{')
	var previous any
	for i := range m.columns {
		c := &m.columns[i]
		v, err := c.value(r)
		if err != nil {
			return nil, err
		}
		if isRange && v != nil && previous != nil && fmt.Sprint(previous) >= fmt.Sprint(v) {
			return nil, errors.New("a RANGE must start before it ends")
		}
		previous = v
		out = appendMember(out, c.key, c.Field, v)
	}
	return string(append(out, '}')), nil
}

// appendMember adds a stored value to the JSON object that out begins.
func appendMember(out, key []byte, f *schema.Field, v any) []byte {
	if v == nil && f.Type == schema.JSON {
		return out // null would be a JSON null, which is a value
	}
	if len(out) > 1 {
		out = append(out, ',')
	}
	return value.AppendJSON(append(out, key...), v, value.IsJSON(f.Type) || f.Mode == schema.Repeated)
}

// scan sorts the message's fields into its columns.
func (m *message) scan(r *Request, data []byte) error {
	for i := range m.columns {
		c := &m.columns[i]
		c.seen = false
		c.last = wireValue{}
		c.array = c.array[:0]
	}
	for len(data) > 0 {
		number, wireType, n := protowire.ConsumeTag(data)
		if n < 0 {
			return errMalformed
		}
		v, size := consume(wireType, data[n:])
		if size < 0 {
			return errMalformed
		}
		data = data[n+size:]
		c := m.byNumber[number]
		if c == nil {
			if r.LenientWire {
				continue
			}
			return undocumented{fmt.Errorf("field number %d is not in the descriptor", number)}
		}
		if err := c.take(r, wireType, v); err != nil {
			return blame(c.path, err)
		}
	}
	return nil
}

func consume(wireType protowire.Type, data []byte) (v wireValue, size int) {
	switch wireType {
	case protowire.VarintType:
		v.bits, size = protowire.ConsumeVarint(data)
	case protowire.Fixed64Type:
		v.bits, size = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		var bits uint32
		bits, size = protowire.ConsumeFixed32(data)
		v.bits = uint64(bits)
	case protowire.BytesType:
		v.bytes, size = protowire.ConsumeBytes(data)
	default:
		size = -1
	}
	return v, size
}

func (c *column) take(r *Request, wireType protowire.Type, v wireValue) error {
	if wireType == c.wireType && (!c.packed || r.LenientWire) {
		return c.takeOne(r, v)
	}
	if wireType != protowire.BytesType || c.Mode != schema.Repeated || !c.packed && !r.LenientWire {
		return errPacking
	}
	for rest := v.bytes; len(rest) > 0; {
		element, size := consume(c.wireType, rest)
		if size < 0 {
			return errMalformed
		}
		if err := c.takeOne(r, element); err != nil {
			return err
		}
		rest = rest[size:]
	}
	return nil
}

func (c *column) takeOne(r *Request, v wireValue) error {
	if c.kind == protoreflect.EnumKind && c.source.Enum().Values().ByNumber(protoreflect.EnumNumber(v.bits)) == nil {
		if r.LenientWire {
			return nil
		}
		return errEnum
	}
	switch {
	case c.Mode == schema.Repeated:
		element, err := c.convert(r, v)
		if err != nil {
			return err
		}
		if c.seen {
			c.array = append(c.array, ',')
		}
		c.array = value.AppendJSON(c.array, element, c.isJSON)
	case c.seen && !r.LenientWire:
		return errTwice
	case c.seen && c.kind == protoreflect.MessageKind:
		c.last.bytes = slices.Concat(c.last.bytes, v.bytes)
	default:
		c.last = v
	}
	c.seen = true
	return nil
}

func (c *column) value(r *Request) (v any, err error) {
	switch {
	case c.seen && c.Mode == schema.Repeated:
		return "[" + string(c.array) + "]", nil
	case c.seen:
		v, err = c.convert(r, c.last)
	case c.source != nil && c.source.Cardinality() == protoreflect.Required:
		err = errRequired
	case c.source != nil && c.source.HasDefault():
		v, err = c.convert(r, wireDefault(c.source))
	case c.byDefault != nil && (c.source == nil || r.UseDefault(c.Name)):
		v = c.byDefault(r.Now)
	case c.Mode == schema.Repeated:
		v = "[]"
	case c.Mode == schema.Required:
		err = errRequired
	}
	if err != nil {
		return nil, blame(c.path, err)
	}
	return v, nil
}

// blame names a column in err, unless a field inside it is named already.
func blame(path string, err error) error {
	if errors.As(err, new(*Error)) {
		return err
	}
	return &Error{Path: path, Cause: err}
}

func wireTypeOf(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	default:
		return protowire.VarintType
	}
}

// wireDefault returns the field's default_value as if a row had carried it.
func wireDefault(f protoreflect.FieldDescriptor) wireValue {
	d := f.Default()
	switch f.Kind() {
	case protoreflect.StringKind:
		return wireValue{bytes: []byte(d.String())}
	case protoreflect.BytesKind:
		return wireValue{bytes: d.Bytes()}
	case protoreflect.BoolKind:
		return wireValue{bits: protowire.EncodeBool(d.Bool())}
	case protoreflect.EnumKind:
		return wireValue{bits: uint64(d.Enum())}
	case protoreflect.DoubleKind:
		return wireValue{bits: math.Float64bits(d.Float())}
	case protoreflect.FloatKind:
		return wireValue{bits: uint64(math.Float32bits(float32(d.Float())))}
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		return wireValue{bits: protowire.EncodeZigZag(d.Int())}
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed32Kind, protoreflect.Fixed64Kind:
		return wireValue{bits: d.Uint()}
	default:
		return wireValue{bits: uint64(d.Int())}
	}
}
