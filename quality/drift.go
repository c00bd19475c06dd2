package quality

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/quality/internal/baseline"
)

// measure is something that can drift. Its numbers are a stored format.
type measure uint8

const (
	volume measure = iota
	nullRate
	emptyRate
	mean
)

var measureNames = [...]string{"volume", "null_rate", "empty_rate", "mean"}

// A measure drifts only if it is off by more than sampling could explain, and by enough to matter.
const (
	// Chance moves a count or a rate by minDeviations about once in a billion times.
	minDeviations = 6.4
	// A rate is judged from minPlaces places. A mean is judged from minValues values, and must move by minErrors standard errors.
	minPlaces, minValues, minErrors = 5, 10, 8
	minVolumeChange                 = 0.2
	minRateChange                   = 0.01
)

// Drift is a measure's value in a window, and the range that was expected of it, from Low to High.
type Drift struct {
	// Measure is volume, null_rate, empty_rate or mean. Volume has no Column.
	Measure string  `json:"measure"`
	Column  string  `json:"column,omitempty"`
	Value   float64 `json:"value"`
	Low     float64 `json:"low"`
	High    float64 `json:"high"`
	// Since is when the break began. It is zero for a value that is not flagged.
	Since time.Time `json:"since,omitzero"`
	// Tentative says that a break in a volume or a mean may be part of a weekly pattern that has not been learned.
	Tentative bool `json:"tentative,omitempty"`
}

func sortDrift(drift []Drift) {
	slices.SortFunc(drift, func(a, b Drift) int {
		return cmp.Or(cmp.Compare(a.Column, b.Column), cmp.Compare(a.Measure, b.Measure))
	})
}

// subject is a measure of one column, or of the topic.
type subject struct {
	measure measure
	column  string
}

// tellsValues reports whether the measure says more of a field than whether it is set.
func (s subject) tellsValues() bool { return s.measure == emptyRate || s.measure == mean }

func (s subject) describe(value float64, r baseline.Range) Drift {
	if s.measure != mean {
		r.Low = max(r.Low, 0)
	}
	if s.measure == nullRate || s.measure == emptyRate {
		r.High = min(r.High, 1)
	}
	return Drift{Measure: measureNames[s.measure], Column: s.column, Value: value, Low: r.Low, High: r.High}
}

// sample is a subject's value in one window.
type sample struct {
	subject
	value float64
	// noise is the standard error of a mean. For a rate it is that of the rate's angle, which does not depend on the rate.
	noise float64
}

func volumeSample(records int64) sample { return sample{value: float64(records)} }

func rateSample(of subject, hits, places int64) sample {
	return sample{of, float64(hits) / float64(places), 0.5 / math.Sqrt(float64(places))}
}

// widen adds to a range the values that chance could explain, or that are too near to matter.
func (s *sample) widen(r baseline.Range) baseline.Range {
	square := func(x float64) float64 { return x * x }
	switch s.measure {
	case volume:
		const reach = minDeviations * 0.5 // the root of a count has a deviation of a half
		low := square(max(math.Sqrt(max(r.Low, 0))-reach, 0))
		high := square(math.Sqrt(max(r.High, 0)) + reach)
		return baseline.Range{Low: min(low, r.Low*(1-minVolumeChange)), High: max(high, r.High*(1+minVolumeChange))}
	case mean:
		const rounding = 1e-14
		reach := max(minErrors*s.noise, math.Abs(r.High)*rounding)
		return baseline.Range{Low: r.Low - reach, High: r.High + reach}
	default:
		shift := func(rate, by float64) float64 {
			angle := math.Asin(math.Sqrt(min(max(rate, 0), 1))) + by
			return square(math.Sin(min(max(angle, 0), math.Pi/2)))
		}
		reach := minDeviations * s.noise
		return baseline.Range{Low: min(shift(r.Low, -reach), r.Low-minRateChange), High: max(shift(r.High, reach), r.High+minRateChange)}
	}
}

// samples calls take with each measure of the table's columns that has enough values to go by.
func (t *table) samples(take func(sample)) {
	for i := range t.columns {
		c := &t.columns[i]
		places := t.places(&c.label)
		if places < minPlaces {
			continue
		}
		take(rateSample(subject{nullRate, c.path}, max(places-c.count, 0), places))
		if c.hidden {
			continue
		}
		take(rateSample(subject{emptyRate, c.path}, min(c.empties, places), places))
		// The window's own variance keeps one huge value, as a heavy tail brings, from passing for a shift.
		if m := c.moments; m.count >= minValues && !isTime(c.kind) && isFinite(m.mean()) && isFinite(m.variance()) {
			take(sample{subject{mean, c.path}, m.mean(), math.Sqrt(m.variance() / float64(m.count))})
		}
	}
}
