package consumer

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// memory is a consumer's budget. An eighth is for queued records, five eighths for
// what is in flight, and the rest for the fetches that the Kafka client holds.
//
// In flight, each topic has an account, which may grow to twice what is still
// free, so a lone topic gets two thirds. The last quarter goes out one reservation to a
// topic, cut down to an equal share, so that those that are stuck cannot stop the others.
type memory struct {
	queueLimit, flightLimit int64
	// pollBytes is how much one poll should fetch.
	pollBytes int64

	queued atomic.Int64
	// room wakes the poll loop when the queues have shrunk.
	room chan struct{}

	mu       sync.Mutex
	inFlight int64
	// topics is the number of topics that share the last quarter.
	topics   int64
	accounts map[string]*account
	// waiting holds the accounts with reservations that are not granted yet, longest wait first.
	waiting []*account
}

type account struct {
	used    int64
	pending []*reservation
	movedAt time.Time
}

// reservation asks for the memory of one batch and its rows. A topic's reservations are granted in order.
type reservation struct {
	topic string
	// bytes may be cut down when it is granted, but not below least.
	bytes, least int64
	granted      chan struct{}
}

func newMemory(total int64) *memory {
	return &memory{
		queueLimit: total / 8, flightLimit: total * 5 / 8, pollBytes: total / 32,
		room: make(chan struct{}, 1), topics: 1, accounts: map[string]*account{},
	}
}

func (m *memory) used() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.inFlight + m.queued.Load()
}

func (m *memory) queuesFull() bool { return m.queued.Load() >= m.queueLimit }

func (m *memory) queuesShort() bool { return m.queued.Load() >= m.queueLimit/2 }

func (m *memory) dequeue(bytes int64) {
	if m.queued.Add(-bytes) < m.queueLimit {
		signal(m.room)
	}
}

func (m *memory) shareAmong(topics int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.topics = int64(max(topics, 1))
}

func (m *memory) reserve(topic string, bytes, least int64) *reservation {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.accounts[topic]
	if a == nil {
		a = &account{movedAt: time.Now()}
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
func (m *memory) settle(r *reservation, used int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.change(r.topic, used-r.bytes)
}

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

// stuckFor returns the time since any records of the reservation's topic were delivered.
func (m *memory) stuckFor(r *reservation) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Since(m.accounts[r.topic].movedAt)
}

func (m *memory) change(topic string, bytes int64) {
	a := m.accounts[topic]
	a.used += bytes
	m.inFlight += bytes
	m.grant()
	if a.used == 0 && len(a.pending) == 0 {
		delete(m.accounts, topic)
	}
}

func (m *memory) grant() {
	m.waiting = slices.DeleteFunc(m.waiting, func(a *account) bool {
		for len(a.pending) > 0 {
			r := a.pending[0]
			free := m.flightLimit - m.inFlight
			if left := free - r.bytes; a.used+r.bytes > 2*left || left < m.flightLimit/4 {
				if a.used > 0 || free <= 0 {
					return false
				}
				// However large a record is, it is admitted when its topic has nothing else in flight.
				share := min(m.flightLimit/4/m.topics, free/2)
				r.bytes = min(r.bytes, max(share, r.least))
			}
			a.pending = slices.Delete(a.pending, 0, 1)
			a.used += r.bytes
			m.inFlight += r.bytes
			close(r.granted)
		}
		return true
	})
}

// signal wakes whoever waits on a channel of capacity one, now or next.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
