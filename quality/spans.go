package quality

import (
	"cmp"
	"math"
	"slices"

	"github.com/weir/weir/internal/record/raw"
)

// span is some offsets of a partition. A part has counted all the records of its window among them.
type span struct {
	partition   int32
	first, last int64
	// earliest and latest bound their Kafka timestamps. That tells them from the
	// records that have the same offsets once a topic has been made again.
	earliest, latest int64
	// run is the reading of the partition that the span belongs to. It is not published.
	run int
}

func emptySpan(partition int32) span {
	return span{partition: partition, first: math.MaxInt64, last: math.MinInt64, earliest: math.MaxInt64, latest: math.MinInt64}
}

func (s *span) include(other span) {
	s.first = min(s.first, other.first)
	s.last = max(s.last, other.last)
	s.earliest = min(s.earliest, other.earliest)
	s.latest = max(s.latest, other.latest)
}

func (s *span) holds(record *raw.Record) bool {
	return record.Offset >= s.first && record.Offset <= s.last && record.Timestamp >= s.earliest && record.Timestamp <= s.latest
}

// shared counts the offsets that two spans have in common.
func (s *span) shared(other *span) int64 {
	if s.partition != other.partition || s.earliest > other.latest || other.earliest > s.latest {
		return 0
	}
	return max(min(s.last, other.last)-max(s.first, other.first)+1, 0)
}

// appendCounted appends the spans of a window that reach to offset or beyond.
func (p *Profiler) appendCounted(dst []span, t *topic, start int64, partition int32, offset int64) []span {
	p.mu.Lock()
	defer p.mu.Unlock()
	if at, found := t.search(start); found {
		for _, part := range t.windows[at].parts {
			for _, s := range part.spans {
				if s.partition == partition && s.last >= offset {
					dst = append(dst, s)
				}
			}
		}
	}
	return dst
}

// cover adds a span to the window's own part. It lengthens the last one of the same run,
// unless it was another part that counted the records in between.
func (w *window) cover(added span) {
	for i, own := range slices.Backward(w.own.spans) {
		if own.partition != added.partition {
			continue
		}
		between := func(s span) bool { return s.partition == own.partition && s.first > own.last && s.last < added.first }
		if own.run == added.run && !slices.ContainsFunc(w.parts, func(other *part) bool { return slices.ContainsFunc(other.spans, between) }) {
			w.own.spans[i].include(added)
			return
		}
		break
	}
	w.own.spans = append(w.own.spans, added)
}

// distinctParts leaves out each part whose records the others have all counted. It
// also returns how many offsets the rest have in common, which bounds what counts twice.
func distinctParts(parts []packed) (kept []packed, overlap int64) {
	slices.SortFunc(parts, func(a, b packed) int { return cmp.Or(cmp.Compare(b.records, a.records), cmp.Compare(a.id, b.id)) })
	covered := map[int32][]span{}
	for _, candidate := range parts {
		shared := int64(0)
		isRepeat := true
		for _, s := range candidate.spans {
			next := s.first
			for _, other := range covered[s.partition] {
				if n := s.shared(&other); n > 0 {
					shared += n
					if other.first <= next {
						next = max(next, other.last+1)
					}
				}
			}
			isRepeat = isRepeat && next > s.last
		}
		if isRepeat {
			continue
		}
		kept = append(kept, candidate)
		overlap += shared
		for _, s := range candidate.spans {
			at, _ := slices.BinarySearchFunc(covered[s.partition], s, func(a, b span) int { return cmp.Compare(a.first, b.first) })
			covered[s.partition] = slices.Insert(covered[s.partition], at, s)
		}
	}
	return kept, overlap
}
