package avro

import (
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/weir/weir/descriptor/internal/flow"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/tape"
)

// Projection writes a writer's records in a reader's schema. It is immutable.
//
// The decoder has checked the bytes, and noted where each cell's value starts. So
// a projection visits only what its reader wants, and copies most of that as it is.
type Projection struct {
	source    *Decoder
	root      *move
	positions []int
	key       *hide.Key
	// unprefixed marks a reader that is just "bytes", which Confluent's framing writes with no length.
	unprefixed bool
}

type moveOp uint8

const (
	moveVarint moveOp = iota
	moveFixed
	moveSized
	moveText // bytes that must be UTF-8
	moveIntToFloat
	moveIntToDouble
	moveFloatToDouble
	moveSymbol
	moveHash
	moveBranch
	moveBoxed
	moveList
	moveRecord
	moveConverted // a record whose cell holds a logical type's scalar
)

// move writes one value.
type move struct {
	op moveOp
	// same says that it writes just the bytes that it reads.
	same   bool
	isRest bool
	// prefix is the index in the reader's union, and cell the place in the wrapper of the writer's, or noCell.
	prefix []byte
	cell   int

	size     int
	symbols  [][]byte
	branches []move
	inner    *move
	record   *recordMove
	reread   *record
	path     string
}

// recordMove writes a record's fields.
type recordMove struct {
	segments []segment
	same     bool
	flow     flow.Record
}

// segment writes constant, which holds defaults. It then runs move, or else copies the source from cell up to end.
type segment struct {
	constant  []byte
	cell, end int
	move      *move
}

// add copies a field that does not change, unless it is the last of count: only the next one's start says where it ends.
func (r *recordMove) add(cell int, m *move, count int) {
	r.same = r.same && m.same
	next := segment{cell: cell, move: m}
	if m.same && cell+1 < count {
		next.end = cell + 1
		next.move = nil
	}
	switch last := len(r.segments) - 1; {
	case last >= 0 && r.segments[last].cell == noCell:
		next.constant = r.segments[last].constant
		r.segments[last] = next
	case last >= 0 && next.move == nil && r.segments[last].move == nil && r.segments[last].end == cell:
		r.segments[last].end++
	default:
		r.segments = append(r.segments, next)
	}
}

func (r *recordMove) addConstant(constant []byte) {
	r.same = false
	if len(r.segments) == 0 || r.segments[len(r.segments)-1].cell != noCell {
		r.segments = append(r.segments, segment{cell: noCell})
	}
	last := &r.segments[len(r.segments)-1]
	last.constant = append(last.constant, constant...)
}

// Append appends the body for the record that its source has decoded onto t.
func (p *Projection) Append(dst []byte, t, spare *tape.Tape) ([]byte, error) {
	src := t.Buffers[tape.InRecord]
	if !t.Noting { // it was decoded before the schema had a projection
		if err := p.source.Decode(spare, src); err != nil {
			return dst, err
		}
		t = spare
	}
	start := len(dst)
	w := mover{t: t, src: src, key: p.key, limit: start + tape.MaxRecordBytes}
	var err error
	if p.source.wraps {
		dst, err = w.value(dst, p.root, 0, 0)
	} else {
		dst, err = w.record(append(dst, p.root.prefix...), p.root.record, t.Frame(t.At(p.positions)))
	}
	switch {
	case err != nil:
		return dst, err
	case len(dst) > w.limit:
		return dst, flow.ErrTooLong
	case p.unprefixed:
		_, size := binary.Uvarint(dst[start:])
		dst = slices.Delete(dst, start, start+size)
	}
	return dst, nil
}

type mover struct {
	t     *tape.Tape
	src   []byte
	key   *hide.Key
	limit int
}

func (w *mover) record(dst []byte, r *recordMove, frame int) (_ []byte, err error) {
	for i := range r.segments {
		p := &r.segments[i]
		if p.constant != nil {
			// Defaults are what can make a record far longer than its source.
			dst = append(dst, p.constant...)
			if len(dst) > w.limit {
				return dst, flow.ErrTooLong
			}
		}
		notes := w.t.Notes
		switch {
		case p.move != nil:
			if dst, err = w.value(dst, p.move, frame+p.cell, int(notes[frame+p.cell])); err != nil {
				return dst, err
			}
		case p.cell != noCell:
			dst = append(dst, w.src[notes[frame+p.cell]:notes[frame+p.end]]...)
		}
	}
	return dst, nil
}

// value writes the value that starts at pos, and that has the cell at.
func (w *mover) value(dst []byte, m *move, at, pos int) ([]byte, error) {
	t := w.t
	if m.op == moveBranch {
		index, size := binary.Varint(w.src[pos:])
		m = &m.branches[index]
		pos += size
		if m.cell != noCell {
			at = t.Frame(t.Cells[at]) + m.cell
		}
	}
	dst = append(dst, m.prefix...)
	switch m.op {
	case moveHash:
		return w.key.AppendHash(binary.AppendVarint(dst, hide.HashLength), t, t.Cells[at]), nil
	case moveBoxed:
		return w.value(dst, m.inner, t.Frame(t.Cells[at]), pos)
	case moveList:
		return w.list(dst, m.inner, t.Cells[at])
	case moveRecord:
		return w.record(dst, m.record, t.Frame(t.Cells[at]))
	case moveConverted:
		return w.converted(dst, m, pos)
	default:
		return m.scalar(dst, w.src[pos:])
	}
}

func (w *mover) list(dst []byte, element *move, list tape.Cell) (_ []byte, err error) {
	if list.First() == 0 {
		return append(dst, 0), nil
	}
	dst = binary.AppendVarint(dst, int64(list.Len()))
	for at := list.First(); at != 0; at = w.t.Cells[at].Next() {
		if dst, err = w.value(dst, element, at, int(w.t.Notes[at])); err != nil {
			return dst, err
		}
		if len(dst) > w.limit {
			return dst, flow.ErrTooLong
		}
	}
	return append(dst, 0), nil
}

// converted reads the record's few fields again, to the end of the tape, since its cell no longer leads to them.
func (w *mover) converted(dst []byte, m *move, pos int) ([]byte, error) {
	cells := len(w.t.Cells)
	cell, _, err := m.reread.read(w.t, w.src, pos, 0)
	if err == nil {
		dst, err = w.record(dst, m.record, w.t.Frame(cell))
	}
	w.t.Cells = w.t.Cells[:cells]
	return dst, err
}

func (m *move) scalar(dst, rest []byte) ([]byte, error) {
	switch m.op {
	case moveFixed:
		return append(dst, rest[:m.size]...), nil
	case moveFloatToDouble:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(float64(math.Float32frombits(binary.LittleEndian.Uint32(rest))))), nil
	}
	n := int64(len(rest))
	size := 0
	if !m.isRest {
		n, size = binary.Varint(rest)
	}
	switch m.op {
	case moveVarint:
		return append(dst, rest[:size]...), nil
	case moveIntToFloat:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(n))), nil
	case moveIntToDouble:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(float64(n))), nil
	case moveSymbol:
		return append(dst, m.symbols[n]...), nil
	}
	text := rest[size : size+int(n)]
	if m.op == moveText && !utf8.Valid(text) {
		return dst, fault.Within(m.path, flow.ErrNotUTF8)
	}
	return append(binary.AppendVarint(dst, n), text...), nil
}
