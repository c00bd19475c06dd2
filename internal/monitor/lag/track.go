package lag

import "time"

const (
	// rateWindow is how far back present rates go.
	rateWindow   = 5 * time.Minute
	sampleGap    = rateWindow / 30
	stepsKept    = 8
	noRateDetail = "a rate takes two readings"
)

// track is what the readings so far have seen of a partition.
type track struct {
	topicID [16]byte
	last    sample
	// samples reach back rateWindow, oldest first.
	samples []sample
	// steps are the moves of the log's start that the topic's retention does not account for.
	steps  []sample
	oldest oldest
	// offsetBytes is the average number of bytes that an offset takes.
	offsetBytes Figure
}

type sample struct {
	at                            time.Time
	position, start, stable, high int64
	size                          Figure
	first                         time.Time
	floor                         floor
	// waitsSince is the first reading that saw a backlog at this position.
	waitsSince time.Time
}

// backlog leaves out what an open transaction keeps from the consumer.
func (s sample) backlog() int64 {
	if s.position > s.stable {
		return s.high - s.position
	}
	return s.stable - s.position
}

func newTrack(topicID [16]byte) *track {
	return &track{
		topicID: topicID, last: sample{position: -1, start: -1, stable: -1, high: -1},
		oldest: oldest{from: -1, at: -1}, offsetBytes: Unknown,
	}
}

// rates are per second. They are unknown until there are two readings, and growth is 0 if the sizes are unknown.
type rates struct {
	produced, consumed, growth Figure
	trend                      trend
}

var unknownRates = rates{produced: Unknown, consumed: Unknown, trend: unknownTrend}

// observe adds this reading to the track.
func (l *log) observe() rates {
	now := sample{at: l.listedAt, position: l.position, start: l.start, stable: l.stable, high: l.high, size: l.size, first: l.first}
	if l.size.Known() && l.localStart < l.high {
		l.offsetBytes = l.size / Figure(l.high-l.localStart)
	}
	l.noteStep(now)
	return l.add(now)
}

func (t *track) add(now sample) rates {
	if now.position < t.last.position || now.high < t.last.high || (t.last.position < 0) != (now.position < 0) { // it was reset, or has only now begun
		t.samples = nil
	}
	for len(t.samples) > 1 && now.at.Sub(t.samples[1].at) >= rateWindow {
		t.samples = t.samples[1:]
	}
	t.follow(&now)
	r := unknownRates
	if len(t.samples) > 0 && now.at.After(t.samples[0].at) {
		then := t.samples[0]
		span := Figure(now.at.Sub(then.at).Seconds())
		r.produced = Figure(now.high-then.high) / span
		r.consumed = Figure(now.position-then.position) / span
		r.growth = max(now.size-then.size, 0).Or(0) / span
		r.trend = t.trendTo(now, r)
	}
	if len(t.samples) == 0 || now.at.Sub(t.samples[len(t.samples)-1].at) >= sampleGap {
		t.samples = append(t.samples, now)
	}
	t.last = now
	return r
}

// noteStep records a move of the log's start that the known retention does not explain. Such a move comes
// from a job that deletes records, or from a retention setting that weir may not read.
func (l *log) noteStep(now sample) {
	if l.last.start < 0 || now.start <= l.last.start {
		return
	}
	expired := l.retention.seconds < Never && (l.last.first.IsZero() || Figure(now.at.Sub(l.last.first).Seconds()) >= l.retention.seconds)
	// Retention by size never leaves less than its limit. The margin is for brokers that do.
	full := l.retention.bytes < Never && (l.offsetBytes*Figure(now.high-now.start)).Or(Never) >= l.retention.bytes/2
	// Kafka Streams deletes only the records that it has committed, so such a move is no threat to it.
	follows := len(l.samples) > 0 && l.samples[0].position < now.position && l.samples[0].position <= now.start && now.start <= now.position
	if expired || full || follows {
		l.steps = nil
		return
	}
	l.steps = append(l.steps[max(len(l.steps)-stepsKept+1, 0):], now)
}

// startReaches returns when the log's start will pass an offset, if it keeps its pace. It moves a
// segment at a time, so the pace is taken from step to step, and counted from the last one.
func (t *track) startReaches(offset int64, now time.Time) Figure {
	if len(t.steps) < 2 {
		return Unknown
	}
	first := t.steps[0]
	last := t.steps[len(t.steps)-1]
	span := last.at.Sub(first.at).Seconds()
	since := now.Sub(last.at).Seconds()
	if since > 3*span/float64(len(t.steps)-1) { // it has stopped
		return Unknown
	}
	return Figure(float64(offset-last.start)*span/float64(last.start-first.start) - since)
}
