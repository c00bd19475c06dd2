package expr

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/parser"

	"github.com/weir/weir/internal/support/pattern"
)

var orderings = map[string][]order{
	operators.Less: {less}, operators.LessEquals: {less, same},
	operators.Greater: {greater}, operators.GreaterEquals: {greater, same},
}

var textTests = map[string]func(text, part string) bool{
	overloads.StartsWith: strings.HasPrefix, overloads.EndsWith: strings.HasSuffix, overloads.Contains: strings.Contains,
}

// call compiles the common calls itself, and leaves the rest to cel-go's library.
func (c *compiler) call(e ast.Expr) operand {
	name := e.AsCall().FunctionName()
	args := arguments(e)
	at := c.site(e, args...)
	switch {
	case name == operators.Index:
		return c.index(e)
	case name == operators.Conditional:
		return c.choice(args)
	case name == overloads.TypeConvertDyn:
		return c.operand(args[0])
	case name == overloads.Size:
		return sizeOf(c.operand(args[0]), at)
	case name == operators.In:
		return c.binary(e, func(ev *Evaluator, wanted, collection value) (value, error) {
			if !collection.kind.isCollection() {
				return value{}, at.fail(cannotTake(name, wanted, collection), wanted, collection)
			}
			return boolean(ev.contains(&collection, &wanted)), nil
		})
	case orderings[name] != nil:
		return c.ordering(e, orderings[name], at)
	case textTests[name] != nil:
		return c.textTest(e, textTests[name], at)
	case name == overloads.Matches && args[1].Kind() == ast.LiteralKind:
		source, _ := args[1].AsLiteral().(types.String)
		return c.match(e, string(source), at)
	case name == operators.Add && args[0].AsIdent() == parser.HiddenAccumulatorName && args[1].Kind() == ast.ListKind:
		// Only its macro can name the total, so growing it in place is safe.
		return c.binary(e, func(_ *Evaluator, total, more value) (value, error) {
			total.built.items = append(total.built.items, more.built.items...)
			return total, nil
		})
	case slices.Contains(arithmetic, name):
		return c.arithmetic(e, at)
	case name == decimalFunction, name == hexFunction:
		return c.conversion(e, at, false)
	case name == overloads.TypeConvertString, name == overloads.TypeConvertInt, name == overloads.TypeConvertDouble:
		return c.cast(e, at)
	case name == castFunction:
		return c.castAsConnect(e, at)
	case name == maskFunction:
		return c.mask(e, at)
	case name == timeFunction:
		return c.convertTime(e, at)
	case name == captureFunction:
		return c.capture(e, at)
	case name == coalesceFunction:
		return c.coalesce(e)
	case name == nowFunction:
		return c.now()
	case name == decodedFunction:
		if !c.isVariable(args[0], "key") {
			c.refuse(e, "only the key can be decoded, as in decoded(key)")
		}
		return c.decodedKey(true)
	default:
		return c.libraryCall(e, at)
	}
}

func sizeOf(run operand, at *site) operand {
	return func(ev *Evaluator) (value, error) {
		v, err := run(ev)
		if err == nil && !v.kind.isText() && !v.kind.isCollection() {
			err = at.fail(cannotTake(overloads.Size, v), v)
		}
		return integer(int64(ev.size(&v))), err
	}
}

func (c *compiler) ordering(e ast.Expr, accepted []order, at *site) operand {
	return c.binary(e, func(ev *Evaluator, a, b value) (value, error) {
		found := ev.compare(&a, &b)
		if found == incomparable {
			return value{}, at.fail(fmt.Sprintf("%s cannot be compared with %s", a.kind, b.kind), a, b)
		}
		return boolean(slices.Contains(accepted, found)), nil
	})
}

func (c *compiler) textTest(e ast.Expr, test func(text, part string) bool, at *site) operand {
	name := e.AsCall().FunctionName()
	return c.binary(e, func(ev *Evaluator, text, part value) (value, error) {
		if !text.kind.isText() || !part.kind.isText() {
			return value{}, at.fail(cannotTake(name, text, part), text, part)
		}
		return boolean(ev.spend((len(text.text)+len(part.text))/bytesPerStep) && test(text.text, part.text)), nil
	})
}

func (c *compiler) match(e ast.Expr, source string, at *site) operand {
	args := arguments(e)
	compiled, err := pattern.Compile(source)
	if err != nil {
		c.refuse(args[1], "%v", err)
	}
	return c.binary(e, func(ev *Evaluator, text, source value) (value, error) {
		if !text.kind.isText() {
			return value{}, at.fail(cannotTake(overloads.Matches, text, source), text, source)
		}
		return boolean(ev.spend(len(text.text)) && compiled.Matches(text.text)), nil
	})
}

// cannotTake returns the message for a call with arguments of the wrong kinds.
func cannotTake(function string, args ...value) string {
	kinds := make([]string, len(args))
	for i, arg := range args {
		kinds[i] = arg.kind.String()
	}
	return fmt.Sprintf("%s cannot take %s", displayName(function), strings.Join(kinds, " and "))
}

func displayName(function string) string {
	if symbol, isOperator := operators.FindReverse(function); isOperator {
		return symbol
	}
	return function + "()"
}

var arithmetic = []string{operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo}

// unify gives two numbers the one type that CEL's arithmetic demands.
func unify(operator string, a, b value) (_, _ value) {
	// A decimal may be whole in one record and not in the next, and must not act as an int in some.
	if operator == operators.Modulo {
		a = narrow(a)
		b = narrow(b)
	}
	isInteger := func(v value) bool { return v.kind == intKind || v.kind == uintKind }
	isNegative := func(v value) bool { return v.kind == intKind && int64(v.word) < 0 }
	isHuge := func(v value) bool { return v.kind == uintKind && v.word > math.MaxInt64 }
	switch {
	case !isInteger(a) || !isInteger(b):
	case a.kind == b.kind:
		return a, b
	case !isHuge(a) && !isHuge(b):
		return integer(int64(a.word)), integer(int64(b.word))
	case !isNegative(a) && !isNegative(b):
		return unsigned(a.word), unsigned(b.word)
	}
	return float(a.float()), float(b.float())
}

// narrow makes a whole decimal an int, which loses no digit.
func narrow(v value) value {
	if v.kind == decimalKind {
		if exact, ok := v.decimal(); ok {
			if n, isWhole := exact.Int64(); isWhole {
				return integer(n)
			}
		}
	}
	return v
}
