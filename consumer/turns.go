package consumer

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/support/backoff"
	"github.com/weir/weir/internal/support/budget"
)

// A handler may use freeScratch for working memory unasked. For more it takes a turn, and for more than
// turnScratch a rarer kind of turn too. So working memory does not grow with the number of partitions.
const freeScratch, turnScratch = 128 << 10, 4 << 20

// turns has a slot for each handler that may be above one of those sizes, and for each batch that may be read in pieces.
type turns struct {
	medium, large, streams chan struct{}
	// cores has a slot for each batch that may be decompressed at once, since a decompressor takes megabytes.
	cores chan struct{}
	// oversized counts the open tickets whose rows came of such a turn.
	oversized *atomic.Int64
}

func newTurns(total int64) turns {
	scale := max(total/budget.DefaultTotal, 1)
	return turns{
		medium: make(chan struct{}, 4*scale), large: make(chan struct{}, scale), streams: make(chan struct{}, 2*scale),
		cores: make(chan struct{}, runtime.GOMAXPROCS(0)), oversized: new(atomic.Int64),
	}
}

// Scratch waits until the handler may have so many bytes of working memory in all. They are the handler's until it returns.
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
		if err := b.awaitRoomForRows(ctx); err != nil {
			return err
		}
	}
	if bytes > b.scratch {
		m.budget.Charge(budget.Tapes, int64(bytes-b.scratch))
		b.scratch = bytes
	}
	return nil
}

// awaitRoomForRows keeps large records from piling up rows that are far larger than their reservations.
func (b *Batch) awaitRoomForRows(ctx context.Context) error {
	m := b.partition.memory
	for m.isOverdrawn() && m.oversized.Load() > 0 {
		if err := backoff.Sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// endTurns gives back the handler's working memory.
func (b *Batch) endTurns() {
	b.partition.memory.budget.Charge(budget.Tapes, -int64(b.scratch))
	for _, slots := range b.turns {
		<-slots
	}
}
