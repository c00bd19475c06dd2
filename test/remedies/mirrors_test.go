package remedies

import (
	"strings"

	"cloud.google.com/go/bigquery"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/testkit/rig"
)

// mirrorStories are about an upsert table that would go stale, or show a hidden value.
var mirrorStories = []story{
	{fault.Unordered, "order by time", func(w *world) {
		w.holdAtADelete()
		w.set(w.output, "order_by")
		w.restart()
		w.awaitHold(fault.OrderChanged)
		w.setQuotedLabel()
		w.resumes()
		w.expectRows(rig.Table, "id, version", "[[1 7] [3 1]]")
	}},
	{fault.Unordered, "pass over the delete", func(w *world) {
		w.holdAtADelete()
		w.stopAndRun("leave the row")
		w.resumes()
		w.expectRows(rig.Table, "id, version", "[[1 7] [2 7] [3 1]]")
		w.expectRows(rig.DeadLetters, "message_offset, error_id", "[[3 unordered-change]]")
	}},
	{fault.OrderChanged, "put order_by back", func(w *world) {
		w.holdAtANewOrder()
		w.told("put order_by back")
		delete(w.output, "order_by")
		w.restart()
		w.resumesWith("id, version", "[[1 2] [2 1]]")
	}},
	{fault.OrderChanged, "label the table", func(w *world) {
		w.holdAtANewOrder()
		w.setQuotedLabel()
		w.resumesWith("id, version", "[[1 2] [2 1]]")
	}},
	{fault.OrderChanged, "fill a new table", func(w *world) {
		w.holdAtANewOrder()
		w.fillANewTable()
		w.resumesWith("id, version", "[[1 2] [2 1]]")
	}},
	{fault.NewerFormat, "fill a new table", func(w *world) {
		w.mirror()
		w.send(`{"id":1,"version":1}`, `{"id":2,"version":1}`)
		w.drain()
		w.setLabel("weir_order", "v99")
		w.send(`{"id":1,"version":2}`)
		w.hold()
		w.fillANewTable()
		w.resumesWith("id, version", "[[1 2] [2 1]]")
	}},
	{fault.TableTruncated, "go on in the same table", func(w *world) {
		w.holdAtATruncate()
		w.set(w.output, "on_truncate")
		w.restart()
		w.resumes()
		w.told("an earlier change_time")
		w.expectRows(rig.Table, "id, date(change_time)", "[[1 1970-01-02] [2 1970-01-04]]")
		w.expectRows(rig.DeadLetters, "error_id", "[[source-truncated]]")
	}},
	{fault.TableTruncated, "go on in a new table", func(w *world) {
		w.holdAtATruncate()
		w.set(w.output, "on_truncate")
		w.told("also name a new table")
		w.output["table"] = "anew"
		w.restart()
		w.resumes()
		w.expectRows("anew", "id", "[[2]]")
	}},
	{fault.SchemaConflict, "give the table a primary key", func(w *world) {
		w.mirror()
		w.createTable(rig.Table, "id INTEGER", "version INTEGER")
		w.send(`{"id":1,"version":1}`, `{"id":1,"version":2}`)
		w.hold()
		columns := w.quote("ALTER TABLE `acme.lake.events` ADD PRIMARY KEY \\((.+)\\) NOT ENFORCED")[0]
		key := &bigquery.PrimaryKey{Columns: strings.Split(columns, ", ")}
		w.updateTable(bigquery.TableMetadataToUpdate{TableConstraints: &bigquery.TableConstraints{PrimaryKey: key}})
		w.resumesWith("id, version", "[[1 2]]")
	}},
	{fault.ForbiddenField, "forward the key", func(w *world) {
		w.holdAtAKey()
		w.set(w.output, "forward")
		w.restart()
		w.resumesWith("customer, count", "[[ann 1]]")
	}},
	{fault.ForbiddenField, "hash the key", func(w *world) {
		w.holdAtAKey()
		path := w.quote(`list (\S+) under columns.hash and set columns.hash_key`)[0]
		w.output["columns"] = keys{"hash": []string{path}, "hash_key": strings.Repeat("pepper", 8)}
		w.restart()
		w.resumesWith("length(customer), count", "[[64 1]]")
	}},
}

// mirror has the output upsert by id.
func (w *world) mirror() {
	w.output["mode"] = "upsert"
	w.output["primary_key"] = []string{"id"}
}

// holdAtADelete meets a tombstone, which has no value for order_by.
func (w *world) holdAtADelete() {
	w.mirror()
	w.output["order_by"] = "version"
	w.send(`{"id":1,"version":7}`, `{"id":2,"version":7}`, `{"id":1,"version":5}`, `{"id":2,"version":null}`)
	w.topic.Produce(&kgo.Record{Key: []byte("2")})
	w.send(`{"id":3,"version":1}`)
	w.hold()
}

func (w *world) holdAtANewOrder() {
	w.mirror()
	w.send(`{"id":1,"version":1}`, `{"id":2,"version":1}`)
	w.drain()
	w.output["order_by"] = "version"
	w.send(`{"id":1,"version":2}`)
	w.hold()
}

func (w *world) holdAtATruncate() {
	w.mirror()
	w.pipeline["envelope"] = "debezium"
	w.send(`{"op":"c","after":{"id":1},"source":{"ts_ms":86400000}}`,
		`{"op":"t","source":{"ts_ms":172800000}}`,
		`{"op":"c","after":{"id":2},"source":{"ts_ms":259200000}}`)
	w.hold()
}

// holdAtAKey mirrors by a column that only the record's key can fill, into an output that hides a field.
func (w *world) holdAtAKey() {
	w.mirror()
	id := w.register(w.useRegistry(), w.topic.Name+"-value", countThenCents)
	w.output["primary_key"] = []string{"customer"}
	w.pipeline["sensitive"] = keys{"fields": []string{"cents"}}
	w.pipeline["dead_letters"] = keys{"table": rig.DeadLetters}
	w.topic.Produce(&kgo.Record{Key: []byte("ann"), Value: []byte(framed(id, 1, 1999))})
	w.hold()
}

func (w *world) setLabel(name, value string) {
	var update bigquery.TableMetadataToUpdate
	update.SetLabel(name, value)
	w.updateTable(update)
}

// setQuotedLabel does what the remedy's bq command would.
func (w *world) setQuotedLabel() {
	label := w.quote(`bq update --set_label (\S+):(\S+) acme:lake\.events`)
	w.setLabel(label[0], label[1])
}

func (w *world) fillANewTable() {
	w.told("name a new table")
	w.output["table"] = "anew"
	w.restart()
	w.run("name a new table", "NAME", w.Name, "TABLE", "anew", "TIME", "1h")
}
