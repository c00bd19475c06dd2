package consumer

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/support/budget"
)

func TestManyStalledTopicsLeaveMemoryForAnother(t *testing.T) {
	m := NewMemory(budget.New(128 << 20)).join()
	const topics = 2000
	m.shareAmong(topics, topics)
	// admit takes a batch whose rows are as large as its records.
	admit := func(topic string) bool {
		c := m.reserve(topic, 5*maxBatchBytes, 2000)
		select {
		case <-c.granted:
			m.settle(c, min(c.bytes, 2*maxBatchBytes))
			return true
		default:
			m.cancel(c)
			return false
		}
	}
	for i := range topics {
		batches := 0
		for admit(fmt.Sprint(i)) {
			batches++
		}
		if batches == 0 || (i == 0 && m.inFlight.Load() < m.flightLimit()*6/10) {
			t.Fatalf("behind %d stalled topics, one got %d batches", i, batches)
		}
	}
	if m.inFlight.Load() > m.flightLimit() {
		t.Errorf("%d bytes are in flight, over the limit of %d", m.inFlight.Load(), m.flightLimit())
	}
}

func TestQueuesThatCannotBeGivenBackDoNotShutOthersOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := NewMemory(budget.New(128 << 20))
		shared.join().queue(3 * shared.queueLimit)
		other := shared.join()
		began := time.Now()
		for range 10 {
			if err := other.admit(t.Context(), 1<<20); err != nil {
				t.Fatal(err)
			}
			other.unfetch(1 << 20)
		}
		if waited := time.Since(began); waited < stuckAfter || waited > 4*stuckAfter {
			t.Errorf("ten answers waited %s, want one wait for the stuck to give their queues back", waited)
		}
	})
}
