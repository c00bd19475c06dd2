package row

import (
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

var errOtherSpelling = fault.Record(fault.Unmapped, "another spelling of the key has its column")

// appendSpelling writes a key that shares its column with other spellings of its name.
func (w *Writer) appendSpelling(dst []byte, s *step, frame int) ([]byte, error) {
	cell := w.tape.Cells[frame+int(s.cell)]
	switch spare := s.detours.spare; {
	case w.firstSpelling(s, frame) == int(s.cell):
		return w.appendCell(dst, s, cell)
	case cell.Kind == model.Null:
		return dst, nil
	case spare != nil:
		return w.appendCell(dst, spare, cell)
	case !w.plan.policy.Evolve || !w.ask(layout.Need{Column: s.detours.sparePath}):
		w.unmap(s, cell, errOtherSpelling)
	}
	return dst, nil
}

// firstSpelling returns the cell of the key that takes the column: the first with a value, or else the first that is there at all.
func (w *Writer) firstSpelling(s *step, frame int) int {
	cells := w.tape.Cells[frame:]
	first := s.detours.spellings[0]
	for _, cell := range s.detours.spellings {
		if cells[cell].Kind != model.Null {
			return cell
		}
		if cells[first].IsAbsent() {
			first = cell
		}
	}
	return first
}

// appendCell writes any value without the hot loop's shortcuts.
func (w *Writer) appendCell(dst []byte, s *step, cell tape.Cell) ([]byte, error) {
	switch {
	case cell.Kind == model.Null && !s.required:
		return dst, nil
	case cell.Kind == model.Record && s.column.Type == layout.Record && !s.column.Repeated:
		return w.appendRecord(dst, s, cell)
	default:
		return w.appendField(dst, s, cell)
	}
}
