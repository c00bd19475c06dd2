package googlesql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

// term is a translated expression.
type term struct {
	sql string
	typ *schema.Field
	// null marks the literal NULL, which takes any type.
	null                bool
	aggregate, analytic bool
	// ungrouped names a column that it reads outside any aggregate or grouped expression.
	ungrouped string
	// reads lists every column that it reads, as label.name.
	reads []string
}

func scalar(typ string) *schema.Field { return &schema.Field{Type: typ, Mode: schema.Nullable} }

// named returns f as a column of a result.
func named(f *schema.Field, name string) *schema.Field {
	column := scalar(f.Type)
	column.Name = name
	column.Fields = f.Fields
	column.RangeElement = f.RangeElement
	if f.Mode == schema.Repeated {
		column.Mode = f.Mode
	}
	return column
}

func (t term) typeName() string {
	if t.typ.Mode == schema.Repeated {
		return "ARRAY<" + t.typ.Type + ">"
	}
	return t.typ.Type
}

func (t term) is(typ string) bool { return t.null || t.typeName() == typ }

// ordered lists the types whose stored forms SQLite compares as BigQuery compares the values.
var ordered = []string{schema.Int, schema.Bool, schema.String, schema.Bytes, schema.Date, schema.Time, schema.DateTime, schema.Timestamp}

func (t term) mustCompare(use string) {
	if !slices.Contains(ordered, t.typeName()) {
		fail("%s does not support expressions of type %s", use, t.typeName())
	}
}

func (t term) mustBeOfRow(clause string) {
	if t.aggregate || t.analytic {
		fail("Aggregate and analytic functions are not allowed in %s", clause)
	}
}

func (s *scope) term(n *node) term {
	switch n.kind {
	case callNode:
		return s.grouped(s.call(n))
	case pathNode:
		return s.grouped(s.resolve(n.path))
	case integerNode:
		if _, err := strconv.ParseInt(n.text, 10, 64); err != nil {
			fail("Invalid integer literal: %s", n.text)
		}
		// A bare number would be a column's place to SQLite's GROUP BY and ORDER BY.
		return term{sql: "(0+ " + n.text + ")", typ: scalar(schema.Int)}
	case stringNode:
		return term{sql: quote(n.text), typ: scalar(schema.String)}
	case literalNode:
		stored, _ := parseScalar(n.text, n.args[0].text)
		literal, _ := stored.(string)
		if literal == "" || n.text == schema.String {
			fail("Invalid %s literal", n.text)
		}
		return term{sql: quote(literal), typ: scalar(n.text)}
	case parameterNode:
		t, ok := s.parameters[strings.ToLower(n.text)]
		if !ok {
			fail("Query parameter '%s' not found", n.text)
		}
		return t
	default:
		if n.text == "NULL" {
			return term{sql: n.text, typ: scalar(schema.Int), null: true}
		}
		return term{sql: "(0+" + n.text + ")", typ: scalar(schema.Bool)}
	}
}

func (s *scope) grouped(t term) term {
	if slices.Contains(s.groups, t.sql) {
		t.ungrouped = ""
	}
	return t
}

// resolve prefers a name in the SELECT list, then a table's alias, then a column.
func (s *scope) resolve(path []string) term {
	var found []term
	name := path[0]
	members := path[1:]
	for _, output := range s.outputs {
		if strings.EqualFold(output.typ.Name, name) {
			found = append(found, output)
		}
	}
	if found == nil {
		relations := s.relations
		if i := slices.IndexFunc(relations, func(r relation) bool { return strings.EqualFold(r.alias, name) }); i >= 0 {
			if len(members) == 0 {
				fail("%s is a table's alias, and so a STRUCT of its whole row", name)
			}
			relations = relations[i : i+1]
			name = members[0]
			members = members[1:]
		}
		for _, r := range relations {
			found = append(found, r.find(name)...)
		}
	}
	if len(found) == 0 {
		fail("Unrecognized name: %s", name)
	}
	if len(found) > 1 {
		fail("Column name %s is ambiguous", name)
	}
	t := found[0]
	for _, member := range members {
		i := schema.Find(t.typ.Fields, member)
		if i < 0 || !t.is(schema.Record) {
			fail("Cannot access field %s on a value with type %s", member, t.typeName())
		}
		t.sql = extract(t.sql, t.typ.Fields[i])
		t.typ = t.typ.Fields[i]
	}
	return t
}

// extract reads a member of a RECORD, which is stored as JSON.
func extract(record string, member *schema.Field) string {
	if member.Mode != schema.Repeated && slices.Contains([]string{schema.Bytes, schema.Float, schema.JSON}, member.Type) {
		fail("The BigQuery stand-in cannot take a %s out of a STRUCT; select the whole STRUCT", member.Type)
	}
	return "json_extract(" + record + "," + quote(`$."`+member.Name+`"`) + ")"
}
