package json

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/record/decimal"
)

// facets are the schemas that all apply to one value: a schema, what it refers to,
// its allOf, and the only branch of a choice that is not null. The outermost comes first.
type facets []*term

var (
	choiceKeywords = []string{"oneOf", "anyOf"}
	// typingKeywords are those that can bear on a type, besides a choice.
	typingKeywords = []string{
		"type", "enum", "const", "format", "contentEncoding", "media", "minimum", "maximum", "connect.type", "connect.name",
		"properties", "additionalProperties", "patternProperties", "items", "prefixItems", "then", "else", "dependentSchemas", "dependencies",
	}
)

// get returns the first value of a keyword.
func (fs facets) get(keyword string) *term { return cmp.Or(fs.each(keyword)...) }

// each returns every value of the keywords.
func (fs facets) each(keywords ...string) []*term {
	var values []*term
	for _, f := range fs {
		for _, keyword := range keywords {
			if value := f.get(keyword); value != nil {
				values = append(values, value)
			}
		}
	}
	return values
}

func (c *compiler) flatten(schemas ...*term) facets {
	var fs facets
	seen := map[*term]bool{}
	var visit func(schema *term)
	visit = func(schema *term) {
		if seen[schema] || !c.step() {
			return
		}
		seen[schema] = true
		if !schema.is('{') {
			if !schema.is('t') && !schema.is('f') {
				c.fail(schema.errorf("a schema must be an object, true or false"))
			}
			return
		}
		fs = append(fs, schema)
		for _, ref := range (facets{schema}).each(refKeywords...) {
			if target := c.follow(ref); target != nil {
				visit(target)
			}
		}
		for _, part := range schema.get("allOf").all() {
			visit(part)
		}
		for _, choice := range (facets{schema}).each(choiceKeywords...) {
			if branches := c.branches(choice); len(branches) == 1 {
				visit(branches[0])
			}
		}
	}
	for _, schema := range schemas {
		visit(schema)
	}
	return fs
}

func (c *compiler) follow(ref *term) *term {
	if !ref.is('"') {
		c.fail(ref.errorf("a reference must be a string"))
		return nil
	}
	target, known := c.targets[ref]
	if !known {
		var err error
		target, err = c.library.resolve(ref)
		c.targets[ref] = target
		c.fail(err)
	}
	return target
}

// branches returns those of a choice that allow more than null.
func (c *compiler) branches(choice *term) []*term {
	return slices.DeleteFunc(slices.Clone(choice.all()), func(branch *term) bool {
		own := facets{branch}
		if ref := branch.get("$ref"); ref != nil {
			own = append(own, c.follow(ref))
		}
		return branch.is('f') || c.typesOf(own) == typeNull
	})
}

// choices returns the branches of each choice that has several.
func (c *compiler) choices(fs facets) [][]*term {
	var choices [][]*term
	for _, choice := range fs.each(choiceKeywords...) {
		if branches := c.branches(choice); len(branches) > 1 {
			choices = append(choices, branches)
		}
	}
	return choices
}

// typeSet has a bit for each type that a value may have.
type typeSet uint8

const (
	typeNull typeSet = 1 << iota
	typeBoolean
	typeInteger
	typeFraction
	typeString
	typeArray
	typeObject

	typeNumber = typeInteger | typeFraction
	typeAny    = typeObject<<1 - 1
)

var typeNames = map[string]typeSet{
	"null": typeNull, "boolean": typeBoolean, "integer": typeInteger, "number": typeNumber,
	"string": typeString, "array": typeArray, "object": typeObject, "any": typeAny,
}

// typesOf returns what type, enum and const leave.
func (c *compiler) typesOf(fs facets) typeSet {
	types := typeAny
	for _, declared := range fs.each("type") {
		names := declared.all()
		if !declared.is('[') {
			names = []*term{declared}
		}
		var named typeSet
		for _, name := range names {
			named |= typeNames[name.str()]
			if typeNames[name.str()] == 0 {
				c.fail(name.errorf("the type must be null, boolean, integer, number, string, array or object"))
			}
		}
		types &= named
	}
	if types != typeAny && types&typeNumber != typeInteger && types&^typeNull&^typeNumber == 0 {
		return types // a number stays one when a later version lists a fraction
	}
	for _, enum := range fs.each("enum") {
		var listed typeSet
		for _, value := range enum.all() {
			listed |= typeOfValue(value)
		}
		types &= listed
	}
	for _, value := range fs.each("const") {
		types &= typeOfValue(value)
	}
	return types
}

var typesOfKinds = map[jsontext.Kind]typeSet{'n': typeNull, 't': typeBoolean, 'f': typeBoolean, '"': typeString, '[': typeArray, '{': typeObject}

func typeOfValue(value *term) typeSet {
	if value.is('0') {
		return typeOfNumber(value.text)
	}
	return typesOfKinds[value.kind]
}

// typeOfNumber goes by the spelling: whoever writes 2.0 may write 2.5 next.
func typeOfNumber(text string) typeSet {
	if strings.ContainsAny(text, ".eE") {
		return typeNumber
	}
	return typeInteger
}

// digitsBeyondInt64 returns how many digits an integer's declared range needs, or 0 if INT64 will do.
func (fs facets) digitsBeyondInt64() int {
	digits := 0
	if fs.get("format").str() == "uint64" {
		digits = int64Digits + 1
	}
	for _, bound := range fs.each("minimum", "maximum") {
		value, isNumber := decimal.Parse([]byte(bound.text))
		// Tools that hold numbers as floats round the ends of int64 outward, so only a longer bound counts.
		if isNumber && value.WholeDigits() > int64Digits {
			digits = max(digits, value.WholeDigits())
		}
	}
	return digits
}
