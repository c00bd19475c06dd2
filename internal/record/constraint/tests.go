package constraint

import (
	"cmp"
	"hash/maphash"
	"math"
	"math/big"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/weir/weir/internal/record/decimal"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/support/pattern"
)

// This file has the tests that several kinds of schema share.

// NoLimit is the upper end of a range that has none.
const NoLimit = math.MaxInt

// Length tests how many characters a string has.
func Length(least, most int) Test {
	return func(c *Checker, value tape.Cell) bool {
		if size := value.Size(); size <= most && (size+utf8.UTFMax-1)/utf8.UTFMax >= least {
			return true
		}
		c.steps -= value.Size() / bytesPerStep
		length := utf8.RuneCountInString(c.Text(value))
		return length >= least && length <= most
	}
}

// Size tests how many elements or members a container has.
func Size(least, most int) Test {
	return func(c *Checker, container tape.Cell) bool {
		count := c.Count(container, nil)
		return count >= least && count <= most
	}
}

// Matches tests that text contains a match.
func Matches(p *pattern.Pattern) Test {
	return func(c *Checker, value tape.Cell) bool {
		c.steps -= value.Size() / bytesPerStep
		return p.Matches(c.Text(value))
	}
}

// Orders says whether a value may be less than, the same as, and greater than a bound.
type Orders [3]bool

// Bounds has the keywords that JSON Schema and contracts share.
var Bounds = map[string]Orders{
	"minimum": {false, true, true}, "exclusiveMinimum": {false, false, true}, "maximum": {true, true, false}, "exclusiveMaximum": {true, false, false},
}

// Bound compares one of the Numbers exactly with another, which is spelled as in JSON.
func Bound(spelled string, accepted Orders) Test {
	rounded, _ := strconv.ParseFloat(spelled, 64) // out of range gives an infinity
	exact, isExact := decimal.Parse([]byte(spelled))
	whole, isWhole := exact.Int64()
	isWhole = isWhole && isExact
	return func(c *Checker, value tape.Cell) bool {
		if value.Kind == model.Int && isWhole {
			return accepted[1+cmp.Compare(value.Int(), whole)]
		}
		number := c.float(value)
		if number != rounded || value.Kind == model.Float {
			return !math.IsNaN(number) && accepted[1+cmp.Compare(number, rounded)]
		}
		// Only numbers that round alike need a closer look.
		if own, ok := c.decimal(value); !ok || !isExact || own == exact {
			return accepted[1]
		}
		return accepted[1+fraction(string(c.tape.AppendText(nil, value))).Cmp(fraction(spelled))]
	}
}

// fraction gives 0 for a number whose exponent would make it too large to hold.
func fraction(spelled string) *big.Rat {
	const mostDigits = 1000
	number := new(big.Rat)
	if parsed, ok := decimal.Parse([]byte(spelled)); ok && parsed.WholeDigits()+parsed.Decimals() <= mostDigits {
		number.SetString(spelled)
	}
	return number
}

// MultipleOf returns nil unless the factor is above 0.
func MultipleOf(spelled string) Test {
	factor, _ := decimal.Parse([]byte(spelled))
	if fraction(spelled).Sign() <= 0 {
		return nil
	}
	return func(c *Checker, value tape.Cell) bool {
		number, ok := c.decimal(value)
		if !ok || number.Decimals() > factor.Decimals() {
			return false
		}
		dividend, fits := number.Scaled(factor.Decimals(), false)
		if divisor, fitsToo := factor.Scaled(factor.Decimals(), false); fits && fitsToo {
			return dividend%divisor == 0
		}
		return new(big.Rat).Quo(fraction(string(c.tape.AppendText(nil, value))), fraction(spelled)).IsInt()
	}
}

// IsWhole tests that a value is a number with no fraction.
func IsWhole(c *Checker, value tape.Cell) bool {
	if !Numbers.has(value.Kind) {
		return false
	}
	number, ok := c.decimal(value)
	return ok && number.Decimals() == 0
}

func (c *Checker) float(value tape.Cell) float64 {
	switch value.Kind {
	case model.Int:
		return float64(value.Int())
	case model.Uint:
		return float64(value.Word)
	case model.Float:
		return value.Float()
	}
	number, _ := strconv.ParseFloat(c.Text(value), 64)
	return number
}

