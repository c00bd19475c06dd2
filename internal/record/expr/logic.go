package expr

import (
	"fmt"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// condition compiles a node that must be true, false or null.
func (c *compiler) condition(e ast.Expr) condition { return c.quicken(e, c.generalCondition(e)) }

func (c *compiler) generalCondition(e ast.Expr) condition {
	if test := c.test(e); test != nil {
		c.nodes++
		return test
	}
	run := c.operand(e)
	at := c.site(e, e)
	return func(ev *Evaluator) (bool, error) {
		v, err := run(ev)
		if err == nil && v.kind != boolKind && v.kind != nullKind {
			err = at.fail(fmt.Sprintf("%s is neither true nor false", v.kind), v)
		}
		return v.word != 0, err
	}
}

// test compiles the nodes that can only give true or false, and returns nil for the others.
func (c *compiler) test(e ast.Expr) condition {
	if e.Kind() == ast.SelectKind && e.AsSelect().IsTestOnly() {
		field := c.selection(e, e.AsSelect().Operand(), e.AsSelect().FieldName())
		zeroIsSet := c.hasPresence(e)
		return func(ev *Evaluator) (bool, error) {
			v, err := field(ev)
			return ev.isSet(&v) && (zeroIsSet || !v.isZero()), err
		}
	}
	if e.Kind() != ast.CallKind {
		return nil
	}
	name := e.AsCall().FunctionName()
	args := e.AsCall().Args()
	switch name {
	case operators.LogicalAnd, operators.LogicalOr:
		return junction(c.condition(args[0]), c.condition(args[1]), name == operators.LogicalOr)
	case operators.LogicalNot:
		inner := c.condition(args[0])
		return func(ev *Evaluator) (bool, error) {
			result, err := inner(ev)
			return !result, err
		}
	case operators.NotStrictlyFalse:
		inner := c.condition(args[0])
		return func(ev *Evaluator) (bool, error) {
			result, err := inner(ev)
			if err != nil {
				return true, nil //nolint:nilerr // a later element may yet decide the macro
			}
			return result, nil
		}
	case operators.Equals, operators.NotEquals:
		return equality(c.operand(args[0]), c.operand(args[1]), name == operators.Equals)
	default:
		return nil
	}
}

// junction is && or ||. As in CEL, a side that decides the result hides the other's error.
func junction(left, right condition, deciding bool) condition {
	return func(ev *Evaluator) (bool, error) {
		a, leftErr := left(ev)
		if leftErr == nil && a == deciding {
			return deciding, nil
		}
		b, err := right(ev)
		if leftErr == nil || (err == nil && b == deciding) {
			return b, err
		}
		return false, leftErr
	}
}

func equality(left, right operand, wanted bool) condition {
	return func(ev *Evaluator) (bool, error) {
		a, err := left(ev)
		if err != nil {
			return false, err
		}
		b, err := right(ev)
		return ev.equal(&a, &b) == wanted, err
	}
}

func (c *compiler) choice(args []ast.Expr) operand {
	test := c.condition(args[0])
	then := c.operand(args[1])
	otherwise := c.operand(args[2])
	return func(ev *Evaluator) (value, error) {
		switch result, err := test(ev); {
		case err != nil:
			return value{}, err
		case result:
			return then(ev)
		default:
			return otherwise(ev)
		}
	}
}

// loop compiles what the macros all, exists, exists_one, filter and map expand to.
func (c *compiler) loop(e ast.Expr) operand {
	macro := e.AsComprehension()
	over := c.operand(macro.IterRange())
	initial := c.operand(macro.AccuInit())
	at := c.site(e, macro.IterRange())
	totalSlot := len(c.scope)
	elementSlot := len(c.scope) + 1
	nodes := c.nodes
	c.scope = append(c.scope, macro.AccuVar(), macro.IterVar())
	c.mostLocals = max(c.mostLocals, len(c.scope))
	goesOn := c.condition(macro.LoopCondition())
	step := c.operand(macro.LoopStep())
	result := c.operand(macro.Result())
	c.scope = c.scope[:totalSlot]
	stepCost := c.nodes - nodes

	return func(ev *Evaluator) (value, error) {
		container, err := over(ev)
		if err != nil {
			return value{}, err
		}
		if !container.kind.isCollection() {
			return value{}, at.fail(fmt.Sprintf("%s has no elements", container.kind), container)
		}
		total, _ := initial(ev) // a literal
		if total.kind == listKind {
			total.built = &built{items: slices.Clone(total.built.items)} // the step appends in place
		}
		ev.locals[totalSlot] = total
		for elements := ev.iterate(&container); elements.next() && ev.spend(stepCost); {
			if more, _ := goesOn(ev); !more {
				break
			}
			ev.locals[elementSlot] = *elements.member()
			if total, err = step(ev); err != nil {
				total = value{kind: failedKind, built: &built{err: err}}
			}
			ev.locals[totalSlot] = total
		}
		return result(ev)
	}
}
