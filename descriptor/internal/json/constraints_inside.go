package json

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/record/constraint"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/support/pattern"
)

// This file translates the keywords about what is inside an object or an array.

const lacksUndeclared = "weir does not check the keys that an object has besides its declared properties"

// listsMembers reports whether all of an object's members can be visited. If not, it lists the keyword.
func (s site) listsMembers(keyword string) bool {
	if s.node.kind == object {
		s.Skip(s.at, keyword, lacksUndeclared)
	}
	return s.node.kind != object
}

// member returns where the value of a key is, and its cell in a record.
func (s site) member(name string) (_ position, _ constraint.Place, cell int, found bool) {
	switch f := s.node.byName[name]; {
	case s.node.kind == dictionary:
		return s.element(), constraint.Place{Name: s.at.Field(name).Name, Path: s.at.Path}, -1, true
	case s.node.kind != object:
		return inText, s.at.Field(name), -1, true
	case f == nil || s.node.convert != nil:
		return position{}, s.at.Field(name), -1, false
	default:
		return position{node: f.node, typ: s.typ.Fields[f.cell].Type}, s.at.Field(name), f.cell, true
	}
}

// require returns the fields that fail where a key is left out.
func (s site) require(keyword string, names ...*term) (fields []constraint.Field) {
	for _, name := range names {
		_, at, cell, found := s.member(name.str())
		if !found {
			s.Skip(at, keyword, lacksUndeclared)
		} else if s.Enter(at) {
			n := new(constraint.Node)
			n.Add(s.Structural(at, keyword), constraint.Absent, constraint.Never)
			fields = append(fields, constraint.Field{Name: name.str(), Cell: cell, Node: n})
		}
	}
	return fields
}

func (s site) addProperties() {
	fields := s.require("required", s.schema.get("required").all()...)
	for _, property := range s.schema.get("properties").all() {
		p, at, cell, found := s.member(property.name)
		if !found {
			s.Skip(at, "properties", lacksUndeclared)
		} else if n := s.translate(property, p, at); n != nil {
			fields = append(fields, constraint.Field{Name: property.name, Cell: cell, Node: n})
		}
	}
	s.to.AddFields(fields)
	if names := s.schema.get("propertyNames"); names != nil && s.listsMembers(names.name) {
		s.to.AddKeys(s.translate(names, inText, s.at.Field("key")))
	}
	additional := s.schema.get("additionalProperties")
	patterns := s.schema.get("patternProperties").all()
	switch {
	case len(patterns) == 0 && !additional.is('f') && len(additional.all()) == 0:
	case s.node.kind == object && len(patterns) == 0 && additional.is('f'):
		s.closeRecord()
	case s.listsMembers(cmp.Or(s.schema.get("patternProperties"), additional).name):
		s.addOtherMembers(patterns, additional)
	}
}

// closeRecord refuses the keys that the decoder did not know, and those that it knows from other parts of the schema.
func (s site) closeRecord() {
	rule := s.Structural(s.at, "additionalProperties")
	s.to.Add(rule, constraint.Records, func(_ *constraint.Checker, record tape.Cell) bool { return !record.HasUndeclared() })
	refused := new(constraint.Node)
	refused.Add(rule, constraint.Present, constraint.Never)
	var fields []constraint.Field
	for _, f := range s.node.fields {
		if s.schema.get("properties").get(f.name) == nil {
			fields = append(fields, constraint.Field{Name: f.name, Cell: f.cell, Node: refused})
		}
	}
	s.to.AddFields(fields)
}

func (s site) addOtherMembers(patterned []*term, additional *term) {
	p := inText
	at := s.at.Field(valueField)
	if s.node.kind == dictionary {
		p = s.element()
	} else {
		at.Path = s.at.Path // any key may be the hidden one
	}
	var patterns []*pattern.Pattern
	var nodes []*constraint.Node
	for _, schema := range patterned {
		patterns = append(patterns, s.Pattern(s.at, "patternProperties", schema.name))
		nodes = append(nodes, s.translate(schema, p, at))
	}
	if slices.Contains(patterns, nil) {
		return
	}
	rest := new(constraint.Node)
	if additional.is('f') {
		rest.Add(s.Structural(s.at, additional.name), constraint.Present, constraint.Never)
	} else {
		rest = s.translate(additional, p, at)
	}
	declared := map[string]bool{}
	for _, property := range s.schema.get("properties").all() {
		declared[property.name] = true
	}
	s.to.Add(constraint.Unnamed, constraint.Maps, constraint.Each(func(c *constraint.Checker, _ int, key, value tape.Cell) bool {
		passes := true
		isKnown := declared[c.Text(key)]
		for i, p := range patterns {
			if p.Matches(c.Text(key)) {
				isKnown = true
				passes = c.Run(nodes[i], value) && passes
			}
		}
		return passes && (isKnown || c.Run(rest, value))
	}))
}

func (s site) addDependents(k *term) {
	for _, dependent := range k.all() {
		has := new(constraint.Node)
		has.AddFields(s.require(k.name, &term{kind: '"', text: dependent.name}))
		then := new(constraint.Node)
		if dependent.is('[') {
			then.AddFields(s.require(k.name, dependent.all()...))
		} else {
			then = s.same(dependent)
		}
		if has.OrNil() != nil {
			s.addIf(constraint.Objects, has, then, nil)
		}
	}
}

func (s site) addItems() {
	p := inText
	at := s.at.Items()
	if s.node.kind == array {
		p = s.element()
	}
	if p.node.repeats() {
		at.Path = at.Field(valueField).Path
	}
	first := s.schema.get("prefixItems")
	others := s.schema.get("items")
	if others.is('[') {
		first = others
		others = s.schema.get("additionalItems")
	}
	var leading []*constraint.Node
	for _, schema := range first.all() {
		leading = append(leading, s.translate(schema, p, constraint.Place{Name: s.at.Name + "[" + schema.name + "]", Path: at.Path}))
	}
	if rest := s.translate(others, p, at); rest != nil || leading != nil {
		s.to.Add(constraint.Unnamed, constraint.Arrays, constraint.Each(func(c *constraint.Checker, index int, _, value tape.Cell) bool {
			if index < len(leading) {
				return c.Run(leading[index], value)
			}
			return c.Run(rest, value)
		}))
	}
	contains := s.schema.get("contains")
	if contains == nil {
		return
	}
	if wanted, ok := (site{s.translator, p, at, nil}).branches(contains.name, contains); ok {
		least := s.schema.get("minContains").size()
		most := s.schema.get("maxContains").size()
		if least < 0 {
			least = 1
		}
		s.add(contains, constraint.Arrays, func(c *constraint.Checker, list tape.Cell) bool {
			count := c.Count(list, wanted[0])
			return count >= least && (most < 0 || count <= most)
		})
	}
}
