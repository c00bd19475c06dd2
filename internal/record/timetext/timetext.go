// Package timetext reads times as producers spell them, without allocating and
// without guessing: 01/02/2024 and a zone such as IST are not times here.
package timetext

import (
	"bytes"

	"github.com/weir/weir/internal/record/model"
)

// Parse returns microseconds, floored, and what the text is: a Timestamp if it
// names its zone, a DateTime or a Date (at midnight) if not, a Time of day, or Null.
//
// Dates come year first (2024-02-29, 2024/02/29, and 20240229 before a T), or with
// the month's English name: as in mail and HTTP (Thu, 29 Feb 2024), in access logs
// (29/Feb/2024), and as JavaScript, Java and Ruby print them (Thu Feb 29). A T or a
// space comes before the clock, whose seconds are optional. A zone is Z, UTC, GMT
// or an offset, and may be followed by its name as Java, JavaScript and Go print it.
func Parse(text []byte) (int64, model.Kind) {
	s := scanner{text: text}
	if len(text) > 2 && text[2] == ':' {
		if clock, ok := s.clock(); ok && s.done() {
			return clock, model.Time
		}
		return 0, model.Null
	}
	day, ok := s.date()
	if !ok {
		return 0, model.Null
	}
	if s.done() {
		return day * model.MicrosPerDay, model.Date
	}
	if isLogged := text[2] == '/' && s.skip(":"); !isLogged && !s.skip("T") && !s.skip(" ") && !s.skip("t") {
		return 0, model.Null
	}
	clock, ok := s.clock()
	if !ok {
		return 0, model.Null
	}
	micros := day*model.MicrosPerDay + clock
	if s.done() {
		return micros, model.DateTime
	}
	offset, ok := s.zone()
	micros -= offset
	if !ok || micros < model.MinMicros || micros > model.MaxMicros {
		return 0, model.Null
	}
	return micros, model.Timestamp
}

type scanner struct{ text []byte }

func (s *scanner) done() bool { return len(s.text) == 0 }

func (s *scanner) atDigit() bool { return len(s.text) > 0 && s.text[0]-'0' <= 9 }

func (s *scanner) skip(word string) bool {
	found := len(s.text) >= len(word) && string(s.text[:len(word)]) == word
	if found {
		s.text = s.text[len(word):]
	}
	return found
}

// number reads exactly so many digits, or gives -1, which no range check accepts.
func (s *scanner) number(digits int) int64 {
	var n int64
	for range digits {
		if !s.atDigit() {
			return -1
		}
		n = n*10 + int64(s.text[0]-'0')
		s.text = s.text[1:]
	}
	return n
}

func (s *scanner) date() (int64, bool) {
	if len(s.text) > 2 && (!s.atDigit() || s.text[1] == ' ' || s.text[2] == ' ' || s.text[2] == '/') {
		return s.namedDate()
	}
	year := s.number(4)
	separator := ""
	switch {
	case s.skip("-"):
		separator = "-"
	case s.skip("/"):
		separator = "/"
	case len(s.text) < 5 || s.text[4] != 'T':
		return 0, false // eight digits alone are as likely a number
	}
	month := s.number(2)
	if !s.skip(separator) {
		return 0, false
	}
	return model.CivilDay(year, month, s.number(2))
}

func (s *scanner) clock() (int64, bool) {
	hour := s.number(2)
	extended := s.skip(":")
	minute := s.number(2)
	second := int64(0)
	nanos := int64(0)
	if extended && s.skip(":") || !extended && s.atDigit() {
		second = s.number(2)
		if s.skip(".") || s.skip(",") {
			if !s.atDigit() {
				return 0, false
			}
			for unit := int64(1e8); s.atDigit(); unit /= 10 {
				nanos += unit * s.number(1)
			}
		}
	}
	return model.ClockMicros(hour, minute, second, nanos)
}

// zone returns the offset east of UTC, in microseconds.
func (s *scanner) zone() (int64, bool) {
	s.skip(" ")
	named := s.skip("Z") || s.skip("z") || s.skip("UTC") || s.skip("GMT")
	sign := int64(1)
	switch {
	case s.skip("-"):
		sign = -1
	case !s.skip("+"):
		return 0, named && s.atZoneName()
	}
	hours := s.number(2)
	minutes := int64(0)
	if s.skip(":") || s.atDigit() {
		minutes = s.number(2)
	}
	offset, ok := model.ClockMicros(hours, minutes, 0, 0)
	return sign * offset, ok && s.atZoneName()
}

// atZoneName accepts the end, "[Europe/Paris]", " (Central European Time)" and " CET", which add nothing to an offset.
func (s *scanner) atZoneName() bool {
	switch {
	case s.skip("["):
		return s.endsAt(']')
	case s.skip(" ("):
		return s.endsAt(')')
	case s.skip(" "):
		// Go follows the name with a reading of its monotonic clock.
		name, reading, _ := bytes.Cut(s.text, []byte(" m="))
		return len(name) >= 3 && len(name) <= 5 && len(bytes.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ+-0123456789")) == 0 &&
			len(bytes.Trim(reading, "+-.0123456789")) == 0
	}
	return s.done()
}

func (s *scanner) endsAt(closer byte) bool {
	return !s.done() && bytes.IndexByte(s.text, closer) == len(s.text)-1
}
