package googlesql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

// relation is something to select from. In SQLite its columns are c0, c1 and so on.
type relation struct {
	sql     string
	columns []*schema.Field
	// table is set for a stored table.
	table *schema.Table
	// alias is the query's name for it, and label is SQLite's.
	alias, label string
}

func (r relation) column(i int) term {
	f := r.columns[i]
	return term{sql: fmt.Sprintf("%s.c%d", r.label, i), typ: f, ungrouped: f.Name, reads: []string{r.label + "." + f.Name}}
}

// find returns the columns of a name. The stand-in keeps no ingestion times, so
// _PARTITIONTIME is always NULL, as BigQuery's is for rows just streamed.
func (r relation) find(name string) (found []term) {
	if strings.EqualFold(name, ingestionTime) && partitionColumn(r.table) == ingestionTime {
		return []term{{sql: "NULL", typ: scalar(schema.Timestamp), ungrouped: name, reads: []string{r.label + "." + ingestionTime}}}
	}
	for i, f := range r.columns {
		if strings.EqualFold(f.Name, name) {
			found = append(found, r.column(i))
		}
	}
	return found
}

const ingestionTime = "_PARTITIONTIME"

func partitionColumn(t *schema.Table) string {
	switch {
	case t == nil || !t.Partitioned():
		return ""
	case t.RangePartitioning != nil:
		return t.RangePartitioning.Field
	}
	return cmp.Or(t.TimePartitioning.Field, ingestionTime)
}

// from adds the items of a FROM clause to the scope, and returns the clause.
func (s *scope) from(items []fromItem, common map[string]relation) (clause string) {
	for _, item := range items {
		r := s.relation(item, common)
		s.aliases++
		r.label = fmt.Sprintf("r%d", s.aliases)
		r.alias = cmp.Or(item.alias, r.alias)
		if r.alias != "" && slices.ContainsFunc(s.relations, func(other relation) bool { return strings.EqualFold(other.alias, r.alias) }) {
			fail("Duplicate table alias %s in the same FROM clause", r.alias)
		}
		s.relations = append(s.relations, r)
		if item.on == nil {
			clause = " FROM " + r.sql + " AS " + r.label
		} else {
			// CROSS keeps SQLite to the order given: one scan of the first table.
			clause += " CROSS JOIN " + r.sql + " AS " + r.label + " ON " + s.rowCondition(item.on, "JOIN")
		}
	}
	return clause
}

func (s *scope) relation(item fromItem, common map[string]relation) relation {
	switch {
	case item.subquery != nil:
		return subquery(s.query(item.subquery, common))
	case item.array != nil:
		return s.unnest(item.array)
	}
	name := strings.Join(item.path, ".")
	if r, ok := common[strings.ToLower(name)]; ok {
		return r
	}
	table, from, err := s.catalog(name)
	if err != nil {
		panic(abort{err})
	}
	return relation{sql: from, columns: table.Schema.Fields, table: table, alias: item.path[len(item.path)-1]}
}

func subquery(r relation) relation {
	r.sql = "(" + r.sql + ")"
	return r
}

func (s *scope) unnest(n *node) relation {
	array := s.term(n)
	if n.kind != parameterNode || array.typ.Mode != schema.Repeated || array.typ.Type != schema.Record {
		fail("The BigQuery stand-in serves UNNEST in FROM only for a parameter that is an array of STRUCT")
	}
	var columns []string
	for i, f := range array.typ.Fields {
		columns = append(columns, fmt.Sprintf("%s AS c%d", extract("value", f), i))
	}
	// With a LIMIT SQLite reads the JSON once, not once for every row that it is joined to.
	return relation{sql: fmt.Sprintf("(SELECT %s FROM json_each(%s) LIMIT -1)", strings.Join(columns, ","), array.sql), columns: array.typ.Fields}
}

// requirePartitionFilters wants, for each table that requires a filter, one of the
// conditions that AND joins in the same SELECT to read its partition column alone.
func (s *scope) requirePartitionFilters(where *node) {
	for _, r := range s.relations {
		column := partitionColumn(r.table)
		required := column != "" && (r.table.RequireFilter || r.table.TimePartitioning != nil && r.table.TimePartitioning.RequireFilter)
		if required && !s.prunes(where, r.label+"."+column) {
			fail("Cannot query over table '%s' without a filter over column(s) '%s' that can be used for partition elimination", r.table.Ref.Dotted(), column)
		}
	}
}

func (s *scope) prunes(n *node, column string) bool {
	if n == nil || n.kind != callNode {
		return false
	}
	switch n.text {
	case "AND":
		return s.prunes(n.args[0], column) || s.prunes(n.args[1], column)
	case "OR":
		return s.prunes(n.args[0], column) && s.prunes(n.args[1], column)
	case "=", "<", "<=", ">", ">=", "IS NULL", "IN":
		reads := s.term(n).reads
		return len(reads) == 1 && strings.EqualFold(reads[0], column) && slices.ContainsFunc(n.args, func(arg *node) bool { return arg.kind == pathNode })
	}
	return false
}
