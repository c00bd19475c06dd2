package consumer

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/committer"
)

// maxChunkBytes lets a few chunks fill a request.
const maxChunkBytes = 256 << 10

// enqueue adds fetched records, and returns the memory that they took.
func (p *partition) enqueue(fetched kgo.FetchPartition, now time.Time) (bytes int64) {
	var chunks []*chunk
	limit := int(min(maxChunkBytes, p.memory.flightLimit/32))
	for rest := fetched.Records; len(rest) > 0; {
		var c *chunk
		c, rest = cutChunk(rest, limit, now)
		chunks = append(chunks, c)
		bytes += c.bytes
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	// Until the client has been moved back to next, what it fetches does not follow the queue.
	if p.mustSeek || p.ledger == nil || p.takingOver || p.taking.Err() != nil {
		return bytes
	}
	if first := fetched.Records[0].Offset; first < p.next.Offset {
		p.rewind(committer.Position{Offset: first, LeaderEpoch: -1})
	}
	for _, c := range chunks {
		p.push(c)
	}
	p.logStart = fetched.LogStartOffset
	p.end = max(fetched.LastStableOffset, p.next.Offset)
	p.fetchedAt = now
	p.unreadSince = now
	if last := fetched.Records[len(fetched.Records)-1].Timestamp; last.UnixMilli() > 0 && last.Before(now) && p.next.Offset < p.end {
		p.unreadSince = last
	}
	return bytes
}

// The methods from here to park need p.mu held.

func (p *partition) push(c *chunk) {
	if len(p.queue) == 0 && p.restUntil.IsZero() {
		p.movedAt = c.received
	}
	p.queue = append(p.queue, c)
	p.next = c.end
	p.memory.queued.Add(c.bytes)
	signal(p.queued)
}

func (p *partition) pop() {
	p.memory.dequeue(p.queue[0].bytes)
	p.queue[0] = nil
	p.queue = p.queue[1:]
}

func (p *partition) dropQueue() {
	for len(p.queue) > 0 {
		// Tickets for a chunk's first records keep all of it alive.
		if c := p.queue[0]; c.tickets > 0 {
			c.inFlight = true
			p.memory.charge(p.topic, c.bytes)
		}
		p.pop()
	}
}

// skipTo passes over offsets that hold no record, in their turn.
func (p *partition) skipTo(offset int64) {
	position := committer.Position{Offset: offset, LeaderEpoch: -1}
	p.mustSeek = true
	if n := len(p.queue); n > 0 && len(p.queue[n-1].records) == 0 && !p.queue[n-1].irreplaceable {
		p.queue[n-1].end = position
		p.next = position
		return
	}
	for _, c := range p.queue {
		c.irreplaceable = true
	}
	p.push(newChunk(position, time.Now()))
}

// rewind follows a log that was cut back. Records that were fetched from beyond the
// cut are still delivered, but their offsets will be used again, so they commit nothing.
func (p *partition) rewind(to committer.Position) {
	if to.Offset >= p.next.Offset {
		return
	}
	p.emit(Truncated, p.next.Offset, to.Offset)
	p.next = to
	for _, c := range p.queue {
		c.irreplaceable = true
		if to.Offset < c.ceiling.Offset {
			c.ceiling = to
		}
	}
	if p.ledger != nil {
		p.ledger.Rewind(to)
	}
}

func (p *partition) shouldPark() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.parked && time.Since(p.movedAt) >= stuckAfter && p.memory.queuesShort()
}

// park gives back all of the queue but the one record that is needed to try again.
// If that is more than its share it gives back all, and fetches again after a rest.
// Only the partition's goroutine calls it, between offers.
func (p *partition) park() bool {
	share := p.memory.queueLimit / 2 / int64(max(len(p.session.assigned()), 1))
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == 0 || len(p.queue[0].records) == 0 || p.queue[0].records[0].Offset < p.logStart ||
		slices.ContainsFunc(p.queue, func(c *chunk) bool { return c.irreplaceable }) {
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
	for _, c := range p.queue {
		some := c.records[:min(n, len(c.records))]
		sample = append(sample, some...)
		n -= len(some)
		c.lent = c.lent || len(some) > 0
	}
	return sample
}
