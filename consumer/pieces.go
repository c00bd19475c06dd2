package consumer

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/backoff"
)

// This file reads a batch that is too large to decompress whole. The client
// is paused meanwhile, and the batch is fetched apart and queued in pieces.

// errMoved ends a reading whose partition has been parked or moved, and so wants other records.
var errMoved = errors.New("the partition has moved")

// readInPieces queues the rest of the batch that has an offset, and then hands the partition back to the client.
func (p *partition) readInPieces(from cluster.Position) {
	var err error
	select {
	case p.memory.streams <- struct{}{}:
		err = p.fetchPieces(p.taking, from)
		<-p.memory.streams
	case <-p.taking.Done():
	}
	if unreadable, ok := errors.AsType[*cluster.UnreadableError](err); ok {
		err = fault.Hold(fault.RequestRefused, err, "to go on without it, "+fault.SetOffset(p.session.config.Pipeline, p.topic, p.number, unreadable.Last+1))
	}
	p.handBack(err)
}

// handBack has the poll loop move the client to the end of what was read apart.
func (p *partition) handBack(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inPieces = false
	p.afterPieces = true
	p.mustSeek = true
	if err != nil && !errors.Is(err, errMoved) && p.taking.Err() == nil {
		p.failedAt = time.Now()
		p.session.report(p.concern("fetch"), cluster.Classify(err))
	}
}

func (p *partition) leaderEpoch() int32 {
	_, epoch, _ := p.session.client.PartitionLeader(p.topic, p.number)
	return epoch
}

// checkLeader is for the poll loop, once it has moved the client and before it takes another record.
// The client itself checks its position against any leader that comes later, so no change falls between the two.
func (p *partition) checkLeader() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.afterPieces = false
	epoch := p.leaderEpoch()
	if epoch == p.piecesEpoch {
		return
	}
	p.piecesEpoch = epoch
	p.inPieces = true
	p.session.background.Go(func() {
		p.followNewLeader()
		p.handBack(nil)
	})
}

// followNewLeader goes back if a new leader lacks records that were read in pieces. The client
// has checked only its own position, which is before them, and does not check one that it is moved to.
func (p *partition) followNewLeader() {
	for failures := 1; ; failures++ {
		err := p.rewindToEpochEnd()
		if p.taking.Err() != nil {
			return
		}
		p.session.report(p.concern("fetch"), cluster.Classify(err))
		if err == nil || backoff.Sleep(p.taking, backoff.Delay(failures)) != nil {
			return
		}
	}
}

func (p *partition) rewindToEpochEnd() error {
	p.mu.Lock()
	epoch := p.next.LeaderEpoch
	p.mu.Unlock()
	ctx, cancel := context.WithTimeout(p.taking, requestTimeout)
	defer cancel()
	versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, p.session.client)
	if epoch < 0 || err == nil && !serves(versions, kmsg.OffsetForLeaderEpoch.Int16()) {
		return nil
	}
	ends, err := kadm.NewClient(p.session.client).OffsetForLeaderEpoch(ctx, kadm.OffsetForLeaderEpochRequest{p.topic: {p.number: epoch}})
	end, isAnswered := ends[p.topic][p.number]
	if !isAnswered || end.Err != nil {
		return cmp.Or(err, end.Err, cluster.ErrUnanswered)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if end.EndOffset >= 0 && p.taking.Err() == nil {
		p.rewind(committer.Position{Offset: end.EndOffset, LeaderEpoch: end.LeaderEpoch})
	}
	return nil
}

func (p *partition) fetchPieces(ctx context.Context, from cluster.Position) error {
	client := p.session.client
	leader, _, err := client.PartitionLeader(p.topic, p.number)
	if err != nil {
		return err
	}
	// A broker sends the first batch whole, however little is asked for.
	fetch := cluster.Fetch{Isolation: cluster.ReadCommitted, MaxBytes: math.MaxInt32, PartitionBytes: 1}
	answer, err := fetch.SendOne(ctx, client.Broker(int(leader)), from)
	if err != nil {
		return err
	}
	if len(answer.RecordBatches) == 0 {
		return kerr.ErrorForCode(answer.ErrorCode)
	}
	pieces, err := answer.Pieces()
	if err != nil {
		return err
	}
	defer pieces.Close()
	for pieces.More() {
		if err := p.awaitAppetite(ctx, answer.From.Offset); err != nil {
			return err
		}
		if err := p.queuePiece(ctx, answer, pieces); err != nil {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Its last records were compacted away, or all were aborted.
	// Unlike after a gap, Kafka still has the queued records, so the partition may still be parked.
	if !p.hasMovedFrom(answer.From.Offset) && p.next.Offset < pieces.End {
		p.push(newQueuedBatch(committer.Position{Offset: pieces.End, LeaderEpoch: pieces.LeaderEpoch}, time.Now()))
	}
	return nil
}

// awaitAppetite waits while the partition's queue is slow, as the client would be paused for.
func (p *partition) awaitAppetite(ctx context.Context, next int64) error {
	for {
		p.mu.Lock()
		isSlow := len(p.queue) > 1 && time.Since(p.queue[1].received) >= slowAfter
		// A partition that is stuck must leave its turn to others.
		hasMoved := p.hasMovedFrom(next) || isSlow && time.Since(p.movedAt) >= stuckAfter
		p.mu.Unlock()
		if hasMoved {
			return errMoved
		}
		if !isSlow {
			return nil
		}
		if err := backoff.Sleep(ctx, steerEvery); err != nil {
			return err
		}
	}
}

// hasMovedFrom needs p.mu held.
func (p *partition) hasMovedFrom(next int64) bool {
	return p.next.Offset != next || p.parked || time.Now().Before(p.restUntil) || p.taking.Err() != nil
}

// queuePiece queues the next piece's records from the answer's position on, and moves that position past them.
func (p *partition) queuePiece(ctx context.Context, answer *cluster.Fetched, pieces *cluster.Pieces) error {
	cost, err := pieces.Next()
	if err != nil {
		return err
	}
	if err := p.memory.admit(ctx, cost); err != nil {
		return err
	}
	defer p.memory.unfetch(cost)
	fetched, err := pieces.Parse()
	if err != nil || len(fetched.Records) == 0 {
		return err
	}
	now := time.Now()
	batches, _ := p.cut(fetched, now)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hasMovedFrom(answer.From.Offset) {
		return errMoved
	}
	p.pushFetched(batches, fetched, now)
	answer.From.Offset = p.next.Offset
	return nil
}
