package json

import (
	"bytes"
	"math"
	"strconv"
	"unsafe"

	"github.com/weir/weir/internal/record/decimal"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

const (
	// floatDigits is the most that a program prints for a float64.
	floatDigits = 17
	// int64Digits is the most that an int64 has, and too few to overflow a uint64.
	int64Digits = 19
)

// number reads a number without rounding it. The cell is an Int if it is written as
// one and fits, a Number if BigQuery's JSON can keep it as a number, and else a Decimal.
func (s *scanner) number() (tape.Cell, error) {
	text := s.text
	start := s.pos
	first := start
	if text[start] == '-' {
		first++
	}
	pos := first
	magnitude := uint64(0)
	for ; pos < len(text) && text[pos]-'0' <= 9; pos++ {
		magnitude = magnitude*10 + uint64(text[pos]-'0')
	}
	switch {
	case pos == first:
		return s.nonFinite()
	case text[first] == '0' && pos > first+1:
		return tape.Cell{}, s.expected("a number with no leading zero")
	}
	s.pos = pos
	if s.take(".") && !s.digits() {
		return tape.Cell{}, s.expected("a digit")
	}
	mantissaEnd := s.pos
	if s.pos < len(text) && text[s.pos]|0x20 == 'e' {
		s.pos++
		if !s.take("-") {
			s.take("+")
		}
		if !s.digits() {
			return tape.Cell{}, s.expected("a digit")
		}
	}

	var keeps bool
	isWhole := s.pos == pos
	negative := first > start
	switch {
	case !isWhole:
		keeps = s.pos == mantissaEnd && s.pos-first <= floatDigits+1 || isFloat(text[start:s.pos], text[first:mantissaEnd])
	case pos-first > int64Digits:
		const maxUint64 = "18446744073709551615"
		keeps = !negative && pos-first == len(maxUint64) && string(text[first:pos]) <= maxUint64
	case !negative && magnitude <= math.MaxInt64:
		return tape.Signed(model.Int, int64(magnitude)), nil
	case negative && magnitude-1 <= math.MaxInt64:
		return tape.Signed(model.Int, -int64(magnitude)), nil
	default:
		keeps = !negative || magnitude == 0
	}
	if keeps {
		return tape.Span(model.Number, tape.InRecord, start, s.pos), nil
	}
	s.sawWide = true
	return tape.Span(model.Decimal, tape.InRecord, start, s.pos), nil
}

func (s *scanner) digits() bool {
	start := s.pos
	for s.pos < len(s.text) && s.text[s.pos]-'0' <= 9 {
		s.pos++
	}
	return s.pos > start
}

// isFloat reports whether a program could have printed the number for a float64.
func isFloat(number, mantissa []byte) bool {
	significant := bytes.Trim(mantissa, "0.")
	if len(significant)-bytes.Count(significant, []byte(".")) > floatDigits {
		return false
	}
	const surelyInRange = 300
	if len(significant) == 0 || len(number) <= len(mantissa)+1 && len(number) < surelyInRange {
		return true
	}
	// ParseFloat allocates when it overflows.
	const mostWholeDigits = 309
	if value, _ := decimal.Parse(number); value.WholeDigits() > mostWholeDigits {
		return false
	}
	f, err := strconv.ParseFloat(unsafe.String(&number[0], len(number)), 64)
	return err == nil && f != 0
}

// nonFinite reads the three words that are not JSON, but that Python writes for floats unless told not to.
func (s *scanner) nonFinite() (tape.Cell, error) {
	var f float64
	switch {
	case s.take("NaN"):
		f = math.NaN()
	case s.take("Infinity"):
		f = math.Inf(1)
	case s.take("-Infinity"):
		f = math.Inf(-1)
	default:
		return tape.Cell{}, s.expected("a value")
	}
	s.sawWide = true
	return tape.Cell{Kind: model.Float, Word: math.Float64bits(f)}, nil
}
