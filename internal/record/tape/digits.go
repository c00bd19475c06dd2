package tape

import (
	"bytes"
	"strconv"
	"unsafe"

	"github.com/weir/weir/internal/record/decimal"
)

const (
	// safeDigits is how many digits survive a float64, whatever they are.
	safeDigits = 15
	// floatDigits is the most that a program prints for a float64.
	floatDigits = 17
)

// AppendExactJSON appends valid JSON text, or an object's members, and puts quotes around each number that
// BigQuery would round or refuse. Its JSON type keeps only 64-bit integers and floats.
func AppendExactJSON(dst, text []byte) []byte {
	copiedTo := 0
	for pos := 0; pos < len(text); {
		start := pos
		c := text[pos]
		pos++
		switch {
		case c == '"':
			for ; pos < len(text) && text[pos] != '"'; pos++ {
				if text[pos] == '\\' {
					pos++
				}
			}
			pos++
		case c-'0' <= 9 || c == '-':
			hasExponent := false
			for ; pos < len(text) && isInNumber(text[pos]); pos++ {
				hasExponent = hasExponent || text[pos] > '9'
			}
			if (hasExponent || pos-start > safeDigits) && !survives(text[start:pos]) {
				dst = AppendQuoted(append(dst, text[copiedTo:start]...), text[start:pos])
				copiedTo = pos
			}
		}
	}
	return append(dst, text[copiedTo:]...)
}

func isInNumber(c byte) bool { return c-'0' <= 9 || c == '.' || c|0x20 == 'e' || c == '+' || c == '-' }

// survives reports whether a number is a 64-bit integer, or has the digits of a float64.
func survives(number []byte) bool {
	value, ok := decimal.Parse(number)
	if !bytes.ContainsAny(number, ".eE") {
		const maxUint64 = "18446744073709551615"
		_, isInt64 := value.Int64()
		isUint64 := number[0] != '-' && (len(number) < len(maxUint64) || len(number) == len(maxUint64) && string(number) <= maxUint64)
		return ok && isInt64 || isUint64
	}
	// ParseFloat allocates when it overflows.
	const mostWholeDigits = 309
	if !ok || value.Digits() > floatDigits || value.WholeDigits() > mostWholeDigits {
		return false
	}
	f, err := strconv.ParseFloat(unsafe.String(&number[0], len(number)), 64)
	// Most programs print a float's shortest spelling, and some print a fixed number of digits.
	return err == nil && (printsAs(f, -1, value) || printsAs(f, value.Digits()-1, value))
}

func printsAs(f float64, decimals int, want decimal.Value) bool {
	var space [32]byte
	printed, _ := decimal.Parse(strconv.AppendFloat(space[:0], f, 'e', decimals, 64))
	return printed == want
}
