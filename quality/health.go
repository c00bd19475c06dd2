package quality

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Health is how a topic is doing now.
type Health struct {
	Topic string `json:"topic"`
	// Newest is zero before the first record. Then the age counts from when the topic was first expected.
	Newest     time.Time `json:"newest_event,omitzero"`
	AgeSeconds float64   `json:"age_seconds"`
	Stale      bool      `json:"stale"`
	// Delay and Drift are those of the newest window that has settled. Drift is nil without enough history.
	Delay *Quantiles `json:"delay_seconds,omitempty"`
	Drift []Drift    `json:"drift,omitzero"`
	// Failures counts the records that failed each of Config.Rules in this process.
	Failures []int64 `json:"-"`
}

// assessment is a settled window's delay and drift. It is cached, because it is read far more often than it changes.
type assessment struct {
	// start is the window's, and records counts the window and its history. The cache is valid while both stay the same.
	start, records int64
	delay          *Quantiles
	drift          []Drift
	// silence is the drift of the next window, if that stays empty.
	silence []Drift
}

// Health describes every topic, in order.
func (p *Profiler) Health() []Health {
	p.mu.Lock()
	topics := slices.SortedFunc(maps.Values(p.topics), func(a, b *topic) int { return cmp.Compare(a.name, b.name) })
	p.mu.Unlock()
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
	h := Health{Topic: t.name, Failures: slices.Clone(t.failures)}
	age := now.Sub(t.since)
	if t.newest > 0 {
		h.Newest = time.UnixMilli(t.newest).UTC()
		age = now.Sub(h.Newest)
	}
	h.AgeSeconds = max(age, 0).Round(time.Millisecond).Seconds()
	h.Stale = p.config.MaxAge > 0 && age > p.config.MaxAge

	for _, w := range slices.Backward(t.windows) {
		if !p.isSettled(w, now) {
			continue
		}
		start := w.start // since the window may be evicted while it is assessed
		_, isFollowed := t.search(start + p.width)
		v := p.assess(t, w, now)
		h.Delay = v.delay
		h.Drift = v.drift
		// An empty window counts as drift only once its records are overdue, judged by the delay of the last window.
		if v.delay != nil && !isFollowed && len(v.silence) > 0 {
			if late := int64(v.delay.P99 * 1000 * (1 + 3*quantileError)); now.UnixMilli() >= start+2*p.width+late+p.settleMillis() {
				h.Drift = slices.Concat(v.silence, slices.DeleteFunc(slices.Clone(v.drift), func(d Drift) bool { return d.Measure == volume }))
			}
		}
		break
	}
	return h
}

// assess needs p.mu held, and releases it while it computes.
func (p *Profiler) assess(t *topic, w *window, now time.Time) assessment {
	v := assessment{start: w.start}
	from, _ := t.search(w.start - maxHistory*p.width)
	to, _ := t.search(w.start + 1)
	for _, counted := range t.windows[from:to] {
		v.records += counted.records
	}
	if v.start == t.assessment.start && v.records == t.assessment.records {
		return t.assessment
	}
	s := p.newSnapshot(t)
	judged := s.add(w, now)
	s.addHistory(t, w.start, now)

	p.unlock()
	v.delay = s.profile([]*view{judged}, pastView{}).Delay
	v.drift = s.drift(judged)
	v.silence = s.drift(&view{start: v.start + p.width, settled: true})
	p.mu.Lock()
	if len(t.hidden) == len(s.hidden) {
		t.assessment = v
	}
	return v
}

// Bytes returns about how much memory the windows take.
func (p *Profiler) Bytes() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bytes
}
