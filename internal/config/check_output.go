package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxClusterColumns = 4
	maxLabels         = 64
	maxLabelLength    = 63
	maxColumnLength   = 300
)

// These leave the length out: counting letters of every script would take megabytes to compile.
var (
	labelKey   = regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\pN_-]*$`)
	labelValue = regexp.MustCompile(`^[\p{Ll}\p{Lo}\pN_-]*$`)
	columnName = regexp.MustCompile(`^[\pL\pN\pM\p{Pc}\p{Pd} &%=+:'<>#|]+$`)
)

func (l *loader) checkOutputs(p *Pipeline, path string, placeholders []string) {
	l.checkDeadLetters(p, path)
	l.checkSensitive(p, path)

	type route struct {
		table                  tableID
		topic, subject, filter string
	}
	routes := map[route]string{}
	for i := range p.Outputs {
		o := &p.Outputs[i]
		path := index(join(path, "outputs"), i)
		l.checkHiding(p, o, path)
		r := route{filter: strings.TrimSpace(o.Filter)}
		kind := "table"
		if l.given(join(path, "topic")) {
			l.checkTopicOutput(p, o, path)
			r.topic = o.Topic
			r.subject = o.Subject
			kind = "topic"
		} else {
			l.checkLayout(o, path)
			l.checkValues(p, o, path)
			l.checkColumns(&o.Columns, join(path, "columns"))
			if !l.require(o.Table != "", path, "table", `name the table that this output writes, or its "topic"`) {
				continue
			}
			l.refuseKeys(path, topicKeys, "is for an output to a topic")
			l.checkTable(join(path, "table"), o.Table, l.checkShape(o, path, placeholders))
			r.table = l.config.tableID(o.Table)
		}
		if first, taken := routes[r]; !taken {
			routes[r] = path
		} else if !l.broken[join(path, "filter")] && !l.broken[join(first, "filter")] {
			source := l.config.source
			l.report(join(path, kind), "the output at %s has the same %s and filter, so every row would land twice; remove one",
				source.nearest(first).from(source.nearest(path)), kind)
		}
	}
}

func (l *loader) checkLayout(o *Output, path string) {
	if column := o.PartitionBy.Column; column != "" {
		l.checkColumnName(join(path, "partition_by.column"), column)
	}
	if namespace := o.Metadata.Namespace; namespace != "" {
		l.checkColumnName(join(path, "metadata.namespace"), namespace)
	}
	for i, column := range o.ClusterBy {
		at := index(join(path, "cluster_by"), i)
		if i == maxClusterColumns {
			l.report(at, "BigQuery clusters by at most %d columns", maxClusterColumns)
			break
		}
		l.checkColumnName(at, column)
		if slices.ContainsFunc(o.ClusterBy[:i], func(earlier string) bool { return strings.EqualFold(earlier, column) }) {
			l.report(at, "the column %q is listed twice", column)
		}
	}
	l.checkLabels(join(path, "labels"), "table", o.Labels)
}

func (l *loader) checkLabels(path, owner string, labels map[string]string) {
	if len(labels) > maxLabels {
		l.report(path, "BigQuery allows a %s at most %d labels", owner, maxLabels)
	}
	for name, value := range labels {
		at := join(path, name)
		if !labelKey.MatchString(name) || utf8.RuneCountInString(name) > maxLabelLength {
			l.report(at, "%q is not a label's key; use up to 63 lower-case letters, digits, _ and -, starting with a letter", name)
		}
		if !labelValue.MatchString(value) || utf8.RuneCountInString(value) > maxLabelLength {
			l.report(at, "%q is not a label's value; use up to 63 lower-case letters, digits, _ and -", value)
		}
	}
}

func (l *loader) checkColumns(c *Columns, path string) {
	renamed := map[string]string{}
	for _, field := range slices.Sorted(maps.Keys(c.Rename)) {
		at := join(path, "rename."+field)
		name := c.Rename[field]
		l.checkFieldPath(at, field)
		l.checkColumnName(at, name)
		// A field keeps its parent, and BigQuery ignores the case of column names.
		column := field[:strings.LastIndexByte(field, '.')+1] + strings.ToLower(name)
		if other, taken := renamed[column]; taken {
			l.report(at, "%q is also renamed to %q; give each its own column", other, name)
		}
		renamed[column] = field
	}
	for field, typ := range c.Types {
		at := join(path, "types."+field)
		l.checkFieldPath(at, field)
		l.checkColumnType(&typ, at)
		c.Types[field] = typ
	}
}

func (l *loader) checkColumnName(path, name string) {
	if strings.Contains(name, ".") {
		l.report(path, "%q is a path; this key takes the name of one column, without dots", name)
	} else if !columnName.MatchString(name) || utf8.RuneCountInString(name) > maxColumnLength {
		l.report(path, "%q is not a column name; use up to 300 letters, digits and _", name)
	}
}

func (l *loader) checkFieldPath(path, field string) {
	if slices.Contains(strings.Split(field, "."), "") {
		l.report(path, "%q is not a field's path; join names with single dots, as in customer.email", field)
	}
}
