package connect

import (
	"encoding/base64"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/decimal"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// maxPlainScale is where a decimal's text takes an exponent, so that a short
// value with a large scale is not written out in zeros.
const maxPlainScale = 38

var errMuchText = fault.Record(fault.OverLimit, "the record's decimals come to more than %d MiB of text", tape.MaxRecordBytes>>20)

// Decimal is a decimal held as the bytes of its unscaled value. A precision of zero is undeclared.
func Decimal(precision, scale int) *Logical {
	typ := model.Scalar(model.Decimal)
	if precision > 0 {
		// Databases allow a negative scale, and one above the precision.
		typ.Scale = max(0, scale)
		typ.Precision = max(0, precision-scale) + typ.Scale
	}
	return &Logical{Type: typ, Convert: func(t *tape.Tape, cell tape.Cell) (tape.Cell, error) {
		if cell.Kind == model.Number {
			cell.Kind = model.Decimal
			return cell, nil
		}
		return Unscaled(t, t.Bytes(cell), int64(scale))
	}}
}

// variableScaleDecimal returns nil for a namesake that lacks the two fields.
func variableScaleDecimal(record *model.Type) *Logical {
	find := func(name string, kind model.Kind) int {
		return slices.IndexFunc(record.Fields, func(f *model.Field) bool { return f.Name == name && f.Type.Kind == kind && !f.Repeated })
	}
	scaleAt := find("scale", model.Int)
	valueAt := find("value", model.Bytes)
	if len(record.Fields) != 2 || scaleAt < 0 || valueAt < 0 {
		return nil
	}
	return &Logical{Type: model.Scalar(model.Decimal), Convert: func(t *tape.Tape, cell tape.Cell) (tape.Cell, error) {
		scale := t.Field(cell, scaleAt)
		value := t.Field(cell, valueAt)
		if scale.Kind != model.Int || value.Kind != model.Bytes {
			return t.Keep(model.String, t.AppendJSON(t.Scratch(), cell, record, tape.MaxRecordBytes)), nil
		}
		return Unscaled(t, t.Bytes(value), scale.Int())
	}}
}

// Unscaled returns the cell for a big-endian two's-complement integer times 10^-scale.
// One that is too long to spell in digits becomes a String that has both parts.
func Unscaled(t *tape.Tape, bigEndian []byte, scale int64) (tape.Cell, error) {
	plainScale := scale
	if scale > maxPlainScale || scale < -maxPlainScale {
		plainScale = 0
	}
	kind := model.Decimal
	text, ok := decimal.AppendUnscaled(t.Scratch(), bigEndian, int(plainScale))
	switch {
	case !ok || scale != int64(int32(scale)):
		kind = model.String
		text = strconv.AppendInt(append(t.Scratch(), `{"scale":`...), scale, 10)
		text = base64.StdEncoding.AppendEncode(append(text, `,"value":"`...), bigEndian)
		text = append(text, `"}`...)
	case scale != plainScale:
		text = strconv.AppendInt(append(text, 'e'), -scale, 10)
	}
	if len(text) > tape.MaxRecordBytes {
		return tape.Cell{}, errMuchText
	}
	return t.Keep(kind, text), nil
}
