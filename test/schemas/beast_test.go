package schemas

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sandbox/traffic"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/tool/beast"
)

const beastsProto = `syntax = "proto3"; package shop; option java_package = "com.acme.events";
import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto"; import "google/protobuf/struct.proto";
import "google/protobuf/wrappers.proto"; import "google/type/date.proto";
message Order {
  uint64 id = 1; string note = 2; google.protobuf.Timestamp at = 3; google.protobuf.Duration took = 4; google.protobuf.Struct extra = 5;
  google.protobuf.StringValue nick = 6; google.type.Date born = 7; optional float rate = 8; %s
}`

var beastsColumns = []string{
	"id INTEGER", "note STRING", "at TIMESTAMP", "took RECORD", "took.seconds INTEGER", "took.nanos INTEGER", "extra STRING",
	"nick RECORD", "nick.value STRING", "born RECORD", "born.year INTEGER", "born.month INTEGER", "born.day INTEGER", "rate FLOAT",
}

var beastsMetadata = []string{
	"message_offset INTEGER", "message_topic STRING", "load_time TIMESTAMP", "message_timestamp TIMESTAMP", "message_partition INTEGER",
}

func (w *world) beastsSchema(moreFields string) traffic.Source {
	return traffic.Source{SchemaFile: w.write("order.proto", fmt.Sprintf(beastsProto, moreFields)), Message: "shop.Order"}
}

func (w *world) sendOrders(source traffic.Source, lines ...string) {
	w.Helper()
	source.File = "-"
	source.Stdin = strings.NewReader(strings.Join(lines, "\n"))
	file, err := traffic.Open(w.Context(), source)
	w.must(err)
	defer file.Close()
	var values [][]byte
	w.must(file.Each(func(r traffic.Record) error {
		values = append(values, append([]byte{}, r.Value...))
		return nil
	}))
	w.send("events", values...)
}

// importBeast returns what drains the imported config. Only its BigQuery endpoint is added.
func (w *world) importBeast(source traffic.Source, variables string) (drain func()) {
	schema, err := traffic.LoadSchema(w.Context(), source)
	w.must(err)
	set, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(schema.Message.ParentFile())}})
	w.must(err)
	stencil := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { _, _ = out.Write(set) }))
	w.Cleanup(stencil.Close)

	e := w.box.Endpoints()
	env, err := beast.Read("beast.env", strings.NewReader(fmt.Sprintf(`
		KAFKA_TOPIC=ev.*ts
		KAFKA_CONSUMER_BOOTSTRAP_SERVERS=%s
		KAFKA_CONSUMER_GROUP_ID=beast
		STENCIL_URL=%s/v1/namespaces/acme/descriptors/shop/versions/latest
		PROTO_SCHEMA=com.acme.events.Order
		BQ_PROJECT_NAME=%s
		BQ_DATASET_NAME=%s
		BQ_TABLE_NAME=events
		%s`, e.Kafka, stencil.URL, project, dataset, variables)))
	w.must(err)
	yaml, _, err := beast.Import([]beast.Env{env}, beast.Options{})
	w.must(err)
	c, err := config.Parse("weir.yaml", yaml, config.Options{})
	w.must(err)
	c.BigQuery.Emulator = &config.Emulator{HTTP: e.BigQueryHTTP, GRPC: e.BigQueryGRPC}
	return func() {
		ctx, cancel := context.WithTimeout(w.Context(), patience)
		defer cancel()
		running, err := service.New(ctx, c, service.Options{UntilCaughtUp: true, LastingHold: time.Second, Log: zaptest.NewLogger(w, zaptest.Level(zap.WarnLevel))})
		w.must(err)
		w.must(running.Run(ctx))
		w.must(ctx.Err())
	}
}

// readAsBeast joins the group as Beast did, commits some records, and leaves. It returns their
// ids, and writes no row, since the stand-in has no insertAll.
func (w *world) readAsBeast(count int) (ids []int) {
	member, err := kgo.NewClient(kgo.SeedBrokers(w.box.Endpoints().Kafka), kgo.ConsumerGroup("beast"), kgo.ConsumeTopics("events"),
		kgo.Balancers(kgo.RangeBalancer()), kgo.DisableAutoCommit(), kgo.FetchMaxWait(50*time.Millisecond))
	w.must(err)
	defer member.Close()
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	for len(ids) < count {
		records := member.PollRecords(ctx, count-len(ids)).Records()
		w.must(member.CommitRecords(ctx, records...))
		w.must(ctx.Err())
		for _, r := range records {
			ids = append(ids, int(r.Offset)*partitions+int(r.Partition))
		}
	}
	return ids
}

