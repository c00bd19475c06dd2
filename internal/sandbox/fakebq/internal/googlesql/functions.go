package googlesql

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

// Types in a signature, besides the schema's. All of a call's generic arguments have one type.
const (
	anyType     = "T"
	orderedType = "ordered T"
	arrayType   = "ARRAY<T>"
)

// maxExpressionBytes stops forms that repeat their arguments from multiplying without end.
const maxExpressionBytes = 1 << 20

type role int

const (
	plain role = iota
	aggregate
	// numbering needs OVER.
	numbering
)

// function has its SQLite form in sql, where $1 is the first argument, and $* is all those after it.
type function struct {
	role     role
	args     []string
	variadic bool
	result   string
	sql      string
}

func signature(result, sql string, args ...string) function {
	return function{args: args, result: result, sql: sql}
}

func (f function) as(r role) function {
	f.role = r
	return f
}

func (f function) repeating() function {
	f.variadic = true
	return f
}

func comparison(operator string) function {
	return signature(schema.Bool, "($1 "+operator+" $2)", orderedType, orderedType)
}

// arithmetic fails, as BigQuery does, where SQLite would give a float for an overflow or NULL for
// a division by zero. The absolute value of the least integer is how SQLite is made to fail.
func arithmetic(operator string) function {
	result := "$1 " + operator + " $2"
	return signature(schema.Int, "CASE WHEN typeof("+result+")='integer' THEN "+result+
		" WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN abs(-9223372036854775807-($1 IS NOT NULL)) END", schema.Int, schema.Int)
}

var functions = map[string]function{
	"=": comparison("="), "!=": comparison("!="), "<>": comparison("!="),
	"<": comparison("<"), "<=": comparison("<="), ">": comparison(">"), ">=": comparison(">="),
	"+": arithmetic("+"), "-": arithmetic("-"), "*": arithmetic("*"), "DIV": arithmetic("/"), "MOD": arithmetic("%"),

	"AND":         signature(schema.Bool, "($1 AND $2)", schema.Bool, schema.Bool),
	"OR":          signature(schema.Bool, "($1 OR $2)", schema.Bool, schema.Bool),
	"NOT":         signature(schema.Bool, "(NOT $1)", schema.Bool),
	"IS NULL":     signature(schema.Bool, "($1 IS NULL)", anyType),
	"IN":          signature(schema.Bool, "($1 IN ($*))", orderedType, orderedType).repeating(),
	"IN UNNEST":   signature(schema.Bool, "($1 IN (SELECT value FROM json_each($2)))", orderedType, arrayType),
	"IF":          signature(anyType, "iif($1,$2,$3)", schema.Bool, anyType, anyType),
	"IFNULL":      signature(anyType, "ifnull($1,$2)", anyType, anyType),
	"COALESCE":    signature(anyType, "coalesce($1,$*)", anyType, anyType).repeating(),
	"LENGTH":      signature(schema.Int, "length($1)", schema.String),
	"BYTE_LENGTH": signature(schema.Int, "length($1)", schema.Bytes),
	"UNIX_MILLIS": signature(schema.Int, "(unixepoch(substr($1,1,19))*1000+CAST(substr($1,21,3) AS INTEGER))", schema.Timestamp),

	"COUNT":      signature(schema.Int, "count($1)", anyType).as(aggregate),
	"COUNTIF":    signature(schema.Int, "count(nullif($1,0))", schema.Bool).as(aggregate),
	"SUM":        signature(schema.Int, "sum($1)", schema.Int).as(aggregate),
	"AVG":        signature(schema.Float, "avg($1)", schema.Int).as(aggregate),
	"MIN":        signature(anyType, "min($1)", orderedType).as(aggregate),
	"MAX":        signature(anyType, "max($1)", orderedType).as(aggregate),
	"ANY_VALUE":  signature(anyType, "min($1)", anyType).as(aggregate),
	"LOGICAL_OR": signature(schema.Bool, "max($1)", schema.Bool).as(aggregate),
	"ROW_NUMBER": signature(schema.Int, "row_number()").as(numbering),
}

// castTo and a type name a cast as a function.
const castTo = "CAST AS "

// casts has SQLite's forms, by the type that is cast. Decimals are stored as BigQuery spells them.
var casts = map[string]map[string]string{
	castTo + "STRING": {
		schema.String: "$1", schema.Int: "CAST($1 AS TEXT)", schema.Numeric: "CAST($1 AS TEXT)", schema.BigNumeric: "CAST($1 AS TEXT)",
		schema.Bool: "CASE $1 WHEN 1 THEN 'true' WHEN 0 THEN 'false' END",
	},
	castTo + "TIMESTAMP": {schema.Timestamp: "$1", schema.DateTime: "($1||'Z')", schema.Date: "($1||'T00:00:00.000000Z')"},
}

