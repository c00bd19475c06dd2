package lag

import (
	"slices"
	"time"
)

// sum makes a reading of partitions.
func sum(partitions []Partition, at time.Time, consumer presence) Reading {
	r := Reading{Time: at.UTC(), Partitions: partitions, Gaps: []Gap{}}
	var figures []Figures
	var total trend
	lost := false
	for _, p := range partitions {
		figures = append(figures, p.Figures)
		r.LagOffsets += p.LagOffsets
		r.LostRecords += p.LostRecords
		r.OpenRecords += p.OpenRecords
		r.ProduceRate += p.produceRate
		r.ConsumeRate += p.consumeRate
		total.add(p.trend)
		lost = lost || p.LostRecords > 0
		for _, gap := range p.Gaps {
			gap.Partitions = 1
			r.addGap(gap)
		}
	}
	r.Figures, r.Measured = worstOf(figures)
	// The time to catch up comes from the totals, since a consumer often works off its partitions one after another.
	r.State = r.project(r.LagRecords, r.ProduceRate, total, consumer)
	if lost {
		r.State = Lost
	}
	return r
}

func (r *Reading) addGap(gap Gap) {
	at := slices.IndexFunc(r.Gaps, func(other Gap) bool { return other.Figure == gap.Figure && other.Reason == gap.Reason })
	if at < 0 {
		r.Gaps = append(r.Gaps, gap)
	} else {
		r.Gaps[at].Partitions += gap.Partitions
	}
}

// worstOf adds up the partitions' records, and takes the worst of their times. If that leaves a
// figure unknown, measured has the figures of the partitions that are known.
func worstOf(parts []Figures) (all Figures, measured *Figures) {
	all = Figures{Headroom: Never}
	known := unknownFigures
	for _, part := range parts {
		all.LagRecords += part.LagRecords
		all.LagSeconds = max(all.LagSeconds, part.LagSeconds)
		all.Headroom = min(all.Headroom, part.Headroom)
		known.LagRecords = (known.LagRecords.Or(0) + part.LagRecords).Or(known.LagRecords)
		known.LagSeconds = max(known.LagSeconds.Or(0), part.LagSeconds).Or(known.LagSeconds)
		if part.Headroom.Known() && (!known.Headroom.Known() || part.Headroom < known.Headroom) {
			known.Headroom = part.Headroom
			known.Limit = part.Limit
		}
	}
	if all.Headroom.Known() || known.Headroom == 0 { // nothing unknown can be worse than none
		all.Headroom = known.Headroom
		all.Limit = known.Limit
	}
	if all.LagRecords.Known() != known.LagRecords.Known() || all.LagSeconds.Known() != known.LagSeconds.Known() || all.Headroom.Known() != known.Headroom.Known() {
		return all, &known
	}
	return all, nil
}
