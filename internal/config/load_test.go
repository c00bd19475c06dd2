package config

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func diff(want, got any) string {
	return cmp.Diff(want, got, cmpopts.IgnoreUnexported(Config{}), cmp.AllowUnexported(Secret{}))
}

func TestTheMinimumLoadsWithEveryDefault(t *testing.T) {
	got, err := Load("testdata/minimum.yaml", Options{})
	if err != nil {
		t.Fatal(err)
	}
	kafka := Kafka{Brokers: []string{"localhost:9092"}, SessionTimeout: 45 * time.Second, GroupProtocol: "classic"}
	want := &Config{
		Kafka:    kafka,
		BigQuery: BigQuery{Project: "acme", Dataset: "events"},
		Listen:   "127.0.0.1:9464",
		API:      true,
		Memory:   128 << 20,
		Drain:    20 * time.Second,
		Log:      Log{Level: "info"},
		Scratch:  Scratch{Limit: 4 << 30},
		Pipelines: []Pipeline{{
			Name: "app", Group: "weir-app", Kafka: &kafka, Topics: []string{"app-events"},
			Start: Start{Mode: "earliest"}, OnGap: "skip", Format: "json", JSON: JSON{MaxColumns: 500}, Delivery: "at-least-once",
			Quality:     Quality{Window: time.Minute, MaxMemory: 32 << 20, SchemaRules: "count"},
			Outputs:     []Output{{Name: "app_events", Identity: "2f5ee655f955", Table: "app_events", PartitionBy: PartitionBy{Unit: "day"}, Evolve: true, OnUnmapped: "rescue", Values: "exact"}},
			DeadLetters: DeadLetters{Table: "weir_dead_letters"},
		}},
	}
	if d := diff(want, got); d != "" {
		t.Error(d)
	}
}

const awkwardPassword = "a: [b], ${c} #d"

var fullEnv = env("EVOLVE", "false", "COLUMNS", "12", "PASSWORD", awkwardPassword)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestValuesArriveTypedAndPathsAbsolute(t *testing.T) {
	c := must(Load("testdata/full.yaml", Options{LookupEnv: fullEnv}))
	here := must(filepath.Abs("testdata"))
	orders := c.Pipelines[0]
	audit := c.Pipelines[1]
	labels := map[string]string{"team": "données", "year": "007"}
	for i, pair := range [][2]any{
		{Kafka{
			Brokers: []string{"localhost:9092", "[::1]:9092"}, TLS: &TLS{}, SessionTimeout: 45 * time.Second, GroupProtocol: "classic",
			SASL: &SASL{Mechanism: "PLAIN", Username: "weir", Password: InlineSecret(awkwardPassword)},
		}, *orders.Kafka},
		{Kafka{Brokers: []string{"other:9092"}, SessionTimeout: 6 * time.Second, GroupProtocol: "classic"}, *audit.Kafka},
		{strings.TrimSpace(string(must(os.ReadFile("testdata/minimum.yaml")))), must(audit.Registry.Password.Reveal())},
		{Bytes(3 << 29), c.Memory},
		{`^orders\.(?P<region>\w+)$`, orders.TopicPattern},
		{Start{"time", time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC)}, orders.Start},
		{Schema{
			URL: "https://schemas.test/shop", Refresh: 5 * time.Minute,
			ImportPaths: []string{filepath.Join(here, "..", "protos"), "/abs"},
			Headers:     map[string]Secret{"X-Team": {inline: "data"}, "Authorization": {file: filepath.Join(here, "token")}},
		}, *orders.Schema},
		{Schema{File: filepath.Join(here, "audit.json"), Refresh: 10 * time.Second}, *audit.Schema},
		{12, audit.JSON.MaxColumns},
		{[]Output{{
			Name: "orders_{region}", Identity: "119d3f55f731", Table: "orders_{region}", Filter: "record.note != \"${x}\"\n", Labels: labels, OnUnmapped: "rescue", Values: "exact",
			PartitionBy: PartitionBy{Unit: "day", ExpireAfter: 36 * time.Hour},
			Columns:     Columns{Types: map[string]ColumnType{"total.cents": {Type: "INT64"}}},
		}, {
			Name: "all", Identity: "2f5ee655f955", Table: "all", Labels: labels, Evolve: true, OnUnmapped: "rescue", Values: "exact", PartitionBy: PartitionBy{None: true},
		}}, orders.Outputs},
	} {
		if d := diff(pair[0], pair[1]); d != "" {
			t.Errorf("pair %d: %s", i, d)
		}
	}
	if printed := fmt.Sprintf("%v %+v %#v", *c.Kafka.SASL, *c.Kafka.SASL, *c.Kafka.SASL); strings.Contains(printed, awkwardPassword) {
		t.Errorf("the password prints: %s", printed)
	}
}

func TestHowAFileWasSavedChangesNothing(t *testing.T) {
	clean := string(must(os.ReadFile("testdata/full.yaml")))
	windows := "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")
	want := must(Parse("w.yaml", []byte(clean), Options{LookupEnv: fullEnv}))
	for name, text := range map[string][]byte{
		"UTF-8":    []byte(windows),
		"UTF-16LE": must(binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(windows)))),
		"UTF-16BE": must(binary.Append(nil, binary.BigEndian, utf16.Encode([]rune(windows)))),
	} {
		if got, err := Parse("w.yaml", text, Options{LookupEnv: fullEnv}); err != nil || !reflect.DeepEqual(want, got) {
			t.Errorf("%s: %v %s", name, err, diff(want, got))
		}
	}
}

