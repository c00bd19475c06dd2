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
}

// Tick publishes the parts that are due, and packs those that are idle.
func (p *Profiler) Tick() {
	now := p.config.Now()
	every := p.publishEvery()
	p.mu.Lock()
	for part := range p.unpublished {
		end := time.UnixMilli(part.start + part.width)
		if now.Sub(part.publishedAt) >= every || (now.After(end) && part.publishedAt.Before(end)) {
			p.post(part)
			part.publishedAt = now
		}
	}
	for part := range p.open {
		if now.Sub(part.touchedAt) >= 2*every {
			p.close(part)
		}
	}
	p.shrink()
	p.mu.Unlock()
	p.sendOutbox()
}

// PublishAll publishes every part that has changed, as before a stop.
func (p *Profiler) PublishAll() {
	p.mu.Lock()
	for part := range p.unpublished {
		p.post(part)
	}
	p.shrink()
	p.mu.Unlock()
	p.sendOutbox()
}

func (p *Profiler) post(part *part) {
	p.outbox = append(p.outbox, outgoing{p.snapshot(part), part.owner, part.failures})
	part.failures = nil
	delete(p.unpublished, part)
}

// sendOutbox describes and publishes parts without holding the lock that tallies need.
func (p *Profiler) sendOutbox() {
	p.publishing.Lock()
	defer p.publishing.Unlock()
	p.mu.Lock()
	outbox := p.outbox
	hidden := map[*topic]map[string]bool{}
	for _, o := range outbox {
		hidden[o.owner] = o.owner.hidden
	}
	p.outbox = nil
	p.mu.Unlock()

	slices.SortStableFunc(outbox, func(a, b outgoing) int { return cmp.Compare(a.start, b.start) })
	for _, o := range outbox {
		d := p.reveal(&o.packed, hidden[o.owner], true)
		o.hidden = slices.Sorted(maps.Keys(hidden[o.owner]))
		profile := d.describe(o.topic, o.start, o.start+o.width, o.newest)
		for _, s := range o.ranges {
			profile.Offsets = append(profile.Offsets, Offsets{s.partition, s.first, s.last})
		}
		p.config.Publish(Part{ID: o.id, Profile: profile, State: pack(&o.header, d), Failures: o.failures})
	}
}
