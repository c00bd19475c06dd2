package json

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/record/constraint"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// This file translates what a JSON Schema asserts into tests on the tape. As the standard says, `format` asserts nothing.

// source is the text of a JSON Schema, which takes less memory to keep than its terms do.
type source struct {
	text       string
	references map[string]string
	// isListed says that a record is a list of what the schema describes.
	isListed bool
}

// Constraints returns the node for a decoded record. It is nil unless the decoder has a JSON Schema that asserts something.
func (d *Decoder) Constraints(b *constraint.Builder) *constraint.Node {
	if d.source.text == "" {
		return nil
	}
	library, _ := newLibrary(d.source.text, d.source.references) // it has compiled before
	t := &translator{Builder: b, library: library, open: map[position]opened{}}
	draft := library.root.get("$schema").str()
	t.refStandsAlone = strings.Contains(draft, "draft-0")
	if !d.wraps {
		return t.translate(library.root, position{node: d.root, typ: d.typ}, constraint.Place{})
	}
	value := position{node: d.root.fields[0].node, typ: d.typ.Fields[0].Type}
	if d.source.isListed {
		return constraint.InBox(constraint.InList(t.translate(library.root, value.element(), constraint.Place{Path: valueField})))
	}
	return constraint.InBox(t.translate(library.root, value, constraint.Place{}.Field(valueField)))
}

type translator struct {
	*constraint.Builder
	library *library
	// refStandsAlone is set up to draft 7, where a $ref's neighbours are ignored.
	refStandsAlone bool
	// open has the enclosing schemas, to which a recursive one leads back.
	open map[position]opened
}

type opened struct {
	node *constraint.Node
	at   constraint.Place
}

// position is how the decoder holds a value. A list's type is that of its elements.
type position struct {
	node   *node
	typ    *model.Type
	schema *term
}

// inText is the position of whatever is inside a value that is kept whole.
var inText = position{node: leafOf(model.JSON)}

func (p position) element() position {
	element := position{node: p.node.element, typ: p.typ}
	if p.node.kind == dictionary {
		element.typ = p.typ.Fields[1].Type
	}
	if element.node.repeats() {
		element.typ = element.typ.Fields[0].Type
	}
	return element
}

// site is one schema at one place, with the node that is being filled for it.
type site struct {
	*translator
	position
	at constraint.Place
	to *constraint.Node
}

func (t *translator) translate(schema *term, p position, at constraint.Place) *constraint.Node {
	p.schema = schema
	if known, recurs := t.open[p]; recurs && known.at == at {
		t.Skip(at, "$ref", "the schema refers to itself without end")
		return nil
	} else if recurs {
		return t.Recur(at, known.node)
	}
	if schema == nil || !t.Enter(at) {
		return nil
	}
	s := site{t, p, at, &constraint.Node{IsMap: p.node.kind == dictionary, Boxed: p.node.repeats()}}
	t.open[p] = opened{s.to, at}
	defer delete(t.open, p)
	switch {
	case schema.is('f'):
		s.to.Add(t.Structural(at, "false"), constraint.Present, constraint.Never)
	case t.refStandsAlone && schema.get("$ref") != nil:
		s.keyword(schema.get("$ref"))
	case schema.is('{'):
		for _, keyword := range schema.all() {
			s.keyword(keyword)
		}
		s.addProperties()
		s.addItems()
	}
	return s.to.OrNil()
}

// same translates another schema for the same value.
func (s site) same(schema *term) *constraint.Node { return s.translate(schema, s.position, s.at) }

func (s site) keyword(k *term) {
	switch k.name {
	case "type":
		s.addType(k)
	case "$ref":
		if target, err := s.library.resolve(k); err != nil {
			s.Skip(s.at, k.name, "%v", err)
		} else {
			s.to.Include(constraint.Present, s.same(target))
		}
	case "allOf":
		for _, part := range k.all() {
			s.to.Include(constraint.Present, s.same(part))
		}
	case "anyOf", "oneOf":
		s.addChoice(k)
	case "not":
		if branches, ok := s.branches(k.name, k); ok {
			s.add(k, constraint.Present, func(c *constraint.Checker, value tape.Cell) bool { return !c.Try(branches[0], value) })
		}
	case "if":
		s.addCondition(k)
	case "dependentRequired", "dependentSchemas", "dependencies":
		s.addDependents(k)
	case "unevaluatedProperties", "unevaluatedItems", "$dynamicRef", "$recursiveRef":
		if !k.is('t') {
			s.Skip(s.at, k.name, "weir does not evaluate this keyword")
		}
	case "confluent:rules":
		s.Skip(s.at, k.name, "weir evaluates Confluent's rules only from the registry's ruleSet")
	default:
		s.valueKeyword(k)
	}
}

// add adds a keyword that reads the value. Its test is nil if the keyword is not valid.
func (s site) add(k *term, kinds constraint.Kinds, test constraint.Test) {
	if test == nil {
		s.Skip(s.at, k.name, "the keyword's value is not valid")
		return
	}
	s.to.Add(s.Rule(s.at, k.name), kinds, test)
}

