package schemas

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The schemas are those of Debezium's MongoDbSchema, with fewer fields in source.
var (
	extendedJSON = kind{avro: `{"type":"string","connect.name":"io.debezium.data.Json"}`, connect: `"type":"string","name":"io.debezium.data.Json"`}
	mongoKey     = record("Key", required(text.called("id")))
	mongoEvent   = record("Envelope", extendedJSON.called("before"), extendedJSON.called("after"), record("updateDescription", extendedJSON.called("updatedFields")),
		record("source", text.called("connector"), integer.called("ts_ms")), text.called("op"))
	converters = []format{avro, connect, schemaless}
)

// changeDocument sends an event with an operation and more members, or a tombstone for no operation.
func (w *world) changeDocument(f format, id, op, members string) {
	w.Helper()
	record := &kgo.Record{Key: w.encode(f, mongoKey, `{"id":`+quoted(id)+`}`)[0]}
	if op != "" {
		record.Value = w.encode(f, mongoEvent, fmt.Sprintf(`{%s"source":{"connector":"mongodb","ts_ms":1700000000000},"op":%q}`, members, op))[0]
	}
	w.sendRecords("events", record)
}

func quoted(text string) string {
	spelled, _ := json.Marshal(text)
	return string(spelled)
}

func image(name, id, fields string) string {
	return fmt.Sprintf(`%q:%s,`, name, quoted(`{"_id": `+id+`,`+fields+`}`))
}

func objectID(n int) string { return fmt.Sprintf(`{"$oid": "%024x"}`, n) }

func fromMongoDB(f format, pipelineKeys, outputs string) string {
	return fmt.Sprintf(`{name: events, topics: [events], format: %s, envelope: debezium, outputs: [%s], %s}`, f.setting, outputs, pipelineKeys)
}

func TestExtendedJSONGivesTheSameTypedRowInEachMode(t *testing.T) {
	// MongoDB's own driver wrote these, in the strict, relaxed and canonical modes.
	const (
		common = `"price": {"$numberDecimal": "19.90"}, "ts": {"$timestamp": {"t": 1, "i": 2}}, `
		newer  = `"old": {"$date": {"$numberLong": "-1000"}}, "blob": {"$binary": {"base64": "a2Fma2E=", "subType": "00"}}, ` +
			`"uuid": {"$binary": {"base64": "c//SZESzTGmQ6OfR38A11A==", "subType": "04"}}, "re": {"$regularExpression": {"pattern": "^a", "options": "i"}}, `
	)
	modes := []string{
		common + `"long": {"$numberLong": "9007199254740993"}, "int": 7, "double": 2.0, "at": {"$date": 1700000000123}, "old": {"$date": -1000}, ` +
			`"blob": {"$binary": "a2Fma2E=", "$type": "00"}, "uuid": {"$binary": "c//SZESzTGmQ6OfR38A11A==", "$type": "04"}, ` +
			`"re": {"$regex": "^a", "$options": "i"}, "lines": [{"n": {"$numberLong": "1"}}]`,
		common + newer + `"long": 9007199254740993, "int": 7, "double": 2.0, "at": {"$date": "2023-11-14T22:13:20.123Z"}, "lines": [{"n": 1}]`,
		common + newer + `"long": {"$numberLong": "9007199254740993"}, "int": {"$numberInt": "7"}, "double": {"$numberDouble": "2.0"}, ` +
			`"at": {"$date": {"$numberLong": "1700000000123"}}, "lines": [{"n": {"$numberLong": "1"}}]`,
	}
	in(t, converters, func(w *world, f format) {
		for _, fields := range modes {
			w.changeDocument(f, objectID(1), "c", image("after", objectID(1), fields))
		}
		w.drain(fromMongoDB(f, "", "{table: events}"))
		w.expectLetters()
		w.expectColumns("events", "_id STRING, price NUMERIC, ts INTEGER, long INTEGER, int INTEGER, double FLOAT, at TIMESTAMP, old TIMESTAMP, "+
			"blob BYTES, uuid STRING, re STRING, lines []{n INTEGER}, change_op STRING, change_time TIMESTAMP, change_position STRING, change_source JSON, change_unsent []STRING")
		row := `{"_id":"000000000000000000000001","price":"19.9","ts":4294967298,"long":9007199254740993,"int":7,"double":2,"at":"2023-11-14T22:13:20.123000Z",` +
			`"old":"1969-12-31T23:59:59.000000Z","blob":"a2Fma2E=","uuid":"73ffd264-44b3-4c69-90e8-e7d1dfc035d4","re":"/^a/i","lines":[{"n":1}]}`
		w.expectResult(w.query("select _id, price, ts, long, int, double, at, old, blob, uuid, re, lines, weir_rescued from events"), row, row, row)
	})
}

