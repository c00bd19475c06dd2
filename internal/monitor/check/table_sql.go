package check

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/sink/table"
)

// This file spells a side's expressions in GoogleSQL, where that means exactly what the CEL does.
// A name is quoted and a value is a parameter, so nothing from the config is ever read as SQL.

var paramName = regexp.MustCompile(`@weir_\d+`)

// operand is a column or a constant in GoogleSQL. The zero operand is one that has no such spelling.
type operand struct {
	sql string
	// typ is empty for the constant null. A DATE or a DATETIME is cast to TIMESTAMP.
	typ layout.Type
}

// pathOf returns the names that lead from record to a field, or nil for any other expression.
func pathOf(e ast.Expr) []string {
	var outer ast.Expr
	var name string
	switch {
	case e.Kind() == ast.IdentKind && e.AsIdent() == "record":
		return []string{}
	case e.Kind() == ast.SelectKind:
		outer = e.AsSelect().Operand()
		name = e.AsSelect().FieldName()
	case e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.Index:
		outer = e.AsCall().Args()[0]
		name, _ = constantOf(e.AsCall().Args()[1]).(string)
	}
	if name == "" || isHas(outer) {
		return nil
	}
	if path := pathOf(outer); path != nil {
		return append(path, name)
	}
	return nil
}

func isHas(e ast.Expr) bool { return e.Kind() == ast.SelectKind && e.AsSelect().IsTestOnly() }

// constantOf returns nil for what is no literal.
func constantOf(e ast.Expr) any {
	if e.Kind() != ast.LiteralKind {
		return nil
	}
	return e.AsLiteral().Value()
}

// column spells a field that is in no list, and is none.
func (s *tableSide) column(e ast.Expr) (found operand) {
	columns := s.Columns
	steps := []string{"weir_row"}
	for _, name := range pathOf(e) {
		column := layout.Find(columns, name)
		quoted, err := table.Quote(name)
		if column == nil || column.Name != name || column.Repeated || column.Type == layout.JSON || err != nil {
			return operand{}
		}
		columns = column.Fields
		steps = append(steps, quoted)
		found = operand{strings.Join(steps, "."), column.Type}
	}
	if found.typ == layout.Date || found.typ == layout.DateTime {
		return operand{"CAST(" + found.sql + " AS TIMESTAMP)", layout.Timestamp}
	}
	return found
}

func (s *tableSide) operand(e ast.Expr) operand {
	switch value := constantOf(e).(type) {
	case string:
		return operand{s.tables.param(value), layout.String}
	case int64:
		return operand{s.tables.param(value), layout.Int64}
	case bool:
		return operand{s.tables.param(value), layout.Bool}
	}
	switch {
	case e.Kind() == ast.LiteralKind && e.AsLiteral().Type().TypeName() == "null_type":
		return operand{sql: "NULL"}
	case e.Kind() == ast.CallKind && e.AsCall().FunctionName() == overloads.TypeConvertTimestamp:
		text, _ := constantOf(e.AsCall().Args()[0]).(string)
		if at, err := time.Parse(time.RFC3339Nano, text); err == nil && at.Nanosecond()%1000 == 0 {
			return operand{s.tables.param(at), layout.Timestamp}
		}
	case !isHas(e):
		return s.column(e)
	}
	return operand{}
}

var (
	junctions   = map[string]string{operators.LogicalAnd: " AND ", operators.LogicalOr: " OR "}
	orderings   = map[string]string{operators.Less: "<", operators.LessEquals: "<=", operators.Greater: ">", operators.GreaterEquals: ">="}
	exactlyLike = []layout.Type{layout.String, layout.Int64, layout.Bool, layout.Timestamp}
)

