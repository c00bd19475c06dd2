package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/backoff"
)

const (
	adminTimeout = 30 * time.Second
	// largestBatch keeps messages within what any consumer will fetch, where the topic allows more.
	largestBatch = 8 << 20
	limitConfig  = "max.message.bytes"
	// smallestBatch holds a short label and a small part, and roomyBatch any label.
	smallestBatch, roomyBatch = 1 << 10, 32 << 10
)

// Prepare creates the topic.
func (o *Outbox) Prepare(ctx context.Context) error {
	_, err := o.Look(ctx, true)
	return err
}

// Check says why the topic could not be created, or could not take messages.
func (o *Outbox) Check(ctx context.Context) error {
	_, err := o.Look(ctx, false)
	return err
}

// Look returns how large a batch may be. It creates a missing topic, or else only asks whether it could.
func (o *Outbox) Look(ctx context.Context, create bool) (batchBytes int, err error) {
	client, err := NewClient(o.Cluster, kgo.RequestRetries(2))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	admin := kadm.NewClient(client)

	topics, err := admin.ListTopics(kadm.WithAuthorizedOps(ctx), o.Topic)
	found := topics[o.Topic]
	err = errors.Join(err, found.Err)
	isNew := IsMissingTopic(err)
	switch {
	case isNew:
		if err := o.create(ctx, admin, create); err != nil || !create {
			return 0, err
		}
	case err != nil:
		return 0, o.Explain("look at", "Describe", err)
	case len(found.AuthorizedOperations) > 0 && !slices.Contains(found.AuthorizedOperations, kadm.OpWrite) && !slices.Contains(found.AuthorizedOperations, kadm.OpAll):
		return 0, o.Explain("write to", "Write", kerr.TopicAuthorizationFailed)
	}

	batchBytes, err = o.readLimit(ctx, admin)
	// The controller makes a topic, and the brokers hear of it a little later.
	for tries := 1; isNew && IsMissingTopic(err) && backoff.Sleep(ctx, backoff.Delay(tries)) == nil; tries++ {
		batchBytes, err = o.readLimit(ctx, admin)
	}
	switch {
	case err != nil:
		return 0, o.Explain("read the settings of", "DescribeConfigs", err)
	case batchBytes == 0: // a broker that does not say has Kafka's default, or refuses a part and so holds
		return 1_000_000, nil
	case batchBytes < smallestBatch:
		return 0, o.tooSmall(batchBytes)
	}
	return min(batchBytes, largestBatch), nil
}

func (o *Outbox) readLimit(ctx context.Context, admin *kadm.Client) (batchBytes int, _ error) {
	described, err := admin.DescribeTopicConfigs(ctx, o.Topic)
	for _, topic := range described {
		err = errors.Join(err, topic.Err)
		for _, setting := range topic.Configs {
			if setting.Key == limitConfig {
				batchBytes, _ = strconv.Atoi(setting.MaybeValue())
			}
		}
	}
	return batchBytes, err
}

// SetRetention gives a topic that exists the settings by which it deletes messages, where it has others.
// mayChange is called before any change, and can refuse it.
func (o *Outbox) SetRetention(ctx context.Context, settings map[string]*string, mayChange func(context.Context) error) error {
	client, err := NewClient(o.Cluster, kgo.RequestRetries(2))
	if err != nil {
		return err
	}
	defer client.Close()
	describing, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	admin := kadm.NewClient(client)
	described, err := admin.DescribeTopicConfigs(describing, o.Topic)
	var changes []kadm.AlterConfig
	for _, topic := range described {
		err = errors.Join(err, topic.Err)
		for _, setting := range topic.Configs {
			if setting.Key == "cleanup.policy" && !strings.Contains(setting.MaybeValue(), "delete") {
				return fmt.Errorf("topic %s is only compacted, so its messages cannot expire; add delete to its cleanup.policy", o.Topic)
			}
		}
		for key, value := range settings {
			if !slices.ContainsFunc(topic.Configs, func(c kadm.Config) bool { return c.Key == key && c.MaybeValue() == *value }) {
				changes = append(changes, kadm.AlterConfig{Name: key, Value: value})
			}
		}
	}
	if IsMissingTopic(err) {
		return nil
	} else if err != nil || len(changes) == 0 {
		return o.Explain("read the settings of", "DescribeConfigs", err)
	}
	if err := mayChange(ctx); err != nil {
		return err
	}
	altering, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	altered, err := admin.AlterTopicConfigs(altering, changes, o.Topic)
	for _, topic := range altered {
		err = errors.Join(err, topic.Err)
	}
	return o.Explain("set the retention of", "AlterConfigs", err)
}

// partitions returns how many a new topic gets, or -1 for the broker's default.
func (o *Outbox) partitions(ctx context.Context, admin *kadm.Client) (int32, error) {
	most := int32(-1)
	if o.Like == nil {
		return most, nil
	}
	names, err := o.Like(ctx)
	if err != nil || len(names) == 0 {
		return most, err
	}
	topics, err := admin.ListTopics(ctx, names...)
	for _, topic := range topics {
		if count := int32(len(topic.Partitions)); count > 0 {
			most = max(most, count)
		}
	}
	return most, err
}

func (o *Outbox) create(ctx context.Context, admin *kadm.Client, really bool) error {
	partitions, err := o.partitions(ctx, admin)
	if err != nil {
		return Classify(err)
	}
	request := admin.ValidateCreateTopics
	if really {
		request = admin.CreateTopics
	}
	created, err := request(ctx, partitions, -1, o.Settings, o.Topic)
	if err = errors.Join(err, created.Error()); errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return o.Explain("create", "Create", err)
}

func (o *Outbox) tooSmall(batchBytes int) error {
	return fault.Hold(o.Refused, fmt.Errorf("topic %s has a %s of %d, which leaves no room for %s", o.Topic, limitConfig, batchBytes, o.Holds),
		fmt.Sprintf("raise it to at least %d", roomyBatch))
}

// Explain classes an error of a request that needs the right operation on the topic.
func (o *Outbox) Explain(doing, operation string, err error) error {
	if err == nil {
		return nil
	}
	cause := fmt.Errorf("%s topic %s: %w", doing, o.Topic, err)
	code, answered := errors.AsType[*kerr.Error](err)
	switch classed := Classify(cause); {
	case code == kerr.TopicAuthorizationFailed, code == kerr.ClusterAuthorizationFailed:
		return fault.Hold(fault.PermissionDenied, cause, "grant weir's user "+operation+" on the topic")
	case !answered || code.Retriable || code == kerr.UnknownServerError || fault.Of(classed).Class == fault.NeedsPerson:
		return classed
	case operation == "Create":
		return fault.Hold(o.Refused, cause, "create it with settings that the cluster allows")
	default:
		return fault.Hold(o.Refused, cause, "change the topic's settings to suit, or name another under "+o.Key)
	}
}
