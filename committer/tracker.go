package committer

import "fmt"

// Position is where reading would resume: the offset of the next record, and the
// leader epoch of the one before it, or -1.
type Position struct {
	Offset      int64
	LeaderEpoch int32
}

// tracker is one partition's ack set. Spans are added in order and finish in any
// order; only the unbroken prefix counts. It does no I/O and reads no clock.
//
// A finished span folds into the open one before it, so the list is as long as
// the work in flight, however long its head is stuck.
type tracker struct {
	// safe has every record before it finished.
	safe Position
	// marks counts the rows of the records below safe, and oldest dates the first of
	// them. Both start again when they are collected.
	marks      marks
	oldest     int64
	head, tail *span
}

type span struct {
	// end becomes safe once this span and all before it are finished.
	end        Position
	prev, next *span
	finished   bool
	// oldest is the time of the span's first record, in Unix milliseconds.
	oldest int64
	// marks are those of the finished spans that were folded into this one.
	marks marks
}

// end is where the next span starts.
func (t *tracker) end() Position {
	if t.tail == nil {
		return t.safe
	}
	return t.tail.end
}

func (t *tracker) add(end Position, oldest int64) *span {
	if start := t.end(); end.Offset < start.Offset {
		panic(fmt.Sprintf("committer: a span ends at %d, before its start at %d", end.Offset, start.Offset))
	}
	s := &span{end: end, oldest: oldest, prev: t.tail}
	if t.tail == nil {
		t.head = s
	} else {
		t.tail.next = s
	}
	t.tail = s
	return s
}

func (t *tracker) finish(s *span, appended []Mark) {
	if s.finished {
		panic(fmt.Sprintf("committer: the span that ends at %d finished twice", s.end.Offset))
	}
	if s.prev == nil {
		if len(t.marks) == 0 {
			t.oldest = s.oldest
		}
		t.safe = s.end
		t.head = s.next
		t.marks = t.marks.plus(s.marks).plus(appended)
	} else {
		s.prev.end = s.end
		s.prev.next = s.next
		s.prev.marks = s.prev.marks.plus(s.marks).plus(appended)
	}
	if s.next == nil {
		t.tail = s.prev
	} else {
		s.next.prev = s.prev
	}
	s.finished = true
	s.prev = nil
	s.next = nil
}

// collect hands over the marks of the finished prefix.
func (t *tracker) collect() (collected marks, oldest int64) {
	collected = t.marks
	t.marks = nil
	return collected, t.oldest
}

// rewind follows a log that was cut back: offsets from there on will name other
// records, so nothing that is tracked may vouch for them.
func (t *tracker) rewind(to Position) {
	if t.safe.Offset > to.Offset {
		t.safe = to
	}
	for s := t.head; s != nil; s = s.next {
		if s.end.Offset > to.Offset {
			s.end = to
		}
	}
}
