package json

import (
	"bytes"
	"cmp"
	"slices"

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
	s.keepLastKeys(list)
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
	if n.hasScalarKeys() {
		s.keepLastKeys(list)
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

// keepLastKeys also sorts the entries by key, so that equal maps give equal rows.
func (s *scanner) keepLastKeys(list int) {
	t := s.tape
	if t.Cells[list].Len() < 2 {
		return
	}
	base := len(t.Indexes)
	for entry := t.Cells[list].First(); entry != 0; entry = t.Cells[entry].Next() {
		t.Indexes = append(t.Indexes, uint32(entry))
	}
	entries := t.Indexes[base:]
	t.Indexes = t.Indexes[:base]
	compareKeys := func(a, b uint32) int {
		x := t.Cells[t.Cells[a].Frame()]
		y := t.Cells[t.Cells[b].Frame()]
		switch {
		case x.Kind != y.Kind:
			return cmp.Compare(x.Kind, y.Kind)
		case x.Kind == model.String || x.Kind == model.Bytes || x.Kind == model.Decimal || x.Kind == model.Number:
			return bytes.Compare(t.Bytes(x), t.Bytes(y))
		default:
			return cmp.Compare(x.Int(), y.Int())
		}
	}
	slices.SortFunc(entries, func(a, b uint32) int { return cmp.Or(compareKeys(a, b), cmp.Compare(b, a)) })
	kept := slices.CompactFunc(entries, func(a, b uint32) bool { return compareKeys(a, b) == 0 })
	s.flawed = s.flawed || len(kept) < len(entries)
	t.Relink(list, kept)
}
