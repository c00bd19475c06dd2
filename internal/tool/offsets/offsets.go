// Package offsets shows a pipeline's committed offsets, and moves them while it is paused or stopped.
package offsets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/support/backoff"
)

// Partition is one partition's committed offset, and its log's range.
type Partition struct {
	Pipeline  string `json:"pipeline"`
	Group     string `json:"group"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Committed is nil where the group has no offset.
	Committed *int64 `json:"committed"`
	// The log has the offsets from Start up to, but without, End.
	Start int64 `json:"log_start"`
	End   int64 `json:"log_end"`

	name     committer.Partition
	commit   kadm.OffsetResponse
	metadata committer.Metadata
}

// Group is a pipeline's consumer group.
type Group struct {
	*convert.Definition
	client *kgo.Client
}

// Open dials nothing. Close the group when done.
func Open(d *convert.Definition) (*Group, error) {
	client, err := cluster.NewClient(d.Kafka, kgo.RequestRetries(5))
	return &Group{d, client}, err
}

// Close ends the group's connections.
func (g *Group) Close() { g.client.Close() }

// List returns the partitions of the pipeline's topics, in order.
func (g *Group) List(ctx context.Context) (partitions []*Partition, err error) {
	topics, err := g.Topics(ctx)
	if err != nil {
		return nil, err
	}
	brokers, err := kadm.NewClient(g.client).BrokerMetadata(ctx)
	if err != nil {
		return nil, cluster.Classify(err)
	}
	commits, err := cluster.Commits(ctx, g.client, g.Config.Group)
	if err != nil {
		return nil, cluster.Classify(err)
	}
	for _, topic := range slices.Sorted(slices.Values(topics)) {
		ranges, topicID, err := cluster.Ranges(ctx, g.client, topic, cluster.ReadCommitted)
		if err != nil {
			return nil, fmt.Errorf("topic %s: %w", topic, cluster.Classify(err))
		}
		for _, number := range slices.Sorted(maps.Keys(ranges)) {
			p := &Partition{
				Pipeline: g.Name(), Group: g.Config.Group, Topic: topic, Partition: number, Start: ranges[number].Start, End: ranges[number].End,
				name: committer.Partition{Topic: topic, Number: number, TopicID: topicID, Cluster: brokers.Cluster, Count: int32(len(ranges))},
			}
			if commit, found := commits.Lookup(topic, number); found && commit.At >= 0 {
				p.Committed = &commit.At
				p.commit = commit
				p.metadata = committer.ParseMetadata(commit.Metadata, commit.At)
			}
			partitions = append(partitions, p)
		}
	}
	return partitions, nil
}

// requireEmpty refuses a group that has members, which would overwrite whatever is committed for them.
// It waits for a paused pod that is renewing the offsets, which takes seconds.
func (g *Group) requireEmpty(ctx context.Context) error {
	const patience = 15 * time.Second
	isConsumer := func(m cluster.Member) bool { return m.ClientID != cluster.RenewerID }
	for began := time.Now(); ; {
		groups, err := cluster.Members(ctx, g.client, g.Config.Group)
		members := groups[g.Config.Group]
		if len(members) == 0 {
			return cluster.Classify(err)
		}
		if slices.ContainsFunc(members, isConsumer) || time.Since(began) > patience || backoff.Sleep(ctx, time.Second/4) != nil {
			return g.errHasMembers()
		}
	}
}

func (g *Group) errHasMembers() error {
	return fmt.Errorf("the group %s has members, so nothing was changed; set paused: true on the pipeline or stop every process that runs it, and try again; one that was killed stays for its session timeout", g.Config.Group)
}

// commit is an administrator's, which a broker takes only while the group has no members.
func (g *Group) commit(ctx context.Context, offsets kadm.Offsets) error {
	answers, err := kadm.NewClient(g.client).CommitOffsets(ctx, g.Config.Group, offsets)
	err = cmp.Or(err, answers.Error())
	if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.RebalanceInProgress) {
		return g.errHasMembers()
	}
	return cluster.Classify(err)
}
