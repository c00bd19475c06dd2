package worker

import (
	"context"
	"sync"
	"time"
)

// sweepEvery is how soon the rows of an ended delivery are let go.
const sweepEvery = 100 * time.Millisecond

// Pool delivers the rows of one output.
type Pool struct {
	config  Config
	read    chan *job
	answers chan answer
	stopped chan struct{}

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
		config: config.withDefaults(),
		read:   make(chan *job), answers: make(chan answer), stopped: make(chan struct{}),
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
	case p.read <- &job{Delivery: delivery, ctx: ctx}:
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
		case j := <-p.read:
			if p.lanes[j.To] == nil {
				_, ordered := j.To.(Ordered)
				p.lanes[j.To] = &lane{config: &p.config, ordered: ordered}
			}
			p.lanes[j.To].add(j, time.Now())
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
			l.abandon(func(j *job) bool { return j.ctx.Err() != nil })
		}
		if l.empty() {
			delete(p.lanes, to)
			p.publish(to, Trouble{})
			continue
		}
		// Past the pool's bound each lane may still have one, so that none starves behind stalled ones.
		for p.inFlight < 4*p.config.InFlight || l.inFlight == 0 {
			r, due := l.next(now)
			if r == nil {
				if !due.IsZero() && due.Before(wake) {
					wake = due
				}
				break
			}
			p.inFlight++
			rows := r.parts.rows()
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
		l.abandon(func(*job) bool { return true })
		p.publish(to, Trouble{})
	}
}
