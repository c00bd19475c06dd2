package check

import (
	"context"
	"sync/atomic"

	"github.com/weir/weir/internal/support/budget"
)

const (
	// minStateBytes is what a run may keep however many others there are.
	minStateBytes = 32 << 10
	// maxQueries is how many queries run at once. Each has working memory of its own, for sorting.
	maxQueries = 2
)

// Pool is the memory that a process's checks share. What does not fit goes to scratch disk. It is safe for concurrent use.
type Pool struct {
	budget *budget.Budget
	// runs counts the checks that are reading. One that another process owns, or that is done, has no part.
	runs    atomic.Int64
	queries chan struct{}
}

// NewPool returns a pool that stays within a budget's share for checks.
func NewPool(b *budget.Budget) *Pool {
	return &Pool{budget: b, queries: make(chan struct{}, maxQueries)}
}

// Share keeps the check within a pool, and has it announce a pod to its group. The pod may be nil. Call it before
// the check runs. Without it, the check has the share of a default budget to itself.
func (c *Check) Share(pool *Pool, pod func() string) {
	c.pool = pool
	c.config.Cluster.Pod = pod
}

// takeTurn waits until a query may run. Call done when it has ended.
func (p *Pool) takeTurn(ctx context.Context) (done func(), err error) {
	select {
	case p.queries <- struct{}{}:
		return func() { <-p.queries }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// account is one run's part of a pool.
type account struct {
	pool *Pool
	held int64
}

func (p *Pool) open() *account {
	p.runs.Add(1)
	return &account{pool: p}
}

func (a *account) close() {
	a.hold(0)
	a.pool.runs.Add(-1)
}

// hold says how much the run has now.
func (a *account) hold(bytes int64) {
	if bytes != a.held {
		a.pool.budget.Charge(budget.Checks, bytes-a.held)
		a.held = bytes
	}
}

// even returns an equal part of the share.
func (a *account) even() int64 {
	return max(a.pool.budget.Share(budget.Checks)/a.pool.runs.Load(), minStateBytes)
}

// limit returns the most that the run may hold now: what the others leave, and at least an even
// part. So it falls as others grow, and a run that has more than its part gives that back.
func (a *account) limit() int64 {
	b := a.pool.budget
	others := b.Held(budget.Checks) - a.held
	return max(b.Share(budget.Checks)-others, a.even())
}
