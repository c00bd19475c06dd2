package lag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
)

// log is what one reading learns of a partition.
type log struct {
	key
	*track
	// position is the consumer's next offset, or -1 if it has none. told is that record's time, if the consumer gave one.
	position  int64
	told      time.Time
	leader    int32
	retention retention

	// err makes every figure unknown. Each of the other errors makes only one unknown.
	err, sizeErr, oldestErr error
	listedAt                time.Time
	// localStart differs from start where older segments are in tiered storage.
	start, localStart, stable, high int64
	// size is the bytes on the leader's disk.
	size Figure
	// first is the time of the log's first record, if it has one.
	first time.Time
}

// end returns the offset up to which the consumer can read. An open transaction holds it
// back, unless the consumer is already past that transaction's start.
func (l *log) end() int64 {
	if l.position > l.stable {
		return l.high
	}
	return l.stable
}

// placed reports that the consumer has a position, in a log that was found.
func (l *log) placed() bool { return l.err == nil && l.position >= 0 && l.position <= l.high }

// describe finds the logs and their leaders. It never has a topic created.
func (k *Kafka) describe(ctx context.Context, topics []string, positions map[key]Position, wholeTopics bool) ([]*log, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := request.RequestWith(ctx, k.client)
	if err != nil {
		return nil, cluster.Classify(fmt.Errorf("reach the brokers: %w", err))
	}

	var logs []*log
	found := map[key]bool{}
	topicErrs := map[string]error{}
	add := func(at key, topicID [16]byte, leader int32, err error) {
		l := &log{key: at, track: k.tracks[at], position: -1, leader: leader, size: Unknown}
		if position, given := positions[at]; given {
			l.position = max(position.Offset, -1)
			l.told = position.Time
		} else if !wholeTopics {
			return
		}
		if l.track == nil || (err == nil && l.topicID != topicID) {
			l.track = newTrack(topicID)
		}
		l.fail(err)
		logs = append(logs, l)
		found[at] = true
	}
	for _, topic := range response.Topics {
		if topic.Topic == nil {
			continue
		}
		topicErrs[*topic.Topic] = kerr.ErrorForCode(topic.ErrorCode)
		for _, partition := range topic.Partitions {
			var err error
			if partition.Leader < 0 {
				err = kerr.LeaderNotAvailable
			}
			add(key{*topic.Topic, partition.Partition}, topic.TopicID, partition.Leader, err)
		}
	}
	missing := func(at key) {
		if !found[at] {
			add(at, [16]byte{}, -1, cmp.Or[error](topicErrs[at.topic], kerr.UnknownTopicOrPartition))
		}
	}
	for at := range positions {
		missing(at)
	}
	for _, topic := range topics {
		missing(key{topic, 0})
	}
	return logs, nil
}

func (l *log) fail(err error) {
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		l.err = fault.Hold(fault.NotFound, fmt.Errorf("%s does not exist", l.key), "check the topic's name and cluster")
	case err != nil:
		l.err = classify(fmt.Errorf("list the offsets of %s: %w", l.key, err), "Describe on the topic")
	}
}

func (k key) String() string { return fmt.Sprintf("%s/%d", k.topic, k.number) }

// classify classes an error from Kafka. For a denial it names the permission that
// this request needs, which is less than a consumer needs.
func classify(err error, permission string) error {
	if errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.GroupAuthorizationFailed) || errors.Is(err, kerr.ClusterAuthorizationFailed) {
		return fault.Hold(fault.PermissionDenied, fmt.Errorf("kafka: %w", err), "grant weir's user "+permission)
	}
	return cluster.Classify(err)
}
