package quality

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"time"
)

// saveEvery is how often what a topic has learned is published. A process that restores it
// catches up from the windows that were published since.
const saveEvery = time.Hour

// A saved baseline is framed as a part's state is. Its header has the window after the last that was learned
// as start, and the first that was learned as newest.

// saveLearned publishes what each topic has learned, if that has changed and was last published so long ago.
func (p *Profiler) saveLearned(ago time.Duration) {
	if p.config.SaveBaseline == nil || !p.hasHistory.Load() {
		return
	}
	now := p.config.Now()
	for _, t := range p.sortedTopics() {
		var state []byte
		p.mu.Lock()
		l := &t.learning
		if l.first != 0 && l.nextVolume != l.savedNext && now.Sub(l.savedAt) >= ago {
			l.savedAt = now
			l.savedNext = l.nextVolume
			state = p.packLearned(t)
		}
		p.mu.Unlock()
		if state != nil {
			p.config.Pace(false)
			p.config.SaveBaseline(t.name, state)
		}
	}
}

// SaveBaselines publishes what has been learned since it was last published, as before a stop.
func (p *Profiler) SaveBaselines() { p.saveLearned(0) }

func (p *Profiler) packLearned(t *topic) []byte {
	l := &t.learning.learned
	h := header{
		id: p.process, topic: t.name, start: l.nextVolume, width: p.width, newest: l.first,
		policy: int64(p.policy), hidden: slices.Sorted(maps.Keys(t.hidden)),
	}
	if !t.hidesTime.Load() {
		h.timeField = p.config.EventTime
	}
	w := wire{data: []byte{stateVersion}}
	w.header(&h)
	w.measures(&l.measures)
	return binary.LittleEndian.AppendUint32(w.data, crc32.ChecksumIEEE(w.data))
}

func (w *wire) measures(all *[]*tracked) {
	each(w, all, math.MaxInt32, func(element **tracked) {
		if w.reading {
			*element = new(tracked)
		}
		m := *element
		m.measure = measure(w.number(int(m.measure), int(mean)))
		w.text(&m.column)
		m.list = int32(w.number(int(m.list), len(m.column)+1))
		w.integers(&m.first, &m.seen)
		w.floats(&m.value, &m.left.Low, &m.left.High)
		if !w.reading {
			encoded, _ := m.AppendBinary(nil) // a series has only numbers, which cannot fail
			w.bytes(encoded)
		} else if m.UnmarshalBinary(w.bytes(nil)) != nil {
			w.fail()
		}
	})
}

// RestoreBaseline takes a state that SaveBaseline got in any process, unless this one knows as much.
// It ignores one that was learned from windows of another length, or by another event time.
func (p *Profiler) RestoreBaseline(state []byte) error {
	h, rest, err := readHeader(state)
	if err != nil || h.width != p.width || h.id == p.process {
		return err
	}
	defer p.config.Pool.shrink()
	p.mu.Lock()
	defer p.unlock()
	t := p.topic(h.topic)
	if h.policy == int64(p.policy) {
		p.hide(t, h.hidden)
	}
	timeField := p.config.EventTime
	if t.hidesTime.Load() {
		timeField = ""
	}
	l := &t.learning
	isLonger := l.first == 0 || h.newest < l.first
	isLater := h.newest == l.first && h.start > l.nextVolume && !p.hasHistory.Load()
	if !isLonger && !isLater || h.timeField != timeField || timeField != "" && p.mayHideMore(&h) {
		return nil
	}
	restored := learned{first: h.newest, nextVolume: h.start, nextColumns: h.start, limit: l.limit}
	rest.measures(&restored.measures)
	if rest.broken {
		return errState
	}
	restored.forget(func(m *tracked) bool { return m.tellsValues() && (p.mayHideMore(&h) || t.hidden[m.column]) })
	l.learned = restored
	l.isRestored = true
	l.savedNext = h.start
	p.chargeLearning(t)
	p.shrinkTo(p.config.Memory)
	return nil
}
