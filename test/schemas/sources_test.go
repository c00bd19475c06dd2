package schemas

import (
	"encoding/binary"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	avrolib "github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/weir/weir/internal/sandbox/fakesr"
	"github.com/weir/weir/internal/sandbox/traffic"
)

func TestARegistryOutageIsWaitedOut(t *testing.T) {
	outages := map[format]int{protobuf: fakesr.HangUp, avro: http.StatusServiceUnavailable, jsonSchema: http.StatusTooManyRequests}
	in(t, registrable, func(w *world, f format) {
		lines := []string{`{"id":1}`, `{"id":2}`, `{"id":3,"note":"a"}`}
		known := w.encode(f, event(id), lines[:2]...)
		unknown := w.encode(f, event(id, text.called("note")), lines[2])
		w.send("events", known[0])
		p := w.start(events(f, "", ""))
		w.catchUp()

		w.box.Registry().Fail(outages[f])
		w.send("events", unknown[0], known[1])
		if trouble := w.awaitTrouble(p); trouble.Held {
			w.Errorf("%+v", trouble)
		}
		w.await("the record whose schema is known", func() bool { return w.committed("events", "events") == 2 })
		w.expectRows("events", lines[:2]...)

		w.box.Registry().Fail(0)
		w.catchUp()
		w.expectRows("events", lines...)
		w.expectLetters()
	})
}

func TestARegistryThatRefusesTheCredentialsHolds(t *testing.T) {
	w := newWorld(t)
	w.produce(avro, event(id), `{"id":1}`)
	w.box.Registry().RequireBasicAuth("weir", "right")
	password := w.write("password", "wrong\n")
	p := w.start(events(avro, "registry: {username: weir, password_file: "+password+", url: '"+w.box.Endpoints().Registry+"'}", ""))
	if trouble := w.awaitTrouble(p); !trouble.Held || !strings.Contains(trouble.Remedy, "password") {
		w.Errorf("%+v", trouble)
	}
	w.write("password", "right\n")
	w.catchUp()
	w.expectRows("events", `{"id":1}`)
}

func TestEveryFramingOfARegistryLands(t *testing.T) {
	in(t, registrable, func(w *world, f format) {
		lines := numbered(`{"id":%d}`, 0, 4)
		bodies := w.bare(f, event(id), lines...)
		registered := w.register(f, event(id))
		guid, err := hex.DecodeString(strings.ReplaceAll(registered.GUID, "-", ""))
		w.must(err)
		for i, frame := range [][]byte{f.frame(byID(registered.ID)), f.frame(append([]byte{1}, guid...))} {
			w.send("events", slices.Concat(frame, bodies[2*i]))
			w.sendRecords("events", &kgo.Record{Value: bodies[2*i+1], Headers: []kgo.RecordHeader{{Key: "__value_schema_id", Value: frame}}})
		}
		w.send("events", slices.Concat(f.frame(byID(404)), bodies[0]))
		w.drain(events(f, "", ""))
		w.expectRows("events", lines...)
		w.expectLetters("the registry has no schema with the record's id;")
	})
}

func TestASingleObjectNamesItsSchemaByFingerprint(t *testing.T) {
	w := newWorld(t)
	object := func(root field, line string) []byte {
		schema, err := avrolib.Parse(avro.schema(root))
		w.must(err)
		fingerprint := avrolib.NewRabin()
		_, _ = fingerprint.Write(schema.Canonical())
		return slices.Concat(binary.LittleEndian.AppendUint64([]byte{0xc3, 0x01}, fingerprint.Sum64()), w.bare(avro, root, line)[0])
	}
	first := event(id)
	second := event(text.called("note"), id)
	w.write("event.avsc", avro.schema(first))
	w.send("events", object(first, `{"id":1}`), w.bare(avro, first, `{"id":2}`)[0])
	w.start(events(avro, "schema: {file: event.avsc, refresh: 1h}", ""))
	w.catchUp()

	w.write("event.avsc", avro.schema(second))
	w.send("events", object(second, `{"id":3,"note":"a"}`))
	w.catchUp()
	w.send("events", object(first, `{"id":4}`), object(record("Other", id), `{"id":5}`))
	w.catchUp()
	w.expectRows("events", `{"id":1}`, `{"id":2}`, `{"id":3,"note":"a"}`, `{"id":4}`)
	w.expectLetters("single object of another schema")
}

func TestAChangedFileIsReadBeforeTheRecordThatNeedsIt(t *testing.T) {
	in(t, []format{protobuf, avro, jsonSchema}, func(w *world, f format) {
		first := event(record("in", id))
		second := event(record("in", id, text.called("note")))
		lines := []string{`{"in":{"id":1}}`, `{"in":{"id":2,"note":"a"}}`}
		keys := "schema: {refresh: 1h, file: " + w.write("event"+f.extension, f.schema(first)) + "}"
		w.send("events", w.bare(f, first, lines[0])...)
		w.start(events(f, keys, ""))
		w.catchUp()

		w.write("event"+f.extension, f.schema(second))
		w.send("events", w.bare(f, second, lines[1])...)
		w.catchUp()
		w.expectRows("events", lines...)
		w.expectLetters()
	})
}

func TestAChangedFileIsReadAtTheNextRefresh(t *testing.T) {
	w := newWorld(t)
	w.write("event.json", jsonSchema.schema(event(id)))
	w.createTopic("events")
	w.start(events(jsonSchema, "schema: {file: event.json, refresh: 1s}", ""))
	w.write("event.json", jsonSchema.schema(event(id, text.called("note"))))
	// No record has the new key, so only the clock can have the file read.
	w.await("the new column", func() bool {
		w.send("events", []byte(`{"id":1}`))
		w.catchUp()
		return w.box.BigQuery().Stats().TablePatches > 0
	})
	w.expectColumns("events", "id INTEGER, note STRING")
}