func TestAMirrorFollowsACollection(t *testing.T) {
	in(t, converters, func(w *world, f format) {
		for n := 1; n <= 5; n++ {
			w.changeDocument(f, objectID(n), "r", image("after", objectID(n), fmt.Sprintf(`"id":"own","n":%d`, n)))
		}
		w.changeDocument(f, objectID(1), "u", image("after", objectID(1), `"n":10`))
		w.changeDocument(f, objectID(2), "d", "")
		w.changeDocument(f, objectID(2), "", "")
		w.changeDocument(f, objectID(3), "d", image("before", objectID(3), `"n":3`))
		w.changeDocument(f, objectID(4), "u", `"updateDescription":{"updatedFields":"{\"n\": 40}"},`)
		pipeline := fromMongoDB(f, "", `{table: mirror, mode: upsert, filter: record.n > 0}, {table: log}`)
		w.drain(pipeline)
		w.expectLetters("unsent-value: the update came without its document")
		w.expectResult(w.query("select substr(_id, 24) as id, n, change_op, change_unsent, weir_rescued from log where change_op != 'read'"),
			`{"id":"1","n":10,"change_op":"update"}`, `{"id":"2","change_op":"delete"}`, `{"id":"3","n":3,"change_op":"delete"}`,
			`{"id":"4","change_op":"update","change_unsent":["*"],"weir_rescued":{"#updateDescription":{"updatedFields":`+
				map[bool]string{true: `"{\"n\": 40}"`, false: `{"n":40}`}[f == schemaless]+`}}}`)

		// Compaction has left only the tombstone, and a new pod has seen no other event.
		w.changeDocument(f, objectID(5), "", "")
		w.drain(pipeline)
		w.expectResult(w.query("select substr(_id, 24) as id, n from mirror"), `{"id":"1","n":10}`, `{"id":"4","n":4}`)
	})
}

func TestEachKindOfDocumentIDFindsItsRow(t *testing.T) {
	for name, c := range map[string]struct{ inDocument, inKey, keys string }{
		"text":     {`"7"`, `"7"`, ""},
		"long":     {`{"$numberLong": "9007199254740993"}`, `9007199254740993`, "primary_key: [_id]"},
		"date":     {`{"$date": 1000}`, `{"$date": "1970-01-01T00:00:01Z"}`, "columns: {rename: {_id: id}}"},
		"hashed":   {objectID(1), objectID(1), "columns: {hash: [_id], hash_key: pepper}"},
		"compound": {`{"a": {"$numberLong": "1"}}`, `{"a": 1}`, "primary_key: [id]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			p := w.start(fromMongoDB(connect, ownLetters, "{table: events, mode: upsert, "+c.keys+"}"))
			for _, op := range []string{"d", ""} {
				w.changeDocument(connect, c.inKey, "c", image("after", c.inDocument, `"n":1`))
				w.catchUp()
				w.expectResult(w.query("select n from events"), `{"n":1}`)
				w.changeDocument(connect, c.inKey, op, "")
				w.catchUp()
				w.expectResult(w.query("select n from events"))
			}
			p.stop()
			w.expectLetters()
		})
	}
}

func TestADocumentsOwnIDFieldIsNotTakenForItsKey(t *testing.T) {
	w := newWorld(t)
	w.changeDocument(connect, "1", "c", image("after", "1", `"id":2`))
	trouble := w.awaitTrouble(w.start(fromMongoDB(connect, "", "{table: events, "+upsertByID+"}")))
	w.expectMentions(trouble.Error(), "primary_key: [_id]")
}

func TestARootsOwnIDFieldIsNotTakenForItsKey(t *testing.T) {
	for _, keys := range []string{"mode: upsert", upsertByID} {
		t.Run(keys, func(t *testing.T) {
			w := newWorld(t)
			w.changeDocument(connect, "1", "c", image("after", "1", `"user":{"id":2}`))
			p := w.start(fromMongoDB(connect, "root: user", "{table: events, "+keys+"}"))
			w.await("a hold or a commit", func() bool { return len(p.status().Troubles) > 0 || w.committed("events", "events") > 0 })
			w.expectMentions(fmt.Sprint(p.status().Troubles), "a delete would not find its row")
		})
	}
}

func TestAHiddenFieldOfADocumentStaysHidden(t *testing.T) {
	in(t, converters, func(w *world, f format) {
		const fields = `"user":{"name":"Ann","ssn":{"$numberLong":"777777777"}}`
		w.changeDocument(f, "1", "u", `"updateDescription":{"updatedFields":"{\"user.ssn\": 777777777}"},`)
		w.changeDocument(f, "1", "u", image("before", "1", fields)+image("after", "1", fields))
		w.changeDocument(f, "1", "d", image("before", "1", fields))
		w.drain(fromMongoDB(f, ownLetters+", sensitive: {fields: [user.ssn]}", "{table: log}, {table: whole, columns: {types: {user: JSON}}}"))
		for _, table := range []string{"log", "whole"} {
			rows := w.query("select * from " + table)
			if all := strings.Join(rows, "\n"); len(rows) != 3 || strings.Count(all, "Ann") != 2 || strings.Contains(all, "777777777") {
				w.Errorf("%s has %s", table, all)
			}
		}
	})
}
