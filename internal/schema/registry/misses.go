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
	entries map[Name]*miss
	highest int
	// doubts says, by subject, since when the registry has had no witness. awaited says since when many records have waited for a schema.
	doubts  map[string]time.Time
	awaited map[Name]time.Time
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
func (m *misses) isFresh(name Name) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry := m.entries[name]
	return entry != nil && entry.waiting == nil && m.now().Sub(entry.last) < verdictLife
}

func (m *misses) found(name Name, id int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, name)
	delete(m.awaited, name)
	m.highest = max(m.highest, id)
}

// forget ends a schema's grace period without a verdict.
func (m *misses) forget(name Name) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, name)
}

// doubt notes that the registry has no witness for a schema's topic. It returns a wait for one grace period, and then the hold.
func (m *misses) doubt(name Name, hold error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if since(&m.doubts, name.Subject, m.now()) < grace {
		return errLate(name)
	}
	return hold
}

// believe ends a doubt.
func (m *misses) believe(name Name) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.doubts, name.Subject)
}

// await notes that many records wait for a schema. It returns a wait for one grace period, and then the hold.
func (m *misses) await(name Name, hold error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if since(&m.awaited, name, m.now()) < grace {
		return errLate(name)
	}
	return hold
}

// since returns how long a key has been in a map of first times, and adds it if it is new.
func since[K comparable](firsts *map[K]time.Time, key K, now time.Time) time.Duration {
	if *firsts == nil {
		*firsts = map[K]time.Time{}
	}
	if _, known := (*firsts)[key]; !known {
		(*firsts)[key] = now
	}
	return now.Sub((*firsts)[key])
}

// isPlausible reports an id that the registry may have given out, or would give out soon.
func (m *misses) isPlausible(name Name) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return name.ID > 0 && name.ID <= m.highest+nextIDs
}

func errLate(name Name) error {
	return fault.Wait(fault.Propagating, fmt.Errorf("the registry has no schema with the record's %s yet", name.kind()))
}

// judge notes that a registry which can be believed lacks a schema, and returns the error for it.
func (m *misses) judge(name Name) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.now()
	entry := m.entries[name]
	if entry == nil || entry.isForgotten(now) {
		if !m.makeRoom(now) {
			return errUnknown(name)
		}
		entry = &miss{first: now, waiting: m.allowanceFor(name, now)}
		m.entries[name] = entry
	}
	entry.last = now
	if entry.waiting != nil {
		if now.Sub(entry.first) < grace {
			return errLate(name)
		}
		entry.waiting.waste(now)
		entry.waiting = nil
	}
	return errUnknown(name)
}

func (e *miss) isForgotten(now time.Time) bool { return now.Sub(e.last) >= forgetAfter }

// allowanceFor returns nil when the schema gets no grace.
func (m *misses) allowanceFor(name Name, now time.Time) *allowance {
	r := &m.others
	if !name.IsGUID && m.highest > 0 {
		switch ahead := name.ID - m.highest; {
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
		m.entries = map[Name]*miss{}
	}
	if len(m.entries) >= maxMisses {
		maps.DeleteFunc(m.entries, func(_ Name, e *miss) bool { return e.waiting == nil || e.isForgotten(now) })
	}
	return len(m.entries) < maxMisses
}
