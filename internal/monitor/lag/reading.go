// Package lag measures how far consumers are behind, and how long they have until
// what they have not read is deleted. It only reads: it joins no group and commits nothing.
package lag

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/internal/fault"
)

// Kind says what sort of consumer was measured.
type Kind string

// The kinds.
const (
	Pipeline Kind = "pipeline"
	Group    Kind = "group"
	Spark    Kind = "spark"
)

// State sums a reading up.
type State string

// The states. A consumer that is behind is only Behind until there is evidence of a trend.
const (
	CaughtUp      State = "caught-up"
	Behind        State = "behind"
	CatchingUp    State = "catching-up"
	FallingBehind State = "falling-behind"
	Stalled       State = "stalled"
	Lost          State = "lost"
	NotKnown      State = "unknown"
)

// Limit names what will delete unread records first. For a Delta table it is a property's name.
type Limit string

// The limits.
const (
	NoLimit    Limit = "none"
	ByTime     Limit = "time"
	BySize     Limit = "size"
	ByLogStart Limit = "log-start"
)

// Reason says why a figure is unknown. An error's fault.ID is one too.
type Reason string

// The reasons that are no error's id.
const (
	NoGroup     Reason = "no-group"
	NoOffset    Reason = "no-offset"
	OffsetAhead Reason = "offset-ahead"
	NoTimestamp Reason = "no-timestamp"
	Deleted     Reason = "deleted"
	NoRateYet   Reason = "no-rate-yet"
	NoTrend     Reason = "no-trend"
	NotReadYet  Reason = "not-read-yet"
	Stale       Reason = "stale"
	NoBrokers   Reason = "no-brokers"
	NotMeasured Reason = "not-measured"
)

// The figures that a Gap can be about.
const (
	EveryFigure    = "all"
	SecondsFigure  = "lag_seconds"
	HeadroomFigure = "headroom_seconds"
	CatchUpFigure  = "catch_up_seconds"
)

// Gap says why a figure is unknown.
type Gap struct {
	Figure string `json:"figure"`
	Reason Reason `json:"reason"`
	// Detail has the cause and the remedy. Where partitions share a gap, it is the first one's.
	Detail     string `json:"detail"`
	Partitions int    `json:"partitions,omitempty"`
}

func gapOf(figure string, err error) Gap {
	return Gap{Figure: figure, Reason: Reason(fault.Of(err).ID), Detail: err.Error()}
}

// Figures are the measurements of a partition, or of all that a consumer reads.
type Figures struct {
	LagRecords Figure `json:"lag_records"`
	// LagSeconds is the age of the oldest record that is not read.
	LagSeconds Figure `json:"lag_seconds"`
	// Headroom is how soon an unread record can be deleted, if the consumer gets no further.
	Headroom Figure `json:"headroom_seconds"`
	Limit    Limit  `json:"headroom_limit,omitempty"`
}

var unknownFigures = Figures{LagRecords: Unknown, LagSeconds: Unknown, Headroom: Unknown}

// Reading is one consumer at one moment.
type Reading struct {
	Name  string    `json:"name"`
	Kind  Kind      `json:"kind"`
	Time  time.Time `json:"time"`
	State State     `json:"state"`
	Group string    `json:"group,omitempty"`
	// Members is nil where there is no group, or it was not asked.
	Members *int `json:"members,omitempty"`

	// A figure is unknown if any partition's is. Measured then sums up the partitions that are known.
	Figures
	Measured *Figures `json:"measured,omitempty"`
	CatchUp  Figure   `json:"catch_up_seconds"`
	// LagOffsets is what Kafka's own tools call lag: the high watermark less the position.
	LagOffsets  Figure `json:"lag_offsets"`
	LostRecords Figure `json:"lost_records"`
	// OpenRecords are the offsets that an open transaction keeps from the consumer.
	OpenRecords Figure `json:"open_records"`
	ProduceRate Figure `json:"produced_per_second"`
	ConsumeRate Figure `json:"consumed_per_second"`

	Gaps       []Gap       `json:"unknown"`
	Partitions []Partition `json:"partitions,omitempty"`
	Worst      *Partition  `json:"worst_partition,omitempty"`
	*Stream

	// close says that the unread records have waited no longer than closeBehind.
	close bool
}

