// Package layout decides which column each field goes to, what a table lacks,
// and how rows are numbered on the wire. It does no I/O.
package layout

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
)

// Type is a column's type, by its standard SQL name.
type Type string

// The types that weir writes.
const (
	Bool       Type = "BOOL"
	Int64      Type = "INT64"
	Float64    Type = "FLOAT64"
	Numeric    Type = "NUMERIC"
	BigNumeric Type = "BIGNUMERIC"
	String     Type = "STRING"
	Bytes      Type = "BYTES"
	Timestamp  Type = "TIMESTAMP"
	DateTime   Type = "DATETIME"
	Date       Type = "DATE"
	Time       Type = "TIME"
	JSON       Type = "JSON"
	Geography  Type = "GEOGRAPHY"
	Interval   Type = "INTERVAL"
	Record     Type = "RECORD"
)

// The digits of the two decimal types.
const (
	NumericScale          = 9
	NumericWholeDigits    = 29
	BigNumericScale       = 38
	BigNumericWholeDigits = 38 // and a part of the numbers with 39
)

// Column is what weir needs to know of a table's column.
type Column struct {
	Name        string
	Type        Type
	Repeated    bool
	Required    bool
	HasDefault  bool
	Description string
	// ByWeir marks the columns of a table that weir created. Inferred marks one whose type weir took from
	// schemaless records, and Widened one that it put beside another, for the values that do not fit there.
	ByWeir, Inferred, Widened bool
	// Source is that of the schemaless field for which weir made the column, if that was flattened or unnested.
	Source string
	// PolicyTag is the resource name of the column's policy tag, if any. SetsTag says that the table does not have it yet.
	PolicyTag string
	SetsTag   bool
	// Precision and Scale are those of a parameterized decimal; zero precision means none.
	Precision, Scale int
	// MaxLength limits a STRING's characters or the size of BYTES. Zero is no limit.
	MaxLength int
	Fields    []*Column
}

// Describe gives the type as SQL would, such as ARRAY<STRING>.
func (c *Column) Describe() string {
	if c.Repeated {
		return "ARRAY<" + string(c.Type) + ">"
	}
	return string(c.Type)
}

// IsTagged reports whether the column, or one within it, has a policy tag.
func (c *Column) IsTagged() bool {
	return c.PolicyTag != "" || slices.ContainsFunc(c.Fields, (*Column).IsTagged)
}

// Declare lists columns as CREATE TABLE takes them. Their names must be legal ones.
func Declare(columns []*Column) string {
	declared := make([]string, len(columns))
	for i, column := range columns {
		typed := *column
		if column.Type == Record {
			typed.Type = Type("STRUCT<" + Declare(column.Fields) + ">")
		}
		declared[i] = "`" + column.Name + "` " + typed.Describe()
	}
	return strings.Join(declared, ", ")
}

// Find returns the column of a name, ignoring case as BigQuery does, or nil.
func Find(columns []*Column, name string) *Column {
	if i := slices.IndexFunc(columns, func(c *Column) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
		return columns[i]
	}
	return nil
}

// Count counts columns as BigQuery's limit does, nested ones included.
func Count(columns []*Column) int {
	count := len(columns)
	for _, column := range columns {
		count += Count(column.Fields)
	}
	return count
}

// Clone copies columns at every depth.
func Clone(columns []*Column) []*Column {
	var clones []*Column
	for _, column := range columns {
		clone := *column
		clone.Fields = Clone(column.Fields)
		clones = append(clones, &clone)
	}
	return clones
}

var typeOfKind = map[model.Kind]Type{
	model.Bool: Bool, model.Int: Int64, model.Uint: Numeric, model.Float: Float64, model.Number: Float64,
	model.Timestamp: Timestamp, model.DateTime: DateTime, model.Date: Date, model.Time: Time,
	model.String: String, model.Bytes: Bytes, model.JSON: JSON, model.Record: Record,
}

var kindOfType = map[Type]model.Kind{
	Bool: model.Bool, Int64: model.Int, Float64: model.Number, Numeric: model.Decimal, BigNumeric: model.Decimal,
	Timestamp: model.Timestamp, DateTime: model.DateTime, Date: model.Date, Time: model.Time,
	Bytes: model.Bytes, JSON: model.JSON,
}

// Kind is that of the values for a column of the type, which is no RECORD.
func (t Type) Kind() model.Kind { return cmp.Or(kindOfType[t], model.String) }

// naturalType is the type of a new column for values of a kind.
func naturalType(kind model.Kind, t *model.Type) Type {
	if kind == model.Record && t.IsGeometry() {
		return Geography
	}
	if kind != model.Decimal {
		return typeOfKind[kind]
	}
	if t.Precision != 0 && t.Scale <= NumericScale && t.Precision-t.Scale <= NumericWholeDigits {
		return Numeric
	}
	return BigNumeric
}
