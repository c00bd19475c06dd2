package protobuf

import (
	"encoding/binary"
	"math"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

var (
	errTruncated = fault.Record(fault.Undecodable, "the Protobuf ends in the middle of a value")
	errMalformed = fault.Record(fault.Undecodable, "the bytes are not Protobuf")
	errNotUTF8   = fault.Record(fault.Undecodable, "the string is not UTF-8")
)

// Decode fills the tape from an encoded message.
func (d *Decoder) Decode(t *tape.Tape, body []byte) error {
	t.Reset(body, d.constants)
	if len(body) > tape.MaxRecordBytes {
		return tape.ErrTooLong
	}
	if _, err := d.root.scan(t, body, 0, t.NewFrame(d.root.blank), 0, 0); err != nil {
		return err
	}
	if t.Unknown || d.hasZones {
		t.Unknown = false
		t.Path = t.Path[:0]
		d.root.collectUnmapped(t, tape.Root)
	}
	return d.root.settle(t, tape.Root)
}

// scan merges src[pos:] into a frame. Inside a group it stops after that group's end tag.
func (m *message) scan(t *tape.Tape, src []byte, pos, frame, depth int, group uint64) (int, error) {
	for {
		pos = m.scanQuick(t.Cells[frame:], t.Buffers[tape.InRecord], pos, len(src))
		if pos >= len(src) {
			break
		}
		start := pos
		tag := uint64(src[pos])
		pos++
		if tag >= 0x80 {
			if tag, pos = readVarint(src, start); pos < 0 {
				return 0, errMalformed
			}
		}
		number := tag >> 3
		wireType := protowire.Type(tag & 7)
		var f *field
		if number < uint64(len(m.dense)) {
			f = m.dense[number]
		} else {
			f = m.sparse[number]
		}
		if f == nil || f.wireType != wireType {
			if wireType == protowire.EndGroupType && number == group && group != 0 {
				return pos, nil
			}
			var err error
			if pos, err = m.scanUnexpected(t, src, start, pos, frame, f, tag); err != nil {
				return 0, err
			}
			continue
		}

		var word uint64
		if wireType == protowire.VarintType || wireType == protowire.BytesType {
			if pos < len(src) && src[pos] < 0x80 {
				word = uint64(src[pos])
				pos++
			} else {
				word, pos = readVarint(src, pos)
			}
		} else if wireType != protowire.StartGroupType {
			word, pos = readNumber(src, pos, wireType)
		}
		if pos < 0 || (wireType == protowire.BytesType && word > uint64(len(src)-pos)) {
			return 0, fault.Within(f.name, errTruncated)
		}

		var cell tape.Cell
		switch f.kind {
		case protoreflect.StringKind:
			cell = tape.Span(model.String, tape.InRecord, pos, pos+int(word))
			if !f.lateUTF8 && !utf8.Valid(src[pos:pos+int(word)]) {
				return 0, fault.Within(f.name, errNotUTF8)
			}
			pos += int(word)
		case protoreflect.BytesKind:
			cell = tape.Span(model.Bytes, tape.InRecord, pos, pos+int(word))
			pos += int(word)
		case protoreflect.Int64Kind:
			cell = tape.Cell{Kind: model.Int, Word: word}
		case protoreflect.MessageKind, protoreflect.GroupKind:
			inner := src
			innerGroup := number
			if f.kind == protoreflect.MessageKind {
				inner = src[:pos+int(word)]
				innerGroup = 0
			}
			var err error
			if pos, err = f.scanMessage(t, inner, pos, frame, depth+1, innerGroup); err != nil {
				return 0, err
			}
			continue
		default:
			cell = f.number(t, word)
		}
		if f.plain {
			t.Cells[frame+f.cell] = cell
			continue
		}
		f.store(t, frame, cell)
		if t.Full() {
			return 0, tape.ErrTooManyValues
		}
	}
	if group != 0 {
		return 0, errTruncated
	}
	return pos, nil
}

func (f *field) store(t *tape.Tape, frame int, cell tape.Cell) {
	if f.repeated {
		t.Push(frame+f.cell, cell)
		return
	}
	for _, rival := range f.oneofSiblings {
		t.Cells[frame+rival] = tape.Cell{}
	}
	t.Cells[frame+f.cell] = cell
}

// scanMessage adds an element to a repeated field, and merges into a singular one.
func (f *field) scanMessage(t *tape.Tape, src []byte, pos, frame, depth int, group uint64) (int, error) {
	if depth > tape.MaxDepth {
		return 0, tape.ErrTooDeep
	}
	m := f.message
	inner := len(t.Cells)
	switch {
	case t.Cells[frame+f.cell].Kind == model.Record:
		inner = reopen(t, frame+f.cell)
	case m.wantsSparse(t):
		return f.scanSparse(t, src, pos, frame, depth, group)
	case f.plain:
		t.NewFrame(m.blank)
		t.Cells[frame+f.cell] = tape.Signed(model.Record, int64(inner))
	default:
		f.store(t, frame, m.newRecord(t))
	}
	if t.Full() {
		return 0, tape.ErrTooManyValues
	}
	// Many nested messages need no more than this.
	pos = m.scanQuick(t.Cells[inner:], t.Buffers[tape.InRecord], pos, len(src))
	if pos == len(src) && group == 0 {
		return pos, nil
	}
	pos, err := m.scan(t, src, pos, inner, depth, group)
	if err != nil {
		return 0, f.blame(err)
	}
	return pos, nil
}

// reopen returns a frame in which more can be merged into the message in the cell at.
func reopen(t *tape.Tape, at int) int {
	cell := t.Cells[at]
	frame := t.Frame(cell)
	if cell.IsSparse() {
		cell = t.StoreDense(t.FormOf(cell))
		t.Cells[at] = cell
		frame = t.Frame(cell)
	}
	return frame
}

func (f *field) scanSparse(t *tape.Tape, src []byte, pos, frame, depth int, group uint64) (int, error) {
	form := t.Form(f.message.blank, len(f.message.blank), depth)
	pos, err := f.message.scan(t, src, pos, t.Clear(form), depth, group)
	if err != nil {
		return 0, f.blame(err)
	}
	f.store(t, frame, t.Store(form))
	if t.Full() {
		return 0, tape.ErrTooManyValues
	}
	return pos, nil
}

func (f *field) blame(err error) error {
	if fault.Of(err).ID == fault.OverLimit {
		return err
	}
	return fault.Within(f.name, err)
}

// wantsSparse is false for a well-known message, since its conversion and projections keep hold of its frame.
func (m *message) wantsSparse(t *tape.Tape) bool {
	return t.WantsSparse(len(m.blank)) && m.wellKnown == nil
}

func (m *message) newRecord(t *tape.Tape) tape.Cell {
	return tape.Signed(model.Record, int64(t.NewFrame(m.blank)))
}

// empty returns a message that has no field set.
func (m *message) empty(t *tape.Tape) tape.Cell {
	if !m.wantsSparse(t) {
		return m.newRecord(t)
	}
	const ownDepth = -1
	form := t.Form(m.blank, len(m.blank), ownDepth)
	t.Clear(form)
	return t.Store(form)
}

// scanUnexpected takes a packed run, or keeps the field as unknown. As in every
// Protobuf library, a known number with another wire type is unknown too.
func (m *message) scanUnexpected(t *tape.Tape, src []byte, start, pos, frame int, f *field, tag uint64) (int, error) {
	number := tag >> 3
	wireType := protowire.Type(tag & 7)
	if number == 0 || number > uint64(protowire.MaxValidNumber) {
		return 0, errMalformed
	}
	if f != nil && f.repeated && f.message == nil && wireType == protowire.BytesType {
		return f.scanPacked(t, src, pos, frame)
	}
	size := protowire.ConsumeFieldValue(protowire.Number(number), wireType, src[pos:])
	if size < 0 {
		return 0, errMalformed
	}
	t.Unknown = true
	t.Push(frame+len(m.fields), tape.Span(model.Bytes, tape.InRecord, start, pos+size))
	if t.Full() {
		return 0, tape.ErrTooManyValues
	}
	return pos + size, nil
}

func (f *field) scanPacked(t *tape.Tape, src []byte, pos, frame int) (int, error) {
	size, pos := readVarint(src, pos)
	if pos < 0 || size > uint64(len(src)-pos) {
		return 0, fault.Within(f.name, errTruncated)
	}
	for src = src[:pos+int(size)]; pos < len(src); {
		var word uint64
		if word, pos = readNumber(src, pos, f.wireType); pos < 0 {
			return 0, fault.Within(f.name, errTruncated)
		}
		t.Push(frame+f.cell, f.number(t, word))
		if t.Full() {
			return 0, tape.ErrTooManyValues
		}
	}
	return pos, nil
}

// readVarint and readNumber return a negative position when the value is cut short or too long.
func readVarint(src []byte, pos int) (uint64, int) {
	var word uint64
	for shift := uint(0); pos < len(src); shift += 7 {
		b := uint64(src[pos])
		pos++
		if shift == 63 && b > 1 {
			break
		}
		word |= b & 0x7f << (shift & 63)
		if b < 0x80 {
			return word, pos
		}
	}
	return 0, -1
}

func readNumber(src []byte, pos int, wireType protowire.Type) (uint64, int) {
	switch rest := src[pos:]; {
	case wireType == protowire.Fixed64Type && len(rest) >= 8:
		return binary.LittleEndian.Uint64(rest), pos + 8
	case wireType == protowire.Fixed32Type && len(rest) >= 4:
		return uint64(binary.LittleEndian.Uint32(rest)), pos + 4
	case wireType == protowire.VarintType:
		return readVarint(src, pos)
	default:
		return 0, -1
	}
}

// number makes the cell for a varint or fixed-width value.
func (f *field) number(t *tape.Tape, word uint64) tape.Cell {
	switch f.kind {
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return tape.Signed(model.Int, int64(int32(word)))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return tape.Signed(model.Int, int64(uint32(word)))
	case protoreflect.Sint32Kind:
		return tape.Signed(model.Int, protowire.DecodeZigZag(word&math.MaxUint32))
	case protoreflect.Sint64Kind:
		return tape.Signed(model.Int, protowire.DecodeZigZag(word))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return tape.Cell{Kind: model.Uint, Word: word}
	case protoreflect.BoolKind:
		return tape.Cell{Kind: model.Bool, Word: min(word, 1)}
	case protoreflect.FloatKind:
		return tape.Cell{Kind: model.Float, Word: math.Float64bits(float64(math.Float32frombits(uint32(word))))}
	case protoreflect.DoubleKind:
		return tape.Cell{Kind: model.Float, Word: word}
	case protoreflect.EnumKind:
		return f.enum.name(t, int32(word))
	default:
		return tape.Cell{Kind: model.Int, Word: word}
	}
}

// name gives a number's name, or its digits when the schema has none.
func (e *enum) name(t *tape.Tape, number int32) tape.Cell {
	if uint32(number) < uint32(len(e.dense)) && e.dense[number].Kind != model.Null {
		return e.dense[number]
	}
	if cell, named := e.sparse[number]; named {
		return cell
	}
	return t.Keep(model.String, strconv.AppendInt(t.Scratch(), int64(number), 10))
}
