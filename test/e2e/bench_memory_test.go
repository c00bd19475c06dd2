package e2e

import (
	"encoding/hex"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

const (
	mebibyte     = 1 << 20
	memoryTarget = 256 * mebibyte
	// stallFor outlasts the 30 s after which weir gives up its requests and sends them again.
	stallFor = 40 * time.Second
	// fullBuffers is below what one topic may take of the default memory, which is about half.
	fullBuffers = 48 * mebibyte
)

// benchRig has a broker of its own, so that a backlog leaves the disk with its benchmark.
func benchRig(b *testing.B) *rig.Rig {
	b.Helper()
	r := rig.On(b, rig.OwnBroker(b))
	r.Patience = 10 * time.Minute
	b.ReportMetric(0, "ns/op") // it would only time the setup
	return r
}

func needsLinux(b *testing.B) {
	b.Helper()
	if runtime.GOOS != "linux" {
		b.Skip("peak resident memory is read from /proc")
	}
}

func reportPeak(b *testing.B, w *rig.Weir) {
	b.Helper()
	peak := w.PeakResident()
	b.ReportMetric(float64(peak)/mebibyte, "peak-MiB")
	if peak >= memoryTarget {
		b.Errorf("resident memory peaked at %d MiB, and should stay under %d", peak/mebibyte, memoryTarget/mebibyte)
	}
}

// backlog is topics of 8 partitions, full of events.
type backlog struct {
	topics, records int
	// name returns an event's name, which is all of it but the id.
	name     func() string
	producer []kgo.Opt
}

func (l backlog) fill(b *testing.B, r *rig.Rig) (topics []*rig.Topic, config string, sent []rig.Sent) {
	b.Helper()
	producer := r.Producer(l.producer...)
	bytes := 0
	topics = r.Topics(l.topics, 8)
	for _, topic := range topics {
		sent = append(sent, topic.Through(producer).SendEach(l.records/l.topics, func(id int64) *kgo.Record {
			value := rig.Event{ID: id, Name: l.name()}.Encode()
			bytes += len(value)
			return &kgo.Record{Value: value}
		})...)
	}
	b.ReportMetric(float64(bytes)/1e6, "backlog-MB")
	return topics, r.Config(nil, rig.Config{Pipeline: rig.Keys{"topic_pattern": r.Name + `_\d+`}}), sent
}

func randomKilobytes(topics, records int) backlog {
	random := rand.NewChaCha8([32]byte{})
	raw := make([]byte, 500)
	return backlog{topics, records, func() string {
		_, _ = random.Read(raw) // it never fails
		return hex.EncodeToString(raw)
	}, []kgo.Opt{kgo.ProducerBatchCompression(kgo.NoCompression())}}
}

// stall runs weir against a BigQuery that never answers, and checks that it was truly stuck, with full buffers.
func stall(b *testing.B, r *rig.Rig, topics []*rig.Topic, config string, records int) *rig.Weir {
	b.Helper()
	r.BigQuery.SetFaults(fakebq.Faults{Stall: true})
	w := r.Start("run", "-c", config)
	r.Await(func() error { return rig.Want(r.BigQuery.Stats().AppendRequests > 0, "weir has sent nothing") })
	var status rig.Status
	var fullest int64
	for range stallFor / time.Second {
		time.Sleep(time.Second)
		status = w.Status()
		fullest = max(fullest, status.BufferedBytes)
	}
	b.ReportMetric(float64(fullest)/mebibyte, "buffered-MiB")

	metrics := w.Metrics()
	b.ReportMetric(metrics.Sum("weir_records_in_flight"), "records-in-flight")
	metrics.Expect(float64(records), "weir_lag_records")
	if status.BufferedBytes < fullBuffers || metrics.Sum("weir_errors_total", "error=unavailable") == 0 {
		b.Errorf("the buffers should be full, and the first requests given up: %+v", status)
	}
	expectEqual(b, "the rows stored", r.BigQuery.Stats().Rows, 0)
	for _, topic := range topics {
		expectEqual(b, "the highest commit", slices.Max(topic.Committed()), 0)
	}
	return w
}

func BenchmarkStalled(b *testing.B) {
	needsLinux(b)
	same := strings.Repeat("weir", 250)
	for _, c := range []struct {
		name string
		backlog
	}{
		{"2GB", randomKilobytes(1, 2_000_000)},
		{"2GB-in-8-topics", randomKilobytes(8, 2_000_000)},
		{"2GB-of-zstd", backlog{1, 2_000_000, func() string { return same }, []kgo.Opt{
			kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(8 * mebibyte), kgo.ProducerLinger(time.Second),
		}}},
		{"tiny-records", backlog{1, 20_000_000, func() string { return "" }, []kgo.Opt{kgo.ProducerLinger(time.Second)}}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for range b.N {
				r := benchRig(b)
				topics, config, sent := c.fill(b, r)
				w := stall(b, r, topics, config, len(sent))
				reportPeak(b, w)
				w.Kill()
			}
		})
	}
}

// BenchmarkStalledThenReleased has a smaller backlog, since the stand-in must store it.
func BenchmarkStalledThenReleased(b *testing.B) {
	needsLinux(b)
	for range b.N {
		r := benchRig(b)
		topics, config, sent := randomKilobytes(1, 500_000).fill(b, r)
		w := stall(b, r, topics, config, len(sent))
		r.BigQuery.SetFaults(fakebq.Faults{})
		topics[0].AwaitCommitted()
		reportPeak(b, w)
		w.Stop()
		verdict := r.ExpectAtLeastOnce(rig.Table, sent)
		b.ReportMetric(float64(verdict.Rows), "rows")
	}
}

func BenchmarkThinTopics(b *testing.B) {
	needsLinux(b)
	const count, rounds, recordsARound = 500, 10, 20
	for range b.N {
		r := benchRig(b)
		topics, sent := thinTopics(r, count, recordsARound)
		w := r.Start("run", "-c", r.Config(nil, tableATopic(r)))
		for round := 1; round < rounds; round++ {
			w.AwaitMetric(float64(round*count*recordsARound), "weir_rows_written_total")
			for i, topic := range topics {
				sent[i] = append(sent[i], topic.Send(recordsARound)...)
			}
		}
		w.AwaitMetric(rounds*count*recordsARound, "weir_rows_written_total")
		reportPeak(b, w)
		stats := r.BigQuery.Stats()
		b.ReportMetric(float64(stats.TablesCreated), "tables")
		b.ReportMetric(float64(stats.Rows), "rows")
		b.ReportMetric(float64(stats.ConnectionsOpen), "connections")
		w.Stop()
		for i, topic := range topics {
			r.ExpectOnce(topic.Name, sent[i])
		}
	}
}
