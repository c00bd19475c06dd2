package expr

import (
	"cmp"
	"math"
	"slices"
	"unicode/utf8"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/support/pattern"
)

// Most conditions compare one field with a literal. This file answers those straight from the field's cell.
// Whenever the cell is not of the expected kind, as for a null, the general code decides.

// quickText is the longest text that is tested here. Its cost is too small to count.
const quickText = 256

// fieldRef is a.b.c, from the record or from a macro's element.
type fieldRef struct {
	// slot is the element's among the locals, or -1.
	slot  int
	links []*link
}

func (c *compiler) fieldRef(e ast.Expr) (fieldRef, bool) {
	if e.Kind() == ast.SelectKind {
		parent, ok := c.fieldRef(e.AsSelect().Operand())
		parent.links = append(parent.links, &link{name: e.AsSelect().FieldName()})
		return parent, ok
	}
	for slot, local := range slices.Backward(c.scope) {
		if local == e.AsIdent() {
			return fieldRef{slot: slot}, true
		}
	}
	return fieldRef{slot: -1}, c.dialect == nil && c.isVariable(e, "record") || c.dialect != nil && e.AsIdent() == c.dialect.Subject
}

// find returns the cell of the field, or a null one.
func (r *fieldRef) find(ev *Evaluator) tape.Cell {
	cell, _ := r.findTyped(ev)
	return cell
}

func (r *fieldRef) findTyped(ev *Evaluator) (tape.Cell, *model.Type) {
	t := ev.in.Tape
	typ := ev.in.Type
	cell := ev.in.Root
	if r.slot >= 0 {
		local := &ev.locals[r.slot]
		if local.kind != recordKind {
			return tape.Cell{}, nil
		}
		typ = local.typ
		cell = tape.Cell{Word: local.word}
	}
	if t == nil || typ == nil {
		return tape.Cell{}, nil
	}
	for i, l := range r.links {
		if cell.Kind != model.Record && (i > 0 || cell.Kind != model.Null) {
			return tape.Cell{}, nil
		}
		at := l.find(typ)
		if at < 0 {
			return tape.Cell{}, nil
		}
		cell = t.Field(cell, at)
		typ = typ.Fields[at].Type
	}
	return cell, typ
}

// quicken returns a condition that gives what the general one does for e, and sooner if it can.
func (c *compiler) quicken(e ast.Expr, general condition) condition {
	if e.Kind() == ast.SelectKind && e.AsSelect().IsTestOnly() && c.dialect == nil {
		if field, ok := c.fieldRef(e); ok {
			return quickHas(field, general)
		}
	}
	if e.Kind() == ast.ComprehensionKind && c.err == nil {
		return c.quickMacro(e.AsComprehension(), general)
	}
	if e.Kind() != ast.CallKind || len(arguments(e)) != 2 || c.err != nil {
		return general
	}
	name := e.AsCall().FunctionName()
	subject := arguments(e)[0]
	literal := arguments(e)[1]
	isSize := subject.AsCall().FunctionName() == overloads.Size
	if isSize {
		subject = arguments(subject)[0]
	}
	field, ok := c.fieldRef(subject)
	if !ok || subject.AsSelect().IsTestOnly() {
		return general
	}
	accepted, compares := acceptedOrders[name]
	if bound, isNumber := smallNumber(literal); compares && isNumber {
		if isSize {
			return quickSize(field, accepted, bound, general)
		}
		return quickNumber(field, accepted, bound, general)
	}
	if test := textTestOf(name, literal); test != nil && !isSize {
		return func(ev *Evaluator) (bool, error) {
			if cell := field.find(ev); cell.Kind == model.String && cell.Size() <= quickText {
				return test(view(ev.in.Tape.Bytes(cell))), nil
			}
			return general(ev)
		}
	}
	return general
}

