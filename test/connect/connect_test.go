//go:build interop

package connect

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/testkit/offline"
	"github.com/weir/weir/internal/tool/connect"
	"github.com/weir/weir/internal/tool/draft"
)

const (
	project = "acme"
	// patience is only ever used up by a test that fails.
	patience = 3 * time.Minute
)

var (
	chains    = flag.Uint64("chains", 200, "how many chains of transforms to try")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first chain")
)

func TestMain(m *testing.M) {
	if os.Getenv("WEIR_CONNECT_LIBS") == "" {
		fmt.Println(`skipped: run eval "$(.ci/install)" first`)
		return
	}
	// The pipelines mostly wait, so many more than one a core can run. The command line still wins.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	offline.Main(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// transformed is what Connect's transforms hand to the sink.
type transformed struct {
	Error   string
	Records []struct {
		Topic  string
		Offset int
		Key    any
		Value  map[string]any
	}
}

func TestAnImportedConfigGivesTheRowsOfConnectsOwnTransforms(t *testing.T) {
	box, records := startSandbox(t)
	var all []*chain
	for seed := range *chains {
		all = append(all, newChain(*firstSeed+seed, records))
	}
	refused := 0
	for i, result := range runConnect(t, all) {
		c := all[i]
		settings, err := json.MarshalIndent(c.Config, "", " ")
		must(t, err)
		file, err := connect.Read("connector.json", bytes.NewReader(settings))
		must(t, err)
		yaml, notes, err := connect.Import(t.Context(), file, nil)
		if err != nil || result.Error != "" {
			t.Fatalf("weir: %v; Connect: %s\n%s", err, result.Error, settings)
		}
		if !draft.IsWhole(notes) {
			refused++
			t.Logf("%s is refused: %v", c.Config["name"], notes)
			continue
		}
		t.Run(c.Config["name"], func(t *testing.T) {
			t.Parallel()
			defer func() {
				if t.Failed() {
					t.Logf("%s\n%s", settings, yaml)
				}
			}()
			compare(t, box, c, yaml, result)
		})
	}
	t.Logf("%d of %d chains are refused", refused, len(all))
	if refused > len(all)/5 {
		t.Error("that is more than a fifth")
	}
}

func startSandbox(t *testing.T) (*sandbox.Sandbox, map[string][]sent) {
	box, err := sandbox.Start(sandbox.Options{Dir: filepath.Join(t.TempDir(), "sandbox"), FreePorts: true, Fleeting: true})
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	producer, err := kgo.NewClient(kgo.SeedBrokers(box.Endpoints().Kafka), kgo.ProducerLinger(0))
	must(t, err)
	defer producer.Close()
	records := map[string][]sent{}
	random := rand.New(rand.NewPCG(*firstSeed, 0))
	for _, family := range []string{typed, schemaless, events} {
		for _, topic := range topicsOf(family) {
			must(t, box.Kafka().CreateTopic(topic, 1, nil))
		}
		records[family] = recordsOf(random, family)
		for _, r := range records[family] {
			record := &kgo.Record{Topic: r.Topic, Key: r.Key, Value: r.Value, Timestamp: time.UnixMilli(r.Timestamp), Headers: []kgo.RecordHeader{{Key: r.Header, Value: []byte("x")}}}
			must(t, producer.ProduceSync(t.Context(), record).FirstErr())
		}
	}
	return box, records
}

func runConnect(t *testing.T, all []*chain) (results []transformed) {
	input, err := json.Marshal(all)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stderr bytes.Buffer
	java := exec.CommandContext(ctx, "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Duser.language=en", "-Duser.country=US",
		"-cp", filepath.Join(os.Getenv("WEIR_CONNECT_LIBS"), "*"), filepath.Join("testdata", "Transform.java"))
	java.Stdin = bytes.NewReader(input)
	java.Stderr = &stderr
	output, err := java.Output()
	if err != nil {
		t.Fatalf("java: %v\n%s", err, &stderr)
	}
	must(t, json.Unmarshal(output, &results))
	if len(results) != len(all) {
		t.Fatalf("Connect answered for %d of %d chains", len(results), len(all))
	}
	return results
}

func compare(t *testing.T, box *sandbox.Sandbox, c *chain, yaml []byte, result transformed) {
	e := box.Endpoints()
	loaded, err := config.Parse("weir.yaml", yaml, config.Options{
		Sandbox: &config.Sandbox{Kafka: e.Kafka, Registry: e.Registry, BigQueryHTTP: e.BigQueryHTTP, BigQueryGRPC: e.BigQueryGRPC},
	})
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	running, err := service.New(ctx, loaded, service.Options{UntilCaughtUp: true, LastingHold: 5 * time.Second, Log: zap.NewNop()})
	must(t, err)
	must(t, running.Run(ctx))
	must(t, ctx.Err())

	written := 0
	for _, topic := range running.Pipelines()[0].Status().Topics {
		for _, output := range topic.Outputs {
			written += int(output.Written)
			if output.DeadLetters > 0 {
				t.Errorf("%d records are dead letters", output.DeadLetters)
			}
		}
	}
	if written != len(result.Records) {
		t.Errorf("weir wrote %d rows, and Connect %d", written, len(result.Records))
	}
	for table, want := range sinkRows(c, result) {
		if got := weirRows(t, box, c.Config["defaultDataset"]+"."+table); !slices.Equal(got, want) {
			t.Fatalf("table %s:\nonly Connect has %s\nonly weir has    %s", table, without(want, got), without(got, want))
		}
	}
}

var unsanitary = regexp.MustCompile(`\W`)

// sinkRows does the BigQuery connector's own part, since that is not on Maven Central. It returns each table's rows.
func sinkRows(c *chain, result transformed) map[string][]string {
	tables := map[string][]string{}
	for _, record := range result.Records {
		if name := c.Config["kafkaDataFieldName"]; name != "" {
			record.Value[name] = map[string]any{"topic": record.Topic, "partition": 0, "offset": record.Offset, "insertTime": true}
		}
		if name := c.Config["kafkaKeyFieldName"]; name != "" {
			record.Value[name] = record.Key
		}
		table := unsanitary.ReplaceAllString(record.Topic, "_")
		tables[table] = append(tables[table], canonical(record.Value))
		slices.Sort(tables[table])
	}
	return tables
}

func weirRows(t *testing.T, box *sandbox.Sandbox, table string) (rows []string) {
	result, err := box.BigQuery().Query(t.Context(), "select * from `"+table+"`")
	must(t, err)
	for _, values := range result.Rows {
		named := map[string]any{}
		for i, name := range result.Columns {
			if !strings.HasPrefix(name, "message_") && !strings.HasPrefix(name, "change_") && name != "load_time" {
				named[name] = values[i]
			}
		}
		text, err := json.Marshal(named)
		must(t, err)
		var row map[string]any
		must(t, json.Unmarshal(text, &row))
		if data, hasData := row["kafka"].(map[string]any); hasData {
			at, err := time.Parse(time.RFC3339, fmt.Sprint(data["insertTime"]))
			data["insertTime"] = err == nil && time.Since(at).Abs() < time.Hour
		}
		rows = append(rows, canonical(row))
	}
	slices.Sort(rows)
	return rows
}

// canonical spells a row with the connector's names, and without what is null or empty.
func canonical(row map[string]any) string {
	text, _ := json.Marshal(pruned(row))
	return string(text)
}

func pruned(row map[string]any) map[string]any {
	kept := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(row)) {
		value := row[name]
		if record, isRecord := value.(map[string]any); isRecord {
			value = pruned(record)
		}
		if text, _ := json.Marshal(value); !slices.Contains([]string{"null", "[]", "{}"}, string(text)) {
			kept[unsanitary.ReplaceAllString(name, "_")] = value
		}
	}
	return kept
}

func without(rows, others []string) []string {
	return slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return slices.Contains(others, row) })
}
