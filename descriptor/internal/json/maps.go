package json

import (
	"cmp"

	"github.com/weir/weir/descriptor/internal/entries"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

var errNoPair = fault.Record(fault.InvalidValue, "an entry of the map is not an array of a key and a value")

// dictionary reads an object as a list of entries.
func (s *scanner) dictionary(n *node) (tape.Cell, error) {
	list := s.newFrame(1)
	at := place{}
	more, err := s.open('}')
	for ; more; more, err = s.next('}') {
		if at.key, err = s.key(); err != nil {
			return at.key, err
		}
		value, err := s.element(n.element, &at)
		if err != nil {
			return value, err
		}
		s.tape.Push(list, s.record(at.key, value))
	}
	s.flawed = entries.KeepLast(s.tape, list) || s.flawed
	return s.tape.Cells[list], err
}

// pairs reads Connect's form of a map whose keys are not strings.
func (s *scanner) pairs(n *node) (tape.Cell, error) {
	list := s.newFrame(1)
	at := place{}
	more, err := s.open(']')
	for ; more; more, err = s.next(']') {
		entry, err := s.pair(n, &at)
		if err != nil {
			return entry, err
		}
		s.tape.Push(list, entry)
		at.index++
	}
	if n.hasScalarKeys() && entries.KeepLast(s.tape, list) {
		s.flawed = true
	}
	return s.tape.Cells[list], err
}

func (s *scanner) pair(n *node, entry *place) (tape.Cell, error) {
	if s.peek() != '[' {
		return tape.Cell{}, cmp.Or(s.skip(), error(errNoPair))
	}
	t := s.tape
	outer := len(t.Path)
	t.Path = entry.appendTo(t.Path, t)
	var cells [2]tape.Cell
	var at place
	more, err := s.open(']')
	for ; more && at.index < len(cells); more, err = s.next(']') {
		if cells[at.index], err = s.element([...]*node{n.key, n.element}[at.index], &at); err != nil {
			return tape.Cell{}, err
		}
		at.index++
	}
	if err == nil && (more || at.index < len(cells) || cells[0].Kind == model.JSON && n.hasScalarKeys()) {
		err = errNoPair
	}
	t.Path = t.Path[:outer]
	return s.record(cells[:]...), err
}
