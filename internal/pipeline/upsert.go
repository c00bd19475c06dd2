package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/hide"
)

// upsert is what makes an output keep one row for each key.
//
// BigQuery applies the change with the highest sequence, whatever the order of arrival. That is
// the table's era for the topic, then the offset, then 0 in a backfill, which so loses every tie.
type upsert struct {
	*config.Output
	// filtersRows says that the filter reads the record, which a delete does not have.
	filtersRows bool
}

func newUpsert(settings *config.Output, o *output) (*upsert, error) {
	u := &upsert{Output: settings}
	if o.filter == nil {
		return u, nil
	}
	variables := o.filter.Variables()
	u.filtersRows = slices.Contains(variables, "record")
	if u.filtersRows && len(variables) > 1 {
		return u, errors.New("a delete has no record, so this filter could not say whether it is for this table; read either the record, or only its topic, key and headers")
	}
	return u, nil
}

// changeKind tells apart the changes that need a route of their own.
type changeKind struct {
	output     int
	value, key *descriptor.Schema
	deletes    bool
}

// convertChange makes an upsert or a delete of the record. Its value's schema is nil for a tombstone.
func (c *converter) convertChange(ctx context.Context, o *output, value *descriptor.Schema) (err error) {
	op := c.decoder.Op()
	kind := changeKind{output: o.index, value: value, deletes: value == nil || op == descriptor.Delete}
	if o.filter != nil && (!o.upsert.filtersRows || !kind.deletes && op != descriptor.Truncate) {
		if err := c.requireSent(func(_ int, name string) bool { return o.filter.Reads(name) }); err != nil {
			return err
		}
		wanted, err := c.filters.Bool(o.filter, &c.input)
		if err != nil {
			return err
		}
		// A row that was changed to fall outside the filter must leave the mirror.
		if leaves := o.upsert.filtersRows && (op == descriptor.Update || op == descriptor.Read); !wanted && !leaves {
			return c.skip(filtered)
		}
		kind.deletes = kind.deletes || !wanted
	}
	switch {
	case c.outside && !kind.deletes:
		return c.skip(filtered)
	case op == descriptor.Truncate:
		return o.truncated(c)
	case value == nil && c.input.Record.Key == nil:
		return c.skip(tombstone)
	case !kind.deletes:
		// An upsert replaces the whole row, so it would overwrite such a value with nothing.
		if err := c.requireSent(func(cell int, _ string) bool {
			treatment, _ := c.shape.views[o.index].Root().Field(cell)
			return treatment != hide.Hidden
		}); err != nil {
			return err
		}
	}
	if kind.deletes || !value.HasFields(o.upsert.PrimaryKey) {
		if kind.key, err = c.decoder.DecodeKey(ctx); err != nil {
			return err
		}
	}

	s, err := c.topic.changeShape(kind, o, len(c.pipeline.outputs))
	if err != nil && value == nil && c.pipeline.config.Envelope != "" {
		return c.skip(tombstone) // the delete before it had the row
	} else if err != nil {
		return err
	}
	if r := s.routes[o.index].Load(); kind.deletes && (r == nil || !r.current()) {
		// A table that is made for a delete would take its types from the key alone.
		name, err := c.pipeline.tableFor(o, c.topic.name, "")
		exists := false
		if err == nil {
			exists, err = c.pipeline.bigQuery.Table(name).Exists(ctx, c.received)
		}
		if err != nil {
			return outputError{o, err}
		} else if !exists {
			return c.skip(tombstone)
		}
	}
	return c.addRowOf(ctx, s, o)
}

func (o *output) truncated(c *converter) error {
	cause := fmt.Errorf("the database's table was truncated (topic %s, partition %d, offset %d), and BigQuery cannot apply that in order with the other changes",
		c.topic.name, c.input.Partition, c.input.Record.Offset)
	if o.upsert.OnTruncate == "dead-letter" {
		return &fault.Error{Class: fault.BadRecord, ID: fault.TableTruncated, Cause: cause, Remedy: "the rows with an earlier change_time are gone from the database"}
	}
	return outputError{o, fault.Hold(fault.TableTruncated, cause,
		"set on_truncate: dead-letter to go on, and leave the rows with an earlier change_time out of queries; or mirror a new snapshot into a new table")}
}

// requireSent refuses a change that lacks a value which is needed.
func (c *converter) requireSent(needs func(cell int, name string) bool) error {
	for _, cell := range c.decoder.Unsent() {
		if name := c.shape.schema.Type().Fields[cell].Name; needs(cell, name) {
			return &fault.Error{
				Class: fault.BadRecord, ID: fault.Unsent, Field: name,
				Cause:  errors.New("the database did not send this value, so the row was not changed"),
				Remedy: "give the table REPLICA IDENTITY FULL and update the row again, or drop the field and keep it out of the filter",
			}
		}
	}
	return nil
}

// changeShape returns the shape of one kind of change. It has a view and a route for that output only.
func (t *topic) changeShape(kind changeKind, o *output, outputs int) (*shape, error) {
	t.mu.RLock()
	s := t.changes[kind]
	t.mu.RUnlock()
	if s != nil {
		return s, nil
	}
	keyed, err := descriptor.NewKeyed(kind.value, kind.key, o.upsert.PrimaryKey, kind.deletes)
	if err != nil {
		return nil, err
	}
	s = &shape{schema: keyed.Schema, keyed: keyed, views: make([]*hide.View, outputs), routes: make([]atomic.Pointer[route], outputs)}
	s.views[o.index] = o.rules.Compile(s.schema.Type())
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changes == nil || len(t.changes) >= maxShapes {
		t.changes = map[changeKind]*shape{}
	}
	t.changes[kind] = s
	return s, nil
}

// claim is a table's era for one topic of a name.
type claim struct {
	topicID [16]byte
	era     uint64
}

func (c *converter) appendChange(ctx context.Context, s *shape, r *route) (rows []byte, unmapped bool, err error) {
	claimed := r.claim.Load()
	if claimed == nil || claimed.topicID != c.topicID {
		claimed = &claim{topicID: c.topicID}
		t := r.Stream.Table()
		if claimed.era, err = t.Claim(ctx, c.topic.name, c.topicID); err != nil {
			return nil, false, outputError{r.output, tableError{t.Name(), err}}
		}
		r.claim.Store(claimed)
	}
	var live uint64
	if c.pipeline.window == nil {
		live = 1
	}
	return c.decoder.AppendChange(c.rows, r.plan, s.keyed, claimed.era, uint64(c.input.Record.Offset), live)
}
