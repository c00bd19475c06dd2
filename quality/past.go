package quality

import "math"

// past stands for a topic's evicted windows. It sums them up, so that a total still covers all that was read.
type past struct {
	// first and last are the starts of the earliest and the latest evicted window. Without any, last is -1.
	first, last int64
	// sum is nil before the first eviction, and once it is lost.
	sum  *digest
	lost bool
	// newest and timeField are as in a header.
	newest    int64
	timeField string
	// overlap counts the records that may have been read again after their window was evicted.
	overlap int64
	bytes   int64
}

var noPast = past{first: math.MaxInt64, last: -1}

// forget notes that some of a window's records are no longer in it.
func (s *past) forget(start int64) {
	s.first = min(s.first, start)
	s.last = max(s.last, start)
}

// addToPast takes a window that is being evicted.
func (p *Profiler) addToPast(t *topic, w *window) {
	s := &t.past
	s.forget(w.start)
	own := w.own
	// Another process's part may come again, larger, and could not be told from what is in the sum.
	if s.lost || own == nil || len(w.parts) > 1 {
		p.losePast(t)
		return
	}
	if s.sum == nil {
		s.sum = newDigest()
	}
	switch {
	case own.shape != nil:
		s.sum.addNotes(own.shape, own.notes)
	case own.digest != nil:
		s.sum.merge(own.digest)
	default:
		s.sum.merge(unpack(own.state, true))
	}
	if s.sum.groupBy == nil && len(s.sum.groups) > 0 {
		s.sum.groupBy = p.config.GroupBy // by which the groups are dropped if one of the fields is hidden later
	}
	s.newest = max(s.newest, own.newest)
	if own.timeField != "" {
		s.timeField = own.timeField
	}
	bytes := s.sum.bytes()
	p.chargeTopic(t, bytes-s.bytes)
	s.bytes = bytes
}

// losePast gives up the sum for good. From then on a total has only the windows that are kept, and says that it is partial.
func (p *Profiler) losePast(t *topic) {
	p.chargeTopic(t, -t.past.bytes)
	t.past = past{first: t.past.first, last: t.past.last, lost: true}
}

// pastView is a past at one moment, as far as it bears on a total.
type pastView struct {
	// sum has no state unless the total takes in the whole past.
	sum                  packed
	first, last, overlap int64
	// missing says that the total's range has evicted windows that are not in sum.
	missing bool
}

// viewOfPast is for a total of the windows that start from one time up to another.
func (p *Profiler) viewOfPast(t *topic, from, to int64) pastView {
	s := &t.past
	if s.last < 0 || from > s.last || to <= s.first {
		return pastView{}
	}
	if s.sum == nil || from > s.first || to <= s.last {
		return pastView{missing: true}
	}
	h := header{newest: s.newest, policy: int64(p.policy)}
	return pastView{sum: packed{header: h, state: pack(&h, s.sum)}, first: s.first, last: s.last, overlap: s.overlap}
}
