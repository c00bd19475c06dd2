package lag

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/monitor/lag/delta"
)

// Stream is what only a Spark stream has.
type Stream struct {
	// VersionsBehind and ProducerIdle are the worst among its Delta sources.
	VersionsBehind Figure `json:"versions_behind"`
	ProducerIdle   Figure `json:"producer_idle_seconds"`
	delta.Reading
}

// SparkStream measures all the sources of one Spark checkpoint. It is not safe for concurrent use.
type SparkStream struct {
	stream *delta.Stream
	// cluster is where its Kafka sources are, or nil if that was not said.
	cluster *cluster.Config
	// These are indexed by the source's position in the query.
	readers  map[int]*Kafka
	versions map[int]*track
}

// NewSparkStream takes the stream over, and closes it.
func NewSparkStream(stream *delta.Stream, kafka *cluster.Config) *SparkStream {
	return &SparkStream{stream: stream, cluster: kafka, readers: map[int]*Kafka{}, versions: map[int]*track{}}
}

// Close ends the connections.
func (s *SparkStream) Close() {
	_ = s.stream.Close() // nothing was written
	for _, reader := range s.readers {
		reader.Close()
	}
}

// worseStates go from the best to the worst.
var worseStates = []State{CaughtUp, CatchingUp, Behind, FallingBehind, Stalled, NotKnown, Lost}

// Read gives the worst of the sources' figures. The ones that count records are over its Kafka sources.
func (s *SparkStream) Read(ctx context.Context) Reading {
	checkpoint, err := s.stream.Read(ctx)
	r := Unread(NoOffset, "the stream has not planned its first batch")
	r.Kind = Spark
	r.Stream = &Stream{VersionsBehind: Unknown, ProducerIdle: Unknown, Reading: checkpoint}
	if len(checkpoint.Sources) > 0 || err != nil {
		r.State = CaughtUp
		r.Gaps = []Gap{}
		r.CatchUp = 0
		r.close = true
	}

	var parts []Figures
	var ofKafka []Reading
	for i := range checkpoint.Sources {
		source := &checkpoint.Sources[i]
		var part Reading
		if source.Kind == delta.Kafka {
			part = s.readKafka(ctx, i, source)
			ofKafka = append(ofKafka, part)
		} else {
			part = s.readDelta(i, source)
		}
		parts = append(parts, part.Figures)
		if part.Measured != nil {
			parts = append(parts, *part.Measured)
		}
		r.merge(part)
	}
	// Report what is wrong with the checkpoint as a whole, such as a table that none of its sources reads.
	if err != nil && !slices.ContainsFunc(checkpoint.Sources, func(source delta.Source) bool { return source.Err != nil && errors.Is(err, source.Err) }) {
		parts = append(parts, unknownFigures)
		r.merge(Failed(err))
	}
	if len(parts) > 0 {
		for i := range parts {
			parts[i].LagRecords = Unknown
		}
		r.Figures, r.Measured = worstOf(parts)
	}
	r.countRecords(ofKafka)
	r.countVersions()
	return r
}

func (r *Reading) merge(part Reading) {
	r.CatchUp = max(r.CatchUp, part.CatchUp)
	r.close = r.close && part.close
	r.State = worseStates[max(slices.Index(worseStates, r.State), slices.Index(worseStates, part.State))]
	for _, gap := range part.Gaps {
		r.addGap(gap)
	}
}

func (r *Reading) countRecords(sources []Reading) {
	if len(sources) == 0 {
		return
	}
	r.LagRecords = 0
	r.LagOffsets = 0
	r.LostRecords = 0
	r.OpenRecords = 0
	r.ProduceRate = 0
	r.ConsumeRate = 0
	for _, source := range sources {
		r.LagRecords += source.LagRecords
		r.LagOffsets += source.LagOffsets
		r.LostRecords += source.LostRecords
		r.OpenRecords += source.OpenRecords
		r.ProduceRate += source.ProduceRate
		r.ConsumeRate += source.ConsumeRate
		r.Partitions = append(r.Partitions, source.Partitions...)
		if r.Measured != nil {
			r.Measured.LagRecords = (r.Measured.LagRecords.Or(0) + source.Best().LagRecords).Or(r.Measured.LagRecords)
		}
	}
	// Two sources can read one topic, as in a self-join. The one that is further behind stands for both.
	order := func(a, b Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	}
	slices.SortFunc(r.Partitions, func(a, b Partition) int { return cmp.Or(order(a, b), cmp.Compare(a.Position, b.Position)) })
	r.Partitions = slices.CompactFunc(r.Partitions, func(a, b Partition) bool { return order(a, b) == 0 })
}

