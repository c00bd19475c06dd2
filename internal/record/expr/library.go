package expr

import (
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// quadratic are the functions whose work or result can be the product of their arguments' sizes.
var quadratic = []string{overloads.Matches, "replace", "indexOf", "lastIndexOf", "split", "join"}

// harmlessErrors are the library's messages that quote nothing. No other is ever shown.
var harmlessErrors = []string{
	"division by zero", "modulus by zero", "integer overflow", "unsigned integer overflow", "duration overflow", "timestamp overflow",
}

func (c *compiler) libraryCall(e ast.Expr, at *site) operand {
	operands := c.operands(arguments(e))
	call := c.library(e, at)
	return func(ev *Evaluator) (value, error) {
		args, err := evaluate(ev, operands, make([]value, 0, len(operands)))
		if err != nil {
			return value{}, err
		}
		return call(ev, args)
	}
}

// library returns a function that hands copies of its arguments to one of cel-go's.
func (c *compiler) library(e ast.Expr, at *site) func(*Evaluator, []value) (value, error) {
	name := e.AsCall().FunctionName()
	bindings, _ := c.env.Functions()[name].Bindings()
	// The binding under the function's own name picks the overload by the arguments' types.
	named := slices.IndexFunc(bindings, func(o *functions.Overload) bool { return o.Operator == name })
	if named < 0 {
		c.refuse(e, "%s is not supported", displayName(name))
		return nil
	}
	function := bindings[named]
	isArithmetic := slices.Contains(arithmetic, name)
	isQuadratic := slices.Contains(quadratic, name)

	return func(ev *Evaluator, args []value) (value, error) {
		switch {
		case args[0].isExact() && name == operators.Negate:
			return ev.calculateExactly(operators.Subtract, new(integer(0)), &args[0], at)
		case args[0].kind == decimalKind && !isArithmetic && name != overloads.TypeConvertType && name != operators.Negate:
			// uint() and timestamp() of a whole decimal keep every digit.
			ev.spend(len(args[0].text) / bytesPerStep)
			args[0] = narrow(args[0])
		}
		converted := make([]ref.Val, len(args))
		start := ev.cost
		converted[0] = ev.toCEL(&args[0])
		firstCost := ev.cost - start
		for i := 1; i < len(args); i++ {
			converted[i] = ev.toCEL(&args[i])
		}
		if isQuadratic {
			ev.spend(firstCost * (ev.cost - start - firstCost) * bytesPerStep)
		}
		if !ev.spend(1) {
			return value{}, errTooCostly
		}
		result := invoke(function, converted)
		if failed, ok := result.(*types.Err); ok {
			return value{}, at.fail(explainRefusal(name, failed.String(), args), args...)
		}
		made := fromCEL(result)
		if made.kind == listKind {
			ev.spend(len(made.built.items) * itemCost)
		}
		return made, nil
	}
}

func explainRefusal(function, message string, args []value) string {
	switch {
	case slices.Contains(harmlessErrors, message):
		return message
	case strings.HasPrefix(message, "no such overload") || args[0].kind == nullKind:
		return cannotTake(function, args...)
	default:
		return displayName(function) + " cannot take this value"
	}
}

func invoke(function *functions.Overload, args []ref.Val) (result ref.Val) {
	// cel-go's own interpreter contains its functions' panics too.
	defer func() {
		if recover() != nil {
			result = types.NewErr("panic")
		}
	}()
	switch {
	case !args[0].Type().HasTrait(function.OperandTrait):
	case len(args) == 1 && function.Unary != nil:
		return function.Unary(args[0])
	case len(args) == 2 && function.Binary != nil:
		return function.Binary(args[0], args[1])
	case function.Function != nil:
		return function.Function(args...)
	}
	return types.NoSuchOverloadErr()
}

func (ev *Evaluator) toCEL(v *value) ref.Val {
	ev.spend(1 + len(v.text)/bytesPerStep)
	switch v.kind {
	case nullKind:
		return types.NullValue
	case boolKind:
		return types.Bool(v.word != 0)
	case intKind:
		return types.Int(v.word)
	case uintKind:
		return types.Uint(v.word)
	case floatKind, decimalKind:
		return types.Double(v.float())
	case stringKind:
		return types.String(v.text)
	case bytesKind:
		return types.Bytes(v.text)
	case timestampKind:
		return types.Timestamp{Time: time.Unix(int64(v.word), int64(v.small)).UTC()}
	case durationKind:
		return types.Duration{Duration: time.Duration(v.word)}
	case foreignKind:
		return v.built.foreign
	default:
		return ev.collectionToCEL(*v)
	}
}

func (ev *Evaluator) collectionToCEL(v value) ref.Val {
	elements := ev.iterate(&v)
	if v.kind.isList() {
		var list []ref.Val
		for elements.next() && ev.spend(itemCost) {
			list = append(list, ev.toCEL(&elements.value))
		}
		return types.NewRefValList(types.DefaultTypeAdapter, list)
	}
	entries := map[ref.Val]ref.Val{}
	for elements.next() && ev.spend(itemCost) {
		key := elements.key
		if key.kind == bytesKind {
			key.kind = stringKind // Go cannot hash a slice
		}
		entries[ev.toCEL(&key)] = ev.toCEL(&elements.value)
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, entries)
}

func fromCEL(v ref.Val) value {
	switch v := v.(type) {
	case types.Null:
		return value{}
	case types.Bool:
		return boolean(bool(v))
	case types.Int:
		return integer(int64(v))
	case types.Uint:
		return unsigned(uint64(v))
	case types.Double:
		return float(float64(v))
	case types.String:
		return value{kind: stringKind, text: string(v)}
	case types.Bytes:
		return value{kind: bytesKind, text: view(v)}
	case types.Timestamp:
		return value{kind: timestampKind, word: uint64(v.Unix()), small: uint32(v.Nanosecond())}
	case types.Duration:
		return duration(v.Duration)
	case traits.Mapper:
		var items []value
		for keys := v.Iterator(); keys.HasNext() == types.True; {
			key := keys.Next()
			items = append(items, fromCEL(key), fromCEL(v.Get(key)))
		}
		return value{kind: mapKind, built: &built{items: items}}
	case traits.Lister:
		var items []value
		for elements := v.Iterator(); elements.HasNext() == types.True; {
			items = append(items, fromCEL(elements.Next()))
		}
		return value{kind: listKind, built: &built{items: items}}
	default:
		return value{kind: foreignKind, built: &built{foreign: v}}
	}
}
