package consumer

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/support/budget"
)

// Memory is what any number of consumers share for their records. A consumer that has none holds nothing.
// An eighth of the budget is for queued records, an eighth for fetches, and up to five eighths for what is in flight.
//
// In flight, each topic has an account, which may grow to twice what is still
// free, so a lone topic gets two thirds. The last quarter goes out one reservation to a
// topic, cut down to an equal share, so that those that are stuck cannot stop the others.
type Memory struct {
	budget     *budget.Budget
	queueLimit int64
	// pollBytes is how much one poll should fetch.
	pollBytes int64
	// topics and partitions count those that are assigned.
	topics, partitions atomic.Int64
	door
	turns

	mu sync.Mutex
	// waiting holds the accounts with reservations that are not granted yet, longest wait first.
	waiting []*account
	// oversized adds up that of all accounts.
	oversized int
}

// memory is one consumer's part of a Memory.
type memory struct {
	*Memory
	queued, inFlight atomic.Int64
	// shrunk is signalled when its queues have.
	shrunk chan struct{}
	// ownTopics and ownPartitions are its part of Memory's counts.
	ownTopics, ownPartitions atomic.Int64
	// Memory.mu guards accounts.
	accounts map[string]*account
}

type account struct {
	owner *memory
	used  int64
	// oversized counts its open tickets whose rows may be far larger than what was reserved for them.
	oversized int
	pending   []*reservation
	movedAt   time.Time
}

// reservation asks for the memory of one batch and its rows. A topic's reservations are granted in order.
type reservation struct {
	topic string
	// bytes may be cut down when it is granted, but not below least.
	bytes, least int64
	granted      chan struct{}
}

// NewMemory charges all that it gives out to a budget.
func NewMemory(b *budget.Budget) *Memory {
	return &Memory{budget: b, queueLimit: b.Total() / 8, pollBytes: b.Total() / 32, door: newDoor(), turns: newTurns(b.Total())}
}

func (m *Memory) join() *memory {
	return &memory{Memory: m, shrunk: make(chan struct{}, 1), accounts: map[string]*account{}}
}

// flightLimit shrinks as the caches and the tapes of large records grow.
func (m *Memory) flightLimit() int64 {
	left := m.budget.ForRecords() - 2*m.queueLimit - m.budget.Held(budget.Tapes)
	return min(max(left, m.queueLimit), 5*m.queueLimit)
}

func (m *Memory) queuesFull() bool { return m.budget.Held(budget.Queues) >= m.queueLimit }

func (m *Memory) queuesShort() bool { return m.budget.Held(budget.Queues) >= m.queueLimit/2 }

// queue counts bytes that join a queue, or with a negative number leave it.
func (m *memory) queue(bytes int64) {
	m.queued.Add(bytes)
	m.budget.Charge(budget.Queues, bytes)
	if bytes < 0 {
		signal(m.room)
		signal(m.shrunk)
	}
}

// shareAmong says how many topics and partitions the consumer now has.
func (m *memory) shareAmong(topics, partitions int) {
	m.topics.Add(int64(topics) - m.ownTopics.Swap(int64(topics)))
	m.partitions.Add(int64(partitions) - m.ownPartitions.Swap(int64(partitions)))
}

func (m *memory) reserve(topic string, bytes, least int64) *reservation {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.accounts[topic]
	if a == nil {
		a = &account{owner: m, movedAt: time.Now()}
		m.accounts[topic] = a
	}
	r := &reservation{topic: topic, bytes: bytes, least: least, granted: make(chan struct{})}
	a.pending = append(a.pending, r)
	if len(a.pending) == 1 {
		m.waiting = append(m.waiting, a)
	}
	m.grant()
	return r
}

// cancel undoes a reservation, whether or not it was granted.
func (m *memory) cancel(r *reservation) {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.accounts[r.topic]
	if i := slices.Index(a.pending, r); i >= 0 {
		a.pending = slices.Delete(a.pending, i, i+1)
		m.change(r.topic, 0)
	} else {
		m.change(r.topic, -r.bytes)
	}
}

// settle replaces a granted reservation with the memory that was really used. One large row can make that more.
func (m *memory) settle(r *reservation, used int64) { m.charge(r.topic, used-r.bytes) }

// charge adds memory that is already in use to an open account.
func (m *memory) charge(topic string, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.change(topic, bytes)
}

func (m *memory) release(topic string, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accounts[topic].movedAt = time.Now()
	m.change(topic, -bytes)
}

// countOversized notes that such a ticket of an open account has begun or ended.
func (m *memory) countOversized(topic string, change int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accounts[topic].oversized += change
	m.oversized += change
}

// hasRoomForLargeRows lets a topic pile them up only while half is free, so that one which is stuck leaves room for the others'.
func (m *memory) hasRoomForLargeRows(topic string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.accounts[topic]; a != nil && a.oversized > 0 {
		return m.budget.Held(budget.InFlight) < m.flightLimit()/2
	}
	return m.oversized == 0 || !m.isOverdrawn()
}

// stuckFor returns the time since any records of the reservation's topic were delivered.
func (m *memory) stuckFor(r *reservation) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Since(m.accounts[r.topic].movedAt)
}

func (m *memory) change(topic string, bytes int64) {
	a := m.accounts[topic]
	a.add(bytes)
	m.grant()
	if a.used == 0 && len(a.pending) == 0 {
		delete(m.accounts, topic)
	}
}

func (a *account) add(bytes int64) {
	a.used += bytes
	a.owner.inFlight.Add(bytes)
	a.owner.budget.Charge(budget.InFlight, bytes)
}

func (m *Memory) grant() {
	limit := m.flightLimit()
	m.waiting = slices.DeleteFunc(m.waiting, func(a *account) bool {
		for len(a.pending) > 0 {
			r := a.pending[0]
			free := limit - m.budget.Held(budget.InFlight)
			if left := free - r.bytes; a.used+r.bytes > 2*left || left < limit/4 {
				// A topic with nothing in flight gets its share, whatever stuck topics hold. A record that is
				// larger than that is admitted too, unless others of its kind have taken everything.
				share := limit / 4 / max(m.topics.Load(), 1)
				if a.used > 0 || r.least > share && m.isOverdrawn() {
					return false
				}
				r.bytes = min(r.bytes, max(share, r.least))
			}
			a.pending = slices.Delete(a.pending, 0, 1)
			a.add(r.bytes)
			close(r.granted)
		}
		return true
	})
}

// isOverdrawn reports that large records or rows have taken all that may ever be in flight.
func (m *Memory) isOverdrawn() bool { return m.budget.Held(budget.InFlight) >= 5*m.queueLimit }

// signal wakes whoever waits on a channel of capacity one, now or next.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
