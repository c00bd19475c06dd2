package quality_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/support/budget"
	"github.com/weir/weir/quality"
)

// pooled returns a pod that publishes nothing.
func pooled(t *testing.T, config quality.Config) *pod {
	p := newPod(t, quality.Config{})
	config.Now = func() time.Time { return epoch }
	p.Profiler = quality.NewProfiler(config)
	return p
}

// backlog has one record a minute, up to the epoch.
func backlog(records int) (messages []message) {
	for i := range records {
		value := fmt.Sprintf(`{"id":%d,"shop":"s%d","price":%d.5}`, i, i%3, i%100)
		messages = append(messages, message{offset: int64(i), at: epoch.Add(time.Duration(i-records) * time.Minute), value: value})
	}
	return messages
}

func TestProfilersShareOnePoolByNeed(t *testing.T) {
	b := budget.New(16 << 20)
	share := b.Share(budget.Profiles)
	config := quality.Config{Pool: quality.NewPool(b)}
	idle := pooled(t, config)
	small := pooled(t, config)
	first := pooled(t, config)
	second := pooled(t, config)
	small.read(backlog(50)...)
	first.read(backlog(10_000)...)
	if first.Bytes() < share*3/4 {
		t.Errorf("with the others all but idle it has %d of %d bytes", first.Bytes(), share)
	}
	second.read(backlog(10_000)...)
	if ratio := float64(first.Bytes()) / float64(second.Bytes()); ratio < 0.8 || ratio > 1.25 {
		t.Errorf("two with the same need have %d and %d bytes", first.Bytes(), second.Bytes())
	}
	if idle.Bytes() != 0 || len(small.windows()) != 50 {
		t.Errorf("the idle one has %d bytes, and the small one %d windows", idle.Bytes(), len(small.windows()))
	}
	if held := b.Held(budget.Profiles); held > share || held != small.Bytes()+first.Bytes()+second.Bytes() {
		t.Errorf("%d bytes are charged, and the share is %d", held, share)
	}
	config.Memory = 100 << 10
	capped := pooled(t, config)
	capped.read(backlog(1000)...)
	if capped.Bytes() > config.Memory {
		t.Errorf("it has %d bytes, past its own cap", capped.Bytes())
	}
}

func TestEveryRecordIsPublishedWhoeverEvictsIt(t *testing.T) {
	b := budget.New(2 << 20)
	pool := quality.NewPool(b)
	var reading sync.WaitGroup
	var pods []*pod
	for range 4 {
		p := newPod(t, quality.Config{Pool: pool})
		pods = append(pods, p)
		reading.Go(func() { p.read(backlog(1500)...) })
		reading.Go(p.PublishAll)
	}
	reading.Wait()
	for _, p := range pods {
		ids := map[string]bool{}
		for _, part := range p.parts() {
			ids[part.ID] = true
		}
		if len(ids) != 1500 || p.total().Records != 1500 {
			t.Errorf("%d windows were published, and the total has %d records", len(ids), p.total().Records)
		}
	}
	if b.Over(budget.Profiles) {
		t.Errorf("%d bytes are held", b.Held(budget.Profiles))
	}
}

// rounded spells a value without the last digits of its means and deviations, which depend on the order of the sums.
func rounded(t *testing.T, value any) string {
	decoder := json.NewDecoder(strings.NewReader(asJSON(t, value)))
	decoder.UseNumber()
	var text strings.Builder
	var last json.Token
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if number, ok := token.(json.Number); ok && (last == "mean" || last == "deviation") {
			float, _ := number.Float64()
			token = fmt.Sprintf("%.8g", float)
		}
		fmt.Fprint(&text, token, " ")
		last = token
	}
	return text.String()
}

func TestThinAndEvictedWindowsAddUpToTheSameAsOneWindow(t *testing.T) {
	r := rand.New(rand.NewPCG(11, 12))
	odd := []string{`null`, `""`, `"text"`, `true`, `-7`, `2.25`, `[1,2]`, `[]`, `{"a":1}`, fmt.Sprint(int64(math.MaxInt64)), `1e999`}
	messages := backlog(3000)
	for i := range messages {
		m := &messages[i]
		m.at = epoch.Add(-time.Duration(r.IntN(2000)) * time.Minute)
		m.value = fmt.Sprintf(`{"id":%d,"shop":"s%d","price":%d.5,"at":"2026-02-%02dT10:00:00Z","tags":["a","bb"],"in":{"ok":%t},"odd":%s}`,
			i, r.IntN(4), r.IntN(100), 1+r.IntN(28), i%2 == 0, odd[r.IntN(len(odd))])
		if r.IntN(50) == 0 {
			m.failed = []int{0}
		}
	}
	totalOf := func(window time.Duration, memory int64) (quality.Profile, int) {
		p := pooled(t, quality.Config{
			Window: window, Memory: memory, Rules: []string{"some", "never"},
			Distinct: []string{"shop"}, Top: []string{"shop", "tags"}, Quantiles: []string{"price"}, GroupBy: []string{"shop"},
		}).useSchema(descriptor.JSON, `{"properties":{"id":{"type":"integer"},"shop":{"type":"string"},"price":{"type":"number"},"odd":{"type":"number"},
			"at":{"type":"string","format":"date-time"},"tags":{"type":"array","items":{"type":"string"}},"in":{"properties":{"ok":{"type":"boolean"}}}}}`)
		p.read(messages...)
		total := p.total()
		total.Start = time.Time{}
		total.End = time.Time{}
		total.Rules[0].Sample = nil
		return total, len(p.windows())
	}
	want, _ := totalOf(365*24*time.Hour, 0)
	thin, all := totalOf(time.Minute, 0)
	evicted, kept := totalOf(time.Minute, 400<<10)
	if kept > all/2 {
		t.Errorf("%d of %d windows are kept", kept, all)
	}
	for name, got := range map[string]quality.Profile{"thin": thin, "evicted": evicted} {
		if rounded(t, got) != rounded(t, want) {
			t.Errorf("%s:\n got %s\nwant %s", name, rounded(t, got), rounded(t, want))
		}
	}
}

