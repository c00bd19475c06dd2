// Package value checks single BigQuery values and gives each its stored form.
//
// Times are stored as fixed-width ISO text, so that they read well and sort as
// text; decimals as their shortest exact text. No error quotes a value.
package value

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Layouts of the stored forms.
const (
	DateLayout      = "2006-01-02"
	TimeLayout      = "15:04:05.000000"
	DateTimeLayout  = DateLayout + "T" + TimeLayout
	TimestampLayout = DateTimeLayout + "Z"
)

const (
	minDays, maxDays     = -719_162, 2_932_896
	minMicros, maxMicros = -62_135_596_800_000_000, 253_402_300_799_999_999
)

var (
	errDate      = errors.New("invalid DATE: the range is 0001-01-01 to 9999-12-31")
	errTime      = errors.New("invalid TIME")
	errDateTime  = errors.New("invalid DATETIME")
	errTimestamp = errors.New("invalid TIMESTAMP: the range is 0001-01-01 to 9999-12-31")
	errInterval  = errors.New("invalid INTERVAL: the form is Y-M D H:M:S.F, within 10,000 years")

	timeLiteral      = regexp.MustCompile(`^(\d\d?):(\d\d?):(\d\d?)(?:\.(\d{1,6}))?$`)
	timestampLiteral = regexp.MustCompile(`^(.+?)(?:\.(\d{1,12}))?(?: ?(?:Z|UTC)|([+-]\d\d)(?::(\d\d))?)?$`)
	intervalLiteral  = regexp.MustCompile(`^[+-]?(\d{1,5})-(\d\d?) [+-]?(\d{1,7}) [+-]?(\d{1,8}):[0-5]?\d:[0-5]?\d(?:\.\d{1,6})?$`)
)

// Date converts days since 1970-01-01.
func Date(days int64) (string, error) {
	if days < minDays || days > maxDays {
		return "", errDate
	}
	return time.Unix(days*86_400, 0).UTC().Format(DateLayout), nil
}

// ParseDate converts a DATE literal.
func ParseDate(text string) (string, error) {
	t, err := time.Parse("2006-1-2", text)
	if err != nil || t.Year() < 1 {
		return "", errDate
	}
	return t.Format(DateLayout), nil
}

// Timestamp converts microseconds since the epoch.
func Timestamp(micros int64) (string, error) {
	if micros < minMicros || micros > maxMicros {
		return "", errTimestamp
	}
	// The library has a fast path for RFC 3339 only, which gives no fixed fraction.
	t := time.UnixMicro(micros).UTC()
	room := make([]byte, 0, 32)
	text := t.AppendFormat(room, time.RFC3339)
	point := len(text) - len("Z")
	text = strconv.AppendInt(text[:point], int64(1e6+t.Nanosecond()/1e3), 10)
	text[point] = '.' // over the 1 that kept the leading zeros
	return string(append(text, 'Z')), nil
}

// TimestampOf converts the fields of a google.protobuf.Timestamp.
func TimestampOf(seconds, nanos int64) (string, error) {
	if nanos < 0 || nanos >= 1e9 || seconds < minMicros/1_000_000 || seconds > maxMicros/1_000_000 {
		return "", errTimestamp
	}
	return Timestamp(seconds*1e6 + nanos/1e3)
}

// ParseTimestamp converts a TIMESTAMP literal for a column of 6 or 12 fractional digits.
func ParseTimestamp(text string, digits int) (string, error) {
	m := timestampLiteral.FindStringSubmatch(text)
	if _, err := ParseDate(text); err == nil {
		m = []string{text, text, "", "", ""} // or the day would be taken for a zone
	}
	if len(m) == 0 || len(m[2]) > digits || number(strings.TrimLeft(m[3], "+-")) > 14 || number(m[4]) > 59 {
		return "", errTimestamp
	}
	civil, err := ParseDateTime(m[1])
	if err != nil {
		return "", errTimestamp
	}
	t, err := time.Parse(DateTimeLayout, civil)
	minutes := number(m[4])
	if strings.HasPrefix(m[3], "-") {
		minutes = -minutes
	}
	t = t.Add(-time.Duration(number(m[3])*60+minutes) * time.Minute)
	if err != nil || t.Year() < 1 || t.Year() > 9999 {
		return "", errTimestamp
	}
	return t.Format("2006-01-02T15:04:05.") + padRight(m[2], digits) + "Z", nil
}

// Time converts the packed form: hour, minute and second above 20 bits of microseconds.
func Time(packed int64) (string, error) {
	return clock(packed>>32, packed>>26&63, packed>>20&63, packed&(1<<20-1))
}

// ParseTime converts a TIME literal.
func ParseTime(text string) (string, error) {
	m := timeLiteral.FindStringSubmatch(text)
	if m == nil {
		return "", errTime
	}
	return clock(number(m[1]), number(m[2]), number(m[3]), number(padRight(m[4], 6)))
}

func clock(hour, minute, second, micros int64) (string, error) {
	if hour < 0 || hour > 23 || minute > 59 || second > 59 || micros > 999_999 {
		return "", errTime
	}
	return time.UnixMicro(((hour*60+minute)*60+second)*1e6 + micros).UTC().Format(TimeLayout), nil
}

// DateTime converts the packed form: year, month and day above a packed time.
func DateTime(packed int64) (string, error) {
	year := int(packed >> 46)
	month := time.Month(packed >> 42 & 15)
	day := int(packed >> 37 & 31)
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	timeOfDay, err := Time(packed & (1<<37 - 1))
	if err != nil || year < 1 || year > 9999 || date.Month() != month || date.Day() != day {
		return "", errDateTime
	}
	return date.Format(DateLayout) + "T" + timeOfDay, nil
}

// ParseDateTime converts a DATETIME literal.
func ParseDateTime(text string) (string, error) {
	dateText := text
	timeText := "0:0:0"
	if i := strings.IndexAny(text, " Tt"); i >= 0 {
		dateText = text[:i]
		timeText = text[i+1:]
	}
	date, dateErr := ParseDate(dateText)
	timeOfDay, timeErr := ParseTime(timeText)
	if dateErr != nil || timeErr != nil {
		return "", errDateTime
	}
	return date + "T" + timeOfDay, nil
}

// ParseInterval checks an INTERVAL literal.
func ParseInterval(text string) (string, error) {
	m := intervalLiteral.FindStringSubmatch(text)
	if len(m) == 0 || number(m[2]) > 11 || number(m[1])*12+number(m[2]) > 120_000 || number(m[3]) > 3_660_000 || number(m[4]) > 87_840_000 {
		return "", errInterval
	}
	return text, nil
}

// IntervalOf converts the fields of a google.protobuf.Duration.
func IntervalOf(seconds, nanos int64) (string, error) {
	sign := ""
	if seconds < 0 || nanos < 0 {
		sign = "-"
		seconds = -seconds
		nanos = -nanos
	}
	if seconds < 0 || nanos < 0 || nanos >= 1e9 {
		return "", errInterval
	}
	fraction := strings.TrimRight(fmt.Sprintf(".%06d", nanos/1e3), ".0")
	return ParseInterval(fmt.Sprintf("0-0 0 %s%d:%d:%d%s", sign, seconds/3600, seconds/60%60, seconds%60, fraction))
}

// number reads digits that a pattern has matched. None at all is zero.
func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

func padRight(digits string, width int) string {
	return digits + strings.Repeat("0", width-len(digits))
}
