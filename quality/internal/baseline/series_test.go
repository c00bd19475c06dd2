package baseline

import (
	"math/rand/v2"
	"reflect"
	"testing"
	"time"
	"unsafe"
)

var monday = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// feed observes a value for each window of a span of time, and returns how many of them were breaks.
func feed(s *Series, from time.Time, length, width time.Duration, value func(time.Time) float64) (flagged int) {
	for at := from; at.Before(from.Add(length)); at = at.Add(width) {
		if observe(s, Point{Start: at.UnixMilli(), Width: width.Milliseconds(), Value: value(at)}) {
			flagged++
		}
	}
	return flagged
}

func TestWorkingMorningsAreLearnedAtAnyWindowLength(t *testing.T) {
	const week = 7 * 24 * time.Hour
	for _, width := range []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour} {
		for _, rise := range [][2]float64{{9, 17}, {8.5, 11}} {
			for seed := range uint64(5) {
				r := rand.New(rand.NewPCG(seed, 1))
				quiet := func(time.Time) float64 { return 100 * (1 + 0.05*r.NormFloat64()) }
				working := func(at time.Time) float64 {
					clock := float64(at.Hour()) + float64(at.Minute())/60
					if at.Weekday()%6 != 0 && clock >= rise[0] && clock < rise[1] {
						return 8 * quiet(at)
					}
					return quiet(at)
				}
				var s Series
				start := monday.Add(time.Duration(seed) * 31 * time.Hour)
				feed(&s, start, LearningTime, width, working)
				falseFlags := feed(&s, start.Add(LearningTime), 4*week-LearningTime, width, working)
				tuesday := monday.Add(5*week + 24*time.Hour)
				feed(&s, start.Add(4*week), tuesday.Sub(start)-4*week, width, working)
				missed := feed(&s, tuesday, 11*time.Hour, width, quiet)
				if falseFlags > 1 || missed == 0 {
					t.Errorf("windows of %s, rise %v, seed %d: %d false flags, and %d without the rise", width, rise, seed, falseFlags, missed)
				}
			}
		}
	}
}

func TestABreakIsFlaggedWhileItLastsAndWhenItComesBack(t *testing.T) {
	const day = 24 * time.Hour
	var s Series
	at := monday
	for _, step := range []struct {
		length  time.Duration
		value   float64
		flagged int
	}{
		{time.Hour, 0, 0}, {30 * day, 1, 30 * 1440}, {time.Hour, 0, 0},
		// The extremes now hold the value, so it has to last.
		{day, 1, 1440 - (patience - 1)}, {8 * day, 0, 0},
	} {
		flagged := feed(&s, at, step.length, time.Minute, func(time.Time) float64 { return step.value })
		if flagged != step.flagged {
			t.Errorf("%+v: %d windows were flagged", step, flagged)
		}
		at = at.Add(step.length)
	}
}

func TestASeriesIsStoredWhole(t *testing.T) {
	var s, read Series
	feed(&s, monday, 50*time.Hour, time.Minute, func(at time.Time) float64 { return float64(at.Hour()) })
	data := must(s.AppendBinary(nil))
	if err := read.UnmarshalBinary(data); err != nil || !reflect.DeepEqual(read, s) {
		t.Errorf("it was read as %+v (%v)", read, err)
	}
	if read.UnmarshalBinary(data[:len(data)-1]) == nil {
		t.Error("a series that is cut short was read")
	}
	if size := unsafe.Sizeof(seasons{}); size > SeasonBytes {
		t.Errorf("seasons take %d bytes", size)
	}
}
