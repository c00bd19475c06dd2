package hide

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
)

// place is a position in a walk through a type. It holds only what the rules need to tell positions apart.
type place struct {
	// paths holds each path to this place that is the start of some rule's path. Aliases and wrappers give it several.
	paths []string
	// echoes holds the paths of other uses of the same recursive type, and those by a field's names in other versions.
	// Rules on those can hide a field here, but never show one.
	echoes []string
	// A field in here with no rule of its own is left out if unkept (by Keep) or sealed (as sensitive),
	// and else hashed if hashed.
	unkept, sealed, hashed bool
}

// member is a field, with the way in which paths pass through it.
type member struct {
	*model.Field
	// isBranch says that the field also has its parent's paths, so that a rule still holds when a union gains a branch.
	isBranch bool
	// mayBeBranch says that it has them as echoes.
	mayBeBranch bool
}

// jsonKey returns the member for a key in a JSON value.
func jsonKey(name string) member { return member{Field: &model.Field{Name: name, Type: anyJSON}} }

func (r *Rules) start(root *model.Type) place {
	return place{paths: []string{""}, unkept: len(r.Keep) > 0, sealed: r.outer.sealed || names(r.Tags, root.Tags)}
}

func (p place) hidesByDefault() bool { return p.unkept || p.sealed }

func (p place) hasRules() bool { return len(p.paths)+len(p.echoes) > 0 }

// below returns the rest of each of some rules' paths after this place, in lower case, once for each of the
// place's paths that it starts with.
func (p place) below(rules ...string) (rests []string) {
	for _, named := range rules {
		for _, path := range slices.Concat(p.paths, p.echoes) {
			if rest, isBelow := strings.CutPrefix(strings.ToLower(named), model.Path(path, "")); isBelow {
				rests = append(rests, rest)
			}
		}
	}
	return rests
}

// enter moves to a field, and reports whether it is dropped.
func (r *Rules) enter(from place, f member) (_ place, dropped bool) {
	paths := extend(from.paths, f)
	echoes := slices.Concat(extend(from.echoes, f), r.echoesOf(from, f))
	all := slices.Concat(paths, echoes)
	at := place{unkept: from.unkept, sealed: from.sealed, hashed: from.hashed}
	isDoubtful := r.history.doubtful[f.Field] && !names(r.Keep, paths)
	if names(r.Sensitive, all) || r.tagged(f.Field) || isDoubtful {
		at.sealed = !at.hashed
	}
	if names(r.Keep, paths) {
		at.unkept = false
	}
	if names(r.Allow, paths) {
		at.sealed = false
	}
	if names(r.Hash, all) {
		at.hashed = true
		at.sealed = false
		at.unkept = at.unkept && !names(r.Hash, paths)
	}
	at.paths = continued(paths, r.Keep, r.Drop, r.Hash, r.Sensitive, r.Allow)
	at.echoes = continued(echoes, r.Drop, r.Hash, r.Sensitive)
	// A key would stand in the clear beside its value's hash.
	showsData := from.hashed && r.Learned && model.IsNoName([]byte(f.Name)) && !names(r.Hash, all)
	return at, names(r.Drop, all) || showsData
}

// echoesOf returns the paths that a field may be known by, besides its own.
func (r *Rules) echoesOf(from place, f member) (echoes []string) {
	for _, name := range r.history.names[f.Field] {
		for _, parent := range slices.Concat(from.paths, from.echoes) {
			echoes = append(echoes, model.Path(parent, name))
		}
	}
	if f.mayBeBranch {
		echoes = append(echoes, from.paths...)
	}
	return echoes
}

// hiddenBelow returns the rest of each path that hides something inside a place.
func (r *Rules) hiddenBelow(at place) (rests []string) {
	rests = at.below(slices.Concat(r.Drop, r.Hash)...)
	for _, named := range r.Sensitive {
		from := at
		if names(r.Allow, []string{named}) {
			from.paths = nil
		}
		rests = append(rests, from.below(named)...)
	}
	return rests
}

// hidesAll reports a place in which no rule lets anything through.
func (r *Rules) hidesAll(at place) bool {
	return at.unkept && len(continued(at.paths, r.Keep, r.Hash)) == 0 || at.sealed && len(continued(at.paths, r.Allow, r.Hash)) == 0
}

func (r *Rules) tagged(f *model.Field) bool {
	return names(r.Tags, f.Tags) || names(r.Tags, f.Type.Tags)
}

// extend returns the paths of a field.
func extend(parents []string, f member) (paths []string) {
	if len(parents) == 0 {
		return nil
	}
	for _, name := range spellings(f.Field) {
		for _, parent := range parents {
			paths = append(paths, model.Path(parent, name))
		}
	}
	if f.isBranch {
		paths = append(paths, parents...)
	}
	return paths
}

// spellings returns the names that a path may have for a field: its own, its aliases and its column's.
func spellings(f *model.Field) []string {
	all := append([]string{f.Name}, f.Aliases...)
	if column := layout.MendName(f.Name); column != f.Name {
		all = append(all, column)
	}
	return all
}

func names(rule, paths []string) bool {
	return slices.ContainsFunc(rule, func(named string) bool {
		return slices.ContainsFunc(paths, func(path string) bool { return strings.EqualFold(named, path) })
	})
}

// continued returns those of the paths that are the start of some rule's path.
func continued(paths []string, rules ...[]string) (kept []string) {
	for _, path := range paths {
		for _, rule := range rules {
			if slices.ContainsFunc(rule, func(named string) bool { return isBelow(named, path) }) {
				kept = append(kept, strings.ToLower(path))
			}
		}
	}
	slices.Sort(kept)
	return slices.Compact(kept)
}

func isBelow(path, parent string) bool {
	return parent == "" || strings.HasPrefix(strings.ToLower(path), strings.ToLower(parent)+".")
}
