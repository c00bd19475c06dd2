package committer_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/committer"
	_ "github.com/weir/weir/internal/testkit/seeded"
)

func at(offset int64) committer.Position {
	return committer.Position{Offset: offset, LeaderEpoch: int32(offset % 7)}
}

func orders(number int32) committer.Partition {
	return committer.Partition{Topic: "orders", Number: number, TopicID: [16]byte{1, 2, 3}}
}

// store keeps every commit that it accepts.
type store struct {
	delay time.Duration

	mu      sync.Mutex
	refuse  map[int32]error
	commits []committer.Commit
}

func (s *store) Commit(_ context.Context, commits []committer.Commit) (errs []error) {
	time.Sleep(s.delay)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, commit := range commits {
		errs = append(errs, s.refuse[commit.Number])
		if s.refuse[commit.Number] == nil {
			s.commits = append(s.commits, commit)
		}
	}
	return errs
}

func (s *store) accepted() []committer.Commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.commits)
}

func TestTheCommitIsAlwaysTheEndOfTheFinishedPrefix(t *testing.T) {
	type batch struct {
		end      committer.Position
		ack      committer.Ack
		finished bool
	}
	rapid.Check(t, func(t *rapid.T) {
		kafka := &store{}
		c := committer.New(committer.Config{Store: kafka})
		ledger := c.Own(orders(0), at(100), false)
		batches := []*batch{{end: at(100), finished: true}}
		open := []*batch{}
		last := func() int64 { return batches[len(batches)-1].end.Offset }
		t.Repeat(map[string]func(*rapid.T){
			"track": func(t *rapid.T) {
				s := &batch{end: at(last() + rapid.Int64Range(0, 20).Draw(t, "length"))}
				s.ack = ledger.Track(s.end, time.Now())
				batches = append(batches, s)
				open = append(open, s)
			},
			"finish": func(t *rapid.T) {
				if len(open) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(open)-1).Draw(t, "batch")
				open[i].ack.Finish()
				open[i].finished = true
				open = slices.Delete(open, i, i+1)
			},
			"rewind": func(t *rapid.T) {
				to := at(max(last()-rapid.Int64Range(0, 30).Draw(t, "cut"), 0))
				ledger.Rewind(to)
				for _, s := range batches {
					s.end = at(min(s.end.Offset, to.Offset))
				}
			},
			"": func(t *rapid.T) {
				prefix := slices.IndexFunc(append(batches, &batch{}), func(s *batch) bool { return !s.finished })
				if err := c.Flush(t.Context()); err != nil {
					t.Fatal(err)
				}
				got := kafka.commits[len(kafka.commits)-1].Position
				want := batches[prefix-1].end
				if got != want {
					t.Fatalf("Kafka holds %v, want %v", got, want)
				}
			},
		})
	})
}

func TestARefusedPartitionIsCommittedAgainAndHoldsNoOther(t *testing.T) {
	denied := errors.New("denied")
	kafka := &store{refuse: map[int32]error{1: denied}}
	c := committer.New(committer.Config{Store: kafka})
	good := c.Own(orders(0), at(0), true)
	bad := c.Own(orders(1), at(0), true)
	good.Track(at(5), time.Now()).Finish()
	bad.Track(at(7), time.Now()).Finish()

	if err := c.Flush(t.Context()); !errors.Is(err, denied) || !strings.Contains(err.Error(), "orders/1") {
		t.Errorf("got %v, want the refusal and its partition", err)
	}
	if got := [2]int64{good.Progress().Committed, bad.Progress().Committed}; got != [2]int64{5, 0} {
		t.Errorf("committed %d, want 5 and 0", got)
	}
	kafka.refuse = nil
	if err := c.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := kafka.accepted(); len(got) != 2 || got[1].Number != 1 || got[1].Offset != 7 {
		t.Errorf("got %v, want one commit for each partition", got)
	}
}

func TestSlowCommitsCollapseAndDelayNoWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kafka := &store{delay: 500 * time.Millisecond}
		c := committer.New(committer.Config{Store: kafka, Interval: 100 * time.Millisecond})
		ledger := c.Own(orders(0), at(0), true)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { c.Run(ctx) })

		began := time.Now()
		for i := range int64(5000) {
			ledger.Track(at(i+1), began).Finish()
			time.Sleep(time.Millisecond)
		}
		if took := time.Since(began); took != 5*time.Second {
			t.Errorf("writing took %s, want the 5s that it takes alone", took)
		}
		time.Sleep(2 * kafka.delay)
		stop()
		running.Wait()
		if got := kafka.accepted(); len(got) > 12 || got[len(got)-1].Offset != 5000 {
			t.Errorf("got %v, want a commit each half second, up to 5000", got)
		}
	})
}

func TestDisownWaitsForTheCommitOnItsWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kafka := &store{delay: time.Second}
		c := committer.New(committer.Config{Store: kafka})
		ledger := c.Own(orders(0), at(3), false)
		go func() { _ = c.Flush(t.Context()) }()
		synctest.Wait()
		c.Disown(ledger)
		if len(kafka.accepted()) != 1 {
			t.Error("Disown returned with a commit on its way")
		}
	})
}

func TestAQuietPartitionIsCommittedHourly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kafka := &store{}
		c := committer.New(committer.Config{Store: kafka, Interval: time.Minute})
		c.Own(orders(0), at(3), true)
		ctx, stop := context.WithTimeout(t.Context(), 150*time.Minute)
		defer stop()
		c.Run(ctx)
		got := kafka.accepted()
		if len(got) != 3 || committer.ParseMetadata(got[2].Metadata, 0).TopicID != orders(0).TopicID {
			t.Errorf("got %v, want three commits that name the topic's id", got)
		}
	})
}

func TestMetadataOfOtherProgramsAndVersions(t *testing.T) {
	ours := committer.Metadata{TopicID: [16]byte{0xff, 0xfe, 9}}
	_, topic, _ := strings.Cut(ours.String(), " ")
	for text, want := range map[string]committer.Metadata{
		ours.String():              ours,
		"weir1 later=1 " + topic:   ours,
		"":                         {},
		"consumer-1-5f2a " + topic: {},
		"weir1 topic=AAAA":         {},
		"weir1 topic=!":            {},
	} {
		if got := committer.ParseMetadata(text, 0); got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}