const (
	orderForBeast = `{"id":%d,"note":"","at":"2026-03-01T10:00:00.123999Z","took":"90s","extra":{"n":1},"nick":"al","born":{"month":2,"day":3},"rate":0.1}`
	beastsRow     = `{"id":%d,"at":"2026-03-01T10:00:00.123000Z","took":{"seconds":90,"nanos":0},"extra":"{\"n\":1.0}","nick":{"value":"al"},` +
		`"born":{"year":0,"month":2,"day":3},"rate":0.1}`
)

func TestBeastsTableAndGroupAreTakenOverAndHandedBack(t *testing.T) {
	for name, namespace := range map[string]string{"flat": "", "namespaced": "kafka"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			columns := slices.Clone(beastsColumns)
			prefix := ""
			column := func(name string) string { return name }
			if namespace != "" {
				column = func(name string) string { return fmt.Sprintf("json_extract(%s, '$.%s')", namespace, name) }
				columns = append(columns, namespace+" RECORD")
				prefix = namespace + "."
			}
			for _, metadata := range beastsMetadata {
				columns = append(columns, prefix+metadata)
			}
			w.createTable("events", columns...)
			source := w.beastsSchema("")
			w.sendOrders(source, numbered(orderForBeast, 0, 30)...)
			w.readAsBeast(30)
			w.sendOrders(source, numbered(orderForBeast, 30, 90)...)
			taken := w.readAsBeast(7) // so that it stops with partitions at different offsets
			before := w.table("events")

			w.importBeast(source, "ENABLE_AUTO_SCHEMA_UPDATE=true\nBQ_METADATA_NAMESPACE="+namespace)()
			var rows, places []string
			for id := 30; id < 90; id++ {
				if !slices.Contains(taken, id) {
					rows = append(rows, fmt.Sprintf(beastsRow, id))
					places = append(places, fmt.Sprintf(`{"id":%[1]d,"place":%[1]d}`, id))
				}
			}
			w.expectResult(w.query("select * from events", append(slices.Clone(ownColumns), namespace)...), rows...)
			w.expectResult(w.query(fmt.Sprintf("select id, %s * %d + %s as place from events where %s = 'events'",
				column("message_offset"), partitions, column("message_partition"), column("message_topic"))), places...)
			if diff := cmp.Diff(before.Schema, w.table("events").Schema); diff != "" {
				t.Errorf("the columns changed:\n%s", diff)
			}

			w.sendOrders(source, numbered(orderForBeast, 90, 99)...)
			if back := slices.Sorted(slices.Values(w.readAsBeast(9))); back[0] != 90 || back[8] != 98 {
				t.Errorf("Beast would go on with %v", back)
			}
			w.expectLetters()
		})
	}
}

