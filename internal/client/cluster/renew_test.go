package cluster

import (
	"context"
	"errors"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// pausedGroup is the group g, with an exactly-once intent beside its offset in the topic t.
type pausedGroup struct {
	*testing.T
	kafka  *kfake.Cluster
	config Config
	client *kgo.Client
}

var withIntent = kadm.Offset{Topic: "t", At: 7, LeaderEpoch: 0, Metadata: "weir1 intent=7,9,0,stream:2"}

func newPausedGroup(t *testing.T) pausedGroup {
	kafka := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"))
	t.Cleanup(kafka.Close)
	g := pausedGroup{T: t, kafka: kafka, config: Config{Brokers: kafka.ListenAddrs()}}
	g.client = g.newClient()
	g.must(g.set(withIntent))
	return g
}

func (g pausedGroup) must(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

func (g pausedGroup) newClient(opts ...kgo.Opt) *kgo.Client {
	client, err := NewClient(g.config, opts...)
	g.must(err)
	g.Cleanup(client.Close)
	return client
}

func (g pausedGroup) set(offset kadm.Offset) error {
	return kadm.NewClient(g.client).CommitAllOffsets(g.Context(), "g", kadm.OffsetsList{offset}.Offsets())
}

// before runs an action while the broker keeps the next request of a kind waiting.
func (g pausedGroup) before(key kmsg.Key, action func(kmsg.Request)) {
	var taken atomic.Bool
	g.kafka.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if !taken.Swap(true) {
			g.kafka.SleepControl(func() { action(request) })
		}
		return nil, nil, false
	})
}

func (g pausedGroup) renewAndExpect(want kadm.Offset, members int) {
	g.Helper()
	g.must(RenewOffsets(g.Context(), g.config, "g", time.Minute))
	commits, err := Commits(g.Context(), g.client, "g")
	g.must(err)
	want.TopicID = g.kafka.TopicInfo("t").TopicID
	if got := commits["t"][0].Offset; !reflect.DeepEqual(got, want) {
		g.Errorf("the commit is %+v, want %+v", got, want)
	}
	left, err := Members(g.Context(), g.client, "g")
	if err != nil || len(left["g"]) != members {
		g.Errorf("the group has %+v (%v), want %d members", left, err, members)
	}
}

func TestARenewalCommitsTheSameAgainAsAMember(t *testing.T) {
	g := newPausedGroup(t)
	members := make(chan string, 1)
	g.before(kmsg.OffsetCommit, func(request kmsg.Request) { members <- request.(*kmsg.OffsetCommitRequest).MemberID })
	g.renewAndExpect(withIntent, 0)
	if len(members) == 0 || <-members == "" {
		t.Error("no member has committed")
	}
}

func TestARenewalKeepsOffsetsThatAreSetJustBeforeItJoins(t *testing.T) {
	g := newPausedGroup(t)
	moved := kadm.Offset{Topic: "t", At: 2, LeaderEpoch: -1, Metadata: "weir1"}
	g.before(kmsg.JoinGroup, func(kmsg.Request) { _ = g.set(moved) })
	g.renewAndExpect(moved, 0)
}

func TestOffsetsCannotBeSetBetweenARenewalsReadAndItsCommit(t *testing.T) {
	g := newPausedGroup(t)
	result := make(chan error, 1)
	g.before(kmsg.OffsetCommit, func(kmsg.Request) { result <- g.set(kadm.Offset{Topic: "t", At: 2}) })
	g.renewAndExpect(withIntent, 0)
	if err := <-result; !errors.Is(err, kerr.UnknownMemberID) {
		t.Errorf("setting the offsets gave %v", err)
	}
}

func TestARenewalCommitsNothingBesideAConsumerThatHasJustJoined(t *testing.T) {
	g := newPausedGroup(t)
	g.before(kmsg.OffsetCommit, func(kmsg.Request) { t.Error("the renewal has committed") })
	g.before(kmsg.JoinGroup, func(kmsg.Request) {
		assigned := make(chan struct{}, 1)
		g.newClient(kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.DisableAutoCommit(),
			kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { assigned <- struct{}{} }))
		<-assigned
	})
	g.renewAndExpect(withIntent, 1)
}
