package delta

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// recorded is written by test/spark/record, from real Spark streams.
const recorded = "testdata/spark"

// scene is a moment in a stream's life, and what the rows in its sink showed to be unread.
type scene struct {
	Name    string
	Pending bool
	Sources []struct {
		Table            string
		Head             int64
		HeadMs           int64 `json:"head_ms"`
		State            State
		VersionsBehind   *int64  `json:"versions_behind"`
		OldestUnreadMs   int64   `json:"oldest_unread_ms"`
		RetentionSeconds float64 `json:"retention_seconds"`
	}
}

// logAt is a recorded table as it was at a version, less the files that drop picks.
func logAt(t *testing.T, table string, head int64, drop func(name string) bool) string {
	dir := filepath.Join(recorded, "tables", table, logFolder)
	entries, err := os.ReadDir(dir)
	must(t, err)
	log := files{}
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && !drop(name) && (name == "_last_checkpoint" || name < fmt.Sprintf("%020d", head+1)) {
			content, err := os.ReadFile(filepath.Join(dir, name))
			must(t, err)
			log[logFolder+"/"+name] = string(content)
		}
	}
	return log.write(t)
}

func TestRealSparkStreams(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(recorded, "scenes.json"))
	must(t, err)
	var scenes []scene
	must(t, json.Unmarshal(text, &scenes))
	if len(scenes) == 0 {
		t.Fatal("no scene is recorded")
	}
	for _, s := range scenes {
		t.Run(s.Name, func(t *testing.T) { s.check(t, func(string) bool { return false }) })
		// Only the checkpoints then hold the id and retention.
		if s.Sources[0].Head >= 5 || len(s.Sources) > 1 {
			t.Run(s.Name+" without .crc files or version 0", func(t *testing.T) {
				s.check(t, func(name string) bool { return strings.HasSuffix(name, ".crc") || name < fmt.Sprintf("%020d", 1) })
			})
		}
	}
}

func (s scene) check(t *testing.T, drop func(name string) bool) {
	t.Parallel()
	var tables []string
	var now time.Time
	for _, source := range s.Sources {
		tables = append(tables, logAt(t, source.Table, source.Head, drop))
		now = time.UnixMilli(max(now.UnixMilli(), source.HeadMs+time.Hour.Milliseconds()))
	}
	slices.Reverse(tables)
	r, err := readAt(t, now, filepath.Join(recorded, "checkpoints", s.Name), tables...)
	must(t, err)

	var want Reading
	for i, source := range s.Sources {
		w := Source{State: source.State, VersionsBehind: source.VersionsBehind}
		if source.OldestUnreadMs > 0 {
			w.LagSeconds = new(now.Sub(time.UnixMilli(source.OldestUnreadMs)).Seconds())
		} else if source.State == CaughtUp || source.State == Behind {
			w.LagSeconds = new(0.0)
		}
		if w.LagSeconds != nil {
			w.HeadroomSeconds = new(source.RetentionSeconds - *w.LagSeconds)
		}
		want.Sources = append(want.Sources, w)
		got := span(r.Sources[i].ProducerIdleSeconds)
		if want := span(new(now.Sub(time.UnixMilli(source.HeadMs)).Seconds())); got != want {
			t.Errorf("%s: the producer is idle for %s, want %s", source.Table, got, want)
		}
	}
	if figures(r) != figures(want) || r.BatchPending != s.Pending {
		t.Errorf("got %s, pending %t\nwant %s, pending %t", figures(r), r.BatchPending, figures(want), s.Pending)
	}
	if idle := r.ConsumerIdleSeconds; (idle == nil) != (r.Batch == nil) || (idle != nil && (*idle < 1800 || *idle > 5400)) {
		t.Errorf("the consumer is idle for %s, want about an hour", span(idle))
	}
}
