package table

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
)

const (
	// thinBytes is the size below which a table's requests share a connection with other tables'.
	thinBytes = 128 << 10
	// busyFor is how long a table keeps its own connections after a larger request.
	busyFor = 30 * time.Second
	// requestsPerLink makes a busy table open more connections, since each may give as little as 1 MB/s.
	requestsPerLink = 8
)

// Stream appends rows of one layout to a table's default stream. It is a worker.Destination.
type Stream struct {
	table  *Table
	layout *layout.Layout
	// line numbers a series of layouts, each of which only adds to the one before.
	line int
	// changes says that its rows are upserts and deletes, which cannot share a connection with others.
	changes bool
	// trusted says that the last Write succeeded. Only then do rows share a connection, because an error that ends one cannot be
	// traced to its table. The rows that the stream carries for older layouts do not count, or they would hide a row that keeps failing.
	trusted atomic.Bool
	// whole and preface are set in a variant of a stream, which sends only the rows with that preface. A variant
	// never shares a connection, because a shared one has a single writer for each table.
	whole   *Stream
	preface []byte

	mu       sync.Mutex
	variants map[string]*Stream
	own      []*link
	busyAt   time.Time
	// failingSince is zero after a success.
	failingSince time.Time
}

// Layout returns the layout that the stream's rows must have.
func (s *Stream) Layout() *layout.Layout { return s.layout }

// Table returns the stream's table.
func (s *Stream) Table() *Table { return s.table }

// Write appends rows. Its errors are classed, and a worker.Rejection blames rows.
func (s *Stream) Write(ctx context.Context, rows [][]byte) error {
	doubted := s.table.takeDoubted(s)
	if doubted == nil {
		err := s.table.carrier(s).write(ctx, rows, s.trusted.Load())
		s.trusted.Store(err == nil)
		return err
	}
	if doubted.write(ctx, rows, false) != nil {
		// The failure says nothing against these rows, which are sent again in their own layout.
		return fault.Wait(fault.Propagating, fmt.Errorf("append to %s: BigQuery does not take rows with its newest columns", s.table.name))
	}
	return nil
}

func (s *Stream) write(ctx context.Context, rows [][]byte, trusted bool) error {
	s = s.variantFor(rows)
	size := sizeOf(rows)
	if len(rows) == 1 && size > surelyLarge {
		return overLimit(size)
	}
	began := time.Now()
	l := s.pickLink(size, trusted)
	response, err := l.append(ctx, s, rows)
	if response.GetUpdatedSchema() != nil {
		s.table.Invalidate()
	}
	f := failure{err: err, response: response, shared: l.shared, rows: rows, size: size}
	listsRows := len(response.GetRowErrors()) > 0
	if err != nil && (!listsRows || f.inWrongMode()) {
		l.retire()
	}
	l.leave()

	if err == nil && !listsRows {
		s.succeeded(began)
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	f.since = s.failed()
	return s.explain(ctx, f)
}

func sizeOf(rows [][]byte) (size int) {
	for _, row := range rows {
		size += len(row)
	}
	return size
}

// carrier returns the stream that sends s's rows. Old rows fit newer layouts, so
// writers of different versions share the newest one that is known to work.
func (t *Table) carrier(s *Stream) *Stream {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.proven; p != nil && p.line == s.line && p.layout.Generation > s.layout.Generation {
		return p
	}
	return s
}

// takeDoubted returns, once, a newer layout than s's in which BigQuery has refused a row and taken none.
// Older rows fit it, so sending some in it shows whether the row or the layout is at fault.
func (t *Table) takeDoubted(s *Stream) *Stream {
	t.mu.Lock()
	defer t.mu.Unlock()
	doubted := t.doubted
	if doubted == nil || doubted.line != s.line || doubted.layout.Generation <= s.layout.Generation {
		return nil
	}
	t.doubted = nil
	return doubted
}

func (s *Stream) pickLink(size int, trusted bool) *link {
	s.mu.Lock()
	defer s.mu.Unlock()
	if size >= thinBytes {
		s.busyAt = time.Now()
	}
	if size > surelySmall {
		// A request that is alone on its connection knows that a "too large" error is about itself.
		l := s.table.newLink()
		l.retire()
		return l
	}
	if trusted && s.whole == nil && time.Since(s.busyAt) > busyFor {
		return s.table.client.sharedLink(s.changes)
	}
	s.own = slices.DeleteFunc(s.own, (*link).isRetired)
	for _, l := range s.own {
		if l.join(requestsPerLink) {
			return l
		}
	}
	l := s.table.newLink()
	s.own = append(s.own, l)
	return l
}

func (c *Client) sharedLink(changes bool) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	shared := &c.shared
	if changes {
		shared = &c.sharedForChanges
	}
	if *shared == nil || !(*shared).join(math.MaxInt) {
		*shared = newLink(c, true)
	}
	return *shared
}

func (s *Stream) succeeded(began time.Time) {
	s.mu.Lock()
	s.failingSince = time.Time{}
	if s.whole == nil && time.Since(s.busyAt) > busyFor {
		for _, l := range s.own {
			l.retire()
		}
		s.own = nil
	}
	s.mu.Unlock()
	s.prove(began)
}

// prove notes that BigQuery has taken rows of the stream's layout, in a request that began at a time.
func (s *Stream) prove(began time.Time) {
	t := s.table
	t.mu.Lock()
	defer t.mu.Unlock()
	t.storedAt = later(t.storedAt, began)
	if t.newest != nil && t.newest.line == s.line && (t.proven == nil || t.proven.layout.Generation < s.layout.Generation) {
		t.proven = cmp.Or(s.whole, s)
	}
}

// StoredSince makes a Stream a worker.Shared. While BigQuery has never taken the stream's
// layout, other rows prove nothing, since the layout itself may be what it refuses. The table's
// next rows are then tried in that layout.
func (s *Stream) StoredSince(since time.Time) bool {
	t := s.table
	t.mu.Lock()
	defer t.mu.Unlock()
	isProven := t.proven != nil && t.proven.line == s.line && t.proven.layout.Generation >= s.layout.Generation
	if !isProven {
		t.doubted = cmp.Or(s.whole, s)
	}
	return isProven && t.storedAt.After(since)
}

// failed returns since when the stream has been failing.
func (s *Stream) failed() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failingSince.IsZero() {
		s.failingSince = time.Now()
	}
	return s.failingSince
}
