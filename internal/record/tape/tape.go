// Package tape holds one decoded record in reusable, pointer-free memory.
//
// A format's decoder fills a tape once. Each output's plan and the profile then
// read it, so a record is parsed once however many readers it has, and nothing
// is published for a record that turns out to be broken further on. Strings stay
// where they are in the record's bytes; a cell only says where.
package tape

import (
	"math"
	"math/bits"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
)

// Limits on one record. They keep a few crafted bytes from costing gigabytes.
const (
	// MaxCells bounds the values of a record.
	MaxCells = 4 << 20
	// MaxFields bounds the fields of its sparse records, set or not. Unset ones take no memory, but each takes a little time.
	MaxFields = 256 << 20
	// MaxDepth bounds nesting. A level renders as at most two of JSON's 500.
	MaxDepth = 200
	// MaxRecordBytes bounds the encoded record.
	MaxRecordBytes = 100 << 20
)

// Errors for the limits.
var (
	ErrTooManyValues = fault.Record(fault.OverLimit, "the record has more than %d values, or %d fields with the unset ones", MaxCells, MaxFields)
	ErrTooDeep       = fault.Record(fault.OverLimit, "the record nests more than %d levels deep", MaxDepth)
	ErrTooLong       = fault.Record(fault.OverLimit, "the record is larger than %d MiB", MaxRecordBytes>>20)
)

// Buffer names where a cell's bytes are.
type Buffer uint8

// The buffers.
const (
	InRecord    Buffer = iota // the encoded record
	InScratch                 // text made while decoding
	InConstants               // the schema's own strings, such as enum names
)

// Cell is one value. The zero Cell is null.
type Cell struct {
	// Word is the value itself, a record's frame, a range of bytes, or a list's first and last cell.
	Word uint64
	// Link is the index of the next element if the cell is an element, and the length if it is a list.
	Link   uint32
	Kind   model.Kind
	Buffer Buffer
}

const cellBytes = 16

// Root is the cell of the record itself.
var Root = Cell{Kind: model.Record}

// ExplicitNull is the null of a JSON key that is there. The cell of a key that is left out stays zero.
var ExplicitNull = Cell{Word: 1}

// EmptyList is the null of a JSON array or map that has nothing in it.
var EmptyList = Cell{Word: 1, Buffer: InScratch}

// IsEmptyList reports an EmptyList.
func (c Cell) IsEmptyList() bool { return c.Kind == model.Null && c.Buffer == InScratch }

// WithUndeclared marks a record that had keys which its JSON Schema lacks. A record has no other use for Buffer.
func (c Cell) WithUndeclared() Cell {
	c.Buffer = InScratch
	return c
}

// HasUndeclared reports a record from WithUndeclared.
func (c Cell) HasUndeclared() bool { return c.Buffer == InScratch }

// IsAbsent reports a field of a JSON record whose key was left out.
func (c Cell) IsAbsent() bool { return c.Kind == model.Null && c.Word == 0 }

// Span returns a cell for buffer[start:end].
func Span(kind model.Kind, buffer Buffer, start, end int) Cell {
	return Cell{Kind: kind, Buffer: buffer, Word: uint64(start)<<32 | uint64(end)}
}

// Signed returns a cell for an integer or a time.
func Signed(kind model.Kind, value int64) Cell { return Cell{Kind: kind, Word: uint64(value)} }

// WithoutZone marks a timestamp whose text named no zone, and was read as UTC. A time has no other use for Buffer.
func (c Cell) WithoutZone() Cell {
	c.Buffer = InScratch
	return c
}

// HadNoZone reports a timestamp from WithoutZone.
func (c Cell) HadNoZone() bool { return c.Buffer == InScratch }

// Int returns an integer's or a time's value.
func (c Cell) Int() int64 { return int64(c.Word) }

// Float returns a float's value.
func (c Cell) Float() float64 { return math.Float64frombits(c.Word) }

// Size returns the length of a cell's bytes.
func (c Cell) Size() int { return int(uint32(c.Word) - uint32(c.Word>>32)) }

// First returns the index of a list's first element, or 0 when it has none or is null.
func (c Cell) First() int { return int(c.Word >> 32) }

// Next returns the index of the element after this one, or 0.
func (c Cell) Next() int { return int(c.Link) }

// Len returns a list's length.
func (c Cell) Len() int { return int(c.Link) }

// Original is a JSON value as it was sent.
type Original struct {
	Text Cell
	// Unmapped[From:To] has the members that came from within the value.
	From, To int
}

// Tape is one decoded record. A frame is a run of cells, one for each field of a record. The root's
// frame starts at cell 0, so no list element has that index.
type Tape struct {
	Cells []Cell
	// Buffers holds the bytes that cells point into. Decoders append to Buffers[InScratch].
	Buffers [4][]byte
	// Unmapped holds data that the schema has no field for, as the members of a
	// JSON object without its braces.
	Unmapped []byte
	// Originals holds the text of some objects and arrays that were also taken apart, by their cells without a Link.
	Originals map[Cell]Original
	// Narrowed says that Unmapped has only the members of one unnested row, to which Originals do not point.
	Narrowed bool
	// Unknown reports that the record has fields that a newer schema might explain.
	Unknown bool
	// Boxed reports that the record is JSON but no object, so that all of it is in the field `value`.
	Boxed bool
	// Top is the frame of the record as it was decoded, which Reroot moves. Undeclared is what HasUndeclared would say of it.
	Top        int
	Undeclared bool
	// Notes holds, for each cell, where a projection finds the encoded value. A decoder that writes notes
	// only on demand sets Noting when it has done so.
	Notes  []uint32
	Noting bool
	// Ask, if set, is told how many bytes the cells are about to take, whenever that doubles. It may wait,
	// and if it says no, the record fails as one with too many values. room counts the cells that it has allowed.
	Ask  func(bytes int) bool
	room int
	// Indexes and Path are working space for decoders.
	Indexes []uint32
	Path    []byte
	// Eager has even a small tape store its records sparsely, so that tests can compare both ways.
	Eager bool
	// forms are those of the record's sparse records, and fields counts what these declare.
	forms  map[formKey]Form
	fields int
}

