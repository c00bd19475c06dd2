package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/testkit/rig"
)

func staticConfig(r *rig.Rig, instance, protocol string, pipeline rig.Keys) string {
	return r.Config(nil, rig.Config{Kafka: rig.Keys{"instance_id": instance, "group_protocol": protocol, "session_timeout": "4m"}, Pipeline: pipeline})
}

// generationOf finds a classic group's generation, which each rebalance raises. Kafka shows it to members
// alone, so this sends a heartbeat in a member's name for each generation, until one is taken.
func generationOf(t *testing.T, r *rig.Rig) (generation int32) {
	t.Helper()
	client := r.Producer()
	r.Await(func() error {
		groups, err := r.Admin.DescribeGroups(t.Context(), r.Group)
		group := groups[r.Group]
		if err != nil || group.State != "Stable" {
			return fmt.Errorf("the group is %q, and the error %w", group.State, err)
		}
		for generation = range 100 {
			beat := kmsg.HeartbeatRequest{Group: r.Group, Generation: generation, MemberID: group.Members[0].MemberID, InstanceID: group.Members[0].InstanceID}
			if answer, err := beat.RequestWith(t.Context(), client); err == nil && answer.ErrorCode == 0 {
				return nil
			}
		}
		return fmt.Errorf("no generation of %s is current", r.Group)
	})
	return generation
}

func TestARollingRestartOfStaticMembersCausesNoRebalance(t *testing.T) {
	r := begin(t)
	topic := r.Topic(7)
	tr := &traffic{rig: r, topic: topic, wave: 2000}
	var configs []string
	var pods []*rig.Weir
	for i := range 3 {
		configs = append(configs, staticConfig(r, fmt.Sprint("pod-", i), "classic", rig.Keys{"topics": []string{topic.Name}, "delivery": "exactly-once"}))
		pods = append(pods, r.Start("run", "-c", configs[i]))
	}
	topic.AwaitShared(pods...)
	before := generationOf(t, r)

	for i, stop := range []func(*rig.Weir){(*rig.Weir).Stop, (*rig.Weir).Kill, (*rig.Weir).Stop} {
		tr.during(func() {
			stop(pods[i])
			pods[i] = r.Start("run", "-c", configs[i])
		}, func() error { return topic.Shared(pods...) })
	}
	topic.AwaitCommitted()
	r.ExpectOnce(rig.Table, tr.sent)
	// kfake rebalances whenever a member's join differs from its last one, and a new process owns no partition yet.
	if rig.RealKafka {
		expectEqual(t, "the generation", generationOf(t, r), before)
	}
}

func TestAStaticMemberThatIsReplacedWhileItRunsIsFenced(t *testing.T) {
	r := begin(t)
	topic := r.Topic(2)
	config := staticConfig(r, "pod-0", "classic", rig.Keys{"topics": []string{topic.Name}, "delivery": "exactly-once"})
	r.BigQuery.SetFaults(lateAnswers)
	former := r.Start("run", "-c", config)
	topic.AwaitShared(former)
	sent := topic.Send(1000)
	former.AwaitStatus("records to be read", func(s rig.Status) bool { return s.BufferedBytes > 0 || r.Count(rig.Table) > 0 })
	former.Signal(syscall.SIGSTOP)

	successor := r.Start("run", "-c", config)
	topic.AwaitShared(successor)
	sent = append(sent, topic.Send(1000)...)
	former.Signal(syscall.SIGCONT)
	status := former.AwaitStatus("a hold", func(s rig.Status) bool { return s.State == "held" })
	expectText(t, "its cause", status.Troubles[0].Cause, `taken over the instance id "pod-0"`)
	topic.AwaitCommitted()
	r.ExpectOnce(rig.Table, sent)
	expectEqual(t, "the times that the successor rejoined", len(successor.Logged(rejoining)), 0)
}

func TestAStaticMemberThatReturnsWithAnotherTopicReadsIt(t *testing.T) {
	r := begin(t)
	topics := r.Topics(2, 2)
	both := []string{topics[0].Name, topics[1].Name}
	leader := r.Start("run", "-c", staticConfig(r, "pod-0", "classic", rig.Keys{"topics": both[:1]}))
	topics[0].AwaitShared(leader)
	follower := r.Start("run", "-c", staticConfig(r, "pod-1", "classic", rig.Keys{"topics": both[:1]}))
	topics[0].AwaitShared(leader, follower)
	follower.Stop()
	r.Start("run", "-c", staticConfig(r, "pod-1", "classic", rig.Keys{"topics": both}))
	sent := topics[1].Send(10)
	topics[1].AwaitCommitted()
	r.ExpectOnce(rig.Table, sent)
}

