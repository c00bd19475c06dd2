package schemas

import (
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	importer "github.com/weir/weir/internal/tool/connect"
	"github.com/weir/weir/internal/tool/draft"
)

// imported returns the pipeline for a connector that reads Avro from the topic events, and has some more settings.
func (w *world) imported(settings ...string) string {
	w.Helper()
	least := []string{"name=sink", "connector.class=BigQuerySinkConnector", "topics=events", "project=" + project, "defaultDataset=" + dataset, "value.converter=AvroConverter"}
	file, err := importer.Read("sink", strings.NewReader(strings.Join(append(least, settings...), "\n")))
	w.must(err)
	text, notes, err := importer.Import(w.Context(), file, nil)
	w.must(err)
	if !draft.IsWhole(notes) {
		w.Fatal(notes)
	}
	var document struct{ Pipelines []any }
	w.must(yaml.Unmarshal(text, &document))
	pipeline, err := yaml.MarshalWithOptions(document.Pipelines[0], yaml.JSON())
	w.must(err)
	return string(pipeline)
}

func TestAnImportedConnectorGoesOnWhereItStoppedInItsOwnTable(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "id INTEGER REQUIRED", "status STRING", "kafka RECORD", "kafka.topic STRING", "kafka.partition INTEGER", "kafka.offset INTEGER",
		"kafka.insertTime TIMESTAMP", "k RECORD", "k.id INTEGER REQUIRED")
	before := describe(w.table("events").Schema.Fields)
	w.change(avro, `{"id":1}`, `{"id":1}`)
	w.change(avro, `{"id":2}`, `{"id":2,"status":7}`)
	var offsets kadm.Offsets
	offsets.AddOffset("events", 0, 1, -1)
	w.must(kadm.NewClient(w.producer).CommitAllOffsets(w.Context(), "connect-sink", offsets))

	w.drain(w.imported("kafkaDataFieldName=kafka", "kafkaKeyFieldName=k",
		"transforms=c", "transforms.c.type=org.apache.kafka.connect.transforms.Cast$Value", "transforms.c.spec=status:string"))
	w.expectResult(w.query("select id, status, k from events"), `{"id":2,"status":"7","k":{"id":2}}`)
	w.expectMentions(w.query("select kafka from events")[0], `"insertTime":"20`, `"offset":1,"partition":0,"topic":"events"`)
	if after := describe(w.table("events").Schema.Fields); after != before {
		w.Errorf("the columns became %s", after)
	}
}

func TestAnImportedConnectorFillsItsTableFromSchemalessJSON(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "id INTEGER", "card STRING", "meta_at TIMESTAMP", "meta_by STRING", "origin STRING")
	w.change(schemaless, "", `{"id":1,"card":"4111","meta":{"at":1000,"by":"a","pin":"1234"}}`)
	const kafka = "org.apache.kafka.connect.transforms."
	w.drain(w.imported("value.converter=JsonConverter", "value.converter.schemas.enable=false", "transforms=m,f,t,r,i",
		"transforms.m.type="+kafka+"MaskField$Value", "transforms.m.fields=card", "transforms.f.type="+kafka+"Flatten$Value", "transforms.f.delimiter=_",
		"transforms.t.type="+kafka+"TimestampConverter$Value", "transforms.t.field=meta_at", "transforms.t.target.type=Timestamp",
		"transforms.r.type="+kafka+"ReplaceField$Value", "transforms.r.exclude=meta_pin", "transforms.i.type="+kafka+"InsertField$Value", "transforms.i.topic.field=origin"))
	w.expectRows("events", `{"id":1,"card":"","meta_at":"1970-01-01T00:00:01.000000Z","meta_by":"a","origin":"events"}`)
}

func TestAnImportedConnectorUpsertsAndDeletes(t *testing.T) {
	w := newWorld(t)
	send := func(key, value string) {
		record := &kgo.Record{Key: w.encode(avro, record("Key", id), key)[0]}
		if value != "" {
			record.Value = w.encode(avro, event(id, integer.called("status"), text.called("card")), value)[0]
		}
		w.sendRecords("events", record)
	}
	send(`{"id":1}`, `{"id":1,"status":1}`)
	send(`{"id":2}`, `{"id":2,"status":1}`)
	send(`{"id":1}`, `{"id":1,"status":2,"card":"4111"}`)
	send(`{"id":2}`, "")
	w.drain(w.imported("upsertEnabled=true", "deleteEnabled=true", "kafkaKeyFieldName=k", "transforms=r",
		"transforms.r.type=org.apache.kafka.connect.transforms.ReplaceField$Value", "transforms.r.exclude=card", "transforms.r.renames=id:account,status:state"))
	w.expectRows("events", `{"account":1,"state":2,"k":{"id":1}}`)
}

func TestExpressionsReadAChangeEventWithoutItsStatement(t *testing.T) {
	w := newWorld(t)
	for _, change := range []string{`"op":"c","after":{"id":1}`, `"op":"d","before":{"id":2}`, `"op":"u","after":{"id":3}`, `"op":"t"`} {
		w.change(schemaless, "", `{`+change+`,"ts_ms":5,"source":{"table":"a","query":"secret"}}`)
	}
	w.drain(events(schemaless, "envelope: debezium", `filter: 'change.op in ["c", "u"]',
		columns: {add: {op: change.op, sent: change.ts_ms, origin: change.source.table, statement: 'coalesce(change.source.query, "none")'}}`))
	w.expectResult(w.query("select id, op, sent, origin, statement from events"),
		`{"id":1,"op":"c","sent":5,"origin":"a","statement":"none"}`, `{"id":3,"op":"u","sent":5,"origin":"a","statement":"none"}`)
}