func TestATotalSaysWhatEvictionCostIt(t *testing.T) {
	const records = 1000
	evicting := func() *pod {
		p := pooled(t, quality.Config{Memory: 200 << 10, Top: []string{"shop"}, GroupBy: []string{"shop"}})
		p.read(backlog(records)...)
		return p
	}
	since := func(p *pod, back time.Duration) quality.Profile {
		profiles, _ := p.Profiles(quality.Query{Total: true, From: epoch.Add(-back)})
		return profiles[0]
	}
	p := evicting()
	if got := p.total(); got.Records != records || got.Partial || !got.Start.Equal(epoch.Add(-records*time.Minute)) {
		t.Errorf("all of it: %d records from %s, partial: %t", got.Records, got.Start, got.Partial)
	}
	if got := since(p, 10*time.Minute); got.Records != 10 || got.Partial {
		t.Errorf("kept windows: %d records, partial: %t", got.Records, got.Partial)
	}
	if !since(p, 900*time.Minute).Partial {
		t.Error("a range that begins among the evicted windows is not partial")
	}
	p.read(backlog(records)...)
	if got := p.total(); got.Records-got.Overlap != records {
		t.Errorf("read again: %d records, with an overlap of %d", got.Records, got.Overlap)
	}

	p = evicting()
	other := newPod(t, quality.Config{})
	other.read(backlog(records)[0])
	p.absorb(other.parts()...)
	if got := p.total(); got.Records > records || !got.Partial {
		t.Errorf("with another pod's part of an evicted window: %d records, partial: %t", got.Records, got.Partial)
	}

	p = evicting()
	p.hidden = []string{"shop"}
	p.read(message{offset: records, at: epoch, value: `{"shop":"s1","new":1}`})
	if got := p.total(); got.Records != records+1 || strings.Contains(asJSON(t, []any{got, p.windows()}), "s1") {
		t.Errorf("hidden later: %s", asJSON(t, got))
	}
}

func TestOnlyWhatIsTakenIsDescribed(t *testing.T) {
	var parts []quality.Part
	collect := func(part quality.Part) { parts = append(parts, part) }
	messages := backlog(3)
	messages[1].failed = []int{0}
	p := pooled(t, quality.Config{Rules: []string{"r"}, Publish: collect, FailuresOnly: true})
	p.read(messages...)
	p.PublishAll()
	if len(parts) != 1 || parts[0].Failures[0].Offset != 1 || !parts[0].Profile.Start.Equal(messages[1].at) || parts[0].Profile.Columns != nil || parts[0].State != nil {
		t.Errorf("failures only: %+v", parts)
	}
	parts = nil
	p = pooled(t, quality.Config{Rules: []string{"r"}, Publish: collect, OmitState: true})
	p.read(messages...)
	p.PublishAll()
	if len(parts) != 3 || parts[0].State != nil || len(parts[0].Profile.Columns) != 3 {
		t.Errorf("without states: %+v", parts)
	}
}

// orders returns a function that decodes and profiles records that are so far apart, in batches.
func orders(tb testing.TB) func(p *quality.Profiler, records int, apart time.Duration) {
	source, err := descriptor.Open(tb.Context(), descriptor.Config{Format: descriptor.JSON})
	if err != nil {
		tb.Fatal(err)
	}
	return func(p *quality.Profiler, records int, apart time.Duration) {
		var d descriptor.Decoder
		var tally quality.Tally
		var plan *quality.Plan
		d.Begin(source, descriptor.Origin{})
		defer d.End()
		record := &descriptor.Record{Value: []byte(`{"id":81234,"shop":"north","price":12.5,"paid":true,"note":"leave at the door"}`)}
		for i := range int64(records) {
			record.Offset = i
			record.Timestamp = 1.2e12 + i*apart.Milliseconds()
			schema, err := d.Decode(tb.Context(), record)
			if err != nil {
				tb.Fatal(err)
			}
			if plan == nil {
				plan = p.Plan("orders", schema.Type(), nil)
			}
			tally.Add(plan, d.Values(), 0, record, nil)
			if i%500 == 499 {
				tally.Flush()
			}
		}
		tally.Flush()
	}
}

func TestThinWindowsTakeNoMoreThanTheyAreCharged(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	read := orders(t)
	p := quality.NewProfiler(quality.Config{Memory: 8 << 20, Publish: func(quality.Part) {}})
	before := heap()
	read(p, 20_000, time.Minute)
	if grown := heap() - before; grown > p.Bytes()*11/10 {
		t.Errorf("the heap grew by %d bytes, and %d are charged", grown, p.Bytes())
	}
}

// BenchmarkThinWindows sets two weeks of one record a minute, in each of 12 pipelines, against the same records in one window.
func BenchmarkThinWindows(b *testing.B) {
	const pipelines, records = 12, 14 * 24 * 60
	read := orders(b)
	timed := func(apart time.Duration) time.Duration {
		began := time.Now()
		pool := quality.NewPool(budget.New(budget.DefaultTotal))
		for range pipelines {
			read(quality.NewProfiler(quality.Config{Pool: pool}), records, apart)
		}
		return time.Since(began)
	}
	var thin, dense time.Duration
	for b.Loop() {
		thin += timed(time.Minute)
		dense += timed(0)
	}
	b.ReportMetric(float64(thin)/float64(dense), "ratio")
	b.ReportMetric(float64(thin-dense)/float64(b.N*pipelines*records), "ns/window")
}
