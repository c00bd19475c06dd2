package remedies

import (
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"
	"github.com/twmb/franz-go/pkg/kadm"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

// tableStories are about a table, or a destination of dead letters, that takes nothing.
var tableStories = []story{
	{fault.PermissionDenied, "grant each permission that is named", func(w *world) {
		denials := []fakebq.Denial{{Permission: fakebq.DatasetsCreate}, {Permission: fakebq.TablesCreate}, {Permission: fakebq.TablesUpdateData}}
		w.BigQuery.SetFaults(fakebq.Faults{Denials: denials})
		w.send(`{"id":1}`)
		w.start()
		isNamed := func(denial fakebq.Denial) bool {
			return strings.Contains(w.remedy, "bigquery."+string(denial.Permission))
		}
		w.Await(func() error {
			w.awaitHold(w.id)
			w.told("grant weir's account")
			denials = slices.DeleteFunc(slices.Clone(denials), isNamed)
			w.BigQuery.SetFaults(fakebq.Faults{Denials: denials})
			return rig.Want(len(denials) == 0, "no remedy has named %v", denials)
		})
		w.resumesWith("id", "[[1]]")
	}},
	{fault.RequestRefused, "restore the table's encryption key", func(w *world) {
		w.BigQuery.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallAppend, Code: codes.FailedPrecondition, Message: "The key is disabled"}}})
		w.send(`{"id":1}`)
		w.hold()
		w.told("encryption key")
		w.BigQuery.SetFaults(fakebq.Faults{})
		w.resumesWith("id", "[[1]]")
	}},
	{fault.SchemaConflict, "give the field a new column", func(w *world) {
		w.output["on_conflict"] = "hold"
		w.createTable(rig.Table, "id INTEGER", "amount BOOLEAN")
		w.declare()
		w.send(string(rig.Event{ID: 1, Amount: 2.5}.Encode()))
		w.hold()
		w.set(w.output, "columns.rename")
		w.set(w.output, "columns.types")
		w.set(w.output, "evolve")
		w.restart()
		w.resumes()
		w.expectRows(rig.Table, "id, cast(amount_json as text)", "[[1 2.5]]")
	}},
	{fault.SchemaConflict, "add a wider column", func(w *world) {
		w.output["evolve"] = false
		w.output["on_conflict"] = "hold"
		w.createTable(rig.Table, "count INTEGER", "cents BOOLEAN")
		w.sendAnOrder()
		w.hold()
		column := w.quote(`add the column (\w+ \w+)`)[0]
		w.updateTable(bigquery.TableMetadataToUpdate{Schema: schemaOf("count INTEGER", "cents BOOLEAN", column)})
		w.resumesWith("count, cents_int64", "[[1 1999]]")
	}},
	{fault.SchemaConflict, "let weir set a policy tag", func(w *world) {
		const tag = "projects/acme/locations/us/taxonomies/1/policyTags/2"
		w.output["evolve"] = false
		w.output["columns"] = keys{"policy_tags": keys{"cents": tag}}
		w.pipeline["dead_letters"] = keys{"table": rig.DeadLetters}
		w.createTable(rig.Table, "count INTEGER", "cents INTEGER")
		w.sendAnOrder()
		w.hold()
		w.set(w.output, "evolve")
		w.restart()
		w.resumesWith("count, cents", "[[1 1999]]")
	}},
	{fault.SchemaConflict, "move the metadata out of a column's way", func(w *world) {
		w.createTable(rig.Table, "id INTEGER", "message_offset BOOLEAN")
		w.send(`{"id":1}`)
		w.hold()
		w.told("set metadata.namespace")
		w.output["metadata"] = keys{"namespace": "kafka"}
		w.restart()
		w.resumesWith("id, kafka ->> 'message_offset'", "[[1 0]]")
	}},
	{fault.SchemaConflict, "say what the numbers count", func(w *world) {
		w.createTable(rig.Table, "id INTEGER", "amount TIMESTAMP")
		w.declare()
		w.send(string(rig.Event{ID: 1, Amount: 86400}.Encode()))
		w.hold()
		w.told("columns.time_unit")
		w.output["columns"] = keys{"time_unit": "s"}
		w.restart()
		w.resumesWith("id, date(amount)", "[[1 1970-01-02]]")
	}},
	{fault.SchemaConflict, "point a field at a REQUIRED column", func(w *world) {
		w.createTable(rig.Table, "id INTEGER", "title STRING REQUIRED")
		w.send(`{"id":1,"name":"a"}`)
		w.hold()
		w.told("columns.rename")
		w.output["columns"] = keys{"rename": keys{"name": "title"}}
		w.restart()
		w.resumesWith("id, title", "[[1 a]]")
	}},
	{fault.SchemaConflict, "make a REQUIRED column NULLABLE", func(w *world) {
		w.output["evolve"] = false
		w.createTable(rig.Table, "id INTEGER", "title STRING REQUIRED")
		w.send(`{"id":1}`)
		w.hold()
		w.told("make the column NULLABLE")
		w.updateTable(bigquery.TableMetadataToUpdate{Schema: schemaOf("id INTEGER", "title STRING")})
		w.resumesWith("id, title", "[[1 <nil>]]")
	}},
	{fault.SchemaConflict, "let weir relax the column of a removed field", func(w *world) {
		w.output["evolve"] = false
		w.createTable(rig.Table, "id INTEGER", "title STRING REQUIRED", "message_topic STRING", "message_partition INTEGER", "message_offset INTEGER")
		w.send(`{"id":1,"title":"a"}`)
		w.drain()
		w.declare()
		w.send(string(rig.Event{ID: 2}.Encode()))
		w.hold()
		w.told("if its field was removed")
		w.set(w.output, "evolve")
		w.restart()
		w.resumesWith("id, title", "[[1 a] [2 <nil>]]")
	}},
	{fault.SchemaConflict, "give the partition column a type", func(w *world) {
		w.output["partition_by"] = keys{"column": "cents"}
		w.send(framed(w.register(w.useRegistry(), w.topic.Name+"-value", countThenCents), 1, time.Now().Unix()))
		w.hold()
		w.told("another type under columns.types")
		columns := keys{"types": keys{"cents": "TIMESTAMP"}}
		w.output["columns"] = columns
		w.restart()
		w.awaitHold(w.id)
		w.told("columns.time_unit")
		columns["time_unit"] = "s"
		w.restart()
		w.resumesWith("count", "[[1]]")
	}},
	{fault.DeadLetterRefused, "name another table", func(w *world) {
		// The stop leaves a batch unfinished, and only exactly-once does not repeat its rows.
		w.pipeline["delivery"] = "exactly-once"
		w.top["drain_timeout"] = "1s"
		w.createTable(rig.DeadLetters, "message_value JSON")
		w.send(`{"id":1}`, `{"id`, `{"id":3}`)
		w.hold()
		w.told("name another table under dead_letters")
		w.pipeline["dead_letters"] = keys{"table": "letters"}
		w.restart()
		w.resumesWith("id", "[[1] [3]]")
		w.expectRows("letters", "message_offset", "[[1]]")
	}},
	{fault.DeadLetterRefused, "raise the topic's size limit", func(w *world) {
		letters := w.Topic(1)
		w.limitMessages(letters, "100")
		w.pipeline["dead_letters"] = keys{"topic": letters.Name}
		w.send(`{"id":1}`, `{"id`, `{"id":3}`)
		w.hold()
		w.limitMessages(letters, w.quote(`raise it to at least (\d+)`)[0])
		w.resumesWith("id", "[[1] [3]]")
		if stored := letters.Ends()[0]; stored != 1 {
			w.t.Errorf("the topic has %d letters, want 1", stored)
		}
	}},
}

