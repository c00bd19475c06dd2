package fakesr

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A jsonDiff asks whether a reader accepts every document that a writer does. So, as
// in Confluent's registry, a typed property cannot be added to an open object: old
// documents could hold anything under that name.
//
// It remembers each pair compared, which ends recursion.
type jsonDiff map[[2]*jsonschema.Schema][]string

var (
	anything = &jsonschema.Schema{}
	nothing  = &jsonschema.Schema{Bool: new(false)}
)

func rejectsAll(s *jsonschema.Schema) bool { return s.Bool != nil && !*s.Bool }

// subschema reads a keyword that may be absent, a boolean or a schema.
func subschema(keyword any) *jsonschema.Schema {
	if s, ok := keyword.(*jsonschema.Schema); ok && s != nil {
		return s
	}
	if keyword == false {
		return nothing
	}
	return anything
}

func (d jsonDiff) compare(at string, r, w *jsonschema.Schema) []string {
	pair := [2]*jsonschema.Schema{r, w}
	if problems, ok := d[pair]; ok {
		return problems
	}
	d[pair] = nil
	d[pair] = d.compareOnce(at, r, w)
	return d[pair]
}

func (d jsonDiff) reads(r, w *jsonschema.Schema) bool { return len(d.compare("#", r, w)) == 0 }

// compareOnce first takes the writer apart: each of its alternatives must be
// readable, while any one of its parts being readable is enough.
func (d jsonDiff) compareOnce(at string, r, w *jsonschema.Schema) []string {
	if rejectsAll(w) {
		return nil
	}
	direct := d.compareReader(at, r, w)
	if len(direct) == 0 || slices.ContainsFunc(w.AllOf, func(part *jsonschema.Schema) bool { return d.reads(r, part) }) {
		return nil
	}
	if w.Ref != nil {
		return d.compare(at, r, w.Ref)
	}
	alternatives := slices.Concat(w.AnyOf, w.OneOf)
	if len(alternatives) == 0 && len(types(w)) > 1 {
		for _, name := range types(w) {
			single := *w
			single.Types = new(jsonschema.Types)
			single.Types.Add(name)
			alternatives = append(alternatives, &single)
		}
	}
	if len(alternatives) == 0 {
		return direct
	}
	var problems []string
	for _, alternative := range alternatives {
		problems = append(problems, d.compare(at, r, alternative)...)
	}
	return slices.Compact(problems)
}

func (d jsonDiff) compareReader(at string, r, w *jsonschema.Schema) []string {
	if rejectsAll(r) {
		return []string{at + ": the reader does not allow it"}
	}
	if values := enumerated(w); values != nil {
		if slices.ContainsFunc(values, func(v any) bool { return w.Validate(v) == nil && r.Validate(v) != nil }) {
			return []string{at + ": the reader refuses a value that the writer lists"}
		}
		return nil
	}

	var problems []string
	for _, narrowed := range narrowings(r, w) {
		problems = append(problems, fmt.Sprintf("%s: the reader's %s is narrower", at, narrowed))
	}
	if r.Ref != nil {
		problems = append(problems, d.compare(at, r.Ref, w)...)
	}
	for _, part := range r.AllOf {
		problems = append(problems, d.compare(at, part, w)...)
	}
	for _, alternatives := range [][]*jsonschema.Schema{r.AnyOf, r.OneOf} {
		if len(alternatives) > 0 && !d.someReads(alternatives, w) {
			problems = append(problems, at+": none of the reader's alternatives fits")
		}
	}
	if r.Not != nil && (w.Not == nil || !d.reads(w.Not, r.Not)) {
		problems = append(problems, at+": the reader's not excludes more")
	}
	if allows(w, "object") {
		problems = append(problems, d.compareObjects(at, r, w)...)
	}
	if allows(w, "array") {
		problems = append(problems, d.compareArrays(at, r, w)...)
	}
	return problems
}

// someReads reports whether the alternatives cover w, or else each of w's own.
func (d jsonDiff) someReads(alternatives []*jsonschema.Schema, w *jsonschema.Schema) bool {
	covered := func(w *jsonschema.Schema) bool {
		return slices.ContainsFunc(alternatives, func(r *jsonschema.Schema) bool { return d.reads(r, w) })
	}
	own := slices.Concat(w.AnyOf, w.OneOf)
	return covered(w) || len(own) > 0 && !slices.ContainsFunc(own, func(w *jsonschema.Schema) bool { return !covered(w) })
}

func (d jsonDiff) compareObjects(at string, r, w *jsonschema.Schema) []string {
	var problems []string
	for _, name := range r.Required {
		if !slices.Contains(w.Required, name) && property(r, name).Default == nil {
			problems = append(problems, fmt.Sprintf("%s/%s: the reader requires it, with no default, and the writer does not", at, name))
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(r.Properties)), maps.Keys(w.Properties))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		found := d.compare(at+"/"+name, property(r, name), property(w, name))
		if len(found) > 0 && property(w, name) == anything {
			found = []string{fmt.Sprintf("%s/%s: the writer's object is open, so it may hold anything under this name", at, name)}
		}
		problems = append(problems, found...)
	}
	for _, patterns := range []map[jsonschema.Regexp]*jsonschema.Schema{r.PatternProperties, w.PatternProperties} {
		for pattern := range patterns {
			problems = append(problems, d.compare(at+"/"+pattern.String(), patterned(r, pattern), patterned(w, pattern))...)
		}
	}
	return append(problems, d.compare(at+"/additionalProperties", subschema(r.AdditionalProperties), subschema(w.AdditionalProperties))...)
}

