package committer

import (
	"context"
	"errors"
	"time"
)

const (
	// publishers bounds the calls to the Publisher that are in flight.
	publishers = 64
	// retireTimeout is short, because retiring only frees quota.
	retireTimeout = 2 * time.Second
)

var errNoPublisher = errors.New("the stored commit names rows to publish, and nothing is configured that could")

// publish starts one attempt to publish a ledger's due streams. It runs on its own goroutine, so that
// a slow stream delays only its own partition.
func (c *Committer) publish(l *Ledger) {
	l.mu.Lock()
	defer l.mu.Unlock()
	due := l.owner.publishDue()
	if len(due) == 0 || l.publishing != nil {
		return
	}
	done := make(chan struct{})
	l.publishing = done
	c.calls.Go(func() {
		var failure error
		var isPending bool
		for _, mark := range due {
			err := c.publishOne(mark)
			lost := errors.Is(err, ErrStreamLost)
			if errors.Is(err, ErrPending) {
				isPending = true
				continue
			}
			if err != nil && !lost {
				failure = err
				continue
			}
			l.mu.Lock()
			l.owner.published(mark.Stream, lost)
			l.mu.Unlock()
		}
		l.mu.Lock()
		stranded := l.owner.stranded()
		l.isPending = isPending
		l.mu.Unlock()
		if c.owns(l) && c.life.Err() == nil {
			c.config.OnPublish(l.partition, failure)
			if stranded {
				c.config.OnStop(ErrStreamLost)
			}
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.publishing = nil
		close(done)
	})
}

func (c *Committer) publishOne(mark Mark) error {
	if c.config.Publisher == nil {
		return errNoPublisher
	}
	c.slots <- struct{}{}
	defer func() { <-c.slots }()
	return c.config.Publisher.Publish(c.life, mark.Stream, mark.Rows)
}

func (l *Ledger) awaitPublishing(ctx context.Context) {
	l.mu.Lock()
	publishing := l.publishing
	l.mu.Unlock()
	if publishing != nil {
		select {
		case <-publishing:
		case <-ctx.Done():
		}
	}
}

func (c *Committer) retire(l *Ledger, leaving bool) {
	l.mu.Lock()
	streams := l.owner.retireDue(leaving)
	l.mu.Unlock()
	for _, stream := range streams {
		c.calls.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), retireTimeout)
			defer cancel()
			select {
			case c.slots <- struct{}{}:
				c.config.Publisher.Retire(ctx, stream)
				<-c.slots
			case <-ctx.Done():
			}
		})
	}
}
