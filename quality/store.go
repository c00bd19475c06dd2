package quality

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
	"unsafe"
)

// partOverhead is what a part and its window cost besides their data.
const partOverhead = 640

// window has each process's part of a topic's records in one stretch of event time.
type window struct {
	start int64
	parts []*part
	// own is the part that this process adds to, if it has one.
	own *part
	// partial is set where parts may have been dropped for lack of memory.
	partial bool
	// busyAt is when records last grew by 1% over busyRecords. A few late records do not keep the window from settling.
	busyAt               time.Time
	records, busyRecords int64
}

type part struct {
	header
	owner *topic
	// digest is set while the part is open. state is its packed form, and is set only while it is up to date.
	digest *digest
	state  []byte

	bytes, openBytes       int64
	touchedAt, publishedAt time.Time
	// failures are those that joined the sample since the part was published.
	failures []Failure
}

func (t *topic) search(start int64) (int, bool) {
	return slices.BinarySearchFunc(t.windows, start, func(w *window, start int64) int { return cmp.Compare(w.start, start) })
}

func (t *topic) window(start int64) *window {
	at, found := t.search(start)
	if !found {
		t.windows = slices.Insert(t.windows, at, &window{start: start, partial: start <= t.forgotten})
	}
	return t.windows[at]
}

func (w *window) grow(records int64, now time.Time) {
	w.records += records
	if w.records > w.busyRecords+w.busyRecords/100 {
		w.busyRecords = w.records
		w.busyAt = now
	}
}

// take merges a tally's sheets.
func (p *Profiler) take(sheets []*sheet, arrival int64) {
	now := p.config.Now()
	p.mu.Lock()
	waiting := len(p.outbox)
	for _, s := range sheets {
		if t := s.plan.topic; s.records > 0 && (!s.byField || !t.hidesTime.Load()) {
			p.takeSheet(t, s, arrival, now)
		}
	}
	p.shrink()
	dropped := len(p.outbox) > waiting
	p.mu.Unlock()
	if dropped {
		p.sendOutbox()
	}
}

func (p *Profiler) takeSheet(t *topic, s *sheet, arrival int64, now time.Time) {
	w := t.window(s.start)
	if w.own == nil {
		p.serial++
		h := header{id: fmt.Sprintf("%s-%d", p.process, p.serial), topic: t.name, start: s.start, width: p.width, policy: int64(p.policy)}
		w.own = &part{header: h, owner: t, digest: newDigest()}
		w.parts = append(w.parts, w.own)
		if now.UnixMilli() < s.end {
			w.own.publishedAt = now
		}
	}
	own := w.own
	if own.digest == nil {
		own.digest = unpack(own.state, true)
	}
	own.digest.addSheet(s)
	for i, name := range p.config.Rules {
		t.failures[i] += s.failed[i].failed
		for _, failure := range own.digest.rule(name).add(s.failed[i].failed, s.failed[i].sample...) {
			failure.Rule = name
			if p.config.Publish != nil {
				own.failures = append(own.failures, failure)
			}
		}
	}
	if s.byField {
		own.timeField = p.config.EventTime
	}
	s.offsetRange.run = t.runs[s.offsetRange.partition]
	w.cover(s.offsetRange)
	w.grow(s.records, now)
	// An event from the future must not keep a topic fresh until then.
	own.newest = max(own.newest, min(s.newest, arrival))
	t.newest = max(t.newest, own.newest)
	own.records += s.records
	own.state = nil
	own.touchedAt = now
	p.open[own] = struct{}{}
	if p.config.Publish != nil {
		p.unpublished[own] = struct{}{}
	}
	p.updateSize(own)
}

// Absorb merges the State of a Part from any process. It ignores a repeat, an older version, and a
// part of a window of another length.
func (p *Profiler) Absorb(state []byte) error {
	h, _, err := readHeader(state)
	if err != nil || h.width != p.width {
		return err
	}
	now := p.config.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.topic(h.topic)
	if h.policy == int64(p.policy) {
		p.hide(t, h.hidden)
	}
	if h.timeField != "" && (p.mayHideMore(&h) || t.hidden[h.timeField]) {
		return nil // even its start would tell of a hidden field
	}
	w := t.window(h.start)
	at := slices.IndexFunc(w.parts, func(known *part) bool { return known.id == h.id })
	if at < 0 {
		at = len(w.parts)
		w.parts = append(w.parts, &part{owner: t})
	}
	if known := w.parts[at]; known != w.own && (h.records > known.records || known.state == nil) {
		w.grow(h.records-known.records, now)
		h.hidden = nil
		known.header = h
		known.state = slices.Clone(state)
		t.newest = max(t.newest, h.newest)
		p.updateSize(known)
		p.shrink()
	}
	return nil
}

