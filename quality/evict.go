package quality

import (
	"slices"
	"sync"
	"unsafe"
)

const (
	// partOverhead is what a part and its window cost besides their data.
	partOverhead = int64(unsafe.Sizeof(part{})+unsafe.Sizeof(window{})) + 80
	// maxSpared is how many of the oldest windows eviction passes over because they are being filled.
	maxSpared = 64
)

// updateSize brings the memory totals up to date after a part has changed.
func (p *Profiler) updateSize(part *part) {
	open := int64(0)
	if part.digest != nil {
		open = part.digest.bytes()
	}
	p.charge(part, open+part.closedBytes(), open)
}

func (part *part) closedBytes() int64 {
	return partOverhead + int64(cap(part.state)+cap(part.notes)) +
		int64(cap(part.ranges))*int64(unsafe.Sizeof(offsetRange{})) + int64(cap(part.failures))*int64(unsafe.Sizeof(Failure{}))
}

func (p *Profiler) charge(part *part, bytes, open int64) {
	p.chargeTopic(part.owner, bytes-part.bytes)
	p.openBytes += open - part.openBytes
	part.bytes = bytes
	part.openBytes = open
}

func (p *Profiler) chargeTopic(t *topic, bytes int64) {
	p.bytes += bytes
	p.bySize.update(t.size, t.size.bytes+bytes)
}

// release gives back the memory of a window that is being removed.
func (p *Profiler) release(w *window) {
	for _, part := range w.parts {
		p.charge(part, 0, 0)
	}
	if cap(w.drift) > 0 {
		p.setDrift(w.parts[0].owner, w, nil)
	}
	if own := w.own; own != nil {
		p.dropNotes(own)
		p.unlist(own)
		delete(p.unpublished, own)
	}
}

// makeRoom evicts what is over the profiler's cap or its pool's share, and publishes that. The caller must hold no lock.
func (p *Profiler) makeRoom() {
	p.mu.Lock()
	p.shrinkTo(p.config.Memory)
	mustSend := len(p.outbox) > 0
	p.unlock()
	if mustSend {
		p.sendOutbox()
	}
	for _, sender := range p.config.Pool.shrink() {
		sender.sendOutbox()
	}
}

// shrinkTo keeps open parts to half of a limit, and then evicts from the topic that has most.
func (p *Profiler) shrinkTo(limit int64) {
	limit = max(limit, 0)
	for p.openBytes > limit/2 {
		p.close(p.open.Front().Value.(*part))
	}
	for p.bytes > limit {
		t := p.bySize.largest()
		switch {
		case t.learning.charged > t.size.bytes/3*2:
			p.shedLearning(t)
		case len(t.windows) == 0 || t.past.bytes > (t.size.bytes-t.learning.charged)/2:
			// The sum of the past is worth less than the recent windows.
			p.losePast(t)
		default:
			p.evictOldest(t)
		}
	}
}

func (p *Profiler) evictOldest(t *topic) {
	// Spare a window that is being filled, because it would come back at once as a new part.
	oldest := t.windows[:min(len(t.windows), maxSpared)]
	at := max(slices.IndexFunc(oldest, func(w *window) bool { return w.own == nil || w.own.digest == nil }), 0)
	w := t.windows[at]
	if _, changed := p.unpublished[w.own]; changed {
		o := p.outgoing(w.own)
		o.bytes = w.own.closedBytes()
		p.outbox = append(p.outbox, o)
		p.outboxBytes += o.bytes
	}
	p.addToPast(t, w)
	p.learnFromEvicted(t, w)
	var notes []byte
	if w.own != nil && w.own.id == "" { // or else a snapshot may still read them
		notes = w.own.notes
	}
	p.release(w)
	t.remove(at)
	w.recycle(notes)
}

// spareWindows let a backlog of thin windows, each of which evicts another, pass without allocating.
var spareWindows = sync.Pool{New: func() any { return new(window) }}

// recycle offers an evicted window's memory, and some for notes, to the next window. It is only for a small one.
func (w *window) recycle(notes []byte) {
	const maxSpareNotes = 256
	own := w.own
	if own == nil || len(w.parts) > 1 || cap(own.ranges) > 1 {
		return
	}
	if cap(notes) > maxSpareNotes {
		notes = nil
	}
	*own = part{header: header{ranges: own.ranges[:0]}, notes: notes[:0]}
	*w = window{parts: w.parts[:0], spare: own}
	spareWindows.Put(w)
}

// close packs a part, which makes it several times smaller. A late record opens it again.
func (p *Profiler) close(part *part) {
	p.snapshot(part)
	part.digest = nil
	p.unlist(part)
	p.updateSize(part)
}

func (p *Profiler) unlist(part *part) {
	if part.listed != nil {
		p.open.Remove(part.listed)
		part.listed = nil
	}
}
