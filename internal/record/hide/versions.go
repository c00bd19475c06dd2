package hide

import (
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
)

// Versions are the other types that say what is hidden in a type's records.
type Versions struct {
	// Own are its earlier and later versions.
	Own []*model.Type
	// Others are the rest of the topic's types. Only their tags count.
	Others []*model.Type
}

// packed returns the versions of a message that an Any may hold.
func (v Versions) packed(name string) (inner Versions) {
	for _, version := range slices.Concat(v.Own, v.Others) {
		if message := packedIn(version)[name]; message != nil {
			inner.Own = append(inner.Own, message)
		}
	}
	return inner
}

// history is what the other versions of a type say of its fields.
type history struct {
	versions Versions
	// names has the names that a field has in other versions, by its Protobuf number or an alias.
	names map[*model.Field][]string
	// doubtful marks the fields that may be a hidden one under another name, and withheld has a path to each.
	doubtful map[*model.Field]bool
	withheld []string
}

// Across returns the rules for one type, given its other versions. It returns nil for nil rules.
//
//   - A field that any version tags is sensitive, and so is all of a record that one tags as a whole.
//   - A rule that hides a field hides it under every name that it has by its number or an alias.
//   - If the type lacks a hidden field, then each field that was never seen beside that one is sensitive.
//
// The order of the versions does not matter, so every process comes to the same rules.
func (r *Rules) Across(record *model.Type, versions Versions) *Rules {
	if r == nil {
		return nil
	}
	across := *r
	across.history = history{versions: versions, names: map[*model.Field][]string{}, doubtful: map[*model.Field]bool{}}
	across.Sensitive = slices.Concat(r.Sensitive, r.taggedElsewhere(record, versions))
	for _, version := range versions.Own {
		across.outer.sealed = across.outer.sealed || names(r.Tags, version.Tags)
	}
	for _, other := range versions.Others {
		// Learned keys may be any of those that another type tags as a whole.
		across.outer.sealed = across.outer.sealed || r.Learned && names(r.Tags, other.Tags)
	}
	pairFields(record, versions.Own, true, across.history.addNames)
	pairFields(record, versions.Others, false, across.history.addNames)
	across.doubtSuccessors(record, versions.Own)
	return &across
}

// Withheld returns the paths of the fields that Across hides only because they may be a hidden field's successor.
func (r *Rules) Withheld() []string {
	if r == nil {
		return nil
	}
	named := slices.Concat(r.Keep, r.Drop, r.Hash, r.Sensitive, r.Allow)
	return slices.DeleteFunc(slices.Clone(r.history.withheld), func(path string) bool { return names(named, []string{path}) })
}

func (h *history) addNames(f *model.Field, _ string, matches []*model.Field) {
	for _, match := range matches {
		if match.Name == f.Name && len(match.Aliases) == 0 {
			continue
		}
		for _, name := range spellings(match) {
			if name != f.Name && !slices.Contains(h.names[f], name) {
				h.names[f] = append(h.names[f], name)
			}
		}
	}
}

// hiddenPaths returns the paths whose values the output does not get.
func (r *Rules) hiddenPaths() []string { return r.hiddenBelow(place{paths: []string{""}}) }

// doubtSuccessors marks the fields that may have taken the place of a hidden field which the type lacks.
func (r *Rules) doubtSuccessors(record *model.Type, versions []*model.Type) {
	var done [][]*model.Type
	for _, path := range r.hiddenPaths() {
		if (resolver{otherNames: r.history.names, takesKeys: true}).resolves(record, path) {
			continue
		}
		holders := holdersOf(path, versions)
		// Paths that vanished together have the same successors.
		if !slices.ContainsFunc(done, func(others []*model.Type) bool { return slices.Equal(others, holders) }) {
			done = append(done, holders)
			r.doubtFieldsNotIn(holders, record)
		}
	}
	slices.Sort(r.history.withheld)
}

// holdersOf returns the versions in which a path names something.
func holdersOf(path string, versions []*model.Type) []*model.Type {
	// Following a path is slow, and needless in a plain record that has no field with the path's first name.
	lowered := strings.ToLower(path)
	starts := func(name string) bool { return strings.HasPrefix(lowered, strings.ToLower(name)) }
	leading := slices.DeleteFunc(distinctFields(versions), func(f *model.Field) bool { return !slices.ContainsFunc(spellings(f), starts) })
	return slices.DeleteFunc(slices.Clone(versions), func(version *model.Type) bool {
		isPlain := !version.Wrapper && !version.MapEntry && version.Packed == nil && !IsBox(version)
		if isPlain && !slices.ContainsFunc(leading, func(f *model.Field) bool { return slices.Contains(version.Fields, f) }) {
			return true
		}
		return !(resolver{takesKeys: true}).resolves(version, path)
	})
}

func (r *Rules) doubtFieldsNotIn(holders []*model.Type, record *model.Type) {
	unmatched := map[*model.Field]string{}
	matched := map[*model.Field]bool{}
	pairFields(record, holders, true, func(f *model.Field, path string, matches []*model.Field) {
		// A value that is kept whole is new if a key inside it is.
		hasAllKeys := func(match *model.Field) bool {
			return !slices.ContainsFunc(f.Keys, func(key string) bool { return !slices.Contains(match.Keys, key) })
		}
		if slices.ContainsFunc(matches, hasAllKeys) {
			matched[f] = true
		} else {
			unmatched[f] = path
		}
	})
	for f, path := range unmatched {
		if matched[f] || r.history.doubtful[f] || r.tagged(f) {
			continue
		}
		r.history.doubtful[f] = true
		r.history.withheld = append(r.history.withheld, path)
	}
}

// taggedElsewhere returns the paths that other types tag, and this one does not.
func (r *Rules) taggedElsewhere(record *model.Type, versions Versions) []string {
	if len(r.Tags) == 0 {
		return nil
	}
	own := r.taggedPaths(record)
	found := map[string]bool{}
	for _, version := range slices.Concat(versions.Own, versions.Others) {
		for exact, path := range r.taggedPaths(version) {
			if own[exact] == "" {
				found[path] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// taggedPaths maps the exact path of each tagged field to one without unions' branches, which other versions may lack.
func (r *Rules) taggedPaths(root *model.Type) map[string]string {
	paths := map[string]string{}
	budget := model.MaxColumns * 2 // types that use each other twice over double at each level
	var walk func(seen model.Ancestry, exactParent, parent string)
	walk = func(seen model.Ancestry, exactParent, parent string) {
		record := seen[len(seen)-1]
		for _, f := range record.Fields {
			if len(f.Tags)+len(f.Type.Tags)+len(f.Type.Fields)+len(root.Tags) == 0 {
				budget--
				continue
			}
			exact := model.Path(exactParent, f.Name)
			path := model.Path(parent, f.Name)
			inner := path
			if record.Wrapper || record == root && IsBox(root) {
				inner = parent
			}
			if inner != "" {
				path = inner
			}
			budget--
			switch {
			case r.tagged(f), record == root && names(r.Tags, root.Tags):
				paths[exact] = path
			case len(f.Type.Fields) == 0 || slices.Contains(seen, f.Type) || !holds(f.Type, r.tagged):
			case budget < 0, f.Type.MapEntry && r.Learned: // a learned type has a map's keys as its fields
				paths[exact] = path
			default:
				walk(seen.Enter(f.Type), exact, inner)
			}
		}
	}
	walk(model.Ancestry{root}, "", "")
	return paths
}
