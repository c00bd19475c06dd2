package convert

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/fault"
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
