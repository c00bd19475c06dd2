// Package decimal converts between decimal text and the integers that encode it,
// exactly and without allocating.
package decimal

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
)

// maxDigits is more than any column holds, and few enough to fit 256 bits.
const maxDigits = 77

// Value is a coefficient without trailing zeros, times a power of ten.
type Value struct {
	coefficient uint256
	digits      int
	exponent    int
	negative    bool
}

// FromUint returns the value of an unsigned integer.
func FromUint(n uint64) Value {
	var v Value
	for ; n != 0 && n%10 == 0; n /= 10 {
		v.exponent++
	}
	v.coefficient[0] = n
	for v.digits < len(powersOfTen) && n >= powersOfTen[v.digits] {
		v.digits++
	}
	return v
}

// FromInt returns the value of an integer.
func FromInt(n int64) Value {
	if n >= 0 {
		return FromUint(uint64(n))
	}
	v := FromUint(-uint64(n))
	v.negative = true
	return v
}

// Parse reads an optional sign, digits with an optional point, and an optional exponent.
// It fails on other text, and on more significant digits than any column holds.
func Parse(text []byte) (Value, bool) {
	var v Value
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		v.negative = text[0] == '-'
		text = text[1:]
	}
	sawDigit := false
	sawPoint := false
	pendingZeros := 0
	for i, c := range text {
		switch {
		case c == '.' && !sawPoint:
			sawPoint = true
			continue
		case c|0x20 == 'e' && sawDigit:
			exponent, ok := parseExponent(text[i+1:])
			return v.shifted(pendingZeros + exponent), ok
		case c == '0':
			if v.digits > 0 {
				pendingZeros++
			}
		case c >= '1' && c <= '9':
			v.digits += pendingZeros + 1
			if v.digits > maxDigits {
				return v, false
			}
			v.coefficient.scale(pendingZeros)
			v.coefficient.mulAdd(10, uint64(c-'0'))
			pendingZeros = 0
		default:
			return v, false
		}
		sawDigit = true
		if sawPoint {
			v.exponent--
		}
	}
	return v.shifted(pendingZeros), sawDigit
}

func (v Value) shifted(by int) Value {
	if v.digits == 0 {
		return Value{}
	}
	v.exponent += by
	return v
}

func parseExponent(text []byte) (int, bool) {
	sign := 1
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		if text[0] == '-' {
			sign = -1
		}
		text = text[1:]
	}
	exponent := 0
	for _, c := range text {
		if c < '0' || c > '9' {
			return 0, false
		}
		exponent = min(exponent*10+int(c-'0'), math.MaxInt32/16)
	}
	return sign * exponent, len(text) > 0
}

// Digits counts the significant digits.
func (v Value) Digits() int { return v.digits }

// Decimals counts the digits that the value needs after the point.
func (v Value) Decimals() int { return max(0, -v.exponent) }

// WholeDigits counts the digits that the value needs before the point.
func (v Value) WholeDigits() int { return max(0, v.digits+v.exponent) }

// Int64 returns the value if it is a whole number in range.
func (v Value) Int64() (int64, bool) { return v.Scaled(0, false) }

// Scaled returns the value times 10^scale if that is in range, and whole unless floor is set.
func (v Value) Scaled(scale int, floor bool) (int64, bool) {
	v = v.shifted(scale)
	if v.WholeDigits() > 19 || (v.exponent < 0 && !floor) {
		return 0, false
	}
	n := v.coefficient
	n.scale(max(0, v.exponent))
	for range min(v.Decimals(), maxDigits+1) {
		n.divide(10)
	}
	if !v.negative {
		return int64(n[0]), n[0] <= math.MaxInt64
	}
	if v.exponent < 0 {
		n[0]++
	}
	return -int64(n[0]), n[0] <= 1<<63
}

// AppendFixed appends the value times 10^scale as little-endian two's complement,
// in the fewest bytes. It fails if that is not whole or exceeds 256 signed bits.
func (v Value) AppendFixed(dst []byte, scale int) ([]byte, bool) {
	if v.Decimals() > scale || v.WholeDigits()+scale > maxDigits {
		return dst, false
	}
	n := v.coefficient
	n.scale(v.exponent + scale)
	if v.negative {
		n.negate()
	}
	if (n[3]>>63 == 1) != v.negative {
		return dst, false
	}
	fill := uint64(int64(n[3]) >> 63)
	top := 3
	for top > 0 && n[top] == fill {
		top--
	}
	for i := range (top*64+bits.Len64(n[top]^fill))/8 + 1 {
		dst = append(dst, byte(n[i/8]>>(i%8*8)))
	}
	return dst, true
}

// AppendAmount is Parse and AppendFixed with a scale of nine in one quick step. It takes
// only what most amounts are: up to nine digits on each side of a point, with no sign.
func AppendAmount(dst, text []byte) ([]byte, bool) {
	const most = 9
	var word uint64
	point := len(text)
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			word = word*10 + uint64(c-'0')
		case c == '.' && point == len(text):
			point = i
		default:
			return dst, false
		}
	}
	decimals := max(len(text)-point-1, 0)
	if point == 0 || point > most || decimals > most {
		return dst, false
	}
	word *= powersOfTen[most-decimals]
	return binary.LittleEndian.AppendUint64(dst, word)[:len(dst)+bits.Len64(word)/8+1], true
}

// AppendUnscaled appends the text of a big-endian two's-complement integer times
// 10^-scale. It fails on a number of about 10,000 digits or more, since the work grows faster than the length.
func AppendUnscaled(dst, bigEndian []byte, scale int) ([]byte, bool) {
	const maxBytes, maxScale = 4096, 1000
	if len(bigEndian) > maxBytes || scale > maxScale || scale < -maxScale {
		return dst, false
	}
	negative := len(bigEndian) > 0 && bigEndian[0] >= 0x80
	if negative {
		dst = append(dst, '-')
	}
	start := len(dst)
	dst = appendMagnitude(dst, bigEndian, negative)
	if scale <= 0 {
		for zeros := -scale; zeros > 0 && dst[start] != '0'; zeros-- {
			dst = append(dst, '0')
		}
		return dst, true
	}
	for len(dst)-start <= scale {
		dst = slices.Insert(dst, start, '0')
	}
	return slices.Insert(dst, len(dst)-scale, '.'), true
}

func appendMagnitude(dst, bigEndian []byte, negative bool) []byte {
	if len(bigEndian) > 32 {
		n := new(big.Int).SetBytes(bigEndian)
		if negative {
			n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(bigEndian))), n)
		}
		return n.Append(dst, 10)
	}
	var n uint256
	if negative {
		n = uint256{math.MaxUint64, math.MaxUint64, math.MaxUint64, math.MaxUint64}
	}
	for i, b := range bigEndian {
		at := len(bigEndian) - 1 - i
		shift := at % 8 * 8
		n[at/8] = n[at/8]&^(0xff<<shift) | uint64(b)<<shift
	}
	if negative {
		n.negate()
	}
	if n[1]|n[2]|n[3] == 0 {
		return strconv.AppendUint(dst, n[0], 10)
	}
	start := len(dst)
	for n != (uint256{}) {
		dst = append(dst, '0'+byte(n.divide(10)))
	}
	slices.Reverse(dst[start:])
	return dst
}
