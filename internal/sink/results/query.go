package results

import (
	"cmp"
	"strings"
	"time"
)

// Position is a result's place among those of its kind and name.
type Position struct {
	Time time.Time
	ID   string
}

// Compare puts the older first. Among equal times a shorter ID comes first, so that numbers in IDs count upwards.
func (p Position) Compare(other Position) int {
	return cmp.Or(p.Time.Compare(other.Time), cmp.Compare(len(p.ID), len(other.ID)), strings.Compare(p.ID, other.ID))
}

// Query chooses a page of results, newest first. A field that is zero takes all.
type Query struct {
	// From and To bound Result.Time, and To is left out.
	From, To time.Time
	Limit    int
	// After is the last result of the page before.
	After *Position
}

func (q Query) tooNew(p Position) bool {
	return !q.To.IsZero() && !p.Time.Before(q.To) || q.After != nil && p.Compare(*q.After) >= 0
}

func (q Query) tooOld(at time.Time) bool { return !q.From.IsZero() && at.Before(q.From) }

// Page answers a Query.
type Page struct {
	Documents []Document
	// Next is the next query's After. It is nil on the last page.
	Next *Position
	// CutThrough, if not nil, says that results in the range up to that time were given up for room.
	CutThrough *time.Time
}
