package delta

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/fault"
)

// maxEmptyCommits bounds the search for the oldest unread data, at a request for each commit.
const maxEmptyCommits = 100

// measure fills in a source that stands at p in this table.
func (t *table) measure(ctx context.Context, s *Source, p position, now time.Time) {
	s.Table = t.name
	s.HeadVersion = new(t.head)
	s.Notes = slices.Clone(t.settings.notes)
	head, err := t.timedCommit(ctx, t.head, itsTime)
	if err != nil {
		s.fail(Unreadable, err)
		return
	}
	s.ProducerIdleSeconds = secondsSince(head.time, now)
	if s.State == NotStarted {
		s.note("no batch is committed yet")
		return
	}

	seen := p.Version - 1
	if p.begun() {
		seen = p.Version
	}
	switch {
	case seen > t.head && t.settings.catalogManaged:
		return
	case seen > t.head:
		s.fail(Ahead, fault.Hold(fault.WrongTable,
			fmt.Errorf("the checkpoint is ahead of the table: it has reached version %d, and the log of %s ends at %d", seen, t.name, t.head),
			"check that this is the table that the stream reads, and not an older copy of it"))
		return
	}

	s.NextVersion = new(p.Version)
	if err = t.skipFinished(ctx, s, p); err == nil {
		err = t.measureBacklog(ctx, s, p.InSnapshot, now)
	}
	if bucket.IsMissing(err) {
		t.explainMissing(ctx, s, err)
	} else if err != nil {
		s.fail(Unreadable, err)
	}
}

// skipFinished moves NextVersion past the version that the stream is in, if nothing in it is left to read.
func (t *table) skipFinished(ctx context.Context, s *Source, p position) error {
	if p.InSnapshot {
		// Spark builds the snapshot again on a restart, so it still needs this version.
		if _, err := t.commit(ctx, p.Version, itsTime); err != nil {
			return err
		}
		*s.NextVersion++
		return nil
	}
	if p.Index < 0 {
		return nil
	}
	c, err := t.commit(ctx, p.Version, allOfIt)
	if err != nil {
		return err
	}
	// A stream of the change feed counts other files, and its offset looks the same.
	ambiguous := c.changeFiles > 0 || (c.removes > 0 && t.settings.changeFeed)
	if p.Index >= c.adds-1 && !ambiguous {
		*s.NextVersion++
	} else {
		s.note(fmt.Sprintf("version %d is partly read", p.Version))
	}
	return nil
}

func (t *table) measureBacklog(ctx context.Context, s *Source, inSnapshot bool, now time.Time) error {
	next := *s.NextVersion
	s.State = CaughtUp
	s.VersionsBehind = new(t.head - next + 1)
	s.LagSeconds = new(0.0)
	// The stream needs every unread commit's file, but the data files only of those that add some.
	logSince := now
	dataSince := now
	for version := next; version <= t.head; version++ {
		c, err := t.timedCommit(ctx, version, itsTimeAndData)
		if err != nil {
			return err
		}
		s.State = Behind
		if version == next {
			logSince = c.time
		}
		if c.adds > 0 {
			dataSince = c.time
			s.LagSeconds = secondsSince(c.time, now)
			s.OldestUnread = c.time.UTC()
			s.TimeFrom = c.timeFrom
			break
		}
		if version-next+1 == maxEmptyCommits && version < t.head {
			dataSince = c.time
			s.LagSeconds = nil
			s.note(fmt.Sprintf("the first %d unread commits add no data, and weir looks no further", maxEmptyCommits))
			break
		}
	}
	s.HeadroomSeconds, s.LimitedBy = t.settings.headroom(now.Sub(logSince), now.Sub(dataSince))

	if inSnapshot {
		s.State = InitialSnapshot
		s.note(fmt.Sprintf("the snapshot of version %d is still being read; the figures cover only later commits", next-1))
	}
	if (inSnapshot || t.settings.catalogManaged) && s.OldestUnread.IsZero() {
		// There may be unread data that the log does not show.
		s.LagSeconds = nil
		s.HeadroomSeconds = nil
		s.LimitedBy = ""
		if s.State == CaughtUp {
			s.State = Unknown
			s.VersionsBehind = nil
		}
	}
	return nil
}

func (t *table) explainMissing(ctx context.Context, s *Source, missing error) {
	files, _, err := t.list(ctx, *s.NextVersion)
	if err != nil {
		s.fail(Unreadable, err)
		return
	}
	cause := fmt.Errorf("the log that the stream needs is gone: %w", fault.Of(missing).Cause)
	if i := slices.IndexFunc(files, logFile.isCommit); i >= 0 && files[i].version > *s.NextVersion {
		cause = fmt.Errorf("the log that the stream needs is gone: it must read version %d, and the log of %s now starts at %d",
			*s.NextVersion, t.name, files[i].version)
	}
	s.fail(LogGone, fault.Hold(fault.Gap, cause, "start the stream from a new checkpoint, and raise "+logRetention))
}
