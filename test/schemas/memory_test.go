package schemas

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/table"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/support/budget"
	"github.com/weir/weir/internal/support/lru"
)

// wideVersion is one of many versions of a wide type, each of which lacks another two of its fields.
func wideVersion(number int, first ...field) field {
	const width = 150
	fields := slices.Concat([]field{id}, first)
	for i := 0; len(fields) < width; i++ {
		if i != number%50 && i != 50+number/50 {
			fields = append(fields, text.called(fmt.Sprint("field_", i)))
		}
	}
	return event(fields...)
}

// inLittleMemory returns a service whose schemas have a share of 2 MiB.
func (w *world) inLittleMemory(pipelines ...string) *service.Service {
	c := w.load(pipelines...)
	c.Memory = 16 << 20
	running, err := service.New(w.Context(), c, service.Options{Log: zap.NewNop(), UntilCaughtUp: true, LastingHold: time.Second})
	w.must(err)
	return running
}

// liveHeap collects twice, since pools let go only at the second time.
func liveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// This test is not parallel, since it reads the process's heap.
func TestManyVersionsStayWithinTheShareAndAreCollected(t *testing.T) {
	const versions = 60
	for _, f := range declared {
		for name, outputKeys := range map[string]string{"append": "", "upsert": "mode: upsert, primary_key: [id]"} {
			t.Run(f.name+"/"+name, func(t *testing.T) {
				w := anotherWorld(t)
				for number := range versions {
					w.produce(f, wideVersion(number), fmt.Sprintf(`{"id":%d}`, number))
				}
				running := w.inLittleMemory(events(f, "", outputKeys))
				w.must(running.Run(w.Context()))
				w.expectRows("events", numbered(`{"id":%d}`, 0, versions)...)

				b := running.Budget()
				held := b.Held(budget.Schemas)
				if held == 0 || held > 2*b.Share(budget.Schemas) {
					t.Errorf("schemas are charged %d bytes, and their share is %d", held, b.Share(budget.Schemas))
				}
				with := liveHeap()
				runtime.KeepAlive(running)
				const besidesSchemas = 3 << 20
				if kept := with - liveHeap(); kept > 2*held+besidesSchemas {
					t.Errorf("the service keeps %d bytes, of which %d are charged for schemas", kept, held)
				}
			})
		}
	}
}

func TestAFieldStaysHiddenAfterTheVersionThatTagsItIsEvicted(t *testing.T) {
	const versions = 60
	in(t, registrable, func(w *world, f format) {
		email := text.called("email")
		tagged := email
		tagged.tag = "PII"
		w.produce(f, wideVersion(0, tagged), `{"id":0,"email":"a@example.com"}`)
		for number := 1; number < versions; number++ {
			w.produce(f, wideVersion(number, email), fmt.Sprintf(`{"id":%d,"email":"a@example.com"}`, number))
		}
		running := w.inLittleMemory(events(f, "sensitive: {tags: [PII]}, dead_letters: {table: letters}", ""))
		w.must(running.Run(w.Context()))
		w.expectRows("events", numbered(`{"id":%d}`, 0, versions)...)
		if b := running.Budget(); b.Held(budget.Schemas) > 2*b.Share(budget.Schemas) {
			w.Errorf("schemas are charged %d bytes, and their share is %d", b.Held(budget.Schemas), b.Share(budget.Schemas))
		}
	})
}

func TestSchemasThatTakeTurnsAreNotFetchedForEachRecord(t *testing.T) {
	const versions, rounds = 12, 20
	w := newWorld(t)
	var values [][]byte
	for number := range versions {
		values = append(values, w.encode(avro, wideVersion(number), `{"id":1}`)...)
	}
	for range rounds {
		w.send("events", values...)
	}
	var fetches atomic.Int64
	var counting atomic.Pointer[blindness]
	counting.Store(new(blindness(func(path string) (int, string) {
		if strings.HasPrefix(path, "/schemas/ids/") {
			fetches.Add(1)
		}
		return 0, ""
	})))
	running := w.inLittleMemory(events(avro, w.registryBehind(&counting), ""))
	w.must(running.Run(w.Context()))
	w.expectRows("events", slices.Repeat([]string{`{"id":1}`}, versions*rounds)...)
	if b := running.Budget(); !b.Over(budget.Schemas) || fetches.Load() > 3*versions {
		t.Errorf("%d versions were fetched %d times, and are charged %d bytes", versions, fetches.Load(), b.Held(budget.Schemas))
	}
}

func TestATopicOutputAdoptsNoVersionThatFailsAnEvictedSchema(t *testing.T) {
	const versions = 30
	w := newWorld(t)
	region := required(text.called("region"))
	w.registerAs("slice-value", avro, event(id))
	w.createTopic("slice")
	w.produce(avro, wideVersion(0), `{"id":0}`)
	c := w.load(`{name: events, topics: [events], format: avro, dead_letters: {table: letters}, outputs: [{topic: slice, refresh: 1s}]}`)
	c.Memory = 16 << 20
	running, err := service.New(w.Context(), c, service.Options{Log: zap.NewNop()})
	w.must(err)
	p := w.run(running)
	w.catchUp()
	for number := 1; number < versions; number++ {
		w.produce(avro, wideVersion(number, region), `{"id":1,"region":"north"}`)
	}
	w.catchUp()

	w.registerAs("slice-value", avro, event(id, region))
	w.await("a verdict on the new version", func() bool { return p.status().Targets[0].Refused != nil || p.status().Targets[0].Version > 1 })
	if target := p.status().Targets[0]; target.Version != 1 {
		t.Errorf("the output went on to %+v", target)
	}
}

func TestAFloodOfSchemasEndsItsBatchAndCostsNoOtherTopicItsLearnedTypes(t *testing.T) {
	const versions = 100
	w := newWorld(t)
	definitions, err := service.Compile(w.Context(), w.load(events(connect, "", "")))
	w.must(err)
	d := definitions[0]
	d.Schemas.KeepIn(lru.New(budget.New(16<<20), budget.Schemas))
	converter := convert.New(d.Source, d.Outputs, table.Rehearse(nil), convert.Options{})
	learn := func(value string) *descriptor.Schema {
		conversion := converter.Begin(convert.Origin{Topic: "plain"})
		defer conversion.End()
		w.must(conversion.Add(w.Context(), &descriptor.Record{Value: []byte(value)}))
		return conversion.Schema()
	}
	learned := learn(`{"id":1,"note":"a"}`)

	flood := converter.Begin(convert.Origin{Topic: "events"})
	defer flood.End()
	for flood.Records < versions && !flood.MustEnd() {
		w.must(flood.Add(w.Context(), &descriptor.Record{Value: w.encode(connect, wideVersion(flood.Records), `{"id":1}`)[0]}))
	}
	if flood.Records == versions || flood.Bytes < 1<<20 {
		t.Errorf("the batch took %d records, and is charged %d bytes", flood.Records, flood.Bytes)
	}
	if !learned.HasFields([]string{"note"}) || !learn(`{"id":2}`).HasFields([]string{"note"}) {
		t.Error("a learned key was forgotten")
	}
}
