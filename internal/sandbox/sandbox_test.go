package sandbox

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/api/option"

	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

// bounded turns a hang into a failure.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func startIn(t *testing.T, dir string) *Sandbox {
	t.Helper()
	s, err := Start(Options{Dir: dir, FreePorts: true})
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func kafkaClient(t *testing.T, s *Sandbox, opts ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(opts, kgo.SeedBrokers(s.Endpoints().Kafka))...))
	t.Cleanup(client.Close)
	return client
}

func firstRecord(t *testing.T, s *Sandbox, topic string, opts ...kgo.Opt) *kgo.Record {
	t.Helper()
	client := kafkaClient(t, s, append(opts, kgo.ConsumeTopics(topic), kgo.FetchMaxWait(100*time.Millisecond))...)
	var records []*kgo.Record
	for ctx := bounded(t); len(records) == 0; {
		fetches := client.PollFetches(ctx)
		check(t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records[0]
}

func TestEverythingOutlivesARestart(t *testing.T) {
	ctx := bounded(t)
	dir := t.TempDir()
	s := startIn(t, dir)
	dataset := func() *bigquery.Dataset {
		return must(bigquery.NewClient(ctx, "acme", option.WithHTTPClient(http.DefaultClient),
			option.WithEndpoint("http://"+s.Endpoints().BigQueryHTTP+"/bigquery/v2/"))).Dataset("events")
	}
	check(t, dataset().Create(ctx, nil))
	check(t, dataset().Table("orders").Create(ctx, &bigquery.TableMetadata{Schema: bigquery.Schema{{Name: "id", Type: bigquery.IntegerFieldType}}}))
	must(must(sr.NewClient(sr.URLs(s.Endpoints().Registry))).CreateSchema(ctx, "s", sr.Schema{Schema: `"int"`}))
	client := kafkaClient(t, s, kgo.AllowAutoTopicCreation())
	record := must(client.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("kept")}).First())
	check(t, kadm.NewClient(client).CommitAllOffsets(ctx, "g", kadm.OffsetsFromRecords(*record)))
	client.Close()
	check(t, s.Close())

	if got := must(Query(ctx, dir, "select count(*) from orders")); len(got.Rows) != 1 {
		t.Errorf("query of a stopped sandbox: %v", got)
	}
	s = startIn(t, dir)
	if got := firstRecord(t, s, "orders"); string(got.Value) != "kept" {
		t.Errorf("record: %q", got.Value)
	}
	if got, _ := must(kadm.NewClient(kafkaClient(t, s)).FetchOffsets(ctx, "g")).Lookup("orders", record.Partition); got.At != 1 {
		t.Errorf("committed offset: %d", got.At)
	}
	if got := must(must(sr.NewClient(sr.URLs(s.Endpoints().Registry))).SchemaByID(ctx, 1)); got.Schema != `"int"` {
		t.Errorf("schema: %q", got.Schema)
	}
	if got := must(dataset().Table("orders").Metadata(ctx)).Schema; len(got) != 1 || got[0].Name != "id" {
		t.Errorf("table schema: %v", got)
	}
}

// A copy of a running sandbox's folder is what a kill would leave.
func TestAKilledSandboxIsNotRunningAndKeepsItsRecords(t *testing.T) {
	dir := t.TempDir()
	killed := t.TempDir()
	client := kafkaClient(t, startIn(t, dir), kgo.AllowAutoTopicCreation())
	check(t, client.ProduceSync(bounded(t), &kgo.Record{Topic: "orders", Value: []byte("kept")}).FirstErr())
	check(t, os.CopyFS(killed, os.DirFS(dir)))

	_, err := ReadEndpoints(killed)
	wantError(t, err, "no sandbox is running")
	if got := firstRecord(t, startIn(t, killed), "orders"); string(got.Value) != "kept" {
		t.Errorf("record: %q", got.Value)
	}
}

func TestOneSandboxAFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	_, err := ReadEndpoints(dir)
	wantError(t, err, "no sandbox is running")

	s := startIn(t, dir)
	_, err = Start(Options{Dir: dir, FreePorts: true})
	wantError(t, err, "already running")
	if got := must(ReadEndpoints(dir)); got != s.Endpoints() {
		t.Errorf("got %+v, want %+v", got, s.Endpoints())
	}

	check(t, s.Close())
	if _, err := os.Stat(filepath.Join(dir, endpointsFile)); !os.IsNotExist(err) {
		t.Errorf("endpoints.json after Close: %v", err)
	}
}

func TestAnotherFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	check(t, writeJSON(filepath.Join(dir, formatFile), format{formatVersion + 1}))
	_, err := Start(Options{Dir: dir, FreePorts: true})
	wantError(t, err, "in format 2, and this weir reads format 1")
}

func TestATakenPortSuggestsFreePortsAndReleasesTheFolder(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	dir := t.TempDir()
	taken := listener.Addr().(*net.TCPAddr).Port
	for _, p := range []ports{{kafka: taken}, {registry: taken}, {bigQueryHTTP: taken}, {bigQueryGRPC: taken}} {
		_, err := start(Options{Dir: dir}, p)
		wantError(t, err, listener.Addr().String())
		wantError(t, err, "--free-ports")
	}
}

func TestOnlyClientsThatAskCreateTopics(t *testing.T) {
	s := startIn(t, t.TempDir())
	must(kadm.NewClient(kafkaClient(t, s)).ListTopics(bounded(t), "looked-at"))
	check(t, kafkaClient(t, s, kgo.AllowAutoTopicCreation()).ProduceSync(bounded(t), &kgo.Record{Topic: "written"}).FirstErr())
	looked := s.Kafka().TopicInfo("looked-at")
	written := s.Kafka().PartitionInfos("written")
	if looked != nil || len(written) != 3 {
		t.Errorf("looked-at: %v; written has %d partitions", looked, len(written))
	}
}

func TestTheLargestRecordReachesAGroup(t *testing.T) {
	s := startIn(t, t.TempDir())
	value := bytes.Repeat([]byte("x"), MaxRecordBytes)
	client := kafkaClient(t, s, kgo.AllowAutoTopicCreation(),
		kgo.ProducerBatchMaxBytes(maxBatchBytes), kgo.ProducerBatchCompression(kgo.NoCompression()))
	check(t, client.ProduceSync(bounded(t), &kgo.Record{Topic: "big", Value: value}).FirstErr())
	if got := firstRecord(t, s, "big", kgo.ConsumerGroup("g")); !bytes.Equal(got.Value, value) {
		t.Errorf("got %d other bytes", len(got.Value))
	}
}

func TestAGroupMayHaveAShortSession(t *testing.T) {
	s := startFleeting(t)
	check(t, kafkaClient(t, s, kgo.AllowAutoTopicCreation()).ProduceSync(bounded(t), &kgo.Record{Topic: "t", Value: []byte("v")}).FirstErr())
	// Kafka's own minimum is 6 seconds.
	got := firstRecord(t, s, "t", kgo.ConsumerGroup("g"), kgo.SessionTimeout(5*time.Second), kgo.HeartbeatInterval(time.Second))
	if string(got.Value) != "v" {
		t.Errorf("got %q", got.Value)
	}
}

func TestKcatProducesAndConsumes(t *testing.T) {
	if _, err := exec.LookPath("kcat"); err != nil {
		t.Skip("kcat is not installed")
	}
	s := startIn(t, t.TempDir())
	kcat := func(input string, args ...string) []string {
		cmd := exec.CommandContext(bounded(t), "kcat", append([]string{"-q", "-b", s.Endpoints().Kafka}, args...)...)
		cmd.Stdin = strings.NewReader(input)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("kcat %v: %v\n%s", args, err, out)
		}
		return slices.Sorted(slices.Values(strings.Fields(string(out))))
	}
	kcat("a\nb\n", "-P", "-t", "fresh")
	for _, args := range [][]string{{"-C", "-e", "-t", "fresh"}, {"-G", "g", "-e", "-X", "auto.offset.reset=earliest", "fresh"}} {
		if got := kcat("", args...); !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("kcat %v: got %q", args, got)
		}
	}
}
