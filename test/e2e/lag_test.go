package e2e

import (
	"encoding/json"
	"errors"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

// lagReading is spelled out again here, so that a renamed field fails a test.
type lagReading struct {
	Name       string   `json:"name"`
	State      string   `json:"state"`
	Members    *int     `json:"members"`
	LagRecords *int64   `json:"lag_records"`
	LagSeconds *float64 `json:"lag_seconds"`
	Partitions []struct {
		Topic      string `json:"topic"`
		Partition  int32  `json:"partition"`
		LagRecords int64  `json:"lag_records"`
		LagOffsets int64  `json:"lag_offsets"`
	} `json:"partitions"`
}

// commitAs sets a group's offsets, from partition 0 on.
func commitAs(t *testing.T, r *rig.Rig, group string, topic *rig.Topic, offsets ...int64) {
	t.Helper()
	var all kadm.Offsets
	for partition, offset := range offsets {
		all.AddOffset(topic.Name, int32(partition), offset, -1)
	}
	r.Await(func() error {
		committed, err := r.Admin.CommitOffsets(t.Context(), group, all)
		return errors.Join(err, committed.Error())
	})
}

func TestAWatchFollowsASparkStreamOnItsDeltaTable(t *testing.T) {
	r := begin(t)
	lake := t.TempDir()
	must(t, os.CopyFS(lake, fstest.MapFS{
		"bronze/_delta_log/00000000000000000000.json": {Data: []byte(`{"metaData":{"id":"a"}}` + "\n")},
		"bronze/_delta_log/00000000000000000001.json": {Data: []byte(`{"commitInfo":{}}` + "\n" + `{"add":{"dataChange":true}}` + "\n")},
		"silver/offsets/0":                            {Data: []byte("v1\n{}\n" + `{"sourceVersion":1,"reservoirId":"a","reservoirVersion":1,"index":-1}`)},
		"silver/commits/0":                            {},
	}))
	checkpoint := filepath.Join(lake, "silver")
	table := filepath.Join(lake, "bronze")
	w := r.Start("run", "-c", r.Config(nil, rig.Config{Top: rig.Keys{"kafka": nil, "bigquery": nil, "pipelines": nil, "watch": []rig.Keys{
		{"name": "one", "delta": rig.Keys{"checkpoint": checkpoint, "table": table}},
		{"name": "listed", "delta": rig.Keys{"checkpoint": checkpoint, "tables": []string{table}}},
	}}}))
	w.AwaitMetric(1, "weir_watch_versions_behind", "watch=one")
	w.AwaitMetric(1, "weir_watch_versions_behind", "watch=listed")
}

func TestAConfigWithOnlyWatchesIsAnExporter(t *testing.T) {
	r := begin(t)
	topic := r.Topic(2)
	group := r.Name + "/billing"
	topic.SendEach(10, func(int64) *kgo.Record { return &kgo.Record{Timestamp: time.Now().Add(-time.Hour)} })
	commitAs(t, r, group, topic, 5, 2)
	silent, err := net.Listen("tcp", "127.0.0.1:0") // it takes connections, and never answers
	must(t, err)
	defer silent.Close()

	w := r.Start("run", "-c", r.Config(nil, rig.Config{Top: rig.Keys{"pipelines": nil, "bigquery": nil, "results": []rig.Keys{{"log": true}}, "watch": []rig.Keys{
		{"name": "silent", "group": group, "kafka": rig.Keys{"brokers": []string{silent.Addr().String()}}},
		{"name": "absent", "group": r.Name + "-absent"},
		{"group": group, "every": "1s"},
	}}}))
	m := w.AwaitMetric(3, "weir_watch_lag_records", "watch="+group)
	m.Expect(3, "weir_watch_partition_lag_records", "topic="+topic.Name, "partition=1")
	m.Expect(0, "weir_watch_members", "watch="+group)
	m.Expect(1, "weir_watch_unknown", "watch=silent", "figure=all")
	if seconds := m.Sum("weir_watch_lag_seconds"); seconds < 3600 || seconds > 4000 {
		t.Errorf("records of an hour ago are %v seconds old", seconds)
	}
	w.AwaitMetric(1, "weir_watch_unknown", "watch=absent", "reason=no-group")
	commitAs(t, r, group, topic, 5, 5)
	w.AwaitMetric(0, "weir_watch_lag_seconds", "watch="+group)

	_, metrics := w.Get("/metrics")
	for _, series := range []string{`weir_watch_lag_records{watch="absent"}`, `weir_watch_lag_seconds{watch="silent"}`, "weir_lag_records"} {
		if strings.Contains(metrics, series) {
			t.Errorf("there is a series %s", series)
		}
	}
	var all struct{ Readings []lagReading }
	w.GetJSON("/api/v1/lag", &all)
	expectEqual(t, "the readings", all.Readings, []lagReading{
		{Name: "absent", State: "unknown"}, {Name: "silent", State: "unknown"},
		{Name: group, State: "caught-up", Members: new(0), LagRecords: new(int64(0)), LagSeconds: new(0.0)},
	})
	var one lagReading
	w.GetJSON("/api/v1/lag/"+group, &one)
	expectEqual(t, "its partitions", len(one.Partitions), 2)
	w.AwaitCode("/api/v1/lag/other", http.StatusNotFound)
	w.AwaitCode("/readyz", http.StatusOK)
	r.Await(func() error {
		for line := range strings.Lines(w.Stdout() + w.Stderr()) {
			if json.Valid([]byte(line)) && strings.Contains(line, group) && strings.Contains(line, `"lag_records":3`) {
				return nil
			}
		}
		return errors.New("no result is logged")
	})
	w.Stop()
}

func TestAPipelineWithoutAPositionHasNoLagSeries(t *testing.T) {
	r := begin(t)
	topic := r.Topic(2)
	topic.Send(10)
	commitAs(t, r, r.Group, topic, 5)
	w := r.Start("run", "-c", r.Config(topic, startAt("committed")))
	w.AwaitMetric(1, "weir_lag_unknown", "figure=all", "reason=no-offset")
	w.AwaitMetric(math.Inf(1), "weir_retention_headroom_seconds", "partition=0").Expect(0, "weir_lag_records", "partition=0")
	if _, metrics := w.Get("/metrics"); strings.Contains(metrics, `partition="1"`) {
		t.Errorf("partition 1 has a series:\n%s", metrics)
	}
	_, status := w.Get("/api/v1/status")
	expectText(t, "the status", status, `"lag_records": null`)
}
