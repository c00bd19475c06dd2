package remedies

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sandbox/fakesr"
	"github.com/weir/weir/internal/testkit/rig"
)

// Avro schemas of an order.
const (
	countThenCents = `{"type":"record","name":"Order","fields":[{"name":"count","type":"long"},{"name":"cents","type":"long"}]}`
	centsThenCount = `{"type":"record","name":"Order","fields":[{"name":"cents","type":"long"},{"name":"count","type":"long"}]}`
	countAlone     = `{"type":"record","name":"Order","fields":[{"name":"count","type":"long"}]}`
)

// schemaStories are about a schema that weir cannot find, read or square with the config.
var schemaStories = []story{
	{fault.BadSchema, "mend the schema", func(w *world) {
		var served atomic.Value
		served.Store(`{"type":"record"`)
		server := httptest.NewServer(http.HandlerFunc(func(to http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(to, served.Load().(string))
		}))
		w.t.Cleanup(server.Close)
		w.pipeline["format"] = "avro"
		w.pipeline["schema"] = keys{"url": server.URL + "/order.avsc"}
		w.send(longs(1, 1999))
		w.hold()
		w.told("mend the schema; weir reads it again by itself")
		served.Store(countThenCents)
		w.resumesWith("count, cents", "[[1 1999]]")
	}},
	{fault.SchemaChanged, "name the earlier file", func(w *world) {
		changedAt := w.holdAtANewSchema(longs(2, 1999))
		w.set(w.pipeline["schema"].(keys), "earlier", "OLD.avsc", w.WriteFile("old.avsc", countThenCents), "TIME", changedAt)
		w.restart()
		w.resumesWith("count, cents", "[[1 1999] [2 1999] [3 1999]]")
	}},
	{fault.SchemaChanged, "name the earlier fingerprint", func(w *world) {
		changedAt := w.holdAtANewSchema()
		w.remedy = w.quote("or (earlier: .*)")[0]
		w.set(w.pipeline["schema"].(keys), "earlier", "TIME", changedAt)
		w.restart()
		w.resumesWith("count, cents", "[[1 1999] [3 1999]]")
	}},
	{fault.UnknownField, "correct the path", func(w *world) {
		columns := w.holdAtAPath("cent")
		w.told("correct the path")
		columns["drop"] = []string{"cents"}
		w.restart()
		w.resumesWith("count", "[[1]]")
	}},
	{fault.UnknownField, "mark the path as yet to come", func(w *world) {
		columns := w.holdAtAPath("email")
		columns["drop"] = []string{"email" + w.quote(`end it with (\S+)`)[0]}
		w.restart()
		w.resumesWith("count, cents", "[[1 1999]]")
	}},
	{fault.PermissionDenied, "correct the registry's password", func(w *world) {
		registry := w.sendAnOrder()
		registry.RequireBasicAuth("weir", "right")
		w.top["registry"] = keys{"url": registry.URL(), "username": "weir", "password": "wrong"}
		w.hold()
		w.told("registry.password")
		w.top["registry"].(keys)["password"] = "right"
		w.restart()
		w.resumesWith("count", "[[1]]")
	}},
	{fault.NotFound, "correct the registry's URL", func(w *world) {
		registry := w.sendAnOrder()
		w.top["registry"] = keys{"url": registry.URL() + "/elsewhere"}
		w.hold()
		w.told("registry.url")
		w.top["registry"] = keys{"url": registry.URL()}
		w.restart()
		w.resumesWith("count", "[[1]]")
	}},
	{fault.NotFound, "register a schema beside a stray record", func(w *world) {
		registry := w.useRegistry()
		w.send(framed(77, 1))
		w.hold()
		id := w.register(registry, w.quote(`register any schema under subject "(.+)"`)[0], countThenCents)
		w.send(framed(id, 2, 1999))
		w.resumes()
		w.expectRows(rig.Table, "count", "[[2]]")
		w.expectRows(rig.DeadLetters, "message_offset", "[[0]]")
	}},
	{fault.NotFound, "give up a schema that is gone", func(w *world) {
		w.sendAnOrder()
		// Good records lie between the others, so no move of the offset could pass over those alone.
		for range 20 {
			w.send(framed(2, 0), framed(1, 2, 1999))
		}
		w.hold()
		w.set(w.top, "registry.lost_ids")
		w.restart()
		w.resumes()
		w.expectRows(rig.Table, "count(*), sum(count)", "[[21 41]]")
		w.expectRows(rig.DeadLetters, "count(*), min(error_id)", "[[20 undecodable]]")
	}},
	{fault.NotFound, "register an output's schema", func(w *world) {
		w.sendAnOrder()
		slice, output := w.addSlice()
		output["schema"] = keys{"file": w.WriteFile("slice.avsc", countAlone)}
		w.hold()
		w.run("register")
		w.resumesInto(slice)
	}},
	{fault.NotFound, "pin a version that exists", func(w *world) {
		registry := w.sendAnOrder()
		slice, output := w.addSlice()
		w.register(registry, slice.Name+"-value", countAlone)
		output["version"] = 9
		w.hold()
		w.told("pin one of [1]")
		output["version"] = 1
		w.restart()
		w.resumesInto(slice)
	}},
	{fault.ForbiddenField, "allow the field", func(w *world) {
		_, slice, output := w.holdAtAHiddenField()
		w.told("the output's allow")
		output["allow"] = []string{"cents"}
		w.restart()
		w.resumesInto(slice)
	}},
	{fault.ForbiddenField, "take the field out of the schema", func(w *world) {
		registry, slice, _ := w.holdAtAHiddenField()
		w.quote("take (it|the field) out")
		w.register(registry, slice.Name+"-value", countAlone)
		w.resumesInto(slice)
	}},
}

