package hide

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
)

// Resolves reports whether a rule's path names something in a declared type.
// Any path into JSON, into text that may hold JSON, or into an Any does.
func Resolves(record *model.Type, path string) bool {
	return resolver{}.resolves(record, path)
}

// IsBox reports whether a declared type may be the box around a record that is an array, a map or a union.
func IsBox(root *model.Type) bool { return len(root.Fields) == 1 && root.Fields[0].Name == boxField }

// HasTag reports whether a tag is anywhere in a type, or in a message that an Any in it may hold.
func HasTag(record *model.Type, tag string) bool {
	rules := &Rules{Tags: []string{tag}}
	has := func(record *model.Type) bool { return names(rules.Tags, record.Tags) || holds(record, rules.tagged) }
	for _, message := range packedIn(record) {
		if has(message) {
			return true
		}
	}
	return has(record)
}

// packedIn returns the messages that an Any in a type may hold, or nil if it has no Any.
func packedIn(record *model.Type) map[string]*model.Type {
	found := record.Packed
	holds(record, func(f *model.Field) bool {
		if found == nil {
			found = f.Type.Packed
		}
		return found != nil
	})
	return found
}

// resolver follows a path through a type.
type resolver struct {
	// otherNames has the names that fields have in other versions.
	otherNames map[*model.Field][]string
	// takesKeys lets a path name one of a map's keys, and only a declared one in a JSON value that has any.
	takesKeys bool
}

func (r resolver) resolves(root *model.Type, path string) bool {
	path = strings.ToLower(path)
	if r.within(root, path, nil) {
		return true
	}
	return IsBox(root) && (endsInKey(root.Fields[0], path) || r.within(root.Fields[0].Type, path, nil))
}

// endsInKey reports whether a path ends with one of the keys that are declared inside a field.
func endsInKey(f *model.Field, path string) bool {
	last := path[strings.LastIndexByte(path, '.')+1:]
	return slices.ContainsFunc(f.Keys, func(key string) bool { return names(spellings(jsonKey(key).Field), []string{last}) })
}

// A wrapper uses up none of the path, so wrappers lists those entered since the last name, to stop a cycle.
func (r resolver) within(record *model.Type, path string, wrappers []*model.Type) bool {
	if record.Packed != nil || record.MapEntry && r.takesKeys && namesAnEntry(path) {
		return true
	}
	for _, f := range record.Fields {
		isOpen := f.Type.Kind == model.JSON || isText(f.Type.Kind) && f.Type.Symbols == nil
		for _, name := range slices.Concat(spellings(f), r.otherNames[f]) {
			name = strings.ToLower(name)
			rest, below := strings.CutPrefix(path, name+".")
			if below && r.takesKeys && len(f.Keys) > 0 {
				return endsInKey(f, rest)
			}
			if path == name || below && (isOpen || r.within(f.Type, rest, nil)) {
				return true
			}
		}
		if record.Wrapper && !slices.Contains(wrappers, record) && r.within(f.Type, path, append(wrappers, record)) {
			return true
		}
	}
	return false
}
