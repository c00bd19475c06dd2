// Package check judges whole windows of records: how much of a source is found in a
// target, or what a SQL query says of it.
//
// A run reads records from topics, files, tables or collections, and hands them to a judge, which keeps what
// it needs on scratch disk until a window closes. Once reads inputs that have an end.
// Run follows topics, and can rebuild its scratch from the group's commit at any time.
// A check that reads only tables is left to BigQuery.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/client/mongodb"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/support/budget"
)

// Times are milliseconds since the epoch. These two extremes leave room to add any duration without overflow.
const (
	never   = math.MinInt64 / 4
	forever = math.MaxInt64 / 4
)

// The sides, as indexes.
const (
	source = iota
	target
)

var sideNames = [...]string{"source", "target"}

// Config describes a check. It has a Target or a Query.
type Config struct {
	Name, Group    string
	Cluster        cluster.Config
	SessionTimeout time.Duration
	// BigQuery is for the sides that are tables, and Project pays for their queries.
	BigQuery table.Config
	Project  string
	// Window is zero if the whole input is judged as one window.
	Window time.Duration
	// Grace is how far out of order a partition's records may be.
	Grace, IdleAfter time.Duration
	Source           Side

	Target *Side
	// Within is how far apart a record and its match may be, either way. Zero is any distance.
	Within     time.Duration
	MinMatched float64
	// HideKeys leaves a missed record's values out: its key, and a time that is a field's.
	HideKeys bool

	Query        string
	QueryTimeout time.Duration
	// Expect is a condition on the query's result, in CEL. Without it, any result passes.
	Expect string

	ScratchDir   string
	ScratchLimit int64
	Log          *zap.Logger
}

// Side is a topic, files, a table or a collection.
type Side struct {
	Topic string
	Table *table.Name
	Mongo *mongodb.Collection
	// File is a path, a folder or a glob: in Bucket, or without one on this machine.
	File   string
	Bucket *bucket.Location
	// Decoding says how records are decoded. For files, the format may also be csv or parquet. A collection's is JSON, and a table has none.
	Decoding descriptor.Config
	// Delimiter and Decimal are for CSV, as the config spells them. Empty leaves them to the file.
	Delimiter, Decimal string
	// Columns names the cells of CSV that has no header.
	Columns []string
	// Key and EventTime are fields' paths, or CEL.
	Key                         []string
	Filter, EventTime, TimeUnit string
}

// Deliver sends results to their destinations, and returns once they are stored.
type Deliver func(context.Context, ...results.Result) error

// Mistake is an error in the config that shows only when an expression is compiled or a file is read.
type Mistake struct {
	// Key is the path below the check, such as accuracy.source.key[0].
	Key string
	Err error
}

// Check is one check, compiled. It has one run at a time.
type Check struct {
	config Config
	sides  []*side
	// window, within and grace are zero where they do not apply.
	window, within, grace int64
	journal               *journal
	pool                  *Pool
	expect                *expectation
}

// New compiles a check. It dials nothing.
func New(ctx context.Context, config Config) (*Check, []Mistake) {
	c := &Check{config: config, window: config.Window.Milliseconds(), within: config.Within.Milliseconds(), grace: config.Grace.Milliseconds()}
	c.pool = NewPool(budget.New(budget.DefaultTotal))
	c.journal = newJournal(cmp.Or(config.Log, zap.NewNop()).With(zap.String("check", config.Name)))
	var mistakes []Mistake
	kind := "sql"
	sides := []Side{config.Source}
	if config.Target != nil {
		kind = "accuracy"
		sides = append(sides, *config.Target)
	}
	note := func(key string, err error) {
		if err != nil {
			mistakes = append(mistakes, Mistake{kind + "." + key, err})
		}
	}
	for index, settings := range sides {
		s := newSide(ctx, index, settings, func(key string, err error) { note(sideNames[index]+"."+key, err) })
		c.sides = append(c.sides, s)
		if !s.hasTimes() {
			c.window = 0
			c.within = 0
		}
	}
	if config.Target == nil && config.Source.Table != nil {
		_, _, err := splitQuery(config.Query)
		note("query", err)
	} else if config.Target == nil {
		read, err := checkQuery(ctx, config.Query, c.sides[source].declared)
		note("query", err)
		for _, name := range read {
			c.sides[source].fields[strings.ToLower(name)] = true
		}
	}
	if config.Expect != "" {
		var err error
		if c.expect, err = compileExpectation(config.Expect); err == nil && (config.Source.Topic != "" || config.Source.File != "" || config.Source.Mongo != nil) {
			err = c.expect.fitsQuery(ctx, config.Query)
		}
		note("expect", err)
	}
	return c, mistakes
}

// Name returns the check's name.
func (c *Check) Name() string { return c.config.Name }

// Close closes idle connections.
func (c *Check) Close() {
	for _, s := range c.sides {
		if s.schemas != nil {
			s.schemas.Close()
		}
	}
}

// Live reports whether the check follows its topics. Any other reads its inputs once.
func (c *Check) Live() bool {
	return c.window > 0 && !slices.ContainsFunc(c.sides, func(s *side) bool { return s.Topic == "" })
}

// lookBack returns how long before a window's start a side's records can still affect that window.
func (c *Check) lookBack(side int) int64 {
	if side == source {
		return 2 * c.within // the source of the earliest target that another could duplicate
	}
	return c.within
}

// windowOf returns the start of a time's window.
func (c *Check) windowOf(at int64) int64 {
	if c.window == 0 {
		return 0
	}
	index, _ := model.FloorDiv(at, c.window)
	return index * c.window
}

// windowFrom returns the start of the first window that begins at or after a time.
func (c *Check) windowFrom(at int64) int64 { return c.windowOf(at + c.window - 1) }

// judge keeps records until their windows close.
type judge interface {
	// add keeps a record. If the error has the class BadRecord, the record is left out and the run goes on.
	add(ctx context.Context, r *record) error
	// close reports the windows that have records from one time up to another, and forgets what later ones do not need.
	close(ctx context.Context, from, to int64) error
	// judgeInBigQuery judges sides that are all tables, in place of add and close. It may decline.
	judgeInBigQuery(ctx context.Context, tables *tables) (judged bool, err error)
	// fit moves to disk what is over the run's limit of memory. add does that too, so it is for a run that gets no records.
	fit(ctx context.Context) error
	release()
}

// maxWindows bounds the windows that close together.
const maxWindows = 1_000_000

var errTooManyWindows = fmt.Errorf("the records fall into more than %d windows; lengthen the window, or check event_time and its unit", maxWindows)

var errStartOver = errors.New("reading again from the last commit")