// mayHideMore reports whether a part was made under other settings, so that it may hold fields that are now hidden.
func (p *Profiler) mayHideMore(h *header) bool {
	return p.config.Hiding != "" && h.policy != int64(p.policy)
}

// hide adds to a topic's hidden paths, and drops the windows whose event times came from one of them.
func (p *Profiler) hide(t *topic, paths []string) {
	if !slices.ContainsFunc(paths, func(path string) bool { return !t.hidden[path] }) {
		return
	}
	hidden := map[string]bool{}
	maps.Copy(hidden, t.hidden)
	for _, path := range paths {
		hidden[path] = true
	}
	t.hidden = hidden
	t.assessment = assessment{}
	t.hidesTime.Store(hidden[p.config.EventTime])
	t.windows = slices.DeleteFunc(t.windows, func(w *window) bool {
		tells := slices.ContainsFunc(w.parts, func(part *part) bool { return part.timeField != "" && hidden[part.timeField] })
		if tells {
			t.newest = 0
			p.release(w)
		}
		return tells
	})
	p.outbox = slices.DeleteFunc(p.outbox, func(o outgoing) bool { return o.topic == t.name && o.timeField != "" && hidden[o.timeField] })
}

// updateSize brings the memory totals up to date after a part has changed.
func (p *Profiler) updateSize(part *part) {
	open := int64(0)
	if part.digest != nil {
		open = part.digest.bytes()
	}
	p.charge(part, open+partOverhead+int64(cap(part.state))+
		int64(cap(part.ranges))*int64(unsafe.Sizeof(offsetRange{}))+int64(cap(part.failures))*int64(unsafe.Sizeof(Failure{})), open)
}

func (p *Profiler) charge(part *part, bytes, open int64) {
	p.bytes += bytes - part.bytes
	p.openBytes += open - part.openBytes
	part.owner.bytes += bytes - part.bytes
	part.bytes = bytes
	part.openBytes = open
}

func (p *Profiler) release(w *window) {
	for _, part := range w.parts {
		p.charge(part, 0, 0)
		delete(p.open, part)
		delete(p.unpublished, part)
	}
}

// shrink keeps open parts to half of the memory, and then drops the oldest windows of the topic that has most.
func (p *Profiler) shrink() {
	for p.openBytes > p.config.Memory/2 {
		var idlest *part
		for part := range p.open {
			if idlest == nil || part.touchedAt.Before(idlest.touchedAt) {
				idlest = part
			}
		}
		p.close(idlest)
	}
	for p.bytes > p.config.Memory {
		var largest *topic
		for _, t := range p.topics {
			if largest == nil || t.bytes > largest.bytes {
				largest = t
			}
		}
		// Spare a window that is being filled, because it would come back at once as a new part.
		at := max(slices.IndexFunc(largest.windows, func(w *window) bool { return w.own == nil || w.own.digest == nil }), 0)
		w := largest.windows[at]
		if _, changed := p.unpublished[w.own]; changed {
			p.post(w.own)
		}
		p.release(w)
		largest.windows = slices.Delete(largest.windows, at, at+1)
		largest.forgotten = max(largest.forgotten, w.start)
	}
}

// close packs a part, which makes it several times smaller. A late record opens it again.
func (p *Profiler) close(part *part) {
	p.snapshot(part)
	part.digest = nil
	delete(p.open, part)
	p.updateSize(part)
}

// packed is a part at one moment. It is immutable.
type packed struct {
	header
	state []byte
}

func (p *Profiler) snapshot(part *part) packed {
	s := packed{part.header, part.state}
	s.ranges = slices.Clone(s.ranges)
	if s.state == nil {
		s.state = pack(&s.header, part.digest)
		part.state = s.state
		p.updateSize(part)
	}
	return s
}

// reveal unpacks a part, or only its table, and strips the hidden columns down to their counts.
func (p *Profiler) reveal(part *packed, hidden map[string]bool, whole bool) *digest {
	d := unpack(part.state, whole)
	all := p.mayHideMore(&part.header)
	if all || len(hidden) > 0 {
		d.conceal(func(path string) bool { return all || hidden[path] })
	}
	return d
}