// Partition is a consumer's place in one log.
type Partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Position  Figure `json:"position"`
	Start     Figure `json:"start"`
	End       Figure `json:"end"`
	Figures
	// HeadroomAtMost is the upper bound on the headroom: Kafka deletes the record only when the rest of its segment is due too.
	HeadroomAtMost Figure `json:"headroom_at_most_seconds"`
	// Estimated says that the oldest unread record was not seen, but placed by its neighbours' times.
	Estimated   bool   `json:"estimated,omitempty"`
	LagOffsets  Figure `json:"lag_offsets"`
	LostRecords Figure `json:"lost_records"`
	OpenRecords Figure `json:"open_records"`
	Gaps        []Gap  `json:"unknown,omitempty"`

	produceRate, consumeRate Figure
	trend                    trend
	// keptFor is the topic's time retention, and exposed says that there were unread records to delete.
	keptFor, besidesTime Figure
	exposed              bool
}

// Unread returns a reading in which nothing is known.
func Unread(reason Reason, detail string) Reading {
	return Reading{
		Time: time.Now().UTC(), State: NotKnown, Figures: unknownFigures, CatchUp: Unknown,
		LagOffsets: Unknown, LostRecords: Unknown, OpenRecords: Unknown, ProduceRate: Unknown, ConsumeRate: Unknown,
		Gaps: []Gap{{Figure: EveryFigure, Reason: reason, Detail: detail}},
	}
}

// Failed returns a reading in which nothing is known because of an error.
func Failed(err error) Reading { return Unread(Reason(fault.Of(err).ID), err.Error()) }

// Within reports whether the consumer is known to be no more than limit behind, and to have lost nothing.
func (r Reading) Within(limit time.Duration) bool {
	return r.LagSeconds <= Figure(limit.Seconds()) && r.State != Lost && r.State != NotKnown
}

// Failed reports that nothing could be measured, or that an error kept a part from it.
func (r Reading) Failed() bool {
	return slices.ContainsFunc(r.Gaps, func(g Gap) bool {
		return g.Figure == EveryFigure && (g.Reason != NoOffset || !r.Best().LagSeconds.Known())
	})
}

// WantsRates reports whether a second reading would fill in a figure.
func (r Reading) WantsRates() bool {
	return slices.ContainsFunc(r.Gaps, func(g Gap) bool { return g.Reason == NoRateYet })
}

// Summary returns the reading with only its worst partition, which keeps it to a short line.
func (r Reading) Summary() Reading {
	if len(r.Partitions) > 0 {
		r.Worst = new(slices.MinFunc(r.Partitions, ComparePartitions))
	}
	r.Partitions = nil
	if r.Stream != nil {
		r.Stream = new(*r.Stream)
		r.Sources = slices.Clone(r.Sources)
		for i := range r.Sources {
			r.Sources[i].Offsets = nil
			r.Sources[i].Planned = nil
		}
	}
	return r
}

// PartitionFinder returns a function that finds one of the reading's partitions, or gives nil.
func (r Reading) PartitionFinder() func(topic string, number int32) *Partition {
	byKey := make(map[key]*Partition, len(r.Partitions))
	for i, p := range r.Partitions {
		byKey[key{p.Topic, p.Partition}] = &r.Partitions[i]
	}
	return func(topic string, number int32) *Partition { return byKey[key{topic, number}] }
}

// ComparePartitions orders the worse first. Those that are behind come before the rest.
func ComparePartitions(a, b Partition) int {
	return cmp.Or(cmp.Compare(min(b.LagRecords.Or(1), 1), min(a.LagRecords.Or(1), 1)), CompareFigures(a.Figures, b.Figures))
}

// Best returns the figures, with those of the partitions that were measured in place of the unknown.
func (r Reading) Best() Figures {
	if r.Measured != nil {
		return *r.Measured
	}
	return r.Figures
}

// SortWorstFirst puts loss first, then the unknown, then those behind by their time left and their age.
func SortWorstFirst(readings []Reading) {
	rank := map[State]int{Lost: -2, NotKnown: -1, CaughtUp: 1}
	slices.SortStableFunc(readings, func(a, b Reading) int {
		return cmp.Or(cmp.Compare(rank[a.State], rank[b.State]), CompareFigures(a.Best(), b.Best()), cmp.Compare(a.Name, b.Name))
	})
}

// CompareFigures orders the worse first.
func CompareFigures(a, b Figures) int {
	return cmp.Or(
		cmp.Compare(a.Headroom.Or(Never), b.Headroom.Or(Never)),
		cmp.Compare(b.LagSeconds.Or(Never), a.LagSeconds.Or(Never)),
		cmp.Compare(b.LagRecords.Or(Never), a.LagRecords.Or(Never)))
}
