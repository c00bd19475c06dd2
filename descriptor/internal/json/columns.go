package json

import (
	"regexp"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// tables holds the columns that each table has in one place: its top, or a RECORD.
type tables [][]*layout.Column

// match returns, for each of an object's keys, the columns that it goes to: one from each table that has one.
func (ts tables) match(keys []string, isRoot bool) [][]*layout.Column {
	record := &model.Type{Kind: model.Record}
	for _, key := range keys {
		record.Fields = append(record.Fields, &model.Field{Name: key, Type: model.Scalar(model.JSON), Nullable: true})
	}
	policy := layout.Policy{Schemaless: true, OnUnmapped: layout.Drop}
	if !isRoot {
		policy.Metadata.Namespace = layout.RescuedColumn // frees the metadata's names
	}
	matches := make([][]*layout.Column, len(keys))
	for _, columns := range ts {
		// Binding to JSON columns of the same names applies only the naming rule, since they take any value.
		var namesakes []*layout.Column
		byName := map[string]*layout.Column{}
		for _, column := range columns {
			if column.Name != layout.RescuedColumn {
				namesakes = append(namesakes, &layout.Column{Name: column.Name, Type: layout.JSON, Widened: column.Widened})
				byName[column.Name] = column
			}
		}
		if len(namesakes) == 0 {
			continue
		}
		binding, err := layout.Bind(record, namesakes, policy)
		if err != nil {
			continue // more columns than a table can have
		}
		for i, slot := range binding.Record {
			if slot.Column != nil {
				matches[i] = append(matches[i], byName[slot.Column.Name])
			}
		}
	}
	return matches
}

// inside returns the fields of those of the columns that have any.
func inside(columns []*layout.Column) tables {
	var ts tables
	for _, column := range columns {
		if len(column.Fields) > 0 {
			ts = append(ts, column.Fields)
		}
	}
	return ts
}

// decidingColumn picks the column that decides a key's type. JSON takes any value, so any other type goes first.
func decidingColumn(columns []*layout.Column) *layout.Column {
	return columns[max(0, slices.IndexFunc(columns, func(c *layout.Column) bool { return c.Type != layout.JSON }))]
}

// columnType returns the type whose new column would be of the given type, which is no RECORD.
func columnType(typ layout.Type) *model.Type {
	if typ == layout.Numeric {
		return &model.Type{Kind: model.Decimal, Precision: layout.NumericWholeDigits + layout.NumericScale, Scale: layout.NumericScale}
	}
	return model.Scalar(typ.Kind())
}

// standIn returns the type of a RECORD column for which no key is known yet. A
// record needs a field, so it has the column's first, which is always null.
func standIn(record *layout.Column) *model.Type {
	first := record.Fields[0]
	typ := columnType(first.Type)
	if len(first.Fields) > 0 {
		typ = standIn(first)
	}
	return &model.Type{Kind: model.Record, Fields: []*model.Field{{Name: first.Name, Type: typ, Repeated: first.Repeated, Nullable: true}}}
}

var collisionSuffix = regexp.MustCompile(`_[0-9a-f]{8}$`)

// mostSpellings bounds the keys that are learned for one column's sake, whatever the cap.
const mostSpellings = 16

// awaited returns the folded keys that might go to one of the columns, each with how many more may be learned beside those that are taken.
func (ts tables) awaited(taken []string) map[string]int {
	counts := map[string]int{}
	for _, column := range slices.Concat(ts...) {
		names := []string{column.Name, collisionSuffix.ReplaceAllString(column.Name, "")}
		if name := names[1]; name != "" && name[0] == 'f' && layout.MendName(name[1:]) == name {
			names[1] = name[1:]
		}
		for _, name := range names {
			counts[string(appendFolded(nil, []byte(name)))] = mostSpellings
		}
	}
	for _, key := range taken {
		if folded := string(appendFolded(nil, []byte(key))); counts[folded] > 0 {
			counts[folded]--
		}
	}
	return counts
}

// awaits reports whether a key that the object lacks may have a column. Such a key is learned
// whatever its value and whatever the cap, so that its record's row does not depend on others.
func (n *node) awaits(name []byte, t *tape.Tape) bool {
	if len(n.awaited) == 0 {
		return false
	}
	grown := appendFolded(t.Path, name)
	t.Path = grown[:len(t.Path)]
	return n.awaited[string(grown[len(t.Path):])] > 0 && !n.strangers[string(name)]
}

// hasShapeOf reports whether a learned node takes values apart as a column needs.
func (n *node) hasShapeOf(column *layout.Column) bool {
	return n.repeats() == column.Repeated && (n.inner() != nil) == (len(column.Fields) > 0)
}

// appendFolded spells a key and its column's name alike, without allocating.
func appendFolded(dst, name []byte) []byte {
	start := len(dst)
	for len(name) > 0 {
		r, size := utf8.DecodeRune(name)
		name = name[size:]
		switch {
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			dst = utf8.AppendRune(dst, unicode.ToLower(r))
		case len(dst) > start:
			dst = append(dst, '_')
		}
	}
	return dst
}
