package verify

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/table"
)

// comparison is one reading of one partition.
type comparison struct {
	audit *audit
	part  *partition
	// lanes has the outputs that are reported on last. Each row goes to the first lane
	// that wants it, so a missing row is blamed on a reported output.
	lanes  []*lane
	tables []*tableCursor
	router *router
	// mustDecode says that some lane's filter or table depends on the record.
	mustDecode bool

	// started says that a row or a letter has shown that the pipeline began before the offsets being compared.
	started bool
	// lookFurther is set if a finding could be undone by a row in a part of the table that the query pruned.
	lookFurther bool
	// needsAllTypes is set by offsets whose rows could be in any of an output's tables.
	needsAllTypes bool
}

// lane is one output's side of a comparison.
type lane struct {
	output
	feed     feed
	reported bool
	result   *Result
	letters  *cursor
	// tables holds the output's one table, or the tables that the records' types have led to so
	// far. inherited counts those that were known when the comparison began.
	tables    []*tableCursor
	inherited int

	// These describe the offsets that are being compared. wants has the tables in which their row may be.
	wants   []*tableCursor
	skipped bool
	// lettered counts the rows that dead letters stand for.
	lettered int64
	// due is set for a record that was unnested or routed by value, and has its rows. It is nil where one row is due.
	due []dueRow
	// listed says that tables has every one that the output's route can have led to.
	listed bool
}

// dueRow is a row that a record should have, in one of some tables.
type dueRow struct {
	index int32
	wants []*tableCursor
}

// tableCursor walks one table's rows during a comparison.
type tableCursor struct {
	place place
	answer
	*cursor
	// rows counts the rows of the offsets that are being compared, and spare those that no lane has claimed.
	rows, spare int64
	// owner is the last lane to have claimed one.
	owner *lane
}

func (a *audit) newComparison(part *partition) *comparison {
	c := &comparison{audit: a, part: part, started: !a.startUnknown()}
	var others []*lane
	for i, o := range a.outputs {
		l := &lane{output: o, feed: feed{part.topic, i}, reported: a.options.Output == "" || a.options.Output == o.Name, result: &Result{
			Pipeline: a.Name(), Output: o.Name, Topic: part.topic, Partition: part.number,
			From: part.low, To: part.high, Pending: part.pending, Notes: slices.Clone(part.notes),
		}}
		if l.reported {
			c.lanes = append(c.lanes, l)
		} else {
			others = append(others, l)
		}
	}
	others = slices.DeleteFunc(others, func(other *lane) bool { return !slices.ContainsFunc(c.lanes, other.mayShareWith) })
	c.lanes = append(others, c.lanes...)
	c.mustDecode = slices.ContainsFunc(c.lanes, func(l *lane) bool { return l.Filter != "" || l.Unnest != "" || l.byTopic == nil })
	return c
}

func (l *lane) mayShareWith(other *lane) bool {
	return l.byTopic == nil || other.byTopic == nil || l.place(l.byTopic[l.feed.topic]) == other.place(other.byTopic[l.feed.topic])
}

func (c *comparison) run(ctx context.Context) error {
	if c.part.low == c.part.high {
		return nil
	}
	if err := c.open(ctx); err != nil {
		return err
	}
	c.router = c.audit.newRouter(c.part)
	defer c.router.conversion.End()
	at := c.part.firstKept()
	high := c.part.high
	c.compareGone(c.part.low, at, Deleted)
	for fetched := new(page); at < high; {
		if err := c.audit.read(ctx, c.part, at, fetched); err != nil {
			return err
		}
		if err := c.comparePage(ctx, at, fetched); err != nil {
			return err
		}
		c.audit.report("comparing", min(fetched.next, high)-at, 0)
		at = fetched.next
	}
	var err error
	for _, s := range c.tables {
		s.finish()
		err = errors.Join(err, s.err)
	}
	for _, l := range c.lanes {
		err = errors.Join(err, l.letters.err)
	}
	return err
}

