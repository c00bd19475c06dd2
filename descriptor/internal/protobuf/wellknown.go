package protobuf

import (
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/descriptor/internal/connect"
	"github.com/weir/weir/internal/record/decimal"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/record/timetext"
)

const (
	dateTimeName   = "google.type.DateTime"
	floatValueName = "google.protobuf.FloatValue"
	maxNanos       = 999_999_999
)

// wellKnown is a message that stands for a scalar. One whose fields make no value of its kind becomes a String.
type wellKnown struct {
	// signature lists the fields that convert relies on, so that another message of the same name stays a record.
	signature string
	kind      model.Kind
	convert   func(t *tape.Tape, m *message, frame int) (tape.Cell, error)
}

var wellKnowns = map[protoreflect.FullName]*wellKnown{
	"google.protobuf.Timestamp":   {"1:int64 2:int32", model.Timestamp, toTimestamp},
	"google.protobuf.DoubleValue": {"1:double", model.Float, unwrap},
	floatValueName:                {"1:float", model.Float, unwrap},
	"google.protobuf.Int64Value":  {"1:int64", model.Int, unwrap},
	"google.protobuf.UInt64Value": {"1:uint64", model.Uint, unwrap},
	"google.protobuf.Int32Value":  {"1:int32", model.Int, unwrap},
	"google.protobuf.UInt32Value": {"1:uint32", model.Int, unwrap},
	"google.protobuf.BoolValue":   {"1:bool", model.Bool, unwrap},
	"google.protobuf.StringValue": {"1:string", model.String, unwrap},
	"google.protobuf.BytesValue":  {"1:bytes", model.Bytes, unwrap},
	"google.protobuf.Struct":      {"1:map<string, google.protobuf.Value>", model.JSON, jsonBy(appendStruct)},
	"google.protobuf.ListValue":   {"1:repeated google.protobuf.Value", model.JSON, jsonBy(appendListValue)},
	"google.protobuf.Value":       {"1:?enum 2:?double 3:?string 4:?bool 5:google.protobuf.Struct 6:google.protobuf.ListValue", model.JSON, jsonBy(appendValue)},
	"google.type.Date":            {"1:int32 2:int32 3:int32", model.Date, toDate},
	"google.type.TimeOfDay":       {"1:int32 2:int32 3:int32 4:int32", model.Time, toTime},
	dateTimeName:                  {"1:int32 2:int32 3:int32 4:int32 5:int32 6:int32 7:int32 8:google.protobuf.Duration 9:google.type.TimeZone", model.DateTime, toDateTime},
	"google.type.Decimal":         {"1:string", model.Decimal, fromDecimalText},
	"confluent.type.Decimal":      {"1:bytes 2:uint32 3:int32", model.Decimal, fromUnscaled},
}

func wellKnownOf(descriptor protoreflect.MessageDescriptor) *wellKnown {
	known := wellKnowns[descriptor.FullName()]
	if known == nil || descriptor.ParentFile().Syntax() != protoreflect.Proto3 {
		return nil
	}
	var signature []string
	for i := range descriptor.Fields().Len() {
		fd := descriptor.Fields().Get(i)
		name := typeName(fd)
		if fd.Message() == nil && fd.HasPresence() {
			name = "?" + fd.Kind().String()
		}
		signature = append(signature, strconv.Itoa(int(fd.Number()))+":"+name)
	}
	if strings.Join(signature, " ") != known.signature {
		return nil
	}
	return known
}

func unwrap(t *tape.Tape, _ *message, frame int) (tape.Cell, error) { return t.Cells[frame], nil }

func toTimestamp(t *tape.Tape, m *message, frame int) (tape.Cell, error) {
	seconds := t.Cells[frame].Int()
	nanos := t.Cells[frame+1].Int()
	if uint64(nanos) > maxNanos || seconds > timetext.MaxSeconds || seconds < -timetext.MaxSeconds {
		return asDeclared(t, m, frame), nil
	}
	return timestampCell(t, seconds, nanos/1000), nil
}

