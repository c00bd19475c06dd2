package credential

import (
	"context"
	"sync"
	"time"
)

const (
	// reuseFor bounds how long a token that was revoked, or that lacks a new right, stays in use.
	reuseFor = 5 * time.Minute
	// The issuer gets a rest after a failure: a short one if work waits for it, and else a long one.
	retrySoon, retryLater = time.Second, 30 * time.Second
	fetchTimeout          = 10 * time.Second
)

// Cache keeps a token for half of its life. If no new one is to be had then, the
// old one serves until it expires. The zero Cache is ready, and safe for concurrent use.
type Cache[T any] struct {
	once sync.Once
	// turn is a lock whose wait can be given up.
	turn chan struct{}

	source          string
	token           T
	expiry, renewAt time.Time
	err             error
}

// Get calls fetch when a token is due, or when source, the secret that tokens are got with, has changed.
// A token with no expiry is given a zero one.
func (c *Cache[T]) Get(ctx context.Context, source string, fetch func(context.Context) (token T, expiry time.Time, err error)) (none T, _ error) {
	c.once.Do(func() { c.turn = make(chan struct{}, 1) })
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return none, ctx.Err()
	}
	if source != c.source || !time.Now().Before(c.renewAt) {
		bounded, cancel := context.WithTimeout(ctx, fetchTimeout)
		defer cancel()
		token, expiry, err := fetch(bounded)
		if err != nil && ctx.Err() != nil {
			return none, ctx.Err() // which is no news for the next caller
		}
		c.source = source
		c.keep(token, expiry, err)
	}
	if c.err != nil {
		return none, c.err
	}
	return c.token, nil
}

func (c *Cache[T]) keep(token T, expiry time.Time, err error) {
	now := time.Now()
	switch {
	case err == nil:
		if expiry.IsZero() {
			expiry = now.Add(2 * reuseFor)
		}
		c.token = token
		c.expiry = expiry
		c.err = nil
		c.renewAt = now.Add(min(expiry.Sub(now)/2, reuseFor))
	case now.Before(c.expiry):
		c.renewAt = now.Add(min(c.expiry.Sub(now)/2, retryLater))
	default:
		c.err = err
		c.renewAt = now.Add(retrySoon)
	}
}
