package results

import (
	"fmt"
	"testing"

	"github.com/weir/weir/internal/support/budget"
)

func TestAllDestinationsAndTheAPIStayWithinOneShare(t *testing.T) {
	t.Parallel()
	const share = 1 << 20
	b := withShare(share)
	var destinations []Destination
	for range 20 {
		destinations = append(destinations, NewLog(&lines{down: true}))
	}
	h := New(Config{Destinations: destinations, Budget: b})
	h.Publish(result(Check, "quiet", 0, `{}`))
	for i := range 2000 {
		h.Publish(result(Profile, fmt.Sprint(i), i, padded(1000)), result(Failure, fmt.Sprint(i), i, padded(1000)))
	}
	queued := int64(0)
	for _, s := range h.Status() {
		queued += s.QueuedBytes
		if s.QueuedBytes < share/50 || s.Dropped == 0 {
			t.Errorf("the status is %+v", s)
		}
	}
	if held := b.Held(budget.Results); held > share || held != queued+h.store.bytes || h.store.bytes < share*2/5 {
		t.Errorf("%d bytes are charged, for %d in queues and %d for the API", held, queued, h.store.bytes)
	}
	if len(h.Page(Check, "c", Query{}).Documents) != 1 {
		t.Error("a flood of failures pushed out a check's result")
	}
}

func TestAPacedBurstLosesNothingAndWaitsForNoDestinationThatIsDown(t *testing.T) {
	t.Parallel()
	const burst = 2000
	up := &lines{}
	h := New(Config{Destinations: []Destination{NewLog(&lines{down: true}), NewLog(up)}, Budget: withShare(256 << 10), FlushTime: 1})
	start(t, h)
	for i := range burst {
		h.Pace(t.Context())
		h.Publish(result(Profile, fmt.Sprint(i), i, padded(1000)))
	}
	await(t, "the queue to empty", func() bool { return h.Status()[1].QueuedBytes == 0 })
	if len(up.got()) != burst {
		t.Errorf("%d of %d results came", len(up.got()), burst)
	}
}
