package quality

import (
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/weir/weir/quality/internal/baseline"
)

const day = int64(24 * time.Hour / time.Millisecond)

// learned is what is normal for a topic, and which of its measures have broken away from that.
type learned struct {
	// first is the start of the first window that was learned. nextVolume and nextColumns are those of
	// the next to be learned, and differ while a backlog is evicted. Each is 0 at first.
	first, nextVolume, nextColumns int64
	// measures are in the order in which they were first seen.
	measures  []*tracked
	bySubject map[subject]*tracked
	bytes     int64
	// limit, if it is not 0, is the size that memory was found to have room for.
	limit int64
}

// tracked is one measure's history.
type tracked struct {
	subject
	baseline.Series
	// first is the start of the first window that the series has learned.
	first int64
	// seen is the start of the latest window that had a value. While the series is broken, value and left are that window's.
	seen  int64
	value float64
	left  baseline.Range
	// list is as in the column's label.
	list int32
}

func (m *tracked) bytes() int64 {
	const indexBytes = 64
	bytes := int64(unsafe.Sizeof(*m)) + indexBytes + int64(len(m.column))
	if m.HasSeasons() {
		bytes += baseline.SeasonBytes
	}
	return bytes
}

// describeBreak is for a break that has lasted from one window's start to another's.
func (m *tracked) describeBreak(value float64, left baseline.Range, since, until int64) Drift {
	d := m.describe(value, left)
	d.Since = time.UnixMilli(since).UTC()
	knowsWeek := until-m.first >= baseline.LearningTime.Milliseconds() && !m.WantsSeasons()
	d.Tentative = !knowsWeek && (m.measure == volume || m.measure == mean)
	return d
}

func (l *learned) hasRoom(bytes int64) bool { return l.limit == 0 || l.bytes+bytes <= l.limit }

func (l *learned) add(m *tracked) {
	if l.bySubject == nil {
		l.bySubject = map[subject]*tracked{}
	}
	l.measures = append(l.measures, m)
	l.bySubject[m.subject] = m
	l.bytes += m.bytes()
}

func (l *learned) forget(isForgotten func(*tracked) bool) {
	kept := l.measures
	l.measures = nil
	l.bySubject = nil
	l.bytes = 0
	for _, m := range kept {
		if !isForgotten(m) {
			l.add(m)
		}
	}
}

// shed gives up a quarter of the memory for good: first the columns' seasons, then means, empty rates, null rates, and the volume last.
func (l *learned) shed() {
	l.limit = max(l.bytes/4*3, 1)
	for _, m := range slices.Backward(l.measures) {
		if l.bytes > l.limit && m.measure != volume && m.HasSeasons() {
			m.DropSeasons()
			l.bytes -= baseline.SeasonBytes
		}
	}
	dropped := map[*tracked]bool{}
	for _, kind := range []measure{mean, emptyRate, nullRate, volume} {
		for _, m := range slices.Backward(l.measures) {
			if l.bytes > l.limit && m.measure == kind && (kind != volume || len(l.measures) == 1) {
				dropped[m] = true
				l.bytes -= m.bytes()
			}
		}
	}
	l.forget(func(m *tracked) bool { return dropped[m] })
}

// observe judges and learns one sample of the window at start, unless there is no room for its measure.
func (p *Profiler) observe(l *learned, start int64, s sample) {
	m := l.bySubject[s.subject]
	if m == nil {
		m = &tracked{subject: subject{s.measure, strings.Clone(s.column)}, first: start}
		if !l.hasRoom(m.bytes()) {
			return
		}
		l.add(m)
	}
	if p.isNewNormal(m, start) {
		l.bytes -= m.bytes()
		m.Series = baseline.Series{}
		m.first = start
		l.bytes += m.bytes()
	}
	if m.WantsSeasons() && (m.measure == volume && l.limit != 1 || l.hasRoom(baseline.SeasonBytes)) {
		m.AddSeasons()
		l.bytes += baseline.SeasonBytes
	}
	m.seen = start
	m.value = s.value
	m.left, _ = m.Observe(baseline.Point{Start: start, Width: p.width, Value: s.value, Chance: s.widen})
}

// isNewNormal reports whether a measure is in a break from which it should learn anew.
func (p *Profiler) isNewNormal(m *tracked, start int64) bool {
	since, isBroken := m.BrokenSince()
	if !isBroken {
		return false
	}
	// Reading often begins with a few late records, whose thin windows are no measure of the traffic that follows.
	history := since - m.first
	isTrueStart := m.measure == volume && m.value > m.left.High && history < day && start-since > history
	return isTrueStart || m.measure == mean && m.IsCounter() || p.isAccepted(since) && start+p.width > p.config.AcceptDrift.UnixMilli()
}

func (p *Profiler) isAccepted(since int64) bool {
	return !p.config.AcceptDrift.IsZero() && since < p.config.AcceptDrift.UnixMilli()
}

// observeColumns judges and learns the columns of the window at start.
func (p *Profiler) observeColumns(l *learned, start int64, columns *table) {
	l.nextColumns = start + p.width
	columns.samples(func(s sample) { p.observe(l, start, s) })
	hasHidden := false
	for _, m := range l.measures {
		if m.seen == start && m.measure != nullRate || m.measure == volume {
			continue
		}
		c := columns.find(m.column, -1)
		if c != nil {
			m.list = c.list
			hasHidden = hasHidden || c.hidden && m.tellsValues()
			continue
		}
		// A column that the window's schemas lack counts as null throughout.
		places := columns.places(&label{path: m.column, list: m.list})
		if m.measure == nullRate && places >= minPlaces {
			p.observe(l, start, rateSample(m.subject, places, places))
		} else if m.measure == emptyRate && columns.records >= minPlaces {
			p.observe(l, start, rateSample(m.subject, 0, columns.records))
		}
	}
	if hasHidden {
		l.forget(func(m *tracked) bool {
			c := columns.find(m.column, -1)
			return m.tellsValues() && c != nil && c.hidden
		})
	}
}

// drift lists the measures that are in a break. It is nil while too little has been learned to judge any.
func (p *Profiler) drift(l *learned) (drift []Drift) {
	for _, m := range l.measures {
		if drift == nil && m.IsJudging() {
			drift = []Drift{}
		}
		since, isBroken := m.BrokenSince()
		if !isBroken || m.measure == mean && m.IsCounter() || p.isAccepted(since) {
			continue
		}
		drift = append(drift, m.describeBreak(m.value, m.left, since, m.seen))
	}
	sortDrift(drift)
	return drift
}

// expected gives each measure of a window the range that is now normal for its hour, or else the one that it was flagged for leaving.
func (p *Profiler) expected(l *learned, start int64, columns *table, flagged []Drift) (all []Drift) {
	isFlagged := map[[2]string]bool{}
	for _, d := range flagged {
		isFlagged[[2]string{d.Measure, d.Column}] = true
	}
	take := func(s sample) {
		m := l.bySubject[s.subject]
		if m == nil || isFlagged[[2]string{measureNames[s.measure], s.column}] || s.measure == mean && m.IsCounter() {
			return
		}
		if r, isKnown := m.Expect(baseline.Point{Start: start, Width: p.width, Chance: s.widen}); isKnown {
			all = append(all, s.describe(s.value, r))
		}
	}
	take(volumeSample(columns.records))
	columns.samples(take)
	all = append(all, flagged...)
	sortDrift(all)
	return all
}
