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
			cell, err := s.string()
			if err != nil || !s.atEnd() {
				return nil, ErrNoRecord
			}
			text = u.Keep(u.tape.Bytes(cell))
		case c == '{' && len(keys) > 0:
			if text, err = s.valueOf(keys[0]); err != nil {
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

// valueOf reads a text that is one object, and returns the last value of a key in it, or nil.
func (s *scanner) valueOf(key string) (value []byte, err error) {
	more, err := s.open('}')
	for ; more; more, err = s.next('}') {
		var name tape.Cell
		if name, err = s.key(); err != nil {
			return nil, err
		}
		if string(s.tape.Bytes(name)) == key {
			value = s.rawValue()
		} else if err = s.skip(); err != nil {
			return nil, err
		}
	}
	if err == nil && !s.atEnd() {
		err = s.expected("the end of the record, which holds one value")
	}
	return value, err
}
