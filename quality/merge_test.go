package quality_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/quality"
)

func TestSketchesOfThreePodsAreWithinTheirErrors(t *testing.T) {
	const records = 30_000
	config := quality.Config{Distinct: []string{"id", "kind"}, Top: []string{"kind"}, Quantiles: []string{"size"}, GroupBy: []string{"shop"}}
	r := rand.New(rand.NewPCG(7, 8))
	zipf := rand.NewZipf(r, 1.1, 1, 1e6)
	kinds := map[string]int64{}
	shops := map[string]int64{}
	sizes := []float64{}
	all := newPod(t, config)
	for partition := range int32(3) {
		var messages []message
		for offset := range int64(records / 3) {
			kind := fmt.Sprint("k", zipf.Uint64())
			shop := fmt.Sprintf("%02d", r.IntN(60))
			size := math.Round(r.NormFloat64()*1e4) / 4
			kinds[kind]++
			shops[shop]++
			sizes = append(sizes, size)
			value := fmt.Sprintf(`{"id":%d,"kind":%q,"shop":%q,"size":%v}`, len(sizes), kind, shop, size)
			messages = append(messages, message{partition: partition, offset: offset, at: epoch, value: value})
		}
		p := newPod(t, config)
		p.read(messages...)
		all.absorb(p.parts()...)
	}
	got := all.total()
	id := columnOf(t, got.Columns, "id")
	kind := columnOf(t, got.Columns, "kind")
	size := columnOf(t, got.Columns, "size")
	if math.Abs(float64(*id.Distinct)/records-1) > 0.025 || math.Abs(float64(*kind.Distinct)/float64(len(kinds))-1) > 0.025 {
		t.Errorf("%d ids and %d kinds, want %d and %d", *id.Distinct, *kind.Distinct, records, len(kinds))
	}
	if len(kind.Top) != 10 || kind.Top[0].Value != "k0" || kind.TopError == 0 || kind.TopError > records/256 {
		t.Errorf("%+v", kind)
	}
	for _, top := range kind.Top {
		if short := kinds[top.Value] - top.Count; short < 0 || short > kind.TopError {
			t.Errorf("%+v is %d short, and the error is %d", top, short, kind.TopError)
		}
	}
	slices.Sort(sizes)
	for percent, value := range map[int]float64{1: size.Quantiles.P1, 25: size.Quantiles.P25, 75: size.Quantiles.P75, 99: size.Quantiles.P99} {
		if want := sizes[(records-1)*percent/100]; math.Abs(value/want-1) > 0.011 {
			t.Errorf("p%d is %v, want %v", percent, value, want)
		}
	}
	rest := int64(records)
	for i, g := range got.Groups[:50] {
		shop := fmt.Sprintf("%02d", i)
		rest -= g.Records
		if string(g.Key) != `{"shop":"`+shop+`"}` || g.Records != shops[shop] || columnOf(t, g.Columns, "size").Count != g.Records {
			t.Errorf("group %s has %d records, want %d", g.Key, g.Records, shops[shop])
		}
	}
	if last := got.Groups[50:]; len(last) != 1 || last[0].Key != nil || last[0].Records != rest {
		t.Errorf("past the cap: %+v", last)
	}
}

func offsets(from, to int64) (messages []message) {
	for offset := from; offset < to; offset++ {
		// Neighbours are in different windows.
		messages = append(messages, message{offset: offset, at: epoch.Add(time.Duration(offset%2)*time.Minute + time.Duration(offset)*time.Millisecond), value: `{"a":1}`})
	}
	return messages
}

func TestRecordsThatAreReadAgainCountOnce(t *testing.T) {
	for name, c := range map[string]struct {
		play             func(a, b *pod)
		records, overlap int64
	}{
		"by the same pod": {func(a, _ *pod) { a.read(offsets(0, 60)...); a.Resume("", 0); a.read(offsets(40, 100)...) }, 100, 0},
		"by a pod that has heard": {func(a, b *pod) {
			a.read(offsets(0, 60)...)
			b.absorb(a.parts()...)
			b.read(offsets(40, 100)...)
		}, 100, 0},
		"around what was counted": {func(a, b *pod) {
			a.read(offsets(40, 60)...)
			b.absorb(a.parts()...)
			b.read(offsets(0, 100)...)
		}, 100, 0},
		"there and back": {func(a, b *pod) {
			a.read(offsets(0, 30)...)
			b.read(offsets(30, 60)...)
			a.Resume("", 0)
			a.read(offsets(60, 100)...)
		}, 100, 0},
		"wholly, unheard": {func(a, b *pod) { a.read(offsets(0, 60)...); b.read(offsets(0, 100)...) }, 100, 0},
		"partly, unheard": {func(a, b *pod) { a.read(offsets(0, 60)...); b.read(offsets(40, 100)...) }, 120, 38},
		"but not in a topic that was made again": {func(a, _ *pod) {
			a.read(offsets(0, 60)...)
			a.Resume("", 0)
			a.read(message{at: epoch.Add(time.Second), value: `{"a":1}`})
		}, 61, 0},
	} {
		a := newPod(t, quality.Config{})
		b := newPod(t, quality.Config{})
		later := newPod(t, quality.Config{})
		c.play(a, b)
		parts := slices.Concat(a.parts(), b.parts())
		for _, p := range []*pod{a, b, later} {
			p.absorb(parts...)
			slices.Reverse(parts) // old versions, and repeats, change nothing
			p.absorb(parts...)
			if got := p.total(); got.Records != c.records || got.Overlap != c.overlap || got.Columns[0].Count != c.records {
				t.Errorf("%s: %d records and an overlap of %d, want %d and %d", name, got.Records, got.Overlap, c.records, c.overlap)
			}
		}
	}
}