func TestAnImportedConfigMakesTheTableThatBeastWouldAndGrowsItAlike(t *testing.T) {
	w := newWorld(t)
	const variables = "KAFKA_CONSUMER_AUTO_OFFSET_RESET=earliest\nENABLE_AUTO_SCHEMA_UPDATE=true\nBQ_TABLE_LABELS=team=shop\nBQ_DATASET_LABELS=owner=data\n" +
		"BQ_DATASET_LOCATION=EU\nENABLE_BQ_TABLE_PARTITIONING=true\nBQ_TABLE_PARTITION_KEY=load_time\nBQ_TABLE_PARTITION_EXPIRY_MILLIS=864000000"
	source := w.beastsSchema("")
	w.sendOrders(source, `{"id":1}`)
	w.importBeast(source, variables)()
	source = w.beastsSchema("fixed64 device = 9; google.protobuf.Int32Value age = 10; google.protobuf.Struct more = 11;")
	w.sendOrders(source, `{"id":2,"device":3,"age":4,"more":{"a":true}}`)
	w.importBeast(source, variables)()

	w.createTable("expected", slices.Concat(beastsColumns, beastsMetadata, []string{"device INTEGER", "age RECORD", "age.value INTEGER", "more STRING"})...)
	table := w.table("events")
	got := describe(table.Schema.Fields)
	want := describe(w.table("expected").Schema.Fields)
	if got != want {
		t.Errorf("the columns:\n got %s\nwant %s", got, want)
	}
	made, err := w.bigQuery().Datasets.Get(project, dataset).Do()
	w.must(err)
	by := table.TimePartitioning
	maps.DeleteFunc(table.Labels, func(label, _ string) bool { return strings.HasPrefix(label, "weir-group-") })
	w.expectMentions(fmt.Sprintln(made.Location, made.Labels, table.Labels, by.Field, by.Type, by.ExpirationMs, table.RequirePartitionFilter),
		"EU map[owner:data] map[team:shop] load_time DAY 864000000 true")
	w.expectResult(w.query("select * from events", ownColumns...),
		`{"id":1,"rate":0}`, `{"id":2,"rate":0,"device":3,"age":{"value":4},"more":"{\"a\":true}"}`)
}

func TestBeastsValuesStandBesideExactOnesAndHideTheSame(t *testing.T) {
	w := newWorld(t)
	source := w.beastsSchema("google.protobuf.Value any = 9; string card = 10; Order first = 11;")
	w.sendOrders(source,
		`{"id":1,"nick":"al","extra":{"pin":1,"n":2},"any":{"pin":3,"n":4},"card":"c","first":{"id":5,"card":"d"},"born":{"year":1990,"month":2,"day":3}}`,
		`{"id":2,"born":{"month":2,"day":3}}`)
	w.drain(`{name: events, topics: [events], format: protobuf, schema: {file: order.proto, message: shop.Order}, dead_letters: {table: weir_dead_letters},
		sensitive: {fields: [card, extra.pin, any.pin]},
		outputs: [
			{table: exact, columns: {keep: [id, note, nick, extra, any]}},
			{table: old, values: beast, columns: {drop: [born.year, rate, any.null_value, any.number_value, any.bool_value, any.list_value], rename: {nick.value: text}}},
			{table: picked, values: beast, filter: record.id > 0, columns: {keep: [id, nick.value], drop: [extra, any]}}]}`)
	w.expectRows("exact", `{"id":"1","note":"","nick":"al","extra":{"n":2},"any":{"n":4}}`, `{"id":"2","note":""}`)
	w.expectRows("old",
		`{"id":1,"nick":{"text":"al"},"extra":"{\"n\":2.0}","any":{"struct_value":"{\"n\":4.0}"},"first":{"id":5},"born":{"month":2,"day":3}}`,
		`{"id":2,"born":{"month":2,"day":3}}`)
	w.expectRows("picked", `{"id":1,"nick":{"value":"al"}}`, `{"id":2}`)
	w.expectLetters()
}

func TestARecordWithoutExactValuesDoesNotSlipPastARule(t *testing.T) {
	w := newWorld(t)
	w.sendOrders(w.beastsSchema(""), `{"id":1}`, `{"born":{"day":3}}`)
	w.drain(events(protobuf, "schema: {file: order.proto, message: shop.Order}, "+
		"quality: {rules: [{name: has_id, expect: record.id > 0, on_fail: dead-letter}]}", "values: beast"))
	w.expectRows("events", `{"id":1,"rate":0}`)
	w.expectLetters("fails the rule has_id")
}

func TestARecordWithoutExactValuesStillRefreshesItsSchema(t *testing.T) {
	w := newWorld(t)
	w.sendOrders(w.beastsSchema(""), `{"id":1}`)
	w.start(events(protobuf, "schema: {file: order.proto, message: shop.Order, refresh: 1h}", "values: beast, on_unmapped: drop"))
	w.catchUp()
	w.sendOrders(w.beastsSchema("string city = 9;"), `{"id":2,"born":{"day":3},"city":"Bern"}`)
	w.catchUp()
	w.expectRows("events", `{"id":1,"rate":0}`, `{"id":2,"rate":0,"born":{"year":0,"month":0,"day":3},"city":"Bern"}`)
}
