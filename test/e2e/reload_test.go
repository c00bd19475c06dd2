package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/testkit/rig"
)

// configMap is a folder that changes as a mounted ConfigMap does: each file is a link
// through ..data, which is a link that is swapped for one to a new folder.
type configMap struct {
	t   *testing.T
	dir string
}

// mount puts a config there, with the schema that lies beside it, and returns the config's path.
func (m configMap) mount(config string) string {
	version, err := os.MkdirTemp(m.dir, "..version")
	must(m.t, err)
	for name, from := range map[string]string{"weir.yaml": config, rig.SchemaFile: filepath.Join(filepath.Dir(config), rig.SchemaFile)} {
		must(m.t, os.Link(from, filepath.Join(version, name)))
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(m.dir, name)); !os.IsExist(err) {
			must(m.t, err)
		}
	}
	must(m.t, os.Symlink(version, filepath.Join(m.dir, "..next")))
	must(m.t, os.Rename(filepath.Join(m.dir, "..next"), filepath.Join(m.dir, "..data")))
	return filepath.Join(m.dir, "weir.yaml")
}

// changesIn returns what each reload that changed something has stopped and started.
func changesIn(w *rig.Weir) (changes []string) {
	for _, line := range w.Logged("the config is reloaded") {
		if change := fmt.Sprint(line["stopped"], line["started"]); change != "[] []" {
			changes = append(changes, change)
		}
	}
	return changes
}

func TestTwentyReloadsUnderLoadMissAndRepeatNothingAndLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	for _, delivery := range []string{"at-least-once", "exactly-once"} {
		t.Run(delivery, func(t *testing.T) {
			r := begin(t)
			topic := r.Topic(3)
			r.BigQuery.SetFaults(lateAnswers)
			steady := r.Name
			changing := r.Name + "_changing"
			passing := r.Name + "_passing"
			pipelines := map[string]rig.Keys{}
			add := func(name string) {
				pipelines[name] = rig.Keys{
					"name": name, "topics": []string{topic.Name}, "delivery": delivery, "format": "protobuf",
					"schema": rig.Keys{"file": rig.SchemaFile, "message": rig.SchemaMessage}, "outputs": []rig.Keys{{"table": name}},
				}
			}
			config := func() string {
				return r.Config(nil, rig.Config{Top: rig.Keys{"drain_timeout": "10m", "pipelines": slices.Collect(maps.Values(pipelines))}})
			}
			add(steady)
			add(changing)
			folder := configMap{t, t.TempDir()}
			path := folder.mount(config())
			pods := []*rig.Weir{r.Start("run", "-c", path), r.Start("run", "-c", path), r.Start("run", "-c", path)}

			var sent []rig.Sent
			eachUnderLoad := func(done func(*rig.Weir) error) {
				for _, w := range pods {
					r.Await(func() error {
						sent = append(sent, topic.Send(6)...)
						return done(w)
					})
				}
			}
			awaitWriting := func(name string) {
				eachUnderLoad(func(w *rig.Weir) error {
					return rig.Want(w.Metrics().Sum("weir_rows_written_total", "pipeline="+name) > 0, "%s writes nothing for %s", w, name)
				})
			}
			// Each pod has one partition of each pipeline, so that no rebalance is still to come.
			settle := func() {
				eachUnderLoad(func(w *rig.Weir) error {
					var status struct{ Pipelines []rig.Status }
					w.GetJSON("/api/v1/status", &status)
					isSettling := func(p rig.Status) bool { return len(p.Partitions) != 1 || p.Partitions[0].Committed <= 0 }
					return rig.Want(!slices.ContainsFunc(status.Pipelines, isSettling), "%s has %+v", w, status)
				})
			}
			steadyMoves := func() (moves []rig.LogLine) {
				for _, w := range pods {
					moves = slices.Concat(moves, w.Logged("reading "), w.Logged("gave up"), w.Logged("giving up"))
				}
				return slices.DeleteFunc(moves, func(line rig.LogLine) bool { return line["pipeline"] != steady })
			}
			steadyMembers := func() (ids []string) {
				groups, err := r.Admin.DescribeGroups(t.Context(), r.Group)
				must(t, err)
				for _, member := range groups[r.Group].Members {
					ids = append(ids, member.MemberID)
				}
				return slices.Sorted(slices.Values(ids))
			}
			settle()
			awaitWriting(steady)
			awaitWriting(changing)
			moves := steadyMoves()
			members := steadyMembers()
			before := map[*rig.Weir]rig.Metrics{}
			for _, w := range pods {
				before[w] = w.Metrics()
			}

			var changes []string
			reload := func(stopped, started string) {
				named := func(name string) string { return strings.TrimSuffix("pipeline "+name, "pipeline ") }
				changes = append(changes, fmt.Sprintf("[%s] [%s]", named(stopped), named(started)))
				folder.mount(config())
				for _, w := range pods {
					if len(changes)%4 != 0 { // the pods find every fourth change by themselves
						w.Signal(syscall.SIGHUP)
					}
				}
				eachUnderLoad(func(w *rig.Weir) error {
					return rig.Want(slices.Equal(changesIn(w), changes), "%s has made the changes %q, want %q", w, changesIn(w), changes)
				})
			}
			for round := range 4 {
				add(passing)
				reload("", passing)
				pipelines[changing]["outputs"] = []rig.Keys{{"table": changing, "filter": fmt.Sprint("record.id > ", -round)}}
				reload(changing, changing)
				awaitWriting(changing)
				pipelines[changing]["paused"] = true
				reload(changing, changing)
				delete(pipelines[changing], "paused")
				reload(changing, changing)
				awaitWriting(passing)
				delete(pipelines, passing)
				reload(passing, "")
			}
			settle()
			expectEqual(t, "the moves of the untouched pipeline's partitions", steadyMoves(), moves)
			expectEqual(t, "the members of its group", steadyMembers(), members)

			for _, w := range pods {
				for _, holder := range []string{"queues", "in_flight", "tapes"} {
					w.AwaitMetric(0, "weir_memory_held_bytes", "holder="+holder)
				}
				r.Await(func() error {
					m := w.Metrics()
					return rig.Want(m.Sum("weir_memory_held_bytes", "holder=profiles") == m.Sum("weir_profile_bytes"), "%s is charged for profiles that are gone", w)
				})
				// Connections come and go, and Google's library keeps a goroutine for 20 s after each. One leak in each reload would be more.
				for _, limit := range []struct {
					slack  float64
					metric string
					labels []string
				}{{10, "go_goroutines", nil}, {0, "weir_memory_held_bytes", []string{"holder=schemas"}}, {0, "weir_memory_held_bytes", []string{"holder=tables"}}} {
					was := before[w].Sum(limit.metric, limit.labels...)
					var now float64
					r.Await(func() error {
						now = w.Metrics().Sum(limit.metric, limit.labels...)
						return rig.Want(now <= was+limit.slack, "%s%v of %s is %v, and was %v", limit.metric, limit.labels, w, now, was)
					})
					t.Logf("%s%v went from %v to %v", limit.metric, limit.labels, was, now)
				}
				if _, metrics := w.Get("/metrics"); strings.Contains(metrics, passing) {
					t.Errorf("%s still has metrics of the pipeline that was removed", w)
				}
			}
			for _, w := range pods {
				w.Stop()
			}
			add(passing)
			r.Drain(config(), "--pipeline", passing)
			for name := range pipelines {
				r.ExpectOnce(name, sent)
			}
			t.Logf("%d records through %d reloads", len(sent), len(changes))
		})
	}
}

