package row

import (
	"encoding/binary"
	"errors"
	"strconv"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/geography"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/protofield"
	"github.com/weir/weir/internal/record/tape"
)

// MaxBytes bounds a row, leaving room for its descriptor in BigQuery's 20 MB request.
const MaxBytes = 19_000_000

// ErrNeedsRescue asks for a plan whose binding has the rescue column.
var ErrNeedsRescue = errors.New("the table needs the column " + layout.RescuedColumn)

var (
	errTooLarge    = fault.Record(fault.OverLimit, "the row would be larger than %d MB", MaxBytes/1_000_000)
	errRequired    = fault.Record(fault.InvalidValue, "there is no value, and the column is REQUIRED")
	errNullKey     = fault.Record(fault.NoKey, "there is no value, and the column is in the primary key")
	errNoColumn    = fault.Record(fault.Unmapped, "the table has no column for it")
	errNullElement = fault.Record(fault.Unmapped, "the list holds a null, which a BigQuery array cannot")
)

// Producer says what is known of the program that wrote the present record.
type Producer interface {
	// SendsBase64 reports that a schemaless record may have its decimals in base64, as Debezium's do.
	SendsBase64() bool
}

// Writer is the working memory for running plans. One goroutine uses it at a time.
type Writer struct {
	// Producer may be nil.
	Producer Producer
	// Added is the frame of the row's computed fields, if its plan has any.
	Added int

	plan *Plan
	tape *tape.Tape
	// limit is the length that the buffer may reach with the present row.
	limit int
	// indexes are the positions in the lists that enclose the present step.
	indexes []int
	// rescued collects this row's unmapped data, as JSON members.
	rescued []byte
	// firstUnmapped says why, and is nil when the row has none.
	firstUnmapped *step
	whyUnmapped   error
	// guarded says that some of it is under a policy tag.
	guarded bool
	text    []byte
	// spare is working space for what is made from text.
	spare  []byte
	shapes geography.Converter
	// covered are the values that were stored whole, with their unknown keys.
	covered []tape.Original
	// needs collects the columns that this row's values lack.
	needs Needs
	// trial is a step to a column that the table does not have, with which a value is tried.
	trial       step
	trialColumn layout.Column
}

// Append appends the row for the record whose frame starts at cell root, with the frame that starts
// at cell metadata. It reports whether some data had no column. On error, dst is as it was.
func (w *Writer) Append(dst []byte, plan *Plan, t *tape.Tape, root, metadata int) (_ []byte, unmapped bool, err error) {
	w.plan = plan
	w.tape = t
	w.limit = len(dst) + MaxBytes
	w.indexes = w.indexes[:0]
	w.firstUnmapped = nil
	w.rescued = w.rescued[:0]
	w.guarded = false
	w.needs = nil
	w.covered = w.covered[:0]
	root, withheld := plan.view.Apply(t, root)
	root = plan.shape.Apply(t, root, w.Added)

	row := dst
	if plan.defaults != nil {
		row = plan.appendPreface(row, t.Cells[root:])
	}
	row, err = w.appendFields(row, plan.record, root)
	if err == nil && w.needs != nil {
		err = w.needs
	}
	if err == nil {
		row, err = w.appendMetadata(row, metadata)
	}
	switch {
	case len(t.Unmapped) == 0:
	case plan.rescuesUnknown:
		w.rescueUnknown()
	default:
		withheld = true
	}
	unmapped = len(w.rescued) > 0 || withheld
	if unmapped && err == nil {
		row, err = w.appendRescued(row)
	}
	if err == nil && len(row) > w.limit {
		err = errTooLarge
	}
	if err != nil {
		return dst, false, err
	}
	return row, unmapped, nil
}

// Unmapped returns the last row's data that had no column, as the members of a JSON object. It lacks what is hidden.
func (w *Writer) Unmapped() []byte { return w.rescued }

// Release lets go of memory that an unusually large row left behind.
func (w *Writer) Release() {
	if cap(w.rescued)+cap(w.text)+cap(w.spare)+w.shapes.Size() > 1<<20 {
		*w = Writer{}
	}
}

