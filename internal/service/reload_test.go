package service

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"weak"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/support/budget"
	"github.com/weir/weir/quality"
)

// reloading is a running service whose config is a folder. Kafka has one record in the topic a.
type reloading struct {
	*testing.T
	service *Service
	dir     string
	client  *kgo.Client
	hangups chan os.Signal
	log     *observer.ObservedLogs
}

func startReloading(t *testing.T, text string, kafkaOptions ...kfake.Opt) *reloading {
	t.Parallel()
	kafka := kfake.MustCluster(append(kafkaOptions, kfake.NumBrokers(1), kfake.SeedTopics(1, "a", "b", "results"))...)
	t.Cleanup(kafka.Close)
	r := &reloading{T: t, dir: t.TempDir(), hangups: make(chan os.Signal)}
	var err error
	r.client, err = kgo.NewClient(kgo.SeedBrokers(kafka.ListenAddrs()...))
	r.must(err)
	t.Cleanup(r.client.Close)
	r.must(r.client.ProduceSync(t.Context(), &kgo.Record{Topic: "a", Value: []byte(`{"id": 1}`)}).FirstErr())
	r.write("kafka.yaml", fmt.Sprintf("kafka: {brokers: [%q]}", kafka.ListenAddrs()[0]))
	r.write("weir.yaml", text)

	core, log := observer.New(zap.InfoLevel)
	r.log = log
	load := func() (*config.Config, error) { return config.Load(r.dir, config.Options{}) }
	c, err := load()
	r.must(err)
	r.service, err = New(t.Context(), c, Options{Log: zap.New(core), Load: load, Reloads: r.hangups, RenewEvery: 500 * time.Millisecond})
	r.must(err)
	t.Cleanup(outlast(t.Context(), func(ctx context.Context) { _ = r.service.Run(ctx) }))
	return r
}

func (r *reloading) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *reloading) write(name, text string) {
	r.must(os.WriteFile(filepath.Join(r.dir, ".next"), []byte(text), 0o600))
	r.must(os.Rename(filepath.Join(r.dir, ".next"), filepath.Join(r.dir, name)))
}

func (r *reloading) await(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waiting for %s; the last reload is %+v", what, r.service.LastReload())
		}
	}
}

// expectReload waits for the next reload that changes anything.
func (r *reloading) expectReload(stopped, started string) {
	r.Helper()
	var changes []string
	r.await("a reload", func() bool {
		for _, entry := range r.log.TakeAll() {
			fields := entry.ContextMap()
			if entry.Message == "the config is reloaded" {
				changes = append(changes, fmt.Sprint(fields["stopped"], fields["started"]))
			}
		}
		changes = slices.DeleteFunc(changes, func(change string) bool { return change == "[] []" })
		return len(changes) > 0
	})
	if want := fmt.Sprintf("[%s] [%s]", stopped, started); !slices.Equal(changes, []string{want}) {
		r.Errorf("stopped and started: %q, want %s", changes, want)
	}
}

func (r *reloading) reload(text, stopped, started string) {
	r.Helper()
	r.write("weir.yaml", text)
	r.hangups <- syscall.SIGHUP
	r.expectReload(stopped, started)
}

func (r *reloading) awaitCommit() {
	r.await("a commit", func() bool { return r.hasOffset("weir-p") })
}

func (r *reloading) hasOffset(group string) bool {
	commits, err := cluster.Commits(r.Context(), r.client, group)
	r.must(err)
	return commits["a"][0].At == 1
}

const onePipeline = "pipelines: [{name: p, topics: [a], format: json}]\n"

func TestOnlyTheChecksAndWatchesThatChangedStartAgain(t *testing.T) {
	const others = `
checks:
  - {name: same, window: 1m, sql: {source: {topic: a, format: json}, query: select 1}}
  - {name: edited, window: 1m, sql: {source: {topic: a, format: json}, query: select 2}}
watch: [{group: kept}, {group: dropped}]`
	r := startReloading(t, onePipeline+others)
	r.await("a result", func() bool {
		return len(r.service.Results().Page(results.Lag, "dropped", results.Query{}).Documents) > 0
	})
	edited := strings.NewReplacer("select 2", "select 3", "dropped", "added").Replace(others)
	r.reload("# Only a comment for the pipeline.\n"+onePipeline+edited, "check edited watch dropped", "check edited watch added")
	if names := r.service.Results().Names(results.Lag); !slices.Equal(names, []string{"added", "kept", "p"}) {
		t.Errorf("the hub knows %v", names)
	}
	if kept := r.service.Results().Page(results.Lag, "dropped", results.Query{}).Documents; len(kept) > 0 {
		t.Errorf("the hub keeps %d results of a watch that is gone", len(kept))
	}
	r.write("more.yaml", "pipelines: [{name: q, topics: [b], format: json}]")
	r.expectReload("", "pipeline q")
}

