package layout

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/shape"
)

// Layout numbers the columns that weir writes in one table: a column's field
// number is its position plus one. A layout is immutable, and grows by
// appending, so a row made for one fits every later one of its line.
//
// Columns that no field has ever fed are left out, which lets their defaults apply. For the others, see Stated.
type Layout struct {
	// Generation counts the layouts that this one was extended from.
	Generation int
	Columns    []*Column
}

// Placement is a binding, and a layout that has been extended with it.
type Placement struct {
	Binding *Binding
	Layout  *Layout
	// Shape, if set, gathers the record that was bound from the one that is decoded.
	Shape *shape.Row
}

// Extend returns a layout with every column that the binding feeds, which is l itself if it has them all.
// If somebody has changed a column's type or given it a default, the layout starts afresh, and earlier rows do not fit it.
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
	columns := append(fedBy(b.Record), Clone(b.Displaced)...)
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

// fedBy returns each column that some slots feed, once, with only the fields that they feed.
func fedBy(slots []*Slot) []*Column {
	var columns []*Column
	copies := map[*Column]*Column{}
	inner := map[*Column][]*Slot{}
	for queue := slices.Clone(slots); len(queue) > 0; queue = queue[1:] {
		slot := queue[0]
		if slot == nil || slot.Column == nil {
			continue
		}
		if copies[slot.Column] == nil {
			copies[slot.Column] = new(*slot.Column)
			columns = append(columns, copies[slot.Column])
		}
		inner[slot.Column] = append(inner[slot.Column], slot.Slots...)
		queue = append(append(queue, slot.Wider...), slot.Spare)
	}
	for column, copied := range copies {
		copied.Fields = fedBy(inner[column])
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
		grown.Fields, compatible = merge(grown.Fields, column.Fields)
		if !compatible || grown.Type != column.Type || grown.Repeated != column.Repeated || grown.HasDefault != column.HasDefault {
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
