package tape

import (
	"slices"

	"github.com/weir/weir/internal/record/model"
)

// Reroot makes a nested record, which has size fields, the tape's root. A null record gives null
// fields. Cells that were read before the call are no longer valid.
func (t *Tape) Reroot(record Cell, size int) {
	t.Cells = slices.Grow(t.Cells, size)[:len(t.Cells)+size]
	copy(t.Cells[size:], t.Cells)
	t.Top += size
	shift := uint64(size)
	for i := size; i < len(t.Cells); i++ {
		switch cell := &t.Cells[i]; {
		case cell.Kind == model.List && cell.Link > 0:
			cell.Word += shift<<32 | shift
		case cell.Kind == model.Record:
			cell.Word += shift
			fallthrough
		default:
			if cell.Link > 0 {
				cell.Link += uint32(size)
			}
		}
	}
	if record.Kind == model.Record {
		record.Word += shift
		copy(t.Cells[:size], t.Cells[t.Frame(record):])
	} else {
		clear(t.Cells[:size])
	}
}

// At returns the value that a position at each level leads to from the root. It is null if one on the way is no record.
func (t *Tape) At(positions []int) Cell {
	cell := Signed(model.Record, 0)
	for _, position := range positions {
		if cell.Kind != model.Record {
			return Cell{}
		}
		cell = t.Field(cell, position)
	}
	return cell
}