// Reset empties the tape for another record.
func (t *Tape) Reset(record, constants []byte) {
	t.Cells = t.Cells[:0]
	t.Buffers[InRecord] = record
	t.Buffers[InScratch] = t.Buffers[InScratch][:0]
	t.Buffers[InConstants] = constants
	t.Unmapped = t.Unmapped[:0]
	if len(t.Originals) > 0 {
		clear(t.Originals)
	}
	if len(t.forms) > 0 {
		clear(t.forms)
		t.fields = 0
	}
	t.Unknown = false
	t.Boxed = false
	t.Top = 0
	t.Undeclared = false
	t.Noting = false
}

// Release drops the record, and any memory that an unusually large one left behind.
func (t *Tape) Release() {
	const keepBytes = 1 << 20
	if cap(t.Cells)*cellBytes+cap(t.Buffers[InScratch])+cap(t.Unmapped)+len(t.Originals)*48 > keepBytes {
		*t = Tape{}
	}
	t.Buffers[InRecord] = nil
	t.Ask = nil
	t.room = 0
}

// Bytes returns a cell's bytes. They are valid until the next Reset.
func (t *Tape) Bytes(c Cell) []byte { return t.Buffers[c.Buffer&3][c.Word>>32 : uint32(c.Word)] }

// NewFrame adds a copy of blank as a record's cells, and returns the index of the first.
func (t *Tape) NewFrame(blank []Cell) int {
	frame := len(t.Cells)
	t.Cells = append(t.Cells, blank...)
	return frame
}

// GrowNotes makes room for a note on each cell.
func (t *Tape) GrowNotes() {
	if len(t.Notes) < len(t.Cells) {
		t.Notes = append(t.Notes, make([]uint32, cap(t.Cells)-len(t.Notes))...)
	}
}

// Full reports whether the record has passed MaxCells. A decoder must check it in every loop that adds cells.
func (t *Tape) Full() bool { return !t.Fits(0) }

// Fits reports whether the record may have so many more cells.
func (t *Tape) Fits(more int) bool {
	return len(t.Cells)+more <= t.room || t.makeRoom(len(t.Cells)+more)
}

func (t *Tape) makeRoom(cells int) bool {
	// A frame is added before it is checked, which spare allows for.
	const unasked, spare = 8 << 10, 2 << 10
	room := max(1<<bits.Len(uint(cells-1)), unasked)
	if cells > MaxCells || t.fields > MaxFields || room > unasked && t.Ask != nil && !t.Ask(room*cellBytes) {
		return false
	}
	t.room = room
	// Growing by append would leave four times as much garbage.
	if room > unasked && cap(t.Cells) < room+spare {
		t.Cells = append(make([]Cell, 0, room+spare), t.Cells...)
	}
	return true
}

// Push adds an element to the list in cell at, which may still be null.
func (t *Tape) Push(at int, element Cell) {
	index := uint64(len(t.Cells))
	t.Cells = append(t.Cells, element)
	list := &t.Cells[at]
	if list.Link == 0 {
		*list = Cell{Kind: model.List, Word: index<<32 | index, Link: 1}
		return
	}
	t.Cells[uint32(list.Word)].Link = uint32(index)
	list.Word = list.Word&^math.MaxUint32 | index
	list.Link++
}

// Relink makes the list in cell at consist of the given elements, in that order.
func (t *Tape) Relink(at int, elements []uint32) {
	last := len(elements) - 1
	for i, element := range elements[:last] {
		t.Cells[element].Link = elements[i+1]
	}
	t.Cells[elements[last]].Link = 0
	t.Cells[at] = Cell{Kind: model.List, Word: uint64(elements[0])<<32 | uint64(elements[last]), Link: uint32(len(elements))}
}

// Scratch returns the scratch buffer, for a decoder to append to and hand to Keep.
func (t *Tape) Scratch() []byte { return t.Buffers[InScratch] }

// Keep takes back the buffer from Scratch, and returns a cell for the bytes that were appended to it.
func (t *Tape) Keep(kind model.Kind, grown []byte) Cell {
	start := len(t.Buffers[InScratch])
	t.Buffers[InScratch] = grown
	return Span(kind, InScratch, start, len(grown))
}

// BeginUnmapped starts a member of Unmapped. The caller appends its JSON value.
func (t *Tape) BeginUnmapped(path []byte) {
	if len(t.Unmapped) > 0 {
		t.Unmapped = append(t.Unmapped, ',')
	}
	t.Unmapped = append(AppendQuoted(t.Unmapped, path), ':')
}