// condition spells a filter so that it is NULL just where the filter fails, which is where it orders a null.
// AND and OR then pass over that as && and || do. It returns nothing for one that has no spelling.
func (s *tableSide) condition(e ast.Expr) string {
	if isHas(e) {
		return spell("(%s IS NOT NULL)", s.column(e).sql)
	}
	if flag := s.operand(e); flag.typ == layout.Bool {
		return spell("IFNULL(%s, FALSE)", flag.sql)
	}
	if e.Kind() != ast.CallKind {
		return ""
	}
	args := e.AsCall().Args()
	switch name := e.AsCall().FunctionName(); {
	case junctions[name] != "":
		return spell("(%s"+junctions[name]+"%s)", s.condition(args[0]), s.condition(args[1]))
	case name == operators.LogicalNot:
		return spell("(NOT %s)", s.condition(args[0]))
	case name == operators.Equals:
		return equality(s.operand(args[0]), s.operand(args[1]))
	case name == operators.NotEquals:
		return spell("(NOT %s)", equality(s.operand(args[0]), s.operand(args[1])))
	case orderings[name] != "":
		return comparison(s.operand(args[0]), orderings[name], s.operand(args[1]))
	case name == operators.In && args[1].Kind() == ast.ListKind:
		var equalities []string
		for _, element := range args[1].AsList().Elements() {
			equalities = append(equalities, equality(s.operand(args[0]), s.operand(element)))
		}
		if !slices.Contains(equalities, "") {
			return spell("(%s)", strings.Join(equalities, " OR "))
		}
	}
	return ""
}

func equality(a, b operand) string {
	switch {
	case b.typ == "":
		return spell("(%s IS %s)", a.sql, b.sql)
	case a.typ == "":
		return spell("(%s IS %s)", b.sql, a.sql)
	}
	return spell("IFNULL(%s, %s IS NULL AND %s IS NULL)", comparison(a, "=", b), a.sql, b.sql)
}

func comparison(a operand, operator string, b operand) string {
	if a.typ != b.typ || !slices.Contains(exactlyLike, a.typ) {
		return ""
	}
	return spell("(%s %s %s)", a.sql, operator, b.sql)
}

// spell is Sprintf, but gives nothing if any part is missing.
func spell(format string, parts ...any) string {
	if slices.Contains(parts, "") {
		return ""
	}
	return fmt.Sprintf(format, parts...)
}

// eventTimeSQL returns nothing unless the side's event time is a column of times.
func (s *tableSide) eventTimeSQL() string {
	if s.eventTime == nil {
		return ""
	}
	if at := s.operand(s.eventTime.Tree()); at.typ == layout.Timestamp {
		return at.sql
	}
	return ""
}

// between returns the condition that a row is from one time up to another, or has none.
func (s *tableSide) between(low, high int64) string {
	at := s.eventTimeSQL()
	condition := "TRUE"
	if at != "" && low > model.MinMicros/1000 {
		condition += fmt.Sprintf(" AND (%[1]s >= %[2]s OR %[1]s IS NULL)", at, s.tables.param(time.UnixMilli(low)))
	}
	if at != "" && high < model.MaxMicros/1000 {
		condition += fmt.Sprintf(" AND (%[1]s < %[2]s OR %[1]s IS NULL)", at, s.tables.param(time.UnixMilli(high)))
	}
	return condition
}

func (s *tableSide) filterSQL() string {
	if s.filter == nil {
		return "TRUE"
	}
	return s.condition(s.filter.Tree())
}

// clausesFor returns FROM and WHERE for the rows between two times that pass the filter, and for those in the run's range on
// which it fails. If they leave in more than that, unspelled is the key of the expression that has no spelling.
func (r *run) clausesFor(s *tableSide, low, high int64) (clauses, unspelled string, err error) {
	name, err := s.Table.SQL()
	if err != nil {
		return "", "", err
	}
	partitions, err := s.Partitions("weir_row", "")
	filter := spell(" AND IFNULL(%s, %s)", s.filterSQL(), s.between(r.from, r.to))
	if filter == "" {
		unspelled = "filter"
	} else if s.eventTime != nil && s.eventTimeSQL() == "" {
		unspelled = "event_time"
	}
	return fmt.Sprintf(" FROM %s AS weir_row WHERE (%s) AND %s%s", name, partitions, s.between(low, high), filter), unspelled, err
}

// windowSQL is windowOf in GoogleSQL, whose MOD keeps the sign of a time before 1970.
func (c *Check) windowSQL(millis string) string {
	if c.window == 0 {
		return "IF(" + millis + " IS NULL, NULL, 0)"
	}
	return fmt.Sprintf("%[1]s - MOD(MOD(%[1]s, %[2]d) + %[2]d, %[2]d)", millis, c.window)
}

// millisSQL returns a row's event time as a number, which is 0 for a side without times. It is NULL for a row that cannot be judged.
func (s *tableSide) millisSQL() string {
	millis := "0"
	if s.eventTime != nil {
		millis = "UNIX_MILLIS(" + s.eventTimeSQL() + ")"
	}
	return fmt.Sprintf("IF(%s IS NULL, NULL, %s)", s.filterSQL(), millis)
}
