package consumer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/committer"
)

// offsetStore sends each commit once, straight to the coordinator. The client's own commit calls are unsafe
// here: they retry silently, and they wait out a rebalance and then commit under the new generation.
type offsetStore struct {
	client *kgo.Client
	group  string
	// instance is set for a static member.
	instance string
	// coordinator is nil until it is found, and again after any failure.
	coordinator *kgo.Broker
}

var errNoAnswer = fmt.Errorf("%w: the answer leaves the partition out", committer.ErrUnanswered)

func (o *offsetStore) Commit(ctx context.Context, commits []committer.Commit) []error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := o.prepare(ctx, commits)
	if err != nil {
		return slices.Repeat([]error{err}, len(commits))
	}
	response, err := request.RequestWith(ctx, o.coordinator)
	if err != nil {
		if dial, failed := errors.AsType[*net.OpError](err); !failed || dial.Op != "dial" {
			err = fmt.Errorf("%w: %w", committer.ErrUnanswered, err)
		}
		o.coordinator = nil
		return slices.Repeat([]error{err}, len(commits))
	}
	// From version 10 an answer names topics by id alone.
	results := map[committer.Partition]error{}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			results[committer.Partition{Topic: topic.Topic, TopicID: topic.TopicID, Number: partition.Partition}] = kerr.ErrorForCode(partition.ErrorCode)
		}
	}
	errs := make([]error, len(commits))
	for i, commit := range commits {
		var answered bool
		if errs[i], answered = results[committer.Partition{Topic: commit.Topic, Number: commit.Number}]; !answered {
			if errs[i], answered = results[committer.Partition{TopicID: commit.TopicID, Number: commit.Number}]; !answered {
				errs[i] = errNoAnswer
			}
		}
		if errors.Is(errs[i], kerr.UnknownMemberID) || errors.Is(errs[i], kerr.FencedInstanceID) || errors.Is(errs[i], kerr.FencedMemberEpoch) {
			errs[i] = fmt.Errorf("%w: %w", committer.ErrFenced, errs[i])
		}
		if errs[i] != nil {
			o.coordinator = nil
		}
	}
	return errs
}

func (o *offsetStore) prepare(ctx context.Context, commits []committer.Commit) (*kmsg.OffsetCommitRequest, error) {
	if o.coordinator == nil {
		find := kmsg.NewPtrFindCoordinatorRequest()
		find.CoordinatorKey = o.group
		found, err := find.RequestWith(ctx, o.client)
		if err == nil {
			err = kerr.ErrorForCode(found.ErrorCode)
		}
		if err != nil {
			return nil, err
		}
		o.coordinator = o.client.Broker(int(found.NodeID))
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = o.group
	if o.instance != "" {
		request.InstanceID = &o.instance
	}
	// Without a member and a generation, the broker would take this for an administrator's commit, which it never fences.
	request.MemberID, request.Generation = o.client.GroupMetadata()
	if request.MemberID == "" || request.Generation < 0 {
		return nil, kerr.RebalanceInProgress
	}
	positions := map[string]int{}
	for _, commit := range commits {
		// An evicted client can rejoin under a new id and keep its partitions, with no callback.
		if commit.Member != request.MemberID {
			return nil, committer.ErrFenced
		}
		if _, listed := positions[commit.Topic]; !listed {
			positions[commit.Topic] = len(request.Topics)
			request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: commit.Topic, TopicID: commit.TopicID})
		}
		partition := kmsg.NewOffsetCommitRequestTopicPartition()
		partition.Partition = commit.Number
		partition.Offset = commit.Offset
		partition.LeaderEpoch = commit.LeaderEpoch
		partition.Metadata = &commit.Metadata
		topic := &request.Topics[positions[commit.Topic]]
		topic.Partitions = append(topic.Partitions, partition)
	}
	return request, nil
}
