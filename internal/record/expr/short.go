package expr

import (
	"math/bits"
	"slices"
	"strconv"

	"cel.dev/cel-go/common/operators"

	"github.com/weir/weir/internal/record/decimal"
)

// short is a decimal whose digits fit an int64, as nearly all amounts do. It is digits divided by ten to the power of decimals.
// Calculating with it takes a fraction of the time that apd does, which gets whatever this file declines.
type short struct {
	digits   int64
	decimals int
}

const shortDigits = 18

var powersOfTen = [shortDigits + 1]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

func isShort(digits int64) bool {
	return digits > -powersOfTen[shortDigits] && digits < powersOfTen[shortDigits]
}

func (v *value) toShort() (_ short, fits bool) {
	switch v.kind {
	case intKind:
		digits := int64(v.word)
		return short{digits: digits}, isShort(digits)
	case decimalKind:
		if v.small >= fromShort {
			return short{int64(v.word), int(v.small - fromShort)}, true
		}
		return parseShort(bytesOf(v.text))
	case floatKind:
		var spelling [32]byte
		return parseShort(strconv.AppendFloat(spelling[:0], v.float(), 'e', -1, 64))
	default:
		return short{}, false
	}
}

func parseShort(text []byte) (_ short, fits bool) {
	number, isNumber := decimal.Parse(text)
	if !isNumber || number.Decimals() > shortDigits || number.WholeDigits()+number.Decimals() > shortDigits {
		return short{}, false
	}
	digits, fits := number.Scaled(number.Decimals(), false)
	return short{digits, number.Decimals()}, fits
}

// product declines a result of more than shortDigits.
func product(x, y int64) (_ int64, fits bool) {
	high, low := bits.Mul64(uint64(max(x, -x)), uint64(max(y, -y)))
	return x * y, high == 0 && low < uint64(powersOfTen[shortDigits])
}

func (x short) calculate(operator string, y short) (result short, fits bool) {
	switch operator {
	case operators.Divide:
		// Dividing by a power of ten, as from cents, only moves the point.
		zeros := slices.Index(powersOfTen[:], y.digits)
		result = short{x.digits, x.decimals + zeros}
		return result, zeros >= 0 && y.decimals == 0 && result.decimals <= shortDigits
	case operators.Multiply:
		result.decimals = x.decimals + y.decimals
		result.digits, fits = product(x.digits, y.digits)
		return result, fits && result.decimals <= shortDigits
	case operators.Add, operators.Subtract:
		result.decimals = max(x.decimals, y.decimals)
		left, leftFits := product(x.digits, powersOfTen[result.decimals-x.decimals])
		right, rightFits := product(y.digits, powersOfTen[result.decimals-y.decimals])
		result.digits = apply(operator, left, right)
		return result, leftFits && rightFits && isShort(result.digits)
	default:
		return short{}, false
	}
}

// exactShort spells a number as exact does: with no exponent, and no zeros at the end of its fraction.
func (ev *Evaluator) exactShort(number short) value {
	var spelling [2 * shortDigits]byte
	start := len(spelling)
	put := func(c byte) {
		start--
		spelling[start] = c
	}
	rest := uint64(max(number.digits, -number.digits))
	for range number.decimals {
		if rest%10 != 0 || start < len(spelling) {
			put('0' + byte(rest%10))
		}
		rest /= 10
	}
	if start < len(spelling) {
		put('.')
	}
	for ; rest >= 10; rest /= 10 {
		put('0' + byte(rest%10))
	}
	put('0' + byte(rest))
	if number.digits < 0 {
		put('-')
	}
	ev.spend(len(spelling) - start)
	return value{kind: decimalKind, small: fromShort + uint32(number.decimals), word: uint64(number.digits), text: ev.keep(append(ev.text, spelling[start:]...))}
}
