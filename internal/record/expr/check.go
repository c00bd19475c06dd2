package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/support/suggest"
)

// Check returns a one-line error that names each field that the expression reads and the type lacks.
// Such a field evaluates to null, so a typo would silently skip records.
func (e *Expr) Check(record *model.Type) error {
	root := schemaType{typ: record, path: "record"}
	var c checker
	c.visit(e.tree, map[string]schemaType{"record": root, ".record": root})
	if len(c.problems) == 0 {
		return nil
	}
	return errors.New(strings.Join(c.problems, "; "))
}

// schemaType is a subexpression's type according to the schema. The zero value means that it is unknown.
type schemaType struct {
	typ      *model.Type
	repeated bool
	path     string
}

func (s schemaType) isMap() bool { return s.repeated && s.typ.MapEntry }

func (s schemaType) field(index int, path string) schemaType {
	field := s.typ.Fields[index]
	return schemaType{typ: field.Type, repeated: field.Repeated, path: path}
}

// element is s[...].
func (s schemaType) element() schemaType {
	switch {
	case s.isMap():
		return s.field(1, s.path+"[]")
	case s.repeated:
		return schemaType{typ: s.typ, path: s.path + "[]"}
	default:
		return schemaType{}
	}
}

type checker struct{ problems []string }

func (c *checker) visit(e ast.Expr, scope map[string]schemaType) schemaType {
	if from, name, ok := asSelection(e); ok {
		return c.selection(c.visit(from, scope), name)
	}
	var children []ast.Expr
	switch e.Kind() {
	case ast.IdentKind:
		return scope[e.AsIdent()]
	case ast.ComprehensionKind:
		macro := e.AsComprehension()
		inner := maps.Clone(scope)
		over := c.visit(macro.IterRange(), scope)
		inner[macro.IterVar()] = over.element()
		if over.isMap() {
			inner[macro.IterVar()] = schemaType{}
		}
		c.visit(macro.LoopStep(), inner)
	case ast.CallKind:
		children = arguments(e)
		if e.AsCall().FunctionName() == operators.Index {
			container := c.visit(children[0], scope)
			c.visit(children[1], scope)
			return container.element()
		}
	case ast.ListKind:
		children = e.AsList().Elements()
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			children = append(children, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	}
	for _, child := range children {
		c.visit(child, scope)
	}
	return schemaType{}
}

func (c *checker) selection(from schemaType, name string) schemaType {
	var problem string
	path := from.path + "." + name
	switch {
	case from.typ == nil || (from.typ.Kind == model.JSON && !from.repeated):
		return schemaType{}
	case from.isMap():
		return from.field(1, path)
	case from.repeated:
		problem = fmt.Sprintf("%s is a list, so it has no field %q; use %[1]s.exists(x, x.%[2]s ...)", from.path, name)
	case from.typ.Kind != model.Record:
		problem = fmt.Sprintf("%s has the type %s, so it has no field %q", from.path, from.typ.Kind, name)
	case fieldIndex(from.typ, name) >= 0:
		return from.field(fieldIndex(from.typ, name), path)
	default:
		names := make([]string, len(from.typ.Fields))
		for i, field := range from.typ.Fields {
			names[i] = field.Name
		}
		problem = "the schema has no field " + path + suggest.Hint(name, names)
	}
	if !slices.Contains(c.problems, problem) {
		c.problems = append(c.problems, problem)
	}
	return schemaType{}
}
