package registry

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/weir/weir/internal/fault"
)

const (
	// grace is how long a missing schema is waited for, since a registry's replica may lag behind a registration.
	grace = 5 * time.Second
	// Once maxWasted grace periods within wastePeriod have ended without the schema, no more are given.
	maxWasted   = 3
	wastePeriod = 5 * time.Minute
	// A new registration would get an id up to nextIDs above the highest known. An id more than farIDs above is garbage.
	nextIDs = 100
	farIDs  = 1 << 20
	// verdictLife is how long an id counts as bogus without asking again. It is short, since the id may yet be registered.
	verdictLife = time.Second
	// A schema that nobody has asked for in forgetAfter is new again.
	forgetAfter = 10 * time.Minute
	maxMisses   = 4096
)

// misses decides whether a schema that the registry lacks is late or bogus.
//
// A partition waits through each grace period, so only the wasted ones are limited. Any number of new
// schemas may be late at once, while a run of garbage ids stalls it for a few periods and then flows.
type misses struct {
	now func() time.Time

	mu      sync.Mutex
	entries map[schemaKey]*miss
	highest int
	// The ids that come next have their own allowance of grace periods, so that other garbage cannot use it up.
	next, others allowance
}

type miss struct {
	first, last time.Time
	// waiting is the allowance that a wasted grace period is charged to. It is nil once the record counts as bad.
	waiting *allowance
}

// allowance holds the times at which the last grace periods were wasted, oldest first.
type allowance [maxWasted]time.Time

func (r *allowance) isSpent(now time.Time) bool { return now.Sub(r[0]) < wastePeriod }

func (r *allowance) waste(now time.Time) {
	copy(r[:], r[1:])
	r[maxWasted-1] = now
}

// isFresh reports that the registry has only just confirmed a bogus schema.
func (m *misses) isFresh(key schemaKey) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry := m.entries[key]
	return entry != nil && entry.waiting == nil && m.now().Sub(entry.last) < verdictLife
}

func (m *misses) found(key schemaKey, id int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
	m.highest = max(m.highest, id)
}

// judge notes that the registry lacks a schema, and returns the error for it.
func (m *misses) judge(key schemaKey) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.now()
	entry := m.entries[key]
	if entry == nil || entry.isForgotten(now) {
		if !m.makeRoom(now) {
			return errUnknown(key)
		}
		entry = &miss{first: now, waiting: m.allowanceFor(key, now)}
		m.entries[key] = entry
	}
	entry.last = now
	if entry.waiting != nil {
		if now.Sub(entry.first) < grace {
			return fault.Wait(fault.Propagating, fmt.Errorf("the registry has no schema with the record's %s yet", key.kind()))
		}
		entry.waiting.waste(now)
		entry.waiting = nil
	}
	return errUnknown(key)
}

func (e *miss) isForgotten(now time.Time) bool { return now.Sub(e.last) >= forgetAfter }

// allowanceFor returns nil when the schema gets no grace.
func (m *misses) allowanceFor(key schemaKey, now time.Time) *allowance {
	r := &m.others
	if !key.isGUID && m.highest > 0 {
		switch ahead := key.id - m.highest; {
		case ahead > farIDs:
			return nil
		case ahead > 0 && ahead <= nextIDs:
			r = &m.next
		}
	}
	if r.isSpent(now) {
		return nil
	}
	return r
}

// makeRoom forgets old misses, but not those in their grace period, which would start over and never end.
func (m *misses) makeRoom(now time.Time) bool {
	if m.entries == nil {
		m.entries = map[schemaKey]*miss{}
	}
	if len(m.entries) >= maxMisses {
		maps.DeleteFunc(m.entries, func(_ schemaKey, e *miss) bool { return e.waiting == nil || e.isForgotten(now) })
	}
	return len(m.entries) < maxMisses
}
