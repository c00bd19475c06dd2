package verify

import (
	"errors"
	"io"
	"math"

	"github.com/weir/weir/internal/record/raw"
)

// noStamp is the timestamp of a record or a row that has none. Such a row matches any record.
const noStamp = -1

func stampOf(record *raw.Record) int64 {
	if record.HasTimestamp() {
		return record.Timestamp
	}
	return noStamp
}

// run is a range of consecutive offsets that each have the same number of rows.
type run struct {
	first, last, copies int64
	// repeats counts those of an offset's rows whose message_index another has too.
	repeats int64
	// whole is 1 where the table has that column and no row has a value in it, as when they are from before their output unnested.
	whole int64
	// These are the rows' timestamps, in milliseconds. sum adds one timestamp for each offset,
	// and mixed counts the offsets whose rows have different timestamps.
	earliest, latest, sum, mixed int64
}

// exact reports that the timestamp of every row is known.
func (r run) exact() bool { return r.earliest == r.latest }

// openRun is a run that the cursor is in, and the records seen in it so far.
type openRun struct {
	run
	seen, seenSum int64
}

// cursor walks a partition's runs, in step with its log.
//
// Rows of an earlier topic of the same name have the same offsets and other timestamps. A run
// that is not exact is taken to hold the log's records, and is doubted if its timestamps do not add up.
type cursor struct {
	runs io.ByteReader
	next run
	// open has several runs only where they are exact.
	open []openRun
	// oldest is the least timestamp of the records so far.
	oldest int64
	// repeats and isWhole are those of the offset whose rows were last counted.
	repeats int64
	isWhole bool
	doubted *Range
	err     error
}

func newCursor(s section) *cursor {
	c := &cursor{runs: s.open(), oldest: math.MaxInt64}
	c.readNext()
	return c
}

func (c *cursor) readNext() {
	var err error
	if c.next, err = readRun(c.runs); err != nil {
		c.next = (run{first: math.MaxInt64})
		if !errors.Is(err, io.EOF) {
			c.err = err
		}
	}
}

// seek opens the runs that hold an offset. Offsets must not go back.
func (c *cursor) seek(offset int64) {
	kept := 0
	for i := range c.open {
		if r := &c.open[i]; r.last >= offset {
			c.open[kept] = *r
			kept++
		} else if !r.exact() && !c.addsUp(r) {
			c.doubt(r.run)
		}
	}
	for c.open = c.open[:kept]; c.next.first <= offset; c.readNext() {
		if c.next.last >= offset {
			c.open = append(c.open, openRun{run: c.next})
		}
	}
}

// addsUp reports whether a run's timestamps agree with the records seen in it. If
// compaction has removed some records, the sum proves nothing. Then only a row that is
// older than every record shows that the rows are of an earlier topic.
func (c *cursor) addsUp(r *openRun) bool {
	switch {
	case r.mixed > 0:
		return false
	case r.seen == r.last-r.first+1:
		return r.seenSum == r.sum
	}
	return r.seen == 0 || r.earliest >= c.oldest
}

func (c *cursor) doubt(r run) { c.doubted = hull(c.doubted, &Range{First: r.first, Last: r.last}) }

// hull returns the smallest range that covers two ranges. A nil range is empty.
func hull(a, b *Range) *Range {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return &Range{First: min(a.First, b.First), Last: max(a.Last, b.Last)}
}

// rowsOf counts the rows of a record.
func (c *cursor) rowsOf(offset, stamp int64) (rows int64) {
	c.seek(offset)
	c.repeats = 0
	c.isWhole = false
	c.oldest = min(c.oldest, stamp)
	for i := range c.open {
		r := &c.open[i]
		r.seen++
		r.seenSum += stamp
		if !r.exact() && (stamp < r.earliest || stamp > r.latest) {
			c.doubt(r.run)
		}
		if !r.exact() || r.earliest == stamp || r.earliest == noStamp {
			rows += r.copies
			c.repeats += r.repeats
			c.isWhole = r.whole == 1
		}
	}
	return rows
}

// rowsAt counts the rows of a record that is gone, and says up to which offset the count stays the same.
func (c *cursor) rowsAt(offset int64) (rows, last int64) {
	c.seek(offset)
	c.repeats = 0
	last = c.next.first - 1
	for _, r := range c.open {
		rows = max(rows, r.copies)
		c.repeats = max(c.repeats, r.repeats)
		last = min(last, r.last)
	}
	return rows, last
}

// finish closes the runs that are open.
func (c *cursor) finish() { c.seek(math.MaxInt64 - 1) }
