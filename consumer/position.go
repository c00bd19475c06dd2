package consumer

import (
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
