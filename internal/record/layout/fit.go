package layout

import (
	"slices"

	"github.com/weir/weir/internal/record/model"
)

// fit says how well the values of a kind go into a column of a type.
type fit uint8

const (
	never fit = iota
	// onRequest fits some values, but needs asking for, since the mismatch more likely comes from a schema change.
	onRequest
	// sometimes converts the values that convert exactly; each of the others is a bad record.
	sometimes
	always
)

var fits = map[Type]map[fit][]model.Kind{
	Bool: {always: {model.Bool}, sometimes: {model.String}, onRequest: {model.Int}},
	Int64: {
		always:    {model.Int},
		sometimes: {model.Uint, model.Decimal, model.Number, model.String},
		onRequest: {model.Float, model.Bool},
	},
	Float64: {always: {model.Float, model.Number}, sometimes: {model.Int, model.Uint, model.Decimal, model.String}},
	Numeric: {always: {model.Int, model.Uint}, sometimes: {model.Decimal, model.Number, model.Float, model.String}},
	BigNumeric: {
		always:    {model.Int, model.Uint, model.Decimal},
		sometimes: {model.Number, model.Float, model.String},
	},
	String: {
		always: {
			model.String, model.Bool, model.Int, model.Uint, model.Float, model.Decimal, model.Number, model.JSON,
			model.Timestamp, model.DateTime, model.Date, model.Time,
		},
		sometimes: {model.Bytes},
		onRequest: {model.Record},
	},
	Bytes:     {always: {model.Bytes, model.String}},
	Timestamp: {always: {model.Timestamp, model.DateTime, model.Date}, sometimes: {model.String}},
	DateTime:  {always: {model.Timestamp, model.DateTime, model.Date}, sometimes: {model.String}},
	Date:      {always: {model.Date}, sometimes: {model.String}, onRequest: {model.Timestamp, model.DateTime}},
	Time:      {always: {model.Time}, sometimes: {model.String}},
	Geography: {sometimes: {model.String, model.JSON, model.Bytes}, onRequest: {model.Record}},
	Interval:  {sometimes: {model.String}},
	Record:    {always: {model.Record}},
}

// fitOf says how well a field fits an existing column. kind is what a new column for the field would hold.
func (b *binder) fitOf(field *model.Field, kind model.Kind, column *Column, fieldPath string) fit {
	spelling := b.policy.Times[fieldPath]
	switch {
	case column.Type == JSON && (field.Repeated || !column.Repeated):
		return always
	case field.Repeated != column.Repeated:
		return never
	case column.Precision == 0 && column.Type == naturalType(kind, field.Type):
		return always
	case column.Type == Record && field.Type.Kind == model.Record:
		return always // a table may unroll a recursive type further than weir would
	case column.Type == Int64 && field.Type.Symbols != nil:
		return always
	case isTime(column.Type.Kind()) && isNumber(kind) && spelling != nil && (spelling.Unit != "" || spelling.Format != nil):
		return always
	case (column.Type == Timestamp || column.Type == DateTime) && isNumber(kind) && b.policy.TimeUnit != "":
		return always
	}
	for fit, kinds := range fits[column.Type] {
		if slices.Contains(kinds, kind) {
			return fit
		}
	}
	return never
}

func isNumber(kind model.Kind) bool {
	return kind == model.Int || kind == model.Uint || kind == model.Float || kind == model.Decimal || kind == model.Number
}
