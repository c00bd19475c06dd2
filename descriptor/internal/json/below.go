package json

import (
	"errors"

	"github.com/weir/weir/internal/record/tape"
)

// The errors of Below for valid JSON.
var (
	ErrMissing  = errors.New("the value is null or absent")
	ErrNoRecord = errors.New("the value is no object or array")
)

// Keep returns a copy of some text, which is valid until Reset.
func (u *Unquoter) Keep(text []byte) []byte {
	start := len(u.text)
	u.text = append(u.text, text...)
	return u.text[start:]
}

// Below returns the object or array that some keys lead to. A string on the way stands for the JSON that it holds.
// All that is passed over is checked, and the result is left for Decode to check. It is valid until Reset.
func (u *Unquoter) Below(text []byte, keys []string) (_ []byte, err error) {
	for {
		u.tape.Reset(text, nil)
		u.tape.Indexes = u.tape.Indexes[:0]
		s := scanner{tape: &u.tape, text: text}
		s.take(string(byteOrderMark))
		switch c := s.peek(); {
		case s.atEnd(), IsNull(text):
			return nil, ErrMissing
		case c == '"':
			if text, err = u.valueAt(&s); err != nil || !s.atEnd() {
				return nil, ErrNoRecord
			}
		case c == '{' && len(keys) > 0:
			if text, err = u.valueOf(&s, keys[0]); err != nil {
				return nil, err
			}
			keys = keys[1:]
		case len(keys) == 0 && (c == '{' || c == '['):
			return text, nil
		case c == '[':
			return nil, ErrMissing
		default:
			return nil, ErrNoRecord
		}
	}
}

// valueAt returns the next value's text, or what it holds if it is a string.
func (u *Unquoter) valueAt(s *scanner) ([]byte, error) {
	if s.peek() != '"' {
		return s.rawValue(), nil
	}
	cell, err := s.string()
	return u.Keep(s.tape.Bytes(cell)), err
}

// valueOf reads a text that is one object, and returns the last value of a key in it, or nil.
func (u *Unquoter) valueOf(s *scanner, key string) (value []byte, err error) {
	more, err := s.open('}')
	for ; more; more, err = s.next('}') {
		var name tape.Cell
		if name, err = s.key(); err != nil {
			return nil, err
		}
		if string(s.tape.Bytes(name)) == key {
			value, err = u.valueAt(s)
		} else {
			err = s.skip()
		}
		if err != nil {
			return nil, err
		}
	}
	if err == nil && !s.atEnd() {
		err = s.expected("the end of the record, which holds one value")
	}
	return value, err
}
