package table

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	rest "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/support/budget"
)

// fresh is how long an answer from BigQuery serves every partition that asks the same.
const fresh = 500 * time.Millisecond

// Table is what one process knows of a table. It is safe for concurrent use.
type Table struct {
	client *Client
	name   Name
	// borrowers counts the borrowed clients that have given the table out. The client's lock guards it.
	borrowers int
	// links has, as its keys, each open link that serves this table alone.
	links sync.Map
	// version changes whenever the columns are found to differ.
	version atomic.Uint64
	// outdated is set when an append's answer hints that they do.
	outdated atomic.Bool
	// isInUse is set once the table has been found room for.
	isInUse atomic.Bool
	// hadDefaults is set before any row is made for columns of which one has a default.
	hadDefaults atomic.Bool

	// turn is a lock that is held across REST calls. It guards the fields down to mu.
	turn      chan struct{}
	state     state
	replaced  bool
	failure   error
	failedAt  time.Time
	rehearsed rehearsed
	// aligned has the keys of the settings that Align has been asked for.
	aligned []string
	// charged is what the budget counts for it.
	charged int64

	mu sync.Mutex
	// newest is the stream of the latest layout in the current series. proven is the latest whose rows BigQuery has accepted.
	newest, proven *Stream
	lines          int
	// storedAt is when the latest request began that BigQuery has stored, on any stream.
	storedAt time.Time
	// doubted is a layout that is not proven, in which a refused row waits to be judged.
	doubted *Stream
}

// state is a table as it was last read.
type state struct {
	readAt    time.Time
	exists    bool
	createdAt time.Time
	columns   []*layout.Column
	key       []string
	// partitionColumn is empty unless a column's time partitions the table.
	partitionColumn string
	labels          map[string]string
	hasRows         bool
	// hasOlderRows says that some may be from a release that left no group's label.
	hasOlderRows bool
}

// Prepared is a table that is ready for the records of one type.
type Prepared struct {
	Binding *layout.Binding
	Stream  *Stream
	// Created and Changes say what this call did to the table.
	Created bool
	Changes []layout.Change
	// Replaced is set once after the table was found dropped, or made again.
	Replaced bool
	// PartitionColumn is empty unless a column's time partitions the table.
	PartitionColumn string

	table   *Table
	version uint64
}

// Current is false once the table is known or thought to have changed.
func (p *Prepared) Current() bool {
	return p.table.version.Load() == p.version && !p.table.outdated.Load()
}

// Version is the table's when it was prepared.
func (p *Prepared) Version() uint64 { return p.version }

// Name returns the table's name.
func (t *Table) Name() Name { return t.name }

// Version changes whenever the table's columns are found to differ. It does no I/O.
func (t *Table) Version() uint64 { return t.version.Load() }

// Invalidate asks for the table to be read again before the next rows are made.
func (t *Table) Invalidate() { t.outdated.Store(true) }

// Columns reads the table's columns, unless that was only just done. The caller must not change them.
func (t *Table) Columns(ctx context.Context) (columns []*layout.Column, exists bool, err error) {
	found, err := t.readSince(ctx, time.Now().Add(-fresh))
	return found.columns, found.exists, err
}

func (t *Table) readSince(ctx context.Context, since time.Time) (state, error) {
	if err := t.lock(ctx); err != nil {
		return state{}, err
	}
	defer t.unlock()
	if t.state.readAt.Before(since) {
		if _, err := t.read(ctx); err != nil {
			return state{}, err
		}
	}
	return t.state, nil
}

// Prepare binds a record type to the table, and first creates or grows the table if it must.
func (t *Table) Prepare(ctx context.Context, record *model.Type, policy layout.Policy, spec Spec) (*Prepared, error) {
	if err := t.lock(ctx); err != nil {
		return nil, err
	}
	defer t.unlock()
	if err := t.checkRoom(); err != nil {
		return nil, err
	}
	prepared := &Prepared{table: t}
	binding, err := t.bind(record, policy)
	if err != nil || !t.state.exists || len(binding.Changes) > 0 || t.outdated.Load() {
		if time.Since(t.failedAt) < fresh {
			return nil, t.failure
		}
		// Another pod may be making the same change, and it does not matter which of them succeeds.
		for range 3 {
			if binding, err = t.change(ctx, record, policy, spec, prepared); !errors.Is(err, errRace) {
				break
			}
		}
		if err != nil {
			return nil, err
		}
	}
	prepared.Replaced = t.replaced
	t.replaced = false
	if slices.ContainsFunc(binding.Columns, func(column *layout.Column) bool { return column.HasDefault }) {
		t.hadDefaults.Store(true)
	}
	prepared.Binding = binding
	prepared.PartitionColumn = t.state.partitionColumn
	prepared.Stream = t.streamFor(binding)
	prepared.version = t.version.Load()
	return prepared, nil
}

