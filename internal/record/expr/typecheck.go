package expr

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/weir/weir/internal/record/model"
)

// CheckTypes is Check, and also names each operation that the fields' types rule out. Where values
// may stray from their schema, as in JSON, it allows == and != between any two, which is how to ask.
func (e *Expr) CheckTypes(record *model.Type, valuesMayStray bool) error {
	c := checker{valuesMayStray: valuesMayStray}
	c.need(c.visit(e.tree, scopeOf(record)), "a condition", aBool)
	return cmp.Or(c.missing.err(), c.mismatches.err())
}

// family is the types that mix in an operation. The empty one could be anything.
type family string

const (
	aBool     family = "a bool"
	aNumber   family = "a number"
	someText  family = "text"
	aTime     family = "a time"
	aDuration family = "a duration"
	aList     family = "a list"
	aMap      family = "a map"
	aRecord   family = "a record"
)

// typed is what is known of a subexpression.
type typed struct {
	schemaType
	family family
	// spelling is a string literal's value.
	spelling *string
}

func typedAs(s schemaType) typed {
	t := typed{schemaType: s}
	switch {
	case s.typ == nil:
	case s.isMap():
		t.family = aMap
	case s.repeated:
		t.family = aList
	default:
		t.family = map[model.Kind]family{
			model.Bool: aBool, model.Int: aNumber, model.Uint: aNumber, model.Float: aNumber, model.Decimal: aNumber, model.Number: aNumber,
			model.Timestamp: aTime, model.DateTime: aTime, model.Date: aTime, model.Time: aDuration,
			model.String: someText, model.Bytes: someText, model.Record: aRecord,
		}[s.typ.Kind]
	}
	return t
}

func (t typed) String() string {
	if t.path == "" {
		return string(t.family)
	}
	return fmt.Sprintf("%s (%s)", t.path, t.family)
}

// spellsTime reports text that may compare with a time.
func (t typed) spellsTime() bool {
	return t.family == someText && (t.spelling == nil || spelledTime(*t.spelling).kind != nullKind)
}

func (c *checker) need(t typed, user string, families ...family) {
	if t.family != "" && !slices.Contains(families, t.family) {
		c.mismatches.add("%s cannot take %s", user, t)
	}
}

func (c *checker) visit(e ast.Expr, scope map[string]schemaType) typed {
	if from, name, ok := asSelection(e); ok {
		selected := typedAs(c.selection(c.visit(from, scope).schemaType, name))
		if e.Kind() == ast.SelectKind && e.AsSelect().IsTestOnly() {
			return typed{family: aBool}
		}
		return selected
	}
	switch e.Kind() {
	case ast.IdentKind:
		return typedAs(scope[e.AsIdent()])
	case ast.LiteralKind:
		switch literal := e.AsLiteral().(type) {
		case types.Bool:
			return typed{family: aBool}
		case types.Int, types.Uint, types.Double:
			return typed{family: aNumber}
		case types.String:
			return typed{family: someText, spelling: new(string(literal))}
		}
	case ast.ComprehensionKind:
		macro := e.AsComprehension()
		inner := maps.Clone(scope)
		over := c.visit(macro.IterRange(), scope)
		c.need(over, "a macro", aList, aMap, aRecord)
		inner[macro.IterVar()] = over.element()
		if over.isMap() {
			inner[macro.IterVar()] = schemaType{}
		}
		c.visit(macro.LoopStep(), inner)
	case ast.CallKind:
		if args := arguments(e); e.AsCall().FunctionName() == operators.In && args[1].Kind() == ast.ListKind {
			sought := c.visit(args[0], scope)
			for _, element := range args[1].AsList().Elements() {
				c.call(operators.Equals, []typed{sought, c.visit(element, scope)})
			}
			return typed{family: aBool}
		}
		var operands []typed
		for _, argument := range arguments(e) {
			operands = append(operands, c.visit(argument, scope))
		}
		return c.call(e.AsCall().FunctionName(), operands)
	case ast.ListKind:
		c.visitFields(scope, e.AsList().Elements()...)
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			c.visitFields(scope, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	}
	return typed{}
}

// visitFields looks for missing fields alone.
func (c *checker) visitFields(scope map[string]schemaType, parts ...ast.Expr) {
	before := c.mismatches
	for _, part := range parts {
		c.visit(part, scope)
	}
	c.mismatches = before
}

func (c *checker) call(function string, operands []typed) typed {
	name := function
	if symbol, ok := operators.FindReverse(function); ok && symbol != "" {
		name = symbol
	}
	all := func(families ...family) {
		for _, operand := range operands {
			c.need(operand, name, families...)
		}
	}
	switch function {
	case operators.Index:
		return typedAs(operands[0].element())
	case operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot:
		all(aBool)
	case operators.Conditional:
		c.need(operands[0], "a condition", aBool)
		return typed{}
	case operators.Equals, operators.NotEquals:
		if !c.valuesMayStray {
			c.compare(operands[0], operands[1])
		}
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		all(aBool, aNumber, someText, aTime, aDuration)
		c.compare(operands[0], operands[1])
	case operators.In:
		c.need(operands[1], name, aList, aMap, aRecord)
	case operators.Multiply, operators.Divide, operators.Modulo, operators.Negate:
		all(aNumber)
		return typed{family: aNumber}
	case operators.Add, operators.Subtract:
		if operands[0].family != aNumber && operands[1].family != aNumber {
			return typed{}
		}
		all(aNumber)
		return typed{family: aNumber}
	case "size":
		all(someText, aList, aMap, aRecord)
		return typed{family: aNumber}
	case "startsWith", "endsWith", "contains", "matches":
		all(someText)
	case "lowerAscii", "upperAscii", "trim", "substring", "replace", "charAt", "string":
		if function != "string" {
			c.need(operands[0], name, someText)
		}
		return typed{family: someText}
	case "int", "uint", "double", decimalFunction:
		return typed{family: aNumber}
	case "timestamp":
		return typed{family: aTime}
	case "duration":
		return typed{family: aDuration}
	default:
		return typed{}
	}
	return typed{family: aBool}
}

func (c *checker) compare(a, b typed) {
	fits := func(a, b typed) bool {
		return a.family == "" || a.family == b.family || (a.family == aMap && b.family == aRecord) ||
			((a.family == aTime || a.family == aDuration) && b.spellsTime())
	}
	if !fits(a, b) && !fits(b, a) {
		c.mismatches.add("%s does not compare with %s", a, b)
	}
}
