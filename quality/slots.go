package quality

import (
	"github.com/weir/weir/internal/record/model"
)

// slot has a batch's running figures for one column.
type slot struct {
	kind                     model.Kind
	count, elements, empties int64
	// first, min and max are integers or sizes.
	first, min, max                int64
	firstFloat, minFloat, maxFloat float64
	// sum and squares are of the distances from first, so that large values do not cancel.
	sum, squares float64
}

func one(yes bool) uint32 {
	if yes {
		return 1
	}
	return 0
}

// isModest reports whether an integer is small enough that the difference of two such cannot overflow.
func isModest(value int64) bool { return value < 1<<62 && value >= -1<<62 }

func (a *slot) addInteger(value int64) {
	if a.count == 0 {
		a.first = value
		a.min = value
		a.max = value
	}
	distance := float64(value - a.first)
	a.count++
	a.min = min(a.min, value)
	a.max = max(a.max, value)
	a.sum += distance
	a.squares += distance * distance
}

// addFloat adds a value, which must be finite.
func (a *slot) addFloat(value float64) {
	if a.count == 0 {
		a.firstFloat = value
		a.minFloat = value
		a.maxFloat = value
	}
	a.addLaterFloat(value)
}

func (a *slot) addLaterFloat(value float64) {
	if value < a.minFloat {
		a.minFloat = value
	}
	if value > a.maxFloat {
		a.maxFloat = value
	}
	value -= a.firstFloat
	a.count++
	a.sum += value
	a.squares += value * value
}

func (a *slot) addText(size int64) {
	if a.count == 0 || size < a.min {
		a.min = size
	}
	a.count++
	a.empties += int64(one(size == 0))
	a.max = max(a.max, size)
	a.sum += float64(size)
}

func (a *slot) drain(into *summary) {
	into.count += a.count
	into.elements += a.elements
	if a.count == 0 {
		return
	}
	switch a.kind {
	case model.Record, model.JSON:
	case model.String, model.Bytes:
		into.texts += a.count
		into.textBytes += int64(a.sum)
		into.empties += a.empties
		into.lengths.include(a.min, a.max)
	case model.Float, model.Decimal, model.Number:
		into.moments.merge(momentsAbout(a.firstFloat, a.count, a.sum, a.squares))
		into.floats.include(a.minFloat, a.maxFloat)
	default:
		unit := int64(1)
		if a.kind == model.Date {
			unit = model.MicrosPerDay
		}
		first := a.first * unit
		scale := float64(unit)
		m := momentsAbout(float64(first), a.count, a.sum*scale, a.squares*scale*scale)
		m.offset += float64(first - int64(m.base)) // what the float left of a large integer
		into.moments.merge(m)
		into.integers.include(a.min*unit, a.max*unit)
	}
}
