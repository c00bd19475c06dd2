package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/kafka"
	"github.com/weir/weir/internal/testkit/rig"
)

const rejoining = "giving up all partitions"

// watched is a rig on a kfake of its own, whose requests a test can see and hold.
type watched struct {
	*rig.Rig
	t     *testing.T
	kafka *kfake.Cluster
	// dropIntent has the next commit with an intent kept in dropped, and its connection cut.
	dropIntent atomic.Bool
	dropped    atomic.Pointer[kmsg.OffsetCommitRequest]

	mu      sync.Mutex
	commits []*kmsg.OffsetCommitRequest
}

func watch(t *testing.T) *watched {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	must(t, err)
	t.Cleanup(cluster.Close)
	w := &watched{Rig: rig.On(t, cluster.ListenAddrs()[0]), t: t, kafka: cluster}
	cluster.ControlKey(kmsg.OffsetCommit.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		commit := request.(*kmsg.OffsetCommitRequest)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.commits = append(w.commits, commit)
		if strings.Contains(*commit.Topics[0].Partitions[0].Metadata, " intent=") && w.dropIntent.CompareAndSwap(true, false) {
			w.dropped.Store(commit)
			return nil, errors.New("cut"), true
		}
		return nil, nil, false
	})
	return w
}

func (w *watched) commitsBy(member string) []*kmsg.OffsetCommitRequest {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.commits), func(c *kmsg.OffsetCommitRequest) bool { return c.MemberID != member })
}

// hold keeps matching requests waiting until release is called.
func (w *watched) hold(key kmsg.Key, matches func(kmsg.Request) bool) (held *atomic.Bool, release func()) {
	held = new(atomic.Bool)
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	w.t.Cleanup(release)
	w.kafka.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if matches(request) {
			held.Store(true)
			w.kafka.SleepControl(func() { <-released })
		}
		return nil, nil, false
	})
	return held, release
}

// onlyMember waits for a stable group of one, and returns its id.
func (w *watched) onlyMember() (id string) {
	w.Await(func() error {
		groups, err := w.Admin.DescribeGroups(w.t.Context(), w.Group)
		group := groups[w.Group]
		if err != nil || group.State != "Stable" || len(group.Members) != 1 {
			return errors.Join(err, fmt.Errorf("the group is %s, with %d members", group.State, len(group.Members)))
		}
		id = group.Members[0].MemberID
		return nil
	})
	return id
}

