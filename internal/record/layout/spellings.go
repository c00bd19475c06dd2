package layout

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
)

// shareNames gives each key of schemaless JSON the column name that it would have if it were the
// only key. So the spellings of one name share a column, whichever of them weir has met so far.
func shareNames(keys []string, existing map[string]*Column, reserved []string) []string {
	names := make([]string, len(keys))
	for i, key := range keys {
		name := MendName(key)
		if exact := existing[strings.ToLower(key)]; exact != nil {
			name = exact.Name
		}
		if slices.ContainsFunc(reserved, sameName(name)) {
			name = withSuffix(MendName(key), key)
		}
		names[i] = name
	}
	// A column that is about to be made is spelled as the first key that needed no mending.
	spelling := map[string]string{}
	for i, name := range names {
		if folded := strings.ToLower(name); spelling[folded] == "" && name == keys[i] {
			spelling[folded] = name
		}
	}
	for i, name := range names {
		names[i] = cmp.Or(spelling[strings.ToLower(name)], name)
	}
	return names
}

// bindSpellings ranks the keys that share a column. In a record that has several, the first takes
// the column, and each of the others takes a spare one with a suffix.
func (b *binder) bindSpellings(slots []*Slot, keys []string, at place) {
	sharing := map[*Column][]*Slot{}
	for _, slot := range slots {
		sharing[slot.Column] = append(sharing[slot.Column], slot)
	}
	for i, slot := range slots {
		column := slot.Column
		rivals := sharing[column]
		if column == nil || len(rivals) == 1 {
			continue
		}
		slices.SortFunc(rivals, func(x, y *Slot) int {
			return cmp.Or(distance(keys[x.Cell], column)-distance(keys[y.Cell], column), strings.Compare(x.Field.Name, y.Field.Name))
		})
		for _, rival := range rivals {
			slot.Spellings = append(slot.Spellings, rival.Cell)
		}
		if slot == rivals[0] {
			continue
		}
		name := withSuffix(MendName(keys[i]), slot.Field.Name)
		slot.SparePath = model.Path(at.columnPath, name)
		spare := Find(at.column.Fields, name)
		isFree := !slices.ContainsFunc(at.names, sameName(name))
		if isFree && (spare != nil || slices.Contains(b.policy.Needs, Need{Column: slot.SparePath})) {
			beside := at
			beside.inherit(column)
			slot.Spare = b.bindField(slot.Field, slot.Cell, name, spare, beside)
		}
	}
}

// distance says how far a key is from its column's name.
func distance(key string, column *Column) int {
	switch {
	case key == column.Name:
		return 0
	case strings.EqualFold(key, column.Name):
		return 1
	default:
		return 2
	}
}
