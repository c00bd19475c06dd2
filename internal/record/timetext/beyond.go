package timetext

import (
	"bytes"
	"math"
	"strconv"
	"time"

	"github.com/weir/weir/internal/record/model"
)

// This file spells and reads the times that a source can hold and BigQuery cannot:
// years outside 1 to 9999, and times of day outside the day, such as MySQL's 838:59:59.

// MaxSeconds bounds the distance from the epoch that AppendInstant can spell.
const MaxSeconds = 1 << 60

// AppendInstant spells a Timestamp, DateTime or Date of any year as one in range is spelled.
func AppendInstant(dst []byte, kind model.Kind, seconds, micros int64) []byte {
	at := time.Unix(seconds, micros*1000).UTC()
	switch kind {
	case model.Date:
		return at.AppendFormat(dst, time.DateOnly)
	case model.DateTime:
		return at.AppendFormat(dst, "2006-01-02T15:04:05.999999")
	default:
		return at.AppendFormat(dst, time.RFC3339Nano)
	}
}

// AppendDate spells a date part by part, whether or not there is such a day.
func AppendDate(dst []byte, year, month, day int64) []byte {
	dst = append(appendPadded(dst, year, 4), '-')
	dst = append(appendPadded(dst, month, 2), '-')
	return appendPadded(dst, day, 2)
}

// AppendClock spells a time of day part by part, whether or not a clock shows it. The micros must be a fraction of a second.
func AppendClock(dst []byte, hour, minute, second, micros int64) []byte {
	dst = append(appendPadded(dst, hour, 2), ':')
	dst = append(appendPadded(dst, minute, 2), ':')
	dst = appendPadded(dst, second, 2)
	if micros == 0 {
		return dst
	}
	return bytes.TrimRight(appendPadded(append(dst, '.'), micros, 6), "0")
}

func appendPadded(dst []byte, n int64, width int) []byte {
	if n < 0 {
		dst = append(dst, '-')
		n = -n
	}
	var space [20]byte
	digits := strconv.AppendInt(space[:0], n, 10)
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

// ParseBeyond reads the times that Parse refuses only for their range, and PostgreSQL's two infinities.
// It returns whole seconds and the microseconds after them. The kind is Null for any other text.
func ParseBeyond(text []byte) (seconds, micros int64, kind model.Kind) {
	const mostHourDigits, mostYearDigits = 6, 11
	s := scanner{text: text}
	sign := int64(1)
	if s.skip("-") {
		sign = -1
	} else {
		s.skip("+")
	}
	if bytes.EqualFold(s.text, []byte("infinity")) {
		return sign * math.MaxInt64, 0, model.Timestamp
	}
	digits := len(s.text) - len(bytes.TrimLeft(s.text, "0123456789"))
	first := s.number(min(digits, mostYearDigits))

	// Parse reads the rest, after an hour or a year that it accepts.
	var space [64]byte
	switch {
	case len(s.text) > len(space)-4:
	case digits >= 2 && digits <= mostHourDigits && bytes.HasPrefix(s.text, []byte(":")):
		micros, kind = Parse(append(append(space[:0], "00"...), s.text...))
		seconds, micros = model.FloorDiv(sign*(first*3600*model.MicrosPerSecond+micros), model.MicrosPerSecond)
	case digits >= 4 && bytes.HasPrefix(s.text, []byte("-")):
		// The calendar repeats every 400 years.
		const cycleSeconds = 146_097 * 86_400
		cycles, yearInCycle := model.FloorDiv(sign*first-2000, 400)
		micros, kind = Parse(append(strconv.AppendInt(space[:0], 2000+yearInCycle, 10), s.text...))
		seconds, micros = model.FloorDiv(micros, model.MicrosPerSecond)
		seconds += cycles * cycleSeconds
	}
	return seconds, micros, kind
}