func (r *Reading) countVersions() {
	var behind, idle []Figure
	for _, source := range r.Sources {
		if source.Kind == delta.Delta {
			behind = append(behind, FigureOf(source.VersionsBehind))
			idle = append(idle, FigureOf(source.ProducerIdleSeconds))
		}
	}
	if len(behind) > 0 {
		r.VersionsBehind = slices.Max(behind)
		r.ProducerIdle = slices.Max(idle)
	}
}

// readKafka measures a source from the checkpoint's offsets, since Spark commits none to a group, and fills the source in.
func (s *SparkStream) readKafka(ctx context.Context, i int, source *delta.Source) (r Reading) {
	switch {
	case source.Offsets == nil:
		return Unread(NoOffset, "the stream has not committed its first batch")
	case s.cluster == nil:
		return Unread(NoBrokers, "the stream reads Kafka, and a checkpoint does not hold the brokers; give the watch a kafka block")
	case s.readers[i] == nil:
		reader, err := NewKafka(*s.cluster)
		if err != nil {
			return Failed(err)
		}
		s.readers[i] = reader
	}
	r = s.readers[i].Offsets(ctx, source.Offsets)
	if r.State == CaughtUp {
		source.State = delta.CaughtUp
	} else if r.State != NotKnown {
		source.State = delta.Behind
	}
	source.LagSeconds = r.LagSeconds.finite()
	source.HeadroomSeconds = r.Headroom.finite()
	source.LimitedBy = string(r.Limit)
	return r
}

func (s *SparkStream) readDelta(i int, source *delta.Source) Reading {
	notes := strings.Join(source.Notes, "; ")
	switch {
	case source.Err != nil:
		r := Failed(source.Err)
		if source.State == delta.LogGone {
			r.State = Lost
			r.Headroom = 0
		}
		return r
	case source.State == delta.NotStarted:
		return Unread(NoOffset, cmp.Or(notes, "the stream has not committed its first batch"))
	case source.Kind != delta.Delta:
		return Unread(NotMeasured, notes)
	}

	r := Reading{Figures: Figures{Unknown, FigureOf(source.LagSeconds), FigureOf(source.HeadroomSeconds), Limit(source.LimitedBy)}}
	pace := unknownRates
	if source.NextVersion != nil && source.HeadVersion != nil {
		if s.versions[i] == nil {
			s.versions[i] = newTrack([16]byte{})
		}
		pace = s.versions[i].add(sample{at: time.Now(), position: *source.NextVersion, stable: *source.HeadVersion + 1, high: *source.HeadVersion + 1})
	}
	reason := NotMeasured
	backlog := FigureOf(source.VersionsBehind)
	r.State = r.project(backlog, pace.produced, pace.withAge(backlog, r.LagSeconds), unseen)
	if source.State == delta.InitialSnapshot {
		reason = Reason(source.State)
		r.State = Behind
		r.close = false
		r.CatchUp = Unknown
		r.Gaps = []Gap{{Figure: CatchUpFigure, Reason: reason, Detail: notes}}
		// The snapshot's data is older than the later commits, so their times give only a lower bound on its age.
		r.Measured = new(r.Figures)
		r.Figures = unknownFigures
	}
	if !r.LagSeconds.Known() {
		r.addGap(Gap{Figure: SecondsFigure, Reason: reason, Detail: notes})
	}
	if !r.Headroom.Known() {
		r.addGap(Gap{Figure: HeadroomFigure, Reason: reason, Detail: notes})
	}
	return r
}
