package committer

import (
	"errors"
	"slices"
)

// owner decides, for one assignment of one partition, what to commit, publish and
// retire. It does no I/O and reads no clock: its caller asks what is due, does it,
// and reports what came of it.
//
// Rows that are visible as soon as they are stored need only plain commits. Rows in
// streams go round this cycle, which is what makes them land exactly once:
//
//  1. Commit {V, intent}, where V is what is visible, and the intent names the
//     finished prefix N and each stream's rows below it.
//  2. Once that commit has succeeded, and only then, publish those rows. The success
//     proves that no other owner will publish the same records from other streams.
//  3. V becomes N. Commit the next intent, or a plain {V}.
//
// An owner that finds an intent in the stored commit starts at step 1 with it. If one
// of its streams is lost, the records from V to N are delivered again for that stream
// alone, and step 1 is repeated with the same V and N, naming the replacement.
type owner struct {
	tracker tracker
	// visible is V.
	visible Position

	// intent is nil between cycles. unpublished is nil until its commit has succeeded.
	intent      *Intent
	unpublished marks
	// since is the time of the intent's first record, in Unix milliseconds.
	since int64
	lost  []string
	// takingOver lasts until an inherited intent's streams are each published or lost.
	takingOver bool

	// replay is set from the end of a take-over until the lost records are finished. Meanwhile barrier, an
	// entry that is left open, keeps later records out of the finished prefix.
	replay  *Position
	barrier *entry

	// appended counts the rows of this owner's streams that have been named in an intent.
	appended marks
	// spent streams are retired after the next commit that does not name them.
	spent     []string
	retirable []string

	// stored is the position that Kafka holds, with the offset -1 if there is none. storedPlain says that it has no
	// intent. The leader epoch is compared too, because after a truncation the same offset names another record.
	stored           Position
	storedPlain      bool
	lastCommitFailed bool
	// cut is the lowest position that the log was truncated to during this cycle.
	cut *Position
}

// proposal is a commit: an offset, and an intent or none.
type proposal struct {
	at     Position
	intent *Intent
}

// halts reports whether this failure of the commit forbids every later one of its member.
// A plain commit that lands late only repeats rows, which at-least-once allows.
func (p proposal) halts(err error, exactlyOnce bool) bool {
	return errors.Is(err, ErrFenced) || (errors.Is(err, ErrUnanswered) && (exactlyOnce || p.intent != nil))
}

func newOwner(start Position, stored bool, inherited *Intent) *owner {
	o := &owner{tracker: tracker{safe: start}, visible: start, stored: Position{Offset: -1, LeaderEpoch: -1}, intent: inherited, takingOver: inherited != nil}
	if stored {
		o.stored = start
		o.storedPlain = inherited == nil
	}
	return o
}

// commitDue returns the commit to send. A commit with an intent is returned again until it has succeeded.
func (o *owner) commitDue(refresh bool) (proposal, bool) {
	if o.intent == nil {
		if o.replaying() {
			return proposal{}, false // any other commit would forget what the other streams already show
		}
		o.beginCycle()
	}
	if o.intent != nil {
		return proposal{o.visible, o.intent}, o.unpublished == nil
	}
	return proposal{at: o.visible}, refresh || o.lastCommitFailed || !o.storedPlain || o.stored != o.visible
}

func (o *owner) beginCycle() {
	next := o.tracker.safe
	collected, oldest := o.tracker.collect()
	if o.replay != nil {
		next = *o.replay
		o.tracker.finish(o.barrier, nil)
		o.replay = nil
		o.barrier = nil
		o.lost = nil
	}
	if len(collected) == 0 {
		o.visible = next
		return
	}
	o.appended = o.appended.plus(collected)
	o.intent = &Intent{From: o.visible.Offset, Next: next}
	o.since = oldest
	for _, mark := range collected {
		o.intent.Streams = append(o.intent.Streams, Mark{mark.Stream, o.appended.rows(mark.Stream)})
	}
}

// committed records that the commit which commitDue last returned has succeeded.
func (o *owner) committed(p proposal) {
	o.stored = p.at
	o.storedPlain = p.intent == nil
	o.lastCommitFailed = false
	if p.intent != nil {
		o.unpublished = slices.Clone(p.intent.Streams)
	}
	// A spent stream is never in a later intent, so this commit does not name it.
	o.retirable = append(o.retirable, o.spent...)
	o.spent = nil
}

