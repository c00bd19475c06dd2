package verify

import (
	"cmp"
	"slices"
)

// settle decides the outcome of some offsets for every output. The offsets are a single
// record, or a range whose records are gone for the given reason.
func (c *comparison) settle(offsets Range, stamp int64) {
	for _, s := range c.tables {
		s.spare = s.rows
		s.owner = nil
		c.started = c.started || s.rows > 0
		// A row that is there twice must not pass for another of its record. Two outputs can have rows of one index.
		if s.repeats > 0 && c.feeders(s) == 1 {
			s.spare -= s.repeats
		} else {
			s.repeats = 0
		}
	}
	for _, l := range c.lanes {
		c.started = c.started || l.lettered > 0
	}
	// A record can have a letter and a row: a later reading stored it, or a replay has yet to leave its mark. So those go last.
	for _, hasLetter := range []bool{false, true} {
		for _, l := range c.lanes {
			if l.lettered > 0 == hasLetter {
				c.settleLane(l, offsets, stamp)
			}
		}
	}
	for _, s := range c.tables {
		s.spare += s.repeats
		if s.spare > 0 {
			c.settleSpare(s, offsets, Unwanted)
		}
	}
}

func (c *comparison) settleLane(l *lane, offsets Range, stamp int64) {
	r := l.result
	if l.skipped && l.lettered == 0 {
		r.Skipped += offsets.size()
		return
	}
	// A record that was stored before its output unnested has all its data in one row.
	if l.Unnest != "" && slices.ContainsFunc(l.wants, func(s *tableCursor) bool { return s.isWhole && c.feeders(s) == 1 }) {
		l.due = nil
	}
	switch lacking := l.claimAll(); {
	case lacking == 0:
		r.Stored += offsets.size()
	case lacking <= l.lettered:
		r.DeadLettered += offsets.size()
	default:
		c.settleAbsent(l, offsets, stamp, lacking < int64(len(l.due)) || l.lettered > 0)
		return
	}
	r.PresentUntil = offsets.Last + 1
}

// claimAll takes the rows that are due, and counts those that are not there.
func (l *lane) claimAll() (lacking int64) {
	for _, row := range l.due {
		if !l.claim(row.wants) {
			lacking++
		}
	}
	if l.due != nil {
		return lacking
	}
	if l.skipped || !l.claim(l.wants) {
		return 1
	}
	// Only the record, which is gone or unreadable, could say how many rows it has.
	for l.Unnest != "" && l.claim(l.wants) {
	}
	return 0
}

// claim takes a row from one of some tables, if there is one.
func (l *lane) claim(wants []*tableCursor) bool {
	for _, s := range wants {
		if s.spare > 0 {
			s.spare--
			s.owner = l
			return true
		}
	}
	return false
}

// settleAbsent calls a record missing only if nothing else could explain why it has no row. inPart says that it has some.
func (c *comparison) settleAbsent(l *lane, offsets Range, stamp int64, inPart bool) {
	r := l.result
	switch ignores := c.audit.options.Ignores; {
	case ignores != nil && (offsets.Reason != "" || ignores(stamp)):
		r.Skipped += offsets.size()
		return
	case slices.ContainsFunc(l.wants, func(s *tableCursor) bool { return s.noMetadata }):
		offsets.Reason = NoMetadata
	case offsets.Reason != "":
	case !c.started:
		offsets.Reason = BeforeStart
		c.lookFurther = true
		c.needsAllTypes = true
	case slices.ContainsFunc(l.wants, func(s *tableCursor) bool { return stamp < s.expiredBelow }):
		offsets.Reason = Expired
	default:
		c.lookFurther = true
		r.add(&r.Missing, &r.MissingOffsets, offsets)
		r.addHole(offsets, cmp.Or(c.audit.options.MaxHoles, maxRanges))
		if inPart {
			r.add(&r.Incomplete, &r.IncompleteOffsets, offsets.because(InPart))
			r.PresentUntil = offsets.Last + 1
			c.noteIncomplete(l, offsets.First, stamp)
		}
		return
	}
	r.add(&r.Unverifiable, &r.UnverifiableOffsets, offsets)
}

// settleSpare reports rows that no lane has claimed.
func (c *comparison) settleSpare(s *tableCursor, offsets Range, reason Reason) {
	blamed := s.owner
	for _, l := range c.lanes {
		if s.owner == nil && slices.Contains(l.tables, s) {
			blamed = l
		}
	}
	r := blamed.result
	if s.owner == nil {
		r.add(&r.Unexpected, &r.UnexpectedOffsets, offsets.because(reason))
	}
	if s.owner != nil || s.spare > c.feeders(s) {
		r.add(&r.Duplicated, &r.DuplicatedOffsets, offsets.because(""))
	}
}

// feeders counts the outputs that write to a table.
func (c *comparison) feeders(s *tableCursor) (n int64) {
	for _, l := range c.lanes {
		if slices.Contains(l.tables, s) {
			n++
		}
	}
	return n
}

func (c *comparison) settleNoRecord(offsets Range, kind recordKind) {
	for _, l := range c.lanes {
		l.result.NoRecord++
	}
	for _, s := range c.tables {
		// A row at a marker's offset is of an earlier topic.
		s.spare = s.rows
		s.owner = nil
		if s.rows > 0 && kind == abortedRecord {
			c.settleSpare(s, offsets, Aborted)
		}
	}
}
