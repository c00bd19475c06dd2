package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/backoff"
)

// This file has what static membership adds. A process that joins with an instance id takes over
// the partitions of the member that had that id, with no rebalance. It gets a new member id, so
// Kafka refuses the former owner's commits just as it does after an eviction.

// staticBalancer is the cooperative sticky balancer under another name. Under the usual one, a leader that
// returns works out a plan anew, and forces a rebalance whenever that differs from the group's, as it mostly does.
type staticBalancer struct{ kgo.GroupBalancer }

func (staticBalancer) ProtocolName() string { return "cooperative-sticky-static" }

// balancers lists a classic group's protocols, by preference. Static members keep the usual one, so that they can join others.
func (c *Consumer) balancers() []kgo.GroupBalancer {
	usual := kgo.CooperativeStickyBalancer()
	if c.config.InstanceID == "" {
		return []kgo.GroupBalancer{usual}
	}
	return []kgo.GroupBalancer{staticBalancer{usual}, usual}
}

// Resign makes a static member leave its group when Run ends, so that its partitions do not wait for its return.
func (c *Consumer) Resign() { c.resigns.Store(true) }

// awaitInstance returns once the consumer may join under its instance id, or ctx has ended.
func (c *Consumer) awaitInstance(ctx context.Context, wasFenced bool) {
	if c.config.InstanceID == "" || c.config.ServerSideGroup {
		return
	}
	defer c.report(wholly("group"), nil)
	for tries := 1; ; tries++ {
		err := c.claimInstance(ctx, wasFenced)
		if err == nil || ctx.Err() != nil {
			return
		}
		c.report(wholly("group"), cluster.Classify(err))
		if backoff.Sleep(ctx, min(backoff.Delay(tries), 3*time.Second)) != nil {
			return
		}
	}
}

func (c *Consumer) claimInstance(ctx context.Context, wasFenced bool) error {
	client, err := cluster.NewClient(c.config.Cluster, kgo.RequestRetries(2))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	admin := kadm.NewClient(client)
	groups, err := admin.DescribeGroups(ctx, c.config.Group)
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok && len(shards.Errs) > 0 {
		err = shards.Errs[0].Err
	}
	group := groups[c.config.Group]
	if err = cmp.Or(err, group.Err); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("describe the group: %w", err)
	}
	at := slices.IndexFunc(group.Members, func(m kadm.DescribedGroupMember) bool {
		return m.InstanceID != nil && *m.InstanceID == c.config.InstanceID
	})
	if at < 0 {
		return nil
	}
	former := group.Members[at]
	// Joining would fence the other process in turn, and the two would never stop.
	if wasFenced {
		return fault.Hold(fault.RequestRefused, fmt.Errorf("a process at %s has taken over the instance id %q", former.ClientHost, c.config.InstanceID),
			"give each process its own kafka.instance_id, or stop one of the two")
	}
	// Kafka hands over the former member's partitions whatever the new one subscribes to, so a topic or partition
	// that was added meanwhile would go unread. Removing that member brings a rebalance.
	subscribed, known := former.Join.AsConsumer()
	if !known || group.State != "Stable" {
		return nil
	}
	topics, err := admin.ListTopics(ctx)
	if err != nil {
		return fmt.Errorf("list the topics: %w", err)
	}
	wanted := slices.DeleteFunc(topics.Names(), func(name string) bool { return !c.subscription.Has(name) })
	had := slices.DeleteFunc(subscribed.Topics, func(name string) bool { return !topics.Has(name) })
	slices.Sort(had)
	assigned := group.AssignedPartitions()
	hasGrown := func(name string) bool { return len(assigned[name]) < len(topics[name].Partitions) }
	if slices.Equal(had, wanted) && !slices.ContainsFunc(wanted, hasGrown) {
		return nil
	}
	return c.removeInstance(ctx, client)
}

func (c *Consumer) removeInstance(ctx context.Context, client *kgo.Client) error {
	left, err := kadm.NewClient(client).LeaveGroup(ctx, kadm.LeaveGroup(c.config.Group).InstanceIDs(c.config.InstanceID))
	if err = cmp.Or(err, left.Error()); err != nil && !errors.Is(err, kerr.UnknownMemberID) {
		return fmt.Errorf("remove the instance %q from the group: %w", c.config.InstanceID, err)
	}
	return nil
}
