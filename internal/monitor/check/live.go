package check

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/backoff"
)

const (
	commitEvery   = 2 * time.Second
	describeEvery = 30 * time.Second
	// lastWords is the time allowed for the last commit and for leaving the group.
	lastWords = 3 * time.Second
	// restAfterHold is long, because each try reads the open windows again.
	restAfterHold = 30 * time.Second
)

// Run does the check's work until ctx ends, and waits out every failure. One that is not Live runs once.
func (c *Check) Run(ctx context.Context, deliver Deliver) {
	var watching sync.WaitGroup
	defer watching.Wait()
	for _, s := range c.sides {
		if s.schemas != nil && c.Live() {
			watching.Go(func() {
				s.schemas.Watch(ctx, func(err error) {
					if err != nil {
						c.journal.warn("the schema cannot be read again, so the last good one stays in use", zap.Error(err))
					}
				})
			})
		}
	}
	if c.Live() {
		c.retry(ctx, func() error { return c.follow(ctx, deliver) })
		return
	}
	c.journal.enter(waiting)
	if len(topicsOf(c.sides)) > 0 {
		_ = backoff.Sleep(ctx, c.config.Within) // the time that the topic has to answer in
	}
	c.retry(ctx, func() error {
		c.journal.enter(running)
		if err := c.Once(ctx, Range{}, deliver, c.logFailure); err != nil {
			return fatal{err}
		}
		c.journal.trouble(nil)
		c.journal.enter(done)
		return nil
	})
	<-ctx.Done()
}

func (c *Check) retry(ctx context.Context, try func() error) {
	for failures := 1; ctx.Err() == nil; failures++ {
		err := try()
		if err == nil || ctx.Err() != nil {
			return
		}
		c.journal.trouble(err)
		pause := backoff.Delay(failures)
		if classed := fault.Of(err); isFatal(err) && classed.Class == fault.NeedsPerson {
			pause = restAfterHold
		}
		_ = backoff.Sleep(ctx, pause)
	}
}

func (c *Check) logFailure(o Outcome) {
	if o.Err != nil {
		c.journal.warn("the query failed on a window", zap.Time("window", o.Time), zap.Error(o.Err))
	} else if !o.Passed && o.Accuracy == nil {
		c.journal.warn("a window does not meet expect", zap.Time("window", o.Time))
	} else if !o.Passed {
		c.journal.warn("a window is below min_matched", zap.Time("window", o.Time), zap.Int64("total", o.Accuracy.Total), zap.Int64("matched", o.Accuracy.Matched))
	}
}

// follow keeps this process in the check's group until ctx ends.
func (c *Check) follow(ctx context.Context, deliver Deliver) error {
	// The client silently stays out of the group until its topics exist, so look for them first.
	if err := c.findTopics(ctx); err != nil {
		return err
	}
	m, err := c.join(ctx)
	if err != nil {
		return err
	}
	defer m.leave(ctx)
	for term := m.await(ctx); term != nil; term = m.await(ctx) {
		c.journal.log.Info("this process now owns the check", zap.String("group", c.config.Group))
		c.journal.update(func(s *Status) { s.Owner = true })
		c.retry(term, func() error { return c.own(term, m, deliver) })
		c.journal.update(func(s *Status) {
			*s = Status{State: s.State, Windows: s.Windows, Missed: s.Missed}
		})
	}
	return nil
}

// owner is a live run in the process that owns the check.
type owner struct {
	*logs
	member string
	// sent is the last commit that went through.
	sent        []kmsg.OffsetCommitRequestTopic
	sentFrom    int64
	triedAt     time.Time
	nextCloseAt time.Time
}

// own reads from the group's commit until the term ends, or its scratch must be made again.
func (c *Check) own(term context.Context, m *membership, deliver Deliver) error {
	r, err := c.newRun(term, deliver, c.logFailure)
	if err != nil {
		return err
	}
	defer r.release()
	r.live = true
	o := &owner{logs: newLogs(r, m.client), sentFrom: never}
	o.member, _ = m.client.GroupMetadata()
	defer o.commitLast(term)
	pause := min(max(c.config.Window/4, 50*time.Millisecond), c.config.IdleAfter/2, 500*time.Millisecond)
	for failures := 0; term.Err() == nil; {
		moved, err := o.round(term)
		if isFatal(err) || term.Err() != nil {
			return err
		}
		c.journal.trouble(err)
		if err != nil {
			failures++
			o.describedAt = time.Time{}
			_ = backoff.Sleep(term, backoff.Delay(failures))
			continue
		}
		failures = 0
		if !moved || o.lag() == 0 {
			_ = backoff.Sleep(term, pause)
		}
	}
	return nil
}

