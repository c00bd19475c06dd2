package verify

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

// BenchmarkMemory compares the peak memory of verifying two topics, one five times the other.
// The filter keeps every other record, which is the worst case: each row is a run of its own.
func BenchmarkMemory(b *testing.B) {
	const smaller, growth, allowed = 200_000, 5, 1.25
	for b.Loop() {
		small := peakMemory(b, smaller)
		large := peakMemory(b, growth*smaller)
		b.ReportMetric(small/(1<<20), "MiB-small")
		b.ReportMetric(large/(1<<20), "MiB-large")
		b.ReportMetric(large/small, "large/small")
		if large/small > allowed {
			b.Errorf("%d times the records take %.2f times the memory", growth, large/small)
		}
	}
}

func peakMemory(b *testing.B, records int) float64 {
	w := worldOn(b, rig.On(b, rig.OwnBroker(b)), rig.Config{Output: rig.Keys{"filter": "record.id % 2 == 0"}})
	w.topic.Send(records)
	w.drain()
	// An exited process has no peak to ask for, so a second pipeline keeps it waiting once the first is done.
	text, err := os.ReadFile(w.config)
	w.must(err)
	waiter := fmt.Sprintf("- {name: waiter, group: waiter, topics: [%s], format: json, outputs: [{table: other}], dead_letters: {table: waits}}\n", w.topic.Name)
	w.config = w.WriteFile("both.yaml", string(text)+waiter)
	w.BigQuery.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallGetTable, Table: "waits", Stall: true}}})
	began := time.Now()
	process := w.Start("verify", "-c", w.config)
	w.Await(func() error {
		return rig.Want(strings.Contains(process.Stderr(), "offsets read in"), "stderr has %q", process.Stderr())
	})
	b.Logf("%d records in %s", records, time.Since(began).Round(time.Millisecond))
	peak := process.PeakResident()
	w.BigQuery.SetFaults(fakebq.Faults{})
	process.ExpectExit(clean)
	w.expectMention(process.Stdout(), fmt.Sprintf("0 missing, 0 duplicated, 0 unverifiable; %d stored", records/2))
	return float64(peak)
}
