package worker_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/worker"
)

// stream is an ordered destination whose table was last given a row, by another stream, at storedAt.
type stream struct {
	orderedSink
	storedAt atomic.Int64
}

func (s *stream) StoredSince(since time.Time) bool { return s.storedAt.Load() > since.UnixNano() }

func TestALastUnlistedRowIsBlamedOnceAnotherStreamOfItsTableStoresARow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(worker.Config{})
		defer r.stop()
		to := &stream{orderedSink: orderedSink{&sink{}}}
		to.storedAt.Store(time.Now().UnixNano())
		s := &sent{receipts: make(chan worker.Receipt, 2)}
		tell := func(receipt worker.Receipt) { s.receipts <- receipt }
		r.Submit(t.Context(), worker.Delivery{To: to, Rows: [][]byte{[]byte(good), []byte(listed), []byte(good), []byte(unlisted)}, Done: tell, Partly: tell})
		expect(t, s, time.Minute, "stored=2 refused=[1] abandoned=0")
		expect(t, s, time.Hour, "waiting")
		to.storedAt.Store(time.Now().UnixNano())
		expect(t, s, time.Minute, "stored=0 refused=[3] abandoned=0")
	})
}

// Exactly-once publishes by the receipts' counts. So whatever fails, the stream must begin with the rows that the receipts call stored.
func TestPartialReceiptsCountTheFirstRowsOfAnOrderedDestination(t *testing.T) {
	partial := 0
	for seed := range uint64(600) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 2))
			to := &stream{}
			to.sink = &sink{maxListed: 1, fault: func(request int) error {
				if random.IntN(6) == 0 {
					to.storedAt.Store(time.Now().UnixNano())
				}
				if request >= 40 {
					return nil
				}
				return []error{nil, nil, errDown, &worker.Rejection{Cause: errInvalid}}[random.IntN(3+int(seed%2))]
			}}
			var rows [][]byte
			for i := range 12 {
				rows = append(rows, fmt.Appendf(nil, "%s%d", []string{good, good, good, listed, unlisted}[random.IntN(5)], i))
			}
			var want []string
			accounted := 0
			note := func(receipt worker.Receipt) {
				if receipt.Abandoned > 0 {
					return
				}
				for range receipt.Stored + len(receipt.Refused) {
					if !slices.ContainsFunc(receipt.Refused, func(r worker.Refusal) bool { return r.Row == accounted }) {
						want = append(want, string(rows[accounted]))
					}
					accounted++
				}
			}
			r := start(worker.Config{RequestBytes: 10 + random.IntN(60)})
			r.Submit(t.Context(), worker.Delivery{To: to, Rows: rows, Done: note, Partly: func(receipt worker.Receipt) {
				partial++
				note(receipt)
			}})
			time.Sleep(5 * time.Minute)
			r.stop()
			if len(to.stored) < len(want) || !slices.Equal(to.stored[:len(want)], want) {
				t.Fatalf("seed %d: it holds %v, which should start with %v", seed, to.stored, want)
			}
		})
	}
	if partial < 500 {
		t.Errorf("%d partial receipts are too few to show anything", partial)
	}
}
