package model

import "slices"

// beastRecordLevels is how deep Beast let RECORD columns nest.
const beastRecordLevels = 14

// beastKind is ColumnKind for a type that is laid out as Beast did. JSON is text, and a
// recursive type is unrolled. Null means no column: for a record that is too deep, or that
// would have no column in it.
func (a Ancestry) beastKind(t *Type) Kind {
	if t.Kind == JSON {
		return String
	}
	level := []*Type{t}
	for depth := len(a); depth <= beastRecordLevels; depth++ {
		var below []*Type
		for _, record := range level {
			for _, f := range record.Fields {
				if f.Type.Kind != Record {
					return Record
				}
				if !slices.Contains(below, f.Type) {
					below = append(below, f.Type)
				}
			}
		}
		level = below
	}
	return Null
}
