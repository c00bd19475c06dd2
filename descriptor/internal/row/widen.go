package row

import (
	"bytes"
	"errors"
	"slices"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/record/timetext"
)

// Needs asks for a plan whose binding has some more columns, which the record's values need.
type Needs []layout.Need

func (n Needs) Error() string { return "the table needs another column at " + n[0].Column }

// detours are the places for a field's value other than its own column.
type detours struct {
	// widensTo lists the types that a value may ask for, and wider has the steps for those that the table has.
	widensTo []layout.Type
	wider    []step
	// spellings, sparePath and spare are as in layout.Slot.
	spellings []int
	sparePath string
	spare     *step
}

func compileDetours(slot *layout.Slot, columns []*layout.Column, parent *step) *detours {
	if slot.WidensTo == nil && slot.Spellings == nil {
		return nil
	}
	d := &detours{widensTo: slot.WidensTo, spellings: slot.Spellings, sparePath: slot.SparePath}
	d.wider = compile(slot.Wider, columns, parent)
	if slot.Spare != nil && slot.Spare.Column != nil {
		d.spare = &compile([]*layout.Slot{slot.Spare}, columns, parent)[0]
	}
	return d
}

// appendWider puts a value that does not fit its column in the first wider one that it fits. The
// choice depends on the value alone, and not on which of those columns the table has so far.
func (w *Writer) appendWider(dst []byte, s *step, cell tape.Cell) (_ []byte, placed bool, err error) {
	rescuedBefore := len(w.rescued)
	for _, typ := range s.detours.widensTo {
		if typ == s.column.Type || w.plan.policy.Infers(s.field) && !w.suits(typ, s.column.Type, cell) {
			continue
		}
		wider := w.stepTo(s, typ)
		var grown []byte
		if cell.Kind == model.List {
			grown, err = w.appendList(dst, wider, cell)
		} else {
			grown, err = w.appendValue(dst, wider, cell)
		}
		if err == nil && wider != &w.trial {
			return grown, true, nil
		}
		w.rescued = w.rescued[:rescuedBefore]
		switch {
		case err == nil:
			return dst, w.plan.policy.Evolve && w.ask(layout.Need{Column: columnPath(s), Type: typ}), nil
		case !errors.Is(err, errMisfit):
			return dst, false, err
		}
	}
	return dst, false, nil
}

// stepTo returns the step for a wider column, or else one that only tries whether a value would fit that.
func (w *Writer) stepTo(s *step, typ layout.Type) *step {
	for i := range s.detours.wider {
		if wider := &s.detours.wider[i]; wider.column.Type == typ {
			return wider
		}
	}
	w.trialColumn = layout.Column{Type: typ, Repeated: s.column.Repeated}
	w.trial = step{field: s.field, column: &w.trialColumn, parent: s.parent}
	return &w.trial
}

// suits reports whether a type is one that weir might infer for a schemaless value, or for a list of them.
func (w *Writer) suits(typ, outgrown layout.Type, cell tape.Cell) bool {
	if cell.Kind == model.List {
		for at := cell.First(); at != 0; at = w.tape.Cells[at].Next() {
			if w.suits(typ, outgrown, w.tape.Cells[at]) {
				return true
			}
		}
		return false
	}
	switch cell.Kind {
	case model.Bool:
		return typ == layout.Bool
	case model.String:
		if typ != layout.Timestamp && typ != layout.DateTime {
			return typ == layout.String
		}
		_, kind := timetext.Parse(w.tape.Bytes(cell))
		return outgrown == layout.Date && (kind == model.Timestamp && typ == layout.Timestamp || kind == model.DateTime && typ == layout.DateTime)
	case model.Timestamp:
		return typ == layout.Timestamp
	case model.Int:
		return typ == layout.Int64
	case model.Float:
		return typ == layout.Float64
	case model.Number, model.Decimal:
		isFloat := cell.Kind == model.Number && bytes.ContainsAny(w.tape.Bytes(cell), ".eE")
		return typ == layout.Numeric || typ == layout.BigNumeric || typ == layout.Float64 && isFloat
	default:
		return false
	}
}

// ask notes that the record needs a column. It returns false if the table has already been found unable to have it.
func (w *Writer) ask(need layout.Need) bool {
	if slices.Contains(w.plan.policy.Needs, need) {
		return false
	}
	if !slices.Contains(w.needs, need) {
		w.needs = append(w.needs, need)
	}
	return true
}

func columnPath(s *step) string {
	if s == nil {
		return ""
	}
	return model.Path(columnPath(s.parent), s.column.Name)
}
