package lag

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
)

// retention says when a topic deletes records. A limit that is off is Never. If err is set, every limit is unknown.
type retention struct {
	seconds, bytes               Figure
	segmentSeconds, segmentBytes Figure
	tiered                       bool
	err                          error
}

var retentionKeys = []string{"cleanup.policy", "retention.ms", "retention.bytes", "segment.ms", "segment.bytes", "remote.storage.enable"}

// readRetentions reads the settings in force, whether the topic's or the broker's. During an outage it keeps the last ones.
func (k *Kafka) readRetentions(ctx context.Context, topics []string) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, topic := range topics {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: retentionKeys,
		})
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	described := map[string]kmsg.DescribeConfigsResponseResource{}
	response, failed := request.RequestWith(ctx, k.client)
	if failed == nil {
		failed = cluster.ErrUnanswered
		for _, resource := range response.Resources {
			described[resource.ResourceName] = resource
		}
	}
	before := k.retentions
	k.retentions = make(map[string]retention, len(topics))
	for _, topic := range topics {
		resource, answered := described[topic]
		err := failed
		if answered {
			err = kerr.ErrorForCode(resource.ErrorCode)
		}
		if err == nil {
			k.retentions[topic] = parseRetention(topic, resource.Configs)
			continue
		}
		err = classify(fmt.Errorf("read the retention of %s: %w", topic, err), "DescribeConfigs on the topic")
		if last, had := before[topic]; had && fault.Of(err).Class == fault.Passing {
			k.retentions[topic] = last
		} else {
			k.retentions[topic] = unknownRetention(err)
		}
	}
}

func unknownRetention(err error) retention {
	return retention{seconds: Unknown, bytes: Unknown, segmentSeconds: Unknown, segmentBytes: Unknown, err: err}
}

func parseRetention(topic string, configs []kmsg.DescribeConfigsResponseResourceConfig) retention {
	values := map[string]string{}
	for _, config := range configs {
		if config.Value != nil {
			values[config.Name] = *config.Value
		}
	}
	limit := func(name string) Figure {
		n, err := strconv.ParseInt(values[name], 10, 64)
		switch {
		case err != nil:
			return Unknown
		case n < 0 || n >= 1<<62: // the largest number is a common way to say for ever
			return Never
		}
		return Figure(n)
	}
	r := retention{
		seconds: limit("retention.ms") / 1000, bytes: limit("retention.bytes").Or(Never),
		segmentSeconds: limit("segment.ms") / 1000, segmentBytes: limit("segment.bytes"), tiered: values["remote.storage.enable"] == "true",
	}
	if policy, stated := values["cleanup.policy"]; stated && !strings.Contains(policy, "delete") {
		r.seconds = Never
		r.bytes = Never
	}
	if !r.seconds.Known() {
		return unknownRetention(fault.Hold(fault.RequestRefused, fmt.Errorf("the broker does not give the retention.ms of %s", topic), "set it on the topic"))
	}
	return r
}
