// Package model is the one description of data that every format is translated
// into. Tables, plans and profiles are derived from it and know no format.
package model

import (
	"bytes"
	"slices"
	"strings"
)

// Kind is what a value is, whatever encoded it.
type Kind uint8

// The kinds. The comments say how a tape holds each. A profile's stored state has their numbers, so those never change.
const (
	Null      Kind = iota // no value
	Bool                  // 0 or 1
	Int                   // int64
	Uint                  // uint64
	Float                 // float64 bits
	Timestamp             // microseconds since the epoch
	DateTime              // microseconds since the epoch, read as a wall clock
	Date                  // days since the epoch
	Time                  // microseconds since midnight
	String                // valid UTF-8
	Bytes                 // bytes
	Decimal               // decimal text, with an optional exponent
	Number                // a JSON number's text, which only its column can type
	JSON                  // valid JSON text
	Record                // a frame with a cell per field
	List                  // a chain of cells; only a repeated field's cell has this kind
)

var kindNames = [...]string{
	"null", "boolean", "integer", "unsigned integer", "float", "timestamp", "datetime", "date", "time",
	"string", "bytes", "decimal", "number", "JSON", "record", "list",
}

func (k Kind) String() string { return kindNames[k] }

// HasRange is true of the times and of decimals. A source can hold values of these kinds that no column of their
// type can. A tape has such a time as a String in its natural spelling, and leaves it to the column to judge.
func (k Kind) HasRange() bool { return k >= Timestamp && k <= Time || k == Decimal }

// Type describes a value. Types form a graph, with a cycle wherever the schema is recursive.
type Type struct {
	Kind Kind
	// Name is a record's full name in its schema, if it has one.
	Name string
	Doc  string
	// Fields are a record's, in the order of their cells.
	Fields []*Field
	// MapEntry marks a record of `key` and `value` whose keys are scalars.
	MapEntry bool
	// Wrapper marks a record that the schema does not have: a union's branches, or the box around an inner list.
	Wrapper bool
	// AsBeast marks a record or JSON value whose column is laid out as Gojek's Beast did it.
	AsBeast bool
	// Origin is the type from which this one was assembled, if any. A recursive field refers to the origin.
	Origin *Type
	// Tags are those that the schema puts on the type, and so on every field that has it.
	Tags []string
	// Precision and Scale are a decimal's declared digits; zero precision means undeclared.
	Precision, Scale int
	// Is32Bit marks a float that has only 32 bits, although its cell has 64.
	Is32Bit bool
	// IsWallClock marks a timestamp that had no zone in its database, and is counted as if in UTC.
	IsWallClock bool
	// Symbols gives an enum's numbers by name. Its kind is String.
	Symbols map[string]int32
	// Packed marks Protobuf's Any. It has the messages that the schema declares or imports, by full name.
	Packed map[string]*Type
}

// IsGeometry is true of Debezium's records for shapes, as long as they have the parts that place one on the Earth.
func (t *Type) IsGeometry() bool {
	has := func(name string) bool {
		return slices.ContainsFunc(t.Fields, func(f *Field) bool { return f.Name == name && f.Type.Kind != String })
	}
	switch t.Name {
	case "io.debezium.data.geometry.Geometry", "io.debezium.data.geometry.Geography", "io.debezium.data.geometry.Point":
		return has("wkb") && has("srid")
	}
	return false
}

// Field is a named place in a record.
type Field struct {
	Name     string
	Doc      string
	Type     *Type
	Repeated bool
	// Nullable is false when every decoded record has a value here.
	Nullable bool
	// Tags class the field's data, as in PII. Aliases are its earlier names.
	Tags, Aliases []string
	// Keys names the properties that a JSON Schema declares, at any depth, inside a value that is kept whole.
	Keys []string
	// Number is a Protobuf field's, and 0 in other formats.
	Number int32
	// Column names the column of a field that was flattened out of its record. Name is then its dotted path.
	Column string
	// Source is set on a field that was flattened or unnested. It is the field's path from
	// the record that now holds it, with ListMark after each list, as in lines[].sku.
	Source string
	// Stray marks the place of a value that should have been a flattened record, and is not. It has no column.
	Stray bool
}

// ListMark follows the name of an unnested list in a field's Source.
const ListMark = "[]"

// MaxRecordLevels is how deep BigQuery lets RECORD columns nest.
const MaxRecordLevels = 15

// MaxColumns is BigQuery's limit for a table, nested columns included.
const MaxColumns = 10_000

// Scalar returns a type that needs nothing but its kind.
func Scalar(kind Kind) *Type { return &Type{Kind: kind} }

// ListOf returns the type of a record that is several of another, which it has in the list `value`.
func ListOf(element *Type) *Type {
	return &Type{Kind: Record, Name: element.Name, Fields: []*Field{{Name: "value", Type: element, Repeated: true, Nullable: true}}}
}

// Ancestry is the chain of record types that encloses a field, root first.
type Ancestry []*Type

// ColumnKind is what a value of type t becomes as a column here. A record turns
// into JSON where it recurs or nests too deep, and into a flag when it has no fields.
func (a Ancestry) ColumnKind(t *Type) Kind {
	switch {
	case t.AsBeast:
		return a.beastKind(t)
	case t.Kind != Record:
		return t.Kind
	case len(t.Fields) == 0:
		return Bool
	case len(a) > MaxRecordLevels || slices.Contains(a, t):
		return JSON
	default:
		return Record
	}
}

// Enter returns the ancestry of t's fields.
func (a Ancestry) Enter(t *Type) Ancestry { return append(a[:len(a):len(a)], t) }

// Path joins a field's name to the dotted path of its parent.
func Path(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}

// IsWithin reports whether a path is another one or below it, in any letter case. All are within the empty path.
func IsWithin(path, outer string) bool {
	return outer == "" || strings.HasPrefix(strings.ToLower(path)+".", strings.ToLower(outer)+".")
}

// IsNoName is true of the keys that nobody would give a field, such as addresses and numbers.
func IsNoName(name []byte) bool {
	return bytes.ContainsRune(name, '@') && name[0] != '@' || len(name) > 0 && name[0]-'0' <= 9
}

// AppendPathName appends the field's name to a path. That of a flattened field is a path already.
func (f *Field) AppendPathName(dst []byte) []byte {
	if f.Column != "" {
		return append(dst, f.Name...)
	}
	return AppendPathName(dst, f.Name)
}

// AppendPathName appends a name to the path of a rescued value. A backslash goes
// before what has a meaning in paths, so that the key "a.b" and b within a stay
// apart: of two members with one name, BigQuery would keep only the first.
func AppendPathName[Text string | []byte](dst []byte, name Text) []byte {
	for i := range len(name) {
		if c := name[i]; c == '.' || c == '[' || c == '#' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, name[i])
	}
	return dst
}
