package verify

import "slices"

// settle decides the outcome of some offsets for every output. The offsets are a single
// record, or a range whose records are gone for the given reason.
func (c *comparison) settle(offsets Range, stamp int64) {
	for _, s := range c.tables {
		s.spare = s.rows
		s.owner = nil
		c.started = c.started || s.rows > 0
	}
	for _, l := range c.lanes {
		c.started = c.started || l.lettered
	}
	for _, l := range c.lanes {
		switch {
		case l.lettered:
		case l.skipped:
			l.result.Skipped += offsets.size()
		case l.claim():
			l.result.Stored += offsets.size()
			l.result.PresentUntil = offsets.Last + 1
		default:
			c.settleAbsent(l, offsets, stamp)
		}
	}
	// A record can have a letter and a row: a later reading stored it, or a replay has yet to leave its mark.
	for _, l := range c.lanes {
		if !l.lettered {
			continue
		}
		l.result.PresentUntil = offsets.Last + 1
		if !l.skipped && l.claim() {
			l.result.Stored += offsets.size()
		} else {
			l.result.DeadLettered += offsets.size()
		}
	}
	for _, s := range c.tables {
		if s.spare > 0 {
			c.settleSpare(s, offsets, Unwanted)
		}
	}
}

// claim takes one of the rows that the lane wants, if there is one.
func (l *lane) claim() bool {
	for _, s := range l.wants {
		if s.spare > 0 {
			s.spare--
			s.owner = l
			return true
		}
	}
	return false
}

// settleAbsent calls a record missing only if nothing else could explain why it has no row.
func (c *comparison) settleAbsent(l *lane, offsets Range, stamp int64) {
	r := l.result
	switch {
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
		r.addHole(offsets)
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