func (c *Checker) decimal(value tape.Cell) (decimal.Value, bool) {
	switch value.Kind {
	case model.Int:
		return decimal.FromInt(value.Int()), true
	case model.Uint:
		return decimal.FromUint(value.Word), true
	case model.Float:
		var space [32]byte
		return decimal.Parse(strconv.AppendFloat(space[:0], value.Float(), 'e', -1, 64))
	}
	return decimal.Parse(c.tape.Bytes(value))
}

// OneOf tests that a value of a type equals an element of a JSON array.
func OneOf(array string, typ *model.Type) Test {
	listing := Checker{tape: new(tape.Tape), steps: math.MaxInt}
	listing.tape.Reset([]byte(array), nil)
	var texts []string
	var hashes []uint64
	for listed := iterate(tape.Span(arrayText, tape.InRecord, 0, len(array))); listing.next(&listed); {
		if listed.value.Kind == model.String {
			texts = append(texts, string(listing.tape.Bytes(listed.value)))
		} else {
			hashes = append(hashes, listing.hash(listed.value, nil))
		}
	}
	hasText := among(texts)
	hasHash := among(hashes)
	return func(c *Checker, value tape.Cell) bool {
		if value.Kind == model.String {
			return hasText(c.Text(value))
		}
		return hasHash(c.hash(value, typ))
	}
}

func among[T comparable](listed []T) func(T) bool {
	const few = 8
	if len(listed) <= few {
		return func(value T) bool { return slices.Contains(listed, value) }
	}
	set := map[T]bool{}
	for _, value := range listed {
		set[value] = true
	}
	return func(value T) bool { return set[value] }
}

// Unique tests that no two elements of a list, which have a type, are equal.
func Unique(typ *model.Type) Test {
	return func(c *Checker, list tape.Cell) bool {
		c.hashes = c.hashes[:0]
		for elements := iterate(list); c.next(&elements); {
			c.hashes = append(c.hashes, c.hash(elements.value, typ))
		}
		slices.Sort(c.hashes)
		return len(slices.Compact(c.hashes)) == len(c.hashes)
	}
}

// seed is drawn anew in each process, so that no producer can choose values that collide.
var seed = maphash.MakeSeed()

// hash is the same for equal values, however they are spelled and held. The type is nil for JSON text.
func (c *Checker) hash(value tape.Cell, typ *model.Type) (sum uint64) {
	mix := func(a, b uint64) uint64 { return maphash.Comparable(seed, [2]uint64{a, b}) }
	if value.Kind == model.Record && typ.Wrapper && len(typ.Fields) == 1 {
		return c.hash(c.tape.Field(value, 0), typ.Fields[0].Type)
	}
	value = c.settle(&Node{IsMap: typ != nil && typ.MapEntry}, value)
	switch kind := value.Kind; {
	case Unset.has(kind):
		return 0
	case kind == model.Float && math.IsNaN(value.Float()), kind == model.Record && value.HasUndeclared():
		// NaN equals nothing, and the tape lacks what would tell whether such a record does.
		c.steps--
		return mix(uint64(kind), uint64(c.steps))
	case kind == model.Record:
		for i, f := range typ.Fields {
			if field := c.tape.Field(value, i); !field.IsAbsent() {
				sum += mix(maphash.String(seed, f.Name), c.hash(field, f.Type))
			}
		}
		return mix(uint64(model.Record), sum)
	case Maps.has(kind):
		if kind == entries {
			typ = typ.Fields[1].Type
		}
		for members := iterate(value); c.next(&members); {
			sum += mix(c.hash(members.key, nil), c.hash(members.value, typ))
		}
		return mix(uint64(model.Record), sum)
	case Arrays.has(kind):
		for elements := iterate(value); c.next(&elements); {
			sum = mix(sum, c.hash(elements.value, typ))
		}
		return mix(uint64(model.List), sum)
	case Numbers.has(kind):
		if number, ok := c.decimal(value); ok {
			return maphash.Comparable(seed, number)
		}
	}
	if value.Kind >= model.String {
		return maphash.Bytes(seed, c.tape.Bytes(value))
	}
	return mix(uint64(value.Kind), value.Word)
}
