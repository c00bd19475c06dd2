package pipeline

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/sink/produce"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/worker"
)

// maxShapes bounds the schemas kept for a topic, since envelopes and learning can bring any number.
const maxShapes = 256

// topic is what a pipeline keeps for one topic.
type topic struct {
	name string
	counts

	mu      sync.RWMutex
	shapes  map[*descriptor.Schema]*shape
	changes map[changeKind]*shape
}

// shape is one schema in one topic.
type shape struct {
	schema   *descriptor.Schema
	measures *measurePlan
	// keyed is set in the shape of an upsert or a delete, which has no measures.
	keyed *descriptor.Keyed
	// views has what each output may see.
	views []*hide.View
	// routes has one for each output, made when the first record passes its filter.
	routes []atomic.Pointer[route]
}

// route takes the records of one shape to one table, or to a topic.
type route struct {
	output *output

	*table.Prepared
	plan   *descriptor.Plan
	madeAt time.Time
	claim  atomic.Pointer[claim]

	target     *descriptor.Target
	projection *descriptor.Projection
}

func (r *route) current() bool {
	if r.target != nil {
		return r.target == r.output.slice.target.Load()
	}
	return r.Current()
}

// destination is where the route's rows go, unless they are written exactly once.
func (r *route) destination() worker.Destination {
	if r.output.slice != nil {
		return r.output.slice.topic
	}
	return r.Stream
}

func (p *Pipeline) topic(name string) *topic {
	p.mu.RLock()
	t := p.topics[name]
	p.mu.RUnlock()
	if t != nil {
		return t
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.topics[name] == nil {
		p.topics[name] = &topic{name: name, counts: counts{outputs: make([]outputCounts, len(p.outputs))}, shapes: map[*descriptor.Schema]*shape{}}
	}
	return p.topics[name]
}

func (p *Pipeline) shape(ctx context.Context, t *topic, schema *descriptor.Schema) (*shape, error) {
	t.mu.RLock()
	s := t.shapes[schema]
	t.mu.RUnlock()
	if s != nil {
		return s, nil
	}
	if err := p.resolvePaths(ctx, schema); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.shapes[schema]; s != nil {
		return s, nil
	}
	for other := range t.shapes {
		if len(t.shapes) >= maxShapes || (other.Learned() && schema.Learned()) {
			delete(t.shapes, other)
		}
	}
	s = &shape{schema: schema, measures: p.measures.plan(t.name, schema, concealer(p.config, schema.Type())), routes: make([]atomic.Pointer[route], len(p.outputs))}
	t.shapes[schema] = s
	for _, o := range p.outputs {
		s.views = append(s.views, o.rules.Compile(o.sees(schema).Type()))
		if o.filter == nil || schema.Learned() {
			continue
		}
		if err := o.filter.Check(schema.Type()); err != nil {
			p.journal.warn("a filter reads a field that this schema lacks, as null", o.name, t.name, zap.String("type", schema.Name()), zap.Error(err))
		}
	}
	return s, nil
}

// makeRoute readies a shape's table, which may mean creating it or adding columns.
func (p *Pipeline) makeRoute(ctx context.Context, t *topic, s *shape, o *output, needsRescue bool) (*route, error) {
	if o.slice != nil {
		return p.makeSliceRoute(ctx, s, o)
	}
	name, err := p.tableFor(o, t.name, s.schema.Name())
	if err != nil {
		return nil, outputError{o, err}
	}
	policy := o.policy
	view := s.views[o.index]
	schema := o.sees(s.schema)
	policy.Schemaless = s.schema.Learned()
	policy.NeedsRescue = needsRescue
	policy.PolicyTags = tagsIn(schema.Type(), policy.PolicyTags)
	if s.keyed != nil {
		policy.PrimaryKey = s.keyed.PrimaryKey
	}
	prepared, err := p.bigQuery.Table(name).Prepare(ctx, view.Type(schema.Type()), policy, o.spec)
	if err != nil {
		return nil, outputError{o, tableError{name, err}}
	}
	placement := layout.Placement{Binding: prepared.Binding, Layout: prepared.Stream.Layout()}
	r := &route{Prepared: prepared, output: o, plan: schema.Plan(placement, o.through(view)), madeAt: time.Now()}
	if s.keyed != nil && s.keyed.Deletes {
		r.Binding.Doubts = nil // a key is often the text of its column's value
	}
	s.routes[o.index].Store(r)
	p.journal.routed(t.name, r)
	return r, nil
}

// through returns all that the output sees of a record, given what it sees of the fields.
func (o *output) through(fields *hide.View) descriptor.View {
	return hide.Sight{Fields: fields, Forward: o.forward}
}

// show puts one of the route's rows in a preview.
func (r *route) show(previewed *Previewed, row []byte) {
	switch {
	case r.output.slice == nil:
		previewed.Table = r.Stream.Table().Name().String()
		previewed.Row = r.plan.AppendJSON(nil, row)
	case r.target == nil:
		previewed.Skipped = "it is a tombstone, which is passed on as one"
	default:
		previewed.Topic = r.output.slice.Topic
		previewed.Row, previewed.Bad = r.target.AppendJSON(nil, produce.Value(row))
	}
}
