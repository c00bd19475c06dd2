package remedies

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/testkit/rig"
)

// spark has Delta tables and checkpoints that Spark wrote.
const spark = root + "/internal/monitor/lag/delta/testdata/spark"

// monitorStories are about checks, watches and results, whose holds stop no rows.
var monitorStories = []story{
	{fault.BadInput, "correct the field's name", func(w *world) {
		sql := keys{"source": keys{"file": w.WriteFile("people.csv", "age\n30\n40\n")}, "query": "select sum(years) as total from source"}
		w.holdACheck(keys{"sql": sql})
		w.told("the name in the check")
		sql["query"] = "select sum(age) as total from source"
		w.restart()
		w.awaitTotal(70)
	}},
	{fault.Scratch, "name a writable folder", func(w *world) {
		w.top["scratch"] = keys{"dir": w.WriteFile("no-folder", "")}
		w.holdACheck(w.countLines(1))
		w.told("make scratch.dir a writable folder")
		w.top["scratch"] = keys{"dir": w.t.TempDir()}
		w.restart()
		w.awaitTotal(1)
	}},
	{fault.Scratch, "raise the limit", func(w *world) {
		w.top["scratch"] = keys{"dir": w.t.TempDir(), "limit": "1MiB"}
		w.holdACheck(w.countLines(3000))
		w.told("raise scratch.limit")
		w.top["scratch"].(keys)["limit"] = "64MiB"
		w.restart()
		w.awaitTotal(3000)
	}},
	{fault.NewerFormat, "reset a check's offsets", func(w *world) {
		w.Group = "weir-check-" + w.Name
		check := w.countRecords()
		w.commit(0, "weir-check/99 {}")
		w.holdACheck(check)
		w.told("stop weir")
		w.weir.Stop()
		w.Group = w.quote(`delete the group (\S+)`)[0]
		w.deleteGroup()
		w.start()
		w.awaitTotal(1)
	}},
	{fault.ResultRefused, "name another table", func(w *world) {
		w.createTable("results", "name JSON")
		destination := keys{"table": "results"}
		w.top["results"] = []keys{destination}
		w.startACheck(w.countLines(1))
		w.awaitHoldAmong(w.id, func() (troubles []rig.Trouble) {
			for _, d := range w.overview().Destinations {
				troubles = append(troubles, d.Trouble)
			}
			return troubles
		})
		w.told("name another table under results")
		destination["table"] = "other"
		w.weir.Kill() // a stop would wait for the destination
		w.start()
		w.Await(func() error { return rig.Want(w.Count("other") > 0, "the table has no result") })
		w.expectRows("other", "name, kind", fmt.Sprintf("[[%s check]]", w.Name))
	}},
	{fault.WrongTable, "name the stream's table", func(w *world) {
		lake := w.copySpark()
		delta := keys{"checkpoint": lake + "/checkpoints/caught-up", "table": lake + "/tables/multi-part"}
		w.holdAWatch(delta)
		w.told("name the table that the stream reads")
		delta["table"] = lake + "/tables/orders"
		w.weir.Stop()
		w.start()
		w.weir.AwaitMetric(6, "weir_watch_versions_behind")
	}},
	{fault.BadLog, "copy the file whole", func(w *world) {
		lake := w.copySpark()
		file := lake + "/checkpoints/caught-up/offsets/2"
		whole := read(w.t, file)
		w.must(os.WriteFile(file, []byte(whole[:len(whole)/2]), 0o600))
		w.holdAWatch(keys{"checkpoint": lake + "/checkpoints/caught-up", "table": lake + "/tables/orders"})
		w.told("copied whole")
		w.must(os.WriteFile(file, []byte(whole), 0o600))
		w.weir.AwaitMetric(6, "weir_watch_versions_behind")
	}},
}

// overview is the part of /api/v1/overview that has the troubles of all but pipelines.
type overview struct {
	Checks []struct {
		Status struct{ Trouble rig.Trouble }
	}
	Watches []struct {
		Unknown []struct{ Reason, Detail string }
	}
	Destinations []struct{ Trouble rig.Trouble }
}

func (w *world) overview() (all overview) {
	w.weir.GetJSON("/api/v1/overview", &all)
	return all
}

// countRecords returns a check that looks for the topic's one record, of an hour ago, in the same topic.
func (w *world) countRecords() keys {
	w.topic.Produce(&kgo.Record{Value: []byte(`{"id":1}`), Timestamp: time.Now().Add(-time.Hour)})
	side := keys{"topic": w.topic.Name, "format": "json", "key": []string{"id"}}
	return keys{"window": "1m", "idle_after": "100ms", "accuracy": keys{"source": side, "target": side, "within": "1s"}}
}

// countLines returns a check that counts the lines of a file, which have 1 kB each.
func (w *world) countLines(lines int) keys {
	file := w.WriteFile("notes.csv", "note\n"+strings.Repeat(strings.Repeat("x", 1000)+"\n", lines))
	return keys{"sql": keys{"source": keys{"file": file}, "query": "select count(note) as total from source"}}
}

func (w *world) startACheck(check keys) {
	check["name"] = w.Name
	w.top["pipelines"] = nil
	w.top["checks"] = []keys{check}
	w.start()
}

func (w *world) holdACheck(check keys) {
	w.startACheck(check)
	w.awaitHoldAmong(w.id, func() []rig.Trouble { return []rig.Trouble{w.overview().Checks[0].Status.Trouble} })
}

// awaitTotal waits until the totals of the check's results have a sum.
func (w *world) awaitTotal(want int) {
	w.t.Helper()
	w.Await(func() error {
		var page struct {
			Results []struct{ Value struct{ Total int } }
		}
		w.weir.GetJSON("/api/v1/checks/"+w.Name+"/results?limit=1000", &page)
		total := 0
		for _, result := range page.Results {
			total += result.Value.Total
		}
		return rig.Want(total == want, "the results have a total of %d, want %d, and the check says %+v", total, want, w.overview().Checks)
	})
}

func (w *world) copySpark() (folder string) {
	folder = filepath.Join(w.t.TempDir(), "lake")
	w.must(os.CopyFS(folder, os.DirFS(spark)))
	return folder
}

// holdAWatch waits until a watch's figures are unknown, which is what a hold does to it.
func (w *world) holdAWatch(delta keys) {
	w.top["pipelines"] = nil
	w.top["watch"] = []keys{{"name": w.Name, "every": "1s", "delta": delta}}
	w.start()
	w.awaitHoldAmong(w.id, func() (troubles []rig.Trouble) {
		for _, reading := range w.overview().Watches {
			for _, unknown := range reading.Unknown {
				troubles = append(troubles, rig.Trouble{Held: true, Error: unknown.Reason, Remedy: unknown.Detail})
			}
		}
		return troubles
	})
}
