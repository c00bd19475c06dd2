package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Added is a computed column. It is a mapping, or the expression alone.
type Added struct {
	// A CEL expression, as in a filter. Required.
	Expr string `yaml:"expr"`
	// The column's type. Default: that of the expression.
	Type string `yaml:"type"`
}

// Flatten makes a column of each field of a nested record. It is a mapping, or true.
type Flatten struct {
	// What joins the names.
	Separator string `yaml:"separator" default:"_"`
	// The dotted paths of records that stay whole.
	Except []string `yaml:"except"`
}

const (
	defaultMaxTables = 100
	mostTables       = 10_000
)

var word = regexp.MustCompile(`^\w+$`)

// Reshapes reports whether the output's rows are more than its records' own fields, one row for each.
func (o *Output) Reshapes() bool {
	return o.Unnest != "" || o.Columns.Flatten != nil || len(o.Columns.Add)+len(o.Route) > 0
}

// checkShape checks the keys that reshape a table's rows. It returns the placeholders that the table's name may have.
func (l *loader) checkShape(o *Output, path string, placeholders []string) []string {
	if o.Unnest != "" {
		l.checkPaths(join(path, "unnest"), []string{o.Unnest})
	}
	if flatten := o.Columns.Flatten; flatten != nil && !word.MatchString(flatten.Separator) {
		l.report(join(path, "columns.flatten.separator"), "%q cannot be in a column's name; use letters, digits and _", flatten.Separator)
	}
	if o.Mode == Upsert {
		l.refuseKeys(path, []string{"unnest", "route"}, "cannot go with upserts, since a tombstone has no such value")
	}
	if o.Values == BeastValues {
		l.refuseKeys(path, []string{"unnest", "route", "columns.add", "columns.flatten"}, "cannot go with values: beast; remove that key")
	}
	l.checkAdded(o, join(path, "columns.add"))
	l.checkRoute(o, path, placeholders)
	if placeholders == nil {
		return nil
	}
	return slices.Concat(placeholders, slices.Sorted(maps.Keys(o.Route)))
}

func (l *loader) checkAdded(o *Output, path string) {
	c := &o.Columns
	c.Added = slices.SortedFunc(maps.Keys(c.Add), func(a, b string) int {
		x := l.config.source.nearest(join(path, a))
		y := l.config.source.nearest(join(path, b))
		return cmp.Or(x.line-y.line, x.column-y.column, strings.Compare(a, b))
	})
	for i, name := range c.Added {
		at := join(path, name)
		l.checkColumnName(at, name)
		l.require(c.Add[name].Expr != "" || l.broken[at], at, "expr", "say what the column holds, as in record.total * 2")
		if containsPath(c.Added[:i], name) {
			l.report(at, "the column %q is added twice, since BigQuery ignores letter case", name)
		}
		if containsPath(o.PrimaryKey, name) {
			l.report(at, "%q is in the primary key, and a delete has no record to compute it from; choose another name or key", name)
		}
		if c.Add[name].Type == "" {
			continue
		}
		if _, isTyped := c.Types[name]; isTyped {
			l.report(join(at, "type"), "%q also has a type under columns.types; keep one of the two", name)
		}
		typ := ColumnType{Type: c.Add[name].Type}
		l.checkColumnType(&typ, at)
		if c.Types == nil {
			c.Types = map[string]ColumnType{}
		}
		c.Types[name] = typ
	}
}

func (l *loader) checkRoute(o *Output, path string, placeholders []string) {
	for name := range o.Route {
		at := join(path, "route."+name)
		switch {
		case slices.Contains(placeholders, name):
			l.report(at, "{%s} stands for something else already; choose another name", name)
		case !strings.Contains(o.Table, "{"+name+"}"):
			l.report(at, `the table's name has no {%[1]s}; write it there, as in table: "events_{%[1]s}"`, name)
		}
	}
	switch at := join(path, "max_tables"); {
	case len(o.Route) == 0:
		l.refuseKeys(path, []string{"max_tables"}, `needs "route"`)
	case !l.given(at):
		o.MaxTables = defaultMaxTables
	case (o.MaxTables < 1 || o.MaxTables > mostTables) && !l.broken[at]:
		l.report(at, `"max_tables" must be from 1 to %d`, mostTables)
	}
}
