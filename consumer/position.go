package consumer

import (
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/fault"
)

// apply acts on what a survey found of the partition's log: it starts the partition,
// or moves it past a gap. It needs p.mu held.
func (p *partition) apply(found *survey) {
	log, known := found.logs[p]
	if !known || p.taking.Err() != nil {
		return
	}
	if p.ledger != nil && (log.topicID != p.topicID || happenedBefore(p.unknownIDAt, found.began)) {
		// The client does not follow a topic to its new id, so rejoin. The next session compares the id in the commit.
		p.emit(Recreated, 0, 0)
		p.session.end(errRejoin)
		return
	}
	p.logStart = log.start
	p.end = max(p.end, log.end)
	if p.fetchedAt.Before(found.began) {
		p.end = log.end
	}
	if p.ledger == nil {
		p.session.report(p.concern("position"), p.begin(log))
		return
	}
	if p.takingOver {
		if log.epochEnd != nil {
			p.resume(*log.epochEnd)
		}
		return
	}
	if p.next.Offset >= log.end && p.unreadSince.Before(found.began) {
		p.unreadSince = found.began
	}
	outOfRange := happenedBefore(p.outOfRangeAt, found.began)
	switch {
	case p.next.Offset < log.start && (outOfRange || p.paused):
		if !p.passGap(log.start) {
			return
		}
	case outOfRange && p.next.Offset > log.highWatermark:
		// Without a leader epoch the truncation cannot be found, so only the log's start is sure to miss nothing.
		p.rewind(committer.Position{Offset: log.start, LeaderEpoch: -1})
		p.mustSeek = true
	case log.emptyFrom == p.next.Offset && log.emptyTo > log.emptyFrom:
		p.skipTo(log.emptyTo)
	}
	if outOfRange {
		p.outOfRangeAt = time.Time{}
	}
}

// happenedBefore reports whether a time is set, and is before the limit.
func happenedBefore(happened, limit time.Time) bool {
	return !happened.IsZero() && happened.Before(limit)
}

func (p *partition) passGap(logStart int64) bool {
	if p.session.config.HoldOnGap {
		p.session.report(p.concern("position"), fault.Hold(fault.Gap,
			fmt.Errorf("offsets %d to %d were deleted from Kafka before weir read them", p.next.Offset, logStart-1),
			fmt.Sprintf("to go on from %d without them, set on_gap: skip", logStart)))
		return false
	}
	p.emit(Gap, p.next.Offset, logStart)
	p.skipTo(logStart)
	return true
}

// begin opens the ledger at the group's offset, or where the config says to start.
func (p *partition) begin(log logState) error {
	kind := Started
	switch {
	case p.metadata.Newer:
		return fault.Hold(fault.NewerFormat, errors.New("a later version of weir made the group's commit, and reading on from it could repeat or lose rows"),
			"run that version, or set the group's offset while weir is stopped")
	case p.stored.Offset >= 0 && isAnother(p.metadata.TopicID, log.topicID):
		kind = Recreated
		p.next = committer.Position{Offset: log.start, LeaderEpoch: -1}
		p.mustSeek = true
	case p.stored.Offset < 0:
		offset, err := p.firstOffset(log)
		if err != nil || offset < 0 {
			return err
		}
		kind = StartedFresh
		p.next = committer.Position{Offset: offset, LeaderEpoch: -1}
		p.mustSeek = true
	}
	p.topicID = log.topicID
	name := committer.Partition{Topic: p.topic, Number: p.number, TopicID: p.topicID, Member: p.member}
	if intent := p.metadata.Intent; intent != nil {
		if kind == Recreated { // its rows are still owed, but its offsets are the old topic's
			intent = &committer.Intent{From: p.next.Offset, Next: p.next, Streams: intent.Streams}
			p.emit(Recreated, 0, p.next.Offset)
		}
		p.takeOver(name, *intent)
		return nil
	}
	p.ledger = p.session.committer.Own(name, p.next, kind == Started && p.next == p.stored)
	p.emit(kind, log.start, p.next.Offset)
	return nil
}

// firstOffset returns where Config.Start says to begin, or a negative offset if that is not known yet.
func (p *partition) firstOffset(log logState) (int64, error) {
	switch p.session.config.Start {
	case Latest:
		census := p.session.census.Load()
		if census == nil {
			return -1, nil
		}
		if end, existed := census.ends[p.partitionKey]; existed && census.ids[p.topic] == log.topicID {
			return max(end, log.start), nil
		}
	case AtTime:
		return log.atStartTime, nil
	case CommittedOnly:
		return -1, fault.Hold(fault.NoOffset, errors.New("the group has no offset for this partition, and start is committed"),
			"set the group's offset while weir is stopped, or choose another start")
	}
	return log.start, nil
}