func (w *Writer) appendMetadata(dst []byte, frame int) ([]byte, error) {
	if w.plan.namespace == 0 {
		return w.appendFields(dst, w.plan.metadata, frame)
	}
	dst, body := protofield.OpenLength(binary.AppendUvarint(dst, uint64(w.plan.namespace)))
	dst, err := w.appendFields(dst, w.plan.metadata, frame)
	return protofield.CloseLength(dst, body), err
}

func (w *Writer) appendFields(dst []byte, steps []step, frame int) ([]byte, error) {
	t := w.tape
	cells := t.Cells[frame:]
	for {
		end, taken := copyPlain(dst, len(dst), t, cells, steps)
		dst = dst[:end]
		if taken == len(steps) {
			return dst, nil
		}
		s := &steps[taken]
		cell := cells[s.cell]
		steps = steps[taken+1:]
		if cell.Kind == s.kind {
			switch s.move {
			case copyByte, copyVarint:
				dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(s.tag)), cell.Word)
				continue
			case copyFixed64:
				dst = binary.LittleEndian.AppendUint64(binary.AppendUvarint(dst, uint64(s.tag)), cell.Word)
				continue
			case copyBytes:
				dst = appendBytes(binary.AppendUvarint(dst, uint64(s.tag)), t.Bytes(cell))
				continue
			}
		}
		var err error
		switch {
		case s.isShared:
			dst, err = w.appendSpelling(dst, s, frame)
		case cell.Kind == model.Record && s.direct == model.Record && !s.column.Repeated:
			dst, err = w.appendRecord(dst, s, cell)
		default:
			dst, err = w.appendField(dst, s, cell)
		}
		if err != nil {
			return dst, fault.Within(s.field.Name, err)
		}
	}
}

func (w *Writer) appendRecord(dst []byte, s *step, cell tape.Cell) ([]byte, error) {
	dst, body := protofield.OpenLength(binary.AppendUvarint(dst, uint64(s.tag)))
	dst, err := w.appendFields(dst, s.steps, w.tape.Frame(cell))
	return protofield.CloseLength(dst, body), err
}

func (w *Writer) appendField(dst []byte, s *step, cell tape.Cell) ([]byte, error) {
	if s.column == nil {
		isAsked := s.field.Type.Kind == model.Null && w.plan.policy.Evolve && w.ask(layout.FirstNeed(s.field.Name, cell.Kind))
		if !isAsked && !w.isEmptyArray(cell) {
			w.unmap(s, cell, errNoColumn)
		}
		return dst, nil
	}
	var grown []byte
	var err error
	rescuedBefore := len(w.rescued)
	coveredBefore := len(w.covered)
	switch {
	case w.takesDefault(s, cell):
		return dst, nil
	case cell.Kind == model.Null && s.column.Type == layout.JSON && s.field.Repeated:
		grown, err = w.appendValue(dst, s, tape.Cell{Kind: model.List}) // [] or {}
	case cell.Kind == model.Null && !s.column.Required:
		return dst, errNullKey
	case cell.Kind == model.Null:
		return dst, errRequired
	case s.column.Type == layout.JSON && !s.column.Repeated:
		grown, err = w.appendValue(dst, s, w.whole(cell))
	case !s.column.Repeated:
		grown, err = w.appendValue(dst, s, cell)
	case cell.Kind == model.List:
		grown, err = w.appendList(dst, s, cell)
	default:
		grown = dst
		err = errMisfit
	}
	if err == nil || !errors.Is(err, errMisfit) {
		return grown, err
	}
	w.rescued = w.rescued[:rescuedBefore]
	w.covered = w.covered[:coveredBefore]
	if s.detours != nil && (cell.Kind == model.List) == s.column.Repeated {
		if grown, placed, err := w.appendWider(dst, s, cell); placed || err != nil {
			return grown, err
		}
	}
	if s.required || !w.plan.policy.Schemaless && !isOutOfRange(s, cell, err) {
		return dst, w.explainMisfit(s, cell, err)
	}
	w.unmap(s, cell, err)
	return dst, nil
}

