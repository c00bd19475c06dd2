package load

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/support/backoff"
	"github.com/weir/weir/internal/support/weakmap"
)

// Options say how one group loads. A client that only publishes the streams in commits needs just the Remedy.
type Options struct {
	// Staging is a bucket's name, and after a slash any prefix.
	Staging string
	Group   string
	Every   time.Duration
	// AtOnce does not wait for the interval.
	AtOnce bool
	// Project runs the jobs. The default is each table's own.
	Project string
	Room    *Room
	// Remedy says how to go on when nobody can tell what was loaded.
	Remedy string
	// OnJob, if set, hears of each job whose end this process notes. OnError hears of each failure to upload a segment.
	OnJob   func(table.Name, Job, Result, *Failure)
	OnError func(error)
}

// Client stages and loads the rows of one group. It is a committer.Publisher for every kind of stream, and is safe for concurrent use.
type Client struct {
	Options
	tables   *table.Client
	schedule schedule
	running  sync.WaitGroup

	mu         sync.Mutex
	loaders    map[place]*loader
	stages     map[context.Context]*Stage
	containers weakmap.Map[containerKey, container]
	troubles   map[*Segment]Trouble
	// streamed has the tables that some stage has found to need streaming.
	streamed map[*table.Table]bool
}

// Trouble is a segment that cannot be uploaded.
type Trouble struct {
	Table table.Name
	Err   error
	Since time.Time
}

// New does no I/O.
func New(tables *table.Client, options Options) *Client {
	c := &Client{Options: options, tables: tables, loaders: map[place]*loader{}, stages: map[context.Context]*Stage{}, troubles: map[*Segment]Trouble{}, streamed: map[*table.Table]bool{}}
	c.schedule = schedule{every: cmp.Or(options.Every, time.Minute), now: time.Now}
	// What a commit names is loaded at once where the config has no interval any more.
	if options.AtOnce || options.Every == 0 {
		c.schedule.hurriedSince = time.Now()
	}
	return c
}

// StageOf returns the stage of a partition's assignment.
func (c *Client) StageOf(assignment context.Context, topic string, topicID [16]byte, partition int32) *Stage {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stages[assignment] == nil {
		c.stages[assignment] = &Stage{client: c, ctx: assignment, partition: digest(topic, topicID, partition), streams: map[*table.Table]*ownStream{}, streamed: maps.Clone(c.streamed)}
		context.AfterFunc(assignment, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.stages, assignment)
		})
	}
	return c.stages[assignment]
}

// Wait returns once every assignment has ended, and what each had staged in vain has been dropped.
func (c *Client) Wait() { c.running.Wait() }

// Publish returns committer.ErrPending while a staged stream's first segments wait for their job.
func (c *Client) Publish(ctx context.Context, stream string, rows int64) error {
	if !IsStaged(stream) {
		return c.tables.Publish(ctx, stream, rows)
	}
	t, err := parseToken(stream)
	if err != nil {
		return err
	}
	return c.loaderAt(t.place).publish(ctx, offer{stream: t.stream, Segments: rows, Chain: t.chain})
}

// Settle publishes a stream for a command, which has no next round. It waits for a load job, and tries for
// long enough to learn that a stream is lost, which BigQuery must keep saying for a while.
func (c *Client) Settle(ctx context.Context, stream committer.Mark) error {
	const patience = 30 * time.Second
	for began := time.Now(); ; {
		err := c.Publish(ctx, stream.Stream, stream.Rows)
		if errors.Is(err, committer.ErrPending) {
			began = time.Now() // a load job is running
		}
		if err == nil || errors.Is(err, committer.ErrStreamLost) || errors.Is(err, ErrChainGone) || time.Since(began) > patience || backoff.Sleep(ctx, time.Second) != nil {
			return err
		}
	}
}

// Retire has nothing to do for a staged stream.
func (c *Client) Retire(ctx context.Context, stream string) {
	if !IsStaged(stream) {
		c.tables.Retire(ctx, stream)
	}
}

// Troubles lists what is failing now.
func (c *Client) Troubles() []Trouble {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.troubles))
}

func (c *Client) troubleOf(s *Stage) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for g, trouble := range c.troubles {
		if g.stage == s {
			return trouble.Err
		}
	}
	return nil
}

// report notes a segment's failure, or with a nil error that it has none.
func (c *Client) report(g *Segment, name table.Name, err error) {
	if err != nil && c.OnError != nil {
		c.OnError(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		delete(c.troubles, g)
		return
	}
	c.troubles[g] = Trouble{name, err, cmp.Or(c.troubles[g].Since, time.Now())}
}

func (c *Client) placeOf(name table.Name) place { return place{name, c.Staging, digest(c.Group)} }

func (c *Client) loaderAt(at place) *loader {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loaders[at] == nil {
		c.loaders[at] = &loader{
			table: at.table, schedule: c.schedule, remedy: c.Remedy, offered: map[offer]time.Time{},
			objects: newCloudFolder(c.tables.Storage, at.folder()),
			jobs:    bigQuery{c.tables.Table(at.table), cmp.Or(c.Project, at.table.Project), at.folder()},
			onJob: func(job Job, result Result, failure *Failure) {
				if c.OnJob != nil {
					c.OnJob(at.table, job, result, failure)
				}
			},
		}
	}
	return c.loaders[at]
}

type containerKey struct {
	rows    *layout.Layout
	version uint64
}

// containerFor shares one among a layout's parts, since its schema can be large.
func (c *Client) containerFor(prepared *table.Prepared) *container {
	key := containerKey{prepared.Stream.Layout(), prepared.Version()}
	if known := c.containers.Load(key); known != nil {
		return known
	}
	return c.containers.Keep(key, newContainer(prepared))
}
