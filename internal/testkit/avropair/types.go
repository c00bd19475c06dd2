// Package avropair makes random pairs of Avro schemas, a writer's and a reader's, and
// records of the first, for tests. It shares no code with what they test.
package avropair

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

// Tag is on some of the writer's fields.
const Tag = "PII"

// Options say what a pair may have.
type Options struct {
	// Breaking lets some readers be unable to read their writer.
	Breaking bool
	// Portable leaves out what Avro libraries resolve differently: rounding to a float,
	// promotion in a union, defaults that are not plain JSON, and logical types. Nor does it use a named
	// type twice, other than within itself: fastavro fails where only one side has it by its name.
	Portable bool
}

// Pair is a writer's schema and a reader's, whose root has the same name.
type Pair struct {
	Writer, Reader string

	*rand.Rand
	Options
	root      *node
	names     int
	defined   []*node
	enclosing []*node
	derived   map[*node]*node
}

type node struct {
	kind, name string
	// more has further attributes.
	more    map[string]any
	size    int
	symbols []string
	fields  []field
	// inner has a union's branches, or a list's element.
	inner []*node
}

type field struct {
	name string
	typ  *node
	more map[string]any
}

// New returns the pair for a seed.
func New(seed uint64, options Options) *Pair {
	p := &Pair{Rand: rand.New(rand.NewPCG(seed, 5)), Options: options, derived: map[*node]*node{}}
	p.root = p.record(3, 2+p.IntN(8))
	p.Writer = text(p.root)
	p.Reader = text(p.derive(p.root))
	return p
}

func pick[T any](p *Pair, choices ...T) T { return choices[p.IntN(len(choices))] }

func (p *Pair) oneIn(n int) bool { return p.IntN(n) == 0 }

func (p *Pair) name(prefix string) string {
	p.names++
	return fmt.Sprint(prefix, p.names)
}

func (p *Pair) primitive() *node {
	return &node{kind: pick(p, "boolean", "int", "long", "float", "double", "bytes", "string", "string", "string")}
}

func (p *Pair) any(levels int) *node {
	switch choice := p.IntN(16); {
	case choice == 0 && len(p.defined) > 0 && !p.Portable:
		return pick(p, p.defined...)
	case choice == 1:
		return p.define(pick(p,
			&node{kind: "fixed", name: p.name("n.F"), size: 1 + p.IntN(4)},
			&node{kind: "enum", name: p.name("n.E"), symbols: []string{"A", "B", "C", "D"}}))
	case choice == 2 && len(p.derived) == 0: // what only the reader has needs a default, and so an end
		again := pick(p, p.enclosing...)
		return pick(p, &node{kind: "array", inner: []*node{again}}, &node{kind: "union", inner: []*node{{kind: "null"}, again}})
	case choice == 3 && !p.Portable:
		return pick(p,
			&node{kind: "long", more: map[string]any{"logicalType": "timestamp-nanos"}},
			&node{kind: "bytes", more: map[string]any{"logicalType": "decimal", "precision": 30, "scale": 2}},
			&node{kind: "fixed", name: p.name("n.D"), size: 12, more: map[string]any{"logicalType": "duration"}})
	case levels == 0 || choice < 8:
		return p.primitive()
	case choice < 11:
		return &node{kind: pick(p, "array", "map"), inner: []*node{p.any(levels - 1)}}
	case choice < 13:
		return p.record(levels-1, p.IntN(5))
	}
	union := &node{kind: "union"}
	for range pick(p, 1, 1, 2, 4) {
		union.add(p, p.any(levels-1))
	}
	if len(union.inner) == 0 || !p.oneIn(4) {
		union.add(p, &node{kind: "null"})
	}
	return union
}

// add puts a branch anywhere in a union, if the union can have it.
func (n *node) add(p *Pair, branch *node) {
	clashes := func(b *node) bool {
		promotes := slices.Contains(promotions[b.kind], branch.kind) || slices.Contains(promotions[branch.kind], b.kind)
		return b.kind == branch.kind && b.name == branch.name || p.Portable && promotes
	}
	if branch.kind != "union" && !slices.ContainsFunc(n.inner, clashes) {
		n.inner = slices.Insert(n.inner, p.IntN(len(n.inner)+1), branch)
	}
}

func (p *Pair) define(n *node) *node {
	p.defined = append(p.defined, n)
	return n
}

func (p *Pair) record(levels, size int) *node {
	n := &node{kind: "record", name: p.name("n.R")}
	p.enclosing = append(p.enclosing, n)
	for range size {
		f := field{name: p.name("f"), typ: p.any(levels)}
		if p.oneIn(10) {
			f.more = map[string]any{"confluent:tags": []string{Tag}}
		}
		n.fields = append(n.fields, f)
	}
	p.enclosing = p.enclosing[:len(p.enclosing)-1]
	return p.define(n)
}

func text(root *node) string {
	data, _ := json.Marshal(root.tree(map[*node]bool{})) // It has only JSON's own types.
	return string(data)
}

func (n *node) tree(seen map[*node]bool) any {
	if n.name != "" && seen[n] {
		return n.name
	}
	seen[n] = true
	tree := map[string]any{"type": n.kind}
	maps.Copy(tree, n.more)
	if n.name != "" {
		tree["name"] = n.name
	}
	switch n.kind {
	case "union":
		var branches []any
		for _, branch := range n.inner {
			branches = append(branches, branch.tree(seen))
		}
		return branches
	case "array":
		tree["items"] = n.inner[0].tree(seen)
	case "map":
		tree["values"] = n.inner[0].tree(seen)
	case "enum":
		tree["symbols"] = n.symbols
	case "fixed":
		tree["size"] = n.size
	case "record":
		fields := []any{}
		for _, f := range n.fields {
			one := map[string]any{"name": f.name, "type": f.typ.tree(seen)}
			maps.Copy(one, f.more)
			fields = append(fields, one)
		}
		tree["fields"] = fields
	}
	if len(tree) == 1 {
		return n.kind
	}
	return tree
}
