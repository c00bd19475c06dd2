package quality

import (
	"cmp"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/axiomhq/hyperloglog"
)

const (
	quantileError = 0.01
	// quantileBins spans 17 powers of ten for each sign. Past that, the bins nearest zero run together.
	quantileBins = 2048

	topCounters = 256
	topShown    = 10
)

// The most that each sketch takes in memory.
const (
	distinctBytes = 24 << 10
	quantileBytes = quantileBins * 8 // for each sign
	topEntryBytes = maxValueBytes + 64
)

// sketches are those of one named column. Each is nil unless it was asked for.
type sketches struct {
	path      string
	distinct  *hyperloglog.Sketch
	top       *frequent
	quantiles *ddsketch.DDSketch
}

func newQuantiles() *ddsketch.DDSketch {
	sketch, _ := ddsketch.LogCollapsingLowestDenseDDSketch(quantileError, quantileBins) // only the constants could be at fault
	return sketch
}

func (s *sketches) want(distinct, top, quantiles bool) {
	if distinct && s.distinct == nil {
		s.distinct = hyperloglog.New14()
	}
	if top && s.top == nil {
		s.top = &frequent{counts: map[string]*int64{}}
	}
	if quantiles && s.quantiles == nil {
		s.quantiles = newQuantiles()
	}
}

func (s *sketches) add(values *picked) {
	for _, hash := range values.hashes {
		s.distinct.InsertHash(hash)
	}
	for _, number := range values.numbers {
		_ = s.quantiles.Add(number) // NaN and the infinities are left out
	}
	for rest := values.texts; len(rest) > 0; rest = rest[1+int(rest[0]):] {
		s.top.add(rest[1:1+int(rest[0])], 1)
	}
}

func (s *sketches) merge(other *sketches) {
	s.want(other.distinct != nil, other.top != nil, other.quantiles != nil)
	// Merging fails only between sketches of different precisions, and a state's version fixes those.
	if other.distinct != nil {
		_ = s.distinct.Merge(other.distinct)
	}
	if other.quantiles != nil {
		_ = s.quantiles.MergeWith(other.quantiles)
	}
	if other.top != nil {
		s.top.missed += other.top.missed
		for _, entry := range other.top.sorted() {
			s.top.add([]byte(entry.Value), entry.Count)
		}
	}
}

func (s *sketches) bytes() (n int64) {
	if s.distinct != nil {
		n += distinctBytes
	}
	if s.quantiles != nil {
		n += 2 * quantileBytes
	}
	if s.top != nil {
		n += int64(len(s.top.counts)) * topEntryBytes
	}
	return n
}

// frequent is the summary of Misra and Gries. No count is too high, and none is too
// low by more than missed, which is at most one in topCounters+1 of all values.
type frequent struct {
	counts map[string]*int64
	missed int64
}

func (f *frequent) add(value []byte, n int64) {
	if count := f.counts[string(value)]; count != nil {
		*count += n
		return
	}
	f.counts[string(value)] = new(n)
	if len(f.counts) <= 2*topCounters {
		return
	}
	cut := f.sorted()[topCounters].Count
	for value, count := range f.counts {
		*count -= cut
		if *count <= 0 {
			delete(f.counts, value)
		}
	}
	f.missed += cut
}

func (f *frequent) sorted() []TopValue {
	entries := make([]TopValue, 0, len(f.counts))
	for value, count := range f.counts {
		entries = append(entries, TopValue{value, *count})
	}
	slices.SortFunc(entries, func(a, b TopValue) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Value, b.Value)) })
	return entries
}