// declare has the pipeline read the rig's events, whose Protobuf schema is in a file.
func (w *world) declare() {
	w.pipeline["format"] = "protobuf"
	w.pipeline["schema"] = keys{"file": rig.SchemaFile, "message": rig.SchemaMessage}
}

// schemaOf takes columns as "name TYPE", or "name TYPE REQUIRED".
func schemaOf(columns ...string) (schema bigquery.Schema) {
	for _, column := range columns {
		words := strings.Fields(column)
		schema = append(schema, &bigquery.FieldSchema{Name: words[0], Type: bigquery.FieldType(words[1]), Required: len(words) > 2})
	}
	return schema
}

func (w *world) createTable(name string, columns ...string) {
	dataset := w.Dataset()
	w.must(dataset.Create(w.t.Context(), nil))
	w.must(dataset.Table(name).Create(w.t.Context(), &bigquery.TableMetadata{Schema: schemaOf(columns...)}))
}

func (w *world) updateTable(update bigquery.TableMetadataToUpdate) {
	_, err := w.Dataset().Table(rig.Table).Update(w.t.Context(), update, "")
	w.must(err)
}

func (w *world) limitMessages(topic *rig.Topic, bytes string) {
	altered, err := w.Admin.AlterTopicConfigs(w.t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: &bytes}}, topic.Name)
	w.must(err)
	w.must(altered[0].Err)
}
