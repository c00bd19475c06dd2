package json

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// whole reads a value as JSON text. Numbers that BigQuery's JSON would round or refuse become strings.
func (s *scanner) whole() (tape.Cell, error) {
	s.peek()
	start := s.pos
	s.sawScalar = false
	s.sawWide = false
	if err := s.skip(); err != nil || !s.sawWide {
		return tape.Span(model.JSON, tape.InRecord, start, s.pos), err
	}

	quoted := s.tape.Scratch()
	copiedTo := start
	end := s.pos
	for s.pos = start; s.pos < end; {
		c := s.text[s.pos]
		token := s.pos
		switch {
		case c == '"':
			s.pos = endOfString(s.text, s.pos)
		case c-'0' <= 9 || c == '-' || c == 'N' || c == 'I':
			if cell, _ := s.scalar(c); cell.Kind == model.Decimal || cell.Kind == model.Float {
				quoted = tape.AppendQuoted(append(quoted, s.text[copiedTo:token]...), s.text[token:s.pos])
				copiedTo = s.pos
			}
		default:
			s.pos++
		}
	}
	return s.tape.Keep(model.JSON, append(quoted, s.text[copiedTo:end]...)), nil
}

// skip checks a value, and leaves no cell behind.
func (s *scanner) skip() error {
	switch c := s.peek(); c {
	case '{':
		return s.skipObject()
	case '[':
		more, err := s.open(']')
		for ; more; more, err = s.next(']') {
			if err := s.skip(); err != nil {
				return err
			}
		}
		return err
	default:
		kept := len(s.tape.Scratch())
		cell, err := s.scalar(c)
		s.tape.Buffers[tape.InScratch] = s.tape.Scratch()[:kept]
		s.sawScalar = s.sawScalar || cell.Kind != model.Null
		return err
	}
}

func (s *scanner) skipObject() error {
	t := s.tape
	cells := len(t.Cells)
	keys := len(t.Indexes)
	more, err := s.open('}')
	for ; more; more, err = s.next('}') {
		start := s.pos
		name, err := s.key()
		if err != nil {
			return err
		}
		name.Link = uint32(start)
		s.remember(name)
		if err := s.skip(); err != nil {
			return err
		}
	}
	s.findRepeats(t.Indexes[keys:])
	t.Cells = t.Cells[:cells]
	t.Indexes = t.Indexes[:keys]
	return err
}

// remember notes a key for findRepeats.
func (s *scanner) remember(name tape.Cell) {
	t := s.tape
	t.Indexes = append(t.Indexes, uint32(len(t.Cells)))
	t.Cells = append(t.Cells, name)
}

// findRepeats looks among the keys of one object. To mend, it blanks each member
// that a later one replaces: skipObject's keys are adjacent cells, and Link is where a member starts.
func (s *scanner) findRepeats(keys []uint32) {
	if len(keys) < 2 {
		return
	}
	t := s.tape
	compare := func(a, b uint32) int {
		if longer := t.Cells[a].Size() - t.Cells[b].Size(); longer != 0 {
			return longer
		}
		return bytes.Compare(t.Bytes(t.Cells[a]), t.Bytes(t.Cells[b]))
	}
	slices.SortFunc(keys, func(a, b uint32) int { return cmp.Or(compare(a, b), int(a)-int(b)) })
	for i, key := range keys[:len(keys)-1] {
		if compare(key, keys[i+1]) != 0 {
			continue
		}
		s.flawed = true
		if s.mending {
			for at := t.Cells[key].Link; at < t.Cells[key+1].Link; at++ {
				s.text[at] = ' '
			}
		}
	}
}
