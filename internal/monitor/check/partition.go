package check

import (
	"slices"
	"time"
)

// blockRecords is the size of the blocks whose median time moves the watermark while a backlog remains. Without the
// median, one record with a wrong clock could close windows whose records weir has not read yet.
const blockRecords = 63

// partition is one log, and how far in event time it has been read. It does no I/O and reads no clock.
type partition struct {
	topic          *topic
	number, leader int32
	// next is the offset to read. end is the log's end, as a broker last reported it.
	next, end int64
	// stop is where a single run ends.
	stop int64
	// counted is the offset up to which an earlier owner, or a result, has counted the records.
	counted int64
	// resumed says that next comes from a commit, and that no fetch has yet confirmed that the log holds it.
	resumed bool

	// passed is the event time that the records have reached, and never falls. idleTo is the time
	// that an idle partition is taken to have reached, going by the clock.
	passed, idleTo int64
	last           int64
	block          []int64
	heardAt        time.Time
	// awaited is the oldest reported end of the log that reading has not reached. awaitedAt is when weir asked for it.
	awaited   int64
	awaitedAt time.Time

	// marks gets an entry whenever a record affects a later window than any before it: that window, and the record's offset.
	marks []mark
	// gap is set from when records are lost until a later record shows how far in time the loss reached.
	gap gap
}

type mark struct{ window, offset int64 }

type gap uint8

const (
	noGap gap = iota
	// trimmed is a log that began above zero when the check first saw it.
	trimmed
	// overtaken is a log whose records were deleted while the check needed them.
	overtaken
)

func newPartition(t *topic, number int32, now time.Time) *partition {
	return &partition{topic: t, number: number, next: -1, stop: forever, passed: never, idleTo: never, last: never, heardAt: now}
}

// watermark is the event time that the partition has been read past.
func (p *partition) watermark() int64 { return max(p.passed, p.idleTo) }

// observe moves the watermark on with a record's event time.
func (p *partition) observe(at int64, now time.Time) {
	p.last = at
	p.wake(now)
	p.block = append(p.block, at)
	if len(p.block) == blockRecords {
		slices.Sort(p.block)
		p.passed = max(p.passed, min(p.block[blockRecords/2], now.UnixMilli()))
		p.block = p.block[:0]
	}
}

func (p *partition) wake(now time.Time) {
	p.heardAt = now
	p.idleTo = never
}

// heardEnd records the log's high watermark, and when weir asked for it. An open transaction keeps
// reading short of the high watermark, so a partition with one does not seem idle.
func (p *partition) heardEnd(end int64, asked time.Time, idleAfter time.Duration) {
	p.end = end
	if p.awaitedAt.IsZero() || p.next >= end {
		p.awaited = end
		p.awaitedAt = asked
	}
	if p.next < p.awaited {
		return
	}
	p.passed = max(p.passed, min(p.last, p.awaitedAt.UnixMilli()))
	p.awaitedAt = time.Time{}
	if p.next >= end && asked.Sub(p.heardAt) >= idleAfter {
		p.idleTo = asked.Add(-idleAfter).UnixMilli()
	}
}

// keep notes that the record at an offset is needed by the windows up to a given one.
func (p *partition) keep(window, offset int64) {
	if len(p.marks) == 0 || window > p.marks[len(p.marks)-1].window {
		p.marks = append(p.marks, mark{window, offset})
	}
}

// needed returns the lowest offset that the windows from a time on need.
func (p *partition) needed(from int64) int64 {
	for len(p.marks) > 0 && p.marks[0].window < from {
		p.marks = p.marks[1:]
	}
	if len(p.marks) > 0 {
		return p.marks[0].offset
	}
	return p.next
}
