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
	return t.Keep(model.JSON, appendStruct(t.Scratch(), t, frame, true)), nil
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
