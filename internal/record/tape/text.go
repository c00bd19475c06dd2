package tape

import (
	"encoding/base64"
	"math"
	"strconv"
	"time"

	"github.com/weir/weir/internal/record/model"
)

// AppendText appends a scalar as people write it: bytes in base64, times in ISO 8601.
func (t *Tape) AppendText(dst []byte, c Cell) []byte {
	switch c.Kind {
	case model.Bool:
		return strconv.AppendBool(dst, c.Word != 0)
	case model.Int:
		return strconv.AppendInt(dst, c.Int(), 10)
	case model.Uint:
		return strconv.AppendUint(dst, c.Word, 10)
	case model.Float:
		return appendFloat(dst, c.Float(), 64)
	case model.Timestamp:
		return time.UnixMicro(c.Int()).UTC().AppendFormat(dst, time.RFC3339Nano)
	case model.DateTime:
		return time.UnixMicro(c.Int()).UTC().AppendFormat(dst, "2006-01-02T15:04:05.999999")
	case model.Date:
		return time.Unix(c.Int()*86_400, 0).UTC().AppendFormat(dst, time.DateOnly)
	case model.Time:
		return time.UnixMicro(c.Int()).UTC().AppendFormat(dst, "15:04:05.999999")
	case model.Bytes:
		return base64.StdEncoding.AppendEncode(dst, t.Bytes(c))
	default:
		return append(dst, t.Bytes(c)...)
	}
}

// AppendTextOf is AppendText for a value whose type is known, so that a 32-bit float has its own shortest spelling.
func (t *Tape) AppendTextOf(dst []byte, c Cell, typ *model.Type) []byte {
	if c.Kind == model.Float && typ != nil && typ.Is32Bit {
		return appendFloat(dst, c.Float(), 32)
	}
	return t.AppendText(dst, c)
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	switch abs := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case abs != 0 && (abs < 1e-6 || abs >= 1e15):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
}

// AppendJSON appends a value of the given type as JSON. Fields keep their
// schema's names, null fields and empty lists are left out, and maps are objects.
// What BigQuery's JSON would not keep exactly as a number is a string: decimals, numbers
// with too many digits, NaN and the infinities. It stops early once dst is longer than limit.
func (t *Tape) AppendJSON(dst []byte, c Cell, typ *model.Type, limit int) []byte {
	switch c.Kind {
	case model.Null:
		return append(dst, "null"...)
	case model.Bool, model.Int, model.Uint:
		return t.AppendText(dst, c)
	case model.Number, model.JSON:
		return AppendExactJSON(dst, t.Bytes(c))
	case model.Float:
		if f := c.Float(); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return t.AppendTextOf(dst, c, typ)
		}
	case model.Record:
		return t.appendObject(dst, t.Frame(c), typ, limit)
	case model.List:
		return t.appendList(dst, c, typ, limit)
	}
	return t.appendString(dst, c)
}

func (t *Tape) appendString(dst []byte, c Cell) []byte {
	if c.Kind == model.String {
		return AppendQuoted(dst, t.Bytes(c))
	}
	return append(t.AppendText(append(dst, '"'), c), '"')
}

func (t *Tape) appendObject(dst []byte, frame int, typ *model.Type, limit int) []byte {
	dst = append(dst, '{')
	opened := len(dst)
	for i, field := range typ.Fields {
		cell := t.Cells[frame+i]
		if cell.Kind == model.Null {
			continue
		}
		if len(dst) > opened {
			dst = append(dst, ',')
		}
		dst = append(AppendQuoted(dst, field.Name), ':')
		dst = t.AppendJSON(dst, cell, field.Type, limit)
	}
	return append(dst, '}')
}

func (t *Tape) appendList(dst []byte, list Cell, typ *model.Type, limit int) []byte {
	brackets := "[]"
	if typ.MapEntry {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for at := list.First(); at != 0 && len(dst) <= limit; at = t.Cells[at].Next() {
		if at != list.First() {
			dst = append(dst, ',')
		}
		element := t.Cells[at]
		if !typ.MapEntry {
			dst = t.AppendJSON(dst, element, typ, limit)
			continue
		}
		dst = append(t.appendString(dst, t.Field(element, 0)), ':')
		dst = t.AppendJSON(dst, t.Field(element, 1), typ.Fields[1].Type, limit)
	}
	return append(dst, brackets[1])
}

// AppendQuoted appends valid UTF-8 as a JSON string. jsontext.AppendQuote would validate the text again, which is slower,
// and it spells control characters differently, which would change the group keys in stored profiles.
func AppendQuoted[Text string | []byte](dst []byte, text Text) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	plain := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(dst, text[plain:i]...)
		plain = i + 1
		if c >= ' ' {
			dst = append(dst, '\\', c)
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, text[plain:]...), '"')
}
