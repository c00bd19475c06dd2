package decimal

import "math/bits"

// uint256 has its least significant word first. Callers keep it from overflowing.
type uint256 [4]uint64

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

func (n *uint256) mulAdd(factor, addend uint64) {
	if n[1]|n[2]|n[3] == 0 && (n[0]|factor|addend)>>31 == 0 {
		n[0] = n[0]*factor + addend
		return
	}
	for i := range n {
		high, low := bits.Mul64(n[i], factor)
		var carry uint64
		n[i], carry = bits.Add64(low, addend, 0)
		addend = high + carry
	}
}

// scale multiplies by 10^exponent.
func (n *uint256) scale(exponent int) {
	for exponent > 0 {
		step := min(exponent, len(powersOfTen)-1)
		n.mulAdd(powersOfTen[step], 0)
		exponent -= step
	}
}

func (n *uint256) divide(by uint64) (remainder uint64) {
	for i := len(n) - 1; i >= 0; i-- {
		n[i], remainder = bits.Div64(remainder, n[i], by)
	}
	return remainder
}

func (n *uint256) negate() {
	var borrow uint64
	for i := range n {
		n[i], borrow = bits.Sub64(0, n[i], borrow)
	}
}