// quickMacro answers all and exists over a short list. An error is left to the general code, since a later element may hide it.
func (c *compiler) quickMacro(macro ast.ComprehensionExpr, general condition) condition {
	const short = 64
	list, isField := c.fieldRef(macro.IterRange())
	step := macro.LoopStep().AsCall()
	deciding := step.FunctionName() == operators.LogicalOr
	// The body is compiled a second time here, so a macro within another is left alone.
	if !isField || len(c.scope) > 0 || !deciding && step.FunctionName() != operators.LogicalAnd {
		return general
	}
	c.scope = []string{macro.AccuVar(), macro.IterVar()}
	body := c.condition(step.Args()[1])
	c.scope = nil
	return func(ev *Evaluator) (bool, error) {
		cell, typ := list.findTyped(ev)
		if cell.Kind != model.List || typ.MapEntry || cell.Len() > short {
			return general(ev)
		}
		for at := cell.First(); at != 0; at = ev.in.Tape.Cells[at].Next() {
			ev.locals[1] = ev.cell(ev.in.Tape.Cells[at], typ)
			if result, err := body(ev); err != nil {
				return general(ev)
			} else if result == deciding {
				return deciding, nil
			}
		}
		return !deciding, nil
	}
}

// acceptedOrders says whether an operator holds for less, the same, and greater.
var acceptedOrders = map[string][3]bool{
	operators.Less: {true, false, false}, operators.LessEquals: {true, true, false}, operators.Equals: {false, true, false},
	operators.Greater: {false, false, true}, operators.GreaterEquals: {false, true, true}, operators.NotEquals: {true, false, true},
}

// smallNumber returns a literal that is so small that rounding an integer to a double cannot change their order.
func smallNumber(e ast.Expr) (number float64, ok bool) {
	if e.Kind() != ast.LiteralKind {
		return 0, false
	}
	v := fromCEL(e.AsLiteral())
	return v.float(), v.kind.isNumber() && math.Abs(v.float()) < 1<<53
}

func quickHas(field fieldRef, general condition) condition {
	return func(ev *Evaluator) (bool, error) {
		if kind := field.find(ev).Kind; kind != model.Null && kind != model.JSON && kind != model.List {
			return true, nil
		}
		return general(ev)
	}
}

func quickNumber(field fieldRef, accepted [3]bool, bound float64, general condition) condition {
	return func(ev *Evaluator) (bool, error) {
		switch cell := field.find(ev); {
		case cell.Kind == model.Int:
			return accepted[1+cmp.Compare(float64(cell.Int()), bound)], nil
		case cell.Kind == model.Float && !math.IsNaN(cell.Float()):
			return accepted[1+cmp.Compare(cell.Float(), bound)], nil
		case cell.Kind == model.Number && cell.Size() <= quickText:
			// Only numbers that round alike need a closer look.
			if number := (&value{kind: decimalKind, text: view(ev.in.Tape.Bytes(cell))}).float(); number != bound {
				return accepted[1+cmp.Compare(number, bound)], nil
			}
		}
		return general(ev)
	}
}

func quickSize(field fieldRef, accepted [3]bool, bound float64, general condition) condition {
	return func(ev *Evaluator) (bool, error) {
		switch cell := field.find(ev); {
		case cell.Kind == model.String && cell.Size() <= quickText:
			return accepted[1+cmp.Compare(float64(utf8.RuneCountInString(view(ev.in.Tape.Bytes(cell)))), bound)], nil
		case cell.Kind == model.List:
			return accepted[1+cmp.Compare(float64(cell.Len()), bound)], nil
		}
		return general(ev)
	}
}

// textTestOf returns what a function with a literal says of a string, or nil.
func textTestOf(function string, literal ast.Expr) func(string) bool {
	if function == operators.In && literal.Kind() == ast.ListKind {
		var listed []string
		for _, element := range literal.AsList().Elements() {
			text, isText := element.AsLiteral().(types.String)
			if !isText {
				return nil
			}
			listed = append(listed, string(text))
		}
		return func(text string) bool { return slices.Contains(listed, text) }
	}
	other, isText := literal.AsLiteral().(types.String)
	switch test := textTests[function]; {
	case !isText:
	case function == operators.Equals, function == operators.NotEquals:
		wanted := function == operators.Equals
		return func(text string) bool { return (text == string(other)) == wanted }
	case function == overloads.Matches:
		return pattern.Must(string(other)).Matches // the general code has compiled it
	case test != nil:
		return func(text string) bool { return test(text, string(other)) }
	}
	return nil
}
