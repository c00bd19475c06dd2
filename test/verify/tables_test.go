package verify

import (
	"fmt"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/testkit/rig"
)

const day = 24 * time.Hour

// insert adds a row that has nothing but its metadata, as another writer might.
func (w *world) insert(name string, offset int64, timestamp time.Time) {
	w.t.Helper()
	client, err := table.Open(table.Config{EmulatorHTTP: w.BigQuery.HTTPAddr(), EmulatorGRPC: w.BigQuery.GRPCAddr()})
	w.must(err)
	defer client.Close()
	to := client.Table(table.Name{Project: rig.Project, Dataset: rig.Dataset, Table: name})
	prepared, err := to.Prepare(w.t.Context(), &model.Type{Kind: model.Record}, layout.Policy{OnUnmapped: layout.Drop}, table.Spec{})
	w.must(err)
	// With no field of its own, a row's fields are the metadata columns, in order.
	row := protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), w.topic.Name)
	for i, n := range []int64{0, offset, timestamp.UnixMicro(), time.Now().UnixMicro()} {
		row = protowire.AppendVarint(protowire.AppendTag(row, protowire.Number(2+i), protowire.VarintType), uint64(n))
	}
	w.must(prepared.Stream.Write(w.t.Context(), [][]byte{row}))
}

func (w *world) timestampAt(offset int64) time.Time {
	w.t.Helper()
	reader := w.Producer(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{w.topic.Name: {0: kgo.NewOffset().At(offset)}}))
	fetches := reader.PollRecords(w.t.Context(), 1)
	w.must(fetches.Err())
	return fetches.Records()[0].Timestamp
}

// partitionings has each kind that weir can make, with the number of queries it takes to be sure of a missing row.
var partitionings = map[string]struct {
	output  rig.Keys
	queries int64
}{
	"load time":      {rig.Keys{"partition_by": rig.Keys{"require_filter": true}}, 2},
	"ingestion time": {rig.Keys{"partition_by": rig.Keys{"require_filter": true, "unit": "month"}, "metadata": rig.Keys{"namespace": "order"}}, 2},
	"Kafka's time":   {rig.Keys{"partition_by": rig.Keys{"require_filter": true, "unit": "hour", "column": "message_timestamp"}}, 2},
	"a field":        {rig.Keys{"partition_by": rig.Keys{"require_filter": true, "column": "created_at"}}, 1},
	"nothing":        {rig.Keys{"partition_by": "none"}, 1},
}

func TestATimeRangeWorksHoweverTheTableIsPartitioned(t *testing.T) {
	for name, partitioning := range partitionings {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, rig.Config{Output: partitioning.output})
			for _, ago := range []time.Duration{9 * day, 6 * day, 3 * day} {
				w.sendAt(time.Now().Add(-ago), 5)
			}
			w.drain()
			w.expect(w.verify(clean), "[0,15) stored=15")
			w.delete(rig.Table, "id IN (1, 8, 15)")
			queries, _ := w.queries(func() {
				w.expect(w.verify(problem, "--from", "7d", "--to", "4d"), "[5,10) stored=4 missing=1[7-7]")
			})
			if queries != partitioning.queries {
				t.Errorf("it took %d queries, want %d", queries, partitioning.queries)
			}
		})
	}
}

func TestPruningNeverMakesAStoredRowMissing(t *testing.T) {
	w := newWorld(t, rig.Config{})
	w.setTopicConfig("message.timestamp.after.max.ms", fmt.Sprint((30 * day).Milliseconds()))
	// This producer's clock is so far ahead that its rows were loaded long before the range.
	w.Await(func() error {
		record := &kgo.Record{Topic: w.topic.Name, Value: rig.Event{ID: 1}.Encode(), Timestamp: time.Now().Add(10 * day)}
		return w.Producer().ProduceSync(t.Context(), record).FirstErr()
	})
	w.drain()
	for from, want := range map[time.Duration]int64{0: 1, 9 * day: 2} {
		queries, rows := w.queries(func() { w.expect(w.verify(clean, "--from", stamp(time.Now().Add(from))), "[0,1) stored=1") })
		if queries != want || rows != 1 {
			t.Errorf("from %s ahead it took %d queries for %d runs, want %d queries of which only the last finds one", from, queries, rows, want)
		}
	}
}

