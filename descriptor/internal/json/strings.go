package json

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// plainUntil returns the position of the first quote, backslash, control character or byte beyond ASCII.
func plainUntil(text []byte, pos int) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; pos+8 <= len(text); pos += 8 {
		// A byte that is too small borrows, which sets its high bit. Only later bytes feel the borrow.
		word := binary.LittleEndian.Uint64(text[pos:])
		if found := (word | (word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones)) & highBits; found != 0 {
			return pos + bits.TrailingZeros64(found)/8
		}
	}
	for pos < len(text) && text[pos]-' ' < utf8.RuneSelf-' ' && text[pos] != '"' && text[pos] != '\\' {
		pos++
	}
	return pos
}

// string reads from an opening quote. Only a string with escapes is copied.
func (s *scanner) string() (tape.Cell, error) {
	s.pos++
	start := s.pos
	copiedTo := s.pos
	var unescaped []byte
	for {
		s.pos = plainUntil(s.text, s.pos)
		if s.pos == len(s.text) {
			return tape.Cell{}, s.expected("a closing quote")
		}
		switch c := s.text[s.pos]; {
		case c == '"':
			s.pos++
			if copiedTo == start {
				return tape.Span(model.String, tape.InRecord, start, s.pos-1), nil
			}
			return s.tape.Keep(model.String, append(unescaped, s.text[copiedTo:s.pos-1]...)), nil
		case c == '\\':
			if copiedTo == start {
				unescaped = s.tape.Scratch()
			}
			unescaped = append(unescaped, s.text[copiedTo:s.pos]...)
			// JSON in a string is full of quotes. The quote itself is copied with the text that follows it.
			if s.pos+1 < len(s.text) && s.text[s.pos+1] == '"' {
				copiedTo = s.pos + 1
				s.pos += 2
				continue
			}
			r, ok := s.escape()
			if !ok {
				return tape.Cell{}, s.expected("an escape that JSON has")
			}
			unescaped = utf8.AppendRune(unescaped, r)
			copiedTo = s.pos
		case c < ' ':
			return tape.Cell{}, s.expected("an escape in place of a control character")
		default:
			for s.pos < len(s.text) && s.text[s.pos] >= utf8.RuneSelf {
				_, size := utf8.DecodeRune(s.text[s.pos:])
				if size == 1 {
					return tape.Cell{}, s.expected("text in UTF-8")
				}
				s.pos += size
			}
		}
	}
}

// escape reads from a backslash.
func (s *scanner) escape() (rune, bool) {
	const unitLength = len(`\u0000`)
	rest := s.text[s.pos:]
	unit, ok := codeUnit(rest)
	if !ok {
		if len(rest) > 1 {
			if i := strings.IndexByte(`"\/bfnrt`, rest[1]); i >= 0 {
				s.pos += 2
				return rune("\"\\/\b\f\n\r\t"[i]), true
			}
		}
		return 0, false
	}
	s.pos += unitLength
	if !utf16.IsSurrogate(unit) {
		return unit, true
	}
	low, _ := codeUnit(rest[unitLength:])
	if r := utf16.DecodeRune(unit, low); r != utf8.RuneError {
		s.pos += unitLength
		return r, true
	}
	s.flawed = true
	if s.mending {
		copy(rest, `\ufffd`)
	}
	return utf8.RuneError, true
}

// codeUnit reads a \u and four hexadecimal digits.
func codeUnit(text []byte) (unit rune, ok bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	var pair [2]byte
	if _, err := hex.Decode(pair[:], text[2:6]); err != nil {
		return 0, false
	}
	return rune(binary.BigEndian.Uint16(pair[:])), true
}

// endOfString returns the position after the string that opens at pos, without checking it.
func endOfString(text []byte, pos int) int {
	for pos++; pos < len(text); pos++ {
		pos = plainUntil(text, pos)
		if pos == len(text) {
			break
		}
		switch text[pos] {
		case '"':
			return pos + 1
		case '\\':
			pos++
		}
	}
	return len(text)
}
