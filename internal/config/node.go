package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/weir/weir/internal/support/suggest"
)

// maxValues bounds what aliases may expand to.
const maxValues = 1_000_000

type nodeKind string

const (
	invalidNode nodeKind = "" // its mistake is already reported
	nullNode    nodeKind = "nothing"
	scalarNode  nodeKind = "a single value"
	listNode    nodeKind = "a list"
	mappingNode nodeKind = "a mapping"
)

// node is YAML with anchors, aliases and merges resolved. A scalar stays text
// until its key gives it a type, so 007 and no are never reinterpreted.
type node struct {
	kind    nodeKind
	at      position
	text    string
	items   []*node
	entries []entry
	size    int // values below, counting each use of an alias
}

type entry struct {
	key   string
	at    position
	value *node
}

func (n *node) find(key string) *entry {
	for i := range n.entries {
		if n.entries[i].key == key {
			return &n.entries[i]
		}
	}
	return nil
}

// equal ignores layout and the order of keys.
func (n *node) equal(other *node) bool {
	if n.kind != other.kind || n.text != other.text || len(n.entries) != len(other.entries) {
		return false
	}
	for _, e := range n.entries {
		if twin := other.find(e.key); twin == nil || !e.value.equal(twin.value) {
			return false
		}
	}
	return slices.EqualFunc(n.items, other.items, (*node).equal)
}

func (n *node) count(child *node) { n.size = min(n.size+child.size+1, maxValues+1) }

// builder turns one file's syntax tree into nodes.
type builder struct {
	file     string
	findings *Findings
	anchors  map[string]*node
}

func (b *builder) position(t *token.Token) position {
	return position{b.file, t.Position.Line, t.Position.Column}
}

func (b *builder) build(tree ast.Node) *node {
	n := &node{at: b.position(tree.GetToken())}
	switch tree := tree.(type) {
	case *ast.MappingNode:
		if !tree.IsFlowStyle && len(tree.Values) > 0 {
			n.at = b.position(tree.Values[0].Key.GetToken())
		}
		b.fillMapping(n, tree.Values)
	case *ast.SequenceNode:
		n.kind = listNode
		for _, value := range tree.Values {
			item := b.build(value)
			n.items = append(n.items, item)
			n.count(item)
		}
	case *ast.AnchorNode:
		n = b.build(tree.Value)
		b.anchors[tree.Name.GetToken().Value] = n
	case *ast.AliasNode:
		name := tree.Value.GetToken().Value
		if target, ok := b.anchors[name]; ok {
			return target
		}
		// The name is not repeated: it may be a password that starts with *.
		hint := cmp.Or(suggest.Hint(name, slices.Sorted(maps.Keys(b.anchors))), "; put text that starts with * in quotes")
		b.findings.add(n.at, "this alias has no anchor above it%s", hint)
	case *ast.TagNode:
		if tree.Start.Value == "!!str" && tree.Value != nil {
			return b.build(tree.Value)
		}
		b.findings.add(n.at, "YAML tags are not supported; put text that starts with ! in quotes")
	case *ast.NullNode:
		n.kind = nullNode
	case *ast.LiteralNode:
		n.kind = scalarNode
		n.text = unmaskColons(tree.Value.Value)
	case ast.ScalarNode:
		n.kind = scalarNode
		n.text = unmaskColons(tree.GetToken().Value)
	default:
		b.findings.add(n.at, "this YAML form is not supported; write key: value")
	}
	return n
}

func (b *builder) fillMapping(n *node, pairs []*ast.MappingValueNode) {
	n.kind = mappingNode
	seen := map[string]position{}
	var inherited []entry
	for _, pair := range pairs {
		key := b.build(pair.Key)
		value := b.build(pair.Value)
		n.count(value)
		if key.kind == nullNode {
			key.kind = scalarNode
			key.text = pair.Key.GetToken().Value
		}
		first, repeated := seen[key.text]
		switch {
		case n.size > maxValues, key.kind == invalidNode:
		case pair.Key.IsMergeKey():
			inherited = append(inherited, b.merged(key.at, value)...)
		case key.kind != scalarNode:
			b.findings.add(key.at, "a key must be a single value, not %s", key.kind)
		case repeated:
			b.findings.add(key.at, "duplicate key %q; it is already set at %s", key.text, first.from(key.at))
		default:
			seen[key.text] = key.at
			n.entries = append(n.entries, entry{key.text, key.at, value})
		}
	}
	for _, e := range inherited {
		if _, overridden := seen[e.key]; !overridden {
			seen[e.key] = e.at
			n.entries = append(n.entries, e)
		}
	}
}

// merged returns the entries that a << key brings in.
func (b *builder) merged(at position, value *node) []entry {
	sources := []*node{value}
	if value.kind == listNode {
		sources = value.items
	}
	var entries []entry
	for _, source := range sources {
		if source.kind != mappingNode && source.kind != invalidNode {
			b.findings.add(at, "<< merges mappings, not %s", source.kind)
		}
		entries = append(entries, source.entries...)
	}
	return entries
}