func (o *owner) round(ctx context.Context) (moved bool, err error) {
	if err := o.judge.fit(ctx); err != nil {
		return false, fatal{err}
	}
	if time.Since(o.describedAt) > describeEvery {
		if err := o.survey(ctx); err != nil {
			return false, err
		}
	}
	// A partition that is far ahead waits, so that scratch holds a few windows whatever the backlog.
	ahead := o.watermark() + o.window + o.within + o.grace + o.config.IdleAfter.Milliseconds()
	if moved, err = o.fetch(ctx, slices.DeleteFunc(slices.Clone(o.partitions), func(p *partition) bool { return p.watermark() > ahead })); err != nil {
		return moved, err
	}
	// During a backlog, closing windows gets at most a third of the time, and reading gets the rest.
	if o.closable() > o.from && (!moved || time.Now().After(o.nextCloseAt)) {
		if err := o.closeWindows(ctx); err != nil {
			return moved, err
		}
	}
	if o.from != o.sentFrom || time.Since(o.triedAt) > commitEvery {
		err = o.commitChanges(ctx)
	}
	o.journal.update(func(s *Status) {
		if ctx.Err() == nil {
			s.State = running
			s.ClosedThrough = timeOrZero(o.from)
			s.LagRecords = o.lag()
			s.ScratchBytes = o.scratch.used
		}
	})
	return moved, err
}

func (o *owner) survey(ctx context.Context) error {
	if err := o.describe(ctx); err != nil {
		return err
	}
	return o.resume(ctx)
}

func (o *owner) watermark() int64 {
	lowest := int64(forever)
	for _, p := range o.partitions {
		lowest = min(lowest, p.watermark())
	}
	return lowest
}

func (o *owner) lag() (records int64) {
	for _, p := range o.partitions {
		records += max(p.end-p.next, 0)
	}
	return records
}

// closable returns the time up to which windows can be closed. It goes no further than is needed to report the records
// read so far. Otherwise a quiet spell would close windows, and the records after it would count as late.
func (o *owner) closable() int64 {
	frees := int64(never)
	for _, p := range o.partitions {
		if len(p.marks) > 0 {
			frees = max(frees, p.marks[len(p.marks)-1].window+o.window)
		}
	}
	if o.watermark() == never {
		return never
	}
	return min(o.windowOf(o.watermark()-o.within-o.grace), frees)
}

func (o *owner) closeWindows(ctx context.Context) error {
	// A partition that was added meanwhile has records for these windows too.
	if err := o.survey(ctx); err != nil {
		return err
	}
	to := o.closable()
	began := time.Now()
	if to <= o.from {
		return nil
	}
	if err := o.closeTo(ctx, to); err != nil {
		return fatal{err}
	}
	o.from = to
	o.nextCloseAt = time.Now().Add(min(2*time.Since(began), time.Minute))
	for _, p := range o.partitions {
		p.counted = max(p.counted, p.next)
	}
	return nil
}

func (o *owner) commitChanges(ctx context.Context) error {
	o.triedAt = time.Now()
	topics := o.commits()
	if len(topics) == 0 || reflect.DeepEqual(topics, o.sent) {
		o.sentFrom = o.from
		return nil
	}
	switch err := o.commit(ctx, o.member, slices.Clone(topics)); {
	case errors.Is(err, kerr.RebalanceInProgress), errors.Is(err, kerr.IllegalGeneration):
		return nil // another pod is coming or going
	case err != nil:
		return cluster.Classify(fmt.Errorf("commit: %w", err))
	}
	o.sent = topics
	o.sentFrom = o.from
	return nil
}

// commitLast commits as the term ends, so that the next owner does not report the last windows again.
func (o *owner) commitLast(term context.Context) {
	if o.sent != nil && o.from != o.sentFrom {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(term), lastWords)
		defer cancel()
		_ = o.commitChanges(ctx) // else they are reported again, under the same ids
	}
}
