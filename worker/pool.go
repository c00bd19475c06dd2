package worker

import (
	"context"
	"sync"
	"time"
)

// sweepEvery is how often the pool abandons the rows of deliveries whose context has ended.
const sweepEvery = 100 * time.Millisecond

// Pool delivers the rows of one output.
type Pool struct {
	config    Config
	submitted chan *pendingDelivery
	answers   chan answer
	stopped   chan struct{}

	// Only Run touches these.
	lanes    map[Destination]*lane
	inFlight int
	sweptAt  time.Time

	mu       sync.Mutex
	troubles map[Destination]Trouble
}

type answer struct {
	to      Destination
	request *request
	err     error
}

// New returns a pool, which works once Run is called.
func New(config Config) *Pool {
	return &Pool{
		config:    config.withDefaults(),
		submitted: make(chan *pendingDelivery), answers: make(chan answer), stopped: make(chan struct{}),
		lanes: map[Destination]*lane{}, troubles: map[Destination]Trouble{},
	}
}

// Submit hands over a delivery, which is tried until it is done or ctx ends. It
// never waits for a destination, so the caller must bound what it submits.
func (p *Pool) Submit(ctx context.Context, delivery Delivery) {
	if len(delivery.Rows) == 0 {
		delivery.Done(Receipt{})
		return
	}
	select {
	case p.submitted <- &pendingDelivery{Delivery: delivery, ctx: ctx}:
	case <-p.stopped:
		delivery.Done(Receipt{Abandoned: len(delivery.Rows)})
	}
}

// Troubles lists the destinations that are failing now.
func (p *Pool) Troubles() []Trouble {
	p.mu.Lock()
	defer p.mu.Unlock()
	var troubles []Trouble
	for to, trouble := range p.troubles {
		trouble.To = to
		troubles = append(troubles, trouble)
	}
	return troubles
}

// Run delivers until ctx ends, and then abandons what is left. Call it once.
func (p *Pool) Run(ctx context.Context) {
	defer p.stop()
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case d := <-p.submitted:
			if p.lanes[d.To] == nil {
				_, ordered := d.To.(Ordered)
				shared, _ := d.To.(Shared)
				sorting, _ := d.To.(Sorting)
				p.lanes[d.To] = &lane{config: &p.config, ordered: ordered, shared: shared, sorting: sorting}
			}
			p.lanes[d.To].add(d, time.Now())
		case a := <-p.answers:
			if p.take(a) && ctx.Err() == nil {
				p.config.OnError(a.to, a.err)
			}
		case <-timer.C:
		}
		wake := p.dispatch(ctx, time.Now())
		if len(p.lanes) > 0 {
			timer.Reset(time.Until(wake))
		}
	}
}

// dispatch sends what is due, and returns when to look again.
func (p *Pool) dispatch(ctx context.Context, now time.Time) time.Time {
	sweep := now.Sub(p.sweptAt) >= sweepEvery
	if sweep {
		p.sweptAt = now
	}
	wake := p.sweptAt.Add(sweepEvery)
	for to, l := range p.lanes {
		if sweep {
			l.abandon(func(d *pendingDelivery) bool { return d.ctx.Err() != nil })
		}
		if l.empty() {
			delete(p.lanes, to)
			p.publish(to, Trouble{})
			continue
		}
		// Even when the pool is full, a lane may have one request in flight, so that stalled lanes cannot starve it.
		for p.inFlight < 4*p.config.InFlight || l.inFlight == 0 {
			r, due := l.next(now)
			if r == nil {
				if !due.IsZero() && due.Before(wake) {
					wake = due
				}
				break
			}
			p.inFlight++
			rows := r.ranges.rows()
			go func() { p.answers <- answer{to, r, to.Write(ctx, rows)} }()
		}
	}
	return wake
}

func (p *Pool) take(a answer) (failed bool) {
	p.inFlight--
	l := p.lanes[a.to]
	failed = l.answer(a.request, a.err, time.Now())
	p.publish(a.to, l.trouble)
	return failed
}

func (p *Pool) publish(to Destination, trouble Trouble) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if trouble.Err == nil {
		delete(p.troubles, to)
	} else {
		p.troubles[to] = trouble
	}
}

func (p *Pool) stop() {
	close(p.stopped)
	for p.inFlight > 0 {
		p.take(<-p.answers)
	}
	for to, l := range p.lanes {
		l.abandon(func(*pendingDelivery) bool { return true })
		p.publish(to, Trouble{})
	}
}
