package lag

import (
	"math"
	"strconv"
)

// Figure is a measurement. NaN is unknown, so whatever is worked out from an unknown is
// unknown too, and +Inf is a time that never comes. JSON has null for both.
type Figure float64

var (
	// Unknown is a figure that could not be measured.
	Unknown = Figure(math.NaN())
	// Never is the time until something that will not happen.
	Never = Figure(math.Inf(1))
)

// Known reports whether the figure was measured.
func (f Figure) Known() bool { return !math.IsNaN(float64(f)) }

// Or returns the figure, or another in place of an unknown.
func (f Figure) Or(other Figure) Figure {
	if f.Known() {
		return f
	}
	return other
}

// MarshalJSON keeps three decimals.
func (f Figure) MarshalJSON() ([]byte, error) {
	if !f.Known() || f == Never {
		return []byte("null"), nil
	}
	whole, part := math.Modf(float64(f))
	if part == 0 {
		return strconv.AppendFloat(nil, whole, 'f', 0, 64), nil
	}
	return strconv.AppendFloat(nil, math.Round(float64(f)*1000)/1000, 'f', -1, 64), nil
}

func (f Figure) finite() *float64 {
	if !f.Known() || f == Never {
		return nil
	}
	return new(math.Round(float64(f)*1000) / 1000)
}

// FigureOf takes nil for unknown.
func FigureOf[N int64 | float64](n *N) Figure {
	if n == nil {
		return Unknown
	}
	return Figure(*n)
}
