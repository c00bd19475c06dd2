package worker_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/worker"
)

var (
	errDown    = errors.New("down")
	errInvalid = errors.New("invalid")
)

// A row's first letter says how a sink takes it.
const (
	good     = "g"
	listed   = "l"
	unlisted = "u"
)

// sink is a destination that refuses rows as BigQuery does: with their whole request.
type sink struct {
	// latency and fault, if set, are given each request's number, from 0.
	latency func(request int) time.Duration
	fault   func(request int) error
	// maxListed truncates the list of refused rows.
	maxListed int

	mu                     sync.Mutex
	stored                 []string
	requests               int
	largest                int // of those with several rows
	inFlight, mostInFlight int
}

func (s *sink) Write(ctx context.Context, rows [][]byte) error {
	s.mu.Lock()
	request := s.requests
	latency := time.Millisecond
	s.requests++
	s.mostInFlight = max(s.mostInFlight, s.inFlight+1)
	s.inFlight++
	s.mu.Unlock()
	if s.latency != nil {
		latency = s.latency(request)
	}
	select {
	case <-time.After(latency):
	case <-ctx.Done():
		return ctx.Err()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
	if s.fault != nil {
		if err := s.fault(request); err != nil {
			return err
		}
	}
	rejection := &worker.Rejection{Rows: map[int]error{}, Cause: errInvalid}
	size := 0
	for i, row := range rows {
		size += len(row)
		switch string(row[:1]) {
		case unlisted:
			return &worker.Rejection{Cause: errInvalid}
		case listed:
			if s.maxListed == 0 || len(rejection.Rows) < s.maxListed {
				rejection.Rows[i] = errInvalid
			}
		}
	}
	if len(rejection.Rows) > 0 {
		return rejection
	}
	for _, row := range rows {
		s.stored = append(s.stored, string(row))
	}
	if len(rows) > 1 {
		s.largest = max(s.largest, size)
	}
	return nil
}

// rig is a running pool. It lives in a synctest bubble, where waiting takes no time.
type rig struct {
	*worker.Pool
	stop func()
	rows int
}

func start(config worker.Config) *rig {
	ctx, cancel := context.WithCancel(context.Background())
	pool := worker.New(config)
	var running sync.WaitGroup
	running.Go(func() { pool.Run(ctx) })
	return &rig{Pool: pool, stop: func() { cancel(); running.Wait() }}
}

// sent is a delivery, and the receipts that it got.
type sent struct {
	rows     []string
	receipts chan worker.Receipt
}

// send submits a row of about size bytes for each letter of kinds. No two rows are equal.
func (r *rig) send(ctx context.Context, to *sink, kinds string, size int) *sent {
	s := &sent{receipts: make(chan worker.Receipt, 8)}
	var rows [][]byte
	for _, kind := range kinds {
		r.rows++
		row := fmt.Sprintf("%c%d%s", kind, r.rows, strings.Repeat(".", size))
		s.rows = append(s.rows, row)
		rows = append(rows, []byte(row))
	}
	r.Submit(ctx, worker.Delivery{To: to, Rows: rows, Done: func(receipt worker.Receipt) { s.receipts <- receipt }})
	return s
}

// outcome describes the receipt, or says that none came within the limit.
func (s *sent) outcome(limit time.Duration) string {
	select {
	case receipt := <-s.receipts:
		var refused []int
		for _, refusal := range receipt.Refused {
			if errors.Is(refusal.Reason, errInvalid) {
				refused = append(refused, refusal.Row)
			}
		}
		return fmt.Sprintf("stored=%d refused=%v abandoned=%d", receipt.Stored, refused, receipt.Abandoned)
	case <-time.After(limit):
		return "waiting"
	}
}

// deserved is the outcome that the rows' kinds call for.
func (s *sent) deserved() string {
	var refused []int
	for i, row := range s.rows {
		if row[:1] != good {
			refused = append(refused, i)
		}
	}
	return fmt.Sprintf("stored=%d refused=%v abandoned=0", len(s.rows)-len(refused), refused)
}

func goodRows(all ...*sent) (rows []string) {
	for _, s := range all {
		rows = append(rows, s.rows...)
	}
	return slices.Sorted(slices.Values(slices.DeleteFunc(rows, func(row string) bool { return row[:1] != good })))
}

func (s *sink) sorted() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(slices.Values(s.stored))
}
