// Package verify compares a pipeline's topics with its tables and dead letters, offset by offset.
//
// BigQuery boils each table down to runs of consecutive offsets, which wait in a spool.
// Each partition is then read once, beside its runs. What that leaves in doubt is asked
// again more exactly, for that partition alone, before anything is called missing.
//
// The group's offsets are read first, then the dead letters, then the tables. weir
// writes in the opposite order, so a running pipeline causes no false finding.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/table"
)

// readers is how many partitions are compared at once.
const readers = 4

type output struct {
	*convert.OutputSpec
	// byTopic has its table for each topic. It is nil where the table depends on the record's type.
	byTopic map[string]table.Name
}

// Options narrow a comparison.
type Options struct {
	// From and To choose each partition's offsets, from the first record at or after
	// From up to the first at or after To. Each is zero where there is no bound.
	From, To time.Time
	// WholeLog compares up to each log's end, whatever the group has committed.
	WholeLog bool
	// Output is the one to report on. Empty is all.
	Output string
	// BeforeStartTime also compares the records from before the time at which the pipeline starts.
	BeforeStartTime bool
	// Ignores, if set, picks by their timestamps the records whose absence does not matter. Those count as skipped, as do the absent
	// offsets whose records are gone.
	Ignores func(timestamp int64) bool
	// MaxHoles, if set, readies each result for Lacks, and bounds the holes and the incomplete records that it remembers.
	MaxHoles int
	// Values also compares each row's values with its record's.
	Values bool
	// OnProgress, if set, is called often, and by one goroutine at a time.
	OnProgress func(Progress)
}

// Progress says how far a comparison is. Total grows when a partition has to be read again.
type Progress struct {
	Doing       string
	Done, Total int64
}

// audit is one comparison of one pipeline.
type audit struct {
	*convert.Definition
	options   Options
	began     time.Time
	topics    []string
	outputs   []output
	converter *convert.Converter
	client    *kgo.Client
	bigQuery  *table.Client
	// project pays for the queries.
	project string
	letters letters
	tables  tables

	mu       sync.Mutex
	progress Progress
}

// Definition compares a pipeline's topics with its tables and dead letters, and changes nothing.
// It returns a result for each topic, partition and output, in that order.
// A topic that does not exist is an error, beside the results for the others.
func Definition(ctx context.Context, c *config.Config, d *convert.Definition, bigQuery *table.Client, options Options) (results []*Result, err error) {
	a := &audit{Definition: d, options: options, bigQuery: bigQuery, project: c.BigQuery.Project}
	if a.topics, err = d.Topics(ctx); err != nil {
		return nil, err
	}
	a.chooseOutputs()
	store := wire.DeadLetters(c, d.Config, d.Kafka, bigQuery)
	defer store.Close()
	a.began = time.Now()
	if a.client, err = cluster.NewClient(d.Kafka); err != nil {
		return nil, err
	}
	defer a.client.Close()

	a.report("asking Kafka for offsets", 0, 0)
	partitions, absent, err := a.survey(ctx)
	if err != nil {
		return nil, err
	}
	a.report("reading dead letters", 0, 0)
	defer a.letters.spool.close()
	if err := a.letters.load(ctx, store, d.Name()); err != nil {
		return nil, err
	}
	a.tables = tables{audit: a, places: map[place]*stock{}, typed: map[feed][]table.Name{}, listed: map[feed]bool{}}
	defer a.tables.close()
	if err := a.tables.listRouted(ctx); err != nil {
		return nil, err
	}
	for round := partitions; len(round) > 0; {
		if round, err = a.compareAll(ctx, round); err != nil {
			return nil, err
		}
	}

	for _, part := range partitions {
		results = append(results, part.results...)
	}
	if options.Values {
		if err := a.compareValues(ctx, partitions); err != nil {
			return nil, err
		}
	}
	if options.MaxHoles > 0 {
		if err := a.findPresentRows(ctx, store, results); err != nil {
			return nil, err
		}
	}
	for _, topic := range absent {
		err = errors.Join(err, fmt.Errorf("topic %s does not exist, so its rows cannot be verified", topic))
	}
	return results, err
}

func (a *audit) chooseOutputs() {
	specs := a.Select(convert.HasRowForEachOffset)
	a.converter = convert.New(a.Source, specs, a.bigQuery, convert.Options{})
	for _, spec := range specs {
		o := output{OutputSpec: spec}
		if !spec.HasManyTables() {
			o.byTopic = map[string]table.Name{}
			for _, topic := range a.topics {
				o.byTopic[topic], _ = a.TableFor(spec, topic, "") // the zero name where a running pipeline would hold
			}
		}
		a.outputs = append(a.outputs, o)
	}
}

// startUnknown says that the pipeline began neither at a time nor at the earliest offset.
func (a *audit) startUnknown() bool {
	return a.Config.Start.Mode == "latest" || a.Config.Start.Mode == "committed"
}

// compareAll compares partitions, and returns those that must be compared again.
func (a *audit) compareAll(ctx context.Context, round []*partition) (again []*partition, err error) {
	a.tables.round = round
	var comparisons []*comparison
	for _, part := range round {
		a.report("comparing", 0, part.high-part.firstKept())
		comparisons = append(comparisons, a.newComparison(part))
	}
	running, untilFailure := errgroup.WithContext(ctx)
	running.SetLimit(readers)
	for _, c := range comparisons {
		if untilFailure.Err() == nil {
			running.Go(func() error { return c.run(untilFailure) })
		}
	}
	err = running.Wait()
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return nil, err
	}
	for _, c := range comparisons {
		if !c.conclude() {
			again = append(again, c.part)
		}
	}
	return again, nil
}

func (a *audit) report(doing string, done, total int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.progress = Progress{Doing: doing, Done: a.progress.Done + done, Total: a.progress.Total + total}
	if a.options.OnProgress != nil {
		a.options.OnProgress(a.progress)
	}
}
