package row

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/tape"
)

// defaulted is a column with a default that a plan can write.
type defaulted struct {
	position int
	// cells are those of the keys that go to it. With none, every row states it.
	cells []int
}

// compileDefaults returns nil for a table without defaults, whose rows need no preface.
func compileDefaults(binding *layout.Binding, rows *layout.Layout) []defaulted {
	if !slices.ContainsFunc(binding.Columns, func(column *layout.Column) bool { return column.HasDefault }) {
		return nil
	}
	columns := []defaulted{}
	var own *layout.Layout
	fed := layout.Positions(own.Extend(binding).Columns)
	for position, column := range rows.Columns {
		if _, isFed := fed[strings.ToLower(column.Name)]; !isFed || !column.HasDefault {
			continue
		}
		d := defaulted{position: position}
		for _, slot := range binding.Record {
			if binding.Policy.OmitsKeys && slot.Column != nil && strings.EqualFold(slot.Column.Name, column.Name) {
				d.cells = append(d.cells, slot.Cell)
			}
		}
		columns = append(columns, d)
	}
	return columns
}

// appendPreface starts a row with the columns for which it has a value or a null in place of their defaults.
func (p *Plan) appendPreface(dst []byte, root []tape.Cell) []byte {
	dst = layout.AppendPreface(dst)
	for _, column := range p.defaults {
		if column.cells == nil || slices.ContainsFunc(column.cells, func(cell int) bool { return !root[cell].IsAbsent() }) {
			dst = layout.AppendStated(dst, column.position)
		}
	}
	return dst
}

// takesDefault reports whether a step's column is left to its default, so that it needs no value though it is REQUIRED.
func (w *Writer) takesDefault(s *step, cell tape.Cell) bool {
	return cell.IsAbsent() && w.plan.policy.OmitsKeys && s.parent == nil && s.column.HasDefault && !slices.Contains(w.plan.policy.PrimaryKey, s.field.Name)
}
