package consumer

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/weir/weir/internal/support/backoff"
	"github.com/weir/weir/internal/support/budget"
)

// A handler may use freeScratch for working memory unasked. For more it takes a turn, and for more than
// turnScratch a rarer kind of turn too. So working memory does not grow with the number of partitions.
const freeScratch, turnScratch = 128 << 10, 4 << 20

var errNoRoom = errors.New("the rows of large records have taken their share of the memory")

// turns has a slot for each handler that may be above one of those sizes, and for each batch that may be read in pieces.
type turns struct {
	medium, large, streams chan struct{}
	// cores has a slot for each batch that may be decompressed at once, since a decompressor takes megabytes.
	cores chan struct{}
}

func newTurns(total int64) turns {
	scale := max(total/budget.DefaultTotal, 1)
	return turns{
		medium: make(chan struct{}, 4*scale), large: make(chan struct{}, scale), streams: make(chan struct{}, 2*scale),
		cores: make(chan struct{}, runtime.GOMAXPROCS(0)),
	}
}

// Scratch waits until the handler may have so many bytes of working memory in all. They are the handler's until it returns.
// After an error the handler must return that, and is offered the rest of its records again.
func (b *Batch) Scratch(ctx context.Context, bytes int) error {
	m := b.partition.memory
	// Every handler takes its turns in this order, so none waits for one that waits for it.
	for _, turn := range []struct {
		above int
		slots chan struct{}
	}{{freeScratch, m.medium}, {turnScratch, m.large}}[len(b.turns):] {
		if bytes <= turn.above {
			break
		}
		select {
		case turn.slots <- struct{}{}:
			b.turns = append(b.turns, turn.slots)
		case <-ctx.Done():
			return ctx.Err()
		}
		// Waiting here would keep the turn from other topics.
		if !m.hasRoomForLargeRows(b.Topic) {
			return errNoRoom
		}
	}
	if bytes > b.scratch {
		m.budget.Charge(budget.Tapes, int64(bytes-b.scratch))
		b.scratch = bytes
	}
	return nil
}

// awaitRoomForLargeRows is for a partition whose handler has returned errNoRoom.
func (p *partition) awaitRoomForLargeRows() {
	for !p.memory.hasRoomForLargeRows(p.topic) && backoff.Sleep(p.taking, 10*time.Millisecond) == nil {
		if p.shouldPark() {
			p.park()
		}
	}
}

// endTurns gives back the handler's working memory.
func (b *Batch) endTurns() {
	b.partition.memory.budget.Charge(budget.Tapes, -int64(b.scratch))
	for _, slots := range b.turns {
		<-slots
	}
}
