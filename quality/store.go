package quality

import (
	"container/list"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// window has each process's part of a topic's records in one stretch of event time.
type window struct {
	start int64
	parts []*part
	// own is the part that this process adds to, if it has one.
	own *part
	// spare is an empty part, left from when the window's memory was last used.
	spare *part
	// partial is set where parts may have been dropped for lack of memory.
	partial bool
	// drift is nil unless the window has been judged.
	drift []Drift
	// busyAt is when records last grew by 1% over busyRecords. A few late records do not keep the window from settling.
	busyAt               time.Time
	records, busyRecords int64
}

type part struct {
	header
	owner *topic
	// serial gives one of this process's parts its id, when that is first needed.
	serial int
	// shape is set while the part is only notes.
	shape *shape
	notes []byte
	// digest is set while the part is open. state is its packed form, and is set only while it is up to date.
	digest *digest
	state  []byte
	// listed is its place among the open parts.
	listed *list.Element

	bytes, openBytes       int64
	touchedAt, publishedAt time.Time
	// failures are those that joined the sample since the part was published.
	failures []Failure
}

func (t *topic) window(start int64) *window {
	at, found := t.search(start)
	if !found {
		w := spareWindows.Get().(*window)
		w.start = start
		w.partial = start <= t.past.last
		t.insert(at, w)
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
	for _, s := range sheets {
		if t := s.plan.topic; s.records > 0 && (!s.byField || !t.hidesTime.Load()) {
			p.takeSheet(t, s, arrival, now)
		}
	}
	for _, s := range sheets {
		r := s.plan.topic.reading(s.offsetRange.partition)
		r.next = max(r.next, s.offsetRange.last+1)
	}
	p.mu.Unlock()
	p.makeRoom()
}

func (p *Profiler) takeSheet(t *topic, s *sheet, arrival int64, now time.Time) {
	w := t.window(s.start)
	if w.own == nil {
		p.addOwnPart(t, w)
		if now.UnixMilli() < s.end {
			w.own.publishedAt = now
		}
	}
	own := w.own
	if !p.note(own, s) {
		p.addToDigest(own, s)
	}
	if s.byField {
		own.timeField = p.config.EventTime
	}
	r := t.reading(s.offsetRange.partition)
	if w.partial && s.offsetRange.first < r.next {
		t.past.overlap += s.records
	}
	r.reach(w.start, now)
	s.offsetRange.run = r.run
	w.cover(s.offsetRange)
	w.grow(s.records, now)
	// An event from the future must not keep a topic fresh until then.
	own.newest = max(own.newest, min(s.newest, arrival))
	t.newest = max(t.newest, own.newest)
	own.records += s.records
	own.touchedAt = now
	if p.config.Publish != nil && (!p.config.FailuresOnly || len(own.failures) > 0) {
		p.unpublished[own] = struct{}{}
	}
	p.updateSize(own)
}

func (p *Profiler) addOwnPart(t *topic, w *window) {
	own := w.spare
	if own == nil {
		own = new(part)
	}
	p.serial++
	own.serial = p.serial
	own.owner = t
	own.topic = t.name
	own.start = w.start
	own.width = p.width
	own.policy = int64(p.policy)
	w.own = own
	w.spare = nil
	w.parts = append(w.parts, own)
}

// addToDigest opens a part if need be, and adds a sheet.
func (p *Profiler) addToDigest(own *part, s *sheet) {
	if own.digest == nil {
		closed := packed{state: own.state, shape: own.shape, notes: own.notes}
		own.digest = closed.unpack(true)
		own.listed = p.open.PushBack(own)
		p.dropNotes(own)
	}
	p.open.MoveToBack(own.listed)
	own.state = nil
	own.digest.addFigures(s.plan.shape, &s.figures)
	for i, count := range s.failed {
		var name string
		if rules := p.config.Rules; i < len(rules) {
			name = rules[i]
			own.owner.failures[i] += count.failed
		} else {
			name = own.owner.countConstraint(s.broken[i-len(rules)], count.failed)
		}
		for _, failure := range own.digest.rule(name).add(count.failed, count.sample...) {
			failure.Rule = name
			if p.config.Publish != nil {
				own.failures = append(own.failures, failure)
			}
		}
	}
}

// Absorb merges the State of a Part from any process. It ignores a repeat, an older version, the
// profiler's own parts, and a part of a window of another length.
func (p *Profiler) Absorb(state []byte) error {
	h, _, err := readHeader(state)
	if err != nil || h.width != p.width || strings.HasPrefix(h.id, p.process) {
		return err
	}
	p.absorb(h, state)
	// Publish may be the caller, so what is evicted here waits in its outbox for the next Tick.
	p.config.Pool.shrink()
	return nil
}

func (p *Profiler) absorb(h header, state []byte) {
	now := p.config.Now()
	p.mu.Lock()
	defer p.unlock()
	t := p.topic(h.topic)
	if h.policy == int64(p.policy) {
		p.hide(t, h.hidden)
	}
	if h.timeField != "" && (p.mayHideMore(&h) || t.hidden[h.timeField]) {
		return // even its start would tell of a hidden field
	}
	if h.start <= t.past.last {
		p.losePast(t) // which may have counted the same records
	}
	if p.config.Pool.isBackedUp() {
		p.leaveOut(t, h.start)
		return
	}
	w := t.window(h.start)
	w.spare = nil // which nothing would be charged for
	at := slices.IndexFunc(w.parts, func(known *part) bool { return known.id == h.id })
	if at < 0 {
		at = len(w.parts)
		w.parts = append(w.parts, &part{owner: t})
	}
	if known := w.parts[at]; h.records > known.records || known.state == nil {
		w.grow(h.records-known.records, now)
		for _, s := range h.ranges {
			t.reading(s.partition).reach(w.start, now)
		}
		h.hidden = nil
		known.header = h
		known.state = slices.Clone(state)
		t.newest = max(t.newest, h.newest)
		p.updateSize(known)
		p.shrinkTo(p.config.Memory)
	}
}

// leaveOut notes that there was no room for a part of a window.
func (p *Profiler) leaveOut(t *topic, start int64) {
	at, found := t.search(start)
	if found {
		t.windows[at].partial = true
	}
	t.past.forget(start)
	t.learning.unknownUntil = max(t.learning.unknownUntil, start+p.width)
	p.losePast(t)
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
	t.delay = settledDelay{}
	hidTime := t.hidesTime.Swap(hidden[p.config.EventTime])
	if hidden[p.config.EventTime] && !hidTime {
		t.learning.learned = learned{}
		t.learning.evicted = nil
	}
	t.learning.forget(func(m *tracked) bool { return m.tellsValues() && hidden[m.column] })
	p.chargeLearning(t)
	t.windows = slices.DeleteFunc(t.windows, func(w *window) bool {
		tells := slices.ContainsFunc(w.parts, func(part *part) bool { return part.timeField != "" && hidden[part.timeField] })
		if tells {
			t.newest = 0
			p.release(w)
		}
		return tells
	})
	if t.past.timeField != "" && hidden[t.past.timeField] {
		t.newest = 0
		p.losePast(t)
	}
}

// packed is a part at one moment. It is immutable.
type packed struct {
	header
	// It has either a state, or notes and their shape.
	state, notes []byte
	shape        *shape
}

func (p *Profiler) snapshot(part *part) packed {
	if part.serial > 0 && part.id == "" {
		part.id = p.process + strconv.Itoa(part.serial)
	}
	if part.digest != nil && part.state == nil {
		part.state = pack(&part.header, part.digest)
		p.updateSize(part)
	}
	s := packed{header: part.header, state: part.state, notes: part.notes, shape: part.shape}
	s.ranges = slices.Clone(s.ranges)
	return s
}

// unpack returns the part's digest. Unless whole is set, that may have only its table.
func (s *packed) unpack(whole bool) *digest {
	if s.state != nil {
		return unpack(s.state, whole)
	}
	d := newDigest()
	if s.shape != nil {
		d.addNotes(s.shape, s.notes)
	}
	return d
}

// stateBytes is about the size of the part's state, whether it has one or not.
func (s *packed) stateBytes() int {
	const columnBytes = 55
	if s.shape != nil {
		return len(s.notes) + columnBytes*len(s.shape.columns)
	}
	return len(s.state)
}

// reveal unpacks a part, or only its table, and strips the hidden columns down to their counts.
func (p *Profiler) reveal(part *packed, hidden map[string]bool, whole bool) *digest {
	d := part.unpack(whole)
	all := p.mayHideMore(&part.header)
	if all || len(hidden) > 0 {
		d.conceal(func(path string) bool { return all || hidden[path] })
	}
	return d
}