func (s site) valueKeyword(k *term) {
	var test constraint.Test
	kinds := constraint.Strings
	switch k.name {
	case "enum", "const":
		kinds = constraint.Present
		if k.name == "const" {
			test = constraint.OneOf("["+string(k.appendJSON(nil))+"]", s.typ)
		} else if k.is('[') {
			test = constraint.OneOf(string(k.appendJSON(nil)), s.typ)
		}
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		kinds = constraint.Numbers
		keyword := k.name
		// In draft 4, the exclusive keywords are flags on the others.
		if exclusive := "exclusiveM" + k.name[1:]; s.schema.get(exclusive).is('t') {
			keyword = exclusive
		}
		if k.is('t') || k.is('f') {
			return
		} else if k.is('0') {
			test = constraint.Bound(k.text, constraint.Bounds[keyword])
		}
	case "multipleOf":
		kinds = constraint.Numbers
		test = constraint.MultipleOf(k.text)
	case "minLength", "maxLength":
		test = sizeTest(k, constraint.Length)
	case "pattern":
		p := s.Pattern(s.at, k.name, k.text)
		if p == nil {
			return
		}
		test = constraint.Matches(p)
	case "minItems", "maxItems":
		kinds = constraint.Arrays
		test = sizeTest(k, constraint.Size)
	case "uniqueItems":
		if !k.is('t') {
			return
		}
		kinds = constraint.Arrays
		test = constraint.Unique(s.typ)
	case "minProperties", "maxProperties":
		if !s.listsMembers(k.name) {
			return
		}
		kinds = constraint.Maps
		test = sizeTest(k, constraint.Size)
	default:
		return
	}
	if s.node.convert != nil {
		s.Skip(s.at, k.name, "weir has read the value as the type %s, and no longer has its text", s.node.typ.Kind)
		return
	}
	s.add(k, kinds, test)
}

// size returns a keyword's whole number, or -1.
func (t *term) size() int {
	if t.is('0') {
		if number, _ := strconv.ParseFloat(t.text, 64); number >= 0 && number == math.Trunc(number) {
			return int(min(number, math.MaxInt32))
		}
	}
	return -1
}

func sizeTest(k *term, test func(least, most int) constraint.Test) constraint.Test {
	switch {
	case k.size() < 0:
		return nil
	case strings.HasPrefix(k.name, "min"):
		return test(k.size(), constraint.NoLimit)
	}
	return test(0, k.size())
}

func (t *term) appendJSON(dst []byte) []byte {
	switch t.kind {
	case '"':
		quoted, _ := json.Marshal(t.text)
		return append(dst, quoted...)
	case '{', '[':
		dst = append(dst, byte(t.kind))
		for i, part := range t.parts {
			if i > 0 {
				dst = append(dst, ',')
			}
			if t.kind == '{' {
				dst = append(tape.AppendQuoted(dst, part.name), ':')
			}
			dst = part.appendJSON(dst)
		}
		return append(dst, byte(t.kind)+'}'-'{') // the same distance as from [ to ]
	}
	return append(dst, t.text...)
}

var kindsOfTypes = map[string]constraint.Kinds{
	"null": constraint.Null, "boolean": constraint.Bools, "integer": constraint.Integers, "number": constraint.Numbers,
	"string": constraint.Strings, "array": constraint.Arrays, "object": constraint.Objects, "any": constraint.Any,
}

func (s site) addType(k *term) {
	allowed := kindsOfTypes[k.str()]
	for _, name := range k.all() {
		allowed |= kindsOfTypes[name.str()]
	}
	// A value that was converted had the declared type. One beyond its new type's range becomes a string.
	if s.node.convert != nil && allowed != constraint.Null {
		allowed |= constraint.KindOf(s.node.typ.Kind) | constraint.Strings
		if s.node.typ.Kind == model.JSON {
			return
		}
	}
	test := constraint.Never
	if allowed&constraint.Integers != 0 {
		test = constraint.IsWhole
	}
	s.to.Add(s.Structural(s.at, k.name), constraint.Present&^allowed, test)
}

// branches translates schemas that are tried. A verdict on them is no use unless all their parts can be evaluated.
func (s site) branches(keyword string, schemas ...*term) (nodes []*constraint.Node, ok bool) {
	skipped := s.Skipped
	for _, schema := range schemas {
		nodes = append(nodes, s.same(schema))
	}
	if s.Skipped > skipped {
		s.Skip(s.at, keyword, "a part of it cannot be evaluated")
	}
	return nodes, s.Skipped == skipped
}

func (s site) addChoice(k *term) {
	kinds := constraint.Present
	// A choice between null and one other schema is that schema for every value, which names the fault more exactly.
	others := slices.DeleteFunc(slices.Clone(k.all()), func(branch *term) bool { return branch.get("type").str() == "null" })
	if len(others) == 1 && len(k.all()) > 1 {
		skipped := s.Skipped
		s.to.Include(constraint.Present&^constraint.Null, s.same(others[0]))
		if k.name == "anyOf" || s.Skipped > skipped || others[0].get("type").is('"') {
			return
		}
		kinds = constraint.Null
	}
	branches, ok := s.branches(k.name, k.all()...)
	if !ok {
		return
	}
	isAny := k.name == "anyOf"
	s.add(k, kinds, func(c *constraint.Checker, value tape.Cell) bool {
		passed := 0
		for _, branch := range branches {
			if c.Try(branch, value) {
				passed++
			}
			if isAny && passed > 0 {
				break
			}
		}
		return passed == 1
	})
}

func (s site) addCondition(k *term) {
	hidden := s.Hidden
	branches, ok := s.branches(k.name, k)
	if !ok {
		return
	}
	// If the condition reads a hidden field, a rule of either branch would tell which one a record took.
	if s.Hidden > hidden {
		whole := new(constraint.Node)
		s.add(k, constraint.Present, func(c *constraint.Checker, value tape.Cell) bool { return c.Try(whole, value) })
		s.to = whole
	}
	s.addIf(constraint.Present, branches[0], s.same(s.schema.get("then")), s.same(s.schema.get("else")))
}

func (s site) addIf(kinds constraint.Kinds, test, then, otherwise *constraint.Node) {
	s.to.Add(constraint.Unnamed, kinds, func(c *constraint.Checker, value tape.Cell) bool {
		if c.Try(test, value) {
			return c.Run(then, value)
		}
		return c.Run(otherwise, value)
	})
}
