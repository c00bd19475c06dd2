package cluster

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/fault"
)

func TestANewTopicIsWaitedForUntilTheBrokersKnowIt(t *testing.T) {
	t.Parallel()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	for range 2 {
		broker.ControlKey(kmsg.DescribeConfigs.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			response := request.ResponseKind().(*kmsg.DescribeConfigsResponse)
			response.Resources = []kmsg.DescribeConfigsResponseResource{
				{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "new", ErrorCode: kerr.UnknownTopicOrPartition.Code},
			}
			return response, nil, true
		})
	}
	outbox := Outbox{Cluster: Config{Brokers: broker.ListenAddrs()}, Topic: "new", Settings: map[string]*string{limitConfig: new("50000")}}
	if limit, err := outbox.Look(t.Context(), true); limit != 50000 {
		t.Errorf("got %d, %v", limit, err)
	}
}

func TestARefusalThatNoRetryMendsNeedsAPerson(t *testing.T) {
	for code, want := range map[*kerr.Error]fault.Class{
		kerr.GroupMaxSizeReached: fault.NeedsPerson, kerr.InvalidTopicException: fault.NeedsPerson, kerr.InvalidCommitOffsetSize: fault.NeedsPerson,
		kerr.NotEnoughReplicas: fault.Passing, kerr.CoordinatorLoadInProgress: fault.Passing, kerr.UnknownServerError: fault.Passing,
	} {
		if got := fault.Of(Classify(fmt.Errorf("wrapped: %w", code))).Class; got != want {
			t.Errorf("%s: got %s, want %s", code.Message, got, want)
		}
	}
}
