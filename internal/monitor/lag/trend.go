package lag

import "time"

// A consumer that keeps up still has a backlog, which grows until each commit and then drops.
// Two readings can fall anywhere on that sawtooth, so their difference alone shows no trend.
const (
	// closeBehind is how long records may have waited for a consumer that is caught up, whatever its trend.
	closeBehind Figure = 2
	// commitPause is the longest time between commits that is taken for normal. It is twice a Kafka client's default.
	commitPause Figure = 10
	// stallAfter is how long records wait for a consumer that does not move before it is stalled.
	stallAfter Figure = 90
	// leastGain is the smallest difference between the two rates that counts, as a share of the produced rate.
	leastGain = 0.02

	noTrendDetail = "the backlog has not been seen to grow or shrink by more than its commits explain"
)

// presence says whether anything is there to read a backlog.
type presence int

const (
	// unseen is for a consumer that joins no group, such as a Spark stream.
	unseen presence = iota
	present
	deserted
)

// floor is a backlog as it was seen just after a commit, which is its low point.
type floor struct {
	at      time.Time
	backlog int64
	// excess is the most of it that can have been produced since the commit.
	excess Figure
}

// trend is what the readings so far say of a backlog. That of several partitions is their sum.
type trend struct {
	// gain is how fast the backlog shrinks, and doubt is how much of that the timing of commits could explain.
	gain, doubt Figure
	// wait is how long the unread records have been in the log, as far as can be told.
	wait Figure
	// trails says that some of what was there at the reading before is still unread.
	trails bool
	// moved says that the position has moved lately. stood is how long the backlog has been seen to wait for the next move.
	moved bool
	stood Figure
	// excused is how long records wait by design.
	excused Figure
}

// excusedBy allows for two intervals of load jobs, since a rebalance can make records miss one, and for the job itself.
func excusedBy(loadInterval time.Duration) Figure {
	if loadInterval == 0 {
		return 0
	}
	return 2*Figure(loadInterval.Seconds()) + stallAfter
}

var unknownTrend = trend{gain: Unknown, doubt: Unknown, wait: Unknown}

func (t *trend) add(other trend) {
	t.gain += other.gain
	t.doubt += other.doubt
	t.wait = max(t.wait, other.wait)
	t.trails = t.trails || other.trails
	t.moved = t.moved || other.moved
	t.stood = max(t.stood, other.stood)
	t.excused = max(t.excused, other.excused)
}

func secondsBetween(then, now time.Time) Figure { return Figure(now.Sub(then).Seconds()) }

// follow carries the latest floor on to a new sample, and notes since when its backlog has waited.
func (t *track) follow(now *sample) {
	now.waitsSince = now.at
	if len(t.samples) == 0 {
		return
	}
	last := t.last
	now.floor = last.floor
	if now.position == last.position && last.backlog() > 0 {
		now.waitsSince = last.waitsSince
	}
	if now.position == last.position && now.backlog() > 0 {
		return
	}
	sinceCommit := min(commitPause/secondsBetween(last.at, now.at), 1)
	now.floor = floor{at: now.at, backlog: now.backlog(), excess: Figure(now.high-last.high) * sinceCommit}
	for i := range t.samples {
		if t.samples[i].floor.at.IsZero() {
			t.samples[i].floor = now.floor
		}
	}
}

// trendTo compares floors where it has seen two, and otherwise the rates, which a single commit can sway.
func (t *track) trendTo(now sample, r rates) trend {
	then := t.samples[0]
	stood := secondsBetween(now.waitsSince, now.at)
	found := trend{
		gain:   r.consumed - r.produced,
		doubt:  r.produced * commitPause / secondsBetween(then.at, now.at),
		trails: now.position < t.last.high,
		moved:  r.consumed > 0 && stood < stallAfter,
		stood:  stood,
	}
	if span := secondsBetween(then.floor.at, now.floor.at); span > 0 && stood < stallAfter {
		found.gain = Figure(then.floor.backlog-now.floor.backlog) / span
		found.doubt = max(then.floor.excess, now.floor.excess) / span
	}
	return found
}

// withAge completes a trend with the age of the first unread record. A timestamp may be an event's
// own time, so the time that the backlog took to arrive counts instead, where that is shorter.
func (r rates) withAge(backlog, age Figure) trend {
	t := r.trend
	t.wait = age
	if t.moved && r.produced > 0 {
		t.wait = min(age.Or(Never), backlog/r.produced)
	}
	if backlog == 0 {
		t.stood = 0 // the offsets that are left hold no record
	}
	t.wait = max(t.wait, t.stood)
	return t
}

// project names the state of a backlog, and works out the time to catch up with it.
func (r *Reading) project(backlog, produced Figure, t trend, consumer presence) State {
	alive := consumer == present || t.moved
	evidence := max(t.doubt, leastGain*produced)
	r.CatchUp = Unknown
	switch {
	case !backlog.Known():
		return NotKnown
	case backlog == 0, t.wait <= max(closeBehind, t.excused) && alive:
		r.CatchUp = 0
		r.close = true
		return CaughtUp
	case t.excused > 0 && !t.moved && alive && t.stood < t.excused: // the records are old, but their job may not be due yet
		r.addGap(Gap{Figure: CatchUpFigure, Reason: NoTrend, Detail: noTrendDetail})
	case t.stood > 0 && !t.moved && (consumer == deserted || t.wait >= stallAfter || t.stood >= stallAfter):
		r.CatchUp = Never
		return Stalled
	case t.moved && t.trails && -t.gain > evidence:
		r.CatchUp = Never
		return FallingBehind
	case t.wait < commitPause && alive:
		r.CatchUp = 0
		return CaughtUp
	case t.gain > evidence:
		r.CatchUp = backlog / t.gain
		return CatchingUp
	case !t.gain.Known():
		r.addGap(Gap{Figure: CatchUpFigure, Reason: NoRateYet, Detail: noRateDetail})
	default:
		r.addGap(Gap{Figure: CatchUpFigure, Reason: NoTrend, Detail: noTrendDetail})
	}
	return Behind
}

// CloseBehind reports whether the consumer is so little behind that its trend does not matter.
func (r Reading) CloseBehind() bool { return r.close }

// Undecided reports whether further readings could show a trend that this one does not.
func (r Reading) Undecided() bool { return r.State == Behind || r.State == CaughtUp && !r.close }
