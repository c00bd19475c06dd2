package results

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/support/backoff"
	"github.com/weir/weir/internal/support/budget"
)

const (
	// maxBatchBytes is the most that is written at once. A larger result goes alone.
	maxBatchBytes = 2 << 20
	// Pace looks at the queues every paceEvery, and does not wait for a write that has taken longer than paceLimit.
	paceEvery, paceLimit = time.Millisecond, 2 * time.Second
)

// batchBytes leaves each destination room for the batch that it is writing and the next, within half of the share.
func batchBytes(b *budget.Budget, destinations int) int {
	return int(min(b.Share(budget.Results)/int64(4*destinations), maxBatchBytes))
}

// makeRoom brings the API's results and all the queues within their share. Either may use what
// the other leaves, and each is sure of half. The caller must hold h.mu.
func (h *Hub) makeRoom() {
	b := h.config.Budget
	for b.Over(budget.Results) {
		if !h.store.cutAbove(b.Share(budget.Results)/2) && !h.dropFromLongestQueue() {
			return
		}
	}
}

// dropFromLongestQueue reports whether any queue had a result that it may drop.
func (h *Hub) dropFromLongestQueue() bool {
	var longest *queue
	most := 0
	for _, q := range h.queues {
		if bytes := q.droppableBytes(); bytes > most {
			longest = q
			most = bytes
		}
	}
	if longest != nil {
		longest.dropOldest()
	}
	return longest != nil
}

// Pace waits while a destination that is working has a whole batch waiting, or until ctx ends. Call it
// between the results of a burst, so that they do not push each other out. It waits for no destination that fails or hangs.
func (h *Hub) Pace(ctx context.Context) {
	for _, q := range h.queues {
		for q.isBehind() {
			if backoff.Sleep(ctx, paceEvery) != nil {
				return
			}
		}
	}
}

// Yield is Pace for a caller that must not be held up: it waits for a millisecond at most.
func (h *Hub) Yield() {
	if slices.ContainsFunc(h.queues, (*queue).isBehind) {
		time.Sleep(paceEvery)
	}
}

// Takers reports whether any destination gets the results of a kind and name, and whether one gets their State.
func (h *Hub) Takers(kind Kind, name string) (takesValue, takesState bool) {
	source, _ := h.sourceOf(kind, name)
	return len(source.Destinations) > 0, h.ScopeOf(kind, name).Scope == "group"
}
