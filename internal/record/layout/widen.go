package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
)

// BigQuery cannot change a column's type while rows stream. So a field that outgrows its column
// gets another beside it, which is named after the first and its own type, as in price_float64.

// These are in the descriptions by which any pod can tell how a column came about.
const (
	InferredDescription = "Inferred by weir from the records."
	WidenedDescription  = "Widened by weir:"
)

// InferredTypes are the types that a schemaless value can be widened to.
var InferredTypes = []Type{Bool, Int64, Float64, Numeric, BigNumeric, Timestamp, DateTime, String}

// Need asks for a column that only a value can show to be needed.
type Need struct {
	// Column is a column's dotted path.
	Column string
	// Type asks for a wider column beside that one. If it is empty, that column itself is needed.
	Type Type
}

// FirstNeed asks for the column of a computed field that has none, with the type for a value of this kind.
func FirstNeed(field string, kind model.Kind) Need {
	return Need{Column: field, Type: cmp.Or(naturalType(kind, model.Scalar(kind)), JSON)}
}

func (b *binder) neededType(field string) Type {
	if at := slices.IndexFunc(b.policy.Needs, func(n Need) bool { return n.Column == field }); at >= 0 {
		return b.policy.Needs[at].Type
	}
	return ""
}

// Widening says that some or all of a field's values go to a column beside the field's own.
type Widening struct{ Field, Column string }

// outgrows reports whether all of a declared field's values belong in a wider column. These are the
// changes of type that a registry calls compatible, and that a database's connector makes by itself.
func outgrows(field *model.Field, kind model.Kind, column *Column) bool {
	switch {
	case field.Repeated != column.Repeated, column.Type == Geography:
		return false
	case kind == model.JSON, kind == model.Record && field.Type.Wrapper && len(field.Type.Fields) > 1:
		return true // a type has become a union
	case column.Type == Record:
		return column.ByWeir && kind != model.Record && isUnionWith(column, field)
	}
	switch column.Type {
	case Int64:
		return kind == model.Float || kind == model.Bool || isTime(kind)
	case Bool:
		return kind == model.Int || kind == model.Uint
	case Date:
		return kind == model.Timestamp || kind == model.DateTime || kind == model.Int && column.ByWeir
	case Timestamp, DateTime, Time:
		return kind == model.Int && column.ByWeir // a number has lost its logical type
	case Bytes:
		return kind == model.Decimal
	case Numeric, BigNumeric:
		return kind == model.Bytes && column.ByWeir
	}
	return false
}

// branchNames are the names of the columns for an Avro union's branches that are single values.
var branchNames = []string{"boolean", "int", "long", "float", "double", "bytes", "string"}

// isUnionWith reports whether a RECORD column was made for a union that has the field's type among its branches.
func isUnionWith(column *Column, field *model.Field) bool {
	return slices.ContainsFunc(column.Fields, func(branch *Column) bool {
		return slices.Contains(branchNames, branch.Name) && branch.Type == naturalType(field.Type.Kind, field.Type)
	})
}

func isTime(kind model.Kind) bool {
	return kind == model.Timestamp || kind == model.DateTime || kind == model.Date || kind == model.Time
}

// mayWiden is false where the config, and not the data, says what a field's column is.
func (b *binder) mayWiden(fieldPath string) bool {
	_, isRequested := b.policy.Types[fieldPath]
	return !isRequested && !b.bindsOwn && !slices.Contains(b.policy.PrimaryKey, fieldPath)
}

// widerName names the column of a type beside another. It avoids a name that a field or another column has taken.
func widerName(column *Column, typ Type, at place) string {
	suffix := "_" + strings.ToLower(string(typ))
	name := MendName(column.Name + suffix)
	fallback := withSuffix(name, column.Name+" as "+string(typ))
	namesake := Find(at.column.Fields, name)
	switch {
	case Find(at.column.Fields, fallback) != nil, slices.ContainsFunc(at.names, sameName(name)):
		return fallback
	case namesake != nil && (namesake.Type != typ || namesake.Repeated != column.Repeated || namesake.Inferred):
		return fallback
	}
	return name
}

