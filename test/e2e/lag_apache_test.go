//go:build interop

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

func lagByJavasAdmin(t *testing.T, broker, group string) map[string]int64 {
	t.Helper()
	var stderr strings.Builder
	java := exec.CommandContext(t.Context(), "java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-cp", filepath.Join(os.Getenv("WEIR_KAFKA_LIBS"), "*"), filepath.Join("testdata", "GroupLag.java"), broker, group)
	java.Stderr = &stderr
	printed, err := java.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	lags := map[string]int64{}
	for line := range strings.Lines(string(printed)) {
		var partition string
		var lag int64
		_, err := fmt.Sscan(line, &partition, &lag)
		must(t, err)
		lags[partition] = lag
	}
	return lags
}

func TestRecordLagIsWhatKafkasAdminClientReports(t *testing.T) {
	r := begin(t)
	plain := r.Topic(4)
	empty := r.Topic(1)
	transactional := r.Topic(2)
	plain.Send(400)
	plain.DeleteBefore(3, 50)
	producer := r.Producer(kgo.TransactionalID(r.Name))
	for _, how := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		must(t, producer.BeginTransaction())
		transactional.Through(producer).Send(10)
		must(t, producer.EndTransaction(t.Context(), how))
	}
	r.Await(func() error {
		return rig.Want(fmt.Sprint(transactional.Ends()) == "[18 18]", "the last markers are not written")
	})
	commitAs(t, r, r.Group, plain, 0, 37, 100, 20)
	commitAs(t, r, r.Group, empty, 0)
	commitAs(t, r, r.Group, transactional, 5, 17)
	// A member of the newer protocol, which reads nothing.
	r.Producer(kgo.ConsumerGroup(r.Group), kgo.ConsumeTopics(empty.Name), kgo.DisableAutoCommit(), kgo.ServerSideBalancer())

	want := lagByJavasAdmin(t, r.Broker, r.Group)
	expectEqual(t, "the partitions that Java found", len(want), 7)
	var reading lagReading
	r.Await(func() error {
		w := r.Start("lag", "--brokers", r.Broker, "--group", r.Group, "--sample", "0", "--json", "--partitions")
		w.ExpectExit(0)
		must(t, json.Unmarshal([]byte(w.Stdout()), &reading))
		return rig.Want(*reading.Members == 1, "the group has %d members", *reading.Members)
	})
	offsets := map[string]int64{}
	records := map[string]int64{}
	for _, p := range reading.Partitions {
		name := fmt.Sprintf("%s/%d", p.Topic, p.Partition)
		offsets[name] = p.LagOffsets
		records[name] = p.LagRecords
	}
	expectEqual(t, "lag_offsets", offsets, want)
	want[transactional.Name+"/1"]-- // all that it has left is a marker
	expectEqual(t, "lag_records", records, want)
}

func TestHeadroomFallsToZeroBeforeRecordsAreLost(t *testing.T) {
	const retention = 5
	r := begin(t)
	topic := r.Topic(1)
	altered, err := r.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "retention.ms", Value: new(fmt.Sprint(retention * 1000))}}, topic.Name)
	must(t, err)
	must(t, altered[0].Err)
	r.BigQuery.SetFaults(deny(fakebq.TablesUpdateData, rig.Table))
	w := r.Start("run", "-c", r.Config(topic, rig.Config{Top: rig.Keys{"memory": "16MiB"}}))
	w.AwaitMetric(retention, "weir_retention_headroom_seconds")

	// The output is held, and there are more records than fit in memory.
	sent := topic.Send(1)
	padding := strings.Repeat(".", 100_000)
	w.AwaitMetric(1, "weir_records_consumed_total")
	sent = append(sent, topic.SendEach(200, func(id int64) *kgo.Record { return &kgo.Record{Value: rig.Event{ID: id, Name: padding}.Encode()} })...)

	var zeroAt time.Time
	r.Await(func() error {
		// The log comes first, so headroom is asked for after any deletion that it shows.
		starts, err := r.Admin.ListStartOffsets(t.Context(), topic.Name)
		must(t, errors.Join(err, starts.Error()))
		start := starts[topic.Name][0].Offset
		m := w.Metrics()
		lost := m.Sum("weir_records_lost_total")
		if start > 0 || lost > 0 {
			m.Expect(0, "weir_retention_headroom_seconds")
		}
		if m.Sum("weir_retention_headroom_seconds") == 0 && zeroAt.IsZero() {
			zeroAt = time.Now()
		}
		return rig.Want(lost > 0 && start == int64(len(sent)), "the log starts at %d, and %v are lost", start, lost)
	})
	t.Logf("headroom was 0 for %s before the counter rose", time.Since(zeroAt).Round(100*time.Millisecond))

	r.BigQuery.SetFaults(fakebq.Faults{})
	topic.AwaitCommitted()
	m := w.AwaitMetric(retention, "weir_retention_headroom_seconds")
	stored := r.Count(rig.Table)
	t.Logf("%d records were sent, %d stored, and %v counted as lost", len(sent), stored, m.Sum("weir_records_lost_total"))
	m.Expect(float64(len(sent)-stored), "weir_records_lost_total")
}
