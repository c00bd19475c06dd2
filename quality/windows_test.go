package quality_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/quality"
)

func TestWindowsGoByEventTimeAndWildTimesFallBack(t *testing.T) {
	p := newPod(t, quality.Config{EventTime: "at", MaxAge: time.Hour})
	early := epoch.Add(-10 * time.Minute)
	p.readAt(epoch, `{"at":"2026-03-01T09:50:59.999Z"}`, `{"at":"2026-03-01T10:50:00+01:00"}`,
		fmt.Sprintf(`{"at":%d}`, early.Unix()), fmt.Sprintf(`{"at":%d}`, early.UnixMilli()), fmt.Sprintf(`{"at":%d.5}`, early.Unix()),
		`{"at":"9999-01-01T00:00:00Z"}`, `{"at":"1970-01-01T00:00:00Z"}`, `{"at":-5}`, `{"at":""}`, `{"at":1e300}`, `{"at":[1]}`, `{}`)
	p.readAt(time.UnixMilli(math.MaxInt64), `{}`)
	p.readAt(time.UnixMilli(-1), `{}`)
	p.readAt(epoch, `{"at":"2026-03-01T10:30:00Z"}`)
	var got []string
	for _, w := range p.windows() {
		got = append(got, fmt.Sprint(w.Start.Format("15:04"), " ", w.Records, " ", w.Untimed))
	}
	expectJSON(t, got, `["10:30 1 0","10:01 2 2","10:00 7 7","09:50 5 0"]`)

	p.now = p.now.Add(61 * time.Minute)
	if h := p.Health()[0]; h.AgeSeconds != 61*60 || !h.Stale {
		t.Errorf("an event from the future kept the topic fresh: %+v", h)
	}
}

func TestAgeGrowsInSilenceAndDelaysHavePercentiles(t *testing.T) {
	p := newPod(t, quality.Config{MaxAge: 5 * time.Minute})
	p.Expect("events")
	for _, step := range []struct {
		read  bool
		wait  time.Duration
		age   float64
		stale bool
	}{{false, 6 * time.Minute, 360, true}, {true, time.Minute, 60, false}, {false, 5 * time.Minute, 360, true}} {
		for i := 0; step.read && i <= 100; i++ {
			p.readAt(p.now.Add(-time.Duration(i)*time.Second), `{"a":1}`)
		}
		p.now = p.now.Add(step.wait)
		if h := p.Health()[0]; h.AgeSeconds != step.age || h.Stale != step.stale {
			t.Errorf("%+v: got %+v", step, h)
		}
	}
	if d := p.total().Delay; math.Abs(d.P50/50-1) > 0.011 || math.Abs(d.P99/99-1) > 0.011 {
		t.Errorf("the delays are %+v", d)
	}
}

func TestPagesCoverARangeOnce(t *testing.T) {
	p := newPod(t, quality.Config{})
	for minute := range 10 {
		for _, topic := range []string{"a", "b"} {
			p.read(message{topic: topic, offset: int64(minute), at: epoch.Add(-time.Duration(minute) * time.Minute), value: `{"a":1}`})
		}
	}
	var got []string
	for q := (quality.Query{From: epoch.Add(-3*time.Minute - time.Second), To: epoch, Limit: 4}); ; {
		page, next := p.Profiles(q)
		for _, profile := range page {
			got = append(got, profile.Start.Format("04")+profile.Topic)
		}
		got = append(got, "|")
		if next == nil {
			break
		}
		q.After = *next
	}
	expectJSON(t, strings.Join(got, " "), `"59a 59b 58a 58b | 57a 57b |"`)
}

