package quality

import (
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/quality/internal/baseline"
)

// Health is how a topic is doing now.
type Health struct {
	Topic string `json:"topic"`
	// Newest is zero before the first record. Then the age counts from when the topic was first expected.
	Newest     time.Time `json:"newest_event,omitzero"`
	AgeSeconds float64   `json:"age_seconds"`
	Stale      bool      `json:"stale"`
	// Delay is that of the newest window that has settled.
	Delay *Quantiles `json:"delay_seconds,omitempty"`
	// Drift has the measures that are in a break. It is nil without enough history.
	Drift []Drift `json:"drift,omitzero"`
	// LearnedSeconds is the span of event time from which drift has learned what is normal.
	LearnedSeconds float64 `json:"learned_seconds,omitempty"`
	// Failures counts the records that failed each of Config.Rules in this process.
	Failures []int64 `json:"-"`
	// Constraints does the same for those that any record has failed, by name.
	Constraints map[string]int64 `json:"-"`
	// Settled is nil until a window has settled.
	Settled *Settled `json:"-"`
}

// settledDelay is a settled window's delay and counts. It is cached, because it is read far more often than it changes.
type settledDelay struct {
	// The cache is valid while the window's start and records stay the same.
	start, records int64
	quantiles      *Quantiles
	counts         *Settled
}

// Health describes every topic, in order.
func (p *Profiler) Health() []Health {
	p.learnAll()
	topics := p.sortedTopics()
	all := make([]Health, len(topics))
	for i, t := range topics {
		all[i] = p.health(t)
	}
	return all
}

func (p *Profiler) health(t *topic) Health {
	now := p.config.Now()
	p.mu.Lock()
	defer p.unlock()
	h := Health{Topic: t.name, Failures: slices.Clone(t.failures), Constraints: maps.Clone(t.constraints)}
	age := now.Sub(t.since)
	if t.newest > 0 {
		h.Newest = time.UnixMilli(t.newest).UTC()
		age = now.Sub(h.Newest)
	}
	h.AgeSeconds = max(age, 0).Round(time.Millisecond).Seconds()
	h.Stale = p.config.MaxAge > 0 && age > p.config.MaxAge

	l := &t.learning
	h.Drift = p.drift(&l.learned)
	if l.first != 0 {
		h.LearnedSeconds = float64(l.nextVolume-l.first) / 1000
	}
	for _, w := range slices.Backward(t.windows) {
		if p.isSettled(w, now) {
			d := p.delay(t, w, now)
			h.Delay = d.quantiles
			h.Settled = d.counts
			if p.isSilentSince(t, d.start, d.quantiles, now) {
				h.Settled = new(Settled)
			}
			break
		}
	}
	if silence, isBreak := p.judgeSilence(t, h.Delay, now); isBreak {
		h.Drift = slices.DeleteFunc(h.Drift, func(d Drift) bool { return d.Measure == silence.Measure })
		h.Drift = slices.Insert(h.Drift, 0, silence)
	}
	return h
}

// judgeSilence judges the empty windows since the last one with records. It learns nothing, since their records may only be held up.
func (p *Profiler) judgeSilence(t *topic, delay *Quantiles, now time.Time) (silence Drift, isBreak bool) {
	l := &t.learning
	m := l.bySubject[subject{measure: volume}]
	if m == nil || delay == nil || !p.hasHistory.Load() {
		return silence, false
	}
	overdue := p.overdue(delay, now)
	next, _ := t.search(l.nextVolume)
	if overdue < l.nextVolume || next < len(t.windows) && t.windows[next].start <= overdue {
		return silence, false
	}
	s := volumeSample(0)
	left, isBreak := m.Judge(baseline.Point{Start: overdue - overdue%p.width, Width: p.width, Chance: s.widen}, l.nextVolume)
	silence = m.describeBreak(0, left, l.nextVolume, overdue)
	return silence, isBreak && !p.isAccepted(l.nextVolume)
}

// overdue returns the latest start of a window that counts as empty if it has no records yet, judged by the delay of the last window.
func (p *Profiler) overdue(delay *Quantiles, now time.Time) int64 {
	late := int64(delay.P99 * 1000 * (1 + 3*quantileError))
	return now.UnixMilli() - late - p.settleMillis() - p.width
}

// delay needs p.mu held, and releases it while it computes.
func (p *Profiler) delay(t *topic, w *window, now time.Time) settledDelay {
	d := settledDelay{start: w.start, records: w.records}
	if d.start == t.delay.start && d.records == t.delay.records {
		return t.delay
	}
	s := p.newSnapshot(t)
	v := p.view(w, now)
	p.unlock()
	profile := s.profile([]*view{v}, pastView{})
	d.quantiles = profile.Delay
	d.counts = &Settled{profile.Records, profile.Rules}
	p.mu.Lock()
	if len(t.hidden) == len(s.hidden) {
		t.delay = d
	}
	return d
}

// Bytes returns about how much memory the windows take.
func (p *Profiler) Bytes() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bytes
}
