package json

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/record/tape"
)

// A value that is kept whole has no fields. Hiding still needs the names of the
// properties that are declared inside it, to notice when a version renames one.

// keysInside returns those names for a property with some schemas, or nil if its node is not kept whole.
func (c *compiler) keysInside(n *node, schemas ...*term) []string {
	for range tape.MaxDepth {
		if n == nil || !n.repeats() {
			break
		}
		n = n.element
	}
	if n == nil || n.typ == nil || !n.isJSON() {
		return nil
	}
	keys := map[string]bool{}
	seen := map[*term]bool{}
	for queue := slices.Clone(schemas); len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		for _, part := range queue[0].all() {
			switch part.name {
			case "const", "default", "enum", "example", "examples", "$defs", "definitions":
			case "$ref", "$dynamicRef", "$recursiveRef":
				if target, err := c.library.resolve(part); err == nil {
					queue = append(queue, target)
				}
			case "properties":
				for _, property := range part.all() {
					keys[property.name] = true
					queue = append(queue, property)
				}
			default:
				queue = append(queue, part)
			}
		}
	}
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
