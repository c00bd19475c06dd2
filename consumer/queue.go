package consumer

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/client/cluster"
)

// maxBatchBytes is small enough that one request to a destination holds a few batches.
const maxBatchBytes = 256 << 10

// cut copies fetched records into batches, and returns the memory that they took.
func (p *partition) cut(fetched kgo.FetchPartition, now time.Time) (batches []*queuedBatch, bytes int64) {
	limit := int(min(maxBatchBytes, p.memory.flightLimit()/32))
	for rest := fetched.Records; len(rest) > 0; {
		var q *queuedBatch
		q, rest = cutBatch(rest, limit, now)
		batches = append(batches, q)
		bytes += q.bytes
	}
	return batches, bytes
}

// enqueue adds the records that the client has fetched, and returns the memory that they took.
func (p *partition) enqueue(fetched kgo.FetchPartition, now time.Time) int64 {
	batches, bytes := p.cut(fetched, now)
	p.mu.Lock()
	defer p.mu.Unlock()
	// Until the client has been moved back to p.next, its records do not continue the queue, so they are dropped.
	if p.mustSeek || p.inPieces || p.ledger == nil || p.takingOver || p.taking.Err() != nil {
		return bytes
	}
	if first := fetched.Records[0].Offset; first < p.next.Offset {
		p.rewind(committer.Position{Offset: first, LeaderEpoch: -1})
	}
	p.pushFetched(batches, fetched, now)
	return bytes
}

// The methods from here to park need p.mu held.

func (p *partition) pushFetched(batches []*queuedBatch, fetched kgo.FetchPartition, now time.Time) {
	for _, q := range batches {
		p.push(q)
	}
	p.logStart = fetched.LogStartOffset
	p.end = max(fetched.LastStableOffset, p.next.Offset)
	p.fetchedEnd = p.end
	p.fetchedAt = now
	p.unreadSince = now
	if last := cluster.Timestamp(fetched.Records[len(fetched.Records)-1]); last > 0 && last <= now.UnixMilli() && p.next.Offset < p.end {
		p.unreadSince = time.UnixMilli(last)
	}
}

func (p *partition) push(q *queuedBatch) {
	if len(p.queue) == 0 && p.restUntil.IsZero() {
		p.movedAt = q.received
	}
	p.queue = append(p.queue, q)
	p.next = q.end
	p.memory.queue(q.bytes)
	signal(p.queued)
}

func (p *partition) pop() {
	p.memory.queue(-p.queue[0].bytes)
	p.queue[0] = nil
	p.queue = p.queue[1:]
}

func (p *partition) dropQueue() {
	for len(p.queue) > 0 {
		// A ticket for a batch's first records keeps the whole batch in memory.
		if q := p.queue[0]; q.tickets > 0 {
			q.inFlight = true
			p.memory.charge(p.topic, q.bytes)
		}
		p.pop()
	}
}

// skipTo passes over offsets that hold no record. It queues an empty batch, so that they are committed in order.
func (p *partition) skipTo(offset int64) {
	position := committer.Position{Offset: offset, LeaderEpoch: -1}
	p.mustSeek = true
	if n := len(p.queue); n > 0 && len(p.queue[n-1].records) == 0 && !p.queue[n-1].irreplaceable {
		p.queue[n-1].end = position
		p.next = position
		return
	}
	for _, q := range p.queue {
		q.irreplaceable = true
	}
	p.push(newQueuedBatch(position, time.Now()))
}

// rewind follows a truncation of the log. Records that were fetched from beyond it are still
// delivered, but Kafka will reuse their offsets, so they commit nothing.
func (p *partition) rewind(to committer.Position) {
	if to.Offset >= p.next.Offset {
		return
	}
	p.emit(Truncated, p.next.Offset, to.Offset)
	p.next = to
	p.fetchedEnd = to.Offset
	for _, q := range p.queue {
		q.irreplaceable = true
		if to.Offset < q.ceiling.Offset {
			q.ceiling = to
		}
	}
	if p.ledger != nil {
		p.rewindLedger(to)
	}
}

// rewindLedger has commits go back to where a log was cut.
func (p *partition) rewindLedger(to committer.Position) {
	p.forgetOffsets()
	p.ledger.Rewind(p.withMemo(to))
}

func (p *partition) shouldPark() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.parked && time.Since(p.movedAt) >= stuckAfter && p.memory.queuesShort()
}

// park frees a stuck partition's queue for the other partitions, and keeps only the first record, to
// try again with. If even that exceeds the partition's share, park frees it too, and the partition
// fetches again after a pause. Only the partition's goroutine calls it, between calls to the handler.
func (p *partition) park() bool {
	share := p.memory.queueLimit / 2 / max(p.memory.partitions.Load(), 1)
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == 0 || len(p.queue[0].records) == 0 || p.queue[0].records[0].Offset < p.logStart ||
		slices.ContainsFunc(p.queue, func(q *queuedBatch) bool { return q.irreplaceable }) {
		return false
	}
	first := p.queue[0].first()
	p.dropQueue()
	p.mustSeek = true
	p.unreadSince = first.oldest()
	if first.bytes > share {
		p.next = committer.Position{Offset: first.records[0].Offset, LeaderEpoch: first.end.LeaderEpoch}
		p.restUntil = time.Now().Add(restWhenStuck)
		return true
	}
	p.push(first)
	p.parked = true
	return true
}

// unpark lets a parked partition fetch again, and reports whether it was parked.
func (p *partition) unpark() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.parked {
		return false
	}
	p.parked = false
	p.movedAt = time.Now()
	return true
}

func (p *partition) appendQueued(sample []Record, n int) []Record {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, q := range p.queue {
		some := q.records[:min(n, len(q.records))]
		sample = append(sample, some...)
		n -= len(some)
		q.lent = q.lent || len(some) > 0
	}
	return sample
}
