package row

import (
	"bytes"
	"math"
	"strconv"
	"unsafe"

	"github.com/weir/weir/internal/record/decimal"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// floatDigits is the most that a program prints for a float64. Text with more is no float.
const floatDigits = 17

// toDecimal reads any number by way of its text, so that none passes through a float.
func (w *Writer) toDecimal(cell tape.Cell, typ *model.Type) (decimal.Value, bool) {
	switch cell.Kind {
	case model.Decimal, model.Number, model.String:
		value, ok := decimal.Parse(w.tape.Bytes(cell))
		return value, ok && !w.isCode(cell)
	case model.Int:
		return decimal.FromInt(cell.Int()), true
	case model.Uint:
		return decimal.FromUint(cell.Word), true
	case model.Float:
		w.text = w.tape.AppendTextOf(w.text[:0], cell, typ)
		return decimal.Parse(w.text)
	default:
		return decimal.Value{}, false
	}
}

// isCode reports digits that a number would not preserve, such as a postcode, a phone number or base64. An
// inferred column is no reason to read them as a number.
func (w *Writer) isCode(cell tape.Cell) bool {
	if cell.Kind != model.String || !w.plan.policy.Schemaless {
		return false
	}
	text := w.tape.Bytes(cell)
	hasPrefix := len(text) > 1 && (text[0] == '+' || text[0] == '0') && text[1]-'0' <= 9
	return hasPrefix || mayBeBase64(text) && w.Producer != nil && w.Producer.SendsBase64()
}

// mayBeBase64 reports whether a number's text is base64 too, as 1234 and 12e3 are.
func mayBeBase64(number []byte) bool {
	return len(number)%4 == 0 && !bytes.ContainsAny(number, ".-")
}

func (w *Writer) toInt(cell tape.Cell, typ *model.Type) (int64, bool) {
	switch cell.Kind {
	case model.Int:
		return cell.Int(), true
	case model.Bool:
		return cell.Int(), !w.plan.policy.Schemaless
	case model.Float:
		f := cell.Float()
		return int64(f), f == math.Trunc(f) && f >= math.MinInt64 && f < -math.MinInt64
	case model.String:
		if number, isSymbol := typ.Symbols[string(w.tape.Bytes(cell))]; isSymbol {
			return int64(number), true
		}
	}
	value, ok := w.toDecimal(cell, typ)
	if !ok {
		return 0, false
	}
	return value.Int64()
}

func (w *Writer) toFloat(cell tape.Cell) (float64, bool) {
	switch cell.Kind {
	case model.Float:
		return cell.Float(), true
	case model.Int:
		f := float64(cell.Int())
		return f, f < -math.MinInt64 && int64(f) == cell.Int()
	case model.Uint:
		f := float64(cell.Word)
		return f, f < math.MaxUint64 && uint64(f) == cell.Word
	case model.Decimal, model.Number, model.String:
		f, ok := w.parseFloat(w.tape.Bytes(cell), cell.Kind)
		return f, ok && (math.IsInf(f, 0) || !w.isCode(cell))
	default:
		return 0, false
	}
}

// parseFloat accepts text that the float gives back, and a fraction as a program prints floats.
func (w *Writer) parseFloat(text []byte, kind model.Kind) (float64, bool) {
	if kind == model.Number {
		if f, isShort := decimal.ShortFloat(text); isShort && f != 0 {
			return f, true
		}
	}
	f, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), 64)
	const alwaysRoundTrips = 15
	if err == nil && kind == model.Number && len(text) <= alwaysRoundTrips && math.Abs(f) > 1e-300 {
		return f, true
	}
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return f, err == nil
	}
	given, ok := decimal.Parse(text)
	if !ok || (f == 0) != (given.Digits() == 0) {
		return 0, false
	}
	isWhole := !bytes.ContainsAny(text, ".eE")
	if !isWhole && kind != model.Decimal && given.Digits() <= floatDigits {
		return f, true
	}
	w.text = strconv.AppendFloat(w.text[:0], f, 'e', -1, 64)
	shortest, _ := decimal.Parse(w.text)
	return f, shortest == given
}

func (w *Writer) appendDecimal(dst []byte, s *step, cell tape.Cell) ([]byte, bool) {
	column := s.column
	if cell.Kind == model.Decimal && column.Type == layout.Numeric && column.Precision == 0 {
		if grown, isAmount := decimal.AppendAmount(dst, w.tape.Bytes(cell)); isAmount {
			return grown, true
		}
	}
	value, ok := w.toDecimal(cell, s.field.Type)
	// BigQuery would round to a declared scale without a word.
	if !ok || (column.Precision > 0 && (value.Decimals() > column.Scale || value.WholeDigits() > column.Precision-column.Scale)) {
		return dst, false
	}
	if column.Type == layout.BigNumeric {
		return value.AppendFixed(dst, layout.BigNumericScale)
	}
	if value.WholeDigits() > layout.NumericWholeDigits {
		return dst, false
	}
	return value.AppendFixed(dst, layout.NumericScale)
}
