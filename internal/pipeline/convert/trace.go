package convert

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sink/table"
)

// This file leaves a trace of the consumer group on each table, and finds it again when the group has no offsets.

// traceAgainAfter spaces the attempts to label a table.
const traceAgainAfter = 30 * time.Second

// traceAttempt is a route's last attempt to label its table for a topic.
type traceAttempt struct {
	topicID  [16]byte
	failedAt time.Time
}

// creationFor adds weir's own labels to the table's settings, so that they go with its creation or its next new column.
func (o *tableOutput) creationFor(topic *topicSchemas) table.Spec {
	spec := o.creation
	if id := topic.id.Load(); id != nil && o.Evolve {
		spec.Trace = &table.Trace{Group: o.converter.source.Config.Group, Topic: topic.name, TopicID: *id}
	}
	if o.Mode == config.Upsert {
		spec.OrderKind = o.orderKind()
	}
	return spec
}

// leaveTrace labels a route's table before it gets the first row of a topic. Rows never wait for that:
// an account may be allowed to write them and nothing else, and BigQuery allows few changes of a table.
func (o *tableOutput) leaveTrace(ctx context.Context, c *Conversion, route *Route) {
	if !o.converter.options.Live || !o.Evolve {
		return
	}
	last := route.traced.Load()
	if last != nil && last.topicID == c.TopicID && (last.failedAt.IsZero() || c.Received.Sub(last.failedAt) < traceAgainAfter) {
		return
	}
	attempt := &traceAttempt{topicID: c.TopicID}
	settings := o.converter.source.Config
	t := route.Table.Stream.Table()
	err := t.LeaveTrace(ctx, table.Trace{Group: settings.Group, Topic: c.Topic, TopicID: c.TopicID})
	if err == nil && c.Memo.Schema != 0 && !c.decoder.FromRegistry() {
		err = t.NoteSchema(ctx, settings.Name, c.Memo.Schema)
	}
	if err != nil {
		attempt.failedAt = time.Now()
	}
	if err != nil && fault.Of(err).Class == fault.NeedsPerson {
		o.converter.options.Observer.Warn("the table cannot be labelled, so lost offsets would pass for a first run; mend this, or set evolve: false",
			o.Name, "", zap.Error(err))
	}
	route.traced.Store(attempt)
}

// FindTrace returns the strongest sign, on any of its tables, that the pipeline has read a topic before.
func (c *Converter) FindTrace(ctx context.Context, topic string, topicID [16]byte) (strongest table.Traced, at table.Name, err error) {
	trace := table.Trace{Group: c.source.Config.Group, Topic: topic, TopicID: topicID}
	for _, output := range c.outputs {
		spec := output.spec()
		names, err := c.knownTables(ctx, spec, topic)
		if err != nil {
			return 0, at, err
		}
		for _, name := range names {
			traced, err := c.tables.Table(name).FindTrace(ctx, trace, spec.Evolve)
			if err != nil {
				return 0, at, &OutputError{spec, name.String(), err}
			}
			if traced > strongest {
				strongest = traced
				at = name
			}
		}
	}
	return strongest, at, nil
}

// FirstSchema returns the fingerprint of the first bare Avro schema by which the pipeline wrote a topic's table, or 0. A
// reader that has no commit to go by takes it for the last one, so that it holds unless the config says where that ended.
func (c *Converter) FirstSchema(ctx context.Context, topic string) (uint64, error) {
	if settings := c.source.Config; settings.Format != "avro" || settings.Schema == nil {
		return 0, nil
	}
	for _, output := range c.outputs {
		names, err := c.knownTables(ctx, output.spec(), topic)
		if err != nil {
			return 0, err
		}
		for _, name := range names {
			if fingerprint, err := c.tables.Table(name).FirstSchema(ctx, c.source.Config.Name); fingerprint != 0 || err != nil {
				return fingerprint, err
			}
		}
	}
	return 0, nil
}

// knownTables returns the tables that an output has for a topic, as far as that can be told without its records.
func (c *Converter) knownTables(ctx context.Context, o *OutputSpec, topic string) (names []table.Name, err error) {
	s := c.source
	if !IsTable(o) {
		return nil, nil
	}
	if len(o.Route) > 0 {
		return c.RoutedTables(ctx, o, topic)
	}
	typeNames := []string{""}
	if o.HasManyTables() {
		declared, err := s.Declared(ctx, topic)
		if err != nil {
			return nil, err
		}
		for _, schema := range declared {
			typeNames = append(typeNames, schema.Name())
		}
	}
	for _, typeName := range typeNames {
		// A name that cannot be made holds the output later, at its first record.
		if name, err := s.TableFor(o, topic, typeName); err == nil && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}
