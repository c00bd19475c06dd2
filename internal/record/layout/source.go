package layout

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
)

// Schemaless records are read by the shapes of their tables' columns, so that a row does not depend on which records came first.
// Flattening and unnesting take those shapes away. So each such column says in its description where it came from.

const sourceStart, sourceEnd = "Made from `", "` of the records."

func (c *Column) noteSource(source string) {
	described := strings.TrimSpace(c.Description + " " + sourceStart + source + sourceEnd)
	if source != "" && len(described) <= maxDescriptionLength {
		c.Source = source
		c.Description = described
	}
}

// SourceIn returns the Source that a column's description names, if any.
func SourceIn(description string) string {
	_, rest, _ := strings.Cut(description, sourceStart)
	if source, _, found := strings.Cut(rest, sourceEnd); found {
		return source
	}
	return ""
}

// AtSources returns copies of some columns as they would be without flattening and unnesting.
func AtSources(columns []*Column) (restored []*Column) {
	var moved []*Column
	for _, column := range columns {
		copied := *column
		copied.Fields = AtSources(column.Fields)
		if column.Source == "" {
			restored = append(restored, &copied)
		} else if !column.Widened {
			moved = append(moved, &copied)
		}
	}
	// Where an earlier config left a column of the same name, the one with a source is that which is filled now.
	restored = slices.DeleteFunc(restored, func(plain *Column) bool {
		return slices.ContainsFunc(moved, func(c *Column) bool {
			name, _, _ := cutSource(c.Source)
			return strings.EqualFold(name, plain.Name)
		})
	})
	for _, column := range moved {
		restored = putAt(restored, column.Source, column)
	}
	return restored
}

func putAt(columns []*Column, source string, column *Column) []*Column {
	name, isList, rest := cutSource(source)
	holder := Find(columns, name)
	switch {
	case rest == "" && holder == nil:
		column.Name = name
		column.Repeated = column.Repeated || isList
		return append(columns, column)
	case holder == nil:
		return append(columns, &Column{Name: name, Type: Record, Repeated: isList, Fields: putAt(nil, rest, column)})
	case rest != "" && holder.Type == Record:
		holder.Fields = putAt(holder.Fields, rest, column)
	}
	return columns
}

// cutSource takes the first step of a source, and gives that key the name that its column would have.
func cutSource(source string) (name string, isList bool, rest string) {
	name, rest, _ = strings.Cut(source, ".")
	name, isList = strings.CutSuffix(name, model.ListMark)
	return MendName(name), isList, rest
}
