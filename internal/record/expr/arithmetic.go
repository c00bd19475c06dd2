package expr

import (
	"encoding/hex"
	"math"
	"strconv"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"github.com/cockroachdb/apd/v3"
)

// The functions that weir adds to CEL.
const (
	decimalFunction = "decimal"
	hexFunction     = "hex"
	decodedFunction = "decoded"
)

// exactDigits is twice what any column holds, so a product of two values is never rounded.
// A quotient that does not end is rounded to quotientDecimals, as BigQuery rounds a NUMERIC.
const exactDigits, quotientDecimals = 160, 9

var exactly = &apd.Context{Precision: exactDigits, MaxExponent: 1000, MinExponent: -1000, Rounding: apd.RoundHalfUp, Traps: apd.DefaultTraps}

// isExact reports a number that came of decimal(), and so makes arithmetic exact.
func (v *value) isExact() bool { return v.kind == decimalKind && v.small == 1 }

// arithmetic compiles an operator. Only the common cases, which need no memory, are kept from cel-go's library.
func (c *compiler) arithmetic(e ast.Expr, at *site) operand {
	operator := e.AsCall().FunctionName()
	library := c.library(e, at)
	return c.binary(e, func(ev *Evaluator, a, b value) (value, error) {
		switch {
		case operator == operators.Add && a.kind == stringKind && b.kind == stringKind:
			if !ev.spend((len(a.text) + len(b.text)) / bytesPerStep) {
				return value{}, errTooCostly
			}
			return value{kind: stringKind, text: ev.keep(append(append(ev.text, a.text...), b.text...))}, nil
		case !a.kind.isNumber() || !b.kind.isNumber():
			return library(ev, []value{a, b})
		}
		ev.spend((len(a.text) + len(b.text)) / bytesPerStep)
		if a.isExact() || b.isExact() {
			return ev.calculateExactly(operator, &a, &b, at)
		}
		a, b = unify(operator, a, b)
		if result, isPlain := calculate(operator, &a, &b); isPlain {
			return result, nil
		}
		return library(ev, []value{a, b})
	})
}

// calculate takes two numbers of one kind. It declines whatever could fail.
func calculate(operator string, a, b *value) (_ value, isPlain bool) {
	x := int64(a.word)
	y := int64(b.word)
	switch {
	case a.kind == floatKind && operator != operators.Modulo:
		return float(apply(operator, a.float(), b.float())), true
	case a.kind != intKind || x != int64(int32(x)) || y != int64(int32(y)) || y == 0:
		return value{}, false
	case operator == operators.Modulo:
		return integer(x % y), true
	}
	return integer(apply(operator, x, y)), true
}

func apply[Number int64 | float64](operator string, x, y Number) Number {
	switch operator {
	case operators.Add:
		return x + y
	case operators.Subtract:
		return x - y
	case operators.Multiply:
		return x * y
	default:
		return x / y
	}
}

func (ev *Evaluator) calculateExactly(operator string, a, b *value, at *site) (value, error) {
	x := &ev.decimals[0]
	y := &ev.decimals[1]
	result := &ev.decimals[2]
	if !a.toExact(x) || !b.toExact(y) {
		return value{}, at.fail("the number has no exact value", *a, *b)
	}
	var condition apd.Condition
	var err error
	switch operator {
	case operators.Add:
		condition, err = exactly.Add(result, x, y)
	case operators.Subtract:
		condition, err = exactly.Sub(result, x, y)
	case operators.Multiply:
		condition, err = exactly.Mul(result, x, y)
	case operators.Modulo:
		condition, err = exactly.Rem(result, x, y)
	default:
		condition, err = divide(result, x, y)
	}
	switch {
	case err != nil && y.IsZero():
		return value{}, at.fail("division by zero", *a, *b)
	case err != nil || condition.Inexact():
		return value{}, at.fail("the result has too many digits", *a, *b)
	}
	return ev.exact(result), nil
}

func divide(quotient, x, y *apd.Decimal) (apd.Condition, error) {
	// Dividing by a power of ten, as from cents, only moves the point.
	y.Reduce(y)
	if y.Coeff.IsUint64() && y.Coeff.Uint64() == 1 {
		y.Exponent = -y.Exponent
		return exactly.Mul(quotient, x, y)
	}
	condition, err := exactly.Quo(quotient, x, y)
	if err == nil && condition.Inexact() {
		_, err = exactly.Quantize(quotient, quotient, -quotientDecimals)
	}
	return 0, err
}

// toExact takes a double for its shortest spelling, so that the literal 1.1 is exactly that.
func (v *value) toExact(into *apd.Decimal) bool {
	text := v.text
	switch {
	case v.kind == intKind:
		into.SetInt64(int64(v.word))
		return true
	case v.kind == uintKind:
		text = strconv.FormatUint(v.word, 10)
	case v.kind == floatKind:
		text = strconv.FormatFloat(math.Float64frombits(v.word), 'e', -1, 64)
	case v.kind != decimalKind && v.kind != stringKind, len(text) > 2*exactDigits:
		return false
	}
	_, condition, err := exactly.SetString(into, text)
	return err == nil && !condition.Inexact() && into.Form == apd.Finite
}

func (ev *Evaluator) exact(number *apd.Decimal) value {
	number.Reduce(number)
	text := ev.keep(number.Append(ev.text, 'f'))
	ev.spend(len(text))
	return value{kind: decimalKind, small: 1, text: text}
}

// keep takes back the evaluator's text, and returns what was appended to it.
func (ev *Evaluator) keep(grown []byte) string {
	start := len(ev.text)
	ev.text = grown
	return view(grown[start:])
}

// conversion compiles decimal() or hex(). Both give null for null.
func (c *compiler) conversion(e ast.Expr, at *site) operand {
	name := e.AsCall().FunctionName()
	run := c.operand(arguments(e)[0])
	return func(ev *Evaluator) (value, error) {
		v, err := run(ev)
		switch {
		case err != nil || v.kind == nullKind:
			return value{}, err
		case !ev.spend(len(v.text) / bytesPerStep):
			return value{}, errTooCostly
		case name == hexFunction && v.kind.isText():
			return value{kind: stringKind, text: ev.keep(hex.AppendEncode(ev.text, bytesOf(v.text)))}, nil
		case name == decimalFunction && v.toExact(&ev.decimals[0]):
			return ev.exact(&ev.decimals[0]), nil
		}
		return value{}, at.fail(displayName(name)+" cannot take this value, which is "+v.kind.String(), v)
	}
}