func TestAStaticMemberJoinsOthersAndReadsAPartitionThatWasAddedWhileItWasAway(t *testing.T) {
	r := begin(t)
	topic := r.Topic(2)
	dynamic := r.Start("run", "-c", r.Config(topic, rig.Config{}))
	topic.AwaitShared(dynamic)
	config := staticConfig(r, "pod-0", "classic", rig.Keys{"topics": []string{topic.Name}})
	static := r.Start("run", "-c", config)
	topic.AwaitShared(dynamic, static)
	dynamic.Stop()
	topic.AwaitShared(static)
	static.Stop()

	grown, err := r.Admin.UpdatePartitions(t.Context(), 3, topic.Name)
	must(t, cmp.Or(err, grown.Error()))
	topic.Partitions = 3
	r.Await(func() error {
		described, err := r.Admin.Metadata(t.Context(), topic.Name)
		return cmp.Or(err, rig.Want(len(described.Topics[topic.Name].Partitions) == 3, "the topic has not grown"))
	})
	topic.AwaitShared(r.Start("run", "-c", config))
}

func TestAStaticMemberThatIsDoneOrPausedLeavesItsGroup(t *testing.T) {
	for _, protocol := range []string{"classic", "consumer"} {
		t.Run(protocol, func(t *testing.T) {
			if protocol == "consumer" && !rig.RealKafka {
				t.Skip("kfake removes an instance from classic groups only")
			}
			r := begin(t)
			topic := r.Topic(1)
			topic.Send(10)
			config := staticConfig(r, "pod-0", protocol, rig.Keys{"topics": []string{topic.Name}})
			r.Drain(config)
			r.Start("offsets", "set", "-c", config, "--to-offset", topic.Name+"/0@5").ExpectExit(0)

			folder := configMap{t, t.TempDir()}
			w := r.Start("run", "-c", folder.mount(config))
			topic.AwaitCommitted()
			folder.mount(staticConfig(r, "pod-0", protocol, rig.Keys{"topics": []string{topic.Name}, "paused": true}))
			w.Signal(syscall.SIGHUP)
			w.AwaitStatus("the pause", func(s rig.Status) bool { return s.State == "paused" })
			r.Start("offsets", "set", "-c", config, "--to-offset", topic.Name+"/0@5").ExpectExit(0)
		})
	}
}

func TestTheClientsNameRackAndCompressionReachTheBroker(t *testing.T) {
	for compression, codec := range map[string]uint8{"none": 0, "zstd": 4} {
		t.Run(compression, func(t *testing.T) {
			w := watch(t)
			var racks sync.Map
			w.kafka.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				racks.Store(request.(*kmsg.FetchRequest).Rack, true)
				return nil, nil, false
			})
			topic := w.Topic(1)
			topic.Produce(&kgo.Record{Value: slices.Repeat([]byte{0xff}, 10_000)})
			weir := w.Start("run", "-c", w.Config(topic, rig.Config{
				Kafka:    rig.Keys{"client_id": "ingest", "rack": "zone-b", "compression": compression, "instance_id": "${UNSET_POD_NAME:-}"},
				Pipeline: rig.Keys{"dead_letters": rig.Keys{"topic": "dead"}},
			}))
			topic.AwaitCommitted()
			groups, err := w.Admin.DescribeGroups(t.Context(), w.Group)
			must(t, err)
			member := groups[w.Group].Members[0]
			weir.Stop()
			_, named := racks.Load("zone-b")
			if member.ClientID != "ingest" || member.InstanceID != nil || !named {
				t.Errorf("the member is %+v, and a fetch named its rack: %t", member, named)
			}
			letter := w.Producer(kgo.ConsumeTopics("dead")).PollRecords(t.Context(), 1).Records()[0]
			expectEqual(t, "the letter's compression", letter.Attrs.CompressionType(), codec)
		})
	}
}
