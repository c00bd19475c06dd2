package offsets

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/table"
)

// This file makes the memo that goes with a moved offset.

const fetchTimeout = 30 * time.Second

// memo carries over what the last commit knew of the partition.
func (m *Move) memo() committer.Memo {
	memo := m.metadata.Memo
	switch {
	case !m.isOfThisLog():
		memo = memo.InAnotherLog()
	case m.To < *m.Committed:
		memo = memo.MovedBack(*m.Committed)
		memo.Stored = "" // since the records are to be repeated
	case m.metadata.Origin(m.name.Cluster, m.name.TopicID) != committer.SameTopic:
		memo = memo.InAnotherLog()
	}
	memo.Clock = max(memo.Clock, m.clock)
	memo.Schema = cmp.Or(m.schema, memo.Schema)
	if m.stored != nil {
		memo.Stored = *m.stored
	}
	return memo
}

// recoverMemos finds what the last commit cannot say of the records before each new offset.
func (g *Group) recoverMemos(ctx context.Context, tables *table.Client, moves []*Move) (err error) {
	converter := convert.New(g.Source, g.Outputs, tables, convert.Options{})
	defer converter.Close()
	for _, m := range moves {
		if m.Committed != nil && m.To >= *m.Committed {
			continue
		}
		if m.schema, err = converter.FirstSchema(ctx, m.Topic); err != nil {
			return err
		}
	}
	return g.recoverClocks(ctx, converter, moves)
}

// recoverClocks reads the records before each new offset, where the clock that ranked them was lost with
// the commit. Without it, a later change with an earlier timestamp would lose to their rows.
func (g *Group) recoverClocks(ctx context.Context, converter *convert.Converter, moves []*Move) (err error) {
	byTopic := map[string]map[int32]*Move{}
	for _, m := range moves {
		if memo := m.metadata.Memo; !g.Config.Upserts() || memo.Clock+memo.Floor.Clock > 0 {
			continue
		}
		if byTopic[m.Topic] == nil {
			byTopic[m.Topic] = map[int32]*Move{}
		}
		byTopic[m.Topic][m.name.Number] = m
	}
	for topic, own := range byTopic {
		for _, m := range own {
			if m.clock, err = converter.FirstClock(ctx, topic, m.name.TopicID); err != nil {
				return err
			}
		}
		if err := g.readClocks(ctx, topic, own); err != nil {
			return fmt.Errorf("read topic %s, for the latest timestamp before each offset: %w", topic, cluster.Classify(err))
		}
	}
	return nil
}

func (g *Group) readClocks(ctx context.Context, topic string, moves map[int32]*Move) error {
	client, err := cluster.NewClient(g.Kafka, kgo.RequestRetries(3), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	ranges := map[int32]cluster.Range{}
	for number, m := range moves {
		ranges[number] = cluster.Range{Start: m.Start, End: m.To}
	}
	now := time.Now()
	for message, err := range cluster.ReadRanges(ctx, client, topic, ranges, func() time.Duration { return fetchTimeout }) {
		if err != nil {
			return err
		}
		if !message.Attrs.IsControl() {
			m := moves[message.Partition]
			m.clock = max(m.clock, convert.Stamp(new(cluster.RawRecord(message)), now))
		}
	}
	return nil
}
