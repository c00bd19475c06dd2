package avro

import "encoding/binary"

// branch is one of the types that a value may have, as its schema declares them.
type branch struct {
	// step reads the branch's value. It is never a union, even if its field choices is set.
	step *step
	// prefix is the encoded index, and empty if there is no union.
	prefix []byte
	// cell is its place in the wrapper of a union of several types, and else noCell.
	cell int
}

var bareNull = nullStep()

// branches returns a union's branches as the schema declares them. Any other type is its own only branch.
func (s *step) branches() []branch {
	if s.op != readUnion && s.choices == 0 {
		return []branch{{step: s, cell: noCell}}
	}
	all := make([]branch, max(len(s.cells), int(s.choices)))
	for i := range all {
		all[i] = branch{step: &bareNull, prefix: binary.AppendVarint(nil, int64(i)), cell: noCell}
		if s.op != readUnion && i == int(s.valueIndex) {
			all[i].step = s
		} else if s.op == readUnion && s.cells[i] != noCell {
			all[i].step = &s.record.steps[s.cells[i]]
			all[i].cell = s.cells[i]
		}
	}
	return all
}

// kind is the keyword of a branch's type.
func (s *step) kind() string {
	switch {
	case s.op == readNull:
		return "null"
	case s.node == nil: // a map's key
		return "string"
	case isRecord(s.node):
		return "record"
	}
	return s.node.Type
}

func (s *step) isBox() bool { return s.op == readRecord && s.record.typ.Wrapper }

// unboxed returns an element as its schema declares it.
func (s *step) unboxed() *step {
	if s.isBox() {
		return &s.record.steps[0]
	}
	return s
}
