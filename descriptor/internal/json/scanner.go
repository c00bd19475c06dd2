package json

import (
	"bytes"
	"encoding/binary"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// scanner reads one record. Its text is the tape's record.
type scanner struct {
	tape    *tape.Tape
	text    []byte
	pos     int
	depth   int
	learner *learner

	// flawed says that a key was repeated, or a surrogate was alone.
	flawed bool
	// mending overwrites those flaws in text, which is then a copy.
	mending bool
	// skip sets sawScalar and sawWide. A caller that needs them resets them first.
	sawScalar, sawWide bool
}

// peek returns the next byte that is not white space, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.text); s.pos++ {
		if c := s.text[s.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// take moves past the word if it comes next.
func (s *scanner) take(word string) bool {
	end := s.pos + len(word)
	if end > len(s.text) || string(s.text[s.pos:end]) != word {
		return false
	}
	s.pos = end
	return true
}

// lead is a text that is looked for often. Its first bytes are kept as words, which compare without a call.
type lead struct {
	text        string
	words, mask [leadBytes / 8]uint64
}

const leadBytes = 24

func leadOf(text string) lead {
	l := lead{text: text}
	for i := range min(len(text), leadBytes) {
		l.words[i/8] |= uint64(text[i]) << (i % 8 * 8)
		l.mask[i/8] |= 0xff << (i % 8 * 8)
	}
	return l
}

// takeLead is take for a lead.
func (s *scanner) takeLead(l *lead) bool {
	rest := s.text[s.pos:]
	if len(l.text) > leadBytes || len(rest) < leadBytes {
		return s.take(l.text)
	}
	words := binary.LittleEndian
	if (words.Uint64(rest)&l.mask[0]^l.words[0])|(words.Uint64(rest[8:])&l.mask[1]^l.words[1])|(words.Uint64(rest[16:])&l.mask[2]^l.words[2]) != 0 {
		return false
	}
	s.pos += len(l.text)
	return true
}

// open enters an object or array, and reports whether it has anything in it.
func (s *scanner) open(closer byte) (more bool, err error) {
	if s.depth == tape.MaxDepth {
		return false, tape.ErrTooDeep
	}
	s.pos++
	if s.peek() == closer {
		s.pos++
		return false, nil
	}
	s.depth++
	return true, nil
}

// next moves past what follows a member or an element, and reports whether another comes.
func (s *scanner) next(closer byte) (more bool, err error) {
	c := s.peek()
	switch {
	case s.tape.Full():
		return false, tape.ErrTooManyValues
	case c == closer:
		s.depth--
	case c != ',':
		return false, s.expected("a comma or " + string(closer))
	}
	s.pos++
	return c == ',', nil
}

// key reads a member's name and its colon.
func (s *scanner) key() (tape.Cell, error) {
	if s.peek() != '"' {
		return tape.Cell{}, s.expected("a key in double quotes")
	}
	name, err := s.string()
	if err != nil {
		return name, err
	}
	if s.peek() != ':' {
		return name, s.expected("a colon")
	}
	s.pos++
	return name, nil
}

// scalar reads a value that is no object or array, and starts with c.
func (s *scanner) scalar(c byte) (tape.Cell, error) {
	switch {
	case c == '"':
		return s.string()
	case c-'0' <= 9 || c == '-':
		return s.number()
	case s.take("null"):
		return tape.ExplicitNull, nil
	case s.take("true"):
		return tape.Signed(model.Bool, 1), nil
	case s.take("false"):
		return tape.Signed(model.Bool, 0), nil
	}
	return s.nonFinite()
}

// expected describes a syntax error at the present position.
func (s *scanner) expected(what string) error {
	const notJSON = "the record is not valid JSON: "
	switch {
	case bytes.HasPrefix(s.text, []byte{0xff, 0xfe}) || bytes.HasPrefix(s.text, []byte{0xfe, 0xff}):
		err := fault.Record(fault.Undecodable, notJSON+"it is in UTF-16")
		err.Remedy = "have the producer write UTF-8"
		return err
	case len(bytes.TrimSpace(s.text)) == 0:
		return fault.Record(fault.Undecodable, notJSON+"it is empty")
	case s.pos >= len(s.text):
		return fault.Record(fault.Undecodable, notJSON+"it ends after %d bytes, before %s", len(s.text), what)
	default:
		return fault.Record(fault.Undecodable, notJSON+"at byte %d, expected %s", s.pos+1, what)
	}
}
