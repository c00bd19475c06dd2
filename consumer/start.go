package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
)

// This file decides where a partition begins when it is assigned.

// Trace is what a group has left outside Kafka of its reading of a topic. The zero Trace is that of a first run.
type Trace struct {
	// Lost, if set, says that the group has read the topic, so that it should have offsets. It is the partitions' hold.
	Lost error
	// IsGuess says that the sign may be another topic's or another group's. It then counts only if the group has no offset at all.
	IsGuess bool
	// Whole asks for the topic to be read from its start, whatever Config.Start says.
	Whole bool
	// Memo is what the topic's partitions begin with.
	Memo committer.Memo
}

// knownPartitions says how many partitions each topic had, by the group's commits. It lacks a topic without any.
type knownPartitions map[string]int32

func (s *session) fetchKnownPartitions() (knownPartitions, error) {
	ctx, cancel := context.WithTimeout(s.ctx, requestTimeout)
	defer cancel()
	commits, err := cluster.Commits(ctx, s.client, s.config.Group)
	known := knownPartitions{}
	for _, commit := range commits.Sorted() {
		if commit.At >= 0 && s.subscription.Has(commit.Topic) {
			known[commit.Topic] = max(known[commit.Topic], commit.Partition+1, committer.ParseMetadata(commit.Metadata, commit.At).Partitions)
		}
	}
	return known, err
}

// traces asks, for one survey, why partitions have no offset. It asks once about each topic.
type traces struct {
	session *session
	byTopic map[string]traceAnswer
	// knownNow is fetched once a trace is found.
	knownNow knownPartitions
}

type traceAnswer struct {
	Trace
	err error
}

// of returns nil if the answer cannot be given yet.
func (t *traces) of(key partitionKey, topicID [16]byte) *traceAnswer {
	atStart := t.session.knownAtStart.Load()
	if atStart == nil {
		return nil
	}
	known := (*atStart)[key.topic]
	if census := t.session.census.Load(); census != nil && census.ids[key.topic] != topicID {
		known = 0 // those commits were of an earlier topic
	}
	answer := t.ask(key.topic, topicID)
	hadOffsets := len(*atStart) > 0
	switch {
	case known > 0 && key.number >= known:
		// Partitions are only ever added at the end, so one beyond those that the group knew is new.
		answer.Trace = Trace{Whole: true, Memo: committer.Memo{Clock: answer.Memo.Clock}}
	case !hadOffsets:
		answer = t.ofGroup(key.topic, answer)
	case answer.IsGuess && known == 0:
		answer.Trace = Trace{Memo: answer.Memo}
	}
	// A topic that a running group's pattern has not met before is new too.
	answer.Whole = answer.Whole || t.session.subscription.Pattern != nil && hadOffsets
	return &answer
}

func (t *traces) ask(topic string, topicID [16]byte) traceAnswer {
	answer, asked := t.byTopic[topic]
	if s := t.session; !asked && s.config.Trace != nil {
		answer.Trace, answer.err = s.config.Trace(s.ctx, topic, topicID)
		t.byTopic[topic] = answer
	}
	return answer
}

// ofGroup completes a topic's answer in a group that had no offset at all. Such a group has either never run or lost
// them all, so the trace of any topic speaks for the others, which may not have had a record to leave one with.
func (t *traces) ofGroup(topic string, answer traceAnswer) traceAnswer {
	isCertain := answer.Lost != nil && !answer.IsGuess
	if census := t.session.census.Load(); census != nil {
		for _, name := range slices.Sorted(maps.Keys(census.ids)) {
			if answer.Lost != nil || answer.err != nil {
				break
			}
			other := t.ask(name, census.ids[name])
			answer.Lost = other.Lost
			answer.Whole = answer.Whole || other.Whole
			// One topic's hold must not stop the others, but an outage only delays the answer.
			if other.err != nil && fault.Of(other.err).Class == fault.Passing {
				answer.err = other.err
			}
		}
	}
	if answer.Lost == nil || answer.err != nil {
		return answer
	}
	// In a first run, a member that is a moment ahead may have left the trace. It has then committed too.
	if t.knownNow == nil {
		known, err := t.session.fetchKnownPartitions()
		if err != nil {
			return traceAnswer{err: cluster.Classify(err)}
		}
		t.knownNow = known
	}
	if t.knownNow[topic] > 0 || !isCertain && len(t.knownNow) > 0 {
		answer.Lost = nil
	}
	return answer
}

// needsTrace reports that a partition has no offset, and has not begun.
func (p *partition) needsTrace() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ledger == nil && p.stored.Offset < 0 && p.session.config.Start != CommittedOnly
}