func TestAFileThatIsBrokenLeavesTheLastGoodSchemaInUse(t *testing.T) {
	in(t, []format{protobuf, avro}, func(w *world, f format) {
		first := event(id)
		second := event(id, text.called("note"))
		w.createTopic("events")
		p := w.start(events(f, "schema: {refresh: 1s, file: "+w.write("event"+f.extension, f.schema(first))+"}", ""))
		w.write("event"+f.extension, f.schema(second)[:40])
		w.send("events", w.bare(f, second, `{"id":1,"note":"a"}`)[0], w.bare(f, first, `{"id":2}`)[0])
		if trouble := w.awaitTrouble(p); !trouble.Held || !strings.Contains(trouble.Cause, "event"+f.extension) {
			w.Errorf("%+v", trouble)
		}
		w.await("the record that the old schema explains", func() bool { return w.committed("events", "events") == 1 })

		w.write("event"+f.extension, f.schema(second))
		w.catchUp()
		w.expectRows("events", `{"id":1,"note":"a"}`, `{"id":2}`)
	})
}

// stencil serves one descriptor set, and notes when it is asked.
type stencil struct {
	url string

	mu    sync.Mutex
	set   []byte // nil is an outage
	asked []time.Time
}

func (w *world) startStencil() *stencil {
	s := &stencil{}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.asked = append(s.asked, time.Now())
		switch {
		case r.Header.Get("Authorization") != "Bearer token":
			out.WriteHeader(http.StatusUnauthorized)
		case s.set == nil:
			out.WriteHeader(http.StatusBadGateway)
		default:
			_, _ = out.Write(s.set)
		}
	}))
	w.Cleanup(server.Close)
	s.url = server.URL + "/v1beta1/namespaces/acme/schemas/shop"
	return s
}

func (s *stencil) pipeline() string {
	return events(protobuf, "schema: {message: shop.Event, headers: {Authorization: Bearer token}, url: '"+s.url+"'}", "")
}

func (s *stencil) serve(set []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.set = set
}

func (s *stencil) requests() []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.asked)
}

func (w *world) descriptorSet(root field) []byte {
	schema, err := traffic.LoadSchema(w.Context(), traffic.Source{SchemaFile: w.write("set.proto", protobuf.schema(root)), Message: "shop.Event"})
	w.must(err)
	set, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(schema.Message.ParentFile())}})
	w.must(err)
	return set
}

func TestAnUnknownNestedFieldCausesOneRefreshBeforeItsRecordIsWritten(t *testing.T) {
	w := newWorld(t)
	version := func(fields ...field) field { return event(id, record("order", list(record("items", fields...)))) }
	first := version(text.called("sku"))
	second := version(text.called("sku"), text.called("state"))
	s := w.startStencil()
	s.serve(w.descriptorSet(first))
	before := numbered(`{"id":%d,"order":{"items":[{"sku":"a"}]}}`, 0, 30)
	after := numbered(`{"id":%d,"order":{"items":[{"sku":"a"},{"state":"sent"}]}}`, 30, 330)
	w.send("events", w.bare(protobuf, first, before...)...)
	w.start(s.pipeline())
	w.catchUp()

	s.serve(w.descriptorSet(second))
	// Stamped with an event time from before the first fetch, which says nothing of their schema.
	var stamped []*kgo.Record
	for i, value := range w.bare(protobuf, second, after...) {
		stamped = append(stamped, &kgo.Record{Value: value, Partition: int32(i % partitions), Timestamp: time.Now().Add(-time.Hour)})
	}
	w.sendRecords("events", stamped...)
	w.catchUp()
	w.expectRows("events", slices.Concat(before, after)...)
	if requests := s.requests(); len(requests) != 2 {
		w.Errorf("the descriptor set was fetched %d times", len(requests))
	}
}

func TestFieldsThatNoRefreshExplainsAreRescuedAndRefreshesAreRateLimited(t *testing.T) {
	w := newWorld(t)
	s := w.startStencil()
	s.serve(w.descriptorSet(event(id)))
	w.createTopic("events")
	began := time.Now()
	w.start(s.pipeline())
	for round := range 3 {
		w.send("events", w.bare(protobuf, event(id, integer.called("n")), numbered(`{"id":%d,"n":7}`, 30*round, 30*round+30)...)...)
		w.catchUp()
	}
	w.expectRows("events", numbered(`{"id":%d,"weir_rescued":{"2":[{"varint":7}]}}`, 0, 90)...)
	n := len(s.requests())
	allowed := 1 + int(time.Since(began)/(2*time.Second))
	if n < 3 || n > allowed {
		w.Errorf("%d fetches; each round needs one, and the limit allows %d", n, allowed)
	}
}

func TestARecordWaitsForARefreshThatFails(t *testing.T) {
	w := newWorld(t)
	s := w.startStencil()
	second := event(id, text.called("note"))
	s.serve(w.descriptorSet(event(id)))
	w.send("events", w.bare(protobuf, event(id), `{"id":1}`)...)
	p := w.start(s.pipeline())
	w.catchUp()

	s.serve(nil)
	w.send("events", w.bare(protobuf, second, `{"id":2,"note":"a"}`)...)
	if trouble := w.awaitTrouble(p); trouble.Held {
		w.Errorf("%+v", trouble)
	}
	s.serve(w.descriptorSet(second))
	w.catchUp()
	w.expectRows("events", `{"id":1}`, `{"id":2,"note":"a"}`)
}
