package descriptor

import (
	"github.com/weir/weir/descriptor/internal/avro"
	"github.com/weir/weir/descriptor/internal/flow"
	"github.com/weir/weir/descriptor/internal/protobuf"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/tape"
)

// ErrForbidden is in the chain of Project's error when the target cannot do without a hidden field.
var ErrForbidden = flow.ErrForbidden

var errOtherSchema = fault.Hold(fault.SchemaConflict, textError("the last record decoded is not of the projection's schema"), "project the schema that Decode returned")

// FieldFlow says which field of the source fills which field of the target, by their dotted paths.
type FieldFlow struct {
	Source, Target string
	// Hashed says that the target gets only the value's hash.
	Hashed bool
}

// projector rewrites records from one schema to another. The package of their format provides it.
type projector interface {
	// Append may use spare to decode the record again.
	Append(dst []byte, t, spare *tape.Tape) ([]byte, error)
}

// Projection writes the records of one schema as those of one target. It is immutable.
type Projection struct {
	source    *Schema
	frame     []byte
	projector projector
	flows     *flow.Record
}

// Project compiles a projection for Decoder.AppendProjected. The view must be zero, or compiled for
// this schema. An error names the field at fault, and retrying will not cure it.
func (s *Schema) Project(t *Target, view View) (*Projection, error) {
	p := &Projection{source: s, frame: t.frame}
	var edges []flow.Edge
	var err error
	var root []int
	if s.within != nil {
		root = s.within.cells
	}
	switch format := formatOf(s.compiled); {
	case format == JSON:
		err = flow.Conflict("", "send JSON to tables only", "the source is JSON, and only Avro and Protobuf can be projected")
	case format != t.Format():
		err = flow.Conflict("", "give the target a schema in the source's format", "the source is %s and the target is %s", format, t.Format())
	case s.within != nil && s.within.isList:
		err = flow.Conflict("", "name a record under root", "the root is a list, and only a record can be projected")
	case format == Avro:
		p.projector, edges, err = s.compiled.(*avro.Decoder).Project(t.compiled.(*avro.Decoder), view.Fields, root...)
	default:
		p.projector, edges, err = s.compiled.(*protobuf.Decoder).Project(t.compiled.(*protobuf.Decoder), view.Fields, root...)
	}
	if err == nil {
		p.flows, err = flow.List(edges)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Fields lists each leaf of the source that reaches the target, in the target's order.
// Where both types recur, the field that does so counts as a leaf.
func (p *Projection) Fields() []FieldFlow {
	fields := make([]FieldFlow, len(p.flows.Edges))
	for i, edge := range p.flows.Edges {
		fields[i] = FieldFlow{Source: edge.Source, Target: edge.Target, Hashed: edge.Hashed}
	}
	return fields
}

// Unfilled lists the target's fields that the source does not have. Those that it has and hides are in Forbidden.
func (p *Projection) Unfilled() []string { return append([]string(nil), p.flows.Unfilled...) }

// Forbidden lists the source's fields that the target asks for and the view hides. The target gets its defaults for them.
func (p *Projection) Forbidden() []string { return append([]string(nil), p.flows.Forbidden...) }

// AppendProjected appends the record that was last decoded as the projection's target
// has it, in Confluent's framing. On error, dst is as it was.
func (d *Decoder) AppendProjected(dst []byte, p *Projection) ([]byte, error) {
	if d.schema != p.source {
		return dst, errOtherSchema
	}
	whole := &d.tape
	if p.source.within != nil {
		// A projection goes by where values are in the whole record, which a tape forgets when it gets a new root.
		whole = &d.spare
		if err := p.source.compiled.Decode(whole, d.tape.Buffers[tape.InRecord]); err != nil {
			return dst, err
		}
	}
	grown, err := p.projector.Append(append(dst, p.frame...), whole, &d.spare)
	if err != nil {
		return dst, err
	}
	return grown, nil
}