func timestampCell(t *tape.Tape, seconds, micros int64) tape.Cell {
	if seconds < model.MinMicros/model.MicrosPerSecond || seconds > model.MaxMicros/model.MicrosPerSecond {
		return t.Keep(model.String, timetext.AppendInstant(t.Scratch(), model.Timestamp, seconds, micros))
	}
	return tape.Signed(model.Timestamp, seconds*model.MicrosPerSecond+micros)
}

// asDeclared spells a message that has no natural spelling as a JSON object of its fields.
func asDeclared(t *tape.Tape, m *message, frame int) tape.Cell {
	return t.Keep(model.String, t.AppendJSON(t.Scratch(), tape.Signed(model.Record, int64(frame)), m.record, tape.MaxRecordBytes))
}

func toDate(t *tape.Tape, _ *message, frame int) (tape.Cell, error) {
	c := t.Cells[frame:]
	if day, ok := dayOf(c); ok {
		return tape.Signed(model.Date, day), nil
	}
	return t.Keep(model.String, appendDate(t.Scratch(), c)), nil
}

func toTime(t *tape.Tape, m *message, frame int) (tape.Cell, error) {
	c := t.Cells[frame:]
	if micros, ok := clockOf(c); ok {
		return tape.Signed(model.Time, micros), nil
	}
	if c[3].Word > maxNanos {
		return asDeclared(t, m, frame), nil
	}
	return t.Keep(model.String, appendClock(t.Scratch(), c)), nil
}

// toDateTime gives the wall clock. The zone has been collected as unmapped.
func toDateTime(t *tape.Tape, m *message, frame int) (tape.Cell, error) {
	date := t.Cells[frame:]
	clock := date[3:]
	day, isDay := dayOf(date)
	micros, isClock := clockOf(clock)
	switch {
	case isDay && isClock:
		return tape.Signed(model.DateTime, day*model.MicrosPerDay+micros), nil
	case clock[3].Word > maxNanos:
		return asDeclared(t, m, frame), nil
	default:
		return t.Keep(model.String, appendClock(append(appendDate(t.Scratch(), date), 'T'), clock)), nil
	}
}

// These four take the cells of a year, a month and a day, or of an hour, a minute, a second and nanos.

func dayOf(c []tape.Cell) (int64, bool) { return model.CivilDay(c[0].Int(), c[1].Int(), c[2].Int()) }

func clockOf(c []tape.Cell) (int64, bool) {
	return model.ClockMicros(c[0].Int(), c[1].Int(), c[2].Int(), c[3].Int())
}

func appendDate(dst []byte, c []tape.Cell) []byte {
	return timetext.AppendDate(dst, c[0].Int(), c[1].Int(), c[2].Int())
}

func appendClock(dst []byte, c []tape.Cell) []byte {
	return timetext.AppendClock(dst, c[0].Int(), c[1].Int(), c[2].Int(), c[3].Int()/1000)
}

func fromDecimalText(t *tape.Tape, _ *message, frame int) (tape.Cell, error) {
	cell := t.Cells[frame]
	if cell.Size() == 0 {
		return t.Keep(model.Decimal, append(t.Scratch(), '0')), nil // as the type defines it
	}
	if _, ok := decimal.Parse(t.Bytes(cell)); ok {
		cell.Kind = model.Decimal
	}
	return cell, nil
}

func fromUnscaled(t *tape.Tape, _ *message, frame int) (tape.Cell, error) {
	unscaled := t.Bytes(t.Cells[frame])
	scale := t.Cells[frame+2].Int()
	if text, ok := decimal.AppendUnscaled(t.Scratch(), unscaled, int(scale)); ok {
		return t.Keep(model.Decimal, text), nil
	}
	return connect.Unscaled(t, unscaled, scale)
}
