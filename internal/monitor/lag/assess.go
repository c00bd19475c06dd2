package lag

import (
	"fmt"
	"time"
)

// assess turns what was learnt of a log into figures. It does no I/O.
func (l *log) assess(now time.Time) Partition {
	p := Partition{
		Topic: l.topic, Partition: l.number, Position: Unknown, Start: Unknown, End: Unknown, Figures: unknownFigures,
		HeadroomAtMost: Unknown, LagOffsets: Unknown, LostRecords: Unknown, OpenRecords: Unknown, produceRate: Unknown, consumeRate: Unknown,
		trend: unknownTrend,
	}
	if l.position >= 0 {
		p.Position = Figure(l.position)
	}
	if l.err != nil {
		p.Gaps = []Gap{gapOf(EveryFigure, l.err)}
		return p
	}
	p.Start = Figure(l.start)
	p.End = Figure(l.end())
	trusted := l.trustsConsumer()
	r := l.observe()
	switch {
	case l.position > l.high:
		p.unknown(EveryFigure, OffsetAhead, "the offset in %s is %d, and the log ends at %d: the topic was made again or cut back, or this is another cluster", l.key, l.position, l.high)
		return p
	case l.position < 0 && l.start < l.high:
		p.unknown(EveryFigure, NoOffset, "the consumer has no offset in %s: it never committed there, or the offset has expired", l.key)
		return p
	case l.position < 0: // wherever it starts, there is nothing to read
		l.position = l.high
		l.oldest = oldest{from: l.high, at: l.high}
	}
	p.produceRate = r.produced
	p.consumeRate = r.consumed
	p.LagOffsets = Figure(l.high - l.position)
	p.LostRecords = Figure(max(l.start-l.needs(), 0))
	p.OpenRecords = Figure(l.high - l.end())
	p.exposed = l.oldest.at < l.high

	age, why := l.age(now, trusted)
	p.LagRecords = 0
	p.LagSeconds = 0
	p.Estimated = p.exposed && l.oldest.estimated
	switch behind := l.oldest.at < l.end(); {
	case behind:
		p.LagRecords = Figure(l.end() - l.position)
		p.LagSeconds = age
		if !age.Known() {
			p.Gaps = append(p.Gaps, why(SecondsFigure))
		}
	case p.LostRecords > 0:
		p.LagRecords = Figure(l.end() - l.position)
		p.LagSeconds = Unknown
		p.unknown(SecondsFigure, Deleted, "all that was unread in %s has been deleted, so its age is not known", l.key)
	}
	p.trend = r.withAge(p.LagRecords, p.LagSeconds)
	l.assessHeadroom(&p, r, age, why, now)
	return p
}

func (p *Partition) unknown(figure string, reason Reason, format string, args ...any) {
	p.Gaps = append(p.Gaps, Gap{Figure: figure, Reason: reason, Detail: fmt.Sprintf(format, args...)})
}

// age returns the age of the first unread record, or 0 if there is none. If the age is unknown, why gives the reason.
func (l *log) age(now time.Time, trusted bool) (age Figure, why func(figure string) Gap) {
	stamped := l.oldest.time
	if trusted && !l.oldest.found() {
		stamped = l.told
	}
	switch {
	case l.oldest.at >= l.high:
		return 0, nil
	case !stamped.IsZero():
		return Figure(max(now.Sub(stamped).Seconds(), 0)), nil
	case l.oldestErr != nil && !l.oldest.found():
		return Unknown, func(figure string) Gap { return gapOf(figure, l.oldestErr) }
	}
	return Unknown, func(figure string) Gap {
		return Gap{Figure: figure, Reason: NoTimestamp, Detail: fmt.Sprintf("the oldest unread record of %s has no timestamp", l.key)}
	}
}

// assessHeadroom works out which retention limit will delete an unread record first. Kafka deletes a
// whole segment once its newest record is due, and does not say where segments end. So weir assumes
// the worst: that the unread record is the newest of its segment.
func (l *log) assessHeadroom(p *Partition, r rates, age Figure, why func(string) Gap, now time.Time) {
	byTime := Never
	if l.retention.seconds != Never {
		byTime = l.retention.seconds - age
	}
	bySize, byteRate := l.bySize(r, age)
	byStart := Unknown
	if len(l.steps) > 0 && (p.exposed || l.retention.err != nil) {
		byStart = l.startReaches(l.oldest.at, now)
	}
	if l.retention.err != nil && byStart.Known() {
		byTime = Never
		bySize = Never
	}
	p.keptFor = l.retention.seconds.Or(Never)
	p.besidesTime = min(bySize, byStart.Or(Never))

	soonest := Never
	p.Limit = NoLimit
	for i, left := range []Figure{byTime, bySize, byStart} {
		if left < soonest {
			soonest = left
			p.Limit = []Limit{ByTime, BySize, ByLogStart}[i]
		}
	}
	switch {
	case p.LostRecords > 0:
		p.Headroom = 0
		p.HeadroomAtMost = 0
		p.Limit = ""
		return
	case soonest <= 0 || (byTime + bySize).Known():
		p.Headroom = max(soonest, 0)
		if p.Limit != ByLogStart {
			segment := min(l.retention.segmentSeconds, (l.retention.segmentBytes / byteRate).Or(Never))
			p.HeadroomAtMost = max(soonest+segment, 0)
		}
		return
	case l.retention.err != nil:
		p.Gaps = append(p.Gaps, gapOf(HeadroomFigure, l.retention.err))
	case !byTime.Known():
		p.Gaps = append(p.Gaps, why(HeadroomFigure))
	case r.produced.Known() && l.sizeErr != nil:
		p.Gaps = append(p.Gaps, gapOf(HeadroomFigure, l.sizeErr))
	default:
		p.unknown(HeadroomFigure, NoRateYet, noRateDetail)
	}
	p.Limit = ""
}

// bySize returns when the bytes from the unread record on will reach the topic's limit, and how fast they come.
func (l *log) bySize(r rates, age Figure) (left, byteRate Figure) {
	if l.retention.bytes == Never {
		return Never, Unknown
	}
	var unread Figure
	if l.oldest.at < l.high {
		unread = Figure(l.high-l.oldest.at) * l.offsetBytes
	}
	byteRate = r.produced
	if byteRate != 0 {
		byteRate *= l.offsetBytes
	}
	// A pause between bursts must not look safe, so the rate at which the backlog was written counts too.
	byteRate = max(byteRate, r.growth, unread/max(age.Or(Never), Figure(rateWindow.Seconds())))
	switch room := l.retention.bytes - unread; {
	case room <= 0 && unread > 0:
		return (room / byteRate).Or(0), byteRate
	case byteRate == 0:
		return Never, byteRate
	default:
		return room / byteRate, byteRate
	}
}

// HeadroomAt brings the headroom up to date between readings, from where the consumer is
// now, the age of its oldest unread record, and the time since the reading.
func (p Partition) HeadroomAt(position int64, age, since time.Duration) Figure {
	moved := Figure(position) != p.Position
	switch {
	case !p.Headroom.Known() || (p.LostRecords > 0 && Figure(position) < p.Start):
		return p.Headroom
	case moved:
		return max(min(p.keptFor-Figure(age.Seconds()), p.besidesTime.Or(p.Headroom)), 0)
	case !p.exposed: // it has been behind only for as long as its oldest record is old
		since = min(since, age)
	}
	return max(min(p.keptFor-Figure(age.Seconds()), p.Headroom-Figure(since.Seconds())), 0)
}
