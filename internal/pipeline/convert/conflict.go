package convert

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/support/backoff"
)

// judgeEvery is the least time between two looks at a destination for a schema that did not fit it.
const judgeEvery = 250 * time.Millisecond

// conflict says that a schema does not fit an output, where others may. It stays a hold for the
// commands that plan. A running pipeline makes dead letters of that schema's records instead.
type conflict struct {
	hold error
	// judgedAt is no later than when the destination was read.
	judgedAt time.Time
}

func (c *conflict) Error() string { return c.hold.Error() }
func (c *conflict) Unwrap() error { return c.hold }

// routeOrReject calls makeRoute, and turns a conflict into the record's fault if the config says so.
//
// A verdict serves every record that was fetched before it. So a run of such records costs one
// request, and yet no record is rejected by a destination that had been mended before it came.
func (o *outputBase) routeOrReject(ctx context.Context, c *Conversion, s *outputSchema, makeRoute func() (*Route, error)) (*Route, error) {
	if known := s.conflict.Load(); known != nil && known.judgedAt.Before(c.Received) {
		if err := backoff.Sleep(ctx, time.Until(known.judgedAt.Add(judgeEvery))); err != nil {
			return nil, err
		}
	}
	// Another partition may have looked meanwhile.
	if known := s.conflict.Load(); known != nil && !known.judgedAt.Before(c.Received) {
		return nil, rejection(c, known)
	}
	began := time.Now()
	route, err := makeRoute()
	found, isConflict := errors.AsType[*conflict](err)
	if !isConflict || o.OnConflict == "hold" || o.converter.options.HoldsConflicts {
		s.conflict.Store(nil)
		return route, err
	}
	found.judgedAt = began
	s.conflict.Store(found)
	return nil, rejection(c, found)
}

func rejection(c *Conversion, found *conflict) error {
	cause, remedy := fault.Explain(found.hold)
	return &fault.Error{
		Class: fault.BadRecord, ID: fault.SchemaConflict,
		Cause: fmt.Errorf("%s does not fit the output: %s", c.decoder.SchemaName(), cause), Remedy: remedy,
	}
}

// refuseStrayFounder returns a conflict if the present record would create its table, is of another subject than its
// topic's, and would not fit the table that the topic's own schema makes. Otherwise all later records would be the bad ones.
func (o *tableOutput) refuseStrayFounder(ctx context.Context, c *Conversion) error {
	if c.schema == nil || !c.decoder.FromRegistry() || o.HasManyTables() {
		return nil
	}
	name, err := o.converter.source.TableFor(o.OutputSpec, c.Topic, "")
	if err != nil {
		return err
	}
	t := o.converter.tables.Table(name)
	// A table that is known to exist is not read again.
	exists, err := t.Exists(ctx, time.Time{})
	if err == nil && !exists {
		exists, err = t.Exists(ctx, c.Received)
	}
	if err != nil {
		return &OutputError{o.OutputSpec, name.String(), err}
	}
	if exists {
		return nil
	}
	// Where the registry does not say what the topic's schema is, the record's own has to do.
	source := o.converter.source
	if isOwn, err := source.Schemas.HasVersion(ctx, c.Topic+"-value", c.schema); isOwn || err != nil {
		return nil //nolint:nilerr // see above
	}
	var latest KnownSchema
	_ = source.eachVersion(ctx, c.Topic, func(schemas []KnownSchema) bool {
		latest = schemas[0]
		return false
	})
	if latest.Schema == nil {
		return nil
	}
	if found := o.conflictBetween(latest, c.schema); found != nil {
		cause := fmt.Errorf("table %s, as %s would create it: %w", name, latest.Origin, found)
		remedy := "create the table with the columns that you want, or register the schema under the topic's subject"
		return &OutputError{o.OutputSpec, name.String(), &conflict{hold: fault.Hold(fault.SchemaConflict, cause, remedy)}}
	}
	return nil
}

// conflictBetween says why a schema would not fit the table that another creates, or returns nil.
func (o *tableOutput) conflictBetween(founder KnownSchema, other *descriptor.Schema) *layout.Conflict {
	founded, _ := o.bindSketch(founder, nil)
	if founded == nil {
		return nil
	}
	_, err := o.bindSketch(KnownSchema{Schema: other}, founded.Columns)
	found, _ := errors.AsType[*layout.Conflict](err)
	return found
}
