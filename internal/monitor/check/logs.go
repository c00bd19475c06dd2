package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
)

const requestTimeout = 15 * time.Second

// topic is a topic that a check reads. It may feed both sides.
type topic struct {
	name       string
	id         [16]byte
	sides      []*side
	partitions []*partition
}

// logs reads a run's topics.
type logs struct {
	*run
	client      *kgo.Client
	topics      []*topic
	partitions  []*partition
	describedAt time.Time
}

func topicsOf(sides []*side) (topics []*topic) {
	for _, s := range sides {
		if at := slices.IndexFunc(topics, func(t *topic) bool { return t.name == s.Topic }); at >= 0 {
			topics[at].sides = append(topics[at].sides, s)
		} else if s.Topic != "" {
			topics = append(topics, &topic{name: s.Topic, sides: []*side{s}})
		}
	}
	return topics
}

func newLogs(r *run, client *kgo.Client) *logs {
	return &logs{run: r, client: client, topics: topicsOf(r.sides)}
}

func describeTopics(ctx context.Context, client *kgo.Client, topics []*topic) (map[string]kmsg.MetadataResponseTopic, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	for _, t := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &t.name})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, cluster.Classify(fmt.Errorf("reach the brokers: %w", err))
	}
	described := map[string]kmsg.MetadataResponseTopic{}
	for _, t := range response.Topics {
		if t.Topic != nil {
			described[*t.Topic] = t
		}
	}
	for _, t := range topics {
		err := kerr.ErrorForCode(described[t.name].ErrorCode)
		if cluster.IsMissingTopic(err) || err == nil && len(described[t.name].Partitions) == 0 {
			return nil, fault.Hold(fault.NotFound, fmt.Errorf("topic %s does not exist", t.name), "create it, or correct the check's topic")
		} else if err != nil {
			return nil, cluster.Classify(fmt.Errorf("topic %s: %w", t.name, err))
		}
	}
	return described, nil
}

// describe learns the leaders, and adds the partitions that are new.
func (l *logs) describe(ctx context.Context) error {
	described, err := describeTopics(ctx, l.client, l.topics)
	if err != nil {
		return err
	}
	for _, t := range l.topics {
		found := described[t.name]
		if len(t.partitions) > 0 && t.id != found.TopicID {
			return fmt.Errorf("topic %s was deleted and made again; %w", t.name, errStartOver)
		}
		for t.id = found.TopicID; len(t.partitions) < len(found.Partitions); {
			p := newPartition(t, int32(len(t.partitions)), time.Now())
			t.partitions = append(t.partitions, p)
			l.partitions = append(l.partitions, p)
		}
		for _, p := range found.Partitions {
			if int(p.Partition) < len(t.partitions) {
				t.partitions[p.Partition].leader = p.Leader
			}
		}
	}
	l.describedAt = time.Now()
	return nil
}

// offsetsAt returns each partition's offset at cluster.LogStart, at
// cluster.LogEnd or at a time. It is -1 if no record is that late.
func (l *logs) offsetsAt(ctx context.Context, partitions []*partition, place int64) (map[*partition]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	queries := make([]cluster.OffsetQuery, len(partitions))
	for i, p := range partitions {
		queries[i] = cluster.OffsetQuery{Topic: p.topic.name, Partition: p.number, Timestamp: place}
	}
	offsets := map[*partition]int64{}
	for i, listed := range cluster.ListOffsets(ctx, l.client, cluster.ReadCommitted, queries) {
		p := partitions[i]
		if listed.Err != nil {
			return nil, cluster.Classify(fmt.Errorf("list the offsets of %s/%d: %w", p.topic.name, p.number, listed.Err))
		}
		offsets[p] = listed.Offset
	}
	return offsets, nil
}

// beginAtStart makes a partition that has no earlier position start at its log's first offset.
func (l *logs) beginAtStart(p *partition, start, end int64) {
	p.next = start
	if start > 0 && start < end && l.window > 0 {
		p.gap = trimmed
	}
}

// skipTo gives up records that Kafka has deleted.
func (l *logs) skipTo(p *partition, start int64) {
	l.journal.log.Warn("Kafka deleted records that the check needs, so their windows are incomplete",
		zap.String("topic", p.topic.name), zap.Int32("partition", p.number), zap.Int64("from", p.next), zap.Int64("to", start))
	for _, s := range p.topic.sides {
		l.journal.counts[s.index][lost].Add(max(start-p.next, 0))
	}
	p.next = start
	p.gap = overtaken
}

// closeGap records how far in event time a loss reached. No lost record can be much later than at.
func (l *logs) closeGap(p *partition, at int64) {
	if p.gap == overtaken {
		at += l.grace
	}
	for _, s := range p.topic.sides {
		l.lostUntil[s.index] = max(l.lostUntil[s.index], at)
	}
	p.gap = noGap
}