func (c *comparison) open(ctx context.Context) error {
	for _, l := range c.lanes {
		l.letters = newCursor(c.audit.letters.sections[letterKey{l.Name, c.part.topic, c.part.number}])
		c.started = c.started || l.letters.next.first < c.part.low
		names := c.audit.tables.learned(l.feed)
		l.inherited = len(names)
		l.listed = len(l.Route) > 0 && c.audit.tables.listed[l.feed]
		if l.byTopic != nil {
			names = []table.Name{l.byTopic[c.part.topic]}
		}
		for _, name := range names {
			if _, err := c.attach(ctx, l, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// attach adds a table to a lane, and reports whether the table is new to the comparison.
func (c *comparison) attach(ctx context.Context, l *lane, name table.Name) (isNew bool, err error) {
	at := l.place(name)
	i := slices.IndexFunc(c.tables, func(s *tableCursor) bool { return s.place == at })
	isNew = i < 0
	if isNew {
		found, err := c.audit.tables.rows(ctx, at, c.part)
		if err != nil {
			return false, err
		}
		i = len(c.tables)
		c.tables = append(c.tables, &tableCursor{place: at, answer: found, cursor: newCursor(found.section)})
		c.started = c.started || c.tables[i].next.first < c.part.low
	}
	l.tables = append(l.tables, c.tables[i])
	return isNew, nil
}

func (c *comparison) comparePage(ctx context.Context, at int64, fetched *page) error {
	for i := range fetched.records {
		record := &fetched.records[i]
		if record.Offset >= c.part.high {
			break
		}
		c.compareGone(at, record.Offset, Compacted)
		if err := c.compareRecord(ctx, record, fetched.kinds[i], fetched.records[i:]); err != nil {
			return err
		}
		at = record.Offset + 1
	}
	reason := Compacted
	if fetched.deleted {
		reason = Deleted
	}
	c.compareGone(at, min(fetched.next, c.part.high), reason)
	return nil
}

// compareGone compares offsets that the log no longer holds. It takes neighbours with the same number of rows together.
func (c *comparison) compareGone(from, to int64, reason Reason) {
	for from < to {
		offsets := Range{First: from, Last: to - 1, Reason: reason}
		for _, s := range c.tables {
			rows, last := s.rowsAt(from)
			s.rows = rows
			offsets.Last = min(offsets.Last, last)
		}
		for _, l := range c.lanes {
			letters, last := l.letters.rowsAt(from)
			l.wants = l.tables
			l.skipped = false
			l.lettered = letters
			l.due = nil
			offsets.Last = min(offsets.Last, last)
		}
		c.settle(offsets, noStamp)
		from = offsets.Last + 1
		c.needsAllTypes = true
	}
}

func (c *comparison) compareRecord(ctx context.Context, record *raw.Record, kind recordKind, sample []raw.Record) error {
	offsets := Range{First: record.Offset, Last: record.Offset}
	stamp := stampOf(record)
	for _, s := range c.tables {
		s.rows = s.rowsOf(record.Offset, stamp)
	}
	if kind != committedRecord {
		c.settleNoRecord(offsets, kind)
		return nil
	}
	for _, l := range c.lanes {
		l.wants = l.tables
		l.skipped = record.Value == nil
		l.lettered = l.letters.rowsOf(record.Offset, stamp)
		l.due = nil
	}
	// A record without a row is decoded too: Avro and Connect have tombstones that are not empty.
	if record.Value != nil && (c.mustDecode || c.isShort()) {
		if err := c.route(ctx, record, sample); err != nil {
			return err
		}
	}
	c.settle(offsets, stamp)
	return nil
}

// isShort reports whether an output with a fixed table may lack a row.
func (c *comparison) isShort() bool {
	for _, s := range c.tables {
		s.spare = s.rows
	}
	return slices.ContainsFunc(c.lanes, func(l *lane) bool { return l.lettered == 0 && !l.tables[0].noMetadata && !l.claim(l.wants) })
}

func (c *comparison) route(ctx context.Context, record *raw.Record, sample []raw.Record) error {
	if err := c.router.decide(ctx, record, sample); err != nil {
		return err
	}
	for _, l := range c.lanes {
		// A bad record is not skipped: it should have a dead letter, or a row from when it was good.
		decision := c.router.decisions[l.feed.output]
		l.skipped = decision.Verdict == convert.Filtered || decision.Verdict == convert.Tombstone
		if decision.Verdict == convert.Bad && c.audit.letterHasEnded(c.part, record) {
			l.lettered = wholeRecord
		}
		if l.skipped {
			continue
		}
		var err error
		if l.byTopic == nil && len(l.Route) == 0 {
			l.wants, err = c.tablesFor(ctx, l, c.router.tableOf(l.feed.output), record)
		}
		for _, row := range decision.Rows {
			due := dueRow{row.Index, l.wants}
			if len(l.Route) > 0 && err == nil {
				due.wants, err = c.tablesFor(ctx, l, row.Table, record)
			}
			l.due = append(l.due, due)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// tablesFor returns the tables in which a lane looks for a row. That is all of them if its own cannot be told.
func (c *comparison) tablesFor(ctx context.Context, l *lane, name table.Name, record *raw.Record) ([]*tableCursor, error) {
	if name == (table.Name{}) {
		c.needsAllTypes = c.needsAllTypes || l.lettered == 0
		return l.tables, nil
	}
	i := slices.IndexFunc(l.tables, func(s *tableCursor) bool { return s.place.table == name })
	if i < 0 && l.listed {
		return nil, nil
	}
	if i < 0 {
		i = len(l.tables)
		c.audit.tables.learn(l.feed, name)
		if isNew, err := c.attach(ctx, l, name); err != nil {
			return nil, err
		} else if isNew {
			l.tables[i].rows = l.tables[i].rowsOf(record.Offset, stampOf(record))
		}
	}
	return l.tables[i : i+1], nil
}

// conclude keeps the results if they are certain. Otherwise it sets a more
// exact question for the partition, to be compared again.
func (c *comparison) conclude() (final bool) {
	part := c.part
	next := c.part.question
	var doubted *Range
	for _, s := range c.tables {
		doubted = hull(doubted, s.doubted)
		next.everywhere = next.everywhere || s.pruned && c.lookFurther
	}
	if doubted != nil && next.exact != nil {
		doubted = &Range{First: part.low, Last: part.high - 1} // which leaves nothing to doubt
	}
	next.exact = cmp.Or(doubted, next.exact)
	moreTypes := c.needsAllTypes && slices.ContainsFunc(c.lanes, func(l *lane) bool { return len(c.audit.tables.learned(l.feed)) > l.inherited })
	if next != part.question || moreTypes {
		part.question = next
		return false
	}
	for _, l := range c.lanes {
		for _, s := range l.tables {
			l.result.places = append(l.result.places, s.place)
			if s.note != "" && l.result.Skipped+l.result.DeadLettered+l.result.NoRecord < part.high-part.low {
				l.result.Notes = append(l.result.Notes, s.note)
			}
		}
		if l.reported {
			part.results = append(part.results, l.result)
		}
	}
	return true
}
