package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/support/suggest"
)

// Check returns a one-line error that names each field that the expression reads and the type lacks.
// Such a field evaluates to null, so a typo would silently skip records.
func (e *Expr) Check(record *model.Type) error {
	var c checker
	c.visit(e.tree, scopeOf(record))
	return c.missing.err()
}

func scopeOf(record *model.Type) map[string]schemaType {
	root := schemaType{typ: record, path: "record"}
	return map[string]schemaType{"record": root, ".record": root}
}

type problems []string

func (p *problems) add(format string, args ...any) {
	if problem := fmt.Sprintf(format, args...); !slices.Contains(*p, problem) {
		*p = append(*p, problem)
	}
}

func (p problems) err() error {
	if len(p) == 0 {
		return nil
	}
	return errors.New(strings.Join(p, "; "))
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

// checker finds the fields that a type lacks, and the operations that the fields' types rule out.
type checker struct {
	missing, mismatches problems
	valuesMayStray      bool
}

func (c *checker) selection(from schemaType, name string) schemaType {
	path := from.path + "." + name
	switch {
	case from.typ == nil || (from.typ.Kind == model.JSON && !from.repeated):
		return schemaType{}
	case from.isMap():
		return from.field(1, path)
	case from.repeated:
		c.missing.add("%s is a list, so it has no field %q; use %[1]s.exists(x, x.%[2]s ...)", from.path, name)
	case from.typ.Kind != model.Record:
		c.missing.add("%s has the type %s, so it has no field %q", from.path, from.typ.Kind, name)
	case fieldIndex(from.typ, name) >= 0:
		return from.field(fieldIndex(from.typ, name), path)
	default:
		names := make([]string, len(from.typ.Fields))
		for i, field := range from.typ.Fields {
			names[i] = field.Name
		}
		c.missing.add("the schema has no field %s%s", path, suggest.Hint(name, names))
	}
	return schemaType{}
}
