package replay

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/worker"
)

// patienceFor says how long a command waits out an error while nothing else moves. A service waits for ever.
func patienceFor(err error) time.Duration {
	_, searching := errors.AsType[*worker.Rejection](err)
	switch classed := fault.Of(err); {
	case searching: // the pool is still tracing a refusal to its row
		return 5 * time.Second
	case classed.Class != fault.Passing:
		return 0
	case classed.ID == fault.Unavailable:
		return time.Minute
	default: // a quota, or a new column on its way
		return 10 * time.Minute
	}
}

// deliverAll delivers through a pool of its own, and returns a receipt for each delivery. If
// rows were abandoned, the error says why. A request that has left is never abandoned: its
// rows might be stored, and nobody would know.
func deliverAll(ctx context.Context, deliveries []worker.Delivery, waiting func(error)) ([]worker.Receipt, error) {
	wanted, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	movedAt := time.Now() // only the pool's goroutine uses it
	pool := worker.New(worker.Config{OnError: func(_ worker.Destination, err error) {
		if time.Since(movedAt) >= patienceFor(err) {
			giveUp(err)
		} else if fault.Of(err).Class == fault.Passing {
			waiting(err)
		}
	}})
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var pooled, open sync.WaitGroup
	pooled.Go(func() { pool.Run(running) })

	receipts := make([]worker.Receipt, len(deliveries))
	open.Add(len(deliveries))
	for i, delivery := range deliveries {
		delivery.Done = func(receipt worker.Receipt) {
			receipts[i] = receipt
			movedAt = time.Now()
			open.Done()
		}
		pool.Submit(wanted, delivery)
	}
	open.Wait()
	stop()
	pooled.Wait()
	for _, receipt := range receipts {
		if receipt.Abandoned > 0 {
			return receipts, context.Cause(wanted)
		}
	}
	return receipts, nil
}
