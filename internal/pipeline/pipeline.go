// Package pipeline takes one batch on its way: convert, then ship.
//
// The consumer calls Handle on a partition's goroutine. That has package convert make a row, a
// skip or a dead letter of each record, for every output, and takes the batch. Each output's rows
// go to its pool as deliveries. When the last receipt is in, the batch's ticket is finished.
package pipeline

import (
	"context"
	"sync"

	"go.uber.org/zap"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/load"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/quality"
	"github.com/weir/weir/worker"
)

// Options are what a pipeline runs with.
type Options struct {
	Log *zap.Logger
	// Tables is nil where no output or dead letter goes to BigQuery.
	Tables *table.Client
	// Project runs load jobs, and Room holds their files until they are uploaded.
	Project string
	Room    *load.Room
	// Letters is nil in a pipeline without outputs. Run closes it.
	Letters deadletter.Store
	// Profiler, if set, measures each record.
	Profiler *quality.Profiler
	// Backfill is set in a backfill, and narrows it to its range.
	Backfill convert.Gate
	// Brief leaves out the log's line for each partition, which would bury the result of a short run. Such a run also loads at once.
	Brief bool
}

// Pipeline delivers the records of some topics to all of its outputs.
type Pipeline struct {
	definition *convert.Definition
	options    Options
	converter  *convert.Converter
	journal    *journal
	// pools has one for each output.
	pools      []*worker.Pool
	letterPool *worker.Pool
	streams    streams
	// loads is nil without BigQuery.
	loads *load.Client
	jobs  jobCounts

	counts sync.Map // a *topicCounts for each topic's name
}

// New readies a pipeline, and dials nothing.
func New(definition *convert.Definition, options Options) *Pipeline {
	p := &Pipeline{definition: definition, options: options, journal: newJournal(options.Log, options.Brief)}
	p.converter = convert.New(definition.Source, definition.Outputs, options.Tables, convert.Options{
		Observer: p.journal, Profiler: options.Profiler, Backfill: options.Backfill != nil, Live: options.Backfill == nil,
	})
	p.loads = p.newLoads()
	poolFor := func(output string) *worker.Pool {
		return worker.New(worker.Config{OnError: func(_ worker.Destination, err error) { p.journal.failure(output, "", err) }})
	}
	for _, o := range definition.Outputs {
		p.pools = append(p.pools, poolFor(o.Name))
	}
	p.letterPool = poolFor(lettersOutput)
	for _, topic := range definition.Config.Topics {
		p.countsOf(topic) // so that its counters start at zero
	}
	return p
}

// Run delivers what Handle ships, until ctx ends. What is then undelivered is handed back, so end it after the consumer.
func (p *Pipeline) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, pool := range p.pools {
		running.Go(func() { pool.Run(ctx) })
	}
	running.Go(func() { p.letterPool.Run(ctx) })
	running.Go(func() { p.expireLetters(ctx) })
	running.Go(func() { p.converter.Follow(ctx) })
	running.Wait()
	if p.loads != nil {
		p.loads.Wait()
	}
	p.converter.Close()
	p.closeLetters()
}

// Idle takes the place of Run while the pipeline is paused. Its dead letters still expire.
func (p *Pipeline) Idle(ctx context.Context) {
	p.expireLetters(ctx)
	p.closeLetters()
}

func (p *Pipeline) expireLetters(ctx context.Context) {
	if p.options.Letters != nil {
		deadletter.KeepExpiring(ctx, p.options.Letters, func(err error) { p.options.Log.Warn("dead_letters.retention is not in force", zap.Error(err)) })
	}
}

func (p *Pipeline) closeLetters() {
	if p.options.Letters != nil {
		_ = p.options.Letters.Close() // all that was written is stored
	}
}

// Handle is the consumer's handler. If a record has to wait, it ships those before it and returns why.
func (p *Pipeline) Handle(ctx context.Context, batch *consumer.Batch) (err error) {
	stage := p.stageOf(batch)
	if stage != nil {
		if err := stage.Wait(); err != nil {
			return err
		}
	}
	origin := convert.Origin{
		Topic: batch.Topic, Partition: batch.Partition, TopicID: batch.TopicID, Received: batch.Received, Memo: batch.Memo,
		Sample:      func(ctx context.Context) []consumer.Record { return batch.Sample(ctx, convert.SampleRecords) },
		HasSiblings: batch.HasSiblings,
		Scratch:     func(bytes int) error { return batch.Scratch(ctx, bytes) },
	}
	if p.options.Backfill != nil {
		origin.Gates = append(origin.Gates, p.options.Backfill)
	}
	if batch.Replay != nil {
		origin.Gates = append(origin.Gates, newLostStreams(p.definition.Source, batch.Replay))
	}
	if batch.Memo.Stored != "" {
		stored := convert.NewStoredGate(batch.Memo.Stored, p.definition.Outputs)
		origin.Gates = append(origin.Gates, stored)
		if batch.Records[0].Offset >= stored.Until {
			origin.Memo.Stored = ""
		}
	}
	conversion := p.converter.Begin(origin)
	defer conversion.End()
	conversion.Grow(len(batch.Records), batch.Allowance)
	for conversion.Records < len(batch.Records) && conversion.Bytes < batch.Allowance {
		record := &batch.Records[conversion.Records]
		if err = conversion.Add(ctx, record); err != nil {
			break
		}
		// Without an output there is no dead letter to say so.
		if conversion.Unreadable != nil && len(p.pools) == 0 {
			p.journal.badRecord("", batch.Topic, batch.Partition, record.Offset, conversion.Unreadable)
		}
		if conversion.MustEnd() {
			break
		}
	}
	if conversion.Records > 0 {
		p.ship(batch, stage, conversion)
	}
	return err
}
