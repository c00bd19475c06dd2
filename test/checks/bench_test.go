package checks

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

// BenchmarkAccuracyWindow runs the service over one window of URLs, of which 4% get no answer, at two sizes.
func BenchmarkAccuracyWindow(b *testing.B) {
	const smaller, larger, mostMiB, mostCost = 500_000, 5_000_000, 256, 15
	for b.Loop() {
		smallCPU, smallMiB := judgeWindow(b, smaller)
		largeCPU, largeMiB := judgeWindow(b, larger)
		b.ReportMetric(smallMiB, "MiB-small")
		b.ReportMetric(largeMiB, "MiB-large")
		b.ReportMetric(smallCPU, "cpu-s-small")
		b.ReportMetric(largeCPU, "cpu-s-large")
		b.ReportMetric(largeCPU/smallCPU, "large/small")
		if largeMiB >= mostMiB || largeCPU/smallCPU > mostCost {
			b.Errorf("%d keys take %.0f MiB, and %.1f times the CPU of %d", larger, largeMiB, largeCPU/smallCPU, smaller)
		}
	}
}

func judgeWindow(b *testing.B, count int) (cpuSeconds, peakMiB float64) {
	w := worldOn(b, rig.On(b, rig.OwnBroker(b)))
	w.Patience = 20 * time.Minute
	source := w.Topic(3)
	target := w.Topic(3)
	const atOnce = 50_000
	for first := 0; first < count; first += atOnce {
		var requests, answers []*kgo.Record
		for i := first; i < first+atOnce; i++ {
			at := time.Minute * time.Duration(i) / time.Duration(count)
			page := fmt.Sprintf("https://example.org/pages/%016x", uint64(i)*0x9E3779B97F4A7C15)
			requests = append(requests, w.record(at, i%3, `{"id":%q}`, page))
			if i%25 != 3 {
				answers = append(answers, w.record(at, i/3%3, `{"ref":%q}`, page))
			}
		}
		source.Produce(requests...)
		target.Produce(answers...)
	}
	w.tick(5*time.Minute, source, target)

	weir := w.Start("run", "-c", w.config(nil, accuracy(w.Name, source, target, "1h")))
	w.awaitClosed(time.Minute, source, target)
	result := all(weir, w.Name, "results")[0]
	w.expect("total and misses", []int{result.number("total"), result.number("miss")}, []int{count, count / 25})
	peak := weir.PeakResident()
	weir.Stop()
	state := weir.Wait()
	return (state.UserTime() + state.SystemTime()).Seconds(), float64(peak) / (1 << 20)
}
