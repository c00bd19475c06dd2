package consumer

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/support/budget"
)

// This file holds Kafka's answers back until there is memory for them. A broker always sends a whole batch,
// whatever the fetch asked for, and each client reads its answer at once. With many clients, only the
// connection itself can bound that: an answer begins with its size, and the rest can wait in the socket.

// door admits answers in the order of their arrival.
type door struct {
	// first is held by the one that has waited longest, and room wakes it.
	first, room chan struct{}
	waiters     *atomic.Int64
	// shutAt is when the queues alone were found to have taken all the room, or zero. The holder of first guards it.
	shutAt time.Time
}

func newDoor() door {
	return door{first: make(chan struct{}, 1), room: make(chan struct{}, 1), waiters: new(atomic.Int64)}
}

// admit waits until bytes can be charged as fetched. However many they are, they are admitted alone.
func (m *memory) admit(ctx context.Context, bytes int64) error {
	// A consumer that has helped to fill the queues waits apart, so that it never stands in the way of one that has not.
	for m.queuesFull() && m.queued.Load() > m.queueLimit/64 {
		select {
		case <-m.shrunk:
		case <-time.After(steerEvery):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	m.waiters.Add(1)
	defer m.waiters.Add(-1)
	select {
	case m.first <- struct{}{}:
		defer func() { <-m.first }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for !m.hasRoomFor(bytes) {
		select {
		case <-m.room:
		case <-time.After(stuckAfter):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	m.budget.Charge(budget.Fetches, bytes)
	return nil
}

func (m *Memory) hasRoomFor(answer int64) bool {
	fetched := m.budget.Held(budget.Fetches)
	free := 2*m.queueLimit - m.budget.Held(budget.Queues)
	if free > 0 {
		m.shutAt = time.Time{}
		return fetched == 0 || fetched+answer <= free
	}
	if m.shutAt.IsZero() {
		m.shutAt = time.Now()
	}
	// Stuck partitions have given their queues back by then. What is left is records that Kafka
	// may no longer have, which can stay for good, and must not stop the other consumers.
	return fetched == 0 && time.Since(m.shutAt) > 2*stuckAfter
}

// unfetch gives back what was admitted.
func (m *Memory) unfetch(bytes int64) {
	if bytes != 0 {
		m.budget.Charge(budget.Fetches, -bytes)
		signal(m.room)
	}
}

// isCrowded reports that a partition may be getting no records for lack of memory.
func (m *Memory) isCrowded() bool { return m.queuesFull() || m.waiters.Load() > 0 }

// gatedConn is a connection to a broker whose answers to fetches go through the door.
type gatedConn struct {
	net.Conn
	throttle *throttle
	// fetches is set by the first fetch. The client keeps such a connection for fetches alone.
	fetches atomic.Bool
	// unread counts the present answer's bytes that were not read yet, and admitted is its charge.
	unread   int
	admitted atomic.Int64

	mu       sync.Mutex
	deadline time.Time
	closed   bool
	// interrupt is set during a wait, and ends it.
	interrupt context.CancelFunc
}

// Write takes one whole request, which has its kind after its size.
func (c *gatedConn) Write(request []byte) (int, error) {
	if len(request) >= 6 && int16(binary.BigEndian.Uint16(request[4:])) == kmsg.Fetch.Int16() {
		c.fetches.Store(true)
	}
	return c.Conn.Write(request)
}

func (c *gatedConn) Read(into []byte) (int, error) {
	const sizeBytes = 4
	switch {
	case !c.fetches.Load():
		return c.Conn.Read(into)
	case c.unread > 0:
		n, err := c.Conn.Read(into[:min(len(into), c.unread)])
		c.unread -= n
		if c.unread == 0 || err != nil {
			c.throttle.arrived(c.admitted.Swap(0))
		}
		return n, err
	case len(into) < sizeBytes:
		return 0, io.ErrShortBuffer
	}
	if n, err := io.ReadFull(c.Conn, into[:sizeBytes]); err != nil {
		return n, err
	}
	c.unread = int(binary.BigEndian.Uint32(into))
	if err := c.await(c.throttle.costOf(c.unread)); err != nil {
		return 0, err
	}
	return sizeBytes, nil
}

// await stops the clock of the read's deadline while it waits, since the broker is not at fault.
func (c *gatedConn) await(bytes int64) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	began := time.Now()
	c.mu.Lock()
	c.interrupt = cancel
	isOver := c.closed || c.isPastDeadline(began)
	c.mu.Unlock()
	if isOver || c.throttle.memory.admit(ctx, bytes) != nil {
		return os.ErrDeadlineExceeded
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.interrupt = nil
	if ctx.Err() != nil {
		c.throttle.memory.unfetch(bytes)
		return os.ErrDeadlineExceeded
	}
	c.admitted.Store(bytes)
	if c.deadline.IsZero() {
		return nil
	}
	return c.Conn.SetReadDeadline(c.deadline.Add(time.Since(began)))
}

func (c *gatedConn) isPastDeadline(now time.Time) bool {
	return !c.deadline.IsZero() && !now.Before(c.deadline)
}

// SetReadDeadline is also how the client gives up a read, with a time that has come.
func (c *gatedConn) SetReadDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = deadline
	if c.interrupt != nil && c.isPastDeadline(time.Now()) {
		c.interrupt()
	}
	return c.Conn.SetReadDeadline(deadline)
}

func (c *gatedConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if c.interrupt != nil {
		c.interrupt()
	}
	c.throttle.memory.unfetch(c.admitted.Swap(0))
	return c.Conn.Close()
}
