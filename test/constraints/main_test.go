package constraints

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/testkit/offline"
	"github.com/weir/weir/quality"
)

func TestMain(m *testing.M) { offline.Main(m) }

// pipeline converts the records of the topic `orders`, for tables that exist only in memory.
type pipeline struct {
	*convert.Conversion
	t          *testing.T
	definition *convert.Definition
	converter  *convert.Converter
	profiler   *quality.Profiler
}

// open takes a pipeline's keys besides its name and topics, and files by name and content.
func open(t *testing.T, keys string, files ...string) *pipeline {
	t.Helper()
	dir := t.TempDir()
	text := "kafka: {brokers: [127.0.0.1:1]}\nbigquery: {project: acme, dataset: events}\npipelines: [{name: shop, topics: [orders], " + keys + "}]"
	for file := range slices.Chunk(append(files, "weir.yaml", text), 2) {
		if err := os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	c, err := config.Parse(filepath.Join(dir, "weir.yaml"), []byte(text), config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	definitions, findings := convert.Compile(t.Context(), c)
	if len(findings) > 0 {
		t.Fatal(findings, files)
	}
	p := &pipeline{t: t, definition: definitions[0]}
	var settings quality.Config
	for _, rule := range p.definition.Config.Quality.Rules {
		settings.Rules = append(settings.Rules, rule.Name)
	}
	p.profiler = quality.NewProfiler(settings)
	p.converter = convert.New(p.definition.Source, p.definition.Outputs, table.Rehearse(nil), convert.Options{Profiler: p.profiler})
	// Records that are older than the schema file do not wait for it to be read again.
	p.Conversion = p.converter.Begin(convert.Origin{Topic: "orders", Received: time.Now().Add(-time.Hour)})
	t.Cleanup(p.End)
	return p
}

// failed returns the rules that a record fails, in order of their names.
func (p *pipeline) failed(value string) (names []string) {
	p.t.Helper()
	if err := p.Add(p.t.Context(), &raw.Record{Offset: int64(p.Records), Value: append([]byte{}, value...), Timestamp: time.Now().UnixMilli()}); err != nil || p.Unreadable != nil {
		p.t.Fatalf("%q: %v, %v", value, err, p.Unreadable)
	}
	for _, rule := range p.FailedRules {
		names = append(names, rule.Name)
	}
	slices.Sort(names)
	return names
}

func (p *pipeline) expect(value string, want ...string) {
	p.t.Helper()
	if got := p.failed(value); !slices.Equal(got, want) {
		p.t.Errorf("%q fails %q, want %q", value, got, want)
	}
}

func (p *pipeline) expectUnevaluated(want ...string) {
	p.t.Helper()
	var got []string
	for _, u := range p.converter.Unevaluated() {
		got = append(got, u.Rule)
	}
	if !slices.Equal(got, want) {
		p.t.Errorf("unevaluated are %v, want %q", p.converter.Unevaluated(), want)
	}
}

// counts returns the failures of each constraint, as the metric has them.
func (p *pipeline) counts() map[string]int64 {
	p.TakeRows()
	return p.profiler.Health()[0].Constraints
}

// lastOutcome is "row", or else why the last record is a dead letter.
func (p *pipeline) lastOutcome() string {
	if reason := p.Outcomes[len(p.Outcomes)-1].Reason; reason != nil {
		return fmt.Sprint(reason)
	}
	return "row"
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// pickWord takes words that are parted by " | ".
func pickWord(r *rand.Rand, from string) string { return pick(r, strings.Split(from, " | ")...) }
