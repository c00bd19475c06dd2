package protobuf

import (
	"math"
	"strconv"
	"unicode/utf8"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/record/timetext"
)

// BeastDecoder decodes one message type to the values that Beast wrote. It shares the
// scan with Decoder and settles in its own way, so that Decoder pays nothing for it.
type BeastDecoder struct {
	// wire scans with no defaults, well-known types or maps, so a cell that is not null was on the wire.
	wire Decoder
	root *beastMessage
}

type beastMessage struct {
	record *model.Type
	fields []beastField
}

type beastField struct {
	*field
	// unset stands in for a singular scalar that is not on the wire.
	unset       tape.Cell
	hasPresence bool
	// unknownEnum starts the name of a number that the enum lacks.
	unknownEnum string
	// inner is set for every message. It stays a record unless convert is set too.
	inner   *beastMessage
	convert func(t *tape.Tape, frame int) (tape.Cell, error)
}

// AsBeast compiles the same message again, as Beast read it.
func (d *Decoder) AsBeast() *BeastDecoder {
	c := beastCompiler{
		compiler: compiler{messages: map[protoreflect.FullName]*message{}, enums: map[protoreflect.FullName]*enum{}},
		done:     map[*message]*beastMessage{},
	}
	c.root = c.message(d.descriptor)
	c.describeAny(d.descriptor.ParentFile())
	root := c.recast(d.descriptor)
	for _, m := range c.messages {
		m.record = &model.Type{}
		m.wellKnown = nil
		clear(m.blank)
	}
	c.hasZones = false
	return &BeastDecoder{c.Decoder, root}
}

// Type describes the decoded records.
func (d *BeastDecoder) Type() *model.Type { return d.root.record }

// Decode fills the tape from an encoded message.
func (d *BeastDecoder) Decode(t *tape.Tape, body []byte) error {
	if err := d.wire.Decode(t, body); err != nil {
		return err
	}
	return d.root.settle(t, 0)
}

type beastCompiler struct {
	compiler
	done map[*message]*beastMessage
}

func (c *beastCompiler) recast(descriptor protoreflect.MessageDescriptor) *beastMessage {
	m := c.messages[descriptor.FullName()]
	if b := c.done[m]; b != nil {
		return b
	}
	b := &beastMessage{record: m.record}
	c.done[m] = b
	b.record.AsBeast = true
	// Marking it as a wrapper lets a rule that hides a key of its JSON still find that key.
	b.record.Wrapper = m.wellKnown != nil && m.wellKnown.kind == model.JSON
	for i, f := range m.fields {
		fd := descriptor.Fields().Get(i)
		described := b.record.Fields[i]
		recast := beastField{field: f, hasPresence: fd.HasPresence()}
		switch {
		case f.message != nil:
			recast.inner = c.recast(fd.Message())
			described.Type, recast.convert = beastTypeOf(fd.Message(), recast.inner.record)
		case f.enum != nil:
			recast.unknownEnum = "UNKNOWN_ENUM_VALUE_" + string(fd.Enum().Name()) + "_"
		case described.Type.Kind == model.Uint:
			described.Type = model.Scalar(model.Int) // its cells stay unsigned, so one that is too large is refused
		}
		if f.message == nil && !f.repeated {
			recast.unset = c.defaultOf(fd, f)
		}
		described.Nullable = !f.repeated && !f.required && (f.message != nil || f.kind == protoreflect.StringKind)
		b.fields = append(b.fields, recast)
	}
	return b
}

func beastTypeOf(descriptor protoreflect.MessageDescriptor, record *model.Type) (*model.Type, func(*tape.Tape, int) (tape.Cell, error)) {
	switch name := descriptor.FullName(); {
	case wellKnownOf(descriptor) == nil:
	case name == "google.protobuf.Timestamp":
		return model.Scalar(model.Timestamp), toMillis
	case name == "google.protobuf.Struct":
		return &model.Type{Kind: model.JSON, AsBeast: true}, toJavaJSON
	}
	return record, nil
}

