package lag

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// traffic is a steady stream of 20 records a second on the world's clock, and a consumer of it.
type traffic struct {
	*world
	// pace is the consumer's rate as a share of the stream's, and commitEvery the time between its commits.
	pace        float64
	commitEvery time.Duration
	// stampedAgo is how old each record's timestamp is when it is produced.
	stampedAgo time.Duration

	began    time.Time
	produced int64
}

const recordEvery = 50 * time.Millisecond

// begin gives the consumer a backlog of the given age.
func (s *traffic) begin(w *world, backlog time.Duration) {
	s.world = w
	s.began = w.now
	w.now = w.now.Add(backlog)
	s.produceDue()
	s.began = w.now
	s.produced = 0
}

func (s *traffic) produceDue() {
	var records []*kgo.Record
	for ; s.produced < int64(s.now.Sub(s.began)/recordEvery); s.produced++ {
		stamp := s.began.Add(time.Duration(s.produced)*recordEvery - s.stampedAgo)
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(s.produced % 2), Timestamp: stamp})
	}
	s.produce(s.producer, records...)
}

// readAfter lets time pass, and takes a reading. The consumer's last commit trailed the stream by 300 ms.
func (s *traffic) readAfter(pause time.Duration) Reading {
	s.now = s.now.Add(pause)
	s.produceDue()
	committedAt := max(s.now.Sub(s.began).Truncate(s.commitEvery)-300*time.Millisecond, 0)
	position := int64(s.pace*float64(committedAt/recordEvery)) / 2
	return s.reader.offsets(s.Context(), map[string]map[int32]int64{topic: {0: position, 1: position}}, present)
}

func TestAConsumerThatKeepsUpIsAlwaysCaughtUp(t *testing.T) {
	for name, c := range map[string]struct {
		traffic
		readEvery time.Duration
	}{
		"as the command reads it":       {traffic{pace: 1, commitEvery: 5 * time.Second}, 200 * time.Millisecond},
		"as the service reads it":       {traffic{pace: 1, commitEvery: 5 * time.Second}, 30 * time.Second},
		"with a commit each second":     {traffic{pace: 1, commitEvery: time.Second}, 6 * time.Second},
		"with readings in slow drift":   {traffic{pace: 1, commitEvery: 5 * time.Second}, 5100 * time.Millisecond},
		"with timestamps of last night": {traffic{pace: 1, commitEvery: 5 * time.Second, stampedAgo: 9 * time.Hour}, 7 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			c.begin(newWorld(t, 1, 2, nil), 0)
			random := rand.New(rand.NewPCG(1, 2))
			c.readAfter(time.Minute)
			for i := range 100 {
				jitter := time.Duration(random.IntN(100)) * time.Millisecond
				if r := c.readAfter(c.readEvery + jitter); r.State != CaughtUp || r.CatchUp != 0 || r.LagRecords == 0 {
					t.Fatalf("reading %d is %s, with %v records and %v s to catch up", i, r.State, r.LagRecords, r.CatchUp)
				}
			}
		})
	}
}

func TestATrendIsNamedOnlyOnEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		pace                           float64
		backlog, head, readEvery, span time.Duration
		want                           State
	}{
		"at 90%, in the command's sample": {0.9, 0, 40 * time.Second, 200 * time.Millisecond, 12 * time.Second, FallingBehind},
		"at 90%, in the service":          {0.9, 0, 0, 30 * time.Second, 6 * time.Minute, FallingBehind},
		"at 110%":                         {1.1, time.Minute, 0, 200 * time.Millisecond, 12 * time.Second, CatchingUp},
		"a steady minute behind":          {1, time.Minute, 0, 200 * time.Millisecond, 12 * time.Second, Behind},
		"that, in the service":            {1, time.Minute, 0, 31 * time.Second, 10 * time.Minute, Behind},
		"gaining one part in a thousand":  {1.001, time.Minute, 0, 5 * time.Second, 6 * time.Minute, Behind},
		"stopped":                         {0, 0, 0, 30 * time.Second, 2 * time.Minute, Stalled},
	} {
		t.Run(name, func(t *testing.T) {
			s := traffic{pace: c.pace, commitEvery: 5 * time.Second}
			s.begin(newWorld(t, 1, 2, nil), c.backlog)
			r := s.readAfter(c.head + 1100*time.Millisecond)
			for range c.span / c.readEvery {
				r = s.readAfter(c.readEvery)
				if r.State != c.want && r.State != Behind && r.State != CaughtUp {
					t.Fatalf("after %v it is %s", s.now.Sub(s.began), r.State)
				}
			}
			if r.State != c.want || r.CatchUp.Known() == (c.want == Behind) {
				t.Errorf("it is %s, with %v s to catch up; want %s", r.State, r.CatchUp, c.want)
			}
		})
	}
}

func TestOneStuckPartitionKeepsAConsumerFromBeingCaughtUp(t *testing.T) {
	w := newWorld(t, 1, 2, nil)
	w.write(1, 0)
	var r Reading
	for position := range int64(3) {
		w.write(0, make([]int, 1000)...)
		r = w.reader.Offsets(t.Context(), map[string]map[int32]int64{topic: {0: 1000 * (position + 1), 1: 0}})
		w.pass(30)
	}
	w.expect(r, Behind, 1, 60, week-60)
	w.expectGap(r, CatchUpFigure, NoTrend)
}

func TestAPipelineThatLoadsIsStalledOnlyOnceItHasMissedItsJobs(t *testing.T) {
	const every = 5 * time.Minute
	for _, stampedAgo := range []time.Duration{0, 9 * time.Hour} {
		t.Run(stampedAgo.String(), func(t *testing.T) {
			s := traffic{pace: 1, commitEvery: every, stampedAgo: stampedAgo}
			s.begin(newWorld(t, 1, 2, nil), 0)
			s.reader.LoadInterval = every
			for i := range 35 {
				if r := s.readAfter(30 * time.Second); r.State != CaughtUp && (stampedAgo == 0 || r.State != Behind) {
					t.Fatalf("reading %d is %s", i, r.State)
				}
			}
			s.commitEvery = 3 * every // its last commit stays the last for long enough
			var r Reading
			for range 24 {
				r = s.readAfter(30 * time.Second)
			}
			if r.State != Stalled {
				t.Errorf("after two missed jobs it is %s", r.State)
			}
		})
	}
}
