package tape

import (
	"slices"

	"github.com/weir/weir/internal/record/model"
)

// Start returns where a cell's bytes begin in its buffer.
func (c Cell) Start() int { return int(c.Word >> 32) }

// Grow adds a frame of null cells, and returns the index of the first.
func (t *Tape) Grow(size int) (frame int) {
	frame = len(t.Cells)
	t.Cells = slices.Grow(t.Cells, size)[:frame+size]
	clear(t.Cells[frame:])
	return frame
}

// Mark is a tape's length at some moment.
type Mark struct{ cells, scratch int }

// Mark returns the tape's length.
func (t *Tape) Mark() Mark { return Mark{len(t.Cells), len(t.Buffers[InScratch])} }

// Rewind takes off what was added since a mark.
func (t *Tape) Rewind(to Mark) {
	t.Cells = t.Cells[:to.cells]
	t.Buffers[InScratch] = t.Buffers[InScratch][:to.scratch]
}

// Copy adds a value of a type from another tape, and returns its cell. It stops early once the tape is full.
func (t *Tape) Copy(from *Tape, cell Cell, typ *model.Type) Cell {
	switch {
	case cell.Kind < model.String:
		return Cell{Kind: cell.Kind, Word: cell.Word}
	case cell.Kind < model.Record:
		return t.Keep(cell.Kind, append(t.Scratch(), from.Bytes(cell)...))
	case cell.Kind == model.Record:
		frame := t.Grow(len(typ.Fields))
		for i, field := range typ.Fields {
			copied := t.Copy(from, from.Field(cell, i), field.Type)
			t.Cells[frame+i] = copied
		}
		return Signed(model.Record, int64(frame))
	}
	list := t.NewFrame([]Cell{{Kind: model.List}})
	for at := cell.First(); at != 0 && !t.Full(); at = from.Cells[at].Next() {
		t.Push(list, t.Copy(from, from.Cells[at], typ))
	}
	return t.Cells[list]
}
