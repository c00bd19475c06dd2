package layout

import (
	"slices"
	"strings"
)

// Layout numbers the columns that weir writes in one table: a column's field
// number is its position plus one. A layout is immutable, and grows by
// appending, so a row made for one fits every later one of its line.
//
// Columns that no field feeds are left out, which lets their defaults apply.
type Layout struct {
	// Generation counts the layouts that this one was extended from.
	Generation int
	Columns    []*Column
}

// Placement is a binding, and a layout that has been extended with it.
type Placement struct {
	Binding *Binding
	Layout  *Layout
}

// Extend returns a layout with every column that the binding feeds, which is l itself if it has them all.
// If somebody has changed a column's type, the layout starts afresh, and earlier rows do not fit it.
func (l *Layout) Extend(binding *Binding) *Layout {
	fed := binding.fedColumns()
	if l == nil {
		return &Layout{Columns: fed}
	}
	merged, compatible := merge(l.Columns, fed)
	switch {
	case !compatible:
		return &Layout{Columns: fed}
	case Count(merged) == Count(l.Columns):
		return l
	default:
		return &Layout{Generation: l.Generation + 1, Columns: merged}
	}
}

func (b *Binding) fedColumns() []*Column {
	columns := fedBy(b.Record)
	if b.Namespace == nil {
		columns = append(columns, fedBy(b.Metadata)...)
	} else if fields := fedBy(b.Metadata); len(fields) > 0 {
		columns = append(columns, &Column{Name: b.Namespace.Name, Type: Record, Fields: fields})
	}
	if b.Rescued != nil {
		columns = append(columns, &Column{Name: b.Rescued.Name, Type: b.Rescued.Type})
	}
	if len(b.Key) > 0 {
		columns = append(columns, &Column{Name: ChangeType, Type: String}, &Column{Name: ChangeSequence, Type: String})
	}
	return columns
}

func fedBy(slots []*Slot) []*Column {
	var columns []*Column
	for _, slot := range slots {
		if slot.Column == nil {
			continue
		}
		column := *slot.Column
		column.Fields = fedBy(slot.Slots)
		columns = append(columns, &column)
	}
	return columns
}

func merge(old, wanted []*Column) (merged []*Column, compatible bool) {
	merged = slices.Clone(old)
	positions := Positions(old)
	for _, column := range wanted {
		i, known := positions[strings.ToLower(column.Name)]
		if !known {
			merged = append(merged, column)
			continue
		}
		grown := *old[i]
		if grown.Fields, compatible = merge(grown.Fields, column.Fields); !compatible || grown.Type != column.Type || grown.Repeated != column.Repeated {
			return nil, false
		}
		merged[i] = &grown
	}
	return merged, true
}

// Positions indexes columns by their lower-case names.
func Positions(columns []*Column) map[string]int {
	positions := make(map[string]int, len(columns))
	for i, column := range columns {
		positions[strings.ToLower(column.Name)] = i
	}
	return positions
}
