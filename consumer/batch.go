package consumer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/support/backoff"
)

// Record is a Kafka record. Its bytes must not be changed.
type Record = raw.Record

// Batch is some consecutive records of one partition. A Handler is offered it, and calls Take for those that it will deliver.
type Batch struct {
	Topic     string
	Partition int32
	// TopicID tells the topic from an earlier one of its name. It is zero where the broker has no ids.
	TopicID [16]byte
	Records []Record
	// Received is when the records were fetched.
	Received time.Time
	// Allowance is the memory reserved for the records' rows. A handler should take no more records once it is used up.
	Allowance int
	// Replay, if set, restricts where these records are to be delivered.
	Replay *committer.Replay
	// Memo is about the partition's records before these. A handler that keeps one must bring it up to date
	// with the records that it takes, before it calls Take. It is committed with their offsets.
	Memo committer.Memo
	// Assignment is the same for all batches of one assignment of the partition, and ends with it.
	Assignment context.Context

	partition   *partition
	queued      *queuedBatch
	reservation *reservation
	offeredMemo committer.Memo
	// turns are those that the handler has taken, for scratch bytes of working memory.
	turns   []chan struct{}
	scratch int
	taken   bool
}

// Take takes the first n records, whose rows have rowBytes in all. Call it at most once. The other records
// are offered again. No offset from the first record on is committed until the ticket is finished.
func (b *Batch) Take(n, rowBytes int) *Ticket {
	if b.taken || n < 1 || n > len(b.Records) {
		panic(fmt.Sprintf("consumer: Take(%d) of %d records, taken before: %t", n, len(b.Records), b.taken))
	}
	b.taken = true
	p := b.partition
	q := b.queued
	ticket := &Ticket{partition: p, queued: q, bytes: int64(rowBytes) + 1} // never zero, so that the account stays open
	used := ticket.bytes
	if len(b.turns) > 0 {
		ticket.isOversized = true
		p.memory.countOversized(p.topic, 1)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	isCut := p.memo != b.offeredMemo
	p.memo = b.Memo
	if isCut { // the log was cut back while the handler had the batch
		p.forgetOffsets()
	}
	ticket.ack = p.ledger.Track(p.withMemo(q.after(n)), q.oldest())
	p.open++
	q.tickets++
	p.parked = false
	p.restUntil = time.Time{}
	p.movedAt = time.Now()
	q.records = q.records[n:]
	if len(q.records) == 0 {
		p.pop()
		q.inFlight = true
		used += q.bytes
	}
	p.memory.settle(b.reservation, used)
	return ticket
}

// Fence keeps the batch's records, and all later ones, from being committed until it is finished. Call it before Take.
// Unlike a ticket it holds no memory, and giving up the partition does not wait for it.
func (b *Batch) Fence() committer.Ack {
	p := b.partition
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ledger.Fence(b.queued.oldest())
}

// Sample returns up to n of the topic's queued records, from all the partitions
// that this consumer has. While there are fewer it waits for more, but not past a
// second from when the batch was received.
func (b *Batch) Sample(ctx context.Context, n int) []Record {
	var siblings []*partition
	deadline := b.Received.Add(time.Second)
	for _, p := range b.partition.session.assigned() {
		if p.topic != b.Topic {
			continue
		}
		siblings = append(siblings, p)
		if p.unpark() {
			deadline = time.Now().Add(time.Second)
		}
	}
	for {
		var sample []Record
		for i, p := range siblings {
			sample = p.appendQueued(sample, (n-len(sample))/(len(siblings)-i))
		}
		if len(sample) == n || b.partition.memory.queuesFull() || time.Now().After(deadline) || backoff.Sleep(ctx, 20*time.Millisecond) != nil {
			return sample
		}
	}
}

// HasSiblings reports whether any other subscribed partition may have records, as far as this consumer has seen.
func (b *Batch) HasSiblings() bool {
	s := b.partition.session
	census := s.census.Load()
	if census == nil {
		return true
	}
	if _, isCounted := census.ends[b.partition.partitionKey]; !isCounted {
		return true
	}
	for key, end := range census.ends {
		if end > 0 && key != b.partition.partitionKey {
			return true
		}
	}
	return slices.ContainsFunc(s.assigned(), func(p *partition) bool { return p != b.partition && p.status().End > 0 })
}

// Ticket stands for records that are being delivered. End it once, with Finish or Abandon.
type Ticket struct {
	partition *partition
	queued    *queuedBatch
	ack       committer.Ack
	bytes     int64
	// isOversized says that its rows may be far larger than what was reserved for them.
	isOversized bool
}

// Context ends when the partition has been given up, and delivery is no longer wanted.
func (t *Ticket) Context() context.Context { return t.partition.ctx }

// Finish says that each record is, for every output, stored, dead-lettered or skipped on
// purpose, and counts the rows that wait in streams to be published.
func (t *Ticket) Finish(appended ...committer.Mark) {
	t.ack.Finish(appended...)
	t.close()
}

// Advance says what Finish does, but only of the records up to and including last, and leaves the ticket open.
// The memo is the partition's after last. The marks of each call, and those of Finish, count from the ticket's first record.
func (t *Ticket) Advance(last *Record, memo committer.Memo, appended ...committer.Mark) {
	t.ack.Advance(committer.Position{Offset: last.Offset + 1, LeaderEpoch: last.LeaderEpoch, Memo: memo}, appended...)
}

// Abandon hands the records back, to be read again. If the partition is not being
// given up anyway, the consumer rejoins its group to do that.
func (t *Ticket) Abandon() {
	if p := t.partition; p.taking.Err() == nil {
		p.stopTaking()
		p.session.end(errRejoin)
	}
	t.close()
}

func (t *Ticket) close() {
	p := t.partition
	q := t.queued
	bytes := t.bytes
	p.mu.Lock()
	defer p.mu.Unlock()
	q.tickets--
	if q.tickets == 0 && q.inFlight {
		bytes += q.bytes
		if p.session.config.ReuseRecords {
			q.recycle()
		}
	}
	if t.isOversized {
		p.memory.countOversized(p.topic, -1)
	}
	p.memory.release(p.topic, bytes)
	p.open--
	if p.open == 0 {
		signal(p.idle)
	}
}