func sameName(name string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(name, other) }
}

// bindWider binds a field to the column of a type beside its own. The slot has no column if the table cannot have that one.
func (b *binder) bindWider(field *model.Field, cell int, column *Column, typ Type, at place) *Slot {
	name := widerName(column, typ, at)
	wider := Find(at.column.Fields, name)
	isNew := wider == nil
	if isNew {
		wider = b.add(field, name, typ, at)
		if wider == nil {
			return &Slot{Field: field, Cell: cell}
		}
		wider.Inferred = false
		wider.Widened = true
		wider.Repeated = column.Repeated
		wider.Description = fmt.Sprintf("%s the values that do not fit %s.", WidenedDescription, column.Name)
	}
	b.Widened = append(b.Widened, Widening{model.Path(at.fieldPath, field.Name), model.Path(at.columnPath, wider.Name)})
	inner := at.enter(field, wider.Name, isNew)
	inner.inherit(column)
	return b.feed(field, cell, wider, inner)
}

// bindWiderValues gives a slot the columns for the values that do not fit its own: those
// that the table has, and those that a value has asked for.
func (b *binder) bindWiderValues(slot *Slot, types []Type, at place) {
	path := model.Path(at.columnPath, slot.Column.Name)
	for _, typ := range types {
		if typ == slot.Column.Type {
			continue
		}
		isNeeded := slices.Contains(b.policy.Needs, Need{path, typ})
		if !isNeeded && !hasWider(slot.Column, typ, at) {
			continue
		}
		if wider := b.bindWider(slot.Field, slot.Cell, slot.Column, typ, at); wider.Column != nil {
			slot.Wider = append(slot.Wider, wider)
		}
	}
	slot.WidensTo = types
}

func hasWider(column *Column, typ Type, at place) bool {
	return at.mayHaveWider[strings.ToLower(column.Name)] && Find(at.column.Fields, widerName(column, typ, at)) != nil
}

// widenedNames returns the lower-case names after which one of the columns could be named, so
// that a table with thousands of columns is not searched for each of them.
func widenedNames(columns []*Column) map[string]bool {
	names := map[string]bool{}
	for _, column := range columns {
		name := strings.ToLower(column.Name)
		if at := strings.LastIndex(name, "_"+strings.ToLower(string(column.Type))); at >= 0 {
			names[name[:at]] = true
		}
	}
	return names
}

// bindMisfits says where the values of a declared field go, if only some of them fit its column.
func (b *binder) bindMisfits(slot *Slot, kind model.Kind, at place) (hasPlace bool) {
	typ := naturalType(kind, slot.Field.Type)
	column := slot.Column
	// In a table that a person made, the two types may differ on purpose, as when dates come as text.
	hasChanged := column.ByWeir || kind == model.Number && column.Type == Int64
	if !hasChanged || column.Required || typ == column.Type {
		return false
	}
	// Nearly every integer or float fits a column of another number type, so its own waits for one that does not.
	if kind != model.Int && kind != model.Float {
		b.policy.Needs = append(slices.Clip(b.policy.Needs), Need{model.Path(at.columnPath, column.Name), typ})
	}
	b.bindWiderValues(slot, []Type{typ}, at)
	return b.mayGrow || len(slot.Wider) > 0
}

// displace readies a column for the rows in which its field's value is in a wider column.
func (b *binder) displace(column *Column, at place) {
	path := model.Path(at.columnPath, column.Name)
	if column.Required && b.mayGrow {
		b.relax(column, path)
	}
	b.fed[column] = !column.Required && column.Type != Record
	// Without this, the column's default would stand beside the real value.
	if column.HasDefault && !column.Required && column.Type != Record && at.columnPath == "" {
		b.Displaced = append(b.Displaced, column)
	}
}