// longs is an Avro record whose fields are all of that type.
func longs(fields ...int64) string {
	var value []byte
	for _, field := range fields {
		value = binary.AppendVarint(value, field)
	}
	return string(value)
}

func framed(id int, fields ...int64) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(id))) + longs(fields...)
}

// useRegistry has the pipeline read Avro by an empty registry.
func (w *world) useRegistry() *fakesr.Server {
	registry, err := fakesr.Start(fakesr.Options{})
	w.must(err)
	w.t.Cleanup(func() { _ = registry.Close() })
	w.top["registry"] = keys{"url": registry.URL()}
	w.pipeline["format"] = "avro"
	return registry
}

func (w *world) register(registry *fakesr.Server, subject, schema string) (id int) {
	client, err := sr.NewClient(sr.URLs(registry.URL()))
	w.must(err)
	registered, err := client.CreateSchema(w.t.Context(), subject, sr.Schema{Schema: schema})
	w.must(err)
	return registered.ID
}

// sendAnOrder is useRegistry with one schema, whose id is 1, and one record of it.
func (w *world) sendAnOrder() *fakesr.Server {
	registry := w.useRegistry()
	w.send(framed(w.register(registry, w.topic.Name+"-value", countThenCents), 1, 1999))
	return registry
}

// addSlice gives the pipeline a topic output beside its table.
func (w *world) addSlice() (slice *rig.Topic, output keys) {
	slice = w.Topic(1)
	output = keys{"topic": slice.Name, "subject": slice.Name + "-value"}
	w.pipeline["outputs"] = []keys{w.output, output}
	return slice, output
}

// resumesInto expects the one order in the table, and in a topic output.
func (w *world) resumesInto(slice *rig.Topic) {
	w.t.Helper()
	w.resumesWith("count", "[[1]]")
	if ends := fmt.Sprint(slice.Ends()); ends != "[1]" {
		w.t.Errorf("the output's topic ends at %s, want [1]", ends)
	}
}

func (w *world) holdAtAHiddenField() (registry *fakesr.Server, slice *rig.Topic, output keys) {
	registry = w.sendAnOrder()
	slice, output = w.addSlice()
	w.register(registry, slice.Name+"-value", countThenCents)
	w.pipeline["sensitive"] = keys{"fields": []string{"cents"}}
	w.pipeline["dead_letters"] = keys{"table": rig.DeadLetters}
	w.hold()
	return registry, slice, output
}

func (w *world) holdAtAPath(dropped string) (columns keys) {
	w.sendAnOrder()
	columns = keys{"drop": []string{dropped}}
	w.output["columns"] = columns
	w.pipeline["dead_letters"] = keys{"table": rig.DeadLetters}
	w.hold()
	return columns
}

// holdAtANewSchema swaps two fields of bare Avro while weir is stopped, with some records of the old schema unread.
func (w *world) holdAtANewSchema(unread ...string) (changedAt string) {
	at := time.Now().Add(-time.Minute).Truncate(time.Second)
	w.pipeline["format"] = "avro"
	w.pipeline["schema"] = keys{"file": w.WriteFile("order.avsc", countThenCents)}
	w.topic.Produce(&kgo.Record{Value: []byte(longs(1, 1999)), Timestamp: at.Add(-time.Hour)})
	w.drain()
	for _, value := range unread {
		w.topic.Produce(&kgo.Record{Value: []byte(value), Timestamp: at.Add(-time.Second)})
	}
	w.send(longs(1999, 3))
	w.WriteFile("order.avsc", centsThenCount)
	w.hold()
	return at.Format(time.RFC3339)
}
