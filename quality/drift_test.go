package quality_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/quality"
)

var steadyWindows = flag.Int("steady", 150, "how many windows of each kind of steady traffic to judge")

func TestSteadyTrafficRaisesNoAlarm(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	var serial, mood float64
	sources := []func() float64{
		r.NormFloat64, r.Float64, r.ExpFloat64,
		func() float64 { return math.Exp(2 * r.NormFloat64()) },
		func() float64 { return math.Pow(1-r.Float64(), -1/1.1) }, // with no variance at all
		func() float64 { return float64(r.IntN(100) / 99) },
		func() float64 { return 1e12 + r.Float64() },
		func() float64 { return 0.1 },
		func() float64 { return serial },
		func() float64 { return mood + r.NormFloat64() }, // each window has a mean of its own
	}
	nullRates := []float64{0, 0.001, 0.05, 0.5, 0.98}
	record := &model.Type{Kind: model.Record}
	for i := range len(sources) * len(nullRates) {
		record.Fields = append(record.Fields, &model.Field{Name: fmt.Sprint("c", i), Type: model.Scalar(model.Float)})
	}
	values := &tape.Tape{Cells: make([]tape.Cell, len(record.Fields))}

	judged := 0
	alarms := 0
	for _, rate := range []float64{3, 40, 400} {
		p := newPod(t, quality.Config{Memory: 1 << 20})
		plan := p.Plan("events", record, nil)
		for range *steadyWindows {
			start := p.now
			p.now = start.Add(time.Minute)
			mood = r.NormFloat64()
			for at, pace := 0.0, rate*(1+0.1*r.NormFloat64()); ; serial++ {
				at += r.ExpFloat64() / pace
				if at >= 1 {
					break
				}
				for i := range values.Cells {
					values.Cells[i] = (tape.Cell{})
					if r.Float64() >= nullRates[i/len(sources)] {
						values.Cells[i] = tape.Cell{Kind: model.Float, Word: math.Float64bits(sources[i%len(sources)]())}
					} else if r.IntN(2) == 0 {
						values.Cells[i].Kind = model.String
					}
				}
				p.tally.Add(plan, values, 0, &raw.Record{Offset: int64(serial), Timestamp: start.UnixMilli() + int64(at*60_000)}, nil)
			}
			p.tally.Flush()
			p.Tick()
			p.published = nil
			if drift := p.Health()[0].Drift; drift != nil {
				judged++
				if len(drift) > 0 {
					alarms++
					t.Logf("at %v records a window: %+v", rate, drift)
				}
			}
		}
	}
	t.Logf("%d of %d windows of %d columns were flagged", alarms, judged, len(record.Fields))
	if judged < 3*(*steadyWindows-20) || alarms > judged/500 {
		t.Fail()
	}
}

func TestChangesAreFlaggedByMeasureAndColumn(t *testing.T) {
	steady := func(r *rand.Rand) string { return fmt.Sprintf(`{"total":%.2f}`, 50+10*r.NormFloat64()) }
	sometimes := func(value string) func(*rand.Rand) string {
		return func(r *rand.Rand) string { return []string{value, steady(r)}[min(r.IntN(5), 1)] }
	}
	shifted := func(r *rand.Rand) string { return fmt.Sprintf(`{"total":%.2f}`, 65+10*r.NormFloat64()) }
	for name, c := range map[string]struct {
		records int
		value   func(*rand.Rand) string
		hidden  []string
		want    string
	}{
		"nothing":          {200, steady, nil, `[]`},
		"a drop":           {60, steady, nil, `["volume "]`},
		"silence":          {0, steady, nil, `["volume "]`},
		"a flood":          {500, steady, nil, `["volume "]`},
		"nulls":            {200, sometimes(`{}`), nil, `["null_rate total"]`},
		"empty strings":    {200, sometimes(`{"total":""}`), nil, `["empty_rate total"]`},
		"a shift":          {200, shifted, nil, `["mean total"]`},
		"a hidden shift":   {200, shifted, []string{"total"}, `[]`},
		"hidden and nulls": {200, sometimes(`{}`), []string{"total"}, `["null_rate total"]`},
	} {
		r := rand.New(rand.NewPCG(11, 12))
		p := newPod(t, quality.Config{})
		p.hidden = c.hidden
		for window := range 15 {
			values := make([]string, 190+r.IntN(20))
			value := steady
			if window >= 12 {
				values = make([]string, c.records)
				value = c.value
			}
			for i := range values {
				values[i] = value(r)
			}
			p.readAt(p.now, values...)
			p.now = p.now.Add(time.Minute)
			if drift := p.Health()[0].Drift; window <= 12 && len(drift) > 0 {
				t.Errorf("%s: too early: %+v", name, drift)
			}
		}
		got := []string{}
		for _, d := range p.Health()[0].Drift {
			got = append(got, d.Measure+" "+d.Column)
		}
		if asJSON(t, got) != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
		if windows := p.windows(); c.records > 0 && (windows[0].Drift != nil || len(windows[1].Drift) != len(got) || len(windows[3].Drift) != 0 || windows[3].Drift == nil) {
			t.Errorf("%s: the windows have %+v, %+v and %+v", name, windows[0].Drift, windows[1].Drift, windows[3].Drift)
		}
	}
}
