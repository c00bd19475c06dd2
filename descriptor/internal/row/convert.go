package row

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// errMisfit says that a value cannot go into its column unchanged.
var errMisfit = errors.New("the value does not fit its column")

// appendValue appends one value with its tag, converting it when that is exact.
func (w *Writer) appendValue(dst []byte, s *step, cell tape.Cell) ([]byte, error) {
	dst = appendVarint(dst, uint64(s.tag))
	var word int64
	var ok bool
	switch s.column.Type {
	case layout.Record:
		return dst, errMisfit // a record itself never comes this way
	case layout.Float64:
		value, ok := w.toFloat(cell)
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(value)), misfitUnless(ok)
	case layout.Bool:
		word, ok = w.toBool(cell, s.field.Type)
	case layout.Int64:
		word, ok = w.toInt(cell, s.field.Type)
	case layout.Timestamp:
		word, ok = w.toMicros(cell)
	case layout.DateTime:
		word, ok = w.toMicros(cell)
		word = packDateTime(word)
	case layout.Date:
		word, ok = w.toDay(cell)
	case layout.Time:
		word, ok = w.toClock(cell)
		word = packTime(word)
	default:
		dst, body := openLength(dst)
		dst, ok = w.appendBody(dst, s, cell)
		return closeLength(dst, body), misfitUnless(ok)
	}
	return appendVarint(dst, uint64(word)), misfitUnless(ok)
}

func misfitUnless(ok bool) error {
	if ok {
		return nil
	}
	return errMisfit
}

// appendBody appends a value for a column that travels as bytes.
func (w *Writer) appendBody(dst []byte, s *step, cell tape.Cell) ([]byte, bool) {
	t := w.tape
	switch s.column.Type {
	case layout.Numeric, layout.BigNumeric:
		return w.appendDecimal(dst, cell, s.column)
	case layout.JSON:
		return w.appendJSON(dst, s, cell)
	case layout.Bytes:
		if cell.Kind == model.String && w.plan.textIsJSON {
			decoded, err := base64.StdEncoding.AppendDecode(dst, t.Bytes(cell))
			return decoded, err == nil
		}
		if cell.Kind != model.Bytes && cell.Kind != model.String {
			return dst, false
		}
		return append(dst, t.Bytes(cell)...), true
	}
	switch cell.Kind {
	case model.Bytes:
		return append(dst, t.Bytes(cell)...), utf8.Valid(t.Bytes(cell))
	case model.Record, model.List, model.JSON:
		if w.plan.policy.Schemaless && s.column.Type == layout.String {
			return dst, false // a query on a STRING column does not expect an object
		}
		return t.AppendJSON(dst, cell, s.field.Type, w.limit), true
	default:
		return t.AppendText(dst, cell), true
	}
}

func (w *Writer) appendJSON(dst []byte, s *step, cell tape.Cell) ([]byte, bool) {
	if cell.Kind == model.String && !w.plan.textIsJSON {
		// A string field that carries an object or array is stored as that.
		text := bytes.TrimSpace(w.tape.Bytes(cell))
		if len(text) > 0 && (text[0] == '{' || text[0] == '[') && jsontext.Value(text).IsValid() {
			return append(dst, text...), true
		}
	}
	return w.tape.AppendJSON(dst, cell, s.field.Type, w.limit), true
}

func (w *Writer) toBool(cell tape.Cell, typ *model.Type) (int64, bool) {
	switch cell.Kind {
	case model.Bool, model.Int:
		return cell.Int(), cell.Word <= 1 && (cell.Kind == model.Bool || !w.plan.policy.Schemaless)
	case model.Record:
		return 1, len(typ.Fields) == 0 && !w.plan.policy.Schemaless
	case model.String:
		text := w.tape.Bytes(cell)
		if bytes.EqualFold(text, []byte("true")) {
			return 1, true
		}
		return 0, bytes.EqualFold(text, []byte("false"))
	default:
		return 0, false
	}
}

// explainMisfit names the kinds involved, and never the value.
func (w *Writer) explainMisfit(s *step, cell tape.Cell) error {
	err := fault.Record(fault.InvalidValue, "this %s cannot be stored exactly in a column of type %s", cell.Kind, s.column.Describe())
	isTime := s.column.Type == layout.Timestamp || s.column.Type == layout.DateTime
	if isTime && w.plan.policy.TimeUnit == "" && (cell.Kind == model.Int || cell.Kind == model.Number) {
		err.Remedy = "say what the numbers count with columns.time_unit"
	}
	return err
}
