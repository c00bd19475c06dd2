// Package checkrun runs checks once, and sends their results to the config's destinations.
package checkrun

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weir/weir/internal/monitor/check"
	"github.com/weir/weir/internal/sink/results"
)

// Run is one run of some checks.
type Run struct {
	Range check.Range
	// Patience is how long to wait for a destination. After that a check's results are only reported.
	Patience time.Duration
	// OnResults hears of all results, missed records included, and OnOutcome of each window's.
	OnResults func([]results.Result) error
	OnOutcome func(check.Outcome)
	// Judge is called after each check, and says how its outcomes have failed it, if they have.
	Judge func() error
}

// Checks runs one check after the other, and goes on after one fails.
func (r Run) Checks(ctx context.Context, checks []*check.Check, hub *results.Hub) error {
	var sending sync.WaitGroup
	defer sending.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	sending.Go(func() { hub.Send(ctx) })

	var failures []error
	for _, one := range checks {
		var undelivered error
		err := one.Once(ctx, r.Range, func(ctx context.Context, found ...results.Result) error {
			if undelivered == nil {
				undelivered = r.deliver(ctx, hub, found)
			}
			return r.OnResults(found)
		}, r.OnOutcome)
		one.Close()
		if err = errors.Join(err, r.Judge(), undelivered); err != nil {
			failures = append(failures, fmt.Errorf("check %s: %w", one.Name(), err))
		}
	}
	return errors.Join(failures...)
}

func (r Run) deliver(ctx context.Context, hub *results.Hub, found []results.Result) error {
	ctx, cancel := context.WithTimeout(ctx, r.Patience)
	defer cancel()
	err := hub.Deliver(ctx, found...)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("a destination has not taken the results in %s; the log says which, and why", r.Patience)
	}
	return err
}
