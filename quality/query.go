package quality

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// maxPageBytes ends a page early, by the size of its packed parts.
const maxPageBytes = 1 << 20

// Query picks windows. Its zero value picks all.
type Query struct {
	// Topic may be empty for all.
	Topic string
	// A window is picked if it starts from From up to, but without, To. Either may be zero.
	From, To time.Time
	// Total merges the windows into one profile for each topic. It takes in those that were evicted, or else is Partial.
	Total bool
	// Expected gives each window the range that is expected of its measures.
	Expected bool
	// Limit is the most profiles to return, if it is not 0. Very large ones make a page shorter.
	Limit int
	// After is where the last page ended.
	After Cursor
}

// Cursor is a place among profiles, which come newest first, and then by topic.
type Cursor struct {
	Start int64
	Topic string
}

func (c Cursor) compare(other Cursor) int {
	return cmp.Or(cmp.Compare(other.Start, c.Start), cmp.Compare(c.Topic, other.Topic))
}

// view is a window at one moment. It can be read without the lock.
type view struct {
	start            int64
	parts            []packed
	partial, settled bool
	// isShort says that a killed process may have left records out.
	isShort bool
	drift   []Drift
}

// snapshot is what is needed to describe a topic's views without the lock.
type snapshot struct {
	profiler *Profiler
	topic    string
	hidden   map[string]bool
}

func (p *Profiler) newSnapshot(t *topic) *snapshot {
	return &snapshot{profiler: p, topic: t.name, hidden: t.hidden}
}

// isSettled reports whether a window is over, and the other processes have had time to publish their last parts of it.
func (p *Profiler) isSettled(w *window, now time.Time) bool {
	return now.UnixMilli() >= max(w.start+p.width, w.busyAt.UnixMilli())+p.settleMillis()
}

func (p *Profiler) settleMillis() int64 { return (p.publishEvery() + time.Second).Milliseconds() }

func (p *Profiler) view(w *window, now time.Time) *view {
	v := &view{start: w.start, partial: w.partial, settled: p.isSettled(w, now), drift: w.drift}
	for _, part := range w.parts {
		v.parts = append(v.parts, p.snapshot(part))
	}
	return v
}

// profile merges some windows, which are in order, and the sum of the evicted ones if past has it.
func (s *snapshot) profile(views []*view, past pastView) Profile {
	d := newDigest()
	var newest, overlap int64
	first := int64(math.MaxInt64)
	last := int64(math.MinInt64)
	hasPast := past.sum.state != nil
	if hasPast {
		d = s.profiler.reveal(&past.sum, s.hidden, true)
		newest = past.sum.newest
		overlap = past.overlap
		first = past.first
		last = past.last
	}
	partial := past.missing
	settled := true
	for _, v := range views {
		parts, shared := distinctParts(v.parts)
		for i := range parts {
			if part := &parts[i]; part.shape != nil {
				d.addNotes(part.shape, part.notes)
			} else {
				d.merge(s.profiler.reveal(part, s.hidden, true))
			}
			newest = max(newest, parts[i].newest)
		}
		first = min(first, v.start)
		last = max(last, v.start)
		overlap += shared
		partial = partial || v.partial && !hasPast || v.isShort
		settled = settled && v.settled
	}
	d.conceal(func(path string) bool { return s.hidden[path] }) // for the notes, which were added as they are
	profile := d.describe(s.topic, first, last+s.profiler.width, newest)
	profile.Overlap = min(overlap, d.records)
	profile.Partial = partial
	profile.Settled = settled
	return profile
}

// tableOf merges a window's columns.
func (p *Profiler) tableOf(v *view, hidden map[string]bool) *table {
	parts, _ := distinctParts(v.parts)
	columns := &p.reveal(&parts[0], hidden, false).table
	for i := range parts[1:] {
		columns.merge(&p.reveal(&parts[i+1], hidden, false).table)
	}
	return columns
}

// drift returns a window's verdict, without what it says of fields that have been hidden since.
func (s *snapshot) drift(v *view) []Drift {
	if v.partial || v.isShort {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(v.drift), func(d Drift) bool { return s.hidden[d.Column] && d.Measure != measureNames[nullRate] })
}

// entry is one profile of a page.
type entry struct {
	Cursor
	topic *topic
	// index is that of the first of the windows, among the topic's.
	index   int
	windows []*window
	views   []*view
	past    pastView
}

// Profiles returns a page of profiles, and where the next begins, or nil after the last.
func (p *Profiler) Profiles(q Query) (profiles []Profile, next *Cursor) {
	p.learnAll()
	entries, snapshots, next := p.page(q)
	profiles = make([]Profile, len(entries))
	for i, e := range entries {
		s := snapshots[e.topic]
		profiles[i] = s.profile(e.views, e.past)
		if q.Total {
			continue
		}
		profiles[i].Drift = s.drift(e.views[0])
		if q.Expected {
			columns := p.tableOf(e.views[0], s.hidden)
			p.mu.Lock()
			profiles[i].Expected = p.expected(&e.topic.learning.learned, e.Start, columns, profiles[i].Drift)
			p.mu.Unlock()
		}
	}
	return profiles, next
}

func (p *Profiler) page(q Query) (entries []entry, snapshots map[*topic]*snapshot, next *Cursor) {
	now := p.config.Now()
	p.mu.Lock()
	defer p.unlock()
	for _, t := range p.topics {
		if q.Topic == "" || q.Topic == t.name {
			entries = p.appendEntries(entries, &q, t)
		}
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool { return q.After != Cursor{} && e.compare(q.After) <= 0 })
	slices.SortFunc(entries, func(a, b entry) int { return a.compare(b.Cursor) })

	snapshots = map[*topic]*snapshot{}
	bytes := 0
	for i := range entries {
		if q.Limit > 0 && (i == q.Limit || bytes > maxPageBytes) {
			return slices.Clone(entries[:i]), snapshots, new(entries[i-1].Cursor)
		}
		e := &entries[i]
		largest := 0
		if snapshots[e.topic] == nil {
			snapshots[e.topic] = p.newSnapshot(e.topic)
		}
		short := e.topic.leftShort(e.index, e.index+len(e.windows))
		for _, w := range e.windows {
			v := p.view(w, now)
			v.isShort = short[w.start]
			e.views = append(e.views, v)
			largest = max(largest, v.parts[0].stateBytes())
		}
		bytes += largest
	}
	return entries, snapshots, nil
}

// span returns, in milliseconds, the first start that is picked and the first that is not.
func (q *Query) span() (from, to int64) {
	const roundUp = time.Millisecond - 1
	from = math.MinInt64
	to = math.MaxInt64
	if !q.From.IsZero() {
		from = q.From.Add(roundUp).UnixMilli()
	}
	if !q.To.IsZero() {
		to = q.To.Add(roundUp).UnixMilli()
	}
	return from, to
}

func (p *Profiler) appendEntries(entries []entry, q *Query, t *topic) []entry {
	earliest, end := q.span()
	from, _ := t.search(earliest)
	to, _ := t.search(end)
	if q.Total {
		total := entry{Cursor: Cursor{Topic: t.name}, topic: t, index: from, windows: t.windows[from:max(from, to)], past: p.viewOfPast(t, earliest, end)}
		if len(total.windows) == 0 && total.past.sum.state == nil {
			return entries
		}
		return append(entries, total)
	}
	for i := from; i < to; i++ {
		entries = append(entries, entry{Cursor: Cursor{t.windows[i].start, t.name}, topic: t, index: i, windows: t.windows[i : i+1]})
	}
	return entries
}