func (t *Table) change(ctx context.Context, record *model.Type, policy layout.Policy, spec Spec, done *Prepared) (*layout.Binding, error) {
	resource, err := t.read(ctx)
	if err != nil {
		return nil, err
	}
	binding, err := t.bind(record, policy)
	if err != nil || (resource != nil && len(binding.Changes) == 0) {
		return binding, err
	}
	if err := t.checkUnfilled(resource, binding); err != nil {
		return nil, err
	}
	began := time.Now()
	if resource == nil {
		resource, err = t.create(ctx, binding, spec)
		done.Created = err == nil
	} else if resource, err = t.patch(ctx, resource, binding.Columns, spec.Trace); err == nil {
		done.Changes = binding.Changes
	}
	if err != nil {
		return nil, t.remember(ctx, err)
	}
	t.adopt(resource, began)
	return binding, nil
}

func (t *Table) read(ctx context.Context) (*rest.Table, error) {
	began := time.Now()
	t.outdated.Store(false)
	resource, err := t.get(ctx)
	if err != nil {
		return nil, t.remember(ctx, err)
	}
	t.adopt(resource, began)
	return resource, nil
}

func (t *Table) remember(ctx context.Context, err error) error {
	if ctx.Err() == nil && !errors.Is(err, errRace) {
		t.failure = err
		t.failedAt = time.Now()
	}
	return err
}

func (t *Table) adopt(resource *rest.Table, readAt time.Time) {
	found := state{readAt: readAt, exists: resource != nil, columns: columnsWithOrigins(resource)}
	if found.exists {
		found.createdAt = time.UnixMilli(resource.CreationTime)
		found.labels = resource.Labels
		found.hasRows = hasRows(resource)
		if resource.TimePartitioning != nil {
			found.partitionColumn = resource.TimePartitioning.Field
		}
		found.hasOlderRows = hasOlderRows(resource)
		if constraints := resource.TableConstraints; constraints != nil && constraints.PrimaryKey != nil {
			found.key = constraints.PrimaryKey.Columns
		}
	}
	if t.state.exists && !found.createdAt.Equal(t.state.createdAt) {
		t.replaced = true
		t.version.Add(1)
	}
	if reflect.DeepEqual(found.columns, t.state.columns) {
		found.columns = t.state.columns
	} else {
		t.version.Add(1)
	}
	t.state = found
	t.charge()

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.newest != nil && !fits(t.newest.layout.Columns, found.columns) {
		t.newest = nil
		t.proven = nil
	}
}

// These estimate the memory of a table and its stream, which has each column in a layout and in descriptors.
const bytesPerTable, bytesPerColumn = 8 << 10, 700

func (t *Table) charge() {
	if b := t.client.budget; b != nil {
		bytes := bytesPerTable + bytesPerColumn*int64(layout.Count(t.state.columns))
		b.Charge(budget.Tables, bytes-t.charged)
		t.charged = bytes
	}
}

// checkRoom refuses one more table once those in use have half of the budget. A table that is being written cannot be evicted.
func (t *Table) checkRoom() error {
	b := t.client.budget
	if b == nil || t.isInUse.Load() {
		return nil
	}
	if b.Held(budget.Tables)-t.charged > b.Total()/2 {
		cause := fmt.Errorf("table %s is one too many, since the columns of the others take half of the memory budget", t.name)
		return fault.Hold(fault.RequestRefused, cause, "raise memory, or move some pipelines to another release")
	}
	t.isInUse.Store(true)
	return nil
}

// streamFor prefers the proven layout, so that rows wait only for columns that they need.
func (t *Table) streamFor(binding *layout.Binding) *Stream {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.proven != nil && t.proven.layout.Extend(binding) == t.proven.layout {
		return t.proven
	}
	var last *layout.Layout
	if t.newest != nil {
		last = t.newest.layout
	}
	if extended := last.Extend(binding); extended != last {
		if extended.Generation == 0 {
			t.lines++
			t.proven = nil
		}
		t.newest = &Stream{table: t, layout: extended, line: t.lines, changes: extended.HasChanges()}
	}
	return t.newest
}

// fits reports whether a table still takes the rows that were made for a layout.
func fits(written, columns []*layout.Column) bool {
	positions := layout.Positions(written)
	matched := 0
	for _, column := range written {
		if column.IsPseudo() {
			matched++
		}
	}
	for _, column := range columns {
		i, isWritten := positions[strings.ToLower(column.Name)]
		if !isWritten {
			if column.Required && !column.HasDefault {
				return false
			}
			continue
		}
		w := written[i]
		if w.Type != column.Type || w.Repeated != column.Repeated || (column.Required && !w.Required) || !fits(w.Fields, column.Fields) {
			return false
		}
		matched++
	}
	return matched == len(written)
}

func (t *Table) lock(ctx context.Context) error {
	select {
	case t.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *Table) unlock() { <-t.turn }
