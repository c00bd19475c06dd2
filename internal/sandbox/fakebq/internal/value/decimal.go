package value

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

var (
	decimalLiteral = regexp.MustCompile(`^[+-]?(\d{1,200}\.?\d{0,400}|\.\d{1,400})([eE][+-]?\d{1,3})?$`)

	errDecimal      = errors.New("invalid decimal number")
	errDecimalRange = errors.New("the number is outside the column's range or precision")
)

// Decimal is the shape of one NUMERIC or BIGNUMERIC column.
type Decimal struct {
	wireScale, wireBytes int
	scale                int
	wireUnit             *big.Int // 10^wireScale
	step                 *big.Int // the column's smallest increment, in wire units
	lowest, highest      *big.Int
	halfEven             bool
}

// NewDecimal returns the shape of f.
func NewDecimal(f *schema.Field) *Decimal {
	d := &Decimal{wireScale: 9, wireBytes: 16, halfEven: f.RoundingMode == "ROUND_HALF_EVEN"}
	bound := powerOfTen(38)
	if f.Type == schema.BigNumeric {
		d.wireScale = 38
		d.wireBytes = 32
		bound = new(big.Int).Lsh(big.NewInt(1), 255)
	}
	d.scale = d.wireScale
	if f.Precision > 0 {
		d.scale = int(f.Scale)
		bound = powerOfTen(int(f.Precision) - d.scale + d.wireScale)
	}
	d.wireUnit = powerOfTen(d.wireScale)
	d.step = powerOfTen(d.wireScale - d.scale)
	d.highest = new(big.Int).Sub(bound, big.NewInt(1))
	d.lowest = new(big.Int).Neg(d.highest)
	if f.Type == schema.BigNumeric && f.Precision == 0 {
		d.lowest.Neg(bound)
	}
	return d
}

func powerOfTen(n int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// FromBytes converts scaled little-endian two's complement. Digits beyond the
// column's scale are an error unless round is set.
func (d *Decimal) FromBytes(littleEndian []byte, round bool) (string, error) {
	if len(littleEndian) == 0 || len(littleEndian) > d.wireBytes {
		return "", fmt.Errorf("a decimal takes 1 to %d bytes, not %d", d.wireBytes, len(littleEndian))
	}
	bigEndian := slices.Clone(littleEndian)
	slices.Reverse(bigEndian)
	n := new(big.Int).SetBytes(bigEndian)
	if bigEndian[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bigEndian))))
	}
	if d.scale == d.wireScale {
		return d.text(n)
	}
	return d.fit(n, d.step, round)
}

// Parse converts decimal text, with round as for FromBytes.
func (d *Decimal) Parse(text string, round bool) (string, error) {
	r, ok := parseRat(text)
	if !ok {
		return "", errDecimal
	}
	return d.FromRat(r, round)
}

// FromRat converts a fraction, with round as for FromBytes.
func (d *Decimal) FromRat(r *big.Rat, round bool) (string, error) {
	return d.fit(new(big.Int).Mul(r.Num(), d.wireUnit), new(big.Int).Mul(r.Denom(), d.step), round)
}

func parseRat(text string) (*big.Rat, bool) {
	if !decimalLiteral.MatchString(text) {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

// fit converts a value of numerator/denominator steps.
func (d *Decimal) fit(numerator, denominator *big.Int, round bool) (string, error) {
	steps, rest := new(big.Int).QuoRem(numerator, denominator, new(big.Int))
	if rest.Sign() != 0 {
		if !round {
			return "", fmt.Errorf("the number has more than the column's %d digits after the point", d.scale)
		}
		half := rest.Lsh(rest, 1).CmpAbs(denominator)
		if half > 0 || half == 0 && (!d.halfEven || steps.Bit(0) == 1) {
			steps.Add(steps, big.NewInt(int64(numerator.Sign())))
		}
	}
	return d.text(steps.Mul(steps, d.step))
}

func (d *Decimal) text(n *big.Int) (string, error) {
	if n.Cmp(d.lowest) < 0 || n.Cmp(d.highest) > 0 {
		return "", errDecimalRange
	}
	digits, negative := strings.CutPrefix(n.String(), "-")
	digits = strings.Repeat("0", max(0, d.wireScale+1-len(digits))) + digits
	point := len(digits) - d.wireScale
	text := digits[:point]
	if fraction := strings.TrimRight(digits[point:], "0"); fraction != "" {
		text += "." + fraction
	}
	if negative {
		text = "-" + text
	}
	return text, nil
}

// CompareDecimals orders decimal texts by value. Other text sorts after them.
func CompareDecimals(a, b string) int {
	x, xOK := parseRat(a)
	y, yOK := parseRat(b)
	switch {
	case xOK && yOK:
		return x.Cmp(y)
	case xOK:
		return -1
	case yOK:
		return 1
	}
	return cmp.Compare(a, b)
}
