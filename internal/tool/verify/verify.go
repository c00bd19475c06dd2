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
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/table"
)

// readers is how many partitions are compared at once.
const readers = 4

// Pipeline is what there is to compare.
type Pipeline struct {
	Name, Group string
	Cluster     cluster.Config
	Topics      []string
	// Start is the time that the pipeline began at, if it is one. StartUnknown says
	// that it began somewhere other than that or the earliest offset.
	Start        time.Time
	StartUnknown bool
	Outputs      []Output

	BigQuery *table.Client
	// Project pays for the queries.
	Project string
	// Letters gives the dead letters that wait for a replay, in the order of deadletter.Store.Read.
	Letters   func(ctx context.Context, each func(deadletter.Letter) error) error
	NewRouter func(topic string, partition int32) Router
}

// Output is one of a pipeline's outputs.
type Output struct {
	Name string
	// Namespace is the RECORD that holds its metadata columns, if one does.
	Namespace string
	Filtered  bool
	// Table is nil where the table depends on the record's type.
	Table func(topic string) table.Name
}

// Router decodes the records of one partition.
type Router interface {
	// Route returns a Route for each output, valid until the next call. sample is the record's neighbours.
	Route(ctx context.Context, record *raw.Record, sample []raw.Record) ([]Route, error)
	Close()
}

// Route is what an output does with a record.
type Route struct {
	Skipped bool
	// Table is set where it depends on the record's type, and the record can be decoded.
	Table table.Name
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
	Pipeline
	options Options
	logs    *logs
	letters *letters
	tables  *tables

	mu       sync.Mutex
	progress Progress
}

// Run returns a result for each topic, partition and output, in that order.
// A topic that does not exist is an error, beside the results for the others.
func Run(ctx context.Context, p Pipeline, options Options) ([]*Result, error) {
	a := &audit{Pipeline: p, options: options}
	client, err := cluster.NewClient(p.Cluster)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	a.logs = &logs{client: client}

	a.report("asking Kafka for offsets", 0, 0)
	partitions, absent, err := a.survey(ctx)
	if err != nil {
		return nil, err
	}
	a.report("reading dead letters", 0, 0)
	a.letters = &letters{sections: map[letterKey]section{}}
	defer a.letters.spool.close()
	if err := a.letters.load(ctx, p.Letters); err != nil {
		return nil, err
	}
	a.tables = newTables(a)
	defer a.tables.close()
	for round := partitions; len(round) > 0; {
		if round, err = a.compareAll(ctx, round); err != nil {
			return nil, err
		}
	}

	var results []*Result
	for _, part := range partitions {
		results = append(results, part.results...)
	}
	for _, topic := range absent {
		err = errors.Join(err, fmt.Errorf("topic %s does not exist, so its rows cannot be verified", topic))
	}
	return results, err
}

// compareAll compares partitions, and returns those that must be compared again.
func (a *audit) compareAll(ctx context.Context, round []*partition) (again []*partition, err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	a.tables.round = round
	comparisons := make([]*comparison, len(round))
	next := make(chan int, len(round))
	for i, part := range round {
		a.report("comparing", 0, part.high-part.firstKept())
		next <- i
	}
	close(next)
	var running sync.WaitGroup
	for range readers {
		running.Go(func() {
			for i := range next {
				c := a.newComparison(round[i])
				if err := c.run(ctx); err != nil {
					fail(err)
					return
				}
				comparisons[i] = c
			}
		})
	}
	running.Wait()
	if err := context.Cause(ctx); err != nil {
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
