package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckingTakesWorkInProportionToThePipelines(t *testing.T) {
	allocations := func(pipelines int) float64 {
		var text strings.Builder
		text.WriteString("memory: 1GiB\nkafka: {brokers: ['localhost:1']}\nregistry: {url: 'http://localhost:1'}\nbigquery: {project: some-project, dataset: d}\npipelines:\n")
		for i := range pipelines / 2 {
			fmt.Fprintf(&text, "- {name: p%[1]d, topic_pattern: 'in%[1]d-.*', format: avro, dead_letters: {topic: dead%[1]d}, outputs: [{topic: out%[1]d}]}\n", i)
			fmt.Fprintf(&text, "- {name: u%[1]d, topics: [out%[1]d], format: avro, outputs: [{table: d.t%[1]d, mode: upsert, primary_key: [id]}]}\n", i)
		}
		path := filepath.Join(t.TempDir(), "weir.yaml")
		if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
			t.Fatal(err)
		}
		return testing.AllocsPerRun(1, func() {
			if _, err := Load(path, Options{}); err != nil {
				t.Fatal(err)
			}
		})
	}
	few := allocations(40)
	many := allocations(400)
	if many > 12*few {
		t.Errorf("40 pipelines take %v allocations, and 400 take %v", few, many)
	}
}
