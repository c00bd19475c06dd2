package verify

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/table"
)

// Definition compares a pipeline's topics with its tables and dead letters, as Run does. It changes nothing.
func Definition(ctx context.Context, c *config.Config, d *convert.Definition, tables *table.Client, options Options) ([]*Result, error) {
	topics, err := d.Topics(ctx)
	if err != nil {
		return nil, err
	}
	letters := wire.DeadLetters(c, d.Config, d.Kafka, tables)
	defer letters.Close()
	outputs := d.Select(convert.HasRowForEachOffset)
	converter := convert.New(d.Source, outputs, tables, convert.Options{})
	began := time.Now()
	start := d.Config.Start
	subject := Pipeline{
		Name: d.Name(), Group: d.Config.Group, Cluster: d.Kafka, Topics: topics, BigQuery: tables, Project: c.BigQuery.Project,
		Start: start.Time, StartUnknown: start.Mode == "latest" || start.Mode == "committed",
		Letters: func(ctx context.Context, each func(deadletter.Letter) error) error {
			return letters.Read(ctx, deadletter.Filter{Pipeline: d.Name(), Pending: true}, each)
		},
		NewRouter: func(topic string, partition int32) Router {
			r := &router{source: d.Source, outputs: outputs, tables: map[string][]table.Name{}}
			sample := func(context.Context) []raw.Record { return r.sample[:min(len(r.sample), convert.SampleRecords)] }
			r.conversion = converter.Begin(convert.Origin{Topic: topic, Partition: partition, Received: began, Sample: sample})
			return r
		},
	}
	for _, o := range outputs {
		output := Output{Name: o.Name, Namespace: o.Metadata.Namespace, Filtered: o.Filter != ""}
		if !o.RoutesByType() {
			names := map[string]table.Name{}
			for _, topic := range topics {
				names[topic], _ = d.TableFor(o, topic, "") // the zero name where a running pipeline would hold
			}
			output.Table = func(topic string) table.Name { return names[topic] }
		}
		subject.Outputs = append(subject.Outputs, output)
	}
	return Run(ctx, subject, options)
}

// router asks a converter what the outputs decide for the records of one partition.
type router struct {
	source     *convert.Source
	outputs    []*convert.OutputSpec
	conversion *convert.Conversion
	sample     []raw.Record
	decisions  []convert.Decision
	routes     []Route
	// tables has each output's table, by the name of the record's type.
	tables map[string][]table.Name
}

func (r *router) Close() { r.conversion.End() }

// Route leaves a bad record unskipped: it should have a dead letter, or a row from when it was good.
func (r *router) Route(ctx context.Context, record *raw.Record, sample []raw.Record) ([]Route, error) {
	r.sample = sample
	err := fault.Persist(ctx, func() (err error) {
		r.decisions, err = r.conversion.Decide(ctx, r.decisions[:0], record)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("decode %s/%d offset %d: %w", r.conversion.Topic, r.conversion.Partition, record.Offset, err)
	}
	r.routes = r.routes[:0]
	for i, decision := range r.decisions {
		route := Route{Skipped: decision.Verdict == convert.Filtered || decision.Verdict == convert.Tombstone}
		if schema := r.conversion.Schema(); schema != nil {
			route.Table = r.tablesFor(schema.Name())[i]
		}
		r.routes = append(r.routes, route)
	}
	return r.routes, nil
}

func (r *router) tablesFor(typeName string) []table.Name {
	const mostTypes = 256
	if r.tables[typeName] == nil {
		if len(r.tables) >= mostTypes {
			clear(r.tables)
		}
		for _, o := range r.outputs {
			name, _ := r.source.TableFor(o, r.conversion.Topic, typeName)
			r.tables[typeName] = append(r.tables[typeName], name)
		}
	}
	return r.tables[typeName]
}
