package connect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/tool/draft"
)

// This file spells what the transforms made of a record's value as an output's columns.

// columns has the keys under an output's columns.
type columns struct {
	// keep is empty where the row has all of the record's fields that are not dropped.
	keep, drop []string
	isClosed   bool
	rename     block
	add        []added
	// separator is set if records are flattened, apart from those in whole.
	separator string
	whole     []string
	by        string
}

type added struct{ name, expression, by string }

func (c *columns) hides() bool { return c.isClosed || len(c.drop) > 0 }

func (c *columns) indexOf(name string) int {
	return slices.IndexFunc(c.add, func(a added) bool { return strings.EqualFold(a.name, name) })
}

// set adds a column. It takes the place of the record's field of that name, and of an earlier added one.
func (c *columns) set(name, expression, by string) {
	if at := c.indexOf(name); at >= 0 {
		c.add = slices.Delete(c.add, at, at+1)
	}
	c.add = append(c.add, added{name, expression, by})
	c.drop = withoutName(c.drop, name)
}

func withoutName(names []string, name string) []string {
	return slices.DeleteFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// columnName replaces the dots of a name, which weir would take for a path. It mends the rest itself.
func columnName(name string) string { return strings.ReplaceAll(name, ".", "_") }

// path returns the name of a field of the record, for use in a path.
func (s *speller) path(name, by string) string {
	if strings.Contains(name, ".") {
		s.refuse(by, "to Connect %s is one field with a dot in its name, and not a nested one; weir's paths cannot name such a field", name)
	}
	return columnName(name)
}

func (s *speller) columns(f flow) *columns {
	c := &columns{by: cmp.Or(f.value.by, "transforms")}
	later := []string{columnName(s.dataColumn), columnName(s.keyColumn)}
	if f.value.flat == nil {
		s.shape(c, f.value, later)
	} else {
		s.shapeFlat(c, f.value, later)
	}
	own := func(name, expression, setting string) {
		c.set(columnName(name), expression, setting)
		c.whole = append(c.whole, columnName(name))
	}
	if s.dataColumn != "" {
		topic := f.topicExpression()
		if s.keepsOriginalTopic {
			topic = "topic"
		}
		own(s.dataColumn, `{"topic": `+topic+`, "partition": partition, "offset": offset, "insertTime": now()}`, s.dataSetting)
	}
	if s.keyColumn != "" {
		own(s.keyColumn, s.spell(f.key), s.keySetting)
	}
	return c
}

// shape spells a value that is not flattened. later has the names of the columns that will be set afterwards.
func (s *speller) shape(c *columns, v *value, later []string) {
	if v.variable != "record" && !v.isClosed || v.variable == "record" && len(v.path) > len(s.root) {
		s.refuse(cmp.Or(v.by, s.rootSetting, "value.converter"), "the value ends up as no record, and the connector makes rows only of records")
		return
	}
	c.isClosed = v.isClosed
	renamed := s.renamed(v, later)
	if !v.isClosed {
		for _, name := range v.removed {
			if renamed[name] == "" {
				c.drop = append(withoutName(c.drop, name), s.path(name, v.by))
			}
		}
	}
	for _, name := range v.names {
		field := v.fields[name]
		switch source := s.topLevel(field); {
		case field == nil:
		case renamed[source] == name:
			c.keep = append(c.keep, s.path(source, v.by))
			if source != name {
				c.rename = append(c.rename, draft.Key(draft.Scalar(columnName(source)), draft.Scalar(columnName(name)), v.by)...)
			}
		default:
			expression := s.spell(field)
			if !v.isClosed && strings.Contains(expression, selection("record", []string{name})) {
				s.path(name, field.by) // the column must replace the field that it is computed from
			}
			c.set(columnName(name), expression, cmp.Or(field.by, v.by))
		}
	}
}

// renamed returns the new names of those of the record's fields that can be left as they are, or given to columns.rename.
// An added column replaces the field of its own name, so a field that has or gets such a name must be added too.
func (s *speller) renamed(v *value, later []string) map[string]string {
	renamed := map[string]string{}
	computed := slices.Clone(later)
	for _, name := range v.names {
		if source := s.topLevel(v.fields[name]); source != "" {
			renamed[source] = name
		} else if v.fields[name] != nil {
			computed = append(computed, name)
		}
	}
	for i := 0; i < len(computed); i++ {
		for _, name := range v.names {
			source := s.topLevel(v.fields[name])
			if renamed[source] != "" && (strings.EqualFold(source, computed[i]) || strings.EqualFold(name, computed[i])) {
				delete(renamed, source)
				computed = append(computed, name)
			}
		}
	}
	return renamed
}

// shapeFlat spells a flattened value, with what later transforms did to its fields.
func (s *speller) shapeFlat(c *columns, v *value, later []string) {
	c.separator = notInWord.ReplaceAllString(v.delimiter, "_")
	column := func(name string) string { return columnName(strings.ReplaceAll(name, v.delimiter, c.separator)) }
	for _, name := range v.names {
		later = append(later, column(name))
	}
	s.shape(c, v.flat, later)
	for _, name := range v.names {
		// An added column takes the place of one that the record gives, and not of a part of another added column.
		for _, parent := range v.flat.names {
			field := v.flat.fields[parent]
			if field != nil && field.compute == nil && c.indexOf(parent) >= 0 && strings.HasPrefix(name, parent+v.delimiter) {
				s.refuse(v.by, "it changes %s after Flatten, and weir flattens the added column %s last", name, parent)
			}
		}
	}
	for _, name := range v.names {
		field := v.fields[name]
		if field != nil {
			c.set(column(name), s.spell(field), cmp.Or(field.by, v.by))
			continue
		}
		// No path is sure to find a flattened field, so a column takes its place and is then dropped.
		if strings.Contains(name, v.delimiter) || c.indexOf(column(name)) >= 0 {
			c.set(column(name), "null", v.by)
		}
		c.drop = append(withoutName(c.drop, column(name)), column(name))
	}
}

func (c *columns) block() block {
	// Connect passes over a field that a record lacks, so no path has to be in a schema.
	optional := func(names []string) (paths []string) {
		for _, name := range names {
			paths = append(paths, name+config.Optional)
		}
		return paths
	}
	var keep string
	if c.isClosed {
		for _, name := range c.drop {
			c.keep = withoutName(c.keep, name)
		}
		keep = cmp.Or(draft.List(optional(c.keep)), "['no_field?'] # every column is added")
	}
	var add, flatten block
	for _, a := range c.add {
		add = append(add, draft.Key(draft.Scalar(a.name), draft.Scalar(a.expression), a.by)...)
	}
	if c.separator != "" {
		flatten = draft.Mapping("flatten", draft.Key("separator", draft.Scalar(c.separator), c.by), draft.Key("except", draft.List(c.whole), c.by))
	}
	return draft.Mapping("columns", draft.Key("keep", keep, c.by), draft.Key("drop", draft.List(optional(c.drop)), c.by),
		draft.Mapping("rename", c.rename), draft.Mapping("add", add), flatten)
}
