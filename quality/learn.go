package quality

import (
	"maps"
	"slices"
	"time"
	"unsafe"
)

// This file decides when a window is judged. That happens once, in order of time, and as soon as the window is whole.

const (
	// maxGap bounds how many empty or evicted windows are learned before one that has records.
	maxGap = 1 << 16
	// learnBatch is how many windows are judged before tallies get a turn at the lock.
	learnBatch = 64
	// The counts of evicted windows are kept in chunks of this many.
	chunkWindows = 256
)

// learning is a topic's progress in learning.
type learning struct {
	learned
	// evicted has the record counts of windows that were evicted before they were judged, by chunk.
	// A backlog's partitions are read at different points, so a count is not whole until a later window is.
	evicted map[int64]*[chunkWindows]uint32
	// unknownUntil is the end of the last window whose count was lost.
	unknownUntil int64
	// isRestored is set from when learned is restored to the next window, since nothing is known of the time between.
	isRestored bool
	// assignedAt is when the first partition was assigned, and isReassigned says that some have come or gone since.
	assignedAt   time.Time
	isReassigned bool
	// partitions are those that learned is of, unless results are shared.
	partitions []int32
	// savedAt is when learned was last published, and savedNext is what its nextVolume was then.
	savedAt   time.Time
	savedNext int64
	charged   int64
}

func (p *Profiler) chargeLearning(t *topic) {
	l := &t.learning
	bytes := l.bytes + int64(len(l.evicted))*(4*chunkWindows+32)
	if bytes != l.charged {
		p.chargeTopic(t, bytes-l.charged)
		l.charged = bytes
	}
}

// shedLearning gives up some of the memory that learning takes.
func (p *Profiler) shedLearning(t *topic) {
	l := &t.learning
	if l.charged > 2*l.bytes {
		p.dropOldestCounts(l)
	} else {
		l.shed()
	}
	p.chargeLearning(t)
}

func (p *Profiler) dropOldestCounts(l *learning) {
	oldest := slices.Min(slices.Collect(maps.Keys(l.evicted)))
	delete(l.evicted, oldest)
	l.unknownUntil = max(l.unknownUntil, (oldest+1)*chunkWindows*p.width)
}

// checkHistory notes whether all that other processes have published has been absorbed. The caller must hold no lock.
func (p *Profiler) checkHistory() {
	p.hasHistory.Store(p.config.CaughtUp == nil || p.config.CaughtUp())
}

// learnFromEvicted keeps what drift needs of a window that is evicted before its turn.
func (p *Profiler) learnFromEvicted(t *topic, w *window) {
	l := &t.learning
	if w.start < l.nextVolume {
		return
	}
	records := w.records
	learnsColumns := w.start >= l.nextColumns && records >= minPlaces
	if learnsColumns || len(w.parts) > 1 {
		columns := p.tableOf(p.view(w, time.Time{}), t.hidden)
		records = columns.records
		if learnsColumns {
			p.observeColumns(&l.learned, w.start, columns)
		}
	}
	index := w.start / p.width
	if w.start >= l.unknownUntil {
		if l.evicted == nil {
			l.evicted = map[int64]*[chunkWindows]uint32{}
		}
		if l.evicted[index/chunkWindows] == nil {
			l.evicted[index/chunkWindows] = new([chunkWindows]uint32)
		}
		l.evicted[index/chunkWindows][index%chunkWindows] += uint32(records)
	}
	if len(l.evicted) > maxGap/chunkWindows {
		p.dropOldestCounts(l)
	}
	p.chargeLearning(t)
}

func (l *learning) evictedRecords(index int64) int64 {
	if chunk := l.evicted[index/chunkWindows]; chunk != nil {
		return int64(chunk[index%chunkWindows])
	}
	return 0
}

// learnAll judges the windows that have become whole. The caller must hold no lock.
func (p *Profiler) learnAll() {
	p.checkHistory()
	if !p.hasHistory.Load() {
		return
	}
	now := p.config.Now()
	for _, t := range p.sortedTopics() {
		for more := true; more; {
			p.mu.Lock()
			more = p.learn(t, now)
			p.chargeLearning(t)
			p.shrinkTo(p.config.Memory)
			p.unlock()
			p.config.Pool.shrink()
		}
	}
}

