package cluster

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file lets a member of a group say which pod it is, and lists what the members have said.

// podMark comes before a member's announcement, which runs to the end of the text that carries it.
const podMark = "/pod="

func (c Config) announcement() string {
	if c.Pod == nil || c.Pod() == "" {
		return ""
	}
	return podMark + c.Pod()
}

// Balancer is the option for a member of a classic group, whose subscription then carries its announcement.
func Balancer(c Config, balancers ...kgo.GroupBalancer) kgo.Opt {
	var wrapped []kgo.GroupBalancer
	for _, balancer := range balancers {
		wrapped = append(wrapped, announcing{balancer, c.announcement()})
	}
	return kgo.Balancers(wrapped...)
}

type announcing struct {
	kgo.GroupBalancer
	announcement string
}

// JoinGroupMetadata appends to the balancer's user data. Readers of that pass over what follows the fields that they know.
func (a announcing) JoinGroupMetadata(topics []string, owned map[string][]int32, generation int32) []byte {
	encoded := a.GroupBalancer.JoinGroupMetadata(topics, owned, generation)
	var subscription kmsg.ConsumerMemberMetadata
	if subscription.ReadFrom(encoded) != nil {
		return encoded
	}
	subscription.UserData = []byte(string(subscription.UserData) + a.announcement)
	return subscription.AppendTo(nil)
}

// AnnouncingClientID is the option for a member under the protocol of KIP-848, which has no user data.
func AnnouncingClientID(c Config) kgo.Opt { return kgo.ClientID(c.clientID() + c.announcement()) }

// Member is a member of a consumer group.
type Member struct {
	ID, ClientID string
	// Host is where the broker sees it come from.
	Host string
	// Pod is what it has announced, if anything. Whoever may join the group can announce any text.
	Pod string
	// Settling says that its classic group is rebalancing, during which Kafka shows no subscription.
	Settling bool
}

// Members returns the members of some groups, of either protocol, by group.
func Members(ctx context.Context, client *kgo.Client, groups ...string) (map[string][]Member, error) {
	admin := kadm.NewClient(client)
	classic, err := admin.DescribeGroups(ctx, groups...)
	if err != nil {
		return nil, err
	}
	members := map[string][]Member{}
	var empty []string
	for name, group := range classic {
		if group.Err != nil && !errors.Is(group.Err, kerr.GroupIDNotFound) {
			return nil, group.Err
		}
		if len(group.Members) == 0 {
			empty = append(empty, name)
		}
		for _, m := range group.Members {
			member := Member{ID: m.MemberID, ClientID: m.ClientID, Host: m.ClientHost, Pod: podIn(m.ClientID), Settling: group.State != "Stable"}
			if subscription, ok := m.Join.AsConsumer(); ok {
				member.Pod = cmp.Or(member.Pod, podIn(string(subscription.UserData)))
			}
			members[name] = append(members[name], member)
		}
	}
	if len(empty) == 0 {
		return members, nil
	}
	newer, _ := admin.DescribeConsumerGroups(ctx, empty...) // a broker that refuses this has no such groups
	for name, group := range newer {
		for _, m := range group.Members {
			members[name] = append(members[name], Member{ID: m.MemberID, ClientID: m.ClientID, Host: m.ClientHost, Pod: podIn(m.ClientID)})
		}
	}
	return members, ctx.Err()
}

func podIn(text string) string {
	_, pod, _ := strings.Cut(text, podMark)
	return pod
}