func TestADamagedStateIsRefused(t *testing.T) {
	p := newPod(t, quality.Config{Top: []string{"a"}})
	other := newPod(t, quality.Config{})
	p.readAt(epoch, `{"a":"b"}`)
	state := p.parts()[0].State
	for i := range state {
		damaged := slices.Clone(state)
		damaged[i] ^= 4
		if other.Absorb(damaged) == nil || other.Absorb(state[:i]) == nil {
			t.Fatalf("damage at byte %d passes", i)
		}
	}
	hourly := newPod(t, quality.Config{Window: time.Hour})
	hourly.absorb(p.parts()...)
	if len(other.windows())+len(hourly.windows()) > 0 {
		t.Error("a window was taken that does not belong")
	}
}

func TestHiddenColumnsLeaveOnlyTheirCounts(t *testing.T) {
	const (
		schema = `{"properties":{"born":{"type":"string","format":"date-time"},"name":{"type":"string"},"pay":{"type":"integer"},"open":{"type":"integer"}}}`
		value  = `{"born":"1987-06-05T04:03:02Z","name":"Rumpelstiltskin","pay":987654,"open":7}`
	)
	secret := []string{"born", "name", "pay"}
	named := quality.Config{Distinct: secret, Top: secret, Quantiles: secret, GroupBy: []string{"name"}, Hiding: "some"}
	timed := named
	timed.EventTime = "born"
	expectCountsOnly := func(name string, p *pod, records int64) {
		t.Helper()
		got := p.total()
		for _, path := range secret {
			c := columnOf(t, got.Columns, path)
			expectJSON(t, c, fmt.Sprintf(`{"name":%q,"type":%q,"hidden":true,"count":%d,"nulls":0}`, path, c.Type, records))
		}
		if text := asJSON(t, []any{p.windows(), p.Health()}); len(got.Groups) > 0 || strings.Contains(text, "1987-") || strings.Contains(text, "Rumpel") || strings.Contains(text, "987654") {
			t.Errorf("%s: %s", name, text)
		}
	}
	// A pod that hides nothing shows all that a state holds.
	expectNothingIn := func(name string, part quality.Part, records int64) {
		t.Helper()
		curious := newPod(t, quality.Config{})
		curious.absorb(part)
		expectCountsOnly(name, curious, records)
		if strings.Contains(string(part.State)+asJSON(t, part.Profile), "Rumpel") {
			t.Errorf("%s: the part has the name", name)
		}
	}

	p := newPod(t, timed).useSchema(descriptor.JSON, schema)
	p.hidden = secret
	p.readAt(epoch, value, value)
	expectCountsOnly("from the start", p, 2)
	expectNothingIn("from the start", p.parts()[0], 2)
	if open := columnOf(t, p.total().Columns, "open"); open.Mean != 7.0 {
		t.Errorf("%+v", open)
	}

	for records, config := range map[int64]quality.Config{3: named, 2: timed} { // windows by a hidden time are dropped
		p = newPod(t, config).useSchema(descriptor.JSON, schema)
		p.readAt(epoch, value)
		earlier := slices.Clone(p.parts())
		first := p.source
		p.hidden = secret
		p.useSchema(descriptor.JSON, schema).readAt(epoch, value)
		p.source = first
		p.readAt(epoch, value)
		p.absorb(earlier...)
		expectCountsOnly("by a later schema", p, records)
		parts := p.parts()
		expectNothingIn("by a later schema", parts[len(parts)-1], records)

		restarted := newPod(t, config)
		restarted.absorb(parts...)
		expectCountsOnly("after a restart", restarted, records)
	}

	before := newPod(t, quality.Config{Top: secret}).useSchema(descriptor.JSON, schema)
	before.readAt(epoch, value)
	after := newPod(t, named)
	after.absorb(before.parts()...)
	expectCountsOnly("by a later config", after, 1)
}
