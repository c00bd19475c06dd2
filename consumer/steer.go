package consumer

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
)

const (
	// slowAfter is how long records may queue before their partition is paused.
	slowAfter = 2 * time.Second
	// restAfterFailure spaces the fetches of a partition that Kafka refuses.
	restAfterFailure = time.Second
	// restWhenStuck spaces the fetches of a stuck partition that could keep no record.
	restWhenStuck = 5 * time.Second
	// recoveredAfter is how long after its last fetch error a partition counts as well. An idle one gives no other sign.
	recoveredAfter = 10 * time.Second
)

// steering is the state from which the poll loop decides whether to fetch a partition.
type steering struct {
	// paused is what the client was last told.
	paused bool
	// parked is set when a stuck partition frees its queue, and cleared when one of its records is taken.
	parked bool
	// restUntil is set in place of parked if the partition kept no record. It may fetch again from that time on.
	restUntil time.Time
	// tooLarge is set when the client has met a batch that it may not decompress, and inPieces while that is read apart.
	tooLarge, inPieces bool
	// afterPieces is set from then until the leader's epoch has been compared with piecesEpoch, which is from before.
	afterPieces bool
	piecesEpoch int32
	// mustSeek is set while the client's position differs from partition.next.
	mustSeek bool
	// Each of these is zero, or when the thing last happened.
	fetchedAt, failedAt, outOfRangeAt, unknownIDAt time.Time
}

// steer applies the latest survey, and tells the client what to fetch and from where.
// It reports whether every partition is only waiting for records.
func (s *session) steer(now time.Time) (quiet bool) {
	quiet = true
	var latest *survey
	select {
	case latest = <-s.surveys:
	default:
	}
	pause := map[string][]int32{}
	resume := map[string][]int32{}
	seek := map[string]map[int32]kgo.EpochOffset{}
	anyFresh := false
	var handedBack []*partition
	for _, p := range s.assigned() {
		p.mu.Lock()
		if latest != nil {
			hadBegun := p.ledger != nil
			p.apply(latest)
			anyFresh = anyFresh || !hadBegun && p.ledger != nil && p.stored.Offset < 0
		}
		if p.takingOver {
			p.noticeKept(now)
		}
		if !p.failedAt.IsZero() && (p.fetchedAt.After(p.failedAt) || now.Sub(p.failedAt) > recoveredAfter) {
			p.failedAt = time.Time{}
			s.report(p.concern("fetch"), nil)
		}
		if p.afterPieces {
			handedBack = append(handedBack, p)
		} else if p.tooLarge && p.wantsRecords(now) {
			p.inPieces = true
			p.piecesEpoch = p.leaderEpoch()
			from := cluster.Position{Topic: p.topic, TopicID: p.topicID, Partition: p.number, Offset: p.next.Offset}
			s.background.Go(func() { p.readInPieces(from) })
		}
		p.tooLarge = false
		if p.mustSeek {
			if seek[p.topic] == nil {
				seek[p.topic] = map[int32]kgo.EpochOffset{}
			}
			seek[p.topic][p.number] = kgo.EpochOffset{Offset: p.next.Offset, Epoch: p.next.LeaderEpoch}
			p.mustSeek = false
		}
		switch wanted := p.wantsRecords(now); {
		case wanted && p.paused:
			resume[p.topic] = append(resume[p.topic], p.number)
			p.paused = false
		case !wanted && !p.paused:
			pause[p.topic] = append(pause[p.topic], p.number)
			p.paused = true
		}
		quiet = quiet && !p.paused && len(p.queue) == 0 && now.Sub(p.fetchedAt) > quietAfter
		p.mu.Unlock()
	}
	// Commit a first offset before any row is written, so that other members know that the group has offsets.
	if anyFresh {
		s.committer.Hurry()
	}
	if len(pause) > 0 {
		s.client.PauseFetchPartitions(pause)
	}
	s.client.SetOffsets(seek)
	for _, p := range handedBack {
		p.checkLeader()
	}
	if len(resume) > 0 {
		s.client.ResumeFetchPartitions(resume)
	}
	return quiet
}

func (p *partition) wantsRecords(now time.Time) bool {
	switch {
	case p.ledger == nil, p.takingOver, p.parked, p.inPieces, now.Before(p.restUntil), !p.outOfRangeAt.IsZero(), now.Sub(p.failedAt) < restAfterFailure:
		return false
	case len(p.queue) <= 1:
		return true
	default:
		return !p.paused && now.Sub(p.queue[1].received) < slowAfter
	}
}
