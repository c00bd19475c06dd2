package expr

import (
	"regexp"
	"strings"
	"time"

	"cel.dev/cel-go/common/ast"
	"github.com/itchyny/timefmt-go"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/timetext"
)

// This file has the functions that give what Kafka Connect's TimestampConverter and RegexRouter give, and the present time.

const (
	timeFunction    = "convert_time"
	nowFunction     = "now"
	captureFunction = "capture"

	millisPerDay = model.MicrosPerDay / 1000
	// millisDirective stands for three digits of a second's fraction, which strftime has no word for.
	millisDirective = "%3f"
)

var (
	timeTargets = map[string]model.Kind{"timestamp": model.Timestamp, "date": model.Date, "time": model.Time, "unix": model.Int, "string": model.String}
	timeUnits   = map[string]time.Duration{"": time.Millisecond, "s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}
	dateType    = model.Scalar(model.Date)
)

// millisOf counts a timestamp from 1970, and a time of day from midnight.
func millisOf(v value) int64 {
	if v.kind == durationKind {
		return time.Duration(v.word).Milliseconds()
	}
	return int64(v.word)*1000 + int64(v.small)/int64(time.Millisecond)
}

// recount takes a count from one unit to another.
func recount(count int64, from, to time.Duration) (_ int64, fits bool) {
	if from < to {
		return count / int64(to/from), true
	}
	factor := int64(from / to)
	return count * factor, count*factor/factor == count
}

func (c *compiler) now() operand {
	c.reads++ // so that it is not taken for a constant
	return func(*Evaluator) (value, error) { return instant(time.Now().UnixMicro()), nil }
}

// convertTime compiles convert_time(x, target, unit, format). Like Connect, it keeps milliseconds and works in UTC.
func (c *compiler) convertTime(e ast.Expr, at *site) operand {
	target, isTarget := timeTargets[option(e, 1)]
	unit, isUnit := timeUnits[option(e, 2)]
	format := option(e, 3)
	spelling, err := spellingOf(format)
	switch {
	case !isTarget:
		c.refuse(arguments(e)[1], "a time can become a timestamp, date, time, unix or string")
	case !isUnit:
		c.refuse(arguments(e)[2], "the unit is s, ms, us or ns")
	case target == model.String && format == "":
		c.refuse(e, `a string needs a format, as in convert_time(record.at, "string", "ms", "%%F %%T")`)
	case target != model.String && err != nil:
		c.refuse(arguments(e)[3], "%v", err)
	}
	parts := strings.Split(format, millisDirective)
	return c.converter(e, at, func(ev *Evaluator, v value) (value, bool) {
		millis, ok := ev.readTime(v, unit, spelling)
		if !ok || millis < model.MinMicros/1000 || millis > model.MaxMicros/1000 {
			return value{}, false
		}
		days, sinceMidnight := model.FloorDiv(millis, millisPerDay)
		switch target {
		case model.Date:
			midnight := instant(days * model.MicrosPerDay)
			midnight.typ = dateType
			return midnight, true
		case model.Time:
			return duration(time.Duration(sinceMidnight) * time.Millisecond), true
		case model.Int:
			count, fits := recount(millis, time.Millisecond, unit)
			return integer(count), fits
		case model.String:
			return ev.formatTime(time.UnixMilli(millis).UTC(), parts), true
		}
		return instant(millis * 1000), true
	})
}

// spellingOf returns nil for a format that does not say enough to be read.
func spellingOf(format string) (*timetext.Spelling, error) {
	if format == "" {
		return &timetext.Spelling{Kind: model.Timestamp}, nil
	}
	format = strings.ReplaceAll(format, millisDirective, "%f")
	if clock, err := timetext.CompileFormat(format, model.Time); err == nil {
		return &timetext.Spelling{Kind: model.Time, Format: clock}, nil
	}
	compiled, err := timetext.CompileFormat(format, model.Timestamp)
	if err != nil {
		return nil, err
	}
	return &timetext.Spelling{Kind: model.Timestamp, Format: compiled}, nil
}

func (ev *Evaluator) readTime(v value, unit time.Duration, spelling *timetext.Spelling) (millis int64, ok bool) {
	const longest = 64
	switch {
	case v.kind == timestampKind, v.kind == durationKind:
		return millisOf(v), true
	case v.kind == intKind:
		return recount(int64(v.word), unit, time.Millisecond)
	case v.kind != stringKind || spelling == nil || len(v.text) > longest:
		return 0, false
	}
	// Java ignores what follows a format's end, and configs count on that to take the date of a longer time.
	isDigit := func(at int) bool { return at < len(v.text) && v.text[at] >= '0' && v.text[at] <= '9' }
	for end := len(v.text); end > 0; end-- {
		if isDigit(end-1) && isDigit(end) {
			continue
		}
		if micros, err := spelling.FromText(bytesOf(v.text[:end]), false, &ev.scratch); err == nil {
			millis, _ = model.FloorDiv(micros, 1000)
			return millis, true
		}
		if spelling.Format == nil {
			break
		}
	}
	return 0, false
}

// formatTime takes the parts of a format that lie between its milliseconds.
func (ev *Evaluator) formatTime(at time.Time, parts []string) value {
	text := ev.text
	millis := at.Nanosecond() / int(time.Millisecond)
	for i, part := range parts {
		if i > 0 {
			text = append(text, byte('0'+millis/100), byte('0'+millis/10%10), byte('0'+millis%10))
		}
		text = timefmt.AppendFormat(text, at, part)
	}
	return value{kind: stringKind, text: ev.keep(text)}
}

// capture compiles capture(text, pattern, template), which fills the template's $1 and so on from the pattern's first match.
func (c *compiler) capture(e ast.Expr, at *site) operand {
	pattern, err := regexp.Compile(option(e, 1))
	if err != nil {
		c.refuse(arguments(e)[1], "%v", err)
		return nil
	}
	template := option(e, 2)
	return c.converter(e, at, func(ev *Evaluator, v value) (value, bool) {
		if v.kind != stringKind || !ev.spend(len(v.text)*(1+strings.Count(template, "$"))) {
			return value{}, false
		}
		match := pattern.FindStringSubmatchIndex(v.text)
		if match == nil {
			return value{}, true
		}
		return value{kind: stringKind, text: ev.keep(pattern.ExpandString(ev.text, template, v.text, match))}, true
	})
}
