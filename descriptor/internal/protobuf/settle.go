package protobuf

import (
	"unicode/utf8"

	"github.com/weir/weir/descriptor/internal/entries"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

var errMissingRequired = fault.Record(fault.Undecodable, "the required field is missing")

// settle finishes the values that survived the scan.
func (m *message) settle(t *tape.Tape, record tape.Cell) error {
	for _, f := range m.unsettled {
		at := t.Index(record, f.cell)
		var err error
		switch {
		case t.Cells[at].Kind == model.Null:
			if f.required {
				err = errMissingRequired
			}
		case !f.repeated:
			err = f.settleValue(t, at)
		default:
			if err = f.settleMap(t, at); err != nil {
				return err
			}
			for element := t.Cells[at].First(); element != 0 && err == nil; element = t.Cells[element].Next() {
				err = f.settleValue(t, element)
			}
		}
		if err != nil {
			return fault.Within(f.name, err)
		}
	}
	return nil
}

func (f *field) settleValue(t *tape.Tape, at int) error {
	cell := t.Cells[at]
	m := f.message
	if m == nil {
		if f.lateUTF8 && !utf8.Valid(t.Bytes(cell)) {
			return errNotUTF8
		}
		return nil
	}
	if m.wellKnown == nil {
		return m.settle(t, cell)
	}
	scalar, err := m.wellKnown.convert(t, m, t.Frame(cell))
	scalar.Link = cell.Link
	t.GrowNotes()
	t.Notes[at] = uint32(t.Frame(cell))
	t.Cells[at] = scalar
	return err
}

// settleMap leaves the last entry of each key, and gives a missing message value
// its empty message. It does nothing to a field that is no map.
func (f *field) settleMap(t *tape.Tape, at int) error {
	if f.message == nil || !f.message.record.MapEntry {
		return nil
	}
	entries.KeepLast(t, at)
	if value := f.message.fields[1].message; value != nil {
		for entry := t.Cells[at].First(); entry != 0; entry = t.Cells[entry].Next() {
			if cell := t.Index(t.Cells[entry], 1); t.Cells[cell].Kind == model.Null {
				empty := value.empty(t)
				t.Cells[cell] = empty
				if t.Full() {
					return tape.ErrTooManyValues
				}
			}
		}
	}
	return nil
}