func TestASandboxReplacesEndpointsAndNeedsNoCredentials(t *testing.T) {
	sandbox := &Sandbox{Kafka: "127.0.0.1:1", BigQueryHTTP: "127.0.0.1:2", BigQueryGRPC: "127.0.0.1:3", Registry: "http://127.0.0.1:4"}
	emulator := &Emulator{HTTP: sandbox.BigQueryHTTP, GRPC: sandbox.BigQueryGRPC}
	// A sandbox is one cluster, so the two pipelines can no longer share a group.
	text := strings.Replace(string(must(os.ReadFile("testdata/full.yaml"))), "group: weir-orders", "group: audit", 1)
	full := must(Parse("w", []byte(text), Options{Sandbox: sandbox, LookupEnv: env("EVOLVE", "true", "COLUMNS", "1"), Pipeline: "audit"}))
	bare := must(Parse("w", []byte("pipelines: [{name: a, topics: [a], format: avro, outputs: [{table: t}]}]"), Options{Sandbox: sandbox}))
	if d := diff(
		[]BigQuery{{Project: "example.com:acme", Dataset: "events", Emulator: emulator}, {Project: "sandbox", Dataset: "weir", Emulator: emulator}},
		[]BigQuery{full.BigQuery, bare.BigQuery}); d != "" {
		t.Error(d)
	}
	for _, k := range []*Kafka{&full.Kafka, full.Pipelines[0].Kafka, bare.Pipelines[0].Kafka} {
		if d := diff(Kafka{Brokers: []string{sandbox.Kafka}, SessionTimeout: k.SessionTimeout, GroupProtocol: "classic"}, *k); d != "" {
			t.Error(d)
		}
	}
	if d := diff(&Registry{URL: sandbox.Registry}, full.Pipelines[0].Registry); d != "" || len(full.Pipelines) != 1 {
		t.Errorf("%d pipelines, %s", len(full.Pipelines), d)
	}
}

func TestAnUnknownPipelineGetsASuggestion(t *testing.T) {
	_, err := Load("testdata/full.yaml", Options{LookupEnv: fullEnv, Pipeline: "order"})
	got := findingsOf(t, err).Error()
	want := `testdata/full.yaml:12:1: no pipeline is named "order"; did you mean "orders"?`
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLaterChecksGetPositions(t *testing.T) {
	c := must(Load("testdata/full.yaml", Options{LookupEnv: fullEnv}))
	for _, tc := range [][3]string{
		{"orders", "outputs[0].table", "24:16"},
		{"orders", "outputs[1].filter", "29:9"},
		{"orders", "schema.message", "17:5"},
		{"orders", "kafka.tls.ca_file", "7:8"},
		{"audit", "kafka.tls.ca_file", "32:5"},
		{"", "bigquery.dataset", "10:50"},
	} {
		got := c.Finding(tc[0], tc[1], "m").String()
		want := "testdata/full.yaml:" + tc[2] + ": m"
		if got != want {
			t.Errorf("%s %s: got %s, want %s", tc[0], tc[1], got, want)
		}
	}
}

func TestAFolderJoinsItsFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	write := func(name, text string) {
		t.Helper()
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(path, want string) {
		t.Helper()
		_, err := Load(path, Options{})
		if got := findingsOf(t, err).Error(); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
	expect(".", ".: the folder has no *.yaml or *.yml file")
	expect("weir.yaml", "weir.yaml: cannot read the config: no such file or directory; go to its folder, or give its path with -c")

	// b.yml is a link to a hidden file, as in a mounted ConfigMap.
	write("a.yaml", "kafka: {brokers: [k:1], tls: true}\npipelines: [{name: a, topics: [a], format: json}]")
	write("..b.yml", "kafka:\n  tls: true\n  brokers: ['k:1']\npipelines: [{name: b, topics: [b], format: json}]")
	write("notes.txt", "not: [yaml")
	if err := os.Symlink("..b.yml", "b.yml"); err != nil {
		t.Fatal(err)
	}
	c := must(Load(".", Options{}))
	if len(c.Pipelines) != 2 || c.Finding("b", "name", "m").String() != "b.yml:4:20: m" {
		t.Errorf("%d pipelines, the second named at %s", len(c.Pipelines), c.Finding("b", "name", "m"))
	}

	write("c.yaml", "kafka: {brokers: [k:2]}\npipelines: [{name: a, topics: [c], format: json}]")
	expect(".", `c.yaml:1:1: "kafka" differs from the one at a.yaml:1; keep it in one file, or make them the same
c.yaml:2:20: the pipeline at a.yaml:2 is also named "a"; rename one`)
}

func TestTableName(t *testing.T) {
	c := &Config{BigQuery: BigQuery{Project: "p", Dataset: "d"}}
	for spec, want := range map[string]tableID{
		"t":                    {"p", "d", "t"},
		"e.{topic}":            {"p", "e", "{topic}"},
		"q.e.t":                {"q", "e", "t"},
		"example.com:acme.e.t": {"example.com:acme", "e", "t"},
	} {
		if got := c.tableID(spec); got != want {
			t.Errorf("%s: got %v, want %v", spec, got, want)
		}
	}
}

func TestMemoryIsAThirdOfTheContainersUnlessItIsGiven(t *testing.T) {
	const text = "kafka: {brokers: [k:1]}\npipelines: [{name: a, topics: [a], format: json}]\n"
	for _, c := range []struct {
		given       string
		limit, want int64
	}{{"", 0, 128 << 20}, {"", 3 << 30, 1 << 30}, {"", 30 << 20, 16 << 20}, {"memory: 64MiB", 3 << 30, 64 << 20}} {
		loaded, err := Parse("weir.yaml", []byte(text+c.given), Options{ContainerMemory: c.limit})
		if err != nil {
			t.Fatal(err)
		}
		if int64(loaded.Memory) != c.want {
			t.Errorf("%q under a limit of %d gives %d, want %d", c.given, c.limit, loaded.Memory, c.want)
		}
	}
}
