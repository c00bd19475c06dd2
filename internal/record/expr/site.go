package expr

import (
	"cmp"
	"errors"

	"cel.dev/cel-go/common/ast"

	"github.com/weir/weir/internal/fault"
)

// site is where in the expression something can go wrong.
type site struct {
	place string
	// paths are those of the operands that are plain fields.
	paths []string
}

func (c *compiler) site(e ast.Expr, operands ...ast.Expr) *site {
	s := &site{place: describePlace(c.tree.SourceInfo().GetStartLocation(e.ID()))}
	for _, operand := range operands {
		s.paths = append(s.paths, c.fieldPath(operand))
	}
	return s
}

// fail names the field of a null operand, or else of the first. The reason must hold no value.
func (s *site) fail(why string, operands ...value) error {
	err := &fault.Error{Class: fault.BadRecord, ID: fault.FilterFailed, Cause: &failure{place: s.place, reason: why}}
	for i, operand := range operands {
		if operand.kind == nullKind {
			err.Field = s.paths[i]
			err.Remedy = "test for a value first, as in has(record.a) && record.a > 0"
			break
		}
		err.Field = cmp.Or(err.Field, s.paths[i])
	}
	return err
}

type failure struct{ place, reason string }

func (f *failure) Error() string { return "the expression fails at " + f.place + ": " + f.reason }

func reasonOf(err error) string {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.reason
	}
	return err.Error()
}