func TestARowThatMayHaveExpiredIsUnverifiable(t *testing.T) {
	for column, want := range map[string]struct {
		code   int
		result string
	}{
		"message_timestamp": {problem, "[0,6) stored=1 missing=1[4-4] unverifiable=4[0-3 expired]"},
		"load_time":         {problem, "[0,6) stored=4 missing=1[4-4] unverifiable=1[1-1 expired]"},
		"created_at":        {clean, "[0,6) stored=4 unverifiable=2[1-1 expired 4-4 expired]"},
	} {
		t.Run(column, func(t *testing.T) {
			w := newWorld(t, rig.Config{Output: rig.Keys{"partition_by": rig.Keys{"column": column, "expire_after": "3d"}}})
			w.sendAt(time.Now().Add(-10*day), 4)
			w.sendAt(time.Now(), 2)
			w.drain()
			w.delete(rig.Table, "message_offset IN (1, 4)")
			w.expect(w.verify(want.code), want.result)
		})
	}
}

func TestATableWithoutMetadataIsUnverifiable(t *testing.T) {
	w := newWorld(t, rig.Config{Output: rig.Keys{"evolve": false, "on_unmapped": "drop"}})
	dataset := w.Dataset()
	w.must(dataset.Create(t.Context(), nil))
	w.must(dataset.Table(rig.Table).Create(t.Context(), &bigquery.TableMetadata{Schema: bigquery.Schema{{Name: "id", Type: bigquery.IntegerFieldType}}}))
	w.topic.Send(3)
	w.sendValues("-", "\xff")
	w.drain()
	results := w.verify(clean)
	w.expect(results, "[0,5) letters=1 skipped=1 unverifiable=3[0-2 no-metadata]")
	w.expectMention(fmt.Sprint(results[0].Notes), "needs the columns message_topic")
}

func TestATableWithoutTimestampsIsVerifiedByOffsets(t *testing.T) {
	w := newWorld(t, rig.Config{Output: rig.Keys{"evolve": false, "on_unmapped": "drop"}})
	dataset := w.Dataset()
	w.must(dataset.Create(t.Context(), nil))
	w.must(dataset.Table(rig.Table).Create(t.Context(), &bigquery.TableMetadata{
		Schema: bigquery.Schema{
			{Name: "id", Type: bigquery.IntegerFieldType}, {Name: "Message_Topic", Type: bigquery.StringFieldType},
			{Name: "message_partition", Type: bigquery.IntegerFieldType}, {Name: "message_offset", Type: bigquery.IntegerFieldType},
		},
		RangePartitioning:      &bigquery.RangePartitioning{Field: "id", Range: &bigquery.RangePartitioningRange{End: 100, Interval: 10}},
		RequirePartitionFilter: true,
	}))
	w.sendAt(time.Now(), 3)
	w.drain()
	w.delete(rig.Table, "message_offset = 2")
	results := w.verify(problem)
	w.expect(results, "[0,3) stored=2 missing=1[2-2]")
	w.expectMention(fmt.Sprint(results[0].Notes), "no TIMESTAMP column message_timestamp")
}

func TestADroppedTableHasLostItsRows(t *testing.T) {
	w := newWorld(t, rig.Config{})
	w.topic.Send(3)
	w.drain()
	w.must(w.Dataset().Table(rig.Table).Delete(t.Context()))
	results := w.verify(problem)
	w.expect(results, "[0,3) missing=3[0-2]")
	w.expectMention(fmt.Sprint(results[0].Notes), "table acme.lake.events does not exist")
}
