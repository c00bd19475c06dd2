package delta

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/internal/fault"
)

func public(t *testing.T, name string) string {
	t.Helper()
	dir := os.Getenv("WEIR_PUBLIC_DATA")
	if dir == "" {
		t.Skip("WEIR_PUBLIC_DATA is not set")
	}
	return filepath.Join(dir, "delta", name)
}

func TestPublicLogs(t *testing.T) {
	const (
		simple         = "5fba94ed-9794-4965-ba6e-6ee3c0d22af9"
		withCheckpoint = "cf3741a3-5f93-434f-99ac-9a4bebcdf06c"
		vacuumed       = "853536c9-0abe-4e66-9732-1718e542e6aa"
		changeFeed     = "76cd2cf5-ee8f-487e-8725-785a2c6bbb07"
	)
	for _, c := range []struct {
		name, table, offset string
		// The reading is taken an hour after this time.
		ms    int64
		want  string
		id    fault.ID
		words string
	}{
		{"a file under .tmp is no commit", "simple_table", at(simple, 5, -1), 1587968626537, "caught-up versions=0 lag=0s left=168h", "", ""},
		{"ahead by that file", "simple_table", at(simple, 6, -1), 1587968626537, "ahead-of-table versions=? lag=? left=?", fault.WrongTable, "ends at 4"},
		{"the head is unread", "simple_table", at(simple, 4, -1), 1587968626537, "behind versions=1 lag=1h left=167h", "", ""},
		{"20 of 21 files are read", "simple_table", at(simple, 1, 19), 1587968596254, "behind versions=4 lag=1h left=167h", "", ""},
		{"all 21 files are read", "simple_table", at(simple, 1, 20), 1587968604143, "behind versions=3 lag=1h left=167h", "", ""},
		{"another table", "simple_table", at(withCheckpoint, 1, -1), 0, "other-table versions=? lag=? left=?", fault.WrongTable, simple},
		{"the head is the checkpoint", "simple_table_with_checkpoint", at(withCheckpoint, 10, -1), 1615751716705, "behind versions=1 lag=1h left=167h", "", ""},
		{"its one file is read", "simple_table_with_checkpoint", at(withCheckpoint, 10, 0), 1615751716705, "caught-up versions=0 lag=0s left=168h", "", ""},
		{"version 4 is gone", "checkpoints_vacuumed", at(vacuumed, 4, -1), 0, "log-gone versions=? lag=? left=?", fault.Gap, "now starts at 5"},
		{"version 5 is not", "checkpoints_vacuumed", at(vacuumed, 5, -1), 1627668697887, "behind versions=8 lag=1h left=167h", "", ""},
		{"the id is only in Parquet", "checkpoints_vacuumed", at(simple, 5, -1), 0, "other-table versions=? lag=? left=?", fault.WrongTable, vacuumed},
		{"the in-commit timestamp wins", "cdc_ict_table", at(changeFeed, 1, -1), 1683874206883, "behind versions=3 lag=1h left=167h", "", ""},
		{"version 2 adds no data", "cdc_ict_table", at(changeFeed, 2, -1), 1783874213881, "behind versions=2 lag=1h left=167h", "", ""},
	} {
		t.Run(c.table+": "+c.name, func(t *testing.T) {
			r, err := readAt(t, time.UnixMilli(c.ms).Add(time.Hour), committedAt(c.offset).write(t), public(t, c.table))
			wantError(t, err, c.id, c.words)
			if got := figures(r); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestPublicCheckpointIsAheadOfItsTable(t *testing.T) {
	checkpoint := public(t, "coffeeco/checkpoint")
	table := public(t, "coffeeco/table")
	now := time.UnixMilli(1718125058223).Add(time.Hour)
	r, err := readAt(t, now, checkpoint, table)
	wantError(t, err, fault.WrongTable, "checkpoint is ahead of the table")
	if got := figures(r); got != "ahead-of-table versions=? lag=? left=?" {
		t.Errorf("got %s", got)
	}

	text, err := os.ReadFile(filepath.Join(checkpoint, "offsets", "0"))
	must(t, err)
	for version, want := range map[string]string{"3": "caught-up versions=0 lag=0s left=168h", "2": "behind versions=1 lag=1h left=167h"} {
		edited := files{"commits/0": "v1", "offsets/0": strings.Replace(string(text), `"reservoirVersion":4`, `"reservoirVersion":`+version, 1)}
		r, err := readAt(t, now, edited.write(t), table)
		must(t, err)
		if figures(r) != want {
			t.Errorf("at version %s: got %s, want %s", version, figures(r), want)
		}
	}
}

func TestPublicKafkaCheckpoint(t *testing.T) {
	dir := public(t, "spark-kafka-checkpoint")
	offsets := map[string]map[int32]int64{"spark-test-topic-2b8619f5-d3c4-4c2d-b5d1-8d9d9458aa62": {0: 3, 1: 3, 2: 3, 3: 3, 4: 3}}
	now := time.UnixMilli(1568508285207).Add(time.Minute)
	r, err := readAt(t, now, dir)
	must(t, err)
	want := Reading{Checkpoint: dir, BatchPending: true, Sources: []Source{{Kind: Kafka, State: NotStarted, Planned: offsets}}}
	if diff := cmp.Diff(want, r); diff != "" {
		t.Errorf("with no commit:\n%s", diff)
	}

	text, err := os.ReadFile(filepath.Join(dir, "offsets", "0"))
	must(t, err)
	dir = files{"commits/0": "v1", "offsets/0": string(text)}.write(t)
	r, err = readAt(t, now, dir)
	must(t, err)
	want = Reading{Checkpoint: dir, Batch: new(int64(0)), ConsumerIdleSeconds: new(60.0), Sources: []Source{{Kind: Kafka, State: Unknown, Offsets: offsets}}}
	if diff := cmp.Diff(want, r); diff != "" {
		t.Errorf("once committed:\n%s", diff)
	}
}
