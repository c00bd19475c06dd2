package quality

import (
	"container/heap"
	"slices"
	"sync"

	"github.com/weir/weir/internal/support/budget"
)

// Pool is the memory that a process's profilers share. None has any of it reserved: when
// the pool is full, whichever has most gives up its oldest windows. It is safe for concurrent use.
type Pool struct {
	budget *budget.Budget

	// mu may be taken while a profiler's is held, and never the other way round.
	mu        sync.Mutex
	profilers ranking[*Profiler]
	// windows and outboxes are the bytes of all profilers together.
	windows, outboxes int64
}

// NewPool returns a pool that stays within a budget's share for profiles.
func NewPool(b *budget.Budget) *Pool { return &Pool{budget: b} }

// membership is what a pool knows of one profiler.
type membership struct {
	*ranked[*Profiler]
	outboxBytes int64
	hasLeft     bool
}

func (o *Pool) join(p *Profiler) {
	o.mu.Lock()
	defer o.mu.Unlock()
	p.member.ranked = o.profilers.join(p)
}

// LeavePool gives the profiler's memory back to its pool. Call it once nothing more is tallied, absorbed or published.
func (p *Profiler) LeavePool() {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := p.config.Pool
	if o == nil || p.member.hasLeft {
		return
	}
	p.member.hasLeft = true
	o.mu.Lock()
	defer o.mu.Unlock()
	o.windows -= p.member.bytes
	o.outboxes -= p.member.outboxBytes
	o.budget.Charge(budget.Profiles, -p.member.bytes-p.member.outboxBytes)
	heap.Remove(&o.profilers, p.member.index)
}

// unlock releases p.mu, and tells the pool of any change in the profiler's memory.
func (p *Profiler) unlock() {
	defer p.mu.Unlock()
	o := p.config.Pool
	if o == nil || p.member.hasLeft {
		return
	}
	windows := p.bytes - p.member.bytes
	outbox := p.outboxBytes - p.member.outboxBytes
	if windows == 0 && outbox == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.windows += windows
	o.outboxes += outbox
	o.profilers.update(p.member.ranked, p.bytes)
	p.member.outboxBytes = p.outboxBytes
	o.budget.Charge(budget.Profiles, windows+outbox)
}

// excess returns by how much the windows are over, and who has most. An eighth
// of the share is left for evicted windows that wait in outboxes.
func (o *Pool) excess() (bytes int64, largest *Profiler) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.profilers) == 0 {
		return 0, nil
	}
	return o.windows - o.budget.Share(budget.Profiles)/8*7, o.profilers.largest()
}

// isBackedUp reports whether the outboxes are over their part of the share.
func (o *Pool) isBackedUp() bool {
	if o == nil {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.outboxes > o.budget.Share(budget.Profiles)/8
}

// shrink evicts until the pool has room, and returns the profilers that must publish
// what they evicted. The caller must hold no profiler's mu. A nil pool does nothing.
func (o *Pool) shrink() (senders []*Profiler) {
	for o != nil {
		excess, p := o.excess()
		if excess <= 0 {
			break
		}
		p.mu.Lock()
		// It gives a step at a time, since another may soon have most.
		p.shrinkTo(p.bytes - min(excess, p.bytes/8+1))
		if len(p.outbox) > 0 && !slices.Contains(senders, p) {
			senders = append(senders, p)
		}
		p.unlock()
	}
	return senders
}
