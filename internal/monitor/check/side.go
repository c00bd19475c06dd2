package check

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/decimal"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/timetext"
)

const formatCSV = descriptor.CSV

// side is a Side, compiled.
type side struct {
	Side
	index int
	// schemas is nil for files that describe themselves, and declared is the type in a schema file.
	schemas  *descriptor.Source
	declared *model.Type

	key       []*expr.Selector
	filter    *expr.Expr
	eventTime *expr.Selector
	evaluator expr.Evaluator
	// fields are the top-level names that the check reads, in lower case.
	fields map[string]bool
	// textFields are those that an expression treats as text. In CSV they are text, also where they spell a number.
	textFields map[string]bool
}

// record is a decoded record, valid until the next.
type record struct {
	expr.Input
	side *side
	// schemaless says that Type was learned from JSON, whose text is the tape's.
	schemaless bool
	time       int64
}

func newSide(ctx context.Context, index int, settings Side, note func(key string, err error)) *side {
	s := &side{Side: settings, index: index, fields: map[string]bool{}, textFields: map[string]bool{}}
	for _, text := range append([]string{s.Filter, s.EventTime}, s.Key...) {
		for _, found := range topField.FindAllStringSubmatch(s.asCEL(text), -1) {
			s.fields[strings.ToLower(found[1]+found[2])] = true
		}
		for _, found := range textField.FindAllStringSubmatch(s.asCEL(text), -1) {
			s.textFields[found[1]+found[2]] = true
		}
	}
	var err error
	for i, text := range s.Key {
		part, err := expr.CompileSelector(s.asCEL(text))
		note(fmt.Sprintf("key[%d]", i), err)
		s.key = append(s.key, part)
	}
	if s.Filter != "" {
		s.filter, err = expr.Compile(s.Filter)
		note("filter", err)
	}
	if s.EventTime != "" {
		s.eventTime, err = expr.CompileSelector(s.asCEL(s.EventTime))
		note("event_time", err)
	}
	if s.Topic == "" && s.Decoding.Format != descriptor.JSON {
		return s
	}
	if s.schemas, err = descriptor.Open(ctx, s.Decoding); err != nil {
		note("schema", err)
	} else if at := s.Decoding.Location; at != nil && at.File != "" || s.Decoding.Format == formatCSV {
		schema, err := s.schemas.Located(ctx)
		note("schema", err)
		if err == nil {
			s.declared = schema.Type()
			s.checkFields(s.declared, note)
		}
	}
	return s
}

var (
	celMarks = regexp.MustCompile(`\b(record|headers)[.\[]|\(`)
	topField = regexp.MustCompile(`\brecord(?:\.(\w+)|\[["'](.*?)["']\])`)
	// textField matches a field that is compared with a string, or that a method is called on.
	textField = regexp.MustCompile(`\brecord(?:\.(\w+)|\[["']([^"']*)["']\])(?:\.\w+\(|\s*(?:==|!=|in\s*\[)\s*["'][^"'])`)
)

// names reports whether the check reads a top-level field.
func (s *side) names(field string) bool { return s.fields[strings.ToLower(field)] }

// wholeRecord matches record where no field is picked from it.
var wholeRecord = regexp.MustCompile(`\brecord\b(\[[^"']|[^.\[]|$)`)

