//go:build interop

package interop

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
)

func TestConfluentsSerializersLandValueForValue(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(testdata(t, "confluent/tables.json"))
	check(t, err)
	want := map[string]table{}
	for name, table := range parse[map[string]table](t, text) {
		want[name+"_prefix"] = table
		want[name+"_header"] = table
	}
	topics := slices.Sorted(maps.Keys(want))
	createTopics(t, 1, topics...)
	python(t, "produce_confluent.py", broker.Addr(), ours.Registry)

	var pipelines []string
	for _, format := range []string{"avro", "json", "protobuf"} {
		pipelines = append(pipelines, fmt.Sprintf(`format: %s, topic_pattern: "%[1]s_.*", outputs: [{table: "{topic}"}]`, format))
	}
	got := inOurStandIn("confluent").drain(t, pipelines...)

	expect(t, "dead letters", got["weir_dead_letters"].Rows, nil)
	expect(t, "tables", slices.Sorted(maps.Keys(got)), topics)
	for _, topic := range topics {
		expect(t, topic, got[topic].own(), want[topic])
	}
}
