package shape

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// Options say how a row's top level is put together.
type Options struct {
	// Added, if set, has the computed fields. Each takes the place of the record's field of its name.
	Added *model.Type
	// Replaced names all the computed fields, those that Added lacks because they are hidden too.
	Replaced []string
	// Unboxes makes the fields of the record in Box the row's own.
	Unboxes bool
	// Separator, if set, flattens records, and joins the names of their fields.
	Separator string
	// Rename has other names for fields, by path.
	Rename map[string]string
	// IsWhole is true of a record that has one column, and so is not flattened.
	IsWhole func(path, column string) bool
	// MayStray says that a value need not be of its field's type, as in JSON.
	MayStray bool
}

// Row gathers a row's top-level fields in one frame. It is immutable. A nil Row leaves a record as it is.
type Row struct {
	// Type describes that frame.
	Type          *model.Type
	record, added []copying
}

// copying takes some neighbouring fields of a record to the row, or else those of the record in one field.
type copying struct {
	// to is -1 where the value itself has no place. With inner, it is the place of a value that is no record.
	from, to int
	// count is how many fields there are, where there is no inner.
	count int
	inner []copying
}

// NewRow compiles the way from a record type to its row.
func NewRow(record *model.Type, options Options) *Row {
	b := rowBuilder{Options: options, row: &model.Type{Kind: model.Record, Name: record.Name, Doc: record.Doc}}
	r := &Row{Type: b.row}
	top := level{ancestry: model.Ancestry{record}}
	for cell, field := range record.Fields {
		switch {
		case !options.Unboxes:
			r.record = b.gather(r.record, cell, field, top)
		case field.Name == Box && len(field.Type.Fields) > 0:
			r.record = append(r.record, b.open(cell, field, field.Name, level{ancestry: model.Ancestry{field.Type}, source: field.Source, isNullable: true}))
		case field.Name == Box:
			r.record = b.gather(r.record, cell, field, top)
		}
	}
	b.Replaced = nil
	if options.Added != nil {
		for cell, field := range options.Added.Fields {
			r.added = b.gather(r.added, cell, field, level{ancestry: model.Ancestry{options.Added}})
		}
	}
	return r
}

type rowBuilder struct {
	Options
	row *model.Type
}

// level is a record whose fields go to the row's top level.
type level struct {
	ancestry model.Ancestry
	// path is the record's as the config has it, source as the decoder does, and prefix starts its columns' names.
	path, source, prefix string
	isNullable           bool
}

func (b *rowBuilder) gather(copyings []copying, cell int, field *model.Field, at level) []copying {
	path := model.Path(at.path, field.Name)
	column := at.prefix + cmp.Or(b.Rename[path], field.Name)
	replaces := func(added string) bool {
		return strings.EqualFold(added, path) || at.path != "" && strings.EqualFold(added, column)
	}
	if slices.ContainsFunc(b.Replaced, replaces) {
		return copyings
	}
	source := model.Path(at.source, cmp.Or(field.Source, field.Name))
	kind := at.ancestry.ColumnKind(field.Type)
	// Types that use each other twice over double at each level. Past the limit the table is refused anyway.
	if b.Separator != "" && kind == model.Record && !field.Repeated && !field.Type.IsGeometry() && len(b.row.Fields) <= model.MaxColumns && !b.IsWhole(path, column) {
		inner := level{at.ancestry.Enter(field.Type), path, source, column + b.Separator, at.isNullable || field.Nullable}
		return append(copyings, b.open(cell, field, path, inner))
	}
	lifted := *field
	lifted.Nullable = lifted.Nullable || at.isNullable
	if at.source != "" {
		lifted.Source = source
	}
	if at.path != "" {
		lifted.Name = path
		lifted.Column = column
	}
	// At the top it would no longer be seen to recur.
	if kind == model.JSON && field.Type.Kind == model.Record {
		lifted.Type = &model.Type{Kind: model.JSON, Fields: field.Type.Fields, MapEntry: field.Type.MapEntry}
	}
	to := b.add(&lifted)
	if n := len(copyings); n > 0 && copyings[n-1].inner == nil && copyings[n-1].from+copyings[n-1].count == cell {
		copyings[n-1].count++
		return copyings
	}
	return append(copyings, copying{from: cell, to: to, count: 1})
}

func (b *rowBuilder) open(cell int, field *model.Field, path string, inner level) copying {
	opened := copying{from: cell, to: -1, inner: []copying{}}
	for cell, field := range field.Type.Fields {
		opened.inner = b.gather(opened.inner, cell, field, inner)
	}
	if b.MayStray {
		opened.to = b.add(&model.Field{Name: path, Column: path, Type: model.Scalar(model.JSON), Nullable: true, Stray: true})
	}
	return opened
}

func (b *rowBuilder) add(field *model.Field) (cell int) {
	b.row.Fields = append(b.row.Fields, field)
	return len(b.row.Fields) - 1
}

// Apply adds the row's frame to the tape, and returns it. It takes the frames of the record and of the computed fields, if it has any.
func (r *Row) Apply(t *tape.Tape, record, added int) (frame int) {
	if r == nil {
		return record
	}
	frame = t.Grow(len(r.Type.Fields))
	gather(t, t.Cells[frame:], record, r.record)
	if r.added != nil {
		gather(t, t.Cells[frame:], added, r.added)
	}
	return frame
}

func gather(t *tape.Tape, row []tape.Cell, frame int, copyings []copying) {
	cells := t.Cells[frame:]
	for i := range copyings {
		c := &copyings[i]
		switch cell := &cells[c.from]; {
		case c.inner == nil:
			copy(row[c.to:], cells[c.from:c.from+c.count])
		case cell.Kind == model.Record:
			gather(t, row, t.Frame(*cell), c.inner)
		case c.to >= 0:
			row[c.to] = *cell
		}
	}
}
