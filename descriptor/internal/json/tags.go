package json

import (
	"github.com/weir/weir/descriptor/internal/tagging"
	"github.com/weir/weir/internal/record/tape"
)

// tags are what a schema says of one property. Nodes are shared between properties, so fields keep them.
type tags struct {
	// own are on the value or its elements, and all has those of the properties inside too.
	own, all []string
	// keys names the properties inside a value that is kept whole.
	keys []string
}

// on returns the tags of a field that has the node. A value that is kept whole has no fields to carry the inner ones.
func (t tags) on(n *node) []string {
	for range tape.MaxDepth {
		if !n.repeats() {
			break
		}
		n = n.element
	}
	if n.kind == object && n.convert == nil && len(n.fields) > 0 {
		return t.own
	}
	return tagging.Join(t.own, t.all)
}

func (l *library) hasTags() bool {
	var has func(*term) bool
	has = func(t *term) bool {
		for _, part := range t.all() {
			if part.name == tagging.Keyword || has(part) {
				return true
			}
		}
		return false
	}
	for _, document := range l.documents {
		if has(document) {
			return true
		}
	}
	return has(l.root)
}

func (c *compiler) tagsOf(schemas ...*term) tags {
	if !c.hasTags {
		return tags{}
	}
	return tags{own: c.findTags(schemas, false), all: c.findTags(schemas, true)}
}

// findTags follows every keyword that may hold a schema, also those that shape no type.
func (c *compiler) findTags(schemas []*term, inProperties bool) (found []string) {
	seen := map[*term]bool{}
	for queue := append([]*term(nil), schemas...); len(queue) > 0; queue = queue[1:] {
		schema := queue[0]
		if seen[schema] {
			continue
		}
		seen[schema] = true
		for _, part := range schema.all() {
			switch part.name {
			case "const", "default", "enum", "example", "examples", "$defs", "definitions":
			case tagging.Keyword:
				for _, tag := range append([]*term{part}, part.all()...) {
					if tag.is('"') {
						found = append(found, tag.text)
					}
				}
			case "$ref", "$dynamicRef", "$recursiveRef":
				if target, err := c.library.resolve(part); err == nil {
					queue = append(queue, target)
				}
			case "properties":
				if inProperties {
					queue = append(queue, part.all()...)
				}
			case "additionalProperties":
				// Beside declared properties these have no field, and an output that hides rescues nothing.
				if inProperties || len(schema.get("properties").all()) == 0 {
					queue = append(queue, part)
				}
			case "patternProperties", "dependentSchemas", "dependencies":
				queue = append(queue, part.all()...)
			default:
				queue = append(queue, part)
			}
		}
	}
	return tagging.Join(found)
}
