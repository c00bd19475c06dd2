package json

import (
	"slices"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// value reads whatever comes next, taking it apart if it has the node's kind.
func (s *scanner) value(n *node, at *place) (cell tape.Cell, err error) {
	c := s.peek()
	if c == '{' || c == '[' {
		cell, err = s.container(c, n, at)
	} else {
		cell, err = s.scalar(c)
	}
	if n.convert == nil || err != nil || cell.Kind == model.Null {
		return cell, err
	}
	return n.convert(s.tape, cell)
}

func (s *scanner) container(opener byte, n *node, at *place) (cell tape.Cell, err error) {
	if s.isExtended() { // which spares other JSON a call
		if cell, found := s.extended(); found {
			return cell, nil
		}
	}
	t := s.tape
	outer := len(t.Path)
	t.Path = at.appendTo(t.Path, t)
	start := s.pos
	unmappedBefore := len(t.Unmapped)
	switch {
	case opener == '{' && n.kind == object:
		cell, err = s.object(n, false)
	case opener == '[' && n.kind == array:
		cell, err = s.array(n)
	case opener == '{' && n.kind == dictionary:
		cell, err = s.dictionary(n)
	case opener == '[' && n.kind == dictionary && n.key != nil:
		cell, err = s.pairs(n)
	default:
		cell, err = s.whole()
	}
	t.Path = t.Path[:outer]
	if cell.Kind == model.Null {
		return tape.EmptyList, err
	}
	if err == nil && at.field != nil && cell.Kind != model.JSON && (at.field.keepsText || s.hasOddElement(n, cell)) {
		err = s.keepText(cell, start, unmappedBefore)
	}
	return cell, err
}

// hasOddElement reports a schemaless list of objects that holds something else too, and so is rescued whole.
func (s *scanner) hasOddElement(n *node, list tape.Cell) bool {
	if list.Kind != model.List || s.learner == nil || n.element.kind != object {
		return false
	}
	for at := list.First(); at != 0; at = s.tape.Cells[at].Next() {
		if s.tape.Cells[at].Kind != model.Record {
			return true
		}
	}
	return false
}

// keepText reads again, as text, the value that was just taken apart. What its cells leave out
// depends on which keys other records have taught the decoder, and its text does not.
func (s *scanner) keepText(cell tape.Cell, start, unmappedBefore int) error {
	t := s.tape
	s.pos = start
	text, err := s.whole()
	if t.Originals == nil {
		t.Originals = map[tape.Cell]tape.Original{}
	}
	cell.Link = 0
	t.Originals[cell] = tape.Original{Text: text, From: unmappedBefore, To: len(t.Unmapped)}
	return err
}

func (s *scanner) newFrame(size int) int {
	t := s.tape
	frame := len(t.Cells)
	t.Cells = slices.Grow(t.Cells, size)[:frame+size]
	clear(t.Cells[frame:])
	return frame
}

// object is the hot loop. Keys mostly come in the order of the fields, so the next one is tried first.
func (s *scanner) object(n *node, isRoot bool) (tape.Cell, error) {
	t := s.tape
	var form tape.Form
	var frame int
	if t.WantsSparse(len(n.fields)) {
		form = t.Form(nil, len(n.fields), s.depth)
		frame = t.Clear(form)
	} else {
		frame = s.newFrame(max(1, len(n.fields))) // a stand-in type has one field, and the root owns cell 0
	}
	// Indexes gets a bit for each field that was met, and then the keys that are no field.
	met := len(t.Indexes)
	strangers := met + (len(n.fields)+31)/32
	t.Indexes = slices.Grow(t.Indexes, strangers-met)[:strangers]
	clear(t.Indexes[met:])

	at := place{inRoot: isRoot}
	likely := 0
	more, err := s.open('}')
	for ; more; more, err = s.next('}') {
		s.peek()
		if likely < len(n.fields) && s.takeLead(&n.fields[likely].lead) {
			at.field = n.fields[likely]
		} else {
			name, err := s.key()
			if err != nil {
				return name, err
			}
			at.field = n.byName[string(t.Bytes(name))]
			if at.field == nil {
				s.remember(name)
				at.key = name
				if err := s.unknownKey(n, &at); err != nil {
					return name, err
				}
				continue
			}
		}
		f := at.field
		word := &t.Indexes[met+f.cell>>5]
		bit := uint32(1) << (f.cell & 31)
		if *word&bit != 0 {
			s.flawed = true
		}
		*word |= bit
		// The commonest values are read here, which spares each of them two calls.
		var cell tape.Cell
		switch c := s.peek(); {
		case c == '"' && f.node.convert == nil:
			cell, err = s.string()
		case c-'0' <= 9 && f.node.convert == nil:
			cell, err = s.number()
		default:
			cell, err = s.value(f.node, &at)
		}
		if err != nil {
			return cell, fault.Within(f.name, err)
		}
		t.Cells[frame+f.cell] = cell
		likely = f.cell + 1
	}
	record := tape.Signed(model.Record, int64(frame))
	hasUndeclared := len(t.Indexes) > strangers && s.learner == nil
	s.findRepeats(t.Indexes[strangers:])
	t.Indexes = t.Indexes[:met]
	if form.Size > 0 {
		record = t.Store(form)
	}
	if hasUndeclared {
		record = record.WithUndeclared()
	}
	return record, err
}

// wrapped reads the whole record as the value of the root's valueField.
func (s *scanner) wrapped(root *node) error {
	t := s.tape
	t.Boxed = true
	s.newFrame(max(1, len(root.fields)))
	at := place{field: root.byName[valueField], inRoot: true}
	if at.field == nil {
		at.key = t.Keep(model.String, append(t.Scratch(), valueField...))
		return s.unknownKey(root, &at)
	}
	cell, err := s.value(at.field.node, &at)
	t.Cells[at.field.cell] = cell
	return err
}

func (s *scanner) array(n *node) (tape.Cell, error) {
	list := s.newFrame(1)
	at := place{}
	more, err := s.open(']')
	for ; more; more, err = s.next(']') {
		cell, err := s.element(n.element, &at)
		if err != nil {
			return cell, err
		}
		s.tape.Push(list, cell)
		at.index++
	}
	return s.tape.Cells[list], err
}

// element reads a value for a place that cannot hold a list, and boxes one.
func (s *scanner) element(n *node, at *place) (tape.Cell, error) {
	if !n.repeats() || s.peek() == 'n' {
		return s.value(n, at)
	}
	cell, err := s.value(n, at)
	return s.record(cell), err
}

func (s *scanner) record(cells ...tape.Cell) tape.Cell {
	return tape.Signed(model.Record, int64(s.tape.NewFrame(cells)))
}
