package pipeline

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/sink/produce"
	"github.com/weir/weir/internal/sink/table"
)

// recheckAfter is how old the knowledge of a table may be when a value finds no place in it.
const recheckAfter = 10 * time.Second

// verdict is what becomes of one record at one output.
type verdict uint8

const (
	written verdict = iota
	partial         // written, with data that had no column
	filtered
	tombstone
	visible // in a replay: an earlier owner's row for it is in the table
	bad
)

// outcome is a verdict with its details. There is one for each record and output, in that order.
type outcome struct {
	verdict verdict
	// end is where the row ends in the converter's rows. It starts where the last one ended.
	end   int32
	route *route
	// reason is why a record is bad.
	reason error
}

// converter is the working memory for turning one batch into rows.
type converter struct {
	pipeline *Pipeline
	topic    *topic
	decoder  descriptor.Decoder
	meter    meter
	filters  expr.Evaluator
	input    expr.Input
	// only has the tables that a replay is for, and is nil outside one.
	only []table.Name
	// received is when the records were fetched, and topicID is zero where that was not by a consumer.
	received time.Time
	topicID  [16]byte
	// outside marks a record that a backfill reads only in case it is a delete.
	outside bool
	// shape is the last record's, which the next most likely shares.
	shape *shape

	rows []byte
	// rowBytes is what a record's rows came to in the converter's last batch, which the next will be near.
	rowBytes int
	outcomes []outcome
	// bytes is what the rows and dead letters will cost once they are shipped.
	bytes int
}

var converters = sync.Pool{New: func() any { return new(converter) }}

func (p *Pipeline) newConverter(origin descriptor.Origin) *converter {
	c := converters.Get().(*converter)
	c.pipeline = p
	c.topic = p.topic(origin.Topic)
	c.received = origin.Received
	c.topicID = [16]byte{}
	origin.Key = p.wantsKey
	origin.Headers = p.wantsHeaders
	c.decoder.Begin(p.source, origin)
	c.input = expr.Input{Tape: c.decoder.Values(), Topic: origin.Topic, Partition: origin.Partition}
	return c
}

func (c *converter) release() {
	c.meter.flush()
	c.decoder.End()
	clear(c.outcomes)
	c.pipeline = nil
	c.topic = nil
	c.shape = nil
	c.only = nil
	c.input = expr.Input{}
	c.rows = c.rows[:0]
	c.outcomes = c.outcomes[:0]
	c.bytes = 0
	if cap(c.rows) > 4<<20 {
		c.rows = nil
	}
	converters.Put(c)
}

// handle is the consumer's handler. It ships the records before one that has to wait.
func (p *Pipeline) handle(ctx context.Context, batch *consumer.Batch) (err error) {
	c := p.newConverter(descriptor.Origin{
		Topic: batch.Topic, Partition: batch.Partition, Received: batch.Received,
		Evidence: &evidence{pipeline: p, topic: batch.Topic, batch: batch},
	})
	defer c.release()
	c.topicID = batch.TopicID
	if batch.Replay != nil {
		for _, stream := range batch.Replay.Lost {
			c.only = append(c.only, table.TableOf(stream))
		}
	}
	if c.rows == nil {
		c.rows = rowBuffers.Get(min((len(batch.Records)*17/16+1)*c.rowBytes, batch.Allowance+2*c.rowBytes))
	}
	taken := 0
	for taken < len(batch.Records) && c.bytes < batch.Allowance {
		if err = c.convert(ctx, &batch.Records[taken]); err != nil {
			break
		}
		taken++
	}
	if taken > 0 {
		c.rowBytes = len(c.rows) / taken
		c.meter.flush()
		c.ship(batch, taken)
	}
	return err
}

// convert adds a record's outcome for every output, or for none if it returns an error.
func (c *converter) convert(ctx context.Context, record *consumer.Record) error {
	p := c.pipeline
	c.input.Type = nil
	c.input.Record = record
	c.outside = p.window != nil && !p.window.holds(record)
	if c.outside && !p.window.deletes {
		return c.forEachOutput(func(*output) error { return c.skip(filtered) })
	}
	schema, err := c.decoder.Decode(ctx, record)
	if c.decoder.Schemaless(err) && p.config.Hides() {
		err = withoutInnerKeys(err)
	}
	switch {
	case err != nil && fault.Of(err).Class != fault.BadRecord:
		return err
	case err != nil && len(p.outputs) == 0:
		p.journal.badRecord("", c.topic.name, c.input.Partition, record.Offset, err)
		return nil
	case err != nil:
		return c.convertRefused(ctx, err)
	case schema == nil:
		return c.forEachOutput(func(o *output) error { return c.convertTombstone(ctx, o) })
	}

	if c.shape == nil || c.shape.schema != schema {
		if c.shape, err = p.shape(ctx, c.topic, schema); err != nil {
			return err
		}
	}
	c.input.Type = schema.Type()
	// A delete or a truncate has no row to measure, and no rule may keep it from a mirror.
	if op := c.decoder.Op(); op == descriptor.Delete || op == descriptor.Truncate {
		return c.forEachOutput(func(o *output) error { return c.convertFor(ctx, o) })
	}
	broken := c.meter.judge(c.shape.measures, &c.input)
	err = c.forEachOutput(func(o *output) error {
		if broken != nil {
			return broken
		}
		return c.convertFor(ctx, o)
	})
	if err == nil {
		c.meter.add(c.shape.measures, &c.input)
	}
	return err
}

