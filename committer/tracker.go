package committer

import "fmt"

// Position is where reading would resume: the offset of the next record, and the
// leader epoch of the one before it, or -1.
type Position struct {
	Offset      int64
	LeaderEpoch int32
	// Memo is about the records before the offset.
	Memo Memo
}

// tracker finds the safe offset of one partition. Batches are added in order and finish in any order,
// and only the unbroken prefix counts. It does no I/O and reads no clock.
//
// A finished entry folds into the open one before it, so the list is as long as
// the work in flight, however long its head is stuck.
type tracker struct {
	// safe has every record before it finished.
	safe Position
	// marks counts the rows of the records below safe, and oldest is the time of the first. collect resets the count.
	marks      marks
	oldest     int64
	head, tail *entry
}

// entry is the ledger's record of one batch.
type entry struct {
	// end becomes safe once this batch and all before it are finished.
	end        Position
	prev, next *entry
	finished   bool
	// oldest is the time of the batch's first record, in Unix milliseconds.
	oldest int64
	// marks are those of the finished batches that were folded into this one.
	marks marks
	// advanced counts the batch's own rows that advance has already passed on.
	advanced marks
	// ownEnd is where the batch's own records end, or where the log was cut among them. Unlike end, it never grows.
	ownEnd int64
}

// end returns where the next batch starts.
func (t *tracker) end() Position {
	if t.tail == nil {
		return t.safe
	}
	return t.tail.end
}

func (t *tracker) add(end Position, oldest int64) *entry {
	if start := t.end(); end.Offset < start.Offset {
		panic(fmt.Sprintf("committer: a batch ends at %d, before its start at %d", end.Offset, start.Offset))
	}
	e := &entry{end: end, ownEnd: end.Offset, oldest: oldest, prev: t.tail}
	if t.tail == nil {
		t.head = e
	} else {
		t.tail.next = e
	}
	t.tail = e
	return e
}

// advance finishes the records of an open batch that lie before a position, by splitting them off as an entry of
// their own. appended counts all of those records' rows, including those of an earlier advance.
func (t *tracker) advance(e *entry, to Position, appended []Mark) {
	start := t.safe
	if e.prev != nil {
		start = e.prev.end
	}
	if e.finished || to.Offset <= start.Offset || to.Offset >= e.ownEnd {
		return
	}
	first := &entry{end: to, oldest: e.oldest, prev: e.prev, next: e, advanced: e.advanced}
	if e.prev == nil {
		t.head = first
	} else {
		e.prev.next = first
	}
	e.prev = first
	e.advanced = marks(nil).plus(appended)
	t.finish(first, appended)
}

// finish ends a batch. appended counts all of its rows, including those that advance was given.
func (t *tracker) finish(e *entry, appended []Mark) {
	if e.finished {
		panic(fmt.Sprintf("committer: the batch that ends at %d finished twice", e.end.Offset))
	}
	appended = e.advanced.beyond(appended)
	if e.prev == nil {
		if len(t.marks) == 0 {
			t.oldest = e.oldest
		}
		t.safe = e.end
		t.head = e.next
		t.marks = t.marks.plus(e.marks).plus(appended)
	} else {
		e.prev.end = e.end
		e.prev.next = e.next
		e.prev.marks = e.prev.marks.plus(e.marks).plus(appended)
	}
	if e.next == nil {
		t.tail = e.prev
	} else {
		e.next.prev = e.prev
	}
	e.finished = true
	e.prev = nil
	e.next = nil
}

// collect returns the marks of the finished prefix, and forgets them.
func (t *tracker) collect() (collected marks, oldest int64) {
	collected = t.marks
	t.marks = nil
	return collected, t.oldest
}

// rewind follows a truncation of the log. Kafka will give the offsets from there on to other records,
// so no tracked batch may make them safe.
func (t *tracker) rewind(to Position) {
	if t.safe.Offset > to.Offset {
		t.safe = to
	}
	for e := t.head; e != nil; e = e.next {
		if e.end.Offset > to.Offset {
			e.end = to
		}
		e.ownEnd = min(e.ownEnd, to.Offset)
	}
}