// reads reports whether the side's own expressions may read a top-level field.
func (s *side) reads(field string) bool {
	return s.names(field) || slices.ContainsFunc(append([]string{s.Filter, s.EventTime}, s.Key...), func(text string) bool {
		text = s.asCEL(text)
		return wholeRecord.MatchString(text) || strings.Contains(text, `\`) // an escape may spell any name
	})
}

// needs returns a function that picks the top-level fields that a run may read.
func (r *run) needs(s *side) func(field string) bool {
	const mostRemembered = 10_000
	q, isQuery := r.judge.(*query)
	known := map[string]bool{}
	return func(field string) bool {
		needed, isKnown := known[field]
		if !isKnown {
			needed = s.reads(field) || isQuery && (q.takesAll || strings.Contains(q.text, strings.ToLower(field)))
		}
		if !isKnown && len(known) < mostRemembered {
			known[field] = needed
		}
		return needed
	}
}

// form tells apart the sides whose values are typed differently.
func (s *side) form() descriptor.Format {
	if s.Mongo != nil {
		return "bson"
	}
	return s.Decoding.Format
}

// asCEL turns a field's path into CEL, so that a field may be named key or timestamp, or have a space in its name.
func (s *side) asCEL(text string) string {
	if celMarks.MatchString(text) || strings.TrimSpace(text) == "" {
		return text
	}
	names := strings.Split(text, ".")
	if s.Decoding.Format == formatCSV {
		names = []string{text}
	}
	var cel strings.Builder
	cel.WriteString("record")
	for _, name := range names {
		cel.WriteString("[" + strconv.Quote(name) + "]")
	}
	return cel.String()
}

// checkFields notes the fields that a type lacks. They would be null in every record, and nulls match.
func (s *side) checkFields(typ *model.Type, note func(key string, err error)) {
	for i, part := range s.key {
		if part != nil {
			note(fmt.Sprintf("key[%d]", i), part.Check(typ))
		}
	}
	if s.filter != nil {
		note("filter", s.filter.Check(typ))
	}
	if s.eventTime != nil {
		note("event_time", s.eventTime.Check(typ))
	}
}

// fits is checkFields for a file's own schema.
func (s *side) fits(typ *model.Type) (err error) {
	s.checkFields(typ, func(key string, found error) {
		if found != nil && err == nil {
			err = fmt.Errorf("the %s's %s: %w", sideNames[s.index], key, found)
		}
	})
	return err
}

func (s *side) hasTimes() bool { return s.Topic != "" || s.EventTime != "" }

var (
	errNoTimestamp = fault.Record(fault.InvalidValue, "the record has no Kafka timestamp; name a field under event_time")
	errNoTime      = errors.New("it is neither a time, its ISO 8601 spelling, nor a number of time_unit since the epoch")
)

// timeOf returns a record's event time, or never if it has none.
func (s *side) timeOf(in *expr.Input) (int64, error) {
	switch {
	case !s.hasTimes():
		return never, nil
	case s.eventTime == nil && in.Record.HasTimestamp():
		return in.Record.Timestamp, nil
	case s.eventTime == nil:
		return never, errNoTimestamp
	}
	value, err := s.evaluator.Scalar(s.eventTime, in)
	if err == nil {
		if micros, ok := microsOf(value, s.TimeUnit); ok && micros >= model.MinMicros && micros <= model.MaxMicros {
			millis, _ := model.FloorDiv(micros, 1000)
			return millis, nil
		}
		err = errNoTime
		if value.Kind == model.Null {
			err = errors.New("it is null")
		}
	}
	return never, fault.Record(fault.InvalidValue, "event_time %s: %v", s.EventTime, err)
}

// scales turn a unit into microseconds, as powers of ten.
var scales = map[string]int{"s": 6, "ms": 3, "us": 0, "ns": -3}

func microsOf(value expr.Scalar, unit string) (int64, bool) {
	number := decimal.FromInt(value.Int)
	switch value.Kind {
	case model.Timestamp:
		return value.Int, true
	case model.Int:
	case model.String, model.Decimal:
		if micros, kind := timetext.Parse([]byte(value.Text)); kind != model.Null {
			return micros, kind != model.Time
		}
		var ok bool
		if number, ok = decimal.Parse([]byte(value.Text)); !ok {
			return 0, false
		}
	default:
		return 0, false
	}
	scale, stated := scales[unit]
	if !stated {
		// The unit is guessed from the size, since only one unit puts a given number between the years 1973 and 5138.
		scale = 6 - 3*min(max(number.WholeDigits()-9, 0)/3, 3)
	}
	return number.Scaled(scale, true)
}
