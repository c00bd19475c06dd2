package committer

import "fmt"

// Position is where reading would resume: the offset of the next record, and the
// leader epoch of the one before it, or -1.
type Position struct {
	Offset      int64
	LeaderEpoch int32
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
	e := &entry{end: end, oldest: oldest, prev: t.tail}
	if t.tail == nil {
		t.head = e
	} else {
		t.tail.next = e
	}
	t.tail = e
	return e
}

func (t *tracker) finish(e *entry, appended []Mark) {
	if e.finished {
		panic(fmt.Sprintf("committer: the batch that ends at %d finished twice", e.end.Offset))
	}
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
	}
}
