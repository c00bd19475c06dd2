package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// RenewerID is the client id and the group protocol of RenewOffsets. No consumer speaks that protocol,
// so Kafka never lets the two into a classic group together.
const RenewerID = "weir-paused"

// RenewOffsets makes Kafka count the retention of an empty group's offsets from now. It leaves any other group alone.
//
// A classic group's offsets expire by when its last member left, and any other's by their last commit. So it
// joins the group, commits each offset again just as it is, and leaves. Kafka takes no administrator's commit while
// the group has a member, and none of this member's after it has left, so it cannot undo what somebody else commits.
func RenewOffsets(ctx context.Context, c Config, group string, sessionTimeout time.Duration) error {
	client, err := NewClient(With(c, kgo.ClientID(RenewerID)), kgo.RequestRetries(3))
	if err != nil {
		return err
	}
	defer client.Close()
	commits, err := Commits(ctx, client, group)
	if err != nil || len(commits) == 0 {
		return err
	}
	members, err := Members(ctx, client, group)
	if err != nil || len(members[group]) > 0 {
		return err
	}
	v := &visit{client: client, group: group}
	defer v.leave(ctx)
	leads, err := v.join(ctx, commits.Partitions().Topics(), sessionTimeout)
	if err == nil && leads {
		err = v.commitAgain(ctx)
	}
	if errors.Is(err, kerr.InconsistentGroupProtocol) || errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration) {
		return nil // somebody else has joined, which renews the offsets too
	}
	return err
}

// visit is a short membership of a group, in which no partition is assigned.
type visit struct {
	client     *kgo.Client
	group      string
	member     string
	generation int32
}

// join reports whether this member leads the group. A group of KIP-848 with members lets it in, but never as the leader.
// It subscribes to the topics, since a group with members loses the old offsets of any other.
func (v *visit) join(ctx context.Context, topics []string, sessionTimeout time.Duration) (leads bool, err error) {
	subscription := kmsg.NewConsumerMemberMetadata()
	subscription.Topics = topics
	request := kmsg.NewPtrJoinGroupRequest()
	request.Group = v.group
	request.SessionTimeoutMillis = int32(sessionTimeout.Milliseconds())
	request.RebalanceTimeoutMillis = request.SessionTimeoutMillis
	request.ProtocolType = "consumer"
	request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: RenewerID, Metadata: subscription.AppendTo(nil)}}
	joined, err := request.RequestWith(ctx, v.client)
	if err == nil && joined.ErrorCode == kerr.MemberIDRequired.Code {
		v.member = joined.MemberID
		request.MemberID = joined.MemberID
		joined, err = request.RequestWith(ctx, v.client)
	}
	if err != nil {
		return false, err
	}
	if err := kerr.ErrorForCode(joined.ErrorCode); err != nil {
		return false, err
	}
	v.member = joined.MemberID
	v.generation = joined.Generation

	sync := kmsg.NewPtrSyncGroupRequest()
	sync.Group = v.group
	sync.MemberID = v.member
	sync.Generation = v.generation
	sync.ProtocolType = &request.ProtocolType
	sync.Protocol = new(RenewerID)
	for _, m := range joined.Members {
		nothing := kmsg.NewConsumerMemberAssignment()
		sync.GroupAssignment = append(sync.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: nothing.AppendTo(nil)})
	}
	synced, err := sync.RequestWith(ctx, v.client)
	if err != nil {
		return false, err
	}
	return joined.LeaderID == v.member, kerr.ErrorForCode(synced.ErrorCode)
}

// commitAgain reads the offsets only now, when nobody else can change them.
func (v *visit) commitAgain(ctx context.Context) error {
	commits, err := Commits(ctx, v.client, v.group)
	delete(commits, "") // a topic that has just been deleted has only an id
	if err != nil || len(commits) == 0 {
		return err
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = v.group
	request.MemberID = v.member
	request.Generation = v.generation
	for name, partitions := range commits {
		topic := kmsg.OffsetCommitRequestTopic{Topic: name}
		for number, commit := range partitions {
			topic.TopicID = commit.TopicID
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{
				Partition: number, Offset: commit.At, Timestamp: -1, LeaderEpoch: commit.LeaderEpoch, Metadata: &commit.Metadata,
			})
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := request.RequestWith(ctx, v.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if isGone := partition.ErrorCode == kerr.UnknownTopicOrPartition.Code || partition.ErrorCode == kerr.UnknownTopicID.Code; !isGone {
				err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
			}
		}
	}
	return err
}

func (v *visit) leave(ctx context.Context) {
	if v.member == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 4*time.Second)
	defer cancel()
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group = v.group
	request.MemberID = v.member
	request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: v.member}}
	_, _ = request.RequestWith(ctx, v.client) // failing that, the session timeout ends the visit
}