func TestAConfigThatIsRefusedLeavesTheOldOneRunningAndSaysWhy(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	folder := configMap{t, t.TempDir()}
	w := r.Start("run", "-c", folder.mount(r.Config(topic, rig.Config{})))
	w.AwaitMetric(1, "weir_config_reload_success")
	var sent []rig.Sent
	for said, change := range map[string]rig.Config{
		`unknown key "pasued"; did you mean "paused"?`:         {Pipeline: rig.Keys{"pasued": true}},
		`"memory" cannot change while weir runs; restart weir`: {Top: rig.Keys{"memory": "64MiB"}, Pipeline: rig.Keys{"paused": true}},
		"absent.proto": {Pipeline: rig.Keys{"schema": rig.Keys{"file": "absent.proto", "message": "a.B"}}},
	} {
		folder.mount(r.Config(topic, change))
		w.Signal(syscall.SIGHUP)
		r.Await(func() error {
			return rig.Want(strings.Contains(fmt.Sprint(w.Logged("cannot be reloaded")), said), "the log does not say %q", said)
		})
		w.Metrics().Expect(0, "weir_config_reload_success")
		status := r.Start("status", "--url", w.URL())
		status.ExpectExit(1)
		expectText(t, "the status", status.Stdout(), "not reloaded", "weir.yaml:", said, "remedy: mend the config")
		sent = append(sent, topic.Send(5)...)
		topic.AwaitCommitted()
	}
	folder.mount(r.Config(topic, rig.Config{}))
	w.AwaitMetric(1, "weir_config_reload_success")
	r.Start("status", "--url", w.URL()).ExpectExit(0)
	expectEqual(t, "the changes", changesIn(w), nil)
	r.ExpectOnce(rig.Table, sent)
}

func TestAPausedPipelineReportsItsLagAndLetsItsOffsetsAndTableBeReplaced(t *testing.T) {
	r := begin(t)
	topic := r.Topic(2)
	folder := configMap{t, t.TempDir()}
	running := r.Config(topic, delivering("exactly-once"))
	path := folder.mount(running)
	w := r.Start("run", "-c", path)
	sent := topic.Send(10)
	topic.AwaitCommitted()

	paused := delivering("exactly-once")
	paused.Pipeline["paused"] = true
	folder.mount(r.Config(topic, paused))
	w.AwaitMetric(1, "weir_paused")
	sent = append(sent, topic.Send(6)...)
	r.Drain(path)
	// A pod that starts paused takes its first reading after these records.
	late := r.Start("run", "-c", path)
	metrics := late.AwaitMetric(6, "weir_lag_records")
	if metrics.Sum("weir_lag_seconds") <= 0 || metrics.Sum("weir_retention_headroom_seconds") <= 0 {
		t.Error("a paused pipeline has no age of its lag, or no headroom")
	}
	late.AwaitCode("/readyz", 200)
	status := r.Start("status", "--url", late.URL())
	status.ExpectExit(0)
	expectText(t, "the status", status.Stdout(), "paused")
	late.Stop()

	must(t, r.Dataset().Table(rig.Table).Delete(t.Context()))
	r.Start("offsets", "set", "-c", path, "--to-offset", topic.Name+"/0@0", "--to-offset", topic.Name+"/1@0").ExpectExit(0)
	folder.mount(running)
	w.AwaitMetric(0, "weir_paused")
	topic.AwaitCommitted()
	r.Await(func() error { return rig.Want(r.Count(rig.Table) >= len(sent), "the new table is not full yet") })
	r.ExpectOnce(rig.Table, sent)
	if dropped := w.Metrics().Sum("weir_errors_total", "error=table-dropped"); dropped > 0 {
		t.Error("the table that was replaced on purpose counts as dropped")
	}
}
