package avro

import (
	"github.com/twmb/avro"

	"github.com/weir/weir/descriptor/internal/connect"
	"github.com/weir/weir/descriptor/internal/tagging"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// valueField names the field of a wrapper, and a map entry's second.
const valueField = "value"

// op is how a value is encoded.
type op uint8

// The decoder reads a value's leading varint in one place, and relies on this order.
const (
	// These start with an int.
	readInt op = iota
	readUnion
	readEnum

	// These start with a long.
	readLong
	readString
	readBytes

	readNull
	readBool
	readFloat
	readDouble
	readFixed
	readUint32 // a part of a duration
	readRest   // bytes with no length
	readRecord
	readArray
	readMap
)

// step reads one value into one cell. What the hot loop reads comes first.
type step struct {
	op op
	// choices is how many branches an index before the value chooses from: 0 when
	// there is no index, 1 for [T], and 2 for T and null in either order.
	choices uint8
	// valueIndex is the index of T among those branches.
	valueIndex uint8
	// convert gives the value its logical type, if it has one.
	convert func(*tape.Tape, tape.Cell) (tape.Cell, error)
	// count is set if all that convert does is to scale a number.
	count *connect.Scaling

	size    int         // of a fixed
	symbols []tape.Cell // of an enum
	record  *record     // of a record, or of a union's branches
	cells   []int       // of a union: each branch's place in the record, or noCell
	element []step      // of an array or a map: just one

	name  string // empty for an element
	typ   *model.Type
	least cost
	// node is nil for a union, and for what the schema does not spell out: a map's entry or a box.
	node *avro.SchemaNode
	// meaning names the logical type, in one spelling for Avro's and Connect's.
	meaning string
	// tags belong to this use of the type, and so to the field that has it.
	tags []string
}

// record is a run of steps that fills a frame.
type record struct {
	steps []step
	// skimmed is nil unless the record is wide.
	skimmed []skimStep
	blank   []tape.Cell
	least   cost
	typ     *model.Type
	// fields are nil unless the schema declares the record.
	fields []avro.SchemaField
}

// cost is a lower bound on what a value takes of the record's bytes, and of the
// tape beyond its own cell. It lets a crafted count be refused before any work.
type cost struct{ bytes, cells int }

// plus stops at the limits, since types that use each other twice over double at each level.
func (c cost) plus(other cost) cost {
	return cost{min(c.bytes+other.bytes, tape.MaxRecordBytes+1), min(c.cells+other.cells, tape.MaxCells+1)}
}

func nullStep() step { return step{op: readNull, typ: model.Scalar(primitives["null"].kind)} }

func (s step) named(name string) step {
	s.name = name
	return s
}

func (s step) tagged(tags []string) step {
	s.tags = tagging.Join(s.tags, tags)
	return s
}

func (s step) isList() bool { return s.op == readArray || s.op == readMap }

func (s step) field() *model.Field {
	canBeNull := s.choices == 2 || s.op == readNull || s.op == readUnion && len(s.cells) > len(s.record.steps)
	return &model.Field{Name: s.name, Type: s.typ, Repeated: s.isList(), Nullable: canBeNull, Tags: s.tags}
}

// newRecord makes the record for a type that has its fields.
func newRecord(typ *model.Type, steps ...step) *record {
	r := &record{steps: steps, skimmed: skimSteps(steps), blank: make([]tape.Cell, len(steps)), typ: typ}
	for _, s := range steps {
		r.least = r.least.plus(s.least)
	}
	if len(steps) < tape.Wide {
		r.least = r.least.plus(cost{cells: len(steps)})
	} else {
		r.least = r.least.plus(cost{cells: 1}) // its nulls may take none
	}
	return r
}

// recordOf gives a type a field for each step, and makes its record.
func recordOf(typ *model.Type, steps ...step) *record {
	for _, s := range steps {
		typ.Fields = append(typ.Fields, s.field())
	}
	return newRecord(typ, steps...)
}

func (r *record) step() step { return step{op: readRecord, record: r, typ: r.typ, least: r.least} }

func wrap(s step) *record { return recordOf(model.Scalar(model.Record), s.named(valueField)) }

// unlisted wraps a list in a record, since BigQuery has no arrays of arrays.
func unlisted(s step) step {
	if s.isList() {
		box := wrap(s)
		box.typ.Wrapper = true
		return box.step()
	}
	return s
}

func listOf(op op, element step) step {
	return step{op: op, element: []step{element}, typ: element.typ, least: cost{bytes: 1}}.tagged(element.tags)
}
