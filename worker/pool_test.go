package worker_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/worker"
)

func expect(t *testing.T, s *sent, limit time.Duration, want string) {
	t.Helper()
	if got := s.outcome(limit); got != want {
		t.Errorf("got %.200s, want %.200s", got, want)
	}
}

func TestSettingsAndFaultsNeverChangeWhichRowsLand(t *testing.T) {
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) { playAtRandom(t, rand.New(rand.NewPCG(seed, 1))) })
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

func playAtRandom(t *testing.T, random *rand.Rand) {
	config := worker.Config{RequestBytes: 1 << random.IntN(14), Linger: time.Millisecond << random.IntN(11), InFlight: 1 + random.IntN(8)}
	r := start(config)
	deliveries := map[*sink][]*sent{}
	var sinks []*sink
	for range 1 + random.IntN(6) {
		latencies := random.Perm(50)
		failing := random.IntN(15)
		// One spell in which it refuses everything, and names no row.
		from := random.IntN(40)
		length := random.IntN(40)
		sinks = append(sinks, &sink{
			maxListed: random.IntN(3),
			latency:   func(request int) time.Duration { return time.Duration(latencies[request%50]) * 7 * time.Millisecond },
			fault: func(request int) error {
				switch {
				case latencies[request*7%50] < failing:
					return errDown
				case request >= from && request < from+length:
					return &worker.Rejection{Cause: errInvalid}
				}
				return nil
			},
		})
	}
	for range random.IntN(25) {
		var kinds []byte
		for range random.IntN(20) {
			kinds = append(kinds, (strings.Repeat(good, 18) + listed + unlisted)[random.IntN(20)])
		}
		to := sinks[random.IntN(len(sinks))]
		deliveries[to] = append(deliveries[to], r.send(t.Context(), to, string(kinds), random.IntN(100)))
		time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
	}
	// An unlisted row is blamed only once a later one is stored, so the traffic goes on.
	for _, to := range sinks {
		for range 100 {
			time.Sleep(10 * time.Second)
			if !slices.ContainsFunc(deliveries[to], func(s *sent) bool { return len(s.receipts) == 0 }) {
				break
			}
			deliveries[to] = append(deliveries[to], r.send(t.Context(), to, good, 0))
		}
	}
	if troubles := r.Troubles(); len(troubles) > 0 {
		t.Errorf("troubles are left: %v", troubles)
	}
	r.stop()

	for to, all := range deliveries {
		for _, s := range all {
			if len(s.receipts) != 1 {
				t.Errorf("a delivery got %d receipts", len(s.receipts))
			}
			expect(t, s, time.Second, s.deserved())
		}
		if !slices.Equal(to.sorted(), goodRows(all...)) {
			t.Errorf("stored %d rows, want the %d good ones once each", len(to.stored), len(goodRows(all...)))
		}
		if to.largest > config.RequestBytes || to.mostInFlight > config.InFlight {
			t.Errorf("requests of %d bytes, %d at once, under %+v", to.largest, to.mostInFlight, config)
		}
	}
}

func TestOneListedRowOfAHundredCostsOneMoreRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(worker.Config{})
		to := &sink{}
		defer r.stop()
		s := r.send(t.Context(), to, strings.Repeat(good, 40)+listed+strings.Repeat(good, 59), 10)
		expect(t, s, time.Second, "stored=99 refused=[40] abandoned=0")
		if to.requests != 2 || !slices.Equal(to.sorted(), goodRows(s)) {
			t.Errorf("%d rows were stored in %d requests", len(to.stored), to.requests)
		}
	})
}

func TestRequestsAreCutByBytesAndThinOnesMerged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(worker.Config{})
		thick := &sink{}
		thin := &sink{}
		defer r.stop()
		expect(t, r.send(t.Context(), thick, strings.Repeat(good, 500), 30_000), time.Minute, "stored=500 refused=[] abandoned=0")
		if thick.requests != 16 || thick.largest > 1_000_000 {
			t.Errorf("15 MB went in %d requests of up to %d bytes", thick.requests, thick.largest)
		}
		for range 100 {
			r.send(t.Context(), thin, good, 10)
		}
		time.Sleep(time.Second)
		if stored := len(thin.sorted()); stored != 100 || thin.requests != 1 {
			t.Errorf("%d rows went in %d requests", stored, thin.requests)
		}
	})
}

func TestStalledAndFailingDestinationsStarveNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(worker.Config{RequestBytes: 1, InFlight: 2})
		defer r.stop()
		for range 10 {
			r.send(t.Context(), &sink{latency: func(int) time.Duration { return time.Hour }}, "gggg", 0)
		}
		down := &sink{fault: func(int) error { return errDown }}
		r.send(t.Context(), down, "gggg", 0)
		expect(t, r.send(t.Context(), &sink{}, "gggg", 0), time.Second, "stored=4 refused=[] abandoned=0")

		time.Sleep(time.Minute)
		troubles := r.Troubles()
		if len(troubles) != 1 || troubles[0].To != down || !errors.Is(troubles[0].Err, errDown) || time.Since(troubles[0].Since) < 59*time.Second {
			t.Errorf("got %v, want the failing destination since its first failure", troubles)
		}
		down.mu.Lock()
		defer down.mu.Unlock()
		if down.requests > 35 {
			t.Errorf("%d requests in a minute are no backoff", down.requests)
		}
	})
}

func TestEndedDeliveriesAreAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(worker.Config{})
		down := &sink{fault: func(int) error { return errDown }}
		ctx, revoke := context.WithCancel(t.Context())
		revoked := r.send(ctx, down, "ggg", 0)
		kept := r.send(t.Context(), down, "gg", 0)
		stalled := r.send(t.Context(), &sink{latency: func(int) time.Duration { return time.Hour }}, good, 0)
		time.Sleep(time.Minute)

		revoke()
		expect(t, revoked, time.Second, "stored=0 refused=[] abandoned=3")
		expect(t, kept, time.Minute, "waiting")
		r.stop()
		expect(t, kept, time.Second, "stored=0 refused=[] abandoned=2")
		expect(t, stalled, time.Second, "stored=0 refused=[] abandoned=1")
		expect(t, r.send(t.Context(), down, good, 0), time.Second, "stored=0 refused=[] abandoned=1")
	})
}

func TestAReceiptSaysWhetherAWriteOfItsRowsFailed(t *testing.T) {
	for _, failures := range []int{0, 1} {
		synctest.Test(t, func(t *testing.T) {
			left := failures
			r := start(worker.Config{})
			to := &sink{fault: func(int) error {
				left--
				if left >= 0 {
					return errDown
				}
				return nil
			}}
			defer r.stop()
			s := r.send(t.Context(), to, good+good, 10)
			select {
			case receipt := <-s.receipts:
				if receipt.Stored != 2 || receipt.Disturbed != (failures > 0) {
					t.Errorf("after %d failures: %+v", failures, receipt)
				}
			case <-time.After(time.Minute):
				t.Error("no receipt")
			}
		})
	}
}