func (s *scope) call(n *node) term {
	var args []term
	for _, arg := range n.args {
		args = append(args, s.term(arg))
	}
	f, known := functions[n.text]
	if forms := casts[n.text]; forms != nil && len(args) == 1 {
		from := args[0].typeName()
		f = signature(strings.TrimPrefix(n.text, castTo), forms[from], from)
		known = f.sql != ""
	}
	switch {
	case !known:
		fail("Function not found: %s", n.text)
	case n.over == nil && f.role == numbering:
		fail("Analytic function %s cannot be called without an OVER clause", n.text)
	case n.over != nil && f.role == plain:
		fail("Function %s does not support an OVER clause", n.text)
	case n.distinct && (n.text != "COUNT" || n.over != nil):
		fail("DISTINCT is not allowed in %s", n.text)
	case n.over != nil && n.over.preceding != "" && f.role == numbering:
		fail("Window framing clause is not allowed for analytic function %s", n.text)
	}
	if n.distinct {
		args[0].mustCompare("DISTINCT")
		args[0].sql = "DISTINCT " + args[0].sql
	}
	result := term{typ: f.check(n.text, args), sql: f.render(args)}
	if len(result.sql) > maxExpressionBytes {
		fail("The expression is too complex for the BigQuery stand-in")
	}
	if n.over != nil {
		clause, keys := s.window(n.over)
		result.sql += clause
		args = append(args, keys...)
	}
	for _, arg := range args {
		result.aggregate = result.aggregate || arg.aggregate
		result.analytic = result.analytic || arg.analytic
		result.ungrouped = cmp.Or(result.ungrouped, arg.ungrouped)
		result.reads = append(result.reads, arg.reads...)
	}
	switch {
	case n.over != nil && result.analytic:
		fail("Analytic function cannot be an argument of another analytic function")
	case n.over != nil:
		result.analytic = true
	case f.role == aggregate:
		result.mustBeOfRow("an aggregate's argument")
		result.aggregate = true
		result.ungrouped = ""
	}
	return result
}

func (s *scope) window(w *window) (clause string, keys []term) {
	separator := "PARTITION BY "
	for _, n := range w.partitionBy {
		key := s.term(n)
		key.mustCompare("PARTITION BY")
		clause = clause + separator + key.sql
		keys = append(keys, key)
		separator = ","
	}
	order, orderKeys := s.orderBy(w.orderBy, s.term)
	if w.preceding != "" {
		if len(orderKeys) != 1 || !orderKeys[0].is(schema.Int) {
			fail("A RANGE-based window with OFFSET PRECEDING or OFFSET FOLLOWING boundaries must have exactly one numeric ORDER BY key")
		}
		bound := func(digits string) string { return s.term(&node{kind: integerNode, text: digits}).sql }
		order += " RANGE BETWEEN " + bound(w.preceding) + " PRECEDING AND " + bound(w.following) + " FOLLOWING"
	}
	return " OVER (" + clause + order + ")", append(keys, orderKeys...)
}

// check returns the type of the result. It coerces nothing but NULL.
func (f function) check(name string, args []term) *schema.Field {
	var generic *term
	var types []string
	fits := len(args) == len(f.args) || f.variadic && len(args) > len(f.args)
	for i, arg := range args {
		types = append(types, arg.typeName())
		if !fits || arg.null {
			continue
		}
		switch wanted := f.args[min(i, len(f.args)-1)]; wanted {
		case anyType, orderedType:
			generic = cmp.Or(generic, &arg)
			fits = arg.is(generic.typeName()) && (wanted == anyType || slices.Contains(ordered, arg.typeName()))
		case arrayType:
			fits = generic != nil && !generic.is(schema.Bytes) && arg.is("ARRAY<"+generic.typeName()+">")
		default:
			fits = arg.is(wanted)
		}
	}
	switch {
	case !fits:
		fail("No matching signature for %s for argument types: %s", name, strings.Join(types, ", "))
	case f.result != anyType:
		return scalar(f.result)
	case generic != nil:
		return generic.typ
	}
	return scalar(schema.Int)
}

func (f function) render(args []term) string {
	var pairs, rest []string
	for i, arg := range args {
		if i < len(f.args) {
			pairs = append(pairs, "$"+strconv.Itoa(i+1), arg.sql)
		}
		if i > 0 {
			rest = append(rest, arg.sql)
		}
	}
	return strings.NewReplacer(append(pairs, "$*", strings.Join(rest, ","))...).Replace(f.sql)
}
