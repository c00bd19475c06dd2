package consumer

import (
	"fmt"
	"testing"
)

func TestManyStalledTopicsLeaveMemoryForAnother(t *testing.T) {
	m := newMemory(128 << 20)
	const topics = 2000
	m.shareAmong(topics)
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
		if batches == 0 || (i == 0 && m.used() < m.flightLimit*6/10) {
			t.Fatalf("behind %d stalled topics, one got %d batches", i, batches)
		}
	}
	if m.used() > m.flightLimit {
		t.Errorf("%d bytes are in flight, over the limit of %d", m.used(), m.flightLimit)
	}
}
