package sandbox

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/sandbox/traffic"
)

func startFleeting(t *testing.T) *Sandbox {
	s := must(Start(Options{Dir: t.TempDir(), FreePorts: true, Fleeting: true}))
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func TestConsumeReadsBackWhatWasRegistered(t *testing.T) {
	s := startFleeting(t)
	dir := writeFiles(t, map[string]string{
		"lib/id.proto": `syntax = "proto3"; message Id { int32 n = 1; }`,
		"shop.proto": `syntax = "proto3"; import "lib/id.proto";
			message First {} message Second { map<string, string> m = 1; message Inner { Id own_id = 1; } }`,
		"order.avsc": `{"type": "record", "name": "O", "fields": [{"name": "z", "type": ["null", "long"]},
			{"name": "a", "type": {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}},
			{"name": "b", "type": {"type": "array", "items": "bytes"}}, {"name": "f", "type": "float"},
			{"name": "t", "type": {"type": "long", "logicalType": "timestamp-millis"}}]}`,
		"bytes.avsc": `"bytes"`,
		"any.json":   `{"type": "object"}`,
	})
	for _, c := range []struct{ schema, message, line string }{
		{"shop.proto", "Second.Inner", `{"own_id":{"n":1}}`},
		{"order.avsc", "", `{"a":12.95,"b":["ÿ"],"f":"NaN","t":"2024-02-29T12:00:00.5Z","z":9007199254740993}`},
		{"bytes.avsc", "", `"hi"`},
		{"any.json", "", `{"b":1.50}`},
	} {
		must(Produce(bounded(t), s.Endpoints(), ProduceOptions{Topic: c.schema, Register: true, Source: traffic.Source{
			File: "-", Stdin: strings.NewReader(c.line), SchemaFile: filepath.Join(dir, c.schema), Message: c.message,
		}}))
		var got string
		check(t, Consume(bounded(t), s.Endpoints(), c.schema, func(record Consumed) error {
			got += string(must(json.Marshal(record.Value)))
			return nil
		}))
		if got != c.line {
			t.Errorf("%s gives %s, want %s", c.schema, got, c.line)
		}
	}
}

func TestConsumeShowsAnyBytesInOrderAndEndsAtATransactionsMarker(t *testing.T) {
	s := startFleeting(t)
	ctx := bounded(t)
	wantError(t, Consume(ctx, s.Endpoints(), "t", nil), "no topics yet")
	producer := must(kgo.NewClient(kgo.SeedBrokers(s.Endpoints().Kafka), kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("t"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.TransactionalID("x")))
	defer producer.Close()
	transact := func(end kgo.TransactionEndTry, records ...*kgo.Record) {
		check(t, producer.BeginTransaction())
		check(t, producer.ProduceSync(ctx, records...).FirstErr())
		check(t, producer.EndTransaction(ctx, end))
	}
	transact(kgo.TryCommit,
		&kgo.Record{Partition: 2, Key: []byte("k"), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte{0xff}}}},
		&kgo.Record{Key: []byte{}, Value: []byte("\x00\x00\x00\x00\x07")}, // an id that the registry lacks
		&kgo.Record{Value: []byte("{\n}")},
	)
	transact(kgo.TryAbort, &kgo.Record{Value: []byte("1")})

	var got strings.Builder
	check(t, Consume(ctx, s.Endpoints(), "t", func(record Consumed) error { return json.NewEncoder(&got).Encode(record) }))
	const want = `{"partition":0,"offset":0,"key":"","value":{"base64":"AAAAAAc="}}
{"partition":0,"offset":1,"key":null,"value":{}}
{"partition":2,"offset":0,"key":"k","headers":[{"key":"h","value":{"base64":"/w=="}}],"value":null}
`
	if got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
	wantError(t, Consume(ctx, s.Endpoints(), "u", nil), "no such topic: u; the sandbox has t")
}
