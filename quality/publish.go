package quality

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Part is what one process has counted of one window.
type Part struct {
	// ID stays the same as the part grows, and no other part has it.
	ID      string
	Profile Profile
	// State is the encoded part. Pass it to Absorb in any process.
	State []byte
	// Failures have joined the window's sample since the part was last published.
	Failures []Failure
}

type outgoing struct {
	packed
	owner    *topic
	failures []Failure
	// bytes is what it is charged while it is in the outbox.
	bytes int64
}

// Tick publishes the parts that are due, packs those that are idle, and judges the windows that are whole.
func (p *Profiler) Tick() {
	now := p.config.Now()
	every := p.publishEvery()
	p.publishWhere(now, func(part *part) bool {
		end := time.UnixMilli(part.start + part.width)
		return now.Sub(part.publishedAt) >= every || (now.After(end) && part.publishedAt.Before(end))
	})
	p.mu.Lock()
	for p.open.Len() > 0 {
		idlest := p.open.Front().Value.(*part)
		if now.Sub(idlest.touchedAt) < 2*every {
			break
		}
		p.close(idlest)
	}
	p.mu.Unlock()
	p.learnAll()
	p.saveLearned(saveEvery)
	p.makeRoom()
}

// PublishAll publishes every part that has changed, as before a stop.
func (p *Profiler) PublishAll() {
	p.publishWhere(time.Time{}, func(*part) bool { return true })
	p.makeRoom()
	p.sendNext(p.takeEvicted) // which waits for a part that another goroutine is publishing
}

// publishWhere publishes the changed parts that are due, oldest first. It takes one at a
// time, so that thousands need no more memory than one. Unless now is zero, their next turn counts from it.
func (p *Profiler) publishWhere(now time.Time, isDue func(*part) bool) {
	// A part is named by its window, so that this list keeps none alive that is evicted meanwhile.
	type place struct {
		topic *topic
		start int64
	}
	var due []place
	p.mu.Lock()
	for part := range p.unpublished {
		if isDue(part) {
			due = append(due, place{part.owner, part.start})
		}
	}
	p.mu.Unlock()
	slices.SortFunc(due, func(a, b place) int { return cmp.Compare(a.start, b.start) })
	for _, next := range due {
		p.config.Pace(false)
		p.sendNext(func() (outgoing, bool) { return p.takeChanged(next.topic, next.start, now) })
	}
}

func (p *Profiler) takeChanged(t *topic, start int64, now time.Time) (o outgoing, ok bool) {
	at, found := t.search(start)
	if !found {
		return o, false
	}
	own := t.windows[at].own
	if _, changed := p.unpublished[own]; !changed {
		return o, false
	}
	if !now.IsZero() {
		own.publishedAt = now
	}
	return p.outgoing(own), true
}

// outgoing takes a part as it is now, and counts it as published.
func (p *Profiler) outgoing(part *part) outgoing {
	o := outgoing{packed: packed{header: part.header}, owner: part.owner, failures: part.failures}
	o.ranges = nil // which stay the part's
	if !p.config.FailuresOnly {
		o.packed = p.snapshot(part)
	}
	part.failures = nil
	delete(p.unpublished, part)
	return o
}

// sendOutbox publishes as many parts as wait now. Whoever evicts more sends those, so that no tally is kept here for long.
func (p *Profiler) sendOutbox() {
	p.mu.Lock()
	waiting := len(p.outbox)
	p.mu.Unlock()
	for ; waiting > 0 && p.sendNext(p.takeEvicted); waiting-- {
		p.config.Pace(true)
	}
}

func (p *Profiler) takeEvicted() (o outgoing, ok bool) {
	if len(p.outbox) == 0 {
		return o, false
	}
	o = p.outbox[0]
	p.outbox[0] = outgoing{}
	p.outbox = p.outbox[1:]
	if len(p.outbox) == 0 {
		p.outbox = nil
	}
	p.outboxBytes -= o.bytes
	return o, true
}

// sendNext publishes the part that take gives, and reports whether there was one. It holds
// the lock that tallies need while it calls take, and not while it describes the part.
func (p *Profiler) sendNext(take func() (outgoing, bool)) bool {
	p.publishing.Lock()
	defer p.publishing.Unlock()
	p.mu.Lock()
	o, ok := take()
	var hidden map[string]bool
	if ok {
		hidden = o.owner.hidden
	}
	p.unlock()
	if ok && (o.timeField == "" || !hidden[o.timeField]) {
		p.config.Publish(p.describe(&o, hidden))
	}
	return ok
}

func (p *Profiler) describe(o *outgoing, hidden map[string]bool) Part {
	part := Part{Failures: o.failures}
	end := o.start + o.width
	if p.config.FailuresOnly {
		part.Profile = Profile{Topic: o.topic, Start: time.UnixMilli(o.start).UTC(), End: time.UnixMilli(end).UTC()}
		return part
	}
	part.ID = o.id
	d := p.reveal(&o.packed, hidden, true)
	part.Profile = d.describe(o.topic, o.start, end, o.newest)
	for _, s := range o.ranges {
		part.Profile.Offsets = append(part.Profile.Offsets, Offsets{s.partition, s.first, s.last})
	}
	if !p.config.OmitState {
		o.hidden = slices.Sorted(maps.Keys(hidden))
		part.State = pack(&o.header, d)
	}
	return part
}
