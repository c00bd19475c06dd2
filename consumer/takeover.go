package consumer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/committer"
)

// A take-over happens when the stored commit has an intent. First the ledger carries out the intent.
// Then a survey checks that the log still reaches the intent's end, because the client does not check
// an offset that it is moved to. Only then is the partition read.
//
// The partition's methods here need p.mu held.

func (p *partition) takeOver(name committer.Partition, intent committer.Intent) {
	from := committer.Position{Offset: intent.From, LeaderEpoch: p.stored.LeaderEpoch}
	if intent.From == p.next.Offset {
		from = p.next
	}
	p.ledger = p.session.committer.TakeOver(name, p.withMemo(from), intent)
	p.takingOver = true
	p.inherited = intent.Next
	if p.next.Offset < intent.From { // the log was cut back
		p.rewindLedger(p.next)
	}
}

// noticeKept asks for that survey once the ledger has carried out the intent.
func (p *partition) noticeKept(now time.Time) {
	if _, kept := p.ledger.Resume(); kept && p.keptAt.IsZero() {
		p.keptAt = now
		signal(p.session.resurvey)
	}
}

// resume ends the take-over. The intent's leader epoch reaches up to epochEnd.
func (p *partition) resume(epochEnd committer.Position) {
	if epochEnd.Offset >= 0 && epochEnd.Offset < p.inherited.Offset {
		p.emit(Truncated, p.inherited.Offset, epochEnd.Offset)
		p.rewindLedger(epochEnd)
	}
	from, _ := p.ledger.Resume()
	p.takingOver = false
	p.next = from
	p.mustSeek = true
	if replay := p.ledger.Replay(from.Offset); replay != nil {
		p.session.config.OnEvent(Event{Kind: Replaying, Topic: p.topic, Partition: p.number, From: from.Offset, To: replay.Until, Lost: replay.Lost})
	}
	p.emit(Started, 0, from.Offset)
}

// replayOf returns the replay that the first record belongs to, if any, and how many of the records may share a
// batch. A record of a later leader epoch than the intent's was written after a truncation, so it is not replayed.
func (p *partition) replayOf(records []Record) (*committer.Replay, int) {
	replay := p.ledger.Replay(records[0].Offset)
	if replay == nil {
		return nil, len(records)
	}
	for i, record := range records {
		replaced := p.inherited.LeaderEpoch >= 0 && record.LeaderEpoch > p.inherited.LeaderEpoch
		switch {
		case replaced && i == 0:
			p.rewindLedger(committer.Position{Offset: record.Offset, LeaderEpoch: -1})
			return p.ledger.Replay(record.Offset), len(records)
		case replaced, record.Offset >= replay.Until:
			return replay, i
		}
	}
	return replay, len(records)
}

// epochEnd returns where the leader epoch of a kept intent ends, with the offset -1 where
// that cannot be told. It returns nil for a partition that is not waiting to know.
func (s *session) epochEnd(p *partition, since time.Time) (*committer.Position, error) {
	p.mu.Lock()
	waiting := p.takingOver && happenedBefore(p.keptAt, since)
	epoch := p.inherited.LeaderEpoch
	p.mu.Unlock()
	if !waiting {
		return nil, nil
	}
	if epoch < 0 {
		return &committer.Position{Offset: -1}, nil
	}
	partition := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
	partition.Partition = p.number
	partition.LeaderEpoch = epoch
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: p.topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{partition}}}
	ctx, cancel := context.WithTimeout(s.ctx, requestTimeout)
	defer cancel()
	if versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, s.client); err == nil && !serves(versions, request.Key()) {
		return &committer.Position{Offset: -1}, nil
	}
	response, err := request.RequestWith(ctx, s.client)
	if err == nil && (len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1) {
		err = kerr.UnknownTopicOrPartition
	} else if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("check the log of %s/%d: %w", p.topic, p.number, err)
	}
	end := response.Topics[0].Partitions[0]
	return &committer.Position{Offset: end.EndOffset, LeaderEpoch: end.LeaderEpoch}, nil
}

// serves reports whether a broker supports a request. Some Kafka-compatible services lack the one for leader epochs.
func serves(versions *kmsg.ApiVersionsResponse, key int16) bool {
	return slices.ContainsFunc(versions.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == key })
}
