// Package backoff paces retries.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	first = 100 * time.Millisecond
	// longest is short, so that weir resumes soon after a fault is mended.
	longest = 5 * time.Second
)

// Delay is the pause after so many failures in a row. Jitter keeps pods apart.
func Delay(failures int) time.Duration {
	ceiling := min(first<<min(max(failures-1, 0), 16), longest)
	return ceiling/2 + rand.N(ceiling/2)
}

// Sleep waits, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
