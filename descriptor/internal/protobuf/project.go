package protobuf

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	pr "google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/descriptor/internal/flow"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/protofield"
	"github.com/weir/weir/internal/record/tape"
)

var errUnnamedNumber = &fault.Error{
	Class: fault.BadRecord, ID: fault.InvalidValue, Cause: errors.New("the source's enum has no name for the number, and the target's cannot keep it"),
	Remedy: "add the value to both enums, or make the field a string in the target",
}

// Projection writes one message's records as another's. It is immutable.
//
// It writes from the tape, where merging is done and oneofs are decided, and never looks at unknown
// fields. A well-known message is written from the fields that it had before it became a scalar.
type Projection struct {
	root      *messageMove
	positions []int
	key       *hide.Key
}

type messageMove struct {
	fields []fieldMove
	flow   flow.Record
}

// fieldMove writes the source's cell as one of the target's fields.
type fieldMove struct {
	cell     int
	tag      uint64
	kind     pr.Kind
	wireType protowire.Type

	repeated, packed, skipsZero, hashed, checksText bool

	message *messageMove
	enum    *enumMove
	path    string
	// repacks is set for the bytes of an Any, from which hidden fields are taken out.
	repacks *hide.Node
}

type enumMove struct {
	// numbers has the target's number for each name of the source's, by the word of its cell.
	numbers map[uint64]int32
	// keepsNumbers says that both number their values alike, so that one without a name can pass.
	keepsNumbers bool
	target       pr.EnumValueDescriptors
}

// Append appends the body for the record that its source has decoded onto t.
func (p *Projection) Append(dst []byte, t, _ *tape.Tape) ([]byte, error) {
	w := mover{t: t, key: p.key, limit: len(dst) + tape.MaxRecordBytes}
	dst, err := w.message(dst, p.root, t.At(p.positions))
	if err == nil && len(dst) > w.limit {
		err = flow.ErrTooLong
	}
	return dst, err
}

type mover struct {
	t     *tape.Tape
	key   *hide.Key
	limit int
}

func (w *mover) message(dst []byte, m *messageMove, record tape.Cell) (_ []byte, err error) {
	frame := w.t.Frame(record)
	for i := range m.fields {
		f := &m.fields[i]
		switch cell := w.t.Cells[frame+f.cell]; {
		case cell.Kind == model.Null:
		case f.repacks != nil:
			typeURL := w.t.Bytes(w.t.Cells[frame])
			dst = f.repacks.AppendPackedField(dst, f.tag, typeURL, w.t.Bytes(cell))
		case f.repeated:
			dst, err = w.list(dst, f, cell)
		default:
			dst, err = w.value(dst, f, w.t.Index(record, f.cell))
		}
		if err != nil {
			return dst, err
		}
	}
	return dst, nil
}

func (w *mover) list(dst []byte, f *fieldMove, list tape.Cell) (_ []byte, err error) {
	if f.packed {
		dst = append(binary.AppendUvarint(dst, f.tag), 0)
	}
	start := len(dst)
	for at := list.First(); at != 0; at = w.t.Cells[at].Next() {
		if dst, err = w.value(dst, f, at); err != nil {
			return dst, err
		}
		if len(dst) > w.limit {
			return dst, flow.ErrTooLong
		}
	}
	if f.packed {
		dst = protofield.CloseLength(dst, start)
	}
	return dst, nil
}

func (w *mover) value(dst []byte, f *fieldMove, at int) ([]byte, error) {
	cell := w.t.Cells[at]
	switch {
	case f.kind == pr.MessageKind || f.kind == pr.GroupKind:
		return w.nested(dst, f, at)
	case f.hashed:
		return w.hash(dst, f.tag, cell), nil
	case f.wireType == protowire.BytesType:
		text := w.t.Bytes(cell)
		if f.checksText && !utf8.Valid(text) {
			return dst, fault.Within(f.path, flow.ErrNotUTF8)
		}
		if len(text) == 0 && f.skipsZero {
			return dst, nil
		}
		return protowire.AppendBytes(binary.AppendUvarint(dst, f.tag), text), nil
	}

	word := cell.Word
	switch f.kind {
	case pr.Sint32Kind, pr.Sint64Kind:
		word = protowire.EncodeZigZag(cell.Int())
	case pr.FloatKind:
		word = uint64(math.Float32bits(float32(cell.Float())))
	case pr.EnumKind:
		number, ok := f.enum.number(w.t, cell)
		if !ok {
			return dst, fault.Within(f.path, errUnnamedNumber)
		}
		word = uint64(number)
	}
	if word == 0 && f.skipsZero {
		return dst, nil
	}
	if !f.packed {
		dst = binary.AppendUvarint(dst, f.tag)
	}
	switch f.wireType {
	case protowire.Fixed32Type:
		return binary.LittleEndian.AppendUint32(dst, uint32(word)), nil
	case protowire.Fixed64Type:
		return binary.LittleEndian.AppendUint64(dst, word), nil
	default:
		return binary.AppendUvarint(dst, word), nil
	}
}

func (w *mover) hash(dst []byte, tag uint64, cell tape.Cell) []byte {
	return w.key.AppendHash(append(binary.AppendUvarint(dst, tag), hide.HashLength), w.t, cell)
}

func (w *mover) nested(dst []byte, f *fieldMove, at int) (_ []byte, err error) {
	dst = binary.AppendUvarint(dst, f.tag)
	if f.kind == pr.MessageKind {
		dst = append(dst, 0)
	}
	start := len(dst)
	switch cell := w.t.Cells[at]; {
	case f.hashed: // into a StringValue
		dst = w.hash(dst, protowire.EncodeTag(1, protowire.BytesType), cell)
	case cell.Kind == model.Record:
		dst, err = w.message(dst, f.message, cell)
	default:
		dst, err = w.message(dst, f.message, tape.Signed(model.Record, int64(w.t.Notes[at])))
	}
	if f.kind == pr.GroupKind {
		return binary.AppendUvarint(dst, f.tag&^7|uint64(protowire.EndGroupType)), err
	}
	return protofield.CloseLength(dst, start), err
}

func (e *enumMove) number(t *tape.Tape, cell tape.Cell) (int32, bool) {
	if cell.Buffer == tape.InConstants {
		return e.numbers[cell.Word], true
	}
	number, err := strconv.ParseInt(string(t.Bytes(cell)), 10, 32)
	return int32(number), err == nil && e.keepsNumbers && e.target.ByNumber(pr.EnumNumber(number)) == nil
}