// begin opens the ledger at the group's offset, or where a partition without one starts. It needs p.mu held.
func (p *partition) begin(log logState) error {
	kind, err := p.findStart(log)
	if err != nil || p.next.Offset < 0 {
		return err
	}
	if complete := p.session.config.CompleteMemo; complete != nil {
		p.memo = complete(p.memo)
	}
	p.next = p.withMemo(p.next)
	p.topicID = log.topicID
	name := committer.Partition{Topic: p.topic, Number: p.number, TopicID: log.topicID, Cluster: log.cluster, Count: log.partitions, Member: p.member}
	if p.metadata.Intent == nil {
		// A commit that says less than this owner's would is made again.
		isStored := p.next.Offset == p.stored.Offset && p.metadata == name.Metadata(p.memo)
		p.ledger = p.session.committer.Own(name, p.next, isStored)
		p.emit(kind, log.start, p.next.Offset)
		return nil
	}
	intent := *p.metadata.Intent
	if p.metadata.Origin(log.cluster, log.topicID) == committer.OtherCluster {
		intent.Next.LeaderEpoch = -1
	}
	if kind == Recreated { // its rows are still owed, but its offsets are the old topic's
		intent.From = p.next.Offset
		intent.Next = p.next
		p.emit(Recreated, 0, p.next.Offset)
	}
	intent.Next = p.withMemo(intent.Next)
	p.takeOver(name, intent)
	return nil
}

// findStart sets next and memo. It leaves next negative if the start is not known yet.
func (p *partition) findStart(log logState) (EventKind, error) {
	moveTo := func(offset int64) {
		p.next = committer.Position{Offset: offset, LeaderEpoch: -1}
		p.mustSeek = offset >= 0
	}
	p.memo = p.metadata.Memo
	switch origin := p.metadata.Origin(log.cluster, log.topicID); {
	case p.metadata.Newer:
		return 0, fault.Hold(fault.NewerFormat, errors.New("a later version of weir made the group's commit, and reading on from it could repeat or lose rows"),
			"run that version, or "+p.session.config.ResumeRemedy)
	case p.stored.Offset < 0:
		offset, err := p.firstOffset(log)
		moveTo(offset)
		if log.trace != nil {
			p.memo = log.trace.Memo
		}
		return StartedFresh, err
	case origin == committer.OtherCluster:
		p.forgetOffsets()
		moveTo(p.stored.Offset) // without the other cluster's leader epoch
	case origin == committer.UnknownOrigin && p.stored.Offset <= log.highWatermark && p.stored.Offset > log.start:
		// The cause names the partition, because the status shows one remedy for all troubles of one cause.
		setTo := func(offset int64) string {
			return fault.SetOffset(p.session.config.Pipeline, p.topic, p.number, offset)
		}
		return 0, fault.Hold(fault.Recreated,
			fmt.Errorf("the group's commit of %s/%d is for a topic with another id, and does not say whether that was in this cluster", p.topic, p.number),
			fmt.Sprintf("if the offset was copied from another cluster, %s; if the topic was made again, %s", setTo(p.stored.Offset), setTo(log.start)))
	case origin != committer.SameTopic:
		p.forgetOffsets()
		moveTo(log.start)
		return Recreated, nil
	}
	return Started, nil
}

// forgetOffsets adapts the memo to a log whose offsets name other records than they did. It needs p.mu held.
func (p *partition) forgetOffsets() { p.memo = p.memo.InAnotherLog() }

// firstOffset returns where a partition without an offset begins, or a negative offset if that is not known yet.
func (p *partition) firstOffset(log logState) (int64, error) {
	start := p.session.config.Start
	census := p.session.census.Load()
	switch trace := log.trace; {
	case start == CommittedOnly:
		return -1, fault.Hold(fault.NoOffset, errors.New("the group has no offset for this partition, and start is committed"),
			"check group; for a first run, set start: earliest or latest; otherwise "+p.session.config.ResumeRemedy)
	case trace == nil:
		return -1, nil
	case trace.err != nil || trace.Lost != nil:
		return -1, cmp.Or(trace.err, trace.Lost)
	case start == AtTime && !trace.Whole:
		return log.atStartTime, nil
	case start == Earliest || trace.Whole:
		return log.start, nil
	case census == nil:
		return -1, nil
	}
	if end, existed := census.ends[p.partitionKey]; existed && census.ids[p.topic] == log.topicID {
		return max(end, log.start), nil
	}
	return log.start, nil
}