// learn judges a batch of a topic's windows, and reports whether there may be more.
func (p *Profiler) learn(t *topic, now time.Time) (more bool) {
	l := &t.learning
	if l.isReassigned {
		p.followAssignment(t)
	}
	from, _ := t.search(l.nextVolume)
	to := from
	for to < min(from+learnBatch, len(t.windows)) && p.isSettled(t.windows[to], now) && !p.isAwaited(t, t.windows[to].start, now) {
		to++
	}
	short := t.leftShort(from, to)
	for _, w := range t.windows[from:to] {
		p.learnGap(l, w.start)
		l.nextVolume = w.start + p.width
		if short[w.start] || w.partial && w.start < l.unknownUntil {
			continue
		}
		columns := p.tableOf(p.view(w, now), t.hidden)
		p.observeVolume(l, w.start, columns.records+l.evictedRecords(w.start/p.width))
		if w.start >= l.nextColumns {
			p.observeColumns(&l.learned, w.start, columns)
			if !w.partial {
				p.setDrift(t, w, p.drift(&l.learned))
			}
		}
	}
	maps.DeleteFunc(l.evicted, func(chunk int64, _ *[chunkWindows]uint32) bool { return (chunk+1)*chunkWindows*p.width <= l.nextVolume })
	return to-from == learnBatch
}

func (p *Profiler) observeVolume(l *learning, start, records int64) {
	if l.first == 0 {
		l.first = start
	}
	p.observe(&l.learned, start, volumeSample(records))
}

// learnGap learns the volume of the windows before end that are not kept, because they were empty or were evicted.
func (p *Profiler) learnGap(l *learning, end int64) {
	if l.nextVolume == end || len(l.evicted) == 0 && (l.first == 0 || l.isRestored) {
		l.isRestored = false
		return
	}
	start := max(l.nextVolume, l.unknownUntil, end-maxGap*p.width)
	for ; start < end; start += p.width {
		records := l.evictedRecords(start / p.width)
		if records > 0 || l.first != 0 && !l.isRestored {
			l.isRestored = false
			p.observeVolume(l, start, records)
		}
	}
	l.isRestored = false
}

func (p *Profiler) setDrift(t *topic, w *window, drift []Drift) {
	p.chargeTopic(t, int64(cap(drift)-cap(w.drift))*int64(unsafe.Sizeof(Drift{})))
	w.drift = drift
}

// isAwaited reports whether some partition is behind the others, and may still add to the window at start.
// One that has not moved on for long is not waited for. The wait outlasts the time that Kafka takes to replace a killed pod.
func (p *Profiler) isAwaited(t *topic, start int64, now time.Time) bool {
	newest := t.windows[len(t.windows)-1].start
	for _, r := range t.partitions {
		if r.reached <= start && r.reached < newest && now.Sub(r.movedAt) < 9*p.publishEvery() {
			return true
		}
	}
	return false
}

// reassign notes that a partition has come or gone. Those that come together at the start are one assignment.
func (p *Profiler) reassign(t *topic, r *reading, isOwned bool) {
	l := &t.learning
	now := p.config.Now()
	if l.assignedAt.IsZero() {
		l.assignedAt = now
	}
	isFirst := isOwned && l.nextVolume == 0 && !l.isReassigned && now.Sub(l.assignedAt).Milliseconds() < p.settleMillis()
	r.isOwned = isOwned
	if isFirst {
		l.partitions = t.owned()
	} else if p.config.CaughtUp == nil {
		l.isReassigned = true
	}
}

func (t *topic) owned() (partitions []int32) {
	for partition, r := range t.partitions {
		if r.isOwned {
			partitions = append(partitions, partition)
		}
	}
	slices.Sort(partitions)
	return partitions
}

// followAssignment is for a process that sees only its own partitions. It passes over the windows that a rebalance
// has cut through. If it has other partitions than before, what it has learned says nothing of them.
func (p *Profiler) followAssignment(t *topic) {
	l := &t.learning
	l.isReassigned = false
	if owned := t.owned(); !slices.Equal(owned, l.partitions) {
		l.partitions = owned
		l.learned = learned{limit: l.limit}
	}
	if len(t.windows) > 0 {
		// The window after the newest may have begun while a partition was with nobody.
		l.nextVolume = max(l.nextVolume, t.windows[len(t.windows)-1].start+2*p.width)
		l.nextColumns = l.nextVolume
	}
	l.evicted = nil
	l.isRestored = true
}
