package verify

import (
	"context"
	"fmt"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/table"
)

// router asks a converter what the outputs decide for the records of one partition.
type router struct {
	audit      *audit
	conversion *convert.Conversion
	sample     []raw.Record
	decisions  []convert.Decision
	// tables has each output's table, by the name of the record's type.
	tables map[string][]table.Name
}

func (a *audit) newRouter(part *partition) *router {
	r := &router{audit: a, tables: map[string][]table.Name{}}
	sample := func(context.Context) []raw.Record { return r.sample[:min(len(r.sample), convert.SampleRecords)] }
	r.conversion = a.converter.Begin(convert.Origin{Topic: part.topic, Partition: part.number, Received: a.began, Sample: sample})
	return r
}

// decide fills r.decisions, which has one for each output. sample is the record's neighbours.
func (r *router) decide(ctx context.Context, record *raw.Record, sample []raw.Record) error {
	r.sample = sample
	err := fault.Persist(ctx, func() (err error) {
		r.decisions, err = r.conversion.Decide(ctx, r.decisions[:0], record)
		return err
	})
	if err != nil {
		return fmt.Errorf("decode %s/%d offset %d: %w", r.conversion.Topic, r.conversion.Partition, record.Offset, err)
	}
	return nil
}

// tableOf returns an output's table for the last record, or the zero name if that could not be decoded.
func (r *router) tableOf(output int) table.Name {
	const mostTypes = 256
	schema := r.conversion.Schema()
	if schema == nil {
		return table.Name{}
	}
	typeName := schema.Name()
	if r.tables[typeName] == nil {
		if len(r.tables) >= mostTypes {
			clear(r.tables)
		}
		for _, o := range r.audit.outputs {
			name, _ := r.audit.TableFor(o.OutputSpec, r.conversion.Topic, typeName)
			r.tables[typeName] = append(r.tables[typeName], name)
		}
	}
	return r.tables[typeName][output]
}
