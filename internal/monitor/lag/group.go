package lag

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/internal/support/backoff"
)

// Topics picks the topics in which a group is measured. The zero value takes
// those in which it has an offset, and those that its members subscribe to.
type Topics struct {
	Names []string
	// Matching picks among all of the cluster's topics instead.
	Matching func(topic string) bool
}

// membership is what a group's coordinator says of it.
type membership struct {
	exists     bool
	members    int
	subscribed []string
	offsets    kadm.OffsetResponses
}

// Group measures a consumer group from its committed offsets.
func (k *Kafka) Group(ctx context.Context, group string, topics Topics) (r Reading) {
	defer func() {
		r.Kind = Group
		r.Group = group
	}()
	m, err := k.awaitCoordinator(ctx, group)
	if err != nil {
		return Failed(classify(fmt.Errorf("read the group %q: %w", group, err), "Describe on the group"))
	}
	if !m.exists {
		return Unread(NoGroup, fmt.Sprintf("there is no group %q: it has never run, or its offsets have expired; check its name and cluster", group))
	}
	defer func() { r.Members = &m.members }()
	names, err := k.pick(ctx, topics, m)
	if err != nil {
		return Failed(classify(fmt.Errorf("list the topics: %w", err), "Describe on the topics"))
	}
	if len(names) == 0 {
		return Unread(NoOffset, fmt.Sprintf("the group %q has no offset in a topic that weir may describe, and subscribes to none", group))
	}
	offsets := map[string]map[int32]int64{}
	for _, name := range names {
		offsets[name] = map[int32]int64{}
		for number, committed := range m.offsets[name] {
			offsets[name][number] = committed.At
		}
	}
	if m.members == 0 {
		return k.offsets(ctx, offsets, deserted)
	}
	return k.offsets(ctx, offsets, present)
}

func (k *Kafka) pick(ctx context.Context, topics Topics, m membership) ([]string, error) {
	switch {
	case topics.Matching != nil:
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		all, err := kadm.NewClient(k.client).ListTopics(ctx)
		return slices.DeleteFunc(all.Names(), func(name string) bool { return !topics.Matching(name) }), err
	case len(topics.Names) > 0:
		return topics.Names, nil
	}
	return append(m.offsets.Partitions().Topics(), m.subscribed...), nil
}

// awaitCoordinator waits out a coordinator's move, and a new cluster's making of its offsets topic.
func (k *Kafka) awaitCoordinator(ctx context.Context, group string) (membership, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	for {
		m, err := k.describeGroup(ctx, group)
		moving := errors.Is(err, kerr.CoordinatorNotAvailable) || errors.Is(err, kerr.CoordinatorLoadInProgress) || errors.Is(err, kerr.NotCoordinator)
		if !moving || backoff.Sleep(ctx, time.Second/2) != nil {
			return m, err
		}
	}
}

func (k *Kafka) describeGroup(ctx context.Context, group string) (m membership, err error) {
	admin := kadm.NewClient(k.client)
	if m.offsets, err = admin.FetchOffsets(ctx, group); errors.Is(err, kerr.GroupIDNotFound) {
		m.offsets = nil
		err = nil
	}
	delete(m.offsets, "") // a topic that has just been deleted has only an id
	if err = errors.Join(err, m.offsets.Error()); err != nil {
		return m, err
	}
	classic, err := admin.DescribeGroups(ctx, group)
	if err != nil {
		return m, firstOf(err)
	}
	switch described := classic[group]; {
	case described.Err != nil && !errors.Is(described.Err, kerr.GroupIDNotFound):
		return m, described.Err
	case len(described.Members) > 0:
		m.exists = true
		m.members = len(described.Members)
		m.subscribed = described.JoinTopics()
		return m, nil
	default:
		m.exists = described.Err == nil && described.State != "Dead"
	}
	// DescribeGroups does not show the members of a group that uses the newer protocol, so ask
	// again in that protocol. A broker that refuses this has no such groups.
	newer, err := admin.DescribeConsumerGroups(ctx, group)
	if described, listed := newer[group]; err == nil && listed && described.Err == nil && described.State != "Dead" {
		assigned := described.AssignedPartitions()
		delete(assigned, "") // some brokers give only the topic's id
		m.exists = true
		m.members = len(described.Members)
		m.subscribed = append(described.SubscribedTopics(), assigned.Topics()...)
	}
	m.exists = m.exists || len(m.offsets) > 0
	return m, ctx.Err()
}

// firstOf takes an error out of the wrapper that hides its code.
func firstOf(err error) error {
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok && len(shards.Errs) > 0 {
		return shards.Errs[0].Err
	}
	return err
}
