package timetext

import "github.com/weir/weir/internal/record/model"

var (
	weekdays = []string{"Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"} // from the epoch's
	months   = []string{"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"}
)

// namedDate reads a date whose month has a name. A weekday must be that date's.
func (s *scanner) namedDate() (int64, bool) {
	weekday := s.oneOf(weekdays)
	if weekday >= 0 {
		s.skip(",")
		s.skip(" ")
	}
	read := s.monthFirst
	if s.atDigit() {
		read = s.dayFirst
	}
	day, ok := model.CivilDay(read())
	_, actual := model.FloorDiv(day, int64(len(weekdays)))
	return day, ok && (weekday < 0 || weekday == actual)
}

// dayFirst reads "29 Feb 2024" and "29/Feb/2024". The year is -1 for anything else.
func (s *scanner) dayFirst() (year, month, day int64) {
	day = s.dayOfMonth()
	separator := " "
	if s.skip("/") {
		separator = "/"
	} else if !s.skip(separator) {
		return -1, 0, 0
	}
	month = s.oneOf(months) + 1
	if !s.skip(separator) {
		return -1, 0, 0
	}
	return s.number(4), month, day
}

// monthFirst reads "Feb 29 2024", and "Feb 29" with the year at the end of the text, which it takes off.
func (s *scanner) monthFirst() (year, month, day int64) {
	month = s.oneOf(months) + 1
	if !s.skip(" ") {
		return -1, 0, 0
	}
	s.skip(" ") // C pads the day
	day = s.dayOfMonth()
	const yearLength = len(" 2024")
	at := s
	clockFirst := len(s.text) > yearLength && s.text[3] == ':'
	if clockFirst {
		end := len(s.text) - yearLength
		at = &scanner{text: s.text[end:]}
		s.text = s.text[:end]
	}
	if !at.skip(" ") || s.done() {
		return -1, 0, 0
	}
	return at.number(4), month, day
}

func (s *scanner) dayOfMonth() int64 {
	day := s.number(1)
	if s.atDigit() {
		day = day*10 + s.number(1)
	}
	return day
}

// oneOf returns the index of the word that comes next, or -1.
func (s *scanner) oneOf(words []string) int64 {
	for i, word := range words {
		if s.skip(word) {
			return int64(i)
		}
	}
	return -1
}
