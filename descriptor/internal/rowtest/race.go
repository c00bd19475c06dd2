package rowtest

import (
	"testing"
	"time"
)

// Planned appends the row for a record to dst.
type Planned func(dst, record []byte) ([]byte, error)

// Allocations counts those of one pass over the records, once buffers have grown.
func Allocations(records [][]byte, planned Planned) float64 {
	var row []byte
	return testing.AllocsPerRun(5, func() {
		for _, record := range records {
			row, _ = planned(row[:0], record)
		}
	})
}

// Race times a plan against the conventional decoder. They take turns of about
// equal length, so that a busy machine slows both alike.
func Race(b *testing.B, records [][]byte, planned Planned, conventional func(record []byte) ([]byte, error)) {
	const plannedPassesPerTurn = 16
	var row []byte
	var err error
	pass := func(convert func(record []byte)) time.Duration {
		start := time.Now()
		for _, record := range records {
			convert(record)
			if err != nil {
				b.Fatal(err)
			}
		}
		return time.Since(start)
	}
	var plannedTime, conventionalTime time.Duration
	for b.Loop() {
		conventionalTime += pass(func(record []byte) { _, err = conventional(record) })
		for range plannedPassesPerTurn {
			plannedTime += pass(func(record []byte) { row, err = planned(row[:0], record) })
		}
	}

	size := 0
	count := float64(len(records))
	for _, record := range records {
		size += len(record)
	}
	plannedNanos := float64(plannedTime) / (float64(b.N) * count * plannedPassesPerTurn)
	conventionalNanos := float64(conventionalTime) / (float64(b.N) * count)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(size)/count, "B/record")
	b.ReportMetric(plannedNanos, "plan-ns/record")
	b.ReportMetric(conventionalNanos, "conventional-ns/record")
	b.ReportMetric(conventionalNanos/plannedNanos, "times-cheaper")
	b.ReportMetric(Allocations(records, planned)/count, "plan-allocs/record")
}
