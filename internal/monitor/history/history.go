// Package history keeps a pipeline's rate, lag and headroom over the last hours, in bounded memory. It reads no clock.
package history

import (
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/monitor/lag"
)

// Every is how often to Add.
const Every = 2 * time.Second

// Five minutes are kept as sampled, and six hours by the minute.
const fineSamples, finePerCoarse, coarseSamples = 150, 30, 360

// Unknown is a lag of which nothing is known.
var Unknown = lag.Figures{LagRecords: lag.Unknown, LagSeconds: lag.Unknown, Headroom: lag.Unknown}

// Totals count since the process began.
type Totals struct{ Consumed, Written, DeadLetters int64 }

// Sample is a pipeline in this process, over the seconds before Time.
type Sample struct {
	Time        time.Time  `json:"time"`
	Consumed    lag.Figure `json:"consumed_per_second"`
	Written     lag.Figure `json:"written_per_second"`
	DeadLetters lag.Figure `json:"dead_letters_per_second"`
	lag.Figures
}

// History is ready at its zero value.
type History struct {
	mu           sync.Mutex
	fine, coarse []Sample
	taken        int
	last         Totals
}

// Add takes a sample. The first has no rates.
func (h *History) Add(now time.Time, totals Totals, figures lag.Figures) {
	h.mu.Lock()
	defer h.mu.Unlock()
	seconds := lag.Unknown
	if len(h.fine) > 0 {
		seconds = lag.Figure(now.Sub(h.fine[len(h.fine)-1].Time).Seconds())
	}
	rate := func(total, before int64) lag.Figure { return lag.Figure(total-before) / seconds }
	sample := Sample{now, rate(totals.Consumed, h.last.Consumed), rate(totals.Written, h.last.Written), rate(totals.DeadLetters, h.last.DeadLetters), figures}
	h.fine = appendLast(h.fine, sample, fineSamples)
	h.last = totals
	h.taken++
	if h.taken%finePerCoarse == 0 {
		h.coarse = appendLast(h.coarse, condense(h.fine[len(h.fine)-finePerCoarse:]), coarseSamples)
	}
}

// Minutes returns the last five, oldest first.
func (h *History) Minutes() []Sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	return append([]Sample{}, h.fine...)
}

// Hours returns the last six by the minute, with the minute that has begun.
func (h *History) Hours() []Sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	samples := append([]Sample{}, h.coarse...)
	if begun := h.taken % finePerCoarse; begun > 0 {
		samples = append(samples, condense(h.fine[len(h.fine)-begun:]))
	}
	return samples
}

func appendLast(samples []Sample, s Sample, few int) []Sample {
	return append(slices.Delete(samples, 0, max(len(samples)+1-few, 0)), s)
}

// condense takes the mean of the rates and the worst of the rest, among those that are known.
func condense(samples []Sample) Sample {
	all := Sample{Time: samples[len(samples)-1].Time, Figures: Unknown}
	var rated lag.Figure
	for _, s := range samples {
		if s.Consumed.Known() {
			all.Consumed += s.Consumed
			all.Written += s.Written
			all.DeadLetters += s.DeadLetters
			rated++
		}
		all.LagRecords = max(all.LagRecords.Or(s.LagRecords), s.LagRecords.Or(all.LagRecords))
		all.LagSeconds = max(all.LagSeconds.Or(s.LagSeconds), s.LagSeconds.Or(all.LagSeconds))
		if !all.Headroom.Known() || s.Headroom < all.Headroom {
			all.Headroom = s.Headroom
			all.Limit = s.Limit
		}
	}
	all.Consumed = all.Consumed / rated
	all.Written = all.Written / rated
	all.DeadLetters = all.DeadLetters / rated
	return all
}
