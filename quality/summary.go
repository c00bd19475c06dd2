package quality

import (
	"math"

	"github.com/weir/weir/internal/record/model"
)

// label says which column a summary is of.
type label struct {
	path string
	// list is one more than the length of the path of the nearest list that holds the column, itself included, or 0.
	list     int32
	kind     model.Kind
	repeated bool
	hidden   bool
}

type column struct {
	label
	summary
}

// summary is what is kept of a column's values. Any number of them merge, in any order.
type summary struct {
	// elements counts a list's elements, null or not.
	count, elements    int64
	empties, nonFinite int64
	moments            moments
	// Integers stay apart from floats, so that their extremes are exact.
	integers extent[int64]
	floats   extent[float64]

	texts, textBytes int64
	lengths          extent[int64]
}

// extent is empty while min is above max.
type extent[N int64 | float64] struct{ min, max N }

var emptySummary = summary{
	integers: extent[int64]{math.MaxInt64, math.MinInt64},
	lengths:  extent[int64]{math.MaxInt64, math.MinInt64},
	floats:   extent[float64]{math.Inf(1), math.Inf(-1)},
}

func (e *extent[N]) include(lowest, highest N) {
	e.min = min(e.min, lowest)
	e.max = max(e.max, highest)
}

func (e extent[N]) isEmpty() bool { return e.min > e.max }

// moments keep a mean as base plus offset, where base is one of the values. So the small
// differences between large values survive. Spread is the sum of squares about the mean.
type moments struct {
	count                int64
	base, offset, spread float64
}

// momentsAbout takes the sums of the distances from base, and of their squares.
func momentsAbout(base float64, count int64, sum, squares float64) moments {
	offset := sum / float64(count)
	return moments{count, base, offset, max(squares-sum*offset, 0)}
}

// merge is the pairwise update of Chan, Golub and LeVeque.
func (m *moments) merge(other moments) {
	switch {
	case m.count == 0:
		*m = other
	case other.count > 0:
		gap := (other.base - m.base) + (other.offset - m.offset)
		share := float64(other.count) / float64(m.count+other.count)
		m.spread += other.spread + gap*gap*float64(m.count)*share
		m.count += other.count
		m.offset += gap * share
	}
}

func (m moments) mean() float64 { return m.base + m.offset }

// variance is the sample's. It is NaN for one value.
func (m moments) variance() float64 { return m.spread / float64(m.count-1) }

func isFinite(value float64) bool { return math.Abs(value) <= math.MaxFloat64 }

func (s *summary) addInteger(value int64) {
	s.moments.merge(moments{count: 1, base: float64(value)})
	s.integers.include(value, value)
}

func (s *summary) addFloat(value float64) {
	if !isFinite(value) {
		s.nonFinite++
		return
	}
	s.moments.merge(moments{count: 1, base: value})
	s.floats.include(value, value)
}

func (s *summary) addText(size int64) {
	s.texts++
	s.textBytes += size
	s.empties += int64(one(size == 0))
	s.lengths.include(size, size)
}

func (s *summary) dropNumbers() {
	s.moments = moments{}
	s.integers = emptySummary.integers
	s.floats = emptySummary.floats
}

func (c *column) hide() {
	counts := emptySummary
	counts.count = c.count
	counts.elements = c.elements
	c.summary = counts
	c.hidden = true
}

func (c *column) merge(other *column) {
	if other.kind != c.kind {
		// Schemas disagree. Times and numbers have no mean together, so only the kind that wins keeps its own.
		loser := c
		other = new(*other)
		if rank(other.kind) < rank(c.kind) {
			loser = other
		}
		if isTime(c.kind) != isTime(other.kind) {
			loser.dropNumbers()
		}
		if loser == c {
			c.kind = other.kind
		}
	}
	if other.list > c.list {
		c.list = other.list
		c.repeated = other.repeated
	}
	c.count += other.count
	c.elements += other.elements
	c.empties += other.empties
	c.nonFinite += other.nonFinite
	c.texts += other.texts
	c.textBytes += other.textBytes
	c.moments.merge(other.moments)
	c.integers.include(other.integers.min, other.integers.max)
	c.floats.include(other.floats.min, other.floats.max)
	c.lengths.include(other.lengths.min, other.lengths.max)
	if c.hidden || other.hidden {
		c.hide()
	}
}

// rank orders kinds, so that every process gives a column the same one: numbers, then times, then the rest.
func rank(kind model.Kind) int {
	switch {
	case isTime(kind):
		return 200 - int(kind)
	case kind <= model.Float || kind == model.Decimal || kind == model.Number:
		return 300 + int(kind)
	default:
		return int(kind)
	}
}

// table holds the statistics of some records, column by column.
type table struct {
	records int64
	columns []column
	// byPath is made only when columns come in another order.
	byPath map[string]int
}

// find returns a column or nil. It looks first at the index where it is likely to be.
func (t *table) find(path string, likely int) *column {
	if likely >= 0 && likely < len(t.columns) && t.columns[likely].path == path {
		return &t.columns[likely]
	}
	if t.byPath == nil {
		t.byPath = make(map[string]int, len(t.columns))
		for i := range t.columns {
			t.byPath[t.columns[i].path] = i
		}
	}
	if at, ok := t.byPath[path]; ok {
		return &t.columns[at]
	}
	return nil
}

func (t *table) merge(other *table) {
	t.records += other.records
	if len(t.columns) == 0 {
		t.columns = append(t.columns, other.columns...)
		t.byPath = nil
		return
	}
	for i := range other.columns {
		from := &other.columns[i]
		if into := t.find(from.path, i); into != nil {
			into.merge(from)
		} else if len(t.columns) < model.MaxColumns {
			t.byPath[from.path] = len(t.columns)
			t.columns = append(t.columns, *from)
		}
	}
}

// places counts where a column could have had a value: the records, or its list's elements.
func (t *table) places(l *label) int64 {
	if l.list == 0 {
		return t.records
	}
	if list := t.find(l.path[:l.list-1], -1); list != nil {
		return list.elements
	}
	return 0
}
