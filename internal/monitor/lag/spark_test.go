package lag

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/monitor/lag/delta"
)

func (w *world) folder(files map[string]string) bucket.Location {
	dir := w.TempDir()
	for name, content := range files {
		w.must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		w.must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return bucket.Location{Scheme: "file", Prefix: dir}
}

// deltaTable has a commit of each age, in seconds.
func (w *world) deltaTable(id string, ages ...int) bucket.Location {
	files := map[string]string{}
	for version, age := range ages {
		files[fmt.Sprintf("_delta_log/%020d.json", version)] = fmt.Sprintf(`{"commitInfo":{"timestamp":%d}}
{"metaData":{"id":%q,"configuration":{}}}
{"add":{"path":"%d.parquet","dataChange":true}}
`, w.now.UnixMilli()-int64(age)*1000, id, version)
	}
	return w.folder(files)
}

func deltaOffset(id string, version int, inSnapshot bool) string {
	return fmt.Sprintf(`{"sourceVersion":1,"reservoirId":%q,"reservoirVersion":%d,"index":-1,"isStartingVersion":%t}`, id, version, inSnapshot)
}

func (w *world) stream(kafka *cluster.Config, sources []string, tables ...bucket.Location) *SparkStream {
	checkpoint := w.folder(map[string]string{"commits/0": "v1\n{}", "offsets/0": "v1\n{}\n" + strings.Join(sources, "\n")})
	s := NewSparkStream(delta.Open(checkpoint, tables...), kafka)
	w.Cleanup(s.Close)
	return s
}

// slack allows for a stream's going by the real clock.
const slack = 500

func TestAStreamIsAsLateAsItsWorstSource(t *testing.T) {
	w := newWorld(t, 1, 2, map[string]string{"retention.ms": "20000000"})
	w.write(0, 9000, 8000, 7000)
	w.write(1, 6000)
	sources := []string{deltaOffset("a", 1, false), `{"events":{"0":2,"1":1}}`, deltaOffset("b", 1, false), `{"events":{"0":1,"1":1}}`}
	tables := []bucket.Location{w.deltaTable("b", 90_000), w.deltaTable("a", 60_000, 50_000, 40_000)}
	stream := w.stream(&cluster.Config{Brokers: w.ListenAddrs()}, sources, tables...)

	r := stream.Read(t.Context())
	if got := fmt.Sprintf("%s %v %v %d %v", r.State, r.LagRecords, r.VersionsBehind, len(r.Partitions), r.Partitions[0].Position); got != "behind 3 2 2 1" {
		t.Errorf("got %s; unknown: %v", got, r.Gaps)
	}
	w.expectNear("the age, which is the first table's", r.LagSeconds, 50_000, slack)
	w.expectNear("headroom, which is the topic's", r.Headroom, 12_000, slack)
	w.expectNear("a Kafka source's age", FigureOf(r.Sources[1].LagSeconds), 7000, slack)
	if short := r.Summary(); short.Worst.Position != 1 || short.Sources[1].Offsets != nil || r.Sources[1].Offsets == nil {
		t.Errorf("the summary is %+v, of %+v", short.Sources, r.Sources)
	}
	r = stream.Read(t.Context())
	if r.State != Stalled || r.CatchUp != Never {
		t.Errorf("the second reading is %s, and catches up in %v", r.State, r.CatchUp)
	}

	r = w.stream(nil, sources, tables...).Read(t.Context())
	w.expect(r, NotKnown, Unknown, Unknown, Unknown)
	w.expectGap(r, EveryFigure, NoBrokers)
	w.expectNear("the tables' age", r.Best().LagSeconds, 50_000, slack)
}

func TestAStreamThatCannotBeMeasuredPassesNoLimit(t *testing.T) {
	w := newWorld(t, 1, 1, nil)
	table := w.deltaTable("a", 20, 10)
	if r := w.stream(nil, []string{deltaOffset("a", 2, false)}, table).Read(t.Context()); !r.Within(0) || r.State != CaughtUp || len(r.Gaps) > 0 {
		t.Errorf("a stream that is caught up gives %+v", r)
	}
	for name, c := range map[string]struct {
		stream *SparkStream
		reason Reason
	}{
		"in its first snapshot": {w.stream(nil, []string{deltaOffset("a", 0, true)}, table), "initial-snapshot"},
		"ahead":                 {w.stream(nil, []string{deltaOffset("a", 9, false)}, table), "wrong-table"},
		"a spare table":         {w.stream(nil, []string{deltaOffset("a", 2, false)}, table, w.deltaTable("b", 1)), "wrong-table"},
		"a file source":         {w.stream(nil, []string{deltaOffset("a", 2, false), `{"logOffset":3}`}, table), NotMeasured},
		"no checkpoint":         {NewSparkStream(delta.Open(w.folder(nil), table), nil), "not-found"},
	} {
		if r := c.stream.Read(t.Context()); r.Within(1000*time.Hour) || r.LagSeconds.Known() || len(r.Gaps) == 0 || r.Gaps[0].Reason != c.reason {
			t.Errorf("%s: %v behind; unknown: %v", name, r.LagSeconds, r.Gaps)
		}
	}
}
