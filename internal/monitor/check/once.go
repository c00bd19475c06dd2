package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/backoff"
)

// stalledAfter is how long a single run waits when its fetches bring nothing, although a log has more records.
const stalledAfter = time.Minute

// Range bounds a single run by event time. A zero time is no bound.
type Range struct{ From, To time.Time }

// Once judges the inputs as they are now, and shows each window to see. It joins no group and commits nothing.
func (c *Check) Once(ctx context.Context, period Range, deliver Deliver, see func(Outcome)) error {
	r, err := c.newRun(ctx, deliver, see)
	if err != nil {
		return err
	}
	defer r.release()
	r.from = millisOrNever(period.From)
	if !period.To.IsZero() {
		r.to = period.To.UnixMilli()
	}
	fmt.Fprint(r.digest, r.from, r.to)
	tables, err := c.openTables(ctx)
	defer tables.close()
	if err != nil {
		return err
	}
	if len(tables.sides) > 0 {
		fmt.Fprint(r.digest, r.began.UnixNano()) // a table has no order, and no version, to know its rows by
		r.hidesKeys = r.hidesKeys || tables.readsTagged()
	}
	if len(tables.sides) == len(c.sides) {
		if judged, err := r.judge.judgeInBigQuery(ctx, tables); err != nil {
			return err
		} else if judged {
			return r.flush(ctx)
		}
	}
	if err := r.readSides(ctx, tables); err != nil {
		return err
	}
	if err := r.checkReadable(); err != nil {
		return err
	}
	return r.closeTo(ctx, r.to)
}

// readSides reads the tables last, so that no query is billed while another side is down.
func (r *run) readSides(ctx context.Context, tables *tables) (err error) {
	for _, s := range r.sides {
		if s.Mongo != nil {
			err = r.readCollection(ctx, s)
		} else if s.Topic == "" && s.Table == nil {
			err = r.readFiles(ctx, s)
		}
		if err != nil {
			return err
		}
	}
	if err := r.readTopics(ctx); err != nil {
		return err
	}
	for _, s := range tables.sides {
		if err := r.readTable(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// checkReadable fails if a side has records, and none that could be read.
func (r *run) checkReadable() error {
	for side := range r.sides {
		if r.kept[side] == 0 && r.broken[side] > 0 {
			return mend(fmt.Errorf("none of the %s's %d records can be read", sideNames[side], r.broken[side]), "see the warning about the first of them")
		}
	}
	if r.kept[source] == 0 {
		r.journal.warn("the source has no records to judge")
	}
	return nil
}

// mend classes an error in a run's input as one that a person must fix, and attaches the remedy.
func mend(cause error, remedy string) error { return fault.Hold(fault.BadInput, cause, remedy) }

func (r *run) readTopics(ctx context.Context) error {
	if len(topicsOf(r.sides)) == 0 {
		return nil
	}
	client, err := cluster.NewClient(r.config.Cluster)
	if err != nil {
		return err
	}
	defer client.Close()
	l := newLogs(r, client)
	if err := r.persist(ctx, func() error { return l.bound(ctx) }); err != nil {
		return err
	}
	unread := slices.Clone(l.partitions)
	for movedAt, failures := time.Now(), 0; ; {
		unread = slices.DeleteFunc(unread, func(p *partition) bool { return p.next >= p.stop && p.gap == noGap })
		if len(unread) == 0 {
			return nil
		}
		moved, err := l.fetch(ctx, unread)
		if moved {
			movedAt = time.Now()
			failures = 0
		} else {
			failures++
		}
		switch {
		case isFatal(err), ctx.Err() != nil, err != nil && failures >= 2*triesOnce:
			return cmp.Or(err, ctx.Err())
		case time.Since(movedAt) > stalledAfter:
			return errors.New("kafka sends no more records, though the topic has some")
		case err != nil:
			_ = l.describe(ctx) // the next fetch shows whether it helped
		}
		if !moved {
			_ = backoff.Sleep(ctx, backoff.Delay(failures))
		}
	}
}

// bound sets where each partition starts and stops.
func (l *logs) bound(ctx context.Context) error {
	if err := l.describe(ctx); err != nil {
		return err
	}
	starts, startsErr := l.offsetsAt(ctx, l.partitions, cluster.LogStart)
	ends, endsErr := l.offsetsAt(ctx, l.partitions, cluster.LogEnd)
	// A record's Kafka timestamp is seldom much earlier than its event.
	firsts := starts
	err := error(nil)
	if from := l.from - l.lookBack(source) - farFuture.Milliseconds(); from > 0 {
		firsts, err = l.offsetsAt(ctx, l.partitions, from)
	}
	if err := cmp.Or(startsErr, endsErr, err); err != nil {
		return err
	}
	for _, p := range l.partitions {
		p.next = firsts[p]
		p.stop = ends[p]
		switch {
		case p.next < 0:
			p.next = p.stop
		case p.next == starts[p]:
			l.beginAtStart(p, starts[p], ends[p])
		}
		fmt.Fprint(l.digest, p.topic.name, p.number, p.next, p.stop)
	}
	return nil
}
