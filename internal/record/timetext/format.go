package timetext

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/itchyny/timefmt-go"

	"github.com/weir/weir/internal/record/model"
)

// Format reads text by a strftime format. It is immutable.
type Format struct {
	text string
	// kind is what the text says: a Timestamp if it has an offset, or else a DateTime or a Time.
	kind model.Kind
	// width is that of a format with nothing but digits, whose parts only their places tell apart.
	width int
	// hasLongYear, hasSecond and hasFraction say which of %Y, %S and %f the format has.
	hasLongYear, hasSecond, hasFraction bool
	// check is the format followed by the parts of checkSuffix.
	check string
}

// checkSuffix overrides a text's year, month and second with some in which no day or minute can overflow.
const checkSuffix = " 2000 01 00"

var (
	directive  = regexp.MustCompile(`%:?.?`)
	onlyDigits = regexp.MustCompile(`^(%[YymdjHMS])+$`)
	shorthands = strings.NewReplacer("%%", "%%", "%F", "%Y-%m-%d", "%D", "%m/%d/%y", "%T", "%H:%M:%S", "%R", "%H:%M")

	// partOf says which part of a time each directive gives.
	partOf = map[string]string{
		"%Y": "year", "%y": "year", "%m": "month", "%b": "month", "%B": "month", "%d": "day", "%e": "day", "%j": "day",
		"%H": "hour", "%k": "hour", "%I": "hour", "%l": "hour", "%p": "half", "%M": "minute", "%S": "second", "%f": "fraction",
		"%z": "offset", "%:z": "offset", "%a": "weekday", "%A": "weekday",
	}
	// restsOn lists the parts that mean nothing without another.
	restsOn = [][2]string{{"month", "year"}, {"day", "month"}, {"hour", "day"}, {"minute", "hour"}, {"second", "minute"}, {"fraction", "second"}}
)

// CompileFormat checks that a format gives all that a value of the kind needs, and nothing that would be a guess.
func CompileFormat(text string, kind model.Kind) (*Format, error) {
	text = shorthands.Replace(text)
	given, err := partsOf(text)
	if err != nil {
		return nil, err
	}
	if err := checkParts(given, kind); err != nil {
		return nil, err
	}
	f := &Format{
		text: text, kind: model.DateTime, check: text + " %Y %m %S",
		hasLongYear: given["year"] == "%Y", hasSecond: given["second"] != "", hasFraction: given["fraction"] != "",
	}
	if kind == model.Time {
		f.kind = model.Time
	}
	if given["offset"] != "" {
		f.kind = model.Timestamp
	}
	if onlyDigits.MatchString(text) {
		f.width = len(timefmt.Format(time.Unix(0, 0), text))
	}
	return f, nil
}

// partsOf returns the directive that gives each part of a time.
func partsOf(format string) (map[string]string, error) {
	given := map[string]string{}
	for _, name := range directive.FindAllString(format, -1) {
		part := partOf[name]
		switch {
		case name == "%%":
			continue
		case name == "%Z":
			return nil, errors.New("%Z would be a guess, since names such as CST mean several zones; use %z, or write the name out and set zone")
		case name == "%s":
			return nil, errors.New("for seconds since 1970, set unit: s in place of a format")
		case part == "":
			return nil, fmt.Errorf("%s is not a directive that weir reads; use %%Y %%y %%m %%b %%B %%d %%e %%j %%a %%A %%H %%I %%p %%M %%S %%f %%z %%F %%T or %%%%", name)
		case given[part] != "":
			return nil, fmt.Errorf("the format gives the %s twice, as %s and %s (%%m is the month, and %%M the minute)", part, given[part], name)
		}
		given[part] = name
	}
	if given["day"] == "%j" {
		if given["month"] != "" {
			return nil, errors.New("%j is the day of the year, so it goes without a month; %d is the day of the month")
		}
		given["month"] = "%j"
	}
	return given, nil
}

func checkParts(given map[string]string, kind model.Kind) error {
	has := func(part string) bool { return given[part] != "" }
	switch {
	case kind == model.Time && (!has("hour") || slices.ContainsFunc([]string{"year", "month", "day", "offset"}, has)):
		return errors.New(`a TIME's format has an hour, and neither a date nor an offset, as in "%H:%M:%S"`)
	case kind != model.Time && !has("year"):
		return errors.New(`the format has no year; write it as for strftime, as in "%d/%m/%Y %H:%M"`)
	case has("half") != (given["hour"] == "%I" || given["hour"] == "%l"):
		return errors.New("%I counts 12 hours and needs %p for AM or PM, while %H counts 24 and goes without")
	}
	for _, pair := range restsOn {
		if has(pair[0]) && !has(pair[1]) && (kind != model.Time || pair[0] != "hour") {
			return fmt.Errorf("the format gives the %s, and not the %s (%%m is the month, and %%M the minute)", pair[0], pair[1])
		}
	}
	return nil
}

// parse is Parse for text in the format. A number has lost its leading zeros. scratch is working space.
func (f *Format) parse(text []byte, isNumber bool, scratch *[]byte) (int64, model.Kind) {
	const longest = 256
	if len(text) > longest {
		return 0, model.Null
	}
	own := (*scratch)[:0]
	for isNumber && len(own)+len(text) < f.width {
		own = append(own, '0')
	}
	own = append(own, text...)
	if f.hasFraction {
		own = floorFraction(own)
	}
	length := len(own)
	own = append(own, checkSuffix...)
	*scratch = own
	withSuffix := unsafe.String(unsafe.SliceData(own), len(own))

	at, err := timefmt.Parse(withSuffix[:length], f.text)
	if err != nil || f.width > 0 && length != f.width || !f.isAsWritten(at, withSuffix) {
		return 0, model.Null
	}
	micros := at.UnixMicro()
	if f.kind == model.Time {
		_, micros = model.FloorDiv(micros, model.MicrosPerDay)
	}
	return micros, f.kind
}

// isAsWritten is false where the library was lenient: it takes 24 for a year of four digits, and carries 31 February into March.
func (f *Format) isAsWritten(at time.Time, withSuffix string) bool {
	if year := at.Year(); f.hasLongYear && year < 1000 {
		var space [8]byte
		if !strings.Contains(withSuffix, string(appendPadded(space[:0], int64(year), 4))) {
			return false
		}
	}
	const furthestCarry = 3
	if at.Day() > furthestCarry && (!f.hasSecond || at.Second() > 0) {
		return true
	}
	written, err := timefmt.Parse(withSuffix, f.check)
	return err == nil && written.Minute() == at.Minute() && (written.YearDay() == at.Day() || written.YearDay() == at.YearDay())
}

// floorFraction takes the digits after the microseconds out of text, since %f reads only six.
func floorFraction(text []byte) []byte {
	const microDigits = 6
	for at, c := range text {
		if c != '.' && c != ',' {
			continue
		}
		end := len(text) - len(bytes.TrimLeft(text[at+1:], "0123456789"))
		if last := at + 1 + microDigits; end > last {
			return append(text[:last], text[end:]...)
		}
	}
	return text
}
