package worker_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/worker"
)

// moody returns a sink that takes as many requests as accepts says, and refuses the others whole.
func moody(accepts *atomic.Int64) *sink {
	return &sink{latency: func(int) time.Duration { return 50 * time.Millisecond }, fault: func(int) error {
		if accepts.Load() == 0 {
			return &worker.Rejection{Cause: errInvalid}
		}
		accepts.Add(-1)
		return nil
	}}
}

func TestAnUnlistedRowIsFoundWithNoFurtherTraffic(t *testing.T) {
	for before := range 99 {
		synctest.Test(t, func(t *testing.T) {
			r := start(worker.Config{})
			defer r.stop()
			s := r.send(t.Context(), &sink{}, strings.Repeat(good, before)+unlisted+strings.Repeat(good, 99-before), 0)
			expect(t, s, time.Minute, s.deserved())
		})
	}
}

func TestALastUnlistedRowWaitsForTheNextGoodOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(worker.Config{})
		to := &sink{}
		defer r.stop()
		s := r.send(t.Context(), to, good+unlisted, 0)
		expect(t, s, time.Minute, "waiting")
		if len(r.Troubles()) != 1 {
			t.Error("the wait is not reported")
		}
		r.send(t.Context(), to, good, 0)
		expect(t, s, time.Minute, s.deserved())
	})
}

func TestNoRowIsBlamedWhenTheDestinationRefusesEverything(t *testing.T) {
	for name, respite := range map[string]int64{"without a break": 0, "but for two requests": 2} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var accepts atomic.Int64
				r := start(worker.Config{})
				to := moody(&accepts)
				defer r.stop()
				s := r.send(t.Context(), to, strings.Repeat(good, 500), 0)
				expect(t, s, 30*time.Second, "waiting")
				accepts.Store(respite)
				expect(t, s, 2*time.Minute, "waiting")
				accepts.Store(1 << 30)
				expect(t, s, time.Hour, s.deserved())
			})
		})
	}
}

func TestRowsTravelTogetherAgainOnceTheDestinationRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var accepts atomic.Int64
		r := start(worker.Config{})
		to := moody(&accepts)
		defer r.stop()
		s := r.send(t.Context(), to, strings.Repeat(good, 1000), 0)
		expect(t, s, 5*time.Minute, "waiting")
		accepts.Store(1 << 30)
		expect(t, s, 10*time.Second, s.deserved())
	})
}
