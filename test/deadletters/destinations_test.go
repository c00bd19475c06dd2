package deadletters

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/testkit/rig"
)

// destination is a place for one test's dead letters.
type destination struct {
	// keys go under dead_letters, and store is the same place for the test's own use.
	keys  rig.Keys
	store deadletter.Store
	// refuse makes it refuse letters, with the error id refusal, until mend is called.
	refuse  func() (mend func())
	refusal string
	// gate is set for a server.
	gate *gate
}

var destinations = map[string]func(*testing.T, *rig.Rig) *destination{
	"table": inTable, "topic": inTopic, "file": inFolder, "gs": inCloudStorage, "s3": inS3,
}

// forEach runs a test for the named kinds of destination, or for all.
func forEach(t *testing.T, test func(*testing.T, *rig.Rig, *destination), kinds ...string) {
	t.Helper()
	t.Parallel()
	forEachAlone(t, test, kinds...)
}

// forEachAlone is forEach with no other test beside it.
func forEachAlone(t *testing.T, test func(*testing.T, *rig.Rig, *destination), kinds ...string) {
	t.Helper()
	if len(kinds) == 0 {
		kinds = []string{"table", "topic", "file", "gs", "s3"}
	}
	for _, kind := range kinds {
		if rig.RealKafka && kind != "topic" {
			continue
		}
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			d := destinations[kind](t, r)
			t.Cleanup(func() { must(t, d.store.Close()) })
			test(t, r, d)
		})
	}
}

func inTable(t *testing.T, r *rig.Rig) *destination {
	client, err := table.Open(table.Config{EmulatorHTTP: r.BigQuery.HTTPAddr(), EmulatorGRPC: r.BigQuery.GRPCAddr()})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return &destination{
		keys: rig.Keys{"table": "dead"}, store: deadletter.NewTable(client, table.Name{Project: rig.Project, Dataset: rig.Dataset, Table: "dead"}, 0),
		refusal: "permission-denied",
		refuse: func() func() {
			r.BigQuery.SetFaults(fakebq.Faults{Denials: []fakebq.Denial{
				{Permission: fakebq.TablesCreate, Table: "dead"}, {Permission: fakebq.TablesUpdateData, Table: "dead"},
			}})
			return func() { r.BigQuery.SetFaults(fakebq.Faults{}) }
		},
	}
}

func letterTopic(r *rig.Rig) string { return r.Name + "_dead" }

func inTopic(t *testing.T, r *rig.Rig) *destination {
	name := letterTopic(r)
	d := &destination{keys: rig.Keys{"topic": name}, store: deadletter.NewTopic(cluster.Config{Brokers: []string{r.Broker}}, name, 0), refusal: "dead-letter-refused"}
	d.refuse = func() func() {
		r.Await(func() error { return d.store.Prepare(t.Context()) })
		limitMessages(t, r, name, 200)
		return func() { limitMessages(t, r, name, 100_000) }
	}
	return d
}

func limitMessages(t *testing.T, r *rig.Rig, topic string, bytes int) {
	t.Helper()
	limit := strconv.Itoa(bytes)
	altered, err := r.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: &limit}}, topic)
	must(t, err)
	must(t, altered[0].Err)
	r.Await(func() error {
		got := topicSetting(t, r, topic, "max.message.bytes")
		return rig.Want(got == limit, "max.message.bytes is still %s", got)
	})
}

func topicSetting(t *testing.T, r *rig.Rig, topic, name string) string {
	t.Helper()
	described, err := r.Admin.DescribeTopicConfigs(t.Context(), topic)
	must(t, err)
	for _, setting := range described[0].Configs {
		if setting.Key == name {
			return setting.MaybeValue()
		}
	}
	return ""
}

func inFolder(t *testing.T, r *rig.Rig) *destination {
	dir := filepath.Join(t.TempDir(), "dead")
	return &destination{
		keys: rig.Keys{"url": "file://" + dir}, store: deadletter.NewObjects(bucket.Location{Scheme: "file", Prefix: dir}, r.Name, 0),
		refusal: "dead-letter-refused",
		// A file is in the way, since no mode stops root.
		refuse: func() func() {
			must(t, os.WriteFile(dir, nil, 0o600))
			return func() { must(t, os.Remove(dir)) }
		},
	}
}

func inCloudStorage(t *testing.T, r *rig.Rig) *destination {
	fake, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true})
	must(t, err)
	fake.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "lake"})
	return inBucket(t, r, "gs", fake.HTTPHandler())
}

func inS3(t *testing.T, r *rig.Rig) *destination {
	backend := s3mem.New()
	must(t, backend.CreateBucket("lake"))
	return inBucket(t, r, "s3", gofakes3.New(backend).Server())
}

func inBucket(t *testing.T, r *rig.Rig, scheme string, fake http.Handler) *destination {
	g := &gate{fake: fake}
	server := httptest.NewServer(g)
	t.Cleanup(server.Close)
	g.location = bucket.Location{Scheme: scheme, Bucket: "lake", Prefix: "weir/dead", Endpoint: server.URL, Local: true}
	return &destination{
		keys: rig.Keys{"url": scheme + "://lake/weir/dead?endpoint=" + server.URL}, store: deadletter.NewObjects(g.location, r.Name, 0),
		gate: g, refusal: "permission-denied", refuse: func() func() { return g.failWrites(http.StatusForbidden) },
	}
}

// gate stands before a fake object store.
type gate struct {
	fake     http.Handler
	location bucket.Location
	status   atomic.Int64
	// authorization is the last that a request carried.
	authorization atomic.Value
}

func (g *gate) failWrites(status int) (mend func()) {
	g.status.Store(int64(status))
	return func() { g.status.Store(0) }
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if value := r.Header.Get("Authorization"); value != "" {
		g.authorization.Store(value)
	}
	if status := int(g.status.Load()); status != 0 && r.Method != http.MethodGet {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		return
	}
	g.fake.ServeHTTP(w, r)
}

// put stores rows one at a time, and tries again as a pool would.
func (d *destination) put(t *testing.T, r *rig.Rig, rows [][]byte) {
	t.Helper()
	for _, row := range rows {
		r.Await(func() error { return d.store.Write(t.Context(), [][]byte{row}) })
	}
}

func (d *destination) read(t *testing.T, r *rig.Rig, filter deadletter.Filter) (letters []deadletter.Letter) {
	t.Helper()
	filter.Pipeline = r.Name
	must(t, d.store.Read(t.Context(), filter, func(l deadletter.Letter) error {
		letters = append(letters, l)
		return nil
	}))
	return letters
}
