//go:build interop

package interop

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/testkit/avropair"
)

func TestConfluentsDeserializerReadsWhatFastavroResolves(t *testing.T) {
	t.Parallel()
	const pairs, recordsEach = 20, 25
	registry, err := sr.NewClient(sr.URLs(ours.Registry))
	check(t, err)
	register := func(topic, schema string) int {
		made, err := registry.CreateSchema(t.Context(), topic+"-value", sr.Schema{Schema: schema})
		check(t, err)
		return made.ID
	}

	var topics, pipelines []string
	var records []*kgo.Record
	want := map[string][]string{}
	for seed := range uint64(pairs) {
		pair := avropair.New(seed, avropair.Options{Portable: true})
		source := fmt.Sprint("wide-", seed)
		target := fmt.Sprint("slice-", seed)
		frame := binary.BigEndian.AppendUint32([]byte{0}, uint32(register(source, pair.Writer)))
		register(target, pair.Reader)
		for range recordsEach {
			records = append(records, &kgo.Record{Topic: source, Value: slices.Concat(frame, pair.Record())})
		}
		topics = append(topics, source, target)
		want[target] = slices.Repeat([]string{"equal"}, recordsEach)
		pipelines = append(pipelines, fmt.Sprintf("format: avro, topics: [%s], outputs: [{topic: %s}], dead_letters: {topic: slices-dead}", source, target))
	}
	createTopics(t, 1, append(topics, "slices-dead")...)
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr()))
	check(t, err)
	defer producer.Close()
	check(t, producer.ProduceSync(t.Context(), records...).FirstErr())

	inOurStandIn("slices").catchUp(t, pipelines...)

	got := parse[map[string][]string](t, python(t, append([]string{"read_slices.py", broker.Addr(), ours.Registry}, topics...)...))
	expect(t, "projected records", got, want)
}
