package hide

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
)

// InPart separates a leaf's path from a description of the rules that apply inside it.
const InPart = " (in part: "

// Leaves calls each with the path of every field that the view lets through and that holds
// no others. Where a type recurs, the field stands for all that is below it.
func (v *View) Leaves(source *model.Type, each func(path string, hashed bool)) {
	budget := model.MaxColumns * 2 // types that use each other twice over double at each level
	var walk func(record *model.Type, n *Node, parent string, seen model.Ancestry)
	walk = func(record *model.Type, n *Node, parent string, seen model.Ancestry) {
		for cell, f := range record.Fields {
			treatment, inner := n.Field(cell)
			path := model.Path(parent, f.Name)
			typ := field{treatment, inner}.seen(f).Type
			budget--
			switch {
			case treatment == Hidden:
			case budget > 0 && seen.ColumnKind(typ) == model.Record:
				walk(f.Type, inner, path, seen.Enter(typ))
			case treatment == Partial && inner.fields == nil:
				each(path+InPart+v.rules.describe(inner.at)+")", false)
			default:
				each(path, treatment == Hashed)
			}
		}
	}
	walk(source, v.Root(), "", model.Ancestry{v.Type(source)})
}

// describe says what becomes of each key that a rule names in a JSON value, and of the rest.
func (r *Rules) describe(at place) string {
	treat := func(at place, dropped bool, name string) string {
		switch {
		case dropped || at.hidesByDefault():
			return "not " + name
		case at.hashed:
			return "a hash of " + name
		default:
			return name
		}
	}
	var parts []string
	for _, rest := range at.below(slices.Concat(r.Keep, r.Drop, r.Hash, r.Sensitive, r.Allow)...) {
		inner := at
		dropped := false
		for name := range strings.SplitSeq(rest, ".") {
			if inner, dropped = r.enter(inner, jsonKey(name)); dropped {
				break
			}
		}
		parts = append(parts, treat(inner, dropped, rest))
	}
	slices.Sort(parts)
	return strings.Join(append(slices.Compact(parts), treat(at, false, "the rest")), ", ")
}

// Holders returns the paths, as a type spells them, of the fields that the rules' paths hide,
// and of those that are kept whole and may have such a field inside.
func (r *Rules) Holders(record *model.Type) (holders []string) {
	rules := *r
	rules.pathsOnly = true
	budget := model.MaxColumns * 2
	var walk func(record *model.Type, n *Node, parent string, seen model.Ancestry)
	walk = func(record *model.Type, n *Node, parent string, seen model.Ancestry) {
		for cell, f := range record.Fields {
			treatment, inner := n.Field(cell)
			switch kind := seen.ColumnKind(f.Type); {
			case treatment == Partial && kind == model.Record && budget > 0:
				budget--
				walk(f.Type, inner, model.Path(parent, f.Name), seen.Enter(f.Type))
			case treatment == Hidden, treatment == Partial && (kind >= model.JSON || inner.guarded && isText(kind)):
				holders = append(holders, model.Path(parent, f.Name))
			}
		}
	}
	walk(record, rules.Compile(record).Root(), "", model.Ancestry{record})
	return holders
}

func isText(kind model.Kind) bool { return kind == model.String || kind == model.Bytes }

// Conceals reports whether the view withholds any of what a field holds.
func (v *View) Conceals(path string) bool { return v.Root().conceals(path) }

func (n *Node) conceals(path string) bool {
	if n == nil {
		return false
	}
	if n.fields == nil {
		return true
	}
	for cell, f := range n.source.Fields {
		treated := n.fields[cell]
		if treated.treatment == Shown {
			continue
		}
		rest, below := strings.CutPrefix(path, f.Name+".")
		if path == f.Name || below && (treated.node == nil || treated.node.conceals(rest)) {
			return true
		}
	}
	return false
}

// Hides reports whether the view withholds all that is at a path.
func (v *View) Hides(path string) bool {
	for n := v.Root(); n != nil && n.fields != nil; {
		cell := slices.IndexFunc(n.source.Fields, func(f *model.Field) bool { return path == f.Name || strings.HasPrefix(path, f.Name+".") })
		if cell < 0 || n.fields[cell].treatment == Hidden {
			return cell >= 0
		}
		path = path[min(len(n.source.Fields[cell].Name)+1, len(path)):]
		n = n.fields[cell].node
	}
	return false
}
