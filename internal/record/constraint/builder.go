package constraint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/support/pattern"
)

const (
	// maxPlaces bounds the work on a schema, whose shared types can stand at very many paths.
	maxPlaces = 30_000
	// maxBytes bounds its memory.
	maxBytes = 16 << 20
	// MaxUnevaluated bounds a list of what is not checked.
	MaxUnevaluated = 100
	maxNameBytes   = 200
	bytesPerRule   = 400
)

// Scope says how a declared schema's fields relate to the record that a pipeline sees.
type Scope struct {
	// Root is the path of the field that stands for the record, and RootAs the path that it has there.
	Root, RootAs string
	// Image, if set, is the field of a change event that has the row. The event's other fields are not checked.
	Image string
}

// Place is where a value is in a record.
type Place struct {
	// Name is as rules spell it, with [] for a list's elements. Path is as a config does.
	Name, Path string
}

// Field returns the place of a field.
func (p Place) Field(name string) Place {
	return Place{model.Path(p.Name, name), model.Path(p.Path, name)}
}

// Items returns the place of a list's elements.
func (p Place) Items() Place { return Place{p.Name + "[]", p.Path} }

// Builder collects the rules of one Set.
type Builder struct {
	Scope
	// Skipped counts the calls of Skip, and Hidden those of Rule for a hidden field.
	Skipped, Hidden int

	set      *Set
	hidden   func(path string) bool
	source   string
	indexes  map[string]int
	patterns map[string]*pattern.Pattern
	places   int
}

// NewBuilder takes a function that says which paths are hidden, wholly or in part. The empty path is the whole record.
func NewBuilder(hidden func(path string) bool) *Builder {
	set := &Set{Rules: []Rule{tooCostly: {Name: "schema.too_costly"}}}
	return &Builder{set: set, hidden: hidden, source: "schema", indexes: map[string]int{}, patterns: map[string]*pattern.Pattern{}}
}

// Declare adds the constraints of a schema, which translate returns as a node for the record as it is decoded.
func (b *Builder) Declare(translate func() *Node) {
	// A schema is foreign input to several libraries, and no flaw in those may stop a pipeline.
	defer func() {
		if problem := recover(); problem != nil {
			b.Skip(Place{}, "all", "the constraints cannot be compiled: %v", problem)
		}
	}()
	node := translate()
	if b.set.declared != nil {
		both := new(Node)
		both.Include(Any, b.set.declared)
		both.Include(Any, node)
		node = both
	}
	b.set.declared = node
}

// Set returns what has been built.
func (b *Builder) Set() *Set { return b.set }

// IsEmpty reports whether no record can fail.
func (s *Set) IsEmpty() bool { return s.declared == nil && s.contracted == nil }

// Enter reports whether the constraints at a place should be translated.
func (b *Builder) Enter(at Place) bool {
	b.places++
	if b.places > maxPlaces || b.set.Bytes > maxBytes {
		b.Skip(Place{}, "rest", "there are too many constraints, so the later ones are not checked")
		return false
	}
	return b.Image == "" || at.Path == "" || model.IsWithin(at.Path, b.Image)
}

// belowRoot returns a declared path as the pipeline has it, and false if it is outside the root.
func (b *Builder) belowRoot(path, rootAs string) (string, bool) {
	rest, found := strings.CutPrefix(path, b.Root)
	switch {
	case b.Root == "":
		return path, true
	case !found || rest != "" && rest[0] != '.' && rest[0] != '[':
		return path, false
	}
	return strings.TrimPrefix(rootAs+rest, "."), true
}

func (b *Builder) name(at Place, keyword string) string {
	place, isInside := b.belowRoot(at.Name, b.RootAs)
	if !isInside && place != "" {
		place = "^" + place
	}
	name := b.source + "." + model.Path(place, keyword)
	return strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], "")
}

// Structural returns the rule for a constraint that tells nothing of a value but whether it is there, or its type.
func (b *Builder) Structural(at Place, keyword string) int {
	return b.rule(at, Rule{Name: b.name(at, keyword)})
}

// Rule returns the rule for a constraint that reads the value at a place, or only some paths below it.
// Those that read a hidden field share one name for each place, since it would tell much to know which of them fail.
func (b *Builder) Rule(at Place, keyword string, reads ...string) int {
	if len(reads) == 0 {
		reads = []string{""}
	}
	isHidden := slices.ContainsFunc(reads, func(below string) bool { return b.hides(strings.TrimSuffix(model.Path(at.Path, below), ".")) })
	if isHidden {
		keyword = "hidden"
		b.Hidden++
	}
	return b.rule(at, Rule{Name: b.name(at, keyword), Hidden: isHidden})
}

// Recur returns the node for a place at which an enclosing one recurs. That one's rules know nothing of what is hidden here.
func (b *Builder) Recur(at Place, enclosing *Node) *Node {
	if !b.hides(at.Path) {
		return enclosing
	}
	n := &Node{IsMap: enclosing.IsMap, Boxed: enclosing.Boxed}
	n.Add(b.Rule(at, "hidden"), Present, func(c *Checker, value tape.Cell) bool { return c.Try(enclosing, value) })
	return n
}

// hides takes what is outside the root for hidden wherever anything is, since it may repeat a hidden value.
func (b *Builder) hides(declared string) bool {
	path, isInside := b.belowRoot(declared, b.RootAs)
	if !isInside {
		path = ""
	}
	return b.hidden(path)
}

func (b *Builder) rule(at Place, rule Rule) int {
	b.set.Bytes += bytesPerRule
	if b.indexes[rule.Name] == 0 {
		if path, isInside := b.belowRoot(at.Path, b.RootAs); isInside {
			rule.Path = path
		}
		b.indexes[rule.Name] = len(b.set.Rules)
		b.set.Rules = append(b.set.Rules, rule)
	}
	return b.indexes[rule.Name]
}

// Skip lists a constraint as one that cannot be evaluated.
func (b *Builder) Skip(at Place, keyword, format string, args ...any) {
	b.Skipped++
	name := b.name(at, keyword)
	listed := b.set.Unevaluated
	if len(listed) < MaxUnevaluated && !slices.ContainsFunc(listed, func(u Unevaluated) bool { return u.Rule == name }) {
		b.set.Unevaluated = append(b.set.Unevaluated, Unevaluated{name, fmt.Sprintf("%.300s", fmt.Sprintf(format, args...))})
	}
}

// Pattern compiles a constraint's regular expression. If it cannot, it lists the constraint and returns nil.
func (b *Builder) Pattern(at Place, keyword, source string) *pattern.Pattern {
	if b.patterns[source] == nil {
		compiled, err := pattern.Compile(source)
		if err != nil {
			b.Skip(at, keyword, "the pattern is not in RE2's syntax: %v", err)
			return nil
		}
		b.patterns[source] = compiled
		b.set.Bytes += int64(compiled.Bytes())
	}
	return b.patterns[source]
}
