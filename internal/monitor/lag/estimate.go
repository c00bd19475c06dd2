package lag

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/weir/weir/internal/client/cluster"
)

// estimateRounds is enough rounds of bisection to find an age of up to ten years to within 2%.
const estimateRounds = 10

// bracket is a lower and an upper bound on the age of the first unread record, in seconds.
type bracket struct{ older, newer float64 }

func (b bracket) narrow() bool { return b.older <= max(b.newer*1.02, b.newer+1) }

// middle returns the geometric mean of the bounds, so that the error shrinks relative to the age.
func (b bracket) middle() float64 { return math.Sqrt(b.older * max(b.newer, 1)) }

// estimate finds the age of records that could not be fetched, for lack of permission or because they are too
// large. It asks which offset each log had reached at chosen times, and errs towards older.
func (b *leader) estimate(ctx context.Context, logs []*log) {
	now := b.now()
	ago := func(seconds float64) time.Time { return now.Add(-time.Duration(seconds * float64(time.Second))) }
	brackets := map[*log]*bracket{}
	for _, l := range logs {
		if !l.first.IsZero() {
			brackets[l] = &bracket{older: max(now.Sub(l.first).Seconds(), 0)}
		} else if l.oldestErr == nil {
			l.failOldest(errors.New("its batch is too large to fetch, and the log has no times to place it by"))
		}
	}
	for range estimateRounds {
		wide := those(logs, func(l *log) bool { return brackets[l] != nil && !brackets[l].narrow() && l.oldest.at > l.start })
		b.list(ctx, wide, cluster.ReadUncommitted, func(l *log) int64 { return ago(brackets[l].middle()).UnixMilli() }, func(l *log, got cluster.ListedOffset) {
			age := max(now.Sub(time.UnixMilli(got.Timestamp)).Seconds(), 0)
			within := brackets[l]
			switch {
			case got.Err != nil:
				l.failOldest(got.Err)
				delete(brackets, l)
			case got.Offset == l.oldest.at:
				*within = bracket{age, age}
			case got.Offset >= 0 && got.Offset < l.oldest.at:
				within.older = age
			default:
				within.newer = within.middle()
			}
		})
	}
	for l, within := range brackets {
		l.oldest.foundAt = now
		l.oldest.time = ago(within.older)
		l.oldest.estimated = true
	}
}
