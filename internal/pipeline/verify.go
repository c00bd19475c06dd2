package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/tool/verify"
)

// Verify compares the pipeline's topics with its tables and dead letters, as verify.Run does.
// project pays for the queries. It changes nothing. Topic and upsert outputs are left out.
func (p *Pipeline) Verify(ctx context.Context, bigQuery *table.Client, project string, options verify.Options) ([]*verify.Result, error) {
	topics, err := p.Topics(ctx)
	if err != nil {
		return nil, err
	}
	defer p.narrow(slices.DeleteFunc(p.tables(), func(o *output) bool { return o.upsert != nil }))()
	p.bigQuery = bigQuery // schemaless JSON takes its types from the tables
	began := time.Now()
	start := p.config.Start
	subject := verify.Pipeline{
		Name: p.config.Name, Group: p.config.Group, Cluster: p.cluster, Topics: topics, BigQuery: bigQuery, Project: project,
		Start: start.Time, StartUnknown: start.Mode == "latest" || start.Mode == "committed",
		Letters: func(ctx context.Context, each func(deadletter.Letter) error) error {
			return p.ReadLetters(ctx, bigQuery, deadletter.Filter{Pending: true}, each)
		},
		NewRouter: func(topic string, partition int32) verify.Router { return p.newRouter(topic, partition, began) },
	}
	for _, o := range p.outputs {
		output := verify.Output{Name: o.name, Namespace: o.policy.Metadata.Namespace, Filtered: o.filter != nil}
		if !o.routesByType() {
			var names sync.Map
			output.Table = func(topic string) table.Name {
				name, known := names.Load(topic)
				if !known {
					name = p.tableOrNone(o, topic, "")
					names.Store(topic, name)
				}
				return name.(table.Name)
			}
		}
		subject.Outputs = append(subject.Outputs, output)
	}
	return verify.Run(ctx, subject, options)
}

func (o *output) routesByType() bool {
	return strings.Contains(o.template.Dataset+"."+o.template.Table, "{type}")
}

// tableOrNone returns the zero name where a running pipeline would hold.
func (p *Pipeline) tableOrNone(o *output, topic, typeName string) table.Name {
	name, err := p.tableFor(o, topic, typeName)
	if err != nil {
		return table.Name{}
	}
	return name
}

// router takes a converter as far as the filters, and makes no row.
type router struct {
	*converter
	evidence evidence
	routes   []verify.Route
	// schema is the last record's, if it has one.
	schema *descriptor.Schema
	// tables has each output's, by the name of the type.
	tables map[string][]table.Name
}

func (p *Pipeline) newRouter(topic string, partition int32, received time.Time) *router {
	r := &router{evidence: evidence{pipeline: p, topic: topic}, routes: make([]verify.Route, len(p.outputs)), tables: map[string][]table.Name{}}
	r.converter = p.newConverter(descriptor.Origin{Topic: topic, Partition: partition, Received: received, Evidence: &r.evidence})
	return r
}

func (r *router) Close() { r.release() }

// Route leaves a bad record unskipped: it should have a dead letter, or a row from when it was good.
func (r *router) Route(ctx context.Context, record *raw.Record, sample []raw.Record) ([]verify.Route, error) {
	r.evidence.records = sample
	decode := func() (err error) {
		r.schema, err = r.decoder.Decode(ctx, record)
		return err
	}
	err := decode()
	if err != nil && fault.Of(err).Class == fault.Passing {
		err = persist(ctx, decode)
	}
	if err != nil && fault.Of(err).Class != fault.BadRecord {
		return nil, fmt.Errorf("decode %s/%d offset %d: %w", r.topic.name, r.input.Partition, record.Offset, err)
	}
	if err != nil || r.schema == nil {
		for i := range r.routes {
			r.routes[i] = verify.Route{Skipped: err == nil}
		}
		return r.routes, nil
	}
	r.input.Type = r.schema.Type()
	r.input.Record = record
	tables := r.tablesFor(r.schema.Name())
	for i, o := range r.pipeline.outputs {
		r.routes[i] = (verify.Route{Table: tables[i]})
		if o.filter != nil && r.decoder.Op() != descriptor.Truncate {
			wanted, err := r.filters.Bool(o.filter, &r.input)
			r.routes[i].Skipped = err == nil && !wanted
		}
	}
	return r.routes, nil
}

func (r *router) tablesFor(typeName string) []table.Name {
	if r.tables[typeName] == nil {
		if len(r.tables) >= maxShapes {
			clear(r.tables)
		}
		for _, o := range r.pipeline.outputs {
			r.tables[typeName] = append(r.tables[typeName], r.pipeline.tableOrNone(o, r.topic.name, typeName))
		}
	}
	return r.tables[typeName]
}
