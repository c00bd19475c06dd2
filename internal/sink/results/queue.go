package results

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/backoff"
	"github.com/weir/weir/internal/support/budget"
)

// receipt counts the writes that a call of Deliver waits for.
type receipt struct {
	owed      atomic.Int64
	stopped   atomic.Bool
	withdrawn atomic.Bool
	done      chan struct{}
}

// newReceipt starts the count at one, so that it cannot reach zero early. The
// caller settles that one once every write is queued.
func newReceipt() *receipt {
	r := &receipt{done: make(chan struct{})}
	r.owed.Add(1)
	return r
}

func (r *receipt) settle() {
	if r != nil && r.owed.Add(-1) == 0 {
		close(r.done)
	}
}

func (r *receipt) err() error {
	if r.stopped.Load() {
		return ErrStopped
	}
	return nil
}

// waiting is an item in one queue.
type waiting struct {
	*item
	turn    uint64
	receipt *receipt
}

func (w waiting) size() int { return len(w.line) + len(w.Value) + len(w.State) + overhead }

// queue feeds one destination, in order.
type queue struct {
	destination Destination
	// reader is nil unless the destination is a topic.
	reader     *reader
	health     health
	wake       chan struct{}
	budget     *budget.Budget
	batchBytes int

	mu sync.Mutex
	// Items in published may be dropped for room. Those in delivered may not, but
	// their callers wait, which limits how many there are.
	published, delivered []waiting
	publishedBytes       int
	turns                uint64
	closed               bool
	// takenAt is when the batch that is being written was taken. It is zero between batches.
	takenAt time.Time
}

func newQueue(destination Destination, b *budget.Budget, log *zap.Logger) *queue {
	q := &queue{destination: destination, budget: b, wake: make(chan struct{}, 1)}
	q.health.log = log.With(zap.String("destination", destination.Name()))
	if t, ok := destination.(*topic); ok {
		q.reader = newReader(t, q.health.log)
	}
	return q
}

func (q *queue) add(it *item, r *receipt) {
	if q.reader == nil && it.State != nil {
		bare := *it
		bare.State = nil
		it = &bare
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.turns++
	w := waiting{it, q.turns, r}
	q.reader.expect(it)
	q.charge(w.size())
	if r != nil {
		r.owed.Add(1)
	}
	switch {
	case q.closed:
		q.drop(w)
	case r != nil:
		q.delivered = append(q.delivered, w)
	default:
		q.published = append(q.published, w)
		q.publishedBytes = q.publishedBytes + w.size()
	}
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue) charge(bytes int) {
	q.health.queued.Add(int64(bytes))
	q.budget.Charge(budget.Results, int64(bytes))
}

// droppableBytes leaves out the newest result, so that one which is larger than all the room can wait alone.
func (q *queue) droppableBytes() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.published) == 0 {
		return 0
	}
	return q.publishedBytes - q.published[len(q.published)-1].size()
}

func (q *queue) dropOldest() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.published) > 1 {
		q.drop(q.pop(&q.published))
	}
}

// isBehind reports whether a whole batch waits for a destination that is working.
func (q *queue) isBehind() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.published) == 0 || q.publishedBytes < q.batchBytes {
		return false
	}
	hangs := !q.takenAt.IsZero() && time.Since(q.takenAt) > paceLimit
	return !hangs && q.health.status().Trouble == nil
}

func (q *queue) pop(from *[]waiting) waiting {
	w := (*from)[0]
	(*from)[0] = waiting{}
	*from = (*from)[1:]
	if w.receipt == nil {
		q.publishedBytes -= w.size()
	}
	return w
}

func (q *queue) finish(w waiting) {
	q.charge(-w.size())
	w.receipt.settle()
}

func (q *queue) drop(w waiting) {
	q.health.dropped.Add(1)
	q.reader.cancel(w.item)
	if w.receipt != nil {
		w.receipt.stopped.Store(true)
	}
	q.finish(w)
}

// withdraw removes the items whose caller has stopped waiting, since nothing else would limit their number.
func (q *queue) withdraw(r *receipt) {
	r.withdrawn.Store(true)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.delivered = q.dropWithdrawn(q.delivered)
}

func (q *queue) dropWithdrawn(items []waiting) []waiting {
	return slices.DeleteFunc(items, func(w waiting) bool {
		withdrawn := w.receipt != nil && w.receipt.withdrawn.Load()
		if withdrawn {
			q.drop(w)
		}
		return withdrawn
	})
}

// take returns the next batch if one is due. Otherwise it says when one will be, or zero when nothing waits.
func (q *queue) take(ending bool) (batch []waiting, due time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.takenAt = time.Time{}
	if !ending && len(q.delivered) == 0 && len(q.published) > 0 && q.publishedBytes < q.batchBytes {
		due = q.destination.linger() - time.Since(q.published[0].emitted)
		if due > 0 {
			return nil, due
		}
	}
	for size := 0; len(q.published)+len(q.delivered) > 0; {
		next := &q.published
		if len(q.published) == 0 || len(q.delivered) > 0 && q.delivered[0].turn < q.published[0].turn {
			next = &q.delivered
		}
		size += (*next)[0].size()
		if size > q.batchBytes && len(batch) > 0 {
			break
		}
		batch = append(batch, q.pop(next))
	}
	if len(batch) > 0 {
		q.takenAt = time.Now()
	}
	return batch, 0
}

// run writes until ending is closed and nothing is left, or until ctx ends.
func (q *queue) run(ctx context.Context, ending <-chan struct{}) {
	defer q.close()
	for last := false; ctx.Err() == nil; {
		batch, due := q.take(last)
		if len(batch) > 0 {
			q.send(ctx, batch)
			continue
		} else if last {
			return
		}
		var timer <-chan time.Time
		if due > 0 {
			timer = time.After(due)
		}
		select {
		case <-q.wake:
		case <-timer:
		case <-ending:
			last = true
		}
	}
}

func (q *queue) close() {
	_ = q.destination.Close() // all that was written is stored
	defer q.health.close()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for _, w := range slices.Concat(q.published, q.delivered) {
		q.drop(w)
	}
	q.published = nil
	q.delivered = nil
	q.publishedBytes = 0
}

func (q *queue) send(ctx context.Context, batch []waiting) {
	for failures := 1; len(batch) > 0; failures++ {
		batch = q.attempt(ctx, batch)
		if len(batch) > 0 && backoff.Sleep(ctx, backoff.Delay(failures)) != nil {
			for _, w := range batch {
				q.drop(w)
			}
			return
		}
		batch = q.dropWithdrawn(batch)
		q.health.logDrops()
	}
}

// attempt returns what has to be written again.
func (q *queue) attempt(ctx context.Context, batch []waiting) (again []waiting) {
	items := make([]*item, len(batch))
	for i, w := range batch {
		items[i] = w.item
	}
	each, err := q.destination.write(ctx, items)
	if err != nil {
		if ctx.Err() == nil {
			q.health.fail(err)
		}
		return batch
	}
	// Go through the items newest first, since a retry must not overwrite a result that has replaced it.
	stored := map[string]bool{}
	for i, w := range slices.Backward(batch) {
		switch {
		case i >= len(each) || each[i] == nil || stored[w.key]:
			stored[w.key] = true
			q.health.written.Add(1)
		case fault.Of(each[i]).Class == fault.BadRecord:
			q.health.refuse(each[i])
		default:
			again = append(again, w)
			err = each[i]
			continue
		}
		q.finish(w)
	}
	if err != nil {
		q.health.fail(err)
	} else {
		q.health.mend()
	}
	slices.Reverse(again)
	return again
}
