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
	return &View{rules: r, root: c.record(record, r.start(record))}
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
		m := c.member(record, f)
		inner := slices.Concat(extend(paths, m), c.echoesOf(place{paths: paths}, m))
		c.findAnchors(f.Type, continued(inner, c.Drop, c.Hash, c.Sensitive), done)
	}
}

func (c *compiler) member(record *model.Type, f *model.Field) member {
	isValue := f.Name == boxField
	isRootValue := isValue && record == c.root
	// An Any has its message in that field, and in Beast's layout so have Protobuf's wrappers their value.
	isContent := isValue && (record.Packed != nil || strings.HasPrefix(record.Name, "google.protobuf."))
	return member{
		Field:       f,
		isBranch:    record.Wrapper || isContent || isRootValue && c.Boxed,
		mayBeBranch: isRootValue && c.Learned && f.Repeated && len(f.Type.Fields) > 0,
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
		hidesInside := func(t *model.Type) bool { return c.anchors[t] != nil || t.Packed != nil && !c.pathsOnly }
		marked = hidesInside(record) || holds(record, func(f *model.Field) bool { return c.tagged(f) || c.history.doubtful[f] || hidesInside(f.Type) })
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
		treated := c.field(record, f, at)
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

func (c *compiler) field(record *model.Type, f *model.Field, parent place) field {
	m := c.member(record, f)
	at, dropped := c.enter(parent, m)
	inside := c.hiddenInside(record, m, at)
	isRecord := len(f.Type.Fields) > 0
	switch {
	case dropped, c.hidesAll(at), f.Type.MapEntry && slices.ContainsFunc(inside, namesAnEntry), entersAnInnerMap(f, inside):
		return field{treatment: Hidden}
	case record.Packed != nil && f.Name == boxField && !at.hashed:
		isAllowed := names(c.Allow, extend(parent.paths, member{Field: f}))
		return field{Partial, &Node{source: f.Type, seen: f.Type, at: at, guarded: len(inside) > 0, packed: c.newPacked(record, at, isAllowed && len(inside) == 0)}}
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
		return field{Partial, &Node{source: f.Type, seen: f.Type, at: at, guarded: len(inside) > 0 && f.Type.Symbols == nil}}
	case at.hidesByDefault():
		return field{treatment: Hidden}
	case at.hashed && f.Type.Kind != model.Record:
		return field{treatment: Hashed}
	default:
		return field{treatment: Shown}
	}
}

// hiddenInside is hiddenBelow without the paths that name a branch of the field's union, and so lead into no other.
func (c *compiler) hiddenInside(record *model.Type, f member, at place) []string {
	return slices.DeleteFunc(c.hiddenBelow(at), func(rest string) bool {
		name, _, _ := strings.Cut(rest, ".")
		isUnion := f.isBranch && (record.Wrapper || record.Packed != nil)
		return isUnion && slices.ContainsFunc(record.Fields, func(branch *model.Field) bool { return strings.EqualFold(branch.Name, name) })
	})
}

// namesAnEntry reports whether a path into a map names one of its keys, as happens when the map was once a record.
func namesAnEntry(rest string) bool {
	name, _, _ := strings.Cut(rest, ".")
	return name != "key" && name != "value"
}

// entersAnInnerMap reports whether some paths go through the `value` of a map inside a value that
// is kept whole. In JSON text a map looks like any object, so they would match nothing.
func entersAnInnerMap(f *model.Field, rests []string) bool {
	hasValue := func(rest string) bool { return slices.Contains(strings.Split(rest, "."), "value") }
	return len(f.Keys) > 0 && !slices.Contains(f.Keys, "value") && slices.ContainsFunc(rests, hasValue)
}

func (f field) seen(source *model.Field) *model.Field {
	seen := *source
	switch f.treatment {
	case Hashed:
		seen.Type = model.Scalar(model.String)
	case Partial:
		seen.Type = f.node.seen
		seen.Nullable = seen.Nullable || f.node.guarded || f.node.packed != nil
	}
	return &seen
}
