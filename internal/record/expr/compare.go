package expr

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"

	"github.com/weir/weir/internal/record/decimal"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/timetext"
)

// order is how one value stands to another.
type order int

const (
	less order = iota - 1
	same
	greater
	// unordered is the result for NaN, and incomparable the result for values of different kinds.
	unordered
	incomparable
)

func (ev *Evaluator) equal(a, b *value) bool {
	switch {
	case a.kind.isText() && b.kind.isText():
		return len(a.text) == len(b.text) && ev.spend(len(a.text)/bytesPerStep) && a.text == b.text
	case a.kind.isList() && b.kind.isList():
		as := ev.iterate(a)
		bs := ev.iterate(b)
		for as.next() {
			if !bs.next() || !ev.equalCopies(as.value, bs.value) {
				return false
			}
		}
		return !bs.next()
	case a.kind.isMap() && b.kind.isMap():
		for entries := ev.iterate(a); entries.next(); {
			if other, ok := ev.lookUp(b, &entries.key); !ok || !ev.equalCopies(entries.value, other) {
				return false
			}
		}
		return ev.size(a) == ev.size(b)
	case a.kind == foreignKind && b.kind == foreignKind:
		return a.built.foreign.Equal(b.built.foreign) == types.True
	default:
		return (a.kind == nullKind && b.kind == nullKind) || ev.compare(a, b) == same
	}
}

// equalCopies keeps the recursion from moving every caller's values to the heap.
func (ev *Evaluator) equalCopies(a, b value) bool { return ev.equal(&a, &b) }

func (ev *Evaluator) compare(a, b *value) order {
	ev.spend((len(a.text) + len(b.text)) / bytesPerStep)
	switch {
	case a.kind.isNumber() && b.kind.isNumber():
		return compareNumbers(a, b)
	case a.kind.isText() && b.kind.isText():
		return order(strings.Compare(a.text, b.text))
	case a.kind == stringKind:
		return compareAlike(spelledTime(a.text), *b)
	case b.kind == stringKind:
		return compareAlike(*a, spelledTime(b.text))
	default:
		return compareAlike(*a, *b)
	}
}

func compareAlike(a, b value) order {
	if a.kind != b.kind || (a.kind != boolKind && a.kind != timestampKind && a.kind != durationKind) {
		return incomparable
	}
	return order(cmp.Or(cmp.Compare(int64(a.word), int64(b.word)), cmp.Compare(a.small, b.small)))
}

// spelledTime reads a string as a time column would, so that a time in JSON compares like one in Avro.
func spelledTime(text string) value {
	switch micros, kind := timetext.Parse(bytesOf(text)); kind {
	case model.Null:
		return timeBeyondRange(text)
	case model.Time:
		return duration(time.Duration(micros) * time.Microsecond)
	default:
		return instant(micros)
	}
}

// timeBeyondRange reads a time that no time column can hold, which still has its place among the others.
func timeBeyondRange(text string) value {
	switch seconds, micros, kind := timetext.ParseBeyond(bytesOf(text)); kind {
	case model.Null:
		return value{}
	case model.Time:
		return duration(time.Duration(seconds)*time.Second + time.Duration(micros)*time.Microsecond)
	default:
		return value{kind: timestampKind, word: uint64(seconds), small: uint32(micros * 1000)}
	}
}

// compareNumbers relies on rounding keeping order: only numbers that round alike need a closer look.
func compareNumbers(a, b *value) order {
	if a.kind == intKind && b.kind == intKind {
		return order(cmp.Compare(int64(a.word), int64(b.word)))
	}
	x := a.float()
	y := b.float()
	switch {
	case math.IsNaN(x) || math.IsNaN(y):
		return unordered
	case x != y:
		return order(cmp.Compare(x, y))
	case a.kind == decimalKind || b.kind == decimalKind:
		// The literal 19.99 is a double, and must equal the decimal 19.99.
		if a.kind == floatKind || b.kind == floatKind {
			return same
		}
		exactA, okA := a.decimal()
		if exactB, okB := b.decimal(); okA && okB && exactA == exactB {
			return same
		}
	case math.Abs(x) < 1<<53:
		return same
	}
	return order(a.bigFloat().Cmp(b.bigFloat()))
}

func (v *value) float() float64 {
	switch v.kind {
	case intKind:
		return float64(int64(v.word))
	case uintKind:
		return float64(v.word)
	case floatKind:
		return math.Float64frombits(v.word)
	default:
		f, _ := strconv.ParseFloat(v.text, 64) // Out of range gives an infinity.
		return f
	}
}

// decimal takes any number but a double.
func (v *value) decimal() (decimal.Value, bool) {
	switch v.kind {
	case intKind:
		return decimal.FromInt(int64(v.word)), true
	case uintKind:
		return decimal.FromUint(v.word), true
	default:
		return decimal.Parse(bytesOf(v.text))
	}
}

func (v *value) bigFloat() *big.Float {
	// Twice the digits of any column. Longer text would only be slow to parse.
	const bits, longestText = 512, 200
	f := new(big.Float).SetPrec(bits)
	switch {
	case v.kind == intKind:
		return f.SetInt64(int64(v.word))
	case v.kind == uintKind:
		return f.SetUint64(v.word)
	case v.kind == decimalKind && len(v.text) <= longestText:
		if parsed, ok := f.SetString(v.text); ok {
			return parsed
		}
	}
	return big.NewFloat(v.float())
}
