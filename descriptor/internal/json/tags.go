package json

import (
	"slices"

	"github.com/weir/weir/descriptor/internal/tagging"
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
	n = n.innermost()
	if n.kind == object && n.convert == nil && len(n.fields) > 0 {
		return t.own
	}
	return tagging.Join(t.own, t.all)
}

func (t *term) hasTags() bool {
	return slices.ContainsFunc(t.all(), func(part *term) bool { return part.name == tagging.Keyword || part.hasTags() })
}

func (c *compiler) tagsOf(schemas ...*term) tags {
	if !c.hasTags {
		return tags{}
	}
	return tags{own: c.findTags(schemas, false), all: c.findTags(schemas, true)}
}

// findTags follows every keyword that may hold a schema, also those that shape no type.
func (c *compiler) findTags(schemas []*term, inProperties bool) (found []string) {
	c.library.walk(schemas, func(keyword *term) []*term {
		switch keyword.name {
		case tagging.Keyword:
			for _, tag := range append([]*term{keyword}, keyword.all()...) {
				if tag.is('"') {
					found = append(found, tag.text)
				}
			}
		case "properties":
			if inProperties {
				return keyword.all()
			}
		case "additionalProperties":
			// Beside declared properties these have no field, and an output that hides rescues nothing.
			if inProperties || len(keyword.parent.get("properties").all()) == 0 {
				return []*term{keyword}
			}
		case "patternProperties", "dependentSchemas", "dependencies":
			return keyword.all()
		default:
			return []*term{keyword}
		}
		return nil
	})
	return tagging.Join(found)
}
