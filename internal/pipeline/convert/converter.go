// Package convert turns records into rows. It stores no row and commits no offset, so a running
// pipeline and the commands that only look use the same code, each with a Converter of its own.
//
// Compile makes a Definition of each pipeline in a config: its Source and its outputs' settings.
// New makes a Converter from a source, some outputs and a table client. Its Begin starts a
// Conversion, to which records are added one by one. Each record is decoded once. Every Output
// then decides what becomes of it, and writes its rows by way of a Route.
package convert

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/quality"
)

// Observer hears what a converter does besides making rows. It is called concurrently.
type Observer interface {
	// TableReadied hears of each route to a table that is made, which says what was done to the table.
	TableReadied(topic string, route *Route)
	// PathUnmapped hears of a path whose value had no column, once for each route.
	PathUnmapped(route *Route, path string)
	// VersionAdopted and VersionRefused hear what a topic output makes of its subject's versions.
	VersionAdopted(TargetStatus)
	VersionRefused(TargetStatus)
	// Warn hears of what is odd but stops nothing. The output or the topic may be empty.
	Warn(message, output, topic string, fields ...zap.Field)
}

// Unobserved is the Observer that ignores everything. Embed it to hear only some things.
type Unobserved struct{}

// TableReadied does nothing.
func (Unobserved) TableReadied(string, *Route) {}

// PathUnmapped does nothing.
func (Unobserved) PathUnmapped(*Route, string) {}

// VersionAdopted does nothing.
func (Unobserved) VersionAdopted(TargetStatus) {}

// VersionRefused does nothing.
func (Unobserved) VersionRefused(TargetStatus) {}

// Warn does nothing.
func (Unobserved) Warn(string, string, string, ...zap.Field) {}

// Options are what only some users of a converter need.
type Options struct {
	Observer Observer
	// Profiler, if set, measures each record.
	Profiler *quality.Profiler
	// NamesFailures fills in a conversion's FailedRules even for the constraints that nothing counts.
	NamesFailures bool
	// Backfill ranks each change below the one that a live pipeline made of the same record.
	Backfill bool
	// HoldsConflicts returns an error for a schema that does not fit an output, whatever its on_conflict says.
	HoldsConflicts bool
	// Live says that the records come from the pipeline's own consumer group, which then leaves its trace on each table.
	Live bool
}

// Converter converts the records of one source for some outputs. It is safe for concurrent use.
type Converter struct {
	source  *Source
	outputs []Output
	tables  *table.Client
	options Options
	// wantsKey and wantsHeaders say whether any output has columns for those.
	wantsKey, wantsHeaders bool
	// decodesKey says whether any expression selects from the key, and tellsBoxed whether records that are no objects are compiled for apart.
	decodesKey, tellsBoxed bool
	// unnestsBox says whether any output unnests the field `value`.
	unnestsBox bool
	// keepsClock says whether any output ranks changes.
	keepsClock bool

	// served says of each output to a table that some schema has fitted it, so that its config is not wholly wrong.
	served []atomic.Bool

	routed []routedTables

	unevaluated unevaluatedList

	topics sync.Map // a *topicSchemas for each topic's name
}

// New does no I/O. Tables are read, created and changed through the client as records need
// them, so give it a table.Rehearse to change nothing.
func New(source *Source, outputs []*OutputSpec, tables *table.Client, options Options) *Converter {
	if options.Observer == nil {
		options.Observer = Unobserved{}
	}
	c := &Converter{source: source, tables: tables, options: options, served: make([]atomic.Bool, len(outputs))}
	c.routed = make([]routedTables, len(outputs))
	c.unnestsBox = slices.ContainsFunc(outputs, (*OutputSpec).unnestsBox)
	c.tellsBoxed = source.Config.Hides() || c.unnestsBox
	c.decodesKey = slices.ContainsFunc(source.rules, func(r rule) bool { return r.expect.DecodesKey() })
	for _, spec := range outputs {
		for _, e := range spec.expressions() {
			c.decodesKey = c.decodesKey || e.DecodesKey()
		}
		c.outputs = append(c.outputs, newOutput(outputBase{c, spec, len(c.outputs)}))
		c.keepsClock = c.keepsClock || spec.Mode == config.Upsert
		c.wantsKey = c.wantsKey || spec.Metadata.Key
		c.wantsHeaders = c.wantsHeaders || spec.Metadata.Headers
	}
	return c
}

// Prepare readies the destination of the output at an index for a schema's records, as the first of them would.
func (c *Converter) Prepare(ctx context.Context, output int, topic string, schema *descriptor.Schema) error {
	writer, err := c.writerSchema(ctx, c.topic(topic), writerKey{schema: schema}, time.Time{})
	if err != nil {
		return err
	}
	return c.outputs[output].prepare(ctx, &writer.outputs[output])
}

// ConvertEach converts records one at a time, for a command. After each it calls see, which may
// end it, with the error that kept the record from being converted, if one did.
func (c *Converter) ConvertEach(ctx context.Context, topic string, records, sample []cluster.PartitionRecord, see func(*Conversion, *cluster.PartitionRecord, error) error) error {
	origin := Origin{Topic: topic, Received: time.Now(), Sample: SampleOf(sample)}
	for i := range records {
		origin.Partition = records[i].Partition
		if err := c.ConvertOne(ctx, origin, &records[i].Record, func(conversion *Conversion, err error) error { return see(conversion, &records[i], err) }); err != nil {
			return err
		}
	}
	return nil
}

// ConvertOne is ConvertEach for a record with an origin of its own.
func (c *Converter) ConvertOne(ctx context.Context, origin Origin, record *raw.Record, see func(*Conversion, error) error) error {
	conversion := c.Begin(origin)
	defer conversion.End()
	err := fault.Persist(ctx, func() error { return conversion.Add(ctx, record) })
	return see(conversion, err)
}

// Follow keeps the source's schema file and the topic outputs' versions fresh, until ctx ends.
func (c *Converter) Follow(ctx context.Context) {
	var following sync.WaitGroup
	for o := range c.topicOutputs {
		following.Go(func() { o.follow(ctx) })
	}
	c.source.Schemas.Watch(ctx, func(err error) {
		if err != nil {
			c.options.Observer.Warn("the schema cannot be read again, so the last good one stays in use", "", "", zap.Error(err))
		}
	})
	following.Wait()
}

// Targets says which version of its subject each topic output writes.
func (c *Converter) Targets() (targets []TargetStatus) {
	for o := range c.topicOutputs {
		targets = append(targets, o.status())
	}
	return targets
}

// Close ends the topic outputs' connections. Call it once nothing is written to any route.
func (c *Converter) Close() {
	for o := range c.topicOutputs {
		o.producer.Close()
	}
}

func (c *Converter) topicOutputs(yield func(*topicOutput) bool) {
	for _, o := range c.outputs {
		if topic, isTopic := o.(*topicOutput); isTopic && !yield(topic) {
			return
		}
	}
}
