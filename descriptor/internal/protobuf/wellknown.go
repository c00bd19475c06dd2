package protobuf

import (
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/decimal"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

const dateTimeName = "google.type.DateTime"

var (
	errBadTimestamp = fault.Record(fault.InvalidValue, "the timestamp is outside the years 1 to 9999, or its nanos are out of range")
	errBadDate      = fault.Record(fault.InvalidValue, "the date is partial or does not exist")
	errBadClock     = fault.Record(fault.InvalidValue, "the time of day is outside 00:00:00 to 23:59:59")
	errBadDecimal   = fault.Record(fault.InvalidValue, "the decimal is malformed, or has more digits than any column holds")
)

// wellKnown is a message that stands for a scalar.
type wellKnown struct {
	// signature lists the fields that convert relies on, so that another message of the same name stays a record.
	signature string
	kind      model.Kind
	convert   func(t *tape.Tape, m *message, frame int) (tape.Cell, error)
}

var wellKnowns = map[protoreflect.FullName]*wellKnown{
	"google.protobuf.Timestamp":   {"1:int64 2:int32", model.Timestamp, toTimestamp},
	"google.protobuf.DoubleValue": {"1:double", model.Float, unwrap},
	"google.protobuf.FloatValue":  {"1:float", model.Float, unwrap},
	"google.protobuf.Int64Value":  {"1:int64", model.Int, unwrap},
	"google.protobuf.UInt64Value": {"1:uint64", model.Uint, unwrap},
	"google.protobuf.Int32Value":  {"1:int32", model.Int, unwrap},
	"google.protobuf.UInt32Value": {"1:uint32", model.Int, unwrap},
	"google.protobuf.BoolValue":   {"1:bool", model.Bool, unwrap},
	"google.protobuf.StringValue": {"1:string", model.String, unwrap},
	"google.protobuf.BytesValue":  {"1:bytes", model.Bytes, unwrap},
	"google.protobuf.Struct":      {"1:map<string,google.protobuf.Value>", model.JSON, jsonBy(appendStruct)},
	"google.protobuf.ListValue":   {"1:[]google.protobuf.Value", model.JSON, jsonBy(appendListValue)},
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
		signature = append(signature, strconv.Itoa(int(fd.Number()))+":"+signatureOf(fd))
	}
	if strings.Join(signature, " ") != known.signature {
		return nil
	}
	return known
}

func signatureOf(fd protoreflect.FieldDescriptor) string {
	name := fd.Kind().String()
	switch {
	case fd.IsMap():
		return "map<" + signatureOf(fd.MapKey()) + "," + signatureOf(fd.MapValue()) + ">"
	case fd.Message() != nil:
		name = string(fd.Message().FullName())
	case fd.HasPresence():
		name = "?" + name
	}
	if fd.IsList() {
		return "[]" + name
	}
	return name
}

func unwrap(t *tape.Tape, _ *message, frame int) (tape.Cell, error) { return t.Cells[frame], nil }

func toTimestamp(t *tape.Tape, _ *message, frame int) (tape.Cell, error) {
	seconds := t.Cells[frame].Int()
	nanos := t.Cells[frame+1].Int()
	if seconds < model.MinMicros/model.MicrosPerSecond || seconds > model.MaxMicros/model.MicrosPerSecond || uint64(nanos) > 999_999_999 {
		return tape.Cell{}, errBadTimestamp
	}
	return tape.Signed(model.Timestamp, seconds*model.MicrosPerSecond+nanos/1000), nil
}

func toDate(t *tape.Tape, _ *message, frame int) (tape.Cell, error) {
	c := t.Cells[frame:]
	day, ok := model.CivilDay(c[0].Int(), c[1].Int(), c[2].Int())
	if !ok {
		return tape.Cell{}, errBadDate
	}
	return tape.Signed(model.Date, day), nil
}

func toTime(t *tape.Tape, _ *message, frame int) (tape.Cell, error) {
	c := t.Cells[frame:]
	micros, ok := model.ClockMicros(c[0].Int(), c[1].Int(), c[2].Int(), c[3].Int())
	if !ok {
		return tape.Cell{}, errBadClock
	}
	return tape.Signed(model.Time, micros), nil
}

// toDateTime gives the wall clock. The zone has been collected as unmapped.
func toDateTime(t *tape.Tape, m *message, frame int) (tape.Cell, error) {
	day, err := toDate(t, m, frame)
	if err != nil {
		return tape.Cell{}, err
	}
	clock, err := toTime(t, m, frame+3)
	return tape.Signed(model.DateTime, day.Int()*model.MicrosPerDay+clock.Int()), err
}

func fromDecimalText(t *tape.Tape, _ *message, frame int) (tape.Cell, error) {
	cell := t.Cells[frame]
	if cell.Size() == 0 {
		return t.Keep(model.Decimal, append(t.Scratch(), '0')), nil // as the type defines it
	}
	if _, ok := decimal.Parse(t.Bytes(cell)); !ok {
		return tape.Cell{}, errBadDecimal
	}
	cell.Kind = model.Decimal
	return cell, nil
}

func fromUnscaled(t *tape.Tape, _ *message, frame int) (tape.Cell, error) {
	text, ok := decimal.AppendUnscaled(t.Scratch(), t.Bytes(t.Cells[frame]), int(t.Cells[frame+2].Int()))
	if !ok {
		return tape.Cell{}, errBadDecimal
	}
	return t.Keep(model.Decimal, text), nil
}
