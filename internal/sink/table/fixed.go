package table

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/worker"
)

// Fixed is a table of weir's own, which the first write creates. Its rows are encoded before
// the table is read: field numbers count Record's fields from 1, and then the metadata columns.
type Fixed struct {
	Table  *Table
	Record *model.Type
	Spec   Spec
	// Metadata adds the columns that say which Kafka record a row came from.
	Metadata bool
	// Holds and Key are used in error messages. They say what the table is for, and which config key names it.
	Holds, Key string
	// Refused is the error's ID when the table has columns that conflict with weir's.
	Refused fault.ID

	prepared atomic.Pointer[Prepared]
}

func (f *Fixed) policy() layout.Policy {
	return layout.Policy{Evolve: true, OnUnmapped: layout.Drop, NoMetadata: !f.Metadata}
}

// Write appends rows. A worker.Rejection blames rows that will never fit.
func (f *Fixed) Write(ctx context.Context, rows [][]byte) error {
	prepared, err := f.prepare(ctx)
	if err != nil {
		return err
	}
	err = prepared.Stream.Write(ctx, rows)
	if rejection, rejected := errors.AsType[*worker.Rejection](err); rejected {
		for _, reason := range rejection.Rows {
			if errors.Is(reason, ErrStale) {
				return fault.Wait(fault.Propagating, fmt.Errorf("%s: %w", f.Table.Name(), reason))
			}
		}
	}
	return err
}

// Prepare creates the table, or adds the columns that it lacks.
func (f *Fixed) Prepare(ctx context.Context) error {
	_, err := f.prepare(ctx)
	return err
}

func (f *Fixed) prepare(ctx context.Context) (*Prepared, error) {
	if prepared := f.prepared.Load(); prepared != nil && prepared.Current() {
		return prepared, nil
	}
	f.Table.isInUse.Store(true) // there are only a few, and every output needs its dead letters
	prepared, err := f.Table.Prepare(ctx, f.Record, f.policy(), f.Spec)
	if err != nil {
		return nil, err
	}
	if err := f.checkLayout(prepared.Stream.Layout()); err != nil {
		f.Table.Invalidate()
		return nil, err
	}
	f.prepared.Store(prepared)
	return prepared, nil
}

// Check says why the table, as it is now, could not take the rows from this account.
func (f *Fixed) Check(ctx context.Context) error {
	columns, exists, err := f.Table.Columns(ctx)
	if err != nil {
		return err
	}
	binding, err := layout.Bind(f.Record, columns, f.policy())
	if err != nil {
		return err
	}
	if err := f.checkLayout((*layout.Layout)(nil).Extend(binding)); err != nil || !exists {
		return err
	}
	if err := f.Table.CheckWrite(ctx); err != nil || len(binding.Changes) == 0 {
		return err
	}
	return f.Table.CheckChange(ctx, false)
}

// RequireOwnColumns refuses a table that may hold other data too, which an expiry would delete.
func (f *Fixed) RequireOwnColumns(columns []*layout.Column) error {
	natural, err := layout.Bind(f.Record, nil, f.policy())
	if err != nil {
		return err
	}
	for _, column := range columns {
		if layout.Find(natural.Columns, column.Name) == nil {
			return fmt.Errorf("table %s has the column %s, so it may hold more than %s, and all of its rows would expire; "+
				"name another table under %s, or give its partitions that expiry yourself", f.Table.Name(), column.Name, f.Holds, f.Key)
		}
	}
	return nil
}

// checkLayout checks that the table's columns have the types and the order that the rows are encoded for.
func (f *Fixed) checkLayout(have *layout.Layout) error {
	natural, err := layout.Bind(f.Record, nil, f.policy())
	if err != nil {
		return err
	}
	if !sameShape(natural.Columns, have.Columns) {
		return fault.Hold(f.Refused, fmt.Errorf("table %s has columns of other types than %s need", f.Table.Name(), f.Holds),
			"name another table under "+f.Key)
	}
	return nil
}

func sameShape(want, have []*layout.Column) bool {
	for i, column := range want {
		if i >= len(have) || !strings.EqualFold(column.Name, have[i].Name) || column.Describe() != have[i].Describe() || !sameShape(column.Fields, have[i].Fields) {
			return false
		}
	}
	return true
}
