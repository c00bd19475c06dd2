package replay

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/worker"
)

// discardRound is how many letters are marked, and then erased, at once.
const discardRound = 10_000

// Discard gives up on dead letters, so that none of them is ever replayed or backfilled.
type Discard struct {
	Filter deadletter.Filter
	// Erase also deletes the letters from the store, and takes those that have a mark already.
	Erase bool
	// DryRun only reports the letters.
	DryRun bool
	// Report hears of each letter once it is done with, and Waiting of each passing error.
	Report  func(deadletter.Letter) error
	Waiting func(error)
}

// Run marks the letters before it erases them, so the same command finishes what an interrupted one began.
func (d Discard) Run(ctx context.Context, store deadletter.Store) error {
	d.Filter.Pending = !d.Erase
	var round []deadletter.Letter
	err := store.Read(ctx, d.Filter, func(letter deadletter.Letter) error {
		letter.Record.Key = nil
		letter.Record.Value = nil
		letter.Record.Headers = nil
		round = append(round, letter)
		if len(round) < discardRound {
			return nil
		}
		full := round
		round = nil
		return d.finish(ctx, store, full)
	})
	if err != nil || len(round) == 0 {
		return err
	}
	return d.finish(ctx, store, round)
}

func (d Discard) finish(ctx context.Context, store deadletter.Store, letters []deadletter.Letter) error {
	if !d.DryRun {
		if err := d.change(ctx, store, letters); err != nil {
			return err
		}
	}
	for _, letter := range letters {
		if err := d.Report(letter); err != nil {
			return err
		}
	}
	return nil
}

func (d Discard) change(ctx context.Context, store deadletter.Store, letters []deadletter.Letter) error {
	var marks [][]byte
	ids := map[string]bool{}
	now := time.Now()
	for _, letter := range letters {
		ids[letter.ID] = true
		letter.DiscardedAt = now
		marks = store.EncodeMark(marks, letter, now)
	}
	if _, err := deliverAll(ctx, []worker.Delivery{{To: store, Rows: marks}}, d.Waiting); err != nil {
		return fmt.Errorf("mark the letters as discarded: %w", err)
	}
	if !d.Erase {
		return nil
	}
	if err := store.Erase(ctx, d.Filter.Pipeline, ids); err != nil {
		return fmt.Errorf("the letters are discarded, but not all are erased; run the same command again once this is mended: %w", err)
	}
	return nil
}
