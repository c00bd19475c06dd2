package descriptor

import (
	"errors"

	"github.com/weir/weir/descriptor/internal/protobuf"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/tape"
)

// AsBeast returns the schema whose plans write the values that Gojek's Beast wrote.
// Beast read only Protobuf, so any other schema is returned as it is.
func (s *Schema) AsBeast() *Schema {
	exact, isProtobuf := s.compiled.(*protobuf.Decoder)
	if !isProtobuf {
		return s
	}
	if s.beast.Load() == nil {
		s.beast.CompareAndSwap(nil, &Schema{compiled: exact.AsBeast()})
	}
	return s.beast.Load()
}

// rereading is a plan that needs the record decoded in another way.
type rereading struct {
	decoder compiled
	plan    *Plan
}

func (s *Schema) rereadIfBeast(plan *Plan) *Plan {
	if _, isBeast := s.compiled.(*protobuf.BeastDecoder); !isBeast {
		return plan
	}
	return &Plan{layout: plan.layout, rereading: &rereading{s.compiled, plan}}
}

// appendAsBeast uses the spare tape, and leaves the exact one for the other outputs.
func (d *Decoder) appendAsBeast(dst []byte, r *rereading) (_ []byte, unmapped bool, err error) {
	metadata := d.metadata
	loadTime := d.common.LoadTime
	d.tape, d.spare = d.spare, d.tape
	d.metadata = 0
	d.common.LoadTime = loadTime - loadTime%1000
	if err = r.decoder.Decode(&d.tape, d.spare.Buffers[tape.InRecord]); err == nil {
		dst, unmapped, err = d.AppendRow(dst, r.plan)
	}
	d.tape, d.spare = d.spare, d.tape
	d.metadata = metadata
	d.common.LoadTime = loadTime
	return dst, unmapped, err
}

// refusal is the last record that a schema could not decode.
type refusal struct {
	schema *Schema
	err    error
}

// Inexact returns the schema of the last record if err says only that one of its values has no
// exact form, such as a date without a year. A plan of that schema's AsBeast may still take it.
func (d *Decoder) Inexact(err error) *Schema {
	if err == nil || !errors.Is(err, d.refusal.err) || fault.Of(err).ID != fault.InvalidValue {
		return nil
	}
	if _, isProtobuf := d.refusal.schema.compiled.(*protobuf.Decoder); !isProtobuf {
		return nil
	}
	return d.refusal.schema
}