func TestAFileThatIsReadOnceStartsItsPipelineAgainAndAFollowedSchemaDoesNot(t *testing.T) {
	r := startReloading(t, onePipeline)
	schema := func(field string) string {
		return fmt.Sprintf(`{"type": "record", "name": "R", "fields": [{"name": %q, "type": "long"}]}`, field)
	}
	r.write("now.avsc", schema("id"))
	r.write("old.avsc", schema("id"))
	const avro = "pipelines: [{name: p, topics: [b], format: avro, schema: {file: now.avsc, earlier: [{file: old.avsc, until: 2020-01-01T00:00:00Z}]}}]\n"
	r.reload(avro, "pipeline p", "pipeline p")
	r.write("now.avsc", schema("key"))
	r.reload(avro+"watch: [{group: g}]", "", "watch g")
	r.write("old.avsc", schema("key"))
	r.expectReload("pipeline p", "pipeline p")
}

func TestAPipelineThatIsRemovedGivesItsMemoryBack(t *testing.T) {
	const rest = "results: [{topic: results}]\nwatch: [{group: g}]\n"
	r := startReloading(t, rest+onePipeline)
	r.awaitCommit()
	held := func() [2]int64 {
		return [2]int64{r.service.Budget().Held(budget.Schemas), r.service.Budget().Held(budget.Profiles)}
	}
	if during := held(); during[0] == 0 || during[1] == 0 {
		t.Fatalf("schemas and profiles hold %v", during)
	}
	gone := weak.Make(r.service.Pipelines()[0])
	itsProfiler := weak.Make(r.service.Pipelines()[0].Profiler())
	itsSchemas := weak.Make(r.service.Pipelines()[0].source.Schemas)
	r.reload(rest, "pipeline p", "")
	if after := held(); after != [2]int64{} {
		t.Errorf("schemas and profiles still hold %v", after)
	}
	r.await("the pipeline to be garbage", func() bool {
		runtime.GC()
		return gone.Value() == nil && itsProfiler.Value() == nil && itsSchemas.Value() == nil
	})
}

func TestAPipelineThatIsAddedGetsItsProfilesFromTheResultsTopic(t *testing.T) {
	const rest = "results: [{topic: results}]\nwatch: [{group: g}]\n"
	r := startReloading(t, rest+onePipeline)
	r.awaitCommit()
	r.reload(rest, "pipeline p", "")
	r.await("the topic to be read", func() bool {
		status := r.service.Results().Status()[0]
		return status.QueuedBytes == 0 && status.ReadBack.Read+status.ReadBack.Skipped["other-config"] >= status.Written
	})
	r.reload(rest+onePipeline, "", "pipeline p")
	r.await("the earlier profile", func() bool {
		profiles, _ := r.service.Pipelines()[0].Profiler().Profiles(quality.Query{})
		return len(profiles) > 0
	})
}

func TestAPausedPipelinesOffsetsOutliveTheirRetention(t *testing.T) {
	for _, protocol := range []string{"classic", "consumer"} {
		t.Run(protocol, func(t *testing.T) {
			const pipeline = "pipelines: [{name: p, topics: [a], format: json, kafka: {brokers: BROKERS, group_protocol: PROTOCOL}%s}]"
			r := startReloading(t, "watch: [{group: g}]",
				kfake.BrokerConfigs(map[string]string{"offset.retention.ms": "10000", "offsets.retention.check.interval.ms": "100"}))
			brokers := fmt.Sprintf("[%q]", r.service.Config().Kafka.Brokers[0])
			text := strings.NewReplacer("BROKERS", brokers, "PROTOCOL", protocol).Replace(pipeline)
			r.reload(fmt.Sprintf(text, ""), "watch g", "pipeline p")
			r.awaitCommit()
			r.reload(fmt.Sprintf(text, ", paused: true"), "pipeline p", "pipeline p")
			r.must(kadm.NewClient(r.client).CommitAllOffsets(t.Context(), "later", kadm.OffsetsList{{Topic: "a", At: 1}}.Offsets()))
			r.await("a later commit to expire", func() bool { return !r.hasOffset("later") })
			if !r.hasOffset("weir-p") {
				t.Errorf("the paused pipeline's offset has expired: %v", r.service.Pipelines()[0].Status().Troubles)
			}

			r.reload(fmt.Sprintf(text, ""), "pipeline p", "pipeline p")
			r.await("the pipeline to go on from its offset", func() bool {
				status := r.service.Pipelines()[0].Status()
				return len(status.Partitions) == 1 && status.Partitions[0].Committed == 1 && Totals(status).Consumed == 0
			})
		})
	}
}

func TestAFileThatIsCutShortInPlaceLiftsNoSafeguard(t *testing.T) {
	const start = "pipelines:\n- name: p\n  topics: [a]\n  format: json\n"
	r := startReloading(t, start+"  sensitive: {fields: [id]}\n")
	r.awaitCommit()
	r.must(os.WriteFile(filepath.Join(r.dir, "weir.yaml"), []byte(start), 0o600))
	r.await("the file to be read", func() bool { return r.service.LastReload().Count > 0 || !r.service.LastReload().Succeeded })
	if last := r.service.LastReload(); last.Count > 0 || !strings.Contains(last.Cause, "sensitive.fields") {
		t.Fatalf("the last reload is %+v", last)
	}
	r.hangups <- syscall.SIGHUP
	r.expectReload("pipeline p", "pipeline p")
}
