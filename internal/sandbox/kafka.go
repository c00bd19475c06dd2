package sandbox

import (
	"crypto/rand"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/sandbox/traffic"
)

const (
	defaultPartitions = 3

	// MaxRecordBytes is the size of the largest value that the broker is sure to take.
	MaxRecordBytes = traffic.MaxRecordBytes
	// maxBatchBytes leaves room for a key, headers and framing around such a value.
	maxBatchBytes = MaxRecordBytes + 1<<20
)

func startKafka(addr string, storage []kfake.Opt) (*kfake.Cluster, error) {
	cluster, err := kfake.NewCluster(append(storage,
		kfake.NumBrokers(1),
		kfake.ListenFn(func(network, _ string) (net.Listener, error) { return net.Listen(network, addr) }),
		kfake.ClusterID("weir-sandbox-"+rand.Text()), // a folder keeps the one that it first got
		kfake.GroupMinSessionTimeout(100*time.Millisecond),
		kfake.DefaultNumPartitions(defaultPartitions),
		kfake.BrokerConfigs(map[string]string{"message.max.bytes": strconv.Itoa(maxBatchBytes)}),
	)...)
	if err != nil {
		return nil, err
	}
	cluster.ControlKey(kmsg.Metadata.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if metadata, ok := req.(*kmsg.MetadataRequest); ok {
			createOnFirstUse(cluster, metadata)
		}
		return nil, nil, false
	})
	return cluster, nil
}

// createOnFirstUse does the work of Kafka's auto.create.topics.enable. kfake's own
// option records such a topic only at shutdown, so a killed sandbox would lose it.
func createOnFirstUse(cluster *kfake.Cluster, req *kmsg.MetadataRequest) {
	// Before version 4 a request had no way to decline.
	if req.Version >= 4 && !req.AllowAutoTopicCreation {
		return
	}
	for _, t := range req.Topics {
		if t.Topic != nil && CheckTopicName(*t.Topic) == nil && cluster.TopicInfo(*t.Topic) == nil {
			// On failure the client is told that the topic is unknown.
			_ = cluster.CreateTopic(*t.Topic, defaultPartitions, nil)
		}
	}
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// CheckTopicName refuses what Kafka would.
func CheckTopicName(name string) error {
	if !topicName.MatchString(name) || name == "." || name == ".." {
		return fmt.Errorf("%q cannot name a Kafka topic; use up to 249 ASCII letters, digits, dots, hyphens and underscores", name)
	}
	return nil
}
