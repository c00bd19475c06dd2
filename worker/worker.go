// Package worker delivers rows to destinations, with retries and receipts. It
// knows no schema and no consumer: a row is bytes.
//
// Each destination has a lane, which merges small deliveries and cuts large ones
// into requests of about the same size. One goroutine owns the lanes and decides;
// a worker is a goroutine that lives for one request. So a lane that is backing
// off occupies none, and an idle pool costs nothing.
package worker

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// Destination stores rows. Deliveries to equal destinations share requests.
type Destination interface {
	// Write stores all of the rows and returns nil, or returns an error, after which
	// they are sent again. It is called concurrently, and must not outlast ctx.
	Write(ctx context.Context, rows [][]byte) error
}

// Ordered is a destination that stores rows in the order of their deliveries. It gets
// one request at a time, and a failed one again, unchanged, before any other.
//
// Only the search for a rejected row can let later rows pass an earlier one. If that one
// is then stored after all, it is reported as abandoned.
type Ordered interface {
	Destination
	InOrder()
}

// Shared is a destination whose rows end up in the same place as those of other destinations, as the streams of one table do.
type Shared interface {
	Destination
	// StoredSince reports whether that place has stored rows like this destination's, from a request that began after a time.
	StoredSince(time.Time) bool
}

// Sorting is a destination that takes only rows of one kind in a request. The pool keeps the rows' order,
// and cuts a request where their kind changes, so put the rows of one kind together.
type Sorting interface {
	Destination
	// Sorts reports whether the rows that were made so far may differ in kind. If not, none of them is looked at.
	Sorts() bool
	// KindOf returns the same bytes for rows that can share a request.
	KindOf(row []byte) []byte
}

// Rejection is the error of a destination that stored nothing, because of some rows.
type Rejection struct {
	// Rows gives the reason for each row at fault, by its index in the request. The
	// others are sent again. If it is empty the pool searches for them, and blames a
	// row only once it has failed alone both before and after others were stored,
	// here or by whatever shares a Shared destination's place.
	Rows  map[int]error
	Cause error
}

func (r *Rejection) Error() string {
	if len(r.Rows) > 0 {
		return fmt.Sprintf("%d rows were refused", len(r.Rows))
	}
	return r.Cause.Error()
}

func (r *Rejection) Unwrap() error { return r.Cause }

// Delivery is some rows for one destination.
type Delivery struct {
	To   Destination
	Rows [][]byte
	// Done is called once, on the pool's goroutine, when every row is accounted for.
	// It must not block, nor submit to the same pool.
	Done func(Receipt)
	// Partly, if set, is called like Done while a rejected row of an Ordered destination waits to be judged. Its
	// receipt is for the rows before that one, which are then left out of every later receipt of the delivery.
	Partly func(Receipt)
}

// Receipt accounts for each row of a delivery.
type Receipt struct {
	Stored  int
	Refused []Refusal
	// Abandoned counts the rows that were given up when the delivery's context or the
	// pool ended. They may or may not be stored.
	Abandoned int
	// Disturbed says that a write failed. The destination's client may still read the rows, so do not reuse their memory.
	Disturbed bool
}

// Refusal is a row that its destination will never take.
type Refusal struct {
	// Row is the index in the delivery.
	Row    int
	Reason error
}

// Trouble is a destination whose last write failed, and for which rows are waiting.
type Trouble struct {
	To    Destination
	Err   error
	Since time.Time
}

// Config configures a Pool. The zero value has the defaults.
type Config struct {
	// RequestBytes is the size at which requests are cut. The default is 1 MB.
	RequestBytes int
	// Linger is how long a small request waits for more rows when its destination is idle. The default is
	// 25 ms. While another request is in flight, it waits up to a second.
	Linger time.Duration
	// InFlight bounds the requests to one destination; the default is 32. The pool allows four times that.
	InFlight int
	// OnError, if set, is called for each failed write. It must not block.
	OnError func(Destination, error)
}

const longestLinger = time.Second

func (c Config) withDefaults() Config {
	c.RequestBytes = cmp.Or(max(c.RequestBytes, 0), 1_000_000)
	c.Linger = cmp.Or(max(c.Linger, 0), 25*time.Millisecond)
	c.InFlight = cmp.Or(max(c.InFlight, 0), 32)
	if c.OnError == nil {
		c.OnError = func(Destination, error) {}
	}
	return c
}
