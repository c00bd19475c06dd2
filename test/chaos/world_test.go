//go:build interop

package chaos

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/kafka"
	"github.com/weir/weir/internal/testkit/rig"
)

const partitions = 6

// fewestMembers is the group's least size between rounds. It may have one more.
func (w *world) fewestMembers() int {
	if w.mode == loadJobs {
		return 3
	}
	return 2
}

// world is a group of weir's processes, and all that can be broken around them.
type world struct {
	*rig.Rig
	t    *testing.T
	mode string
	// random picks victims and moments. The schedule has a source of its own.
	random *rand.Rand

	broker              *kafka.Broker
	toKafka, toBigQuery *proxy
	topic               *rig.Topic
	traffic             *traffic

	config       string
	addedColumns int
	members      []*rig.Weir
	// outcomes are the stand-in's answers while no fault is set.
	outcomes fakebq.Outcomes
}

func newWorld(t *testing.T, mode string, seed uint64) *world {
	// A killed broker waits out its old session before it serves again.
	broker, err := kafka.Start(t.TempDir(), map[string]string{"broker.session.timeout.ms": "3000"})
	must(t, err)
	t.Cleanup(broker.Kill)
	w := &world{Rig: rig.On(t, broker.Addr()), t: t, mode: mode, random: rand.New(rand.NewPCG(seed, 0)), broker: broker}
	w.Patience = 4 * time.Minute
	w.toKafka = startProxy(t, broker.Addr(), kafkaRequests, kafkaAnswers)
	rowsGoTo := w.BigQuery.GRPCAddr()
	if mode == loadJobs {
		rowsGoTo = w.BigQuery.HTTPAddr()
	}
	w.toBigQuery = startProxy(t, rowsGoTo, plainRequests, plainAnswers)
	w.topic = w.Topic(partitions)
	// The client would take a broker that is shutting down for one that wants SASL, and give up.
	w.traffic = &traffic{client: w.Producer(kgo.AlwaysRetryEOF()), topic: w.topic}
	w.configure()
	return w
}

// configure writes the config of the members to come.
func (w *world) configure() {
	var added strings.Builder
	for i := range w.addedColumns {
		fmt.Fprintf(&added, "int64 added_%d = %d; ", i, 5+i)
	}
	schema := w.WriteFile(fmt.Sprintf("event%d.proto", w.addedColumns), `syntax = "proto3"; package rig; import "google/protobuf/timestamp.proto";
		message Line { int64 number = 1; google.protobuf.Timestamp at = 2; }
		message Event { repeated Line lines = `+fmt.Sprint(linesField)+`;
			int64 id = 1; string name = 2; double amount = 3; google.protobuf.Timestamp created_at = 4; `+added.String()+"}")
	emulator := rig.Keys{"http": w.BigQuery.HTTPAddr(), "grpc": w.toBigQuery.addr}
	if w.mode == loadJobs {
		emulator = rig.Keys{"http": w.toBigQuery.addr, "grpc": w.BigQuery.GRPCAddr()}
	}
	outputs := []rig.Keys{{"table": rig.Table, "partition_by": rig.Keys{"column": "created_at"}}, linesOutput}
	pipeline := rig.Keys{"delivery": w.mode, "schema": rig.Keys{"file": schema, "message": rig.SchemaMessage}, "outputs": outputs}
	if w.mode == loadJobs {
		pipeline["delivery"] = exactlyOnce
		pipeline["load"] = rig.Keys{"staging": staging, "every": "1s"}
	}
	w.config = w.Config(w.topic, rig.Config{
		Top:      rig.Keys{"drain_timeout": "2s", "bigquery": rig.Keys{"project": rig.Project, "dataset": rig.Dataset, "emulator": emulator}},
		Kafka:    rig.Keys{"brokers": []string{w.toKafka.addr}, "session_timeout": "3s"},
		Pipeline: pipeline,
	})
}

func (w *world) join() { w.members = append(w.members, w.Start("run", "-c", w.config)) }

// leave stops a member in good order. It exits with 1 if a fault spoils its last commit.
func (w *world) leave(member *rig.Weir) {
	member.URL() // by now it handles the signal
	member.Signal(syscall.SIGTERM)
	if state := member.Wait(); state.ExitCode() != 0 && (state.ExitCode() != 1 || !strings.Contains(member.Stderr(), "the last commit is incomplete")) {
		w.t.Fatalf("%s ended with %s", member, state)
	}
}

// takeBusy waits for a member with records that are not committed yet, and takes it off the list.
func (w *world) takeBusy() (member *rig.Weir) {
	i := w.random.IntN(len(w.members))
	w.Await(func() error {
		i = (i + 1) % len(w.members)
		status := w.members[i].Status()
		return rig.Want(status.BufferedBytes > 0 || status.LagRecords > 0, "no member has work in flight")
	})
	member = w.members[i]
	w.members = slices.Delete(w.members, i, i+1)
	return member
}

// lift ends the stand-in's fault.
func (w *world) lift() { w.setFaults(fakebq.Faults{Outcomes: w.outcomes}) }

// setFaults lets jobs come faster than BigQuery would, since a round cannot take minutes.
func (w *world) setFaults(faults fakebq.Faults) {
	faults.NoLoadRateLimit = true
	w.BigQuery.SetFaults(faults)
}

// awaitGroup waits until Kafka has a stable group of the listed members, and no others.
func (w *world) awaitGroup() {
	w.Await(func() error {
		for _, member := range w.members {
			if !member.Running() {
				w.t.Fatalf("%s exited by itself", member)
			}
		}
		groups, err := w.Admin.DescribeGroups(w.t.Context(), w.Group)
		group := groups[w.Group]
		return errors.Join(err, rig.Want(group.State == "Stable" && len(group.Members) == len(w.members),
			"the group is %s with %d members, of %d", group.State, len(group.Members), len(w.members)))
	})
}

// awaitProgress waits for a further commit in every partition, so that a stall fails in the round that caused it.
func (w *world) awaitProgress() {
	before := w.topic.Committed()
	w.Await(func() error {
		now := w.topic.Committed()
		for i := range now {
			if now[i] <= max(before[i], 0) {
				return fmt.Errorf("partition %d is stuck: the commits were %v, and are %v", i, before, now)
			}
		}
		return nil
	})
}

// heal ends a round's faults, and waits until the group is whole and working.
func (w *world) heal() {
	w.lift()
	for len(w.members) < w.fewestMembers() {
		w.join()
	}
	for len(w.members) > w.fewestMembers()+1 {
		w.leave(w.members[0])
		w.members = w.members[1:]
	}
	w.awaitGroup()
	w.awaitProgress()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