func (w *Writer) appendList(dst []byte, s *step, list tape.Cell) ([]byte, error) {
	depth := len(w.indexes)
	var leftOut error // why the row lacks an element
	rescuedBefore := len(w.rescued)
	w.indexes = append(w.indexes, 0)
	var err error
	for at := list.First(); at != 0 && err == nil; w.indexes[depth]++ {
		element := w.tape.Cells[at]
		at = element.Next()
		switch {
		case len(dst)+len(w.rescued) > w.limit:
			err = errTooLarge
		case element.Kind == model.Record && s.direct == model.Record:
			dst, err = w.appendRecord(dst, s, element)
		case element.Kind == model.String && s.direct == model.String:
			dst = appendBytes(binary.AppendUvarint(dst, uint64(s.tag)), w.tape.Bytes(element))
		case element.Kind == model.Null && s.column.Type != layout.JSON:
			leftOut = errNullElement
		default:
			before := len(dst)
			dst, err = w.appendValue(dst, s, element)
			if err != nil && !w.plan.policy.Schemaless && isOutOfRange(s, element, err) {
				dst = dst[:before]
				leftOut = err
				err = nil
			}
		}
	}
	w.indexes = w.indexes[:depth]
	if leftOut != nil && err == nil {
		w.rescued = w.rescued[:rescuedBefore] // the whole list has what was rescued from its elements
		w.unmap(s, list, leftOut)
	}
	return dst, err
}

// unmap keeps a value that has no place in the row.
func (w *Writer) unmap(s *step, cell tape.Cell, why error) {
	if w.firstUnmapped == nil {
		w.firstUnmapped = s
		w.whyUnmapped = why
	}
	if s.guarded {
		w.guarded = true
		w.firstUnmapped = s
		w.whyUnmapped = why
	}
	if len(w.rescued) > 0 {
		w.rescued = append(w.rescued, ',')
	}
	w.text, _ = w.appendPath(w.text[:0], s.parent)
	w.text = s.field.AppendPathName(w.text)
	w.rescued = append(tape.AppendQuoted(w.rescued, w.text), ':')
	w.rescued = w.tape.AppendJSON(w.rescued, w.whole(cell), s.field.Type, MaxBytes)
}

// appendPath appends the path of an enclosing step, such as "items[2].", and counts its lists.
func (w *Writer) appendPath(dst []byte, s *step) (_ []byte, lists int) {
	if s == nil {
		return dst, 0
	}
	dst, lists = w.appendPath(dst, s.parent)
	dst = s.field.AppendPathName(dst)
	if s.column.Repeated {
		dst = append(strconv.AppendInt(append(dst, '['), int64(w.indexes[lists]), 10), ']')
		lists++
	}
	return append(dst, '.'), lists
}

func (w *Writer) appendRescued(dst []byte) ([]byte, error) {
	policy := &w.plan.policy
	switch {
	case policy.OnUnmapped == layout.Drop:
		return dst, nil
	case policy.OnUnmapped == layout.DeadLetter:
		return dst, w.explainUnmapped("on_unmapped is dead-letter")
	case w.guarded:
		return dst, w.explainUnmapped("it is under a policy tag, so it is not rescued; give it a column that it fits")
	case len(w.rescued) == 0: // all of it is withheld
		return dst, nil
	case w.plan.rescued == 0 && policy.Evolve && !policy.NeedsRescue:
		return dst, ErrNeedsRescue
	case w.plan.rescued == 0:
		return dst, w.explainUnmapped("add the missing column or a JSON column " + layout.RescuedColumn + ", or set evolve: true")
	}
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(w.plan.rescued)), uint64(len(w.rescued)+2))
	return append(append(append(dst, '{'), w.rescued...), '}'), nil
}

func (w *Writer) explainUnmapped(remedy string) error {
	err := fault.Record(fault.Unmapped, "the record has data that its schema has no field for")
	if w.firstUnmapped != nil {
		err.Cause = w.whyUnmapped
	}
	err.Remedy = remedy
	var located error = err
	for s := w.firstUnmapped; s != nil; s = s.parent {
		located = fault.Within(s.field.Name, located)
	}
	return located
}

func appendBytes(dst, value []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}
