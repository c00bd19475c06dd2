package layout

import (
	"fmt"
	"slices"
)

// These pseudocolumns make a row an upsert or a delete. They are in a layout, but not in the table.
const (
	ChangeType     = "_CHANGE_TYPE"
	ChangeSequence = "_CHANGE_SEQUENCE_NUMBER"
)

var keyTypes = []Type{Bool, Int64, Numeric, BigNumeric, String, Bytes, Date, DateTime, Timestamp}

// IsPseudo reports a column that no table has.
func (c *Column) IsPseudo() bool { return c.Name == ChangeType || c.Name == ChangeSequence }

// HasChanges reports that the layout's rows are upserts and deletes.
func (l *Layout) HasChanges() bool { return slices.ContainsFunc(l.Columns, (*Column).IsPseudo) }

// bindKey finds the columns of the primary key's fields.
func (b *binder) bindKey() {
	for _, name := range b.Policy.PrimaryKey {
		at := slices.IndexFunc(b.Record, func(s *Slot) bool { return s.Field.Name == name && (s.Column != nil || s.conflicts) })
		if at < 0 {
			b.misconfigured(fmt.Sprintf("the primary key's field %s is hidden, or has no column", name),
				"let the output have the field or its hash, and give it a column")
			continue
		}
		slot := b.Record[at]
		if slot.conflicts {
			continue
		}
		if slot.Column.Repeated || !slices.Contains(keyTypes, slot.Column.Type) {
			b.misconfigured(fmt.Sprintf("column %s is %s, and one of a primary key must be one of %v", slot.Column.Name, slot.Column.Describe(), keyTypes),
				"choose another primary_key, or give the field another type under columns.types")
		}
		for _, spelling := range b.Record {
			if spelling.Column == slot.Column {
				spelling.IsKey = true
			}
		}
		b.Key = append(b.Key, slot.Column.Name)
	}
}
