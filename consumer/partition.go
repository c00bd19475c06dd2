package consumer

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/support/backoff"
)

// stuckAfter is how long a partition may keep its queue without moving, when memory is short.
const stuckAfter = 2 * time.Second

type partitionKey struct {
	topic  string
	number int32
}

// partition is one assignment of one partition.
type partition struct {
	partitionKey
	session *session
	memory  *memory

	// The context taking ends when a revoke begins. ctx ends when the revoke stops waiting for open tickets.
	taking, ctx         context.Context
	stopTaking, abandon context.CancelFunc
	queued, idle, done  chan struct{}

	mu sync.Mutex
	// ledger is nil until the start is known.
	ledger *committer.Ledger
	// stored is the group's commit, as fetched; its offset is -1 if there was none.
	stored   committer.Position
	metadata committer.Metadata
	topicID  [16]byte
	// memo is about the records that were taken, and before the first, about those below the commit.
	memo committer.Memo
	// member is the id of the group member that was assigned the partition.
	member string
	// takingOver is set while the ledger carries out the previous owner's intent. Nothing may be read meanwhile.
	takingOver bool
	// inherited is where that intent ends, and keptAt is when the poll loop saw that it was carried out.
	inherited committer.Position
	keptAt    time.Time

	queue []*queuedBatch
	// next follows the last record that was queued.
	next committer.Position
	// open counts the tickets that have not ended.
	open    int
	movedAt time.Time
	steering

	// logStart and end are the log's bounds as Kafka last reported them, or -1.
	logStart, end int64
	// fetchedEnd is the end that came with the last records. Unlike a survey, a fetch names the topic by its id.
	fetchedEnd int64
	// unreadSince estimates the time of the record at next.
	unreadSince time.Time
}

func newPartition(s *session, key partitionKey, stored committer.Position, metadata committer.Metadata) *partition {
	p := &partition{
		partitionKey: key, session: s, memory: s.memory,
		queued: make(chan struct{}, 1), idle: make(chan struct{}, 1), done: make(chan struct{}),
		stored: stored, metadata: metadata, next: stored, logStart: -1, end: -1, unreadSince: time.Now(),
	}
	p.paused = true
	p.member, _ = s.client.GroupMetadata()
	p.ctx, p.abandon = context.WithCancel(context.Background())
	p.taking, p.stopTaking = context.WithCancel(s.ctx)
	return p
}

// withMemo completes a position that follows the records which were taken. It needs p.mu held.
func (p *partition) withMemo(position committer.Position) committer.Position {
	position.Memo = p.memo
	return position
}

func (p *partition) concern(activity string) concern { return concern{activity, p.topic, p.number} }

func (p *partition) emit(kind EventKind, from, to int64) {
	p.session.config.OnEvent(Event{Kind: kind, Topic: p.topic, Partition: p.number, From: from, To: to})
}

// run offers the queue's records to the handler, in order, until a revoke begins.
func (p *partition) run() {
	defer close(p.done)
	for failures := 0; p.taking.Err() == nil; {
		q := p.head()
		if q == nil {
			select {
			case <-p.queued:
			case <-p.taking.Done():
			}
			continue
		}
		batch := p.reserve(q)
		if batch == nil {
			continue
		}
		err := p.offer(batch)
		if p.taking.Err() != nil {
			return
		}
		if errors.Is(err, errNoRoom) {
			p.awaitRoomForLargeRows()
			continue
		}
		if err != nil || failures > 0 {
			p.session.report(p.concern("handle"), err)
		}
		if err == nil {
			failures = 0
			continue
		}
		failures++
		if p.shouldPark() {
			p.park()
		}
		_ = backoff.Sleep(p.taking, backoff.Delay(failures))
	}
}

func (p *partition) offer(batch *Batch) error {
	err := p.session.config.Handle(p.taking, batch)
	batch.endTurns()
	if batch.taken {
		return err
	}
	p.memory.cancel(batch.reservation)
	if err == nil {
		return errors.New("the handler took no record, and gave no reason")
	}
	return err
}

// head returns the first batch that has records, and finishes the empty ones before it.
func (p *partition) head() *queuedBatch {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.queue) > 0 {
		q := p.queue[0]
		if len(q.records) > 0 {
			return q
		}
		p.ledger.Track(p.withMemo(q.after(0)), q.received).Finish()
		p.pop()
	}
	return nil
}

// reserve waits for the memory that a batch and its rows will need, so that no later
// stage has to. It returns nil if the partition was revoked or parked meanwhile.
func (p *partition) reserve(q *queuedBatch) *Batch {
	// A parked partition asks for its whole batch's size. Its one record would often fit, and refill a queue that does not.
	bytes := max(q.bytes, q.parkedBytes)
	allowance := min(4*bytes, p.memory.flightLimit()/16)
	reserved := p.memory.reserve(p.topic, bytes+allowance, 2*(batchOverhead+recordBytes(&q.records[0])))
	for {
		select {
		case <-reserved.granted:
			if reserved.bytes < bytes+allowance {
				q = p.splitHead(reserved.bytes / 2)
				allowance = reserved.bytes / 2
			}
			return p.newBatch(q, reserved, int(allowance))
		case <-p.taking.Done():
		case <-time.After(stuckAfter / 2):
			if p.memory.stuckFor(reserved) < stuckAfter || !p.shouldPark() || !p.park() {
				continue
			}
		}
		p.memory.cancel(reserved)
		return nil
	}
}

func (p *partition) newBatch(q *queuedBatch, reserved *reservation, allowance int) *Batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	replay, count := p.replayOf(q.records)
	return &Batch{
		Topic: p.topic, Partition: p.number, TopicID: p.topicID, Records: q.records[:count], Received: q.received, Allowance: allowance,
		Replay: replay, Memo: p.memo, offeredMemo: p.memo, Assignment: p.ctx, partition: p, queued: q, reservation: reserved,
	}
}

// finish waits, once the partition has stopped taking records, for its open tickets.
func (p *partition) finish(deadline context.Context) {
	<-p.done
	p.mu.Lock()
	p.dropQueue()
	for p.open > 0 && deadline.Err() == nil {
		p.mu.Unlock()
		select {
		case <-p.idle:
		case <-deadline.Done():
		}
		p.mu.Lock()
	}
	p.mu.Unlock()
}
