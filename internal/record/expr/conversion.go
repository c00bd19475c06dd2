package expr

import (
	"encoding/hex"
	"strconv"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"github.com/cockroachdb/apd/v3"
)

// conversion compiles decimal() or hex(). Both give null for null.
// For an operand of arithmetic, which reads only its digits, a whole number is not spelled out.
func (c *compiler) conversion(e ast.Expr, at *site, isOperand bool) operand {
	name := e.AsCall().FunctionName()
	isHex := name == hexFunction
	run := c.operand(arguments(e)[0])
	return func(ev *Evaluator) (value, error) {
		v, err := run(ev)
		switch {
		case err != nil || v.kind == nullKind:
			return value{}, err
		case isOperand && v.kind == intKind && isShort(int64(v.word)):
			return value{kind: decimalKind, small: fromShort, word: v.word}, nil
		case !ev.spend(len(v.text) / bytesPerStep):
			return value{}, errTooCostly
		case isHex && v.kind.isText():
			return value{kind: stringKind, text: ev.keep(hex.AppendEncode(ev.text, bytesOf(v.text)))}, nil
		case !isHex && v.toExact(&ev.decimals[0]):
			return ev.exact(&ev.decimals[0]), nil
		}
		return value{}, at.fail(displayName(name)+" cannot take this value, which is "+v.kind.String(), v)
	}
}

// term compiles an operand of arithmetic.
func (c *compiler) term(e ast.Expr) operand {
	if e.Kind() == ast.CallKind && e.AsCall().FunctionName() == decimalFunction && arguments(e)[0].Kind() != ast.LiteralKind {
		c.nodes++
		return c.conversion(e, c.site(e, arguments(e)...), true)
	}
	return c.operand(e)
}

// cast compiles string(), int() or double(). cel-go's library would allocate for the common cases, and round a decimal to a double first.
func (c *compiler) cast(e ast.Expr, at *site) operand {
	name := e.AsCall().FunctionName()
	run := c.operand(arguments(e)[0])
	library := c.library(e, at)
	toString := name == overloads.TypeConvertString
	toInt := name == overloads.TypeConvertInt
	return func(ev *Evaluator) (value, error) {
		v, err := run(ev)
		number := &ev.decimals[0]
		switch {
		case err != nil, toString && v.kind == stringKind, toInt && v.kind == intKind:
			return v, err
		case !ev.spend(len(v.text) / bytesPerStep):
			return value{}, errTooCostly
		case name == overloads.TypeConvertDouble && v.kind.isNumber():
			return float(v.float()), nil
		case toString && v.kind == intKind:
			return value{kind: stringKind, text: ev.keep(strconv.AppendInt(ev.text, int64(v.word), 10))}, nil
		case toString && v.kind == decimalKind && v.toExact(number):
			return value{kind: stringKind, text: ev.exact(number).text}, nil
		case toInt && v.kind == decimalKind && v.toExact(number):
			return ev.truncate(number, v, at)
		}
		return library(ev, []value{v})
	}
}

func (ev *Evaluator) truncate(number *apd.Decimal, from value, at *site) (value, error) {
	whole := &ev.decimals[1]
	number.Modf(whole, nil)
	n, err := whole.Int64()
	if err != nil {
		return value{}, at.fail("integer overflow", from)
	}
	return integer(n), nil
}
