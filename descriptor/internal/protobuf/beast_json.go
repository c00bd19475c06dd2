package protobuf

import (
	"bytes"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// toJavaJSON spells a Struct as Java's JsonFormat does. In a STRING column the spelling is the value.
func toJavaJSON(t *tape.Tape, frame int) (tape.Cell, error) {
	return t.Keep(model.JSON, appendJavaStruct(t.Scratch(), t, frame)), nil
}

func appendJavaStruct(dst []byte, t *tape.Tape, frame int) []byte {
	dst = append(dst, '{')
	for at := t.Cells[frame].First(); at != 0; at = t.Cells[at].Next() {
		entry := t.Cells[at].Frame()
		dst = append(appendJavaString(dst, t.Bytes(t.Cells[entry])), ':')
		dst = appendJavaValue(dst, t, t.Cells[entry+1])
		if t.Cells[at].Next() != 0 {
			dst = append(dst, ',')
		}
	}
	return append(dst, '}')
}

func appendJavaValue(dst []byte, t *tape.Tape, value tape.Cell) []byte {
	for member := numberValue; member <= listValue && value.Kind != model.Null; member++ {
		switch cell := t.Cells[value.Frame()+member]; {
		case cell.Kind == model.Null:
		case member == structValue:
			return appendJavaStruct(dst, t, cell.Frame())
		case member == listValue:
			dst = append(dst, '[')
			for at := t.Cells[cell.Frame()].First(); at != 0; at = t.Cells[at].Next() {
				dst = appendJavaValue(dst, t, t.Cells[at])
				if t.Cells[at].Next() != 0 {
					dst = append(dst, ',')
				}
			}
			return append(dst, ']')
		case cell.Kind == model.String:
			return appendJavaString(dst, t.Bytes(cell))
		case cell.Kind == model.Float && !math.IsNaN(cell.Float()) && !math.IsInf(cell.Float(), 0):
			return appendJavaDouble(dst, cell.Float())
		default:
			return t.AppendJSON(dst, cell, nil, 0)
		}
	}
	return append(dst, "null"...)
}

// appendJavaDouble gives 1.0, and 1.0E7 outside the range from 0.001 up to that.
func appendJavaDouble(dst []byte, f float64) []byte {
	format := byte('f')
	if abs := math.Abs(f); abs != 0 && (abs < 1e-3 || abs >= 1e7) {
		format = 'e'
	}
	var buffer [32]byte
	digits, exponent, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], f, format, -1, 64), []byte("e"))
	dst = append(dst, digits...)
	if bytes.IndexByte(digits, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	if format == 'f' {
		return dst
	}
	dst = append(dst, 'E')
	if exponent[0] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimPrefix(exponent[1:], []byte("0"))...)
}

var shortEscapes = [...]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// appendJavaString escapes as Gson does, which includes what HTML would read.
func appendJavaString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case int(r) < len(shortEscapes) && shortEscapes[r] != 0:
			dst = append(dst, '\\', shortEscapes[r])
		case r < ' ', r == '<', r == '>', r == '&', r == '=', r == '\'', r == '\u2028', r == '\u2029':
			dst = append(dst, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return append(dst, '"')
}
