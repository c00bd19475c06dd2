package results

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/fault"
)

// Destination is a place for results. One goroutine at a time writes to it.
type Destination interface {
	// Name says what and where it is, and holds no secret.
	Name() string
	// Check says why it could not take results, as far as that shows without changing it.
	Check(ctx context.Context) error
	// Close lets go of connections.
	Close() error

	// write returns either one error for the whole call or an outcome for each item. An error of class
	// BadRecord is a permanent refusal. After any other error, the item is written again.
	write(ctx context.Context, items []*item) (each []error, err error)
	// linger is how long a published result may wait for others to fill a batch.
	linger() time.Duration
}

// refusal is the error for an item that a destination will never accept.
func refusal(it *item, why error, remedy string) error {
	return &fault.Error{Class: fault.BadRecord, ID: fault.ResultRefused, Cause: fmt.Errorf("a %s result of %q: %w", it.Kind, it.Name, why), Remedy: remedy}
}

type writeFunc func(context.Context, []*item) ([]error, error)

// writeEach returns an outcome for each item.
func writeEach(ctx context.Context, write writeFunc, items []*item) []error {
	each, err := write(ctx, items)
	if each == nil {
		return slices.Repeat([]error{err}, len(items))
	}
	return each
}

// inHalves writes each half of a batch that was refused as a whole, to find the items at fault.
func inHalves(ctx context.Context, write writeFunc, items []*item) []error {
	half := len(items) / 2
	return append(writeEach(ctx, write, items[:half]), writeEach(ctx, write, items[half:])...)
}
