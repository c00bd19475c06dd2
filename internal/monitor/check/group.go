package check

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/client/cluster"
)

// soleOwner gives every partition to one member, and leaves them there while others come and go.
type soleOwner struct{ kgo.GroupBalancer }

func (soleOwner) ProtocolName() string { return "weir-sole-owner" }

func (o soleOwner) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	b, err := kgo.NewConsumerBalancer(o, members)
	if err != nil {
		return nil, nil, err
	}
	topics := b.MemberTopics()
	return b, topics, nil
}

func (soleOwner) Balance(b *kgo.ConsumerBalancer, topics map[string]int32) kgo.IntoSyncAssignment {
	// If no member owns the check yet, the first one gets it. Member ids are random, so checks spread over the pods.
	owner, wishes := b.MemberAt(0)
	claim := int32(-2)
	b.EachMember(func(member *kmsg.JoinGroupResponseMember, meta *kmsg.ConsumerMemberMetadata) {
		if len(meta.OwnedPartitions) > 0 && meta.Generation > claim {
			owner = member
			wishes = meta
			claim = meta.Generation
		}
	})
	plan := b.NewPlan()
	for _, topic := range wishes.Topics {
		for partition := range topics[topic] {
			plan.AddPartition(owner, topic, partition)
		}
	}
	plan.AdjustCooperative(b)
	return plan
}

// membership is a place in a check's group. Whoever has the source's first partition owns the check.
type membership struct {
	client  *kgo.Client
	topic   string
	journal *journal
	changed chan struct{}

	mu sync.Mutex
	// term is one period during which this process owns the check.
	term    context.Context
	endTerm context.CancelFunc
}

func (c *Check) join(ctx context.Context) (m *membership, err error) {
	m = &membership{topic: c.sides[source].Topic, journal: c.journal, changed: make(chan struct{}, 1)}
	var names []string
	for _, t := range topicsOf(c.sides) {
		names = append(names, t.name)
	}
	session := cmp.Or(c.config.SessionTimeout, 45*time.Second)
	m.client, err = cluster.NewClient(c.config.Cluster,
		kgo.ConsumerGroup(c.config.Group), cluster.Balancer(c.config.Cluster, soleOwner{kgo.CooperativeStickyBalancer()}),
		kgo.SessionTimeout(session), kgo.HeartbeatInterval(min(session/3, 3*time.Second)), kgo.DisableAutoCommit(), kgo.WithHooks(m),
		kgo.ConsumeTopics(names...), kgo.AdjustFetchOffsetsFn(fetchNothing),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, gained map[string][]int32) { m.gain(ctx, gained) }),
		kgo.OnPartitionsRevoked(m.lose), kgo.OnPartitionsLost(m.lose),
	)
	return m, err
}

// fetchNothing stops the client from fetching records, since it is only there to be a member of the group.
func fetchNothing(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	return map[string]map[int32]kgo.Offset{}, nil
}

func (m *membership) gain(ctx context.Context, gained map[string][]int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.Contains(gained[m.topic], 0) && m.term == nil {
		m.term, m.endTerm = context.WithCancel(ctx)
	}
	if m.term == nil {
		m.journal.trouble(nil)
		m.journal.enter(standby)
	}
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func (m *membership) lose(_ context.Context, _ *kgo.Client, gone map[string][]int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.Contains(gone[m.topic], 0) && m.term != nil {
		m.endTerm()
		m.term = nil
		m.journal.enter(starting)
	}
}

// OnGroupManageError is the client's hook.
func (m *membership) OnGroupManageError(err error) { m.journal.trouble(cluster.Classify(err)) }

// await returns this process's term as the owner, or nil once ctx has ended.
func (m *membership) await(ctx context.Context) context.Context {
	for ctx.Err() == nil {
		m.mu.Lock()
		term := m.term
		m.mu.Unlock()
		if term != nil {
			return term
		}
		select {
		case <-m.changed:
		case <-ctx.Done():
		}
	}
	return nil
}

// leave leaves the group, so that another process takes the check over at
// once. It does not wait long for a cluster that is down.
func (m *membership) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
	defer cancel()
	_ = m.client.LeaveGroupContext(ctx) // the session's timeout has the same effect
	m.client.Close()
}
