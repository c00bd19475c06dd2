package descriptor

import (
	"cmp"

	"github.com/weir/weir/descriptor/internal/protobuf"
	"github.com/weir/weir/internal/record/tape"
)

// AsBeast returns the schema whose plans write the values that Gojek's Beast wrote.
// Beast read only Protobuf, so any other schema is returned as it is.
func (s *Schema) AsBeast() *Schema {
	exact, isProtobuf := s.compiled.(*protobuf.Decoder)
	if !isProtobuf {
		return cmp.Or(s.beast.Load(), s) // an outline may have one
	}
	if s.beast.Load() == nil {
		s.beast.CompareAndSwap(nil, &Schema{compiled: exact.AsBeast()})
	}
	return s.beast.Load()
}

// beastPlan writes a row with Beast's values, for which it decodes the record a second time.
type beastPlan struct {
	decoder compiled
	plan    *Plan
}

func (s *Schema) rereadIfBeast(plan *Plan) *Plan {
	if _, isBeast := s.compiled.(*protobuf.BeastDecoder); !isBeast {
		return plan
	}
	return &Plan{layout: plan.layout, beast: &beastPlan{s.compiled, plan}}
}

// appendAsBeast decodes onto the spare tape, so that the other outputs still get the exact values.
func (d *Decoder) appendAsBeast(dst []byte, r *beastPlan) (_ []byte, unmapped bool, err error) {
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
