package convert

import (
	"context"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sink/table"
)

// This file gives a clock to a partition that has no commit to take one from. Its own timestamps usually
// do. But one record that is stamped in the future lifts the rank of all that follow it, and the changes in
// a new partition, or in one that has lost its commit and that record, would lose to those until its time has come.

const (
	// clockSlack is how far producers' clocks may differ from weir's and from each other's.
	clockSlack = time.Minute
	// zoneSlack is how far ahead all of a producer's records are, at most, if it takes local time for UTC.
	zoneSlack = 15 * time.Hour
)

// boundClock labels a route's table before it gets a change whose rank has been lifted in that way.
func (o *upsertOutput) boundClock(ctx context.Context, c *Conversion, route *Route) {
	clock := c.Memo.Clock
	ahead := clock - c.Received.UnixMilli()
	if ahead <= clockSlack.Milliseconds() || clock <= route.clockBound.Load() {
		return
	}
	isLifted := ahead > zoneSlack.Milliseconds() || clock-Stamp(c.Record(), c.Received) > clockSlack.Milliseconds()
	// Where several topics share keys, a clock that begins at the bound would no longer compare with the others'.
	if !isLifted || !o.converter.options.Live || o.OrderBy != "" && o.OrderBy != config.OrderByOffset {
		return
	}
	if c.Received.UnixMilli() < route.boundAgainAt.Load() {
		return
	}
	// Rows do not wait for this label, as they do not for the group's.
	if err := route.Table.Stream.Table().RaiseClockBound(ctx, clock); err != nil {
		route.boundAgainAt.Store(time.Now().Add(traceAgainAfter).UnixMilli())
		return
	}
	route.clockBound.Store(clock)
}

// FirstClock returns the clock with which a topic's partitions begin if they have no commit.
func (c *Converter) FirstClock(ctx context.Context, topic string, topicID [16]byte) (clock int64, err error) {
	now := time.Now().UnixMilli()
	for _, output := range c.outputs {
		spec := output.spec()
		name, err := c.source.TableFor(spec, topic, "")
		if spec.Mode != config.Upsert || err != nil {
			continue
		}
		t := c.tables.Table(name)
		traced, err := t.FindTrace(ctx, table.Trace{Group: c.source.Config.Group, Topic: topic, TopicID: topicID}, spec.Evolve)
		var bound int64
		if err == nil {
			bound, err = t.ClockBound(ctx)
		}
		if err != nil {
			return 0, &OutputError{spec, name.String(), err}
		}
		// Kafka drops a topic's commits with it. The changes in a new one of its name are later than all the old, whatever their timestamps.
		if traced == table.EarlierTopic || bound > now {
			clock = max(clock, now, bound+1)
		}
	}
	return clock, nil
}
