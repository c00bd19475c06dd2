package decimal

// exactPowers are powers of ten that a float64 holds exactly, as it does a whole number of so many digits.
var exactPowers = [16]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// ShortFloat is strconv.ParseFloat, several times faster, for a valid number that is short and
// has no exponent. One division of exact floats rounds correctly. It returns false for any other number.
func ShortFloat(number []byte) (_ float64, isShort bool) {
	sign := 1.0
	if len(number) > 0 && number[0] == '-' {
		number = number[1:]
		sign = -1
	}
	if len(number) >= len(exactPowers) {
		return 0, false
	}
	whole := int64(0)
	decimals := 0
	for i, c := range number {
		switch {
		case c-'0' <= 9:
			whole = whole*10 + int64(c-'0')
		case c == '.':
			decimals = len(number) - 1 - i
		default:
			return 0, false
		}
	}
	return sign * float64(whole) / exactPowers[decimals&15], true
}
