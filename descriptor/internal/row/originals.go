package row

import (
	"bytes"
	"slices"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// whole returns the text of a schemaless value that is stored in one piece, if the tape has that and the plan may read it.
// Otherwise it returns the cell itself.
func (w *Writer) whole(cell tape.Cell) tape.Cell {
	if len(w.tape.Originals) == 0 || !w.plan.seesAll() {
		return cell
	}
	original, found := w.tape.Originals[tape.Cell{Kind: cell.Kind, Word: cell.Word}]
	if !found {
		return cell
	}
	if original.From < original.To && !w.tape.Narrowed {
		w.covered = append(w.covered, original)
	}
	return original.Text
}

// seesAll reports whether the config lets data that has no field be stored.
func (p *Plan) seesAll() bool { return p.view == nil && len(p.policy.PolicyTags) == 0 }

// rescueUnknown puts the record's data that has no field before what is rescued, but for that in values which were stored whole.
func (w *Writer) rescueUnknown() {
	slices.SortFunc(w.covered, func(a, b tape.Original) int { return a.From - b.From })
	w.text = append(w.text[:0], w.rescued...)
	w.rescued = w.rescued[:0]
	unmapped := w.tape.Unmapped
	from := 0
	for _, original := range w.covered {
		w.rescueMembers(unmapped[from:max(from, original.From)])
		from = max(from, original.To)
	}
	w.rescueMembers(unmapped[from:])
	w.rescueMembers(w.text)
}

func (w *Writer) rescueMembers(members []byte) {
	members = bytes.TrimPrefix(members, []byte(","))
	if len(members) > 0 && len(w.rescued) > 0 {
		w.rescued = append(w.rescued, ',')
	}
	w.rescued = tape.AppendExactJSON(w.rescued, members)
}

// isEmptyArray reports a value that leaves nothing to rescue, as it would if its key were unknown.
func (w *Writer) isEmptyArray(cell tape.Cell) bool {
	if cell.Kind != model.JSON || !w.plan.policy.Schemaless {
		return false
	}
	text := w.tape.Bytes(cell)
	return text[0] == '[' && len(bytes.TrimSpace(text[1:])) == 1
}
