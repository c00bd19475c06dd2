package json

import (
	"encoding/base64"
	"math"
	"time"

	"github.com/weir/weir/descriptor/internal/connect"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/record/timetext"
)

// This file reads MongoDB's extended JSON, which wraps a value that JSON has no type for in an object, as in
// {"$numberLong": "7"}. It knows the canonical and relaxed forms, and the older strict one that Debezium writes by default.
// Each reader returns a null cell for anything else, which then stays the object that it is.

var dateMillis = connect.Count(model.Timestamp, time.Millisecond)

func (s *scanner) isExtended() bool { return s.learner != nil && s.learner.isExtended }

// extended reads the object that comes next if it stands for one value. Otherwise it reads nothing.
func (s *scanner) extended() (_ tape.Cell, found bool) {
	if !s.isExtended() {
		return tape.Cell{}, false
	}
	start := s.pos
	if s.punctuation("{") && s.punctuation(`"$`) {
		if cell := s.unwrapped(); cell.Kind != model.Null && s.punctuation("}") {
			return cell, true
		}
	}
	s.pos = start
	return tape.Cell{}, false
}

// unwrapped reads a wrapper's members, from after the first one's dollar sign.
func (s *scanner) unwrapped() tape.Cell {
	isNamed := func(rest string) bool { return s.take(rest) && s.punctuation(":") }
	switch {
	case isNamed(`oid"`), isNamed(`symbol"`), isNamed(`code"`):
		return s.optionalString()
	case isNamed(`numberLong"`), isNamed(`numberInt"`):
		return s.quotedNumber(model.Int)
	case isNamed(`numberDouble"`):
		return s.quotedNumber(model.Number)
	case isNamed(`numberDecimal"`):
		return s.quotedNumber(model.Decimal)
	case isNamed(`date"`):
		return s.date()
	case isNamed(`binary"`):
		return s.binary(s.twoStrings(`"$type"`, `"base64"`, `"subType"`))
	case isNamed(`regex"`), isNamed(`regularExpression"`):
		return s.regularExpression(s.twoStrings(`"$options"`, `"pattern"`, `"options"`))
	case isNamed(`timestamp"`):
		return s.logTimestamp()
	}
	return tape.Cell{}
}

// follows moves past an opening mark, a member's name and its colon, if they come next.
func (s *scanner) follows(mark, name string) bool {
	return s.punctuation(mark) && s.punctuation(name) && s.punctuation(":")
}

// optionalScalar reads a value of one kind.
func (s *scanner) optionalScalar(kind model.Kind) tape.Cell {
	c := s.peek()
	if (c == '"') != (kind == model.String) || c == '{' || c == '[' {
		return tape.Cell{}
	}
	cell, err := s.scalar(c)
	if err != nil || cell.Kind != kind {
		return tape.Cell{}
	}
	return cell
}

func (s *scanner) optionalString() tape.Cell { return s.optionalScalar(model.String) }

// quotedNumber reads a string that holds an Int, a Number or a Decimal. The last two may be NaN or infinite, and so a Float.
func (s *scanner) quotedNumber(kind model.Kind) tape.Cell {
	if !s.punctuation(`"`) || s.pos == len(s.text) {
		return tape.Cell{}
	}
	start := s.pos
	cell, err := s.number()
	end := s.pos
	switch {
	case err != nil, !s.take(`"`), kind == model.Int && cell.Kind != kind:
		return tape.Cell{}
	case kind == model.Int, cell.Kind == model.Float:
		return cell
	default:
		return tape.Span(kind, tape.InRecord, start, end)
	}
}

func (s *scanner) date() tape.Cell {
	var millis tape.Cell
	switch s.peek() {
	case '"':
		if micros, kind := timetext.Parse(s.tape.Bytes(s.optionalString())); kind == model.Timestamp {
			return tape.Signed(kind, micros)
		}
	case '{':
		if s.follows("{", `"$numberLong"`) {
			millis = s.quotedNumber(model.Int)
		}
		if !s.punctuation("}") {
			return tape.Cell{}
		}
	default:
		millis = s.optionalScalar(model.Int)
	}
	if millis.Kind == model.Null {
		return millis
	}
	cell, _ := dateMillis.Convert(s.tape, millis)
	return cell
}

// twoStrings reads a wrapper's two parts. In the strict form the second is a member beside the first, and in the others both are in an object.
func (s *scanner) twoStrings(beside, firstName, secondName string) (first, second tape.Cell) {
	if s.peek() == '"' {
		first = s.optionalString()
		if s.follows(",", beside) {
			second = s.optionalString()
		}
		return first, second
	}
	if s.follows("{", firstName) {
		first = s.optionalString()
	}
	if s.follows(",", secondName) {
		second = s.optionalString()
	}
	if !s.punctuation("}") {
		return tape.Cell{}, tape.Cell{}
	}
	return first, second
}

// binary gives bytes, or the text of a UUID.
func (s *scanner) binary(encoded, subtype tape.Cell) tape.Cell {
	t := s.tape
	decoded, err := base64.StdEncoding.AppendDecode(t.Scratch(), t.Bytes(encoded))
	if err != nil || encoded.Kind == model.Null || subtype.Kind == model.Null {
		return tape.Cell{}
	}
	cell := t.Keep(model.Bytes, decoded)
	const uuidBytes = 16
	if kind := string(t.Bytes(subtype)); kind != "04" && kind != "4" || cell.Size() != uuidBytes {
		return cell
	}
	return connect.UUID(t, cell)
}

// regularExpression gives text such as /^a/i.
func (s *scanner) regularExpression(pattern, options tape.Cell) tape.Cell {
	if pattern.Kind == model.Null || options.Kind == model.Null {
		return tape.Cell{}
	}
	t := s.tape
	text := append(append(t.Scratch(), '/'), t.Bytes(pattern)...)
	return t.Keep(model.String, append(append(text, '/'), t.Bytes(options)...))
}

// logTimestamp gives the number that BSON itself stores: seconds in the upper half, and a counter in the lower.
func (s *scanner) logTimestamp() tape.Cell {
	var seconds, counter tape.Cell
	if s.follows("{", `"t"`) {
		seconds = s.optionalScalar(model.Int)
	}
	if s.follows(",", `"i"`) {
		counter = s.optionalScalar(model.Int)
	}
	if !s.punctuation("}") || seconds.Kind == model.Null || counter.Kind == model.Null || seconds.Word > math.MaxInt32 || counter.Word > math.MaxUint32 {
		return tape.Cell{}
	}
	return tape.Signed(model.Int, seconds.Int()<<32|counter.Int())
}
