package offsets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sink/load"
	"github.com/weir/weir/internal/sink/table"
)

// Target says where to move a group. Set one of its fields.
type Target struct {
	// Time moves each partition to its first record from then on, or else to its end.
	Time time.Time
	// Offsets moves only those partitions.
	Offsets []config.Offset
	// FromTable goes on from the first offset that any output lacks, and passes over what is stored beyond it.
	FromTable bool
}

// Move is what setting does to one partition.
type Move struct {
	*Partition
	To int64 `json:"to"`
	// Skips counts the offsets that will never be read, and Repeats those that will be delivered a second time.
	// Both are nil where the group has no offset to compare with, unless the tables tell.
	Skips   *int64   `json:"skips"`
	Repeats *int64   `json:"repeats"`
	Notes   []string `json:"notes,omitempty"`

	// stored is the memo of what the outputs have beyond To, or nil if the tables were not asked.
	stored *string
	// clock and schema are the memo's, where the last commit cannot give them.
	clock  int64
	schema uint64
}

// Set moves the group, which must have no members. With dryRun it only says what that would do.
func (g *Group) Set(ctx context.Context, c *config.Config, tables *table.Client, target Target, dryRun bool) ([]*Move, error) {
	if target.FromTable {
		if err := g.requireRows(); err != nil {
			return nil, err
		}
	}
	if !dryRun {
		if err := g.requireEmpty(ctx); err != nil {
			return nil, err
		}
	}
	partitions, err := g.List(ctx)
	if err != nil {
		return nil, err
	}
	moves, err := g.movesTo(ctx, partitions, target)
	if err != nil {
		return nil, err
	}
	for _, m := range moves {
		if err := g.keepIntent(ctx, c, tables, m, dryRun); err != nil {
			return nil, fmt.Errorf("%s/%d: %w", m.Topic, m.Partition.Partition, err)
		}
	}
	if target.FromTable {
		if err := g.followTables(ctx, c, tables, moves); err != nil {
			return nil, err
		}
	}
	if !dryRun {
		if err := g.recoverMemos(ctx, tables, moves); err != nil {
			return nil, err
		}
	}
	offsets := kadm.Offsets{}
	for _, m := range moves {
		m.count()
		offsets.Add(kadm.Offset{Topic: m.Topic, Partition: m.name.Number, At: m.To, LeaderEpoch: -1, Metadata: m.name.Metadata(m.memo()).String()})
	}
	if dryRun || len(moves) == 0 {
		return moves, nil
	}
	return moves, g.commit(ctx, offsets)
}

// movesTo leaves To at the log's start where only the tables can tell.
func (g *Group) movesTo(ctx context.Context, partitions []*Partition, target Target) (moves []*Move, err error) {
	for _, wanted := range target.Offsets {
		isWanted := func(p *Partition) bool { return p.Topic == wanted.Topic && p.Partition == wanted.Partition }
		at := slices.IndexFunc(partitions, isWanted)
		switch {
		case at < 0:
			err = fmt.Errorf("pipeline %s reads no partition %s/%d; `weir offsets` lists its partitions", g.Name(), wanted.Topic, wanted.Partition)
		case wanted.Offset < partitions[at].Start || wanted.Offset > partitions[at].End:
			err = fmt.Errorf("%s/%d can be set from %d to %d, and not to %d", wanted.Topic, wanted.Partition, partitions[at].Start, partitions[at].End, wanted.Offset)
		case slices.ContainsFunc(moves, func(m *Move) bool { return isWanted(m.Partition) }):
			err = fmt.Errorf("%s/%d is named twice", wanted.Topic, wanted.Partition)
		}
		if err != nil {
			return nil, fault.Misuse{Err: err}
		}
		moves = append(moves, &Move{Partition: partitions[at], To: wanted.Offset})
	}
	if len(target.Offsets) > 0 {
		return moves, nil
	}
	var queries []cluster.OffsetQuery
	for _, p := range partitions {
		moves = append(moves, &Move{Partition: p, To: p.Start})
		queries = append(queries, cluster.OffsetQuery{Topic: p.Topic, Partition: p.Partition, Timestamp: max(target.Time.UnixMilli(), 0)})
	}
	if target.FromTable {
		return moves, nil
	}
	for i, answer := range cluster.ListOffsets(ctx, g.client, cluster.ReadCommitted, queries) {
		if answer.Err != nil {
			return nil, cluster.Classify(answer.Err)
		}
		moves[i].To = answer.Offset
		if answer.Offset < 0 {
			moves[i].To = moves[i].End
		}
	}
	return moves, nil
}

// keepIntent does what the next owner would with an exactly-once intent: it publishes the rows, and takes
// the intent's end for the group's offset. Overwriting the intent instead would leave those rows half visible.
func (g *Group) keepIntent(ctx context.Context, c *config.Config, tables *table.Client, m *Move, dryRun bool) error {
	intent := m.metadata.Intent
	switch {
	case m.metadata.Newer:
		m.Notes = append(m.Notes, "a later version of weir made the commit, and rows that it had yet to publish stay invisible")
		return nil
	case intent == nil:
		return nil
	case tables == nil:
		return errors.New("the commit names rows that exactly-once has yet to publish, and the config has no table; use the config that wrote them")
	case dryRun:
		m.Notes = append(m.Notes, fmt.Sprintf("the rows of offsets %d to %d would first be published, and may count as lacking until then", intent.From, intent.Next.Offset-1))
		m.Committed = &intent.Next.Offset
		return nil
	}
	// Committing the intent again proves that no member has taken it over.
	same := kadm.Offsets{}
	same.Add(m.commit.Offset)
	if err := g.commit(ctx, same); err != nil {
		return err
	}
	m.Committed = &intent.Next.Offset
	publisher := load.New(tables, load.Options{Project: c.BigQuery.Project, Remedy: "run this command again"})
	for _, stream := range intent.Streams {
		err := publisher.Settle(ctx, stream)
		if errors.Is(err, committer.ErrStreamLost) || errors.Is(err, load.ErrChainGone) {
			m.Committed = &intent.From
			m.Notes = append(m.Notes, fmt.Sprintf("a stream is lost, so table %s may lack offsets %d to %d", load.TableOf(stream.Stream), intent.From, intent.Next.Offset-1))
		} else if err != nil {
			return fmt.Errorf("publish the rows that the commit names: %w", err)
		}
	}
	return nil
}

// isOfThisLog reports that the group's offset counts this log's records.
func (p *Partition) isOfThisLog() bool {
	return p.Committed != nil && p.metadata.Origin(p.name.Cluster, p.name.TopicID) != committer.EarlierTopic
}

// count fills in what a move skips and repeats, unless the tables have told.
func (m *Move) count() {
	if m.Skips == nil && m.isOfThisLog() {
		from := min(max(*m.Committed, m.Start), m.End)
		m.Skips = new(max(m.To-from, 0))
		m.Repeats = new(max(from-m.To, 0))
	}
}
