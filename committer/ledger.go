package committer

import (
	"sync"
	"time"
)

// Ledger follows one partition for the length of one assignment. A later
// assignment gets a new ledger, so a late ack can move nothing.
type Ledger struct {
	partition Partition

	mu       sync.Mutex
	owner    *owner
	storedAt time.Time
	// publishing is closed when the attempt in progress ends, and is nil between attempts.
	publishing chan struct{}
	// isPending says that the last attempt was told to wait.
	isPending bool
}

// Ack stands for one batch that is being delivered. Call Finish on it once.
type Ack struct {
	ledger *Ledger
	entry  *entry
}

// Resume returns where to read from. That is unknown until the previous owner's intent has been carried out.
func (l *Ledger) Resume() (_ Position, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.owner.resume()
}

// Replay returns the replay that the record at offset belongs to, or nil. That record must be the next
// to be tracked. A batch that starts inside a replay must also end inside it.
func (l *Ledger) Replay(offset int64) *Replay {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.owner.replayAt(offset)
}

// Track adds a batch that runs from the end of the previous one up to end. oldest is the time of its first record.
func (l *Ledger) Track(end Position, oldest time.Time) Ack {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Ack{l, l.owner.track(end, oldest.UnixMilli())}
}

// Fence adds a batch without records. No later batch is committed before it is finished, so its marks can count their rows.
func (l *Ledger) Fence(oldest time.Time) Ack {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Ack{l, l.owner.track(l.owner.tracker.end(), oldest.UnixMilli())}
}

// Finish says that every record of the batch is stored, dead-lettered or skipped on purpose. Under
// exactly-once, pass a mark for each stream in which the batch's rows wait to be published.
func (a Ack) Finish(appended ...Mark) {
	a.ledger.mu.Lock()
	defer a.ledger.mu.Unlock()
	a.ledger.owner.tracker.finish(a.entry, appended)
}

// Advance says of the batch's records before a position what Finish says of all, so that they can be committed
// while a later one waits. The marks of each call, and those of Finish, count from the batch's first record.
func (a Ack) Advance(to Position, appended ...Mark) {
	a.ledger.mu.Lock()
	defer a.ledger.mu.Unlock()
	a.ledger.owner.tracker.advance(a.entry, to, appended)
}

// Rewind tells the ledger that the log was truncated, and that reading goes on from the given position.
func (l *Ledger) Rewind(to Position) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owner.rewind(to)
}

// Progress is how far a partition has come.
type Progress struct {
	// Finished is the offset below which every record is finished, and its rows are visible.
	Finished int64
	// Committed is the offset that Kafka holds, or -1.
	Committed int64
	// Oldest is the time of the first tracked record from Finished on, or zero when there is none.
	Oldest time.Time
}

// Progress returns how far the partition has come.
func (l *Ledger) Progress() Progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.owner
	progress := Progress{Finished: o.visible.Offset, Committed: o.stored.Offset}
	var oldest int64
	switch {
	case o.intent != nil:
		oldest = o.since
	case len(o.tracker.marks) > 0:
		oldest = o.tracker.oldest
	case o.tracker.head != nil:
		oldest = o.tracker.head.oldest
	}
	if o.intent == nil && o.replay == nil && len(o.tracker.marks) == 0 {
		progress.Finished = o.tracker.safe.Offset
	}
	if oldest != 0 {
		progress.Oldest = time.UnixMilli(oldest)
	}
	return progress
}

// due returns the commit that Kafka lacks, if there is one.
func (l *Ledger) due(now time.Time) (proposal, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.owner.commitDue(now.Sub(l.storedAt) >= recommitAfter)
}

func (l *Ledger) confirm(p proposal, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owner.committed(p)
	l.storedAt = now
}

func (l *Ledger) canSettle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.owner.canSettle() && !l.isPending // what is pending may take minutes, and the next owner sees it through
}

func (l *Ledger) commitFailed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owner.commitFailed()
}