// deliver sends a copy of a commit as it is, and returns the broker's answer.
func (w *watched) deliver(commit kmsg.OffsetCommitRequest) error {
	response, err := commit.RequestWith(w.t.Context(), w.Producer().SeedBrokers()[0])
	must(w.t, err)
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

// franz-go would send such a commit again, and the first copy could then land after later ones.
func TestAnUnansweredCommitIsItsMembersLast(t *testing.T) {
	t.Parallel()
	for name, early := range map[string]bool{"it lands before the member leaves": true, "it lands after later commits": false} {
		t.Run(name, func(t *testing.T) {
			w := watch(t)
			topic := w.Topic(1)
			sent := topic.Send(100)
			config := w.Config(topic, rig.Config{Pipeline: rig.Keys{"delivery": "exactly-once"}})
			process := w.Start("run", "-c", config)
			topic.AwaitCommitted()
			first := w.onlyMember()
			flushes := w.BigQuery.Stats().Flushes

			leaving, letLeave := w.hold(kmsg.LeaveGroup, func(kmsg.Request) bool { return true })
			w.dropIntent.Store(true)
			sent = append(sent, topic.Send(100)...)
			w.Await(func() error {
				left := leaving.Load()
				dropped := w.dropped.Load()
				commits := w.commitsBy(first)
				if dropped != nil && commits[len(commits)-1] != dropped {
					t.Fatal("the member committed again after a commit that got no answer")
				}
				return rig.Want(left && dropped != nil, "the member has not left after an unanswered commit")
			})
			expectEqual(t, "the flushes", w.BigQuery.Stats().Flushes, flushes)
			late := *w.dropped.Load()
			if early {
				must(t, w.deliver(late))
			}
			commits := len(w.commitsBy(first))
			letLeave()

			sent = append(sent, topic.Send(100)...)
			topic.AwaitCommitted()
			expectEqual(t, "the commits of the first member", len(w.commitsBy(first)), commits)
			expectEqual(t, "the times that it rejoined", len(process.Logged(rejoining)), 1)
			if w.onlyMember() == first {
				t.Error("the process has kept its member id")
			}
			if !early && w.deliver(late) == nil {
				t.Error("the broker took the late copy")
			}
			process.Stop()
			w.Drain(config) // it would repeat whatever a commit that had moved back uncovered
			w.ExpectOnce(rig.Table, sent)
		})
	}
}

// An evicted franz-go client that is in a join takes a new id and keeps its partitions, with no callback.
func TestAMemberThatRejoinsUnseenLeavesItsOldAssignmentAlone(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"exactly-once", "at-least-once"} {
		t.Run(mode, func(t *testing.T) {
			w := watch(t)
			topic := w.Topic(1)
			sent := topic.Send(100)
			config := w.Config(topic, rig.Config{Pipeline: rig.Keys{"delivery": mode}})
			process := w.Start("run", "-c", config)
			topic.AwaitCommitted()
			evicted := w.onlyMember()

			// It freezes in a join and is evicted. Another member delivers the next records, and leaves.
			joining, letJoin := w.hold(kmsg.JoinGroup, func(r kmsg.Request) bool { return r.(*kmsg.JoinGroupRequest).MemberID == evicted })
			w.kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.RebalanceInProgress})
			w.Await(func() error { return rig.Want(joining.Load(), "the member has not begun a join") })
			process.Signal(syscall.SIGSTOP)
			eviction := kmsg.LeaveGroupRequest{Group: w.Group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: evicted}}}
			_, err := eviction.RequestWith(t.Context(), w.Producer())
			must(t, err)
			sent = append(sent, topic.Send(100)...)
			w.Drain(config)
			flushes := w.BigQuery.Stats().Flushes

			// It wakes and appends those records too. They are acknowledged once it has its new id.
			w.BigQuery.SetFaults(fakebq.Faults{Stall: true})
			process.Signal(syscall.SIGCONT)
			letJoin()
			rejoined := w.onlyMember()
			w.Await(func() error { return rig.Want(w.BigQuery.Stats().InjectedFailures > 0, "nothing is appended") })
			if rejoined == evicted || len(process.Logged("gave up a partition")) > 0 {
				t.Fatal("the client did not rejoin unseen, so this tests nothing")
			}
			w.BigQuery.SetFaults(fakebq.Faults{})

			w.Await(func() error {
				if len(w.commitsBy(rejoined)) > 0 {
					t.Fatal("the old assignment was committed under the new id")
				}
				return rig.Want(len(process.Logged(rejoining)) > 0, "the process keeps its old assignment")
			})
			process.AwaitLog("gave up a partition")
			expectEqual(t, "the flushes", w.BigQuery.Stats().Flushes, flushes)
			sent = append(sent, topic.Send(100)...)
			topic.AwaitCommitted()
			expectEqual(t, "the commits under the id that it took unseen", len(w.commitsBy(rejoined)), 0)
			if mode == "exactly-once" {
				w.ExpectOnce(rig.Table, sent)
			} else {
				w.ExpectAtLeastOnce(rig.Table, sent)
			}
		})
	}
}

// impatientBroker soon evicts a silent member of a KIP-848 group, whose timeouts only the broker can set.
func impatientBroker(t *testing.T) (addr string) {
	settings := map[string]string{"group.consumer.session.timeout.ms": "6000", "group.consumer.heartbeat.interval.ms": "500"}
	if !rig.RealKafka {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.BrokerConfigs(settings))
		must(t, err)
		t.Cleanup(cluster.Close)
		return cluster.ListenAddrs()[0]
	}
	settings["group.consumer.min.session.timeout.ms"] = "6000"
	settings["group.consumer.min.heartbeat.interval.ms"] = "500"
	broker, err := kafka.Start(t.TempDir(), settings)
	must(t, err)
	t.Cleanup(broker.Kill)
	return broker.Addr()
}

func TestAKIP848GroupMissesNothingAfterARebalanceAndAKill(t *testing.T) {
	t.Parallel()
	r := rig.On(t, impatientBroker(t))
	topic := r.Topic(4)
	config := r.Config(topic, rig.Config{Kafka: rig.Keys{"group_protocol": "consumer"}})
	tr := &traffic{rig: r, topic: topic, wave: 4000}
	r.BigQuery.SetFaults(lateAnswers)

	victim := r.Start("run", "-c", config)
	topic.AwaitShared(victim)
	survivor := tr.join(config, victim)
	for kind, want := range map[string][]string{"consumer": {r.Group}, "classic": {}} {
		listed, err := r.Admin.ListGroupsByType(t.Context(), []string{kind})
		must(t, err)
		expectEqual(t, "the groups of type "+kind, listed.Groups(), want)
	}

	r.BigQuery.SetFaults(fakebq.Faults{Stall: true})
	tr.during(func() {
		outlastCommits(victim)
		victim.Kill()
		r.ExpectCommittedStored(topic, rig.Table, tr.sent)
		r.BigQuery.SetFaults(lateAnswers)
	}, func() error { return topic.Shared(survivor) })
	topic.AwaitCommitted()
	survivor.Stop()
	r.ExpectAtLeastOnce(rig.Table, tr.sent)
}
