// Package estimate says what a month of ingestion would cost, from a sample of each topic. It writes and commits nothing.
package estimate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/tool/preview"
)

// month is the 730 hours by which Google prices.
const month = 730 * time.Hour

// Options says how topics are measured.
type Options struct {
	// Tables, unless it is nil, is where the tables' present columns are read.
	Tables *table.Client
	// Sample is how many of a topic's newest records are converted.
	Sample int
	// Rate is the records a second of each topic. If it is zero, it is measured over the last Window.
	Rate   float64
	Window time.Duration
	// Every, unless it is zero, replaces each pipeline's own interval between load jobs.
	Every time.Duration
}

// Topic is what a pipeline would write from one topic in a month.
type Topic struct {
	Pipeline   string  `json:"pipeline"`
	Topic      string  `json:"topic"`
	Partitions int     `json:"partitions"`
	Sampled    int     `json:"sampled_records"`
	Rate       float64 `json:"records_per_second"`
	// MeasuredSeconds is the time over which the rate was measured, and 0 for a rate that was given.
	MeasuredSeconds float64 `json:"measured_seconds"`
	// EverySeconds is the interval between load jobs.
	EverySeconds float64 `json:"every_seconds"`
	// DeadLetters counts the sample's dead letters, over all outputs. They are not priced.
	DeadLetters int     `json:"sampled_dead_letters"`
	Tables      []Table `json:"tables"`
}

// Table is a month of one output's rows for one table.
type Table struct {
	Output string `json:"output"`
	Table  string `json:"table"`
	// Loadable is false for upserts, which only streaming can apply.
	Loadable    bool     `json:"loadable"`
	Rows        int64    `json:"rows"`
	Bytes       int64    `json:"bytes"`
	StagedBytes int64    `json:"staged_bytes"`
	Columns     []Column `json:"columns"`
}

// Column is a top-level column's part of a table's bytes. The largest comes first.
type Column struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

type destination struct{ output, table string }

// tally is the sample's rows for one destination.
type tally struct {
	isUpsert bool
	rows     int
	encoded  []byte
	columns  map[string]int
}

// Measure converts a sample of the topic as `weir run` would, and scales its rows to a month.
func Measure(ctx context.Context, d *convert.Definition, topic string, options Options) (Topic, error) {
	result := Topic{Pipeline: d.Name(), Topic: topic, Tables: []Table{}}
	result.EverySeconds = cmp.Or(options.Every, intervalOf(d)).Seconds()
	tallies := map[destination]*tally{}
	count := func(p preview.Previewed) error {
		if p.Output != "" && p.Bad != nil {
			result.DeadLetters++
		}
		if p.Table == "" {
			return nil
		}
		to := destination{p.Output, p.Table}
		if tallies[to] == nil {
			tallies[to] = &tally{isUpsert: p.Route.Output.Mode == config.Upsert, columns: map[string]int{}}
		}
		tallies[to].add(p.Route, p.Encoded)
		return nil
	}
	var err error
	result.Sampled, err = preview.Preview{Definition: d, Tables: options.Tables, Show: count}.Topic(ctx, topic, options.Sample)
	if err != nil {
		return result, err
	}
	if err := result.measureRate(ctx, d.Kafka, options); err != nil {
		return result, err
	}
	compressor, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return result, err
	}
	defer compressor.Close()
	scale := func(n int) int64 { return int64(float64(n) * result.Rate * month.Seconds() / float64(result.Sampled)) }
	for to, t := range tallies {
		scaled := Table{Output: to.output, Table: to.table, Loadable: !t.isUpsert, Rows: scale(t.rows), Bytes: scale(len(t.encoded))}
		if scaled.Loadable {
			scaled.StagedBytes = scale(len(compressor.EncodeAll(t.encoded, nil)))
		}
		for _, name := range slices.Sorted(maps.Keys(t.columns)) {
			scaled.Columns = append(scaled.Columns, Column{name, scale(t.columns[name])})
		}
		slices.SortStableFunc(scaled.Columns, func(a, b Column) int { return cmp.Compare(b.Bytes, a.Bytes) })
		result.Tables = append(result.Tables, scaled)
	}
	slices.SortFunc(result.Tables, func(a, b Table) int { return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Output, b.Output)) })
	return result, nil
}

func intervalOf(d *convert.Definition) time.Duration {
	if d.Config.Load == nil {
		return 5 * time.Minute
	}
	return d.Config.Load.Every
}

func (t *tally) add(route *convert.Route, row []byte) {
	t.rows++
	t.encoded = append(t.encoded, row...)
	for column, size := range route.Table.Stream.Layout().Sizes(row) {
		t.columns[column] += size
	}
}