// forEachOutput has convert add one outcome for each. The record's own fault makes a dead letter, and any other undoes them all.
func (c *converter) forEachOutput(convert func(*output) error) error {
	rows := len(c.rows)
	outcomes := len(c.outcomes)
	bytes := c.bytes
	for _, o := range c.pipeline.outputs {
		var err error
		if c.outside && o.upsert == nil {
			err = c.skip(filtered)
		} else {
			err = convert(o)
		}
		switch {
		case err == nil:
		case fault.Of(err).Class != fault.BadRecord:
			c.rows = c.rows[:rows]
			c.outcomes = c.outcomes[:outcomes]
			c.bytes = bytes
			return err
		case c.outside:
			c.outcomes = append(c.outcomes, outcome{verdict: filtered})
		default:
			c.addBad(c.input.Record, err)
		}
	}
	return nil
}

// skip adds an outcome without a row. It returns nil, so as to end a conversion.
func (c *converter) skip(why verdict) error {
	c.outcomes = append(c.outcomes, outcome{verdict: why})
	return nil
}

// convertTombstone passes a tombstone on to a topic that gets its key, since that topic may be compacted too.
func (c *converter) convertTombstone(ctx context.Context, o *output) error {
	if o.upsert != nil {
		return c.convertChange(ctx, o, nil)
	}
	wanted := o.slice != nil && o.forward.Key && c.input.Record.Key != nil && c.only == nil
	if wanted && o.filter != nil {
		wanted, _ = c.filters.Bool(o.filter, &c.input) // one that needs a field cannot want it
	}
	if !wanted {
		return c.skip(tombstone)
	}
	c.addRow(written, &route{output: o}, produce.AppendEnvelope(c.rows, c.input.Partition, c.input.Record, o.forward, true))
	return nil
}

// isVisible reports, in a replay, that an earlier owner has delivered the record to an output.
func (c *converter) isVisible(o *output) bool {
	if o.slice != nil {
		return true
	}
	name, err := c.pipeline.tableFor(o, c.topic.name, c.shape.schema.Name())
	return err == nil && !slices.Contains(c.only, name)
}

func (c *converter) convertFor(ctx context.Context, o *output) error {
	switch {
	case c.only != nil && c.isVisible(o):
		return c.skip(visible)
	case o.upsert != nil:
		return c.convertChange(ctx, o, c.shape.schema)
	case o.filter != nil && c.decoder.Op() != descriptor.Truncate:
		if wanted, err := c.filters.Bool(o.filter, &c.input); err != nil {
			return err
		} else if !wanted {
			return c.skip(filtered)
		}
	}
	return c.addRowOf(ctx, c.shape, o)
}

func (c *converter) addRowOf(ctx context.Context, s *shape, o *output) (err error) {
	r := s.routes[o.index].Load()
	if r == nil || !r.current() {
		if r, err = c.pipeline.makeRoute(ctx, c.topic, s, o, false); err != nil {
			return err
		}
	}
	if r.projection != nil {
		rows, err := c.decoder.AppendProjected(produce.AppendEnvelope(c.rows, c.input.Partition, c.input.Record, o.forward, false), r.projection)
		if err == nil {
			c.addRow(written, r, rows)
		}
		return err
	}
	rows, unmapped, err := c.appendRow(ctx, s, r)
	if err != nil || unmapped {
		if rows, unmapped, r, err = c.reconsider(ctx, s, r, rows, err); err != nil {
			return err
		}
	}
	if unmapped {
		c.addRow(partial, r, rows)
	} else {
		c.addRow(written, r, rows)
	}
	return nil
}

func (c *converter) appendRow(ctx context.Context, s *shape, r *route) (rows []byte, unmapped bool, err error) {
	if s.keyed != nil {
		return c.appendChange(ctx, s, r)
	}
	return c.decoder.AppendRow(c.rows, r.plan)
}

// addRow adopts the converter's rows with one more appended.
func (c *converter) addRow(v verdict, r *route, rows []byte) {
	c.bytes += len(rows) - len(c.rows) + rowOverhead
	c.rows = rows
	c.outcomes = append(c.outcomes, outcome{verdict: v, end: int32(len(rows)), route: r})
}

// reconsider gives a record with a value that found no place another chance: somebody
// may have changed the table since it was read, or it may need the rescue column.
func (c *converter) reconsider(ctx context.Context, s *shape, r *route, rows []byte, err error) (_ []byte, unmapped bool, _ *route, _ error) {
	again := func(needsRescue bool) {
		if r, err = c.pipeline.makeRoute(ctx, c.topic, s, r.output, needsRescue); err == nil {
			rows, unmapped, err = c.appendRow(ctx, s, r)
		}
	}
	unmapped = true
	if time.Since(r.madeAt) > recheckAfter {
		r.Stream.Table().Invalidate()
		again(false)
	}
	if errors.Is(err, descriptor.ErrNeedsRescue) {
		again(true)
	}
	return rows, unmapped, r, err
}

func (c *converter) addBad(record *consumer.Record, reason error) {
	c.outcomes = append(c.outcomes, outcome{verdict: bad, reason: reason})
	c.bytes += len(record.Key) + len(record.Value) + letterOverhead
	for _, header := range record.Headers {
		c.bytes += len(header.Key) + len(header.Value)
	}
}
