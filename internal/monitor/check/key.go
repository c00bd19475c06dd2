package check

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/record/timetext"
)

// A key is encoded part by part. Each part is a tag and, unless it is null, a length and a text that is the same
// for equal values. So no key is a prefix of another, and different keys never collide.
const (
	nullPart = iota
	textPart
	digestPart

	// maxPartBytes is the longest spelling that is kept, and shown, whole.
	maxPartBytes = 2 << 10
	// maxPlainDigits is how many zeros a number is written out with.
	maxPlainDigits = 100
)

// keyWriter encodes keys.
type keyWriter struct {
	// readsText makes text equal to the time or boolean that it spells, and lets a part be one of numbers.
	// It is off when both sides have the same typed format.
	readsText bool
	spelling  []byte
	// ofNumbers marks the parts in which either side has had a number. Only there is the text 1.10 equal to 1.1.
	ofNumbers []bool
	// hasSpelled marks the parts in which text that spells a number was kept as text.
	hasSpelled []bool
}

func (w *keyWriter) appendPart(dst []byte, part int, value expr.Scalar) []byte {
	if value.Kind == model.Null {
		return append(dst, nullPart)
	}
	switch {
	case value.Kind != model.String || !w.readsText:
	case !w.ofNumbers[part] && isNumber(value.Text):
		w.hasSpelled[part] = true
	default:
		value = spelledBy(value)
	}
	w.spelling = appendSpelling(w.spelling[:0], value)
	if len(w.spelling) > maxPartBytes {
		digest := sha256.Sum256(w.spelling)
		return append(append(dst, digestPart), digest[:]...)
	}
	return append(binary.AppendUvarint(append(dst, textPart), uint64(len(w.spelling))), w.spelling...)
}

// appendAgain appends an encoded key as it would be encoded now.
func (w *keyWriter) appendAgain(dst, key []byte) []byte {
	for part := 0; len(key) > 0; part++ {
		size := 1
		var text []byte
		switch key[0] {
		case digestPart:
			size += sha256.Size
		case textPart:
			length, width := binary.Uvarint(key[1:])
			size += width + int(length)
			text = key[1+width : size]
		}
		if w.ofNumbers[part] && isNumber(string(text)) {
			dst = w.appendPart(dst, part, expr.Scalar{Kind: model.Decimal, Text: string(text)})
		} else {
			dst = append(dst, key[:size]...)
		}
		key = key[size:]
	}
	return dst
}

func spelledBy(text expr.Scalar) expr.Scalar {
	switch {
	case isNumber(text.Text):
		return expr.Scalar{Kind: model.Decimal, Text: text.Text}
	case strings.EqualFold(text.Text, "true"):
		return expr.Scalar{Kind: model.Bool, Int: 1}
	case strings.EqualFold(text.Text, "false"):
		return expr.Scalar{Kind: model.Bool}
	}
	switch micros, kind := timetext.Parse([]byte(text.Text)); kind {
	case model.Null:
		return text
	case model.Time:
		return expr.Scalar{Kind: model.Time, Int: micros}
	default:
		return expr.Scalar{Kind: model.Timestamp, Int: micros}
	}
}

func appendSpelling(dst []byte, value expr.Scalar) []byte {
	switch value.Kind {
	case model.Bool:
		return strconv.AppendBool(dst, value.Int != 0)
	case model.Int:
		return strconv.AppendInt(dst, value.Int, 10)
	case model.Decimal:
		return appendNumber(dst, value.Text)
	case model.Timestamp:
		return time.UnixMicro(value.Int).UTC().AppendFormat(dst, time.RFC3339Nano)
	case model.Time:
		return append(dst, (time.Duration(value.Int) * time.Microsecond).String()...)
	default:
		return append(dst, value.Text...)
	}
}

// appendShown appends a key's part as JSON, for people.
func appendShown(dst []byte, value expr.Scalar) []byte {
	text := value.Text
	switch isLong := len(text) > maxPartBytes; {
	case value.Kind == model.Null:
		return append(dst, "null"...)
	case value.Kind == model.Bool, value.Kind == model.Int, value.Kind == model.Decimal && !isLong:
		return appendSpelling(dst, value)
	case value.Kind == model.Timestamp, value.Kind == model.Time:
		return append(appendSpelling(append(dst, '"'), value), '"')
	case !utf8.ValidString(text):
		text = base64.StdEncoding.EncodeToString([]byte(text))
	}
	if len(text) > maxPartBytes {
		text = strings.ToValidUTF8(text[:maxPartBytes], "") + "…"
	}
	return tape.AppendQuoted(dst, text)
}

// isNumber reports whether text is a number as a program would print it. It
// refuses 007 and 12e45, which are more likely to be ids.
func isNumber(text string) bool {
	digits := func() bool {
		before := len(text)
		for text != "" && text[0]-'0' <= 9 {
			text = text[1:]
		}
		return len(text) < before
	}
	text = strings.TrimPrefix(text, "-")
	if len(text) > 1 && text[0] == '0' && text[1] != '.' || !digits() {
		return false
	}
	var hasPoint bool
	if text, hasPoint = strings.CutPrefix(text, "."); hasPoint && !digits() {
		return false
	}
	if len(text) < 2 || text[0]|0x20 != 'e' {
		return text == ""
	}
	hasSign := text[1] == '+' || text[1] == '-'
	text = text[1:]
	if hasSign {
		text = text[1:]
	}
	return (hasSign || hasPoint) && digits() && text == ""
}

// appendNumber appends a decimal number in its canonical form, with no exponent and no needless zeros.
func appendNumber(dst []byte, text string) []byte {
	mantissa := text
	exponent := 0
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		parsed, err := strconv.ParseInt(text[at+1:], 10, 32)
		if err != nil {
			return append(dst, text...)
		}
		mantissa = text[:at]
		exponent = int(parsed)
	}
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return append(dst, '0')
	}
	if negative {
		dst = append(dst, '-')
	}
	exponent += len(padded) - len(digits) - len(fraction)
	switch point := len(digits) + exponent; {
	case exponent > maxPlainDigits || point < -maxPlainDigits:
		return strconv.AppendInt(append(append(dst, digits...), 'e'), int64(exponent), 10)
	case exponent >= 0:
		return append(append(dst, digits...), strings.Repeat("0", exponent)...)
	case point > 0:
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	default:
		return append(append(append(dst, "0."...), strings.Repeat("0", -point)...), digits...)
	}
}
