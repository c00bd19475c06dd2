package fault

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/support/backoff"
)

// Persist calls try until it succeeds. It is for commands, which a person is waiting for: it sits
// out the delays that are part of BigQuery's ordinary working, but gives up on an outage.
func Persist(ctx context.Context, try func() error) error {
	began := time.Now()
	for failures := 1; ; failures++ {
		err := try()
		if err == nil {
			return nil
		}
		classed := Of(err)
		isOutage := classed.ID == Unavailable && failures >= 3
		if classed.Class != Passing || isOutage || time.Since(began) > time.Minute {
			return err
		}
		if ended := backoff.Sleep(ctx, backoff.Delay(failures)); ended != nil {
			return errors.Join(ended, fmt.Errorf("while waiting to try again: %w", err))
		}
	}
}
