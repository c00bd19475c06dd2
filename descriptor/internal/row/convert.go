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
	"github.com/weir/weir/internal/record/protofield"
	"github.com/weir/weir/internal/record/tape"
)

// errMisfit says that a value cannot go into its column unchanged.
var errMisfit = errors.New("the value does not fit its column")

// unstorable is a misfit whose record is not bad: the value is what its schema promised, and only its column cannot hold it.
type unstorable struct{ error }

func (unstorable) Is(target error) bool { return target == errMisfit }

// appendValue appends one value with its tag, converting it when that is exact.
func (w *Writer) appendValue(dst []byte, s *step, cell tape.Cell) ([]byte, error) {
	dst = binary.AppendUvarint(dst, uint64(s.tag))
	if s.time != nil {
		var err error
		if cell, err = w.readTime(s, cell); err != nil {
			return dst, err
		}
	}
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
		word, ok = w.toMicros(cell, s.field.Type)
	case layout.DateTime:
		word, ok = w.toMicros(cell, s.field.Type)
		word = packDateTime(word)
	case layout.Date:
		word, ok = w.toDay(cell)
	case layout.Time:
		word, ok = w.toClock(cell)
		word = packTime(word)
	case layout.Geography:
		dst, body := protofield.OpenLength(dst)
		dst, err := w.appendGeography(dst, s, cell)
		return protofield.CloseLength(dst, body), err
	default:
		dst, body := protofield.OpenLength(dst)
		dst, ok = w.appendBody(dst, s, cell)
		return protofield.CloseLength(dst, body), misfitUnless(ok)
	}
	return binary.AppendUvarint(dst, uint64(word)), misfitUnless(ok)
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
		return w.appendDecimal(dst, s, cell)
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
		if cell.Kind != model.JSON {
			return t.AppendJSON(dst, cell, s.field.Type, w.limit), true
		}
	}
	return t.AppendTextOf(dst, cell, s.field.Type), true
}

func (w *Writer) appendJSON(dst []byte, s *step, cell tape.Cell) ([]byte, bool) {
	if cell.Kind == model.String {
		// A string field that carries an object or array is stored as that.
		text := bytes.TrimSpace(w.tape.Bytes(cell))
		if len(text) > 0 && (text[0] == '{' || text[0] == '[') && !w.meansString(s) && jsontext.Value(text).IsValid() {
			return tape.AppendExactJSON(dst, text), true
		}
	}
	return w.tape.AppendJSON(dst, cell, s.field.Type, w.limit), true
}

// meansString reports a field whose schema lets it be an object too, so that a string there is meant as a string.
// Naming the field under columns.types says otherwise.
func (w *Writer) meansString(s *step) bool {
	if s.field.Type.Kind != model.JSON || w.plan.policy.Schemaless {
		return false
	}
	w.text = appendFieldPath(w.text[:0], s)
	return w.plan.policy.Types[string(w.text)] != layout.JSON
}

func appendFieldPath(dst []byte, s *step) []byte {
	if s.parent != nil {
		dst = append(appendFieldPath(dst, s.parent), '.')
	}
	return append(dst, s.field.Name...)
}

// isOutOfRange says of a value that did not fit its column that it is a time or a decimal, as its schema promised, and
// only beyond what the column holds. Its record is not bad, so the value is left out of the row and rescued.
func isOutOfRange(s *step, cell tape.Cell, misfit error) bool {
	kind := s.field.Type.Kind
	_, isUnstorable := errors.AsType[unstorable](misfit)
	return isUnstorable || kind.HasRange() && (cell.Kind == model.String || cell.Kind == model.Decimal && kind == model.Decimal)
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
func (w *Writer) explainMisfit(s *step, cell tape.Cell, misfit error) error {
	err := fault.Record(fault.InvalidValue, "this %s cannot be stored exactly in a column of type %s", cell.Kind, s.column.Describe())
	kind := s.column.Type.Kind()
	hasUnit := w.plan.policy.TimeUnit != "" && (kind == model.Timestamp || kind == model.DateTime)
	path := string(appendFieldPath(nil, s))
	switch {
	case errors.Is(misfit, errNoOneInstant), errors.Is(misfit, errOtherSystem):
		err.Cause = misfit
	case kind < model.Timestamp || kind > model.Time:
	case s.time != nil:
		err.Remedy = "check the unit, format and zone of " + path + " under columns.types"
	case !hasUnit && (cell.Kind == model.Int || cell.Kind == model.Number):
		err.Remedy = layout.UnitRemedy(path, s.column.Type)
	}
	return err
}
