package quality

import (
	"math"
	"slices"
)

// The measures that can drift.
const (
	volume    = "volume"
	nullRate  = "null_rate"
	emptyRate = "empty_rate"
	mean      = "mean"
)

// A window drifts when a measure is outside the range of the windows before it, by more
// than sampling could explain, and by enough to matter.
const (
	maxHistory, minHistory = 30, 10
	// minSurprise is a log-likelihood ratio. Chance gives that much about once in a billion.
	minSurprise = 20
	// A mean is judged from minValues values, and must move by minErrors standard errors.
	minValues, minErrors = 10, 8
	minVolumeChange      = 0.2
	minRateChange        = 0.01
)

// Drift is a measure of a window that has left its recent range, from Low to High.
type Drift struct {
	// Measure is volume, null_rate, empty_rate or mean. Volume has no Column.
	Measure string  `json:"measure"`
	Column  string  `json:"column,omitempty"`
	Value   float64 `json:"value"`
	Low     float64 `json:"low"`
	High    float64 `json:"high"`
}

// judge returns a window's drift from its history, or nil if that is too short. gaps counts the empty windows in it.
func judge(now *table, history []*table, gaps int) []Drift {
	if len(history) < minHistory {
		return nil
	}
	j := judgement{drift: []Drift{}}
	j.volume(now, history, gaps)
	// A column that the window's schemas lack counts as null throughout.
	columns := &table{}
	for _, t := range append([]*table{now}, history...) {
		if t.records > 0 && now.records > 0 {
			columns.merge(t)
		}
	}
	for i := range columns.columns {
		l := &columns.columns[i].label
		current := observe(now, l, i)
		past := j.past[:0]
		for _, t := range history {
			past = append(past, observe(t, l, i))
		}
		j.past = past
		j.rate(nullRate, l.path, current, func(o observation) int64 { return o.nulls })
		if l.hidden {
			continue
		}
		j.rate(emptyRate, l.path, current, func(o observation) int64 { return o.empties })
		if !isTime(l.kind) {
			j.mean(l.path, current.moments)
		}
	}
	return j.drift
}

type observation struct {
	places, nulls, empties int64
	moments                moments
}

func observe(t *table, l *label, likely int) observation {
	places := t.places(l)
	if c := t.find(l.path, likely); c != nil {
		return observation{places, max(places-c.count, 0), min(c.empties, places), c.moments}
	}
	return observation{places: places, nulls: places}
}

type judgement struct {
	drift []Drift
	// past and values are working memory.
	past   []observation
	values []float64
}

// flag records drift if a value is farther from the median of j.values than both slack and their spread allow. The
// spread ignores the highest and lowest fifths, so that a fault stays flagged for a while and does not mask the next.
func (j *judgement) flag(measure, column string, value float64, slack func(middle float64) float64) {
	n := len(j.values)
	if n < minHistory {
		return
	}
	slices.Sort(j.values)
	const deviationsBetweenFifths = 1.68
	middle := j.values[n/2]
	deviation := (j.values[n-1-n/5] - j.values[n/5]) / deviationsBetweenFifths
	// Few windows say little about the spread, so they get a wider range.
	reach := max((6+60/float64(n))*deviation, slack(middle))
	low := middle - reach
	high := middle + reach
	if (value < low || value > high) && isFinite(low) && isFinite(high) && isFinite(value) {
		if measure != mean {
			low = max(low, 0)
		}
		if measure == nullRate || measure == emptyRate {
			high = min(high, 1)
		}
		j.drift = append(j.drift, Drift{measure, column, value, low, high})
	}
}

func (j *judgement) volume(now *table, history []*table, gaps int) {
	j.values = make([]float64, gaps, maxHistory)
	before := 0.0
	records := float64(now.records)
	for _, t := range history {
		j.values = append(j.values, float64(t.records))
		before += float64(t.records)
	}
	each := (before + records) / float64(len(j.values)+1)
	if surprise(records, each)+surprise(before, each*float64(len(j.values))) > minSurprise {
		j.flag(volume, "", records, func(middle float64) float64 { return middle * minVolumeChange })
	}
}

func (j *judgement) rate(measure, column string, now observation, of func(observation) int64) {
	j.values = j.values[:0]
	var pastHits, pastPlaces float64
	for _, o := range j.past {
		if o.places > 0 {
			j.values = append(j.values, float64(of(o))/float64(o.places))
			pastHits += float64(of(o))
			pastPlaces += float64(o.places)
		}
	}
	hits := float64(of(now))
	places := float64(now.places)
	pooled := (hits + pastHits) / (places + pastPlaces)
	if surprise(hits, places*pooled)+surprise(places-hits, places*(1-pooled))+
		surprise(pastHits, pastPlaces*pooled)+surprise(pastPlaces-pastHits, pastPlaces*(1-pooled)) > minSurprise {
		j.flag(measure, column, hits/places, func(float64) float64 { return minRateChange })
	}
}

func (j *judgement) mean(column string, now moments) {
	if now.count < minValues {
		return
	}
	j.values = j.values[:0]
	var variances, counts float64
	for _, o := range j.past {
		if o.moments.count >= minValues {
			j.values = append(j.values, o.moments.mean())
			variances += o.moments.variance()
			counts += float64(o.moments.count)
		}
	}
	// The window's own variance keeps one huge value, as a heavy tail brings, from passing for a shift.
	variance := max(now.variance(), variances/float64(len(j.values)))
	j.flag(mean, column, now.mean(), func(middle float64) float64 {
		const rounding = 1e-14
		return max(minErrors*math.Sqrt(variance*(1/float64(now.count)+1/counts)), math.Abs(middle)*rounding)
	})
}

// surprise is one term of a G-test, halved.
func surprise(observed, expected float64) float64 {
	if observed <= 0 {
		return 0
	}
	return observed * math.Log(observed/expected)
}
