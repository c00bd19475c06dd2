package pipeline

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

// bench is a pipeline with a real consumer, on a sandbox whose topic has one partition.
type bench struct {
	*testing.T
	*Pipeline
	box      *sandbox.Sandbox
	consumer *consumer.Consumer
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, keys string, faults fakebq.Faults, values ...string) *bench {
	t.Parallel()
	box := must(sandbox.Start(sandbox.Options{Dir: t.TempDir(), FreePorts: true, Fleeting: true}))
	t.Cleanup(func() { _ = box.Close() })
	box.BigQuery().SetFaults(faults)
	e := box.Endpoints()
	c := must(config.Parse("weir.yaml", fmt.Appendf(nil, `
kafka: {brokers: [%q]}
bigquery: {project: acme, dataset: events, emulator: {http: %q, grpc: %q}}
pipelines: [{name: shop, topics: [orders], format: json, %s}]`, e.Kafka, e.BigQueryHTTP, e.BigQueryGRPC, keys), config.Options{}))
	if err := box.Kafka().CreateTopic("orders", 1, nil); err != nil {
		t.Fatal(err)
	}
	producer := must(kgo.NewClient(kgo.SeedBrokers(e.Kafka), kgo.DefaultProduceTopic("orders")))
	defer producer.Close()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, kgo.StringRecord(value))
	}
	must(producer.ProduceSync(t.Context(), records...).First())

	definitions, _ := convert.Compile(t.Context(), c)
	d := definitions[0]
	tables := must(wire.OpenBigQuery(c))
	b := &bench{T: t, box: box, Pipeline: New(d, Options{Log: zap.NewNop(), Tables: tables, Letters: wire.DeadLetters(c, d.Config, d.Kafka, tables)})}
	b.consumer = must(consumer.New(consumer.Config{
		Cluster: d.Kafka, Group: "shop", Topics: d.Config.Topics, DrainTimeout: time.Millisecond,
		ExactlyOnce: d.Config.Delivery == config.ExactlyOnce, Publisher: b.Publisher(), Handle: b.Handle, OnEvent: b.OnEvent,
	}))
	var running sync.WaitGroup
	running.Go(func() { b.Pipeline.Run(t.Context()) })
	running.Go(func() { _ = b.consumer.Run(t.Context()) })
	t.Cleanup(func() {
		running.Wait()
		if tables != nil {
			_ = tables.Close()
		}
	})
	return b
}

func (b *bench) await(what string, holds func(Status) bool) Status {
	b.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(10 * time.Millisecond) {
		status := b.StatusWith(b.consumer.Status())
		if len(status.Partitions) > 0 && holds(status) {
			return status
		}
		if time.Now().After(deadline) {
			b.Fatalf("waited in vain for %s: %+v", what, status)
		}
	}
}

func (b *bench) awaitCommit(offset int64) Status {
	b.Helper()
	return b.await("the commit", func(s Status) bool { return s.Partitions[0].Committed == offset })
}

func (b *bench) expectRows(query, want string) {
	b.Helper()
	if got := fmt.Sprint(must(b.box.BigQuery().Query(b.Context(), query)).Rows); got != want {
		b.Errorf("%s gave %s, want %s", query, got, want)
	}
}

func TestABatchIsCommittedWithEveryRecordAccountedFor(t *testing.T) {
	for _, delivery := range []string{"at-least-once", "exactly-once"} {
		t.Run(delivery, func(t *testing.T) {
			b := start(t, "delivery: "+delivery+`, outputs: [{table: every}, {table: large, filter: "record.n > 5"}]`, fakebq.Faults{}, `{"n":1}`, `{"n":`, `{"n":9}`)
			counts := b.awaitCommit(3).Topics[0]
			want := []OutputStatus{{"every", OutputCounts{Written: 2, Bytes: 64, DeadLetters: 1}}, {"large", OutputCounts{Written: 1, Bytes: 32, DeadLetters: 1, Filtered: 1}}}
			if counts.Consumed != 3 || !slices.Equal(counts.Outputs, want) {
				t.Errorf("got %+v, want %+v", counts, want)
			}
			b.expectRows("select n from every order by n", "[[1] [9]]")
			b.expectRows("select n from large", "[[9]]")
			b.expectRows("select output, message_offset from weir_dead_letters order by output", "[[every 1] [large 1]]")
		})
	}
}

func TestNothingIsCommittedWhileARowOrADeadLetterIsOwed(t *testing.T) {
	for denied, output := range map[string]string{"second": "second", "weir_dead_letters": lettersOutput} {
		t.Run(denied, func(t *testing.T) {
			faults := fakebq.Faults{Denials: []fakebq.Denial{{Permission: "tables.updateData", Table: denied}}}
			b := start(t, `outputs: [{table: first}, {table: second}]`, faults, `{"n":1}`, `{"n":`)
			held := b.await("a hold, and the first output's row", func(s Status) bool { return s.State == Held && s.Topics[0].Outputs[0].Written == 1 })
			if p := held.Partitions[0]; p.Position != 0 || held.Troubles[0].Output != output {
				t.Errorf("it is at %+v, with %+v", p, held.Troubles)
			}
			b.box.BigQuery().SetFaults(fakebq.Faults{})
			b.awaitCommit(2)
			b.expectRows("select n from second", "[[1]]")
			b.expectRows("select count(*) from weir_dead_letters", "[[2]]")
		})
	}
}

func TestAPipelineWithoutOutputsCountsWhatItCannotRead(t *testing.T) {
	b := start(t, `start: earliest`, fakebq.Faults{}, `{"n":1}`, `{"n":`)
	b.awaitCommit(2)
	if bad := b.BadRecords(); len(bad) != 1 || bad[0].Count != 1 || bad[0].Example.Offset != 1 {
		t.Errorf("got %+v", bad)
	}
}