func property(s *jsonschema.Schema, name string) *jsonschema.Schema {
	if declared, ok := s.Properties[name]; ok {
		return declared
	}
	for pattern, matching := range s.PatternProperties {
		if pattern.MatchString(name) {
			return matching
		}
	}
	return subschema(s.AdditionalProperties)
}

func patterned(s *jsonschema.Schema, want jsonschema.Regexp) *jsonschema.Schema {
	for pattern, matching := range s.PatternProperties {
		if pattern.String() == want.String() {
			return matching
		}
	}
	return subschema(s.AdditionalProperties)
}

func (d jsonDiff) compareArrays(at string, r, w *jsonschema.Schema) []string {
	readerTuple, readerRest := items(r)
	writerTuple, writerRest := items(w)
	problems := slices.Clone(d.compare(at+"/items", readerRest, writerRest))
	for i := range max(len(readerTuple), len(writerTuple)) {
		readerItem := readerRest
		writerItem := writerRest
		if i < len(readerTuple) {
			readerItem = readerTuple[i]
		}
		if i < len(writerTuple) {
			writerItem = writerTuple[i]
		}
		problems = append(problems, d.compare(fmt.Sprintf("%s/%d", at, i), readerItem, writerItem)...)
	}
	return problems
}

// items returns the schemas of an array's leading elements, and of the rest.
func items(s *jsonschema.Schema) ([]*jsonschema.Schema, *jsonschema.Schema) {
	if tuple, ok := s.Items.([]*jsonschema.Schema); ok {
		return tuple, subschema(s.AdditionalItems)
	}
	return s.PrefixItems, cmp.Or(s.Items2020, subschema(s.Items))
}

func enumerated(s *jsonschema.Schema) []any {
	switch {
	case s.Const != nil:
		return []any{*s.Const}
	case s.Enum != nil:
		return s.Enum.Values
	}
	return nil
}

func types(s *jsonschema.Schema) []string {
	if s.Types == nil {
		return []string{"null", "boolean", "number", "string", "array", "object"}
	}
	return s.Types.ToStrings()
}

func allows(s *jsonschema.Schema, name string) bool {
	return slices.Contains(types(s), name) || name == "integer" && slices.Contains(types(s), "number")
}

// narrowings names the plain keywords by which the reader refuses more than the writer.
func narrowings(r, w *jsonschema.Schema) []string {
	var keywords []string
	check := func(keyword string, narrower bool) {
		if narrower {
			keywords = append(keywords, keyword)
		}
	}
	lower := func(r, w *int) bool { return r != nil && (w == nil || *r < *w) }
	higher := func(r, w *int) bool { return r != nil && *r > 0 && (w == nil || *r > *w) }

	check("type", slices.ContainsFunc(types(w), func(name string) bool { return !allows(r, name) }))
	check("enum", enumerated(r) != nil)
	if allows(w, "string") {
		check("maxLength", lower(r.MaxLength, w.MaxLength))
		check("minLength", higher(r.MinLength, w.MinLength))
		check("pattern", r.Pattern != nil && (w.Pattern == nil || r.Pattern.String() != w.Pattern.String()))
	}
	if allows(w, "integer") {
		check("maximum", tighter(1, r.Maximum, r.ExclusiveMaximum, w.Maximum, w.ExclusiveMaximum))
		check("minimum", tighter(-1, r.Minimum, r.ExclusiveMinimum, w.Minimum, w.ExclusiveMinimum))
		check("multipleOf", r.MultipleOf != nil && (w.MultipleOf == nil || !new(big.Rat).Quo(w.MultipleOf, r.MultipleOf).IsInt()))
	}
	if allows(w, "array") {
		check("maxItems", lower(r.MaxItems, w.MaxItems))
		check("minItems", higher(r.MinItems, w.MinItems))
		check("uniqueItems", r.UniqueItems && !w.UniqueItems)
	}
	if allows(w, "object") {
		check("maxProperties", lower(r.MaxProperties, w.MaxProperties))
		check("minProperties", higher(r.MinProperties, w.MinProperties))
	}
	return keywords
}

// tighter compares upper (sign 1) or lower (sign -1) bounds, inclusive and exclusive.
func tighter(sign int, reader, readerExclusive, writer, writerExclusive *big.Rat) bool {
	within := func(bound, limit *big.Rat) bool { return bound != nil && sign*bound.Cmp(limit) <= 0 }
	if reader != nil && !within(writer, reader) && !within(writerExclusive, reader) {
		return true
	}
	return readerExclusive != nil && !within(writerExclusive, readerExclusive) &&
		(!within(writer, readerExclusive) || writer.Cmp(readerExclusive) == 0)
}
