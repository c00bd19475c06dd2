package cluster

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/internal/client/credential"
	"github.com/weir/weir/internal/fault"
)

var remedies = map[*kerr.Error]struct {
	id     fault.ID
	remedy string
}{
	kerr.TopicAuthorizationFailed:   {fault.PermissionDenied, "grant weir's user Read and Describe on the topic"},
	kerr.GroupAuthorizationFailed:   {fault.PermissionDenied, "grant weir's user Read on the consumer group"},
	kerr.ClusterAuthorizationFailed: {fault.PermissionDenied, "grant weir's user access to the cluster"},
	kerr.SaslAuthenticationFailed:   {fault.PermissionDenied, "check the credentials in kafka.sasl, and that their files are whole"},
	kerr.UnsupportedSaslMechanism:   {fault.PermissionDenied, "check kafka.sasl.mechanism"},
	kerr.IllegalSaslState:           {fault.PermissionDenied, "check that the listener takes SASL"},
	kerr.InvalidSessionTimeout:      {fault.RequestRefused, "set kafka.session_timeout within the broker's limits"},
	kerr.InconsistentGroupProtocol:  {fault.RequestRefused, "another program is in this consumer group; stop it, or choose another group"},
	kerr.GroupMaxSizeReached:        {fault.RequestRefused, "run fewer replicas, or raise the broker's limit on a group's size"},
	kerr.InvalidTopicException:      {fault.RequestRefused, "correct the topic's name"},
	kerr.InvalidCommitOffsetSize:    {fault.RequestRefused, "run more replicas, so that each commits fewer partitions, or raise max.message.bytes of __consumer_offsets"},
	kerr.OffsetMetadataTooLarge:     {fault.RequestRefused, "raise the broker's offset.metadata.max.bytes"},
}

// Classify classes an error from Kafka. One that is already classed stays as it is.
func Classify(err error) error {
	if _, classed := errors.AsType[*fault.Error](err); classed || err == nil {
		return err
	}
	cause := fmt.Errorf("kafka: %w", withoutSecrets(err))
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		if known, lasts := remedies[code]; lasts {
			return fault.Hold(known.id, cause, known.remedy)
		}
	}
	if credential.IsTLSRefusal(err) {
		return fault.Hold(fault.PermissionDenied, cause, "check kafka.tls: ca_file must vouch for the broker, and the broker must trust cert_file")
	}
	return fault.Wait(fault.Unavailable, cause)
}

// IsMissingTopic reports an error that says that a topic does not exist.
func IsMissingTopic(err error) bool { return errors.Is(err, kerr.UnknownTopicOrPartition) }
