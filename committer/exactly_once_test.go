package committer_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/committer"
)

// outside is a Store and a Publisher that note their calls in one list.
type outside struct {
	mu    sync.Mutex
	calls []string
	// refusal answers every commit, and failing every attempt to publish a stream.
	refusal error
	failing map[string]error
	// slow streams are published once their channel is closed.
	slow  map[string]chan struct{}
	stops []error
}

func (o *outside) note(format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.calls = append(o.calls, fmt.Sprintf(format, args...))
}

func (o *outside) Commit(_ context.Context, commits []committer.Commit) []error {
	for _, c := range slices.SortedFunc(slices.Values(commits), func(a, b committer.Commit) int { return int(a.Number - b.Number) }) {
		o.note("commit p%d@%d %s", c.Number, c.Offset, c.Metadata)
	}
	return slices.Repeat([]error{o.refusal}, len(commits))
}

func (o *outside) Publish(ctx context.Context, stream string, rows int64) error {
	if gate := o.slow[stream]; gate != nil {
		select {
		case <-gate:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	o.note("publish %s:%d", stream, rows)
	return o.failing[stream]
}

func (o *outside) Retire(_ context.Context, stream string) { o.note("retire %s", stream) }

// shell is a Committer between fakes, in a bubble of fake time.
type shell struct {
	*committer.Committer
	*outside
	t *testing.T
}

func inShell(t *testing.T, exactlyOnce bool, test func(*shell)) {
	synctest.Test(t, func(t *testing.T) {
		o := &outside{}
		test(&shell{t: t, outside: o, Committer: committer.New(committer.Config{
			Store: o, Publisher: o, ExactlyOnce: exactlyOnce, OnStop: func(why error) { o.stops = append(o.stops, why) },
		})})
	})
}

func (s *shell) own(number int32) *committer.Ledger {
	return s.Own(committer.Partition{Number: number}, committer.Position{}, true)
}

// takeOver inherits the offsets below 10, in the streams a and b.
func (s *shell) takeOver() *committer.Ledger {
	return s.TakeOver(committer.Partition{}, committer.Position{}, *committer.ParseMetadata("weir1 intent=0,10,0,a:4,b:6", 0).Intent)
}

func track(l *committer.Ledger, end int64) committer.Ack {
	return l.Track(committer.Position{Offset: end}, time.Now())
}

func rows(stream string, n int64) committer.Mark { return committer.Mark{Stream: stream, Rows: n} }

// expect checks the calls since the last check. Streams are retired in no order.
func (s *shell) expect(want ...string) {
	s.t.Helper()
	synctest.Wait()
	got := s.calls
	if i := slices.IndexFunc(got, func(call string) bool { return call[:6] == "retire" }); i >= 0 {
		slices.Sort(got[i:])
	}
	s.calls = nil
	if !slices.Equal(got, want) {
		s.t.Fatalf("got the calls %q, want %q", got, want)
	}
}

// round expects the calls of one round, which must fail just when its commit is refused.
func (s *shell) round(want ...string) {
	s.t.Helper()
	if err := s.Flush(s.t.Context()); !errors.Is(err, s.refusal) {
		s.t.Fatalf("the round ended with %v, want %v", err, s.refusal)
	}
	s.expect(want...)
}

func TestRowsArePublishedBetweenTwoCommits(t *testing.T) {
	inShell(t, true, func(s *shell) {
		l := s.own(0)
		track(l, 5).Finish(rows("a", 3))
		s.refusal = errors.New("the coordinator is loading")
		s.round("commit p0@0 weir1 intent=0,5,0,a:3")
		track(l, 9).Finish(rows("a", 4))
		s.refusal = nil
		s.round("commit p0@0 weir1 intent=0,5,0,a:3", "publish a:3")
		s.round("commit p0@5 weir1 intent=5,9,0,a:7", "publish a:7")
		s.round("commit p0@9 weir1")
		s.round()
		s.Disown(l)
		s.expect("retire a")
	})
}

func TestASlowStreamDelaysOnlyItsPartition(t *testing.T) {
	inShell(t, true, func(s *shell) {
		s.slow = map[string]chan struct{}{"slow": make(chan struct{})}
		stuck := s.own(0)
		free := s.own(1)
		track(stuck, 5).Finish(rows("slow", 5))
		track(free, 7).Finish(rows("a", 7))
		s.round("commit p0@0 weir1 intent=0,5,0,slow:5", "commit p1@0 weir1 intent=0,7,0,a:7", "publish a:7")
		track(stuck, 6).Finish(rows("slow", 1))
		s.round("commit p1@7 weir1")
		if err := s.Settle(s.t.Context(), free); err != nil {
			s.t.Error(err)
		}
		if got := stuck.Progress(); got.Finished != 0 || got.Oldest.IsZero() {
			s.t.Errorf("got %+v, want no progress while the rows are invisible", got)
		}
		close(s.slow["slow"])
		s.expect("publish slow:5")
		s.round("commit p0@5 weir1 intent=5,6,0,slow:6", "publish slow:6")
	})
}

func TestNothingIsCommittedAfterAHalt(t *testing.T) {
	for name, c := range map[string]struct {
		exactlyOnce, intent bool
		cause               error
	}{
		"unanswered intent":                {true, true, committer.ErrUnanswered},
		"unanswered plain commit":          {true, false, committer.ErrUnanswered},
		"fenced":                           {true, true, committer.ErrFenced},
		"at-least-once, unanswered intent": {false, true, committer.ErrUnanswered},
		"at-least-once, fenced":            {false, false, committer.ErrFenced},
	} {
		t.Run(name, func(t *testing.T) {
			inShell(t, c.exactlyOnce, func(s *shell) {
				var l *committer.Ledger
				s.refusal = c.cause
				if c.intent {
					l = s.takeOver()
					s.round("commit p0@0 weir1 intent=0,10,0,a:4,b:6")
				} else {
					l = s.own(0)
					s.round("commit p0@0 weir1")
				}
				if len(s.stops) != 1 || !errors.Is(s.stops[0], c.cause) {
					s.t.Errorf("stopped for %v, want %v", s.stops, c.cause)
				}
				s.refusal = nil
				later := s.own(1)
				track(later, 3).Finish()
				flush := s.Flush(s.t.Context())
				settle := s.Settle(s.t.Context(), l, later)
				if !errors.Is(flush, c.cause) || !errors.Is(settle, c.cause) {
					s.t.Errorf("got %v and %v, want %v", flush, settle, c.cause)
				}
				s.Disown(l, later)
				s.expect()
			})
		})
	}
}

func TestAtLeastOnceGoesOnAfterAnUnansweredPlainCommit(t *testing.T) {
	inShell(t, false, func(s *shell) {
		track(s.own(0), 5).Finish()
		s.refusal = committer.ErrUnanswered
		s.round("commit p0@5 weir1")
		s.refusal = nil
		s.round("commit p0@5 weir1")
	})
}

func TestATakeOverKeepsTheIntentBeforeItReadsOrRetires(t *testing.T) {
	inShell(t, false, func(s *shell) {
		l := s.takeOver()
		s.failing = map[string]error{"a": errors.New("unavailable")}
		s.round("commit p0@0 weir1 intent=0,10,0,a:4,b:6", "publish a:4", "publish b:6")
		if _, known := l.Resume(); known {
			s.t.Error("reading may begin with a stream unpublished")
		}
		s.failing = nil
		s.round("publish a:4")
		if from, known := l.Resume(); !known || from.Offset != 10 {
			s.t.Errorf("resumes at %v, known: %t, want 10", from, known)
		}
		s.refusal = errors.New("timed out")
		s.round("commit p0@10 weir1")
		s.refusal = nil
		s.round("commit p0@10 weir1", "retire a", "retire b")
	})
}

func TestAReplayKeepsTheRangeAndNamesOnlyTheReplacement(t *testing.T) {
	inShell(t, true, func(s *shell) {
		l := s.takeOver()
		s.failing = map[string]error{"a": committer.ErrStreamLost}
		s.round("commit p0@0 weir1 intent=0,10,0,a:4,b:6", "publish a:4", "publish b:6")
		if replay := l.Replay(0); replay == nil || replay.Until != 10 || !slices.Equal(replay.Lost, []string{"a"}) {
			s.t.Fatalf("got %v, want a replay of a until 10", replay)
		}
		track(l, 6).Finish(rows("c", 3))
		last := track(l, 8)
		if replay := l.Replay(12); replay != nil { // 8 to 11 are a hole
			s.t.Fatalf("got %v for a record beyond the replay", replay)
		}
		track(l, 13).Finish(rows("c", 1), rows("d", 1))
		s.round()
		last.Finish(rows("c", 1))
		s.slow = map[string]chan struct{}{"c": make(chan struct{})}
		s.round("commit p0@0 weir1 intent=0,10,0,c:4", "retire a", "retire b")
		close(s.slow["c"])
		s.expect("publish c:4")
		s.round("commit p0@10 weir1 intent=10,13,0,c:5,d:1", "publish c:5", "publish d:1")
	})
}

func TestALostStreamOfItsOwnLeavesTheIntentToTheNextOwner(t *testing.T) {
	inShell(t, true, func(s *shell) {
		l := s.own(0)
		s.failing = map[string]error{"a": committer.ErrStreamLost}
		track(l, 5).Finish(rows("a", 5), rows("b", 2))
		s.round("commit p0@0 weir1 intent=0,5,0,a:5,b:2", "publish a:5", "publish b:2")
		if len(s.stops) != 1 || !errors.Is(s.stops[0], committer.ErrStreamLost) {
			s.t.Errorf("stopped for %v, want the lost stream", s.stops)
		}
		track(l, 9).Finish(rows("b", 1))
		s.round()
		s.Disown(l)
		s.expect()
	})
}

func TestSettleFinishesTheCycleInProgressAndOneMore(t *testing.T) {
	inShell(t, true, func(s *shell) {
		l := s.own(0)
		s.failing = map[string]error{"a": errors.New("unavailable")}
		track(l, 5).Finish(rows("a", 5))
		s.round("commit p0@0 weir1 intent=0,5,0,a:5", "publish a:5")
		s.failing = nil
		track(l, 9).Finish(rows("a", 4))
		if err := s.Settle(s.t.Context(), l); err != nil {
			s.t.Error(err)
		}
		s.expect("publish a:5", "commit p0@5 weir1 intent=5,9,0,a:9", "publish a:9", "commit p0@9 weir1")
	})
}

func TestAnOwnerThatCannotSettleSaysSoAndRetiresNothing(t *testing.T) {
	inShell(t, true, func(s *shell) {
		l := s.own(0)
		s.slow = map[string]chan struct{}{"a": make(chan struct{})}
		defer close(s.slow["a"])
		track(l, 5).Finish(rows("a", 5))
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Second)
		defer cancel()
		if err := s.Settle(ctx, l); err == nil {
			s.t.Error("settled with rows unpublished")
		}
		s.Disown(l)
		s.expect("commit p0@0 weir1 intent=0,5,0,a:5")
	})
}

// With the old epoch left in Kafka, the next owner would find the cut and write the new records again.
func TestALogThatGrewBackToTheStoredOffsetIsCommittedAgain(t *testing.T) {
	inShell(t, false, func(s *shell) {
		l := s.own(0)
		track(l, 9).Finish()
		s.round("commit p0@9 weir1")
		l.Rewind(committer.Position{Offset: 5})
		l.Track(committer.Position{Offset: 9, LeaderEpoch: 1}, time.Now()).Finish()
		s.round("commit p0@9 weir1")
		s.round()
	})
}

func TestACutBelowAnInheritedIntentLeavesNothingToReplay(t *testing.T) {
	inShell(t, true, func(s *shell) {
		l := s.TakeOver(committer.Partition{}, committer.Position{Offset: 8}, *committer.ParseMetadata("weir1 intent=8,10,0,a:2", 8).Intent)
		s.failing = map[string]error{"a": committer.ErrStreamLost}
		l.Rewind(committer.Position{Offset: 5})
		s.round("commit p0@8 weir1 intent=8,10,0,a:2", "publish a:2")
		if from, known := l.Resume(); !known || from.Offset != 5 || l.Replay(5) != nil {
			s.t.Errorf("resumes at %v, known: %t, want 5 with no replay", from, known)
		}
		s.round("commit p0@5 weir1", "retire a")
	})
}
