package quality

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/raw"
)

// offsetRange is a range of a partition's offsets, in which a part has counted every record of its window.
type offsetRange struct {
	partition   int32
	first, last int64
	// earliest and latest bound their Kafka timestamps. That tells them from the
	// records that have the same offsets once a topic has been made again.
	earliest, latest int64
	// run numbers the stretch of reading that the range belongs to; Profiler.Resume starts a new one. It is not published.
	run int
}

func emptyRange(partition int32) offsetRange {
	return offsetRange{partition: partition, first: math.MaxInt64, last: math.MinInt64, earliest: math.MaxInt64, latest: math.MinInt64}
}

func (s *offsetRange) include(other offsetRange) {
	s.first = min(s.first, other.first)
	s.last = max(s.last, other.last)
	s.earliest = min(s.earliest, other.earliest)
	s.latest = max(s.latest, other.latest)
}

func (s *offsetRange) holds(record *raw.Record) bool {
	return record.Offset >= s.first && record.Offset <= s.last && record.Timestamp >= s.earliest && record.Timestamp <= s.latest
}

// shared counts the offsets that two ranges have in common.
func (s *offsetRange) shared(other *offsetRange) int64 {
	if s.partition != other.partition || s.earliest > other.latest || other.earliest > s.latest {
		return 0
	}
	return max(min(s.last, other.last)-max(s.first, other.first)+1, 0)
}

// appendCounted appends the ranges of a window that reach to offset or beyond.
func (p *Profiler) appendCounted(dst []offsetRange, t *topic, start int64, partition int32, offset int64) []offsetRange {
	p.mu.Lock()
	defer p.mu.Unlock()
	if at, found := t.search(start); found {
		for _, part := range t.windows[at].parts {
			for _, s := range part.ranges {
				if s.partition == partition && s.last >= offset {
					dst = append(dst, s)
				}
			}
		}
	}
	return dst
}

// cover adds a range to this process's part of the window. It extends the last range of the same run,
// unless another part has counted records in between.
func (w *window) cover(added offsetRange) {
	for i, own := range slices.Backward(w.own.ranges) {
		if own.partition != added.partition {
			continue
		}
		between := func(s offsetRange) bool {
			return s.partition == own.partition && s.first > own.last && s.last < added.first
		}
		if own.run == added.run && !slices.ContainsFunc(w.parts, func(other *part) bool { return slices.ContainsFunc(other.ranges, between) }) {
			w.own.ranges[i].include(added)
			return
		}
		break
	}
	w.own.ranges = append(w.own.ranges, added)
}

// leftShort returns the starts of those windows, from one index up to another, that may lack records because a process
// was killed before it published them. The sign is a hole in a partition's offsets where one process follows another.
func (t *topic) leftShort(from, to int) map[int64]bool {
	const reach = 32 // windows on either side, among which event times may scatter a partition's records
	if from >= to {
		return nil
	}
	type stretch struct {
		*offsetRange
		process string
		start   int64
	}
	near := t.windows[max(from-reach, 0):min(to+reach, len(t.windows))]
	if !slices.ContainsFunc(near, func(w *window) bool { return w.own == nil || len(w.parts) > 1 }) {
		return nil
	}
	var all []stretch
	for _, w := range near {
		for _, part := range w.parts {
			process := ""
			if part != w.own {
				process, _, _ = strings.Cut(part.id, "-")
			}
			for i := range part.ranges {
				all = append(all, stretch{&part.ranges[i], process, w.start})
			}
		}
	}
	slices.SortFunc(all, func(a, b stretch) int {
		return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.first, b.first))
	})
	short := map[int64]bool{}
	var before stretch
	for i, next := range all {
		isSamePartition := i > 0 && next.partition == before.partition
		// A hole of one offset is what the end of a transaction leaves.
		if isSamePartition && next.process != before.process && next.first > before.last+2 {
			for _, w := range near {
				if w.start >= min(before.start, next.start) && w.start <= max(before.start, next.start) {
					short[w.start] = true
				}
			}
		}
		if !isSamePartition || next.last > before.last {
			before = next
		}
	}
	return short
}

// distinctParts leaves out each part whose records the others have all counted. It
// also returns how many offsets the rest have in common, which bounds what counts twice.
func distinctParts(parts []packed) (kept []packed, overlap int64) {
	if len(parts) == 1 {
		return parts, 0
	}
	slices.SortFunc(parts, func(a, b packed) int { return cmp.Or(cmp.Compare(b.records, a.records), cmp.Compare(a.id, b.id)) })
	covered := map[int32][]offsetRange{}
	for _, candidate := range parts {
		shared := int64(0)
		isRepeat := true
		for _, s := range candidate.ranges {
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
		for _, s := range candidate.ranges {
			at, _ := slices.BinarySearchFunc(covered[s.partition], s, func(a, b offsetRange) int { return cmp.Compare(a.first, b.first) })
			covered[s.partition] = slices.Insert(covered[s.partition], at, s)
		}
	}
	return kept, overlap
}
