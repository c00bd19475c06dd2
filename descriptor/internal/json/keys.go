package json

import (
	"maps"
	"slices"
)

// A value that is kept whole has no fields. Hiding still needs the names of the
// properties that are declared inside it, to notice when a version renames one.

// keysInside returns those names for a property with some schemas, or nil if its node is not kept whole.
func (c *compiler) keysInside(n *node, schemas ...*term) []string {
	n = n.innermost()
	if n == nil || n.typ == nil || !n.isJSON() {
		return nil
	}
	keys := map[string]bool{}
	c.library.walk(schemas, func(keyword *term) []*term {
		if keyword.name != "properties" {
			return []*term{keyword}
		}
		for _, property := range keyword.all() {
			keys[property.name] = true
		}
		return keyword.all()
	})
	return slices.Sorted(maps.Keys(keys))
}

// declaredKeys returns the same names for a field that has a node of its own, and is about to be kept whole.
func (f *field) declaredKeys() []string {
	keys := slices.Clone(f.tags.keys)
	seen := map[*node]bool{nil: true}
	for queue := []*node{f.node}; len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		queue = append(queue, queue[0].element)
		for _, inner := range queue[0].fields {
			keys = append(keys, inner.name)
			keys = append(keys, inner.tags.keys...)
			queue = append(queue, inner.node)
		}
	}
	return keys
}
