package worker_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/worker"
)

type orderedSink struct{ *sink }

func (orderedSink) InOrder() {}

// Exactly-once publishes a stream's first rows by their count. So up to the first delivery
// that is not whole, an ordered destination must hold the deliveries' rows and no others.
func TestAnOrderedDestinationHoldsTheWholeDeliveriesFirst(t *testing.T) {
	whole := 0
	broken := 0
	for seed := range uint64(400) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			faults := make([]error, 40)
			for i := range faults {
				faults[i] = []error{nil, nil, errDown, &worker.Rejection{Cause: errInvalid}}[random.IntN(3+int(seed%2))]
			}
			to := orderedSink{&sink{maxListed: 1, fault: func(request int) error {
				if request < len(faults) {
					return faults[request]
				}
				return nil
			}}}
			r := start(worker.Config{RequestBytes: 10 + random.IntN(60)})
			defer r.stop()

			var deliveries [][][]byte
			var receipts []chan worker.Receipt
			for d := range 6 {
				var rows [][]byte
				for i := range 1 + random.IntN(4) {
					kind := []string{good, good, good, good, listed, unlisted}[random.IntN(6)]
					rows = append(rows, fmt.Appendf(nil, "%s%d.%d", kind, d, i))
				}
				done := make(chan worker.Receipt, 1)
				deliveries = append(deliveries, rows)
				receipts = append(receipts, done)
				r.Submit(t.Context(), worker.Delivery{To: to, Rows: rows, Done: func(receipt worker.Receipt) { done <- receipt }})
			}
			time.Sleep(time.Hour)
			r.stop()

			var want []string
			for d, done := range receipts {
				receipt := <-done
				if receipt.Abandoned > 0 {
					broken++
					break
				}
				whole++
				for i, row := range deliveries[d] {
					if !slices.ContainsFunc(receipt.Refused, func(r worker.Refusal) bool { return r.Row == i && errors.Is(r.Reason, errInvalid) }) {
						want = append(want, string(row))
					}
				}
			}
			if len(to.stored) < len(want) || !slices.Equal(to.stored[:len(want)], want) || to.mostInFlight != 1 {
				t.Fatalf("seed %d: it holds %v, which should start with %v; %d were in flight", seed, to.stored, want, to.mostInFlight)
			}
		})
	}
	if whole < 1000 || broken < 50 {
		t.Errorf("%d whole and %d broken deliveries are too few to show anything", whole, broken)
	}
}
