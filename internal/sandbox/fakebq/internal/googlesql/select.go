package googlesql

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

// scope is one SELECT.
type scope struct {
	*translator
	relations []relation
	// outputs are the SELECT list, once a clause that can name them is reached.
	outputs []term
	// groups holds the SQL of what is grouped by.
	groups []string
}

func (t *translator) query(q *query, outer map[string]relation) relation {
	common := map[string]relation{}
	maps.Copy(common, outer)
	for _, with := range q.with {
		r := subquery(t.query(with.subquery, common))
		r.alias = with.alias
		common[strings.ToLower(with.alias)] = r
	}
	s := &scope{translator: t}
	clauses := s.from(q.from, common)
	if q.where != nil {
		if q.from == nil {
			fail("Query without FROM clause cannot have a WHERE clause")
		}
		clauses += " WHERE " + s.rowCondition(q.where, "WHERE")
	}
	s.requirePartitionFilters(q.where)
	if q.deletes {
		return relation{sql: "SELECT row_id AS id" + clauses, table: s.relations[0].table}
	}
	clauses += s.groupBy(q)
	s.outputs = s.items(q.items)
	checked := slices.Clone(s.outputs)
	if q.having != nil {
		having := s.condition(q.having, "HAVING")
		clauses = clauses + " HAVING " + having.sql
		checked = append(checked, having)
	}
	order, keys := s.orderBy(q.orderBy, s.key)
	s.checkGrouping(q, append(checked, keys...))
	head, columns := s.selectList(q.distinct, keys)
	result := relation{sql: head + clauses + order + s.limit(q.limit), columns: columns}
	if q.union != nil {
		return unite(result, t.query(q.union, common))
	}
	return result
}

// unite coerces nothing, and takes no STRUCT.
func unite(first, second relation) relation {
	if !slices.EqualFunc(first.columns, second.columns, func(a, b *schema.Field) bool { return a.Type == b.Type && a.Mode == b.Mode && a.Type != schema.Record }) {
		fail("Queries in UNION ALL have mismatched column count, or incompatible types")
	}
	first.sql += " UNION ALL " + second.sql
	return first
}

func (s *scope) selectList(distinct bool, orderKeys []term) (sql string, columns []*schema.Field) {
	var parts []string
	for i, output := range s.outputs {
		parts = append(parts, fmt.Sprintf("%s AS c%d", output.sql, i))
		columns = append(columns, output.typ)
	}
	if !distinct {
		return "SELECT " + strings.Join(parts, ","), columns
	}
	for _, output := range s.outputs {
		output.mustCompare("SELECT DISTINCT")
	}
	for _, key := range orderKeys {
		if !slices.ContainsFunc(s.outputs, func(output term) bool { return output.sql == key.sql }) {
			fail("ORDER BY clause expression references a column which is not visible after SELECT DISTINCT")
		}
	}
	return "SELECT DISTINCT " + strings.Join(parts, ","), columns
}

func (s *scope) items(items []item) (outputs []term) {
	for _, it := range items {
		if it.value == nil {
			outputs = append(outputs, s.star()...)
			continue
		}
		output := s.term(it.value)
		name := it.alias
		if it.value.kind == pathNode {
			name = cmp.Or(name, it.value.path[len(it.value.path)-1])
		}
		output.typ = named(output.typ, name)
		outputs = append(outputs, output)
	}
	return outputs
}

func (s *scope) star() (outputs []term) {
	if s.relations == nil {
		fail("SELECT * must have a FROM clause")
	}
	for _, r := range s.relations {
		for i, f := range r.columns {
			output := s.grouped(r.column(i))
			output.typ = named(f, f.Name)
			outputs = append(outputs, output)
		}
	}
	return outputs
}

func (s *scope) groupBy(q *query) string {
	if q.groupBy == nil {
		return ""
	}
	s.outputs = s.items(q.items)
	var groups []string
	for _, n := range q.groupBy {
		key := s.key(n)
		key.mustBeOfRow("GROUP BY")
		key.mustCompare("GROUP BY")
		groups = append(groups, key.sql)
	}
	s.outputs = nil
	s.groups = groups
	return " GROUP BY " + strings.Join(groups, ",")
}

// key reads an expression of GROUP BY or ORDER BY, where a number is a place in the SELECT list.
func (s *scope) key(n *node) term {
	if n.kind != integerNode {
		return s.term(n)
	}
	place, _ := strconv.Atoi(n.text)
	if place < 1 || place > len(s.outputs) {
		fail("Column number %s is out of range", n.text)
	}
	return s.outputs[place-1]
}

func (s *scope) orderBy(orderings []ordering, read func(*node) term) (clause string, keys []term) {
	separator := " ORDER BY "
	for _, o := range orderings {
		key := read(o.value)
		key.mustCompare("ORDER BY")
		clause = clause + separator + key.sql
		keys = append(keys, key)
		separator = ","
		if o.descending {
			clause += " DESC"
		}
	}
	return clause, keys
}

func (s *scope) checkGrouping(q *query, terms []term) {
	if q.groupBy == nil && !slices.ContainsFunc(terms, func(t term) bool { return t.aggregate }) {
		if q.having != nil {
			fail("The HAVING clause requires GROUP BY or aggregation to be present")
		}
		return
	}
	for _, t := range terms {
		if t.ungrouped != "" {
			fail("An expression references column %s which is neither grouped nor aggregated", t.ungrouped)
		}
	}
}

func (s *scope) limit(n *node) string {
	if n == nil {
		return ""
	}
	count := s.term(n)
	if n.kind != integerNode && n.kind != parameterNode || !count.is(schema.Int) || strings.HasPrefix(n.text, "-") {
		fail("LIMIT expects a non-negative integer literal or parameter")
	}
	return " LIMIT " + count.sql
}

func (s *scope) condition(n *node, clause string) term {
	t := s.term(n)
	if !t.is(schema.Bool) {
		fail("%s clause should return type BOOL, but returns %s", clause, t.typeName())
	}
	if t.analytic {
		fail("Analytic function not allowed in %s clause", clause)
	}
	return t
}

func (s *scope) rowCondition(n *node, clause string) string {
	t := s.condition(n, clause)
	t.mustBeOfRow(clause)
	return t.sql
}
