package rowtest

import (
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/quality"
)

// ProfileCost reports the CPU time that the default profile adds to making rows. Planned must
// decode onto the tape. Batches of 1 MB, as a fetch brings, take turns with and without it,
// and the figures are medians.
func ProfileCost(b *testing.B, records [][]byte, planned Planned, record *model.Type, decoded *tape.Tape) {
	profiler := quality.NewProfiler(quality.Config{Window: 24 * time.Hour})
	plan := profiler.Plan(Topic, record, nil)
	var tally quality.Tally
	var row []byte
	var err error
	at := raw.Record{}
	perBatch := 0
	began := time.Now().UnixMilli() - 1000
	pass := func(profiled bool) {
		perBatch = 0
		for size := 0; size < 1<<20; perBatch++ {
			value := records[perBatch%len(records)]
			if row, err = planned(row[:0], value); err != nil {
				b.Fatal(err)
			}
			size += len(value)
			if profiled {
				at.Offset++
				at.Timestamp = began + int64(perBatch/10)
				at.Value = value
				tally.Add(plan, decoded, Partition, &at, nil)
			}
		}
		tally.Flush()
	}
	timed := func(profiled bool) time.Duration {
		start := cpuTime(b)
		pass(profiled)
		return cpuTime(b) - start
	}
	pass(true)
	runtime.GC()
	var without, with []time.Duration
	for b.Loop() {
		without = append(without, timed(false))
		with = append(with, timed(true))
	}
	// Of neighbours, since a busy machine changes its speed from one moment to the next.
	added := make([]float64, len(with))
	for i := range added {
		added[i] = 100 * float64(with[i]-without[i]) / float64(without[i])
	}
	slices.Sort(added)
	slices.Sort(without)
	allocations := testing.AllocsPerRun(20, func() { pass(true) })
	counted := int64(0)
	if profiles, _ := profiler.Profiles(quality.Query{Total: true}); len(profiles) == 1 {
		counted = profiles[0].Records
	}
	if counted != at.Offset {
		b.Fatalf("%d of %d records were profiled", counted, at.Offset)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(without[len(without)/2])/float64(perBatch), "row-ns/record")
	b.ReportMetric(added[len(added)/2], "%added")
	b.ReportMetric(allocations, "allocs/batch")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
