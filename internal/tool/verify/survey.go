package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/client/cluster"
)

const surveyTimeout = 30 * time.Second

// partition is the offsets to compare in one partition: from low up to, and without, high.
type partition struct {
	topic   string
	topicID [16]byte
	number  int32
	leader  int32

	low, high, logStart, pending int64
	notes                        []string

	question question
	results  []*Result
}

// question says how exactly the query asks for a partition's rows.
type question struct {
	// exact is the offsets whose rows are told apart by their timestamps, or nil.
	exact *Range
	// everywhere leaves none of the table's partitions out.
	everywhere bool
}

// firstKept is the first of the offsets that Kafka has not deleted.
func (p *partition) firstKept() int64 { return min(max(p.low, p.logStart), p.high) }

// marks holds the group's committed offsets, and the offsets of each log that bound a comparison.
type marks struct {
	cluster                                 string
	wholeLog                                bool
	committed                               kadm.OffsetResponses
	start, stable, end, from, to, startTime kadm.ListedOffsets
}

// survey returns the partitions, in order, and the topics that do not exist.
func (a *audit) survey(ctx context.Context) (partitions []*partition, absent []string, err error) {
	if len(a.topics) == 0 {
		return nil, nil, nil // to Kafka, no topic means all
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	admin := kadm.NewClient(a.client)
	metadata, err := admin.Metadata(ctx, a.topics...)
	topics := metadata.Topics
	if err != nil {
		return nil, nil, cluster.Classify(err)
	}
	for _, topic := range topics.Sorted() {
		if cluster.IsMissingTopic(topic.Err) {
			absent = append(absent, topic.Topic)
			delete(topics, topic.Topic)
		}
	}
	if err := topics.Error(); err != nil || len(topics) == 0 {
		return nil, absent, cluster.Classify(err)
	}
	m, err := a.readMarks(ctx, admin, topics.Names())
	if err != nil {
		return nil, nil, cluster.Classify(err)
	}
	m.cluster = metadata.Cluster
	m.wholeLog = a.options.WholeLog
	for _, topic := range topics {
		for number, details := range topic.Partitions {
			p := &partition{topic: topic.Topic, topicID: topic.ID, number: number, leader: details.Leader}
			p.bound(m)
			partitions = append(partitions, p)
		}
	}
	slices.SortFunc(partitions, func(a, b *partition) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.number, b.number))
	})
	return partitions, absent, nil
}

// readMarks asks for the group's offsets first, so that none can be past its log's end.
func (a *audit) readMarks(ctx context.Context, admin *kadm.Client, topics []string) (m marks, err error) {
	m.committed, err = cluster.Commits(ctx, a.client, a.Config.Group)
	list := func(ask func(context.Context, ...string) (kadm.ListedOffsets, error)) (listed kadm.ListedOffsets) {
		if err == nil {
			listed, err = ask(ctx, topics...)
			err = cmp.Or(err, listed.Error())
		}
		return listed
	}
	listAt := func(at time.Time) kadm.ListedOffsets {
		if at.IsZero() {
			return nil
		}
		return list(func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
			// Kafka reads a negative time as a place in the log, such as its start.
			return admin.ListOffsetsAfterMilli(ctx, max(at.UnixMilli(), 0), topics...)
		})
	}
	m.start = list(admin.ListStartOffsets)
	m.stable = list(admin.ListCommittedOffsets)
	m.end = list(admin.ListEndOffsets)
	m.from = listAt(a.options.From)
	m.to = listAt(a.options.To)
	if !a.options.BeforeStartTime {
		m.startTime = listAt(a.Config.Start.Time)
	}
	return m, err
}

func (p *partition) bound(m marks) {
	at := func(listed kadm.ListedOffsets, otherwise int64) int64 {
		if found, ok := listed.Lookup(p.topic, p.number); ok {
			return found.Offset
		}
		return otherwise
	}
	p.logStart = at(m.start, 0)
	end := at(m.end, 0)
	// If the start time maps to the log's first record, the pipeline may really have started among the deleted records.
	if started := at(m.startTime, 0); started > p.logStart {
		p.low = started
	}
	if from := at(m.from, 0); from > p.low {
		p.low = from
		if from <= p.logStart {
			p.note("Kafka has deleted the offsets below %d, and some may be in the time range; verify without --from to include them", from)
		}
	}
	last := max(min(at(m.to, end), end), p.low)
	p.high = max(min(p.committed(m, end), at(m.stable, 0), last), p.low)
	p.pending = max(last-max(p.high, p.logStart), 0)
}

// committed returns the offset below which weir has dealt with every record of this log.
func (p *partition) committed(m marks, end int64) int64 {
	commit, found := m.committed.Lookup(p.topic, p.number)
	metadata := committer.ParseMetadata(commit.Metadata, commit.At)
	origin := metadata.Origin(m.cluster, p.topicID)
	switch {
	case m.wholeLog:
		return end
	case !found || commit.At < 0:
		if end > p.logStart {
			p.note("the group has no offset here, so every record is pending")
		}
	case metadata.Newer:
		p.note("a later version of weir made the group's commit, so every record is pending; verify with that version")
	case origin == committer.EarlierTopic || origin == committer.UnknownOrigin:
		p.note("the group's offset is for an earlier topic of this name, so every record is pending")
	case commit.At > end:
		p.note("the group's offset, %d, is past the end of the log, so every record is pending", commit.At)
	default:
		return commit.At
	}
	return 0
}

func (p *partition) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}