func (c *beastCompiler) defaultOf(fd protoreflect.FieldDescriptor, f *field) tape.Cell {
	cell := zeroOf(fd, f)
	start := len(c.constants)
	switch value := fd.Default().Interface().(type) {
	case string:
		c.constants = append(c.constants, value...)
		return tape.Span(model.String, tape.InConstants, start, len(c.constants))
	case []byte:
		c.constants = append(c.constants, value...)
		return tape.Span(model.Bytes, tape.InConstants, start, len(c.constants))
	case bool:
		cell.Word = protowire.EncodeBool(value)
	case int32, int64:
		cell.Word = uint64(fd.Default().Int())
	case uint32, uint64:
		cell.Word = fd.Default().Uint()
	case float32, float64:
		cell.Word = math.Float64bits(fd.Default().Float())
	}
	return cell
}

// isEmpty reports whether Java prints a message as nothing, which is how Beast tested for an empty one.
func (m *beastMessage) isEmpty(t *tape.Tape, frame int) bool {
	for i := range m.fields {
		f := &m.fields[i]
		cell := t.Cells[frame+i]
		switch {
		case cell.Kind == model.Null:
		case f.repeated || f.hasPresence:
			return false
		case f.kind == protoreflect.StringKind || f.kind == protoreflect.BytesKind:
			if cell.Size() > 0 {
				return false
			}
		case cell != f.unset:
			return false
		}
	}
	return t.Cells[frame+len(m.fields)].Kind == model.Null // its unknown fields
}

func (m *beastMessage) settle(t *tape.Tape, frame int) (err error) {
	for i := range m.fields {
		f := &m.fields[i]
		at := frame + i
		switch cell := t.Cells[at]; {
		case f.repeated:
			for element := cell.First(); element != 0 && err == nil; element = t.Cells[element].Next() {
				err = f.settle(t, element)
			}
		case cell.Kind == model.Null && f.required:
			err = errMissingRequired
		case cell.Kind == model.Record && !f.required && f.inner.isEmpty(t, t.Frame(cell)):
			t.Cells[at] = tape.Cell{}
		default:
			if cell.Kind == model.Null {
				t.Cells[at] = f.unset
			}
			if f.kind == protoreflect.StringKind && !f.required && t.Cells[at].Size() == 0 {
				t.Cells[at] = tape.Cell{}
			}
			err = f.settle(t, at)
		}
		if err != nil {
			return fault.Within(f.name, err)
		}
	}
	return nil
}

func (f *beastField) settle(t *tape.Tape, at int) (err error) {
	cell := t.Cells[at]
	switch {
	case cell.Kind == model.Null:
		return nil
	case f.convert != nil:
		cell, err = f.convert(t, t.Frame(cell))
	case f.inner != nil && cell.IsSparse():
		// Settling gives unset fields their defaults, so the record is stored anew.
		err = f.inner.settle(t, t.Frame(cell))
		cell = t.Store(t.FormOf(cell))
		if err == nil && t.Full() {
			err = tape.ErrTooManyValues
		}
	case f.inner != nil:
		return f.inner.settle(t, t.Frame(cell))
	case f.lateUTF8 && !utf8.Valid(t.Bytes(cell)):
		return errNotUTF8
	case f.kind == protoreflect.FloatKind:
		cell.Word = math.Float64bits(viaText(t, cell.Float()))
	case f.enum != nil && cell.Buffer == tape.InScratch: // its digits
		cell = t.Keep(model.String, append(append(t.Scratch(), f.unknownEnum...), t.Bytes(cell)...))
	default:
		return nil
	}
	cell.Link = t.Cells[at].Link
	t.Cells[at] = cell
	return err
}

// viaText widens a float as its decimal text does, so that 0.1 stays 0.1.
func viaText(t *tape.Tape, single float64) float64 {
	t.Path = strconv.AppendFloat(t.Path[:0], single, 'e', -1, 32)
	double, _ := strconv.ParseFloat(unsafe.String(unsafe.SliceData(t.Path), len(t.Path)), 64)
	return double
}

// toMillis carries nanos that are out of range into the seconds, as Java's Instant does.
func toMillis(t *tape.Tape, frame int) (tape.Cell, error) {
	seconds := t.Cells[frame].Int()
	if seconds > timetext.MaxSeconds || seconds < -timetext.MaxSeconds {
		return t.Keep(model.String, strconv.AppendInt(t.Scratch(), seconds, 10)), nil
	}
	carried, nanos := model.FloorDiv(t.Cells[frame+1].Int(), maxNanos+1)
	return timestampCell(t, seconds+carried, nanos/1_000_000*1000), nil
}