func TestMemoryIsBoundedAndDroppedWindowsArePublishedFirst(t *testing.T) {
	var fields, values []string
	for i := range 700 {
		fields = append(fields, fmt.Sprintf(`"field_%d":{"type":"integer"}`, i))
		values = append(values, fmt.Sprintf(`"field_%d":%[1]d`, i))
	}
	wide := open(t, descriptor.Config{Format: descriptor.JSON, Location: &descriptor.Location{Text: `{"properties":{` + strings.Join(fields, ",") + `}}`}})
	narrow := open(t, descriptor.Config{Format: descriptor.JSON})
	r := rand.New(rand.NewPCG(5, 6))
	for name, c := range map[string]struct {
		source          *descriptor.Source
		value           string
		records, topics int
		back            func(i int) time.Duration
	}{
		"700 columns in many topics": {wide, "{" + strings.Join(values, ",") + "}", 120, 60, func(int) time.Duration { return 0 }},
		"a long backlog":             {narrow, `{"a":1}`, 6000, 1, func(i int) time.Duration { return time.Duration(6000-i) * 30 * time.Second }},
		"wild times in 500 topics":   {narrow, `{"a":1}`, 3000, 500, func(int) time.Duration { return time.Duration(r.Int64N(1e18)) }},
	} {
		const memory = 1 << 20
		published := map[string]int64{}
		p := newPod(t, quality.Config{})
		p.source = c.source
		p.Profiler = quality.NewProfiler(quality.Config{
			Memory: memory, Now: func() time.Time { return epoch }, Publish: func(part quality.Part) { published[part.ID] = part.Profile.Records },
		})
		for i := range c.records {
			p.read(message{topic: fmt.Sprint(i % c.topics), offset: int64(i), at: epoch.Add(-c.back(i)), value: c.value})
			if p.Bytes() > memory {
				t.Fatalf("%s: %d bytes", name, p.Bytes())
			}
		}
		if len(published) == 0 {
			t.Errorf("%s: nothing had to be dropped", name)
		}
		p.PublishAll()
		var records int64
		for _, n := range published {
			records += n
		}
		if records != int64(c.records) {
			t.Errorf("%s: %d of %d records were published", name, records, c.records)
		}
		for _, w := range p.windows() {
			if c.source == wide && w.Records != 2 && !w.Partial {
				t.Errorf("%s: %s has lost a record, and does not say so", name, w.Topic)
			}
		}
	}
}

// BenchmarkWindowMemory sets the heap against the bound, with 700 columns in each of 500 topics.
func BenchmarkWindowMemory(b *testing.B) {
	var fields []string
	for i := range 700 {
		fields = append(fields, fmt.Sprintf(`"field_%d":%[1]d`, i))
	}
	record := &descriptor.Record{Value: []byte("{" + strings.Join(fields, ",") + "}")}
	source, _ := descriptor.Open(b.Context(), descriptor.Config{Format: descriptor.JSON})
	var d descriptor.Decoder
	d.Begin(source, descriptor.Origin{})
	schema, err := d.Decode(b.Context(), record)
	if err != nil {
		b.Fatal(err)
	}
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	for b.Loop() {
		profiler := quality.NewProfiler(quality.Config{})
		empty := heap()
		var plans []*quality.Plan
		for topic := range 500 {
			plans = append(plans, profiler.Plan(fmt.Sprint(topic), schema.Type(), nil))
		}
		planned := heap()
		var tally quality.Tally
		for i := range int64(10_000) {
			record.Offset = i
			record.Timestamp = 1.7e12 + i/500*60_000
			tally.Add(plans[i%500], d.Values(), 0, record, nil)
			tally.Flush()
		}
		b.ReportMetric(heap()-planned, "windows-MiB")
		b.ReportMetric(planned-empty, "plans-MiB")
		b.ReportMetric(float64(profiler.Bytes())/(1<<20), "counted-MiB")
		runtime.KeepAlive(plans)
	}
}

func TestPartsArePublishedAsTheyGrowUnderOneID(t *testing.T) {
	p := newPod(t, quality.Config{Rules: []string{"a", "b"}})
	for second := range int64(65) {
		if second < 60 {
			p.read(message{offset: second, at: p.now, value: `{"a":1}`, failed: []int{1}})
		}
		p.now = p.now.Add(time.Second)
		p.Tick()
	}
	p.now = p.now.Add(time.Hour)
	p.Tick() // packs the part, which a late record opens again
	p.read(message{offset: 60, at: epoch.Add(time.Minute), value: `{"a":1}`})
	var records, failures []int64
	for _, part := range p.parts() {
		records = append(records, part.Profile.Records)
		if part.ID != p.published[0].ID {
			t.Errorf("the IDs %s and %s differ", part.ID, p.published[0].ID)
		}
		for _, f := range part.Failures {
			failures = append(failures, f.Offset)
		}
	}
	expectJSON(t, records, `[10,20,30,40,50,60,61]`)
	expectJSON(t, failures, `[0,1,2,3,4,5,6,7,8,9]`)
	if rules := p.total().Rules; rules[0].Failed != 0 || rules[1].Failed != 60 || len(rules[1].Sample) != 10 || !slices.Equal(p.Health()[0].Failures, []int64{0, 60}) {
		t.Errorf("%+v", rules)
	}
}
