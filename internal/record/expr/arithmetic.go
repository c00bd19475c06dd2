package expr

import (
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

// Where a decimal came from. The others are JSON numbers that a double can stand for.
const (
	fromDecimalCell = 1 + iota
	fromFunction
	// fromShort is added to the decimals of a short from decimal(), whose digits are then in word.
	fromShort
)

// isExact reports a number that came of decimal(), and so makes arithmetic exact.
func (v *value) isExact() bool { return v.kind == decimalKind && v.small >= fromFunction }

// arithmetic compiles an operator. Only the common cases, which need no memory, are kept from cel-go's library.
func (c *compiler) arithmetic(e ast.Expr, at *site) operand {
	operator := e.AsCall().FunctionName()
	library := c.library(e, at)
	left := c.term(arguments(e)[0])
	right := c.term(arguments(e)[1])
	joins := operator == operators.Add
	return func(ev *Evaluator) (value, error) {
		a, err := left(ev)
		if err != nil {
			return value{}, err
		}
		b, err := right(ev)
		switch {
		case err != nil:
			return value{}, err
		case !ev.spend((len(a.text) + len(b.text)) / bytesPerStep):
			return value{}, errTooCostly
		case joins && a.kind == stringKind && b.kind == stringKind:
			return value{kind: stringKind, text: ev.keep(append(append(ev.text, a.text...), b.text...))}, nil
		case !a.kind.isNumber() || !b.kind.isNumber():
			return library(ev, []value{a, b})
		case a.isExact() || b.isExact():
			return ev.calculateExactly(operator, &a, &b, at)
		}
		a, b = unify(operator, a, b)
		if result, isPlain := calculate(operator, &a, &b); isPlain {
			return result, nil
		}
		return library(ev, []value{a, b})
	}
}

// calculate takes two numbers of one kind. It declines whatever fails.
func calculate(operator string, a, b *value) (_ value, isPlain bool) {
	x := int64(a.word)
	y := int64(b.word)
	switch {
	case a.kind == floatKind && operator != operators.Modulo:
		return float(apply(operator, a.float(), b.float())), true
	case a.kind != intKind, y == 0 && (operator == operators.Divide || operator == operators.Modulo), x == math.MinInt64:
		return value{}, false
	case operator == operators.Modulo:
		return integer(x % y), true
	}
	// The same sum in doubles shows whether this one is anywhere near an overflow.
	return integer(apply(operator, x, y)), math.Abs(apply(operator, float64(x), float64(y))) < 1<<62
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
	left, leftFits := a.toShort()
	right, rightFits := b.toShort()
	if leftFits && rightFits {
		if result, fits := left.calculate(operator, right); fits {
			return ev.exactShort(result), nil
		}
	}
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
	condition, err := exactly.Quo(quotient, x, y)
	if err == nil && condition.Inexact() {
		_, err = exactly.Quantize(quotient, quotient, -quotientDecimals)
	}
	return 0, err
}

// toExact takes a double for its shortest spelling, so that the literal 1.1 is exactly that.
func (v *value) toExact(into *apd.Decimal) bool {
	if number, fits := v.toShort(); fits {
		into.SetFinite(number.digits, -int32(number.decimals))
		return true
	}
	text := v.text
	switch {
	case v.kind == intKind:
		into.SetInt64(int64(v.word))
		return true
	case v.kind == uintKind:
		text = strconv.FormatUint(v.word, 10)
	case v.kind == floatKind:
		text = strconv.FormatFloat(v.float(), 'e', -1, 64)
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
	return value{kind: decimalKind, small: fromFunction, text: text}
}

// keep takes back the evaluator's text, and returns what was appended to it.
func (ev *Evaluator) keep(grown []byte) string {
	start := len(ev.text)
	ev.text = grown
	return view(grown[start:])
}
