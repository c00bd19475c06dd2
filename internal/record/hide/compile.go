package hide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
)

// Compile returns the rules' view of a record type, or nil for nil rules.
func (r *Rules) Compile(record *model.Type) *View {
	if r == nil {
		return nil
	}
	c := &compiler{Rules: r, root: record, nodes: map[nodeKey]*Node{}, anchors: map[*model.Type][]string{}, marked: map[*model.Type]bool{}}
	c.findAnchors(record, []string{""}, map[nodeKey]bool{})
	return &View{rules: r, root: c.record(record, r.start())}
}

type compiler struct {
	*Rules
	root  *model.Type
	nodes map[nodeKey]*Node
	// anchors has the paths at which a rule hides something in a recursive type.
	anchors map[*model.Type][]string
	marked  map[*model.Type]bool
}

type nodeKey struct {
	typ   *model.Type
	place string
}

func (c *compiler) findAnchors(record *model.Type, paths []string, done map[nodeKey]bool) {
	key := nodeKey{record, fmt.Sprintf("%q", paths)}
	if len(paths) == 0 || done[key] {
		return
	}
	done[key] = true
	if self := cmp.Or(record.Origin, record); holds(record, func(f *model.Field) bool { return f.Type == self }) {
		c.anchors[self] = append(c.anchors[self], paths...)
	}
	for _, f := range record.Fields {
		c.findAnchors(f.Type, continued(extend(paths, f, record.Wrapper), c.Drop, c.Hash, c.Sensitive), done)
	}
}

// holds reports whether a type has such a field at any depth.
func holds(record *model.Type, wanted func(*model.Field) bool) bool {
	seen := map[*model.Type]bool{record: true}
	for queue := []*model.Type{record}; len(queue) > 0; queue = queue[1:] {
		for _, f := range queue[0].Fields {
			if wanted(f) {
				return true
			}
			if len(f.Type.Fields) > 0 && !seen[f.Type] {
				seen[f.Type] = true
				queue = append(queue, f.Type)
			}
		}
	}
	return false
}

// isMarked reports whether a type has a field that is hidden wherever the type is used.
func (c *compiler) isMarked(record *model.Type) bool {
	marked, known := c.marked[record]
	if !known {
		marked = c.anchors[record] != nil || holds(record, func(f *model.Field) bool { return c.tagged(f) || c.anchors[f.Type] != nil })
		c.marked[record] = marked
	}
	return marked
}

// record compiles the node of a record type. It returns nil if all its fields are shown.
func (c *compiler) record(record *model.Type, at place) *Node {
	if !at.hasRules() && !at.hidesByDefault() && !at.hashed && !c.isMarked(record) {
		return nil
	}
	at.echoes = continued(slices.Concat(at.echoes, c.anchors[record]), c.Drop, c.Hash, c.Sensitive)
	key := nodeKey{record, fmt.Sprintf("%#v", at)}
	if known := c.nodes[key]; known != nil {
		return known
	}
	// Store the node before it is complete, because a recursive field may lead back to it.
	n := &Node{source: record, seen: new(*record)}
	c.nodes[key] = n
	n.seen.Fields = nil
	var fields []field
	var seen []*model.Field
	for _, f := range record.Fields {
		treated := c.field(f, at, record.Wrapper)
		fields = append(fields, treated)
		if treated.treatment != Hidden {
			seen = append(seen, treated.seen(f))
		}
	}
	n.fields = fields
	n.seen.Fields = seen
	n.seen.MapEntry = record.MapEntry && len(seen) == len(fields)
	return n
}

func (c *compiler) field(f *model.Field, parent place, inWrapper bool) field {
	at, dropped := c.enter(parent, f, inWrapper)
	isRecord := len(f.Type.Fields) > 0
	switch {
	case dropped, c.hidesAll(at), f.Type.MapEntry && c.hidesAnEntry(at):
		return field{treatment: Hidden}
	case isRecord:
		n := c.record(f.Type, at)
		if n == nil {
			return field{treatment: Shown}
		}
		// A record with no visible field would become a BOOL column, and reveal when it is set.
		if n.fields != nil && len(n.seen.Fields) == 0 {
			return field{treatment: Hidden}
		}
		return field{Partial, n}
	case at.hasRules() && (f.Type.Kind == model.JSON || !at.hashed && !at.hidesByDefault()):
		// Whatever its type says, a field of a JSON record can hold an object.
		return field{Partial, &Node{source: f.Type, seen: f.Type, at: at}}
	case at.hidesByDefault():
		return field{treatment: Hidden}
	case at.hashed && f.Type.Kind != model.Record:
		return field{treatment: Hashed}
	default:
		return field{treatment: Shown}
	}
}

// hidesAnEntry reports whether a rule names one of a map's keys, as happens when the map was once a record.
func (c *compiler) hidesAnEntry(at place) bool {
	for _, named := range slices.Concat(c.Drop, c.Hash, c.Sensitive) {
		for _, rest := range at.below(named) {
			name, _, _ := strings.Cut(rest, ".")
			if name != "key" && name != "value" && !Resolves(c.root, named) && (!names(c.Allow, []string{named}) || names(c.Hash, []string{named})) {
				return true
			}
		}
	}
	return false
}

func (f field) seen(source *model.Field) *model.Field {
	seen := *source
	switch f.treatment {
	case Hashed:
		seen.Type = model.Scalar(model.String)
	case Partial:
		seen.Type = f.node.seen
	}
	return &seen
}