// commitFailed records a failed commit. It may have landed all the same, so the next round commits even if nothing moved.
func (o *owner) commitFailed() { o.lastCommitFailed = true }

// publishDue returns the streams to publish now.
func (o *owner) publishDue() []Mark { return slices.Clone(o.unpublished) }

// published records that a stream is published, or else lost for good.
func (o *owner) published(stream string, lost bool) {
	o.unpublished = slices.DeleteFunc(o.unpublished, func(m Mark) bool { return m.Stream == stream })
	if lost {
		o.lost = append(o.lost, stream)
	}
	if len(o.unpublished) > 0 || o.stranded() {
		return
	}
	next := o.intent.Next
	if o.cut != nil && o.cut.Offset < next.Offset {
		next = *o.cut
	}
	if o.cut != nil && o.cut.Offset < o.visible.Offset {
		o.visible = *o.cut
	}
	if len(o.lost) > 0 {
		o.replay = &next
	} else {
		o.visible = next
	}
	if o.takingOver {
		o.tracker.safe = o.visible
		for _, mark := range o.intent.Streams {
			o.spent = append(o.spent, mark.Stream)
		}
	}
	o.intent = nil
	o.unpublished = nil
	o.takingOver = false
	o.cut = nil
	o.closeReplayIfTracked()
}

// stranded reports that one of this owner's own streams is lost. The owner has read past those
// records, so it cannot replay them. It leaves the stored intent for the next owner, who can.
func (o *owner) stranded() bool { return len(o.lost) > 0 && o.intent != nil && !o.takingOver }

// resume returns where to read from, which is not known during a take-over.
func (o *owner) resume() (_ Position, known bool) { return o.tracker.end(), !o.takingOver }

func (o *owner) track(end Position, oldest int64) *entry {
	e := o.tracker.add(end, oldest)
	o.closeReplayIfTracked()
	return e
}

// replaying reports that some records of a replay are not finished.
func (o *owner) replaying() bool {
	return o.replay != nil && (o.barrier == nil || o.tracker.head != o.barrier)
}

// replayAt returns the replay that the next record to be tracked belongs to. An offset past the replay's end closes it.
func (o *owner) replayAt(offset int64) *Replay {
	if o.replay == nil || o.barrier != nil {
		return nil
	}
	if offset < o.replay.Offset {
		return &Replay{Until: o.replay.Offset, Lost: o.lost}
	}
	o.closeReplay()
	return nil
}

func (o *owner) closeReplayIfTracked() { o.replayAt(o.tracker.end().Offset) }

// closeReplay says that every record of the replay has been tracked.
func (o *owner) closeReplay() {
	end := o.tracker.end()
	if end.Offset < o.replay.Offset {
		end = *o.replay
	}
	o.barrier = o.tracker.add(end, o.tracker.oldest)
}

func (o *owner) rewind(to Position) {
	o.tracker.rewind(to)
	if o.replay != nil && to.Offset < o.replay.Offset {
		o.replay = &to
	}
	switch {
	case o.intent == nil && to.Offset < o.visible.Offset:
		o.visible = to
	case o.intent != nil && (o.cut == nil || to.Offset < o.cut.Offset):
		o.cut = &to // a commit that may be stored already cannot be changed
	}
	o.closeReplayIfTracked()
}

// settled reports that Kafka holds a plain commit of all that is finished.
func (o *owner) settled() bool {
	return o.intent == nil && o.replay == nil && o.storedPlain && len(o.tracker.marks) == 0 && o.stored == o.tracker.safe
}

// canSettle reports whether more rounds would bring Kafka's commit closer to what is finished.
func (o *owner) canSettle() bool { return !o.settled() && !o.stranded() && !o.replaying() }

// retireDue returns, once, the streams that no stored intent can name. If the owner is leaving and all
// its work is committed, that includes the streams that it wrote to.
func (o *owner) retireDue(leaving bool) (streams []string) {
	streams = o.retirable
	o.retirable = nil
	if leaving && o.settled() {
		for _, mark := range o.appended {
			streams = append(streams, mark.Stream)
		}
		o.appended = nil
	}
	return streams
}
