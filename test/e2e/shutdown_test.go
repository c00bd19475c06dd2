package e2e

import (
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

// stalled starts a weir, and returns once it has count records in flight to a BigQuery that does not answer.
func stalled(r *rig.Rig, topic *rig.Topic, count int, args ...string) (*rig.Weir, []rig.Sent) {
	r.BigQuery.SetFaults(fakebq.Faults{Stall: true})
	sent := topic.Send(count)
	w := r.Start(args...)
	w.AwaitMetric(float64(count), "weir_records_in_flight")
	return w, sent
}

var patientDrain = rig.Config{Top: rig.Keys{"drain_timeout": "10m"}}

func TestASignalDrainsAndCommitsSoARestartRepeatsNothing(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Interrupt} {
		t.Run(signal.String(), func(t *testing.T) {
			r := begin(t)
			topic := r.Topic(4)
			config := r.Config(topic, patientDrain)
			w, sent := stalled(r, topic, 2000, "run", "-c", config)
			inFlightTo := topic.Ends()

			w.Signal(signal)
			w.AwaitCode("/readyz", http.StatusServiceUnavailable)
			code, _ := w.Get("/healthz")
			expectEqual(t, "/healthz in a drain", code, http.StatusOK)
			later := topic.Send(2000)
			r.BigQuery.SetFaults(fakebq.Faults{})
			w.ExpectExit(0)

			expectEqual(t, "the commits", topic.Committed(), inFlightTo)
			r.ExpectOnce(rig.Table, sent)
			groups, err := r.Admin.DescribeGroups(t.Context(), r.Group)
			must(t, err)
			expectEqual(t, "the group's state", groups[r.Group].State, "Empty")

			r.Drain(config)
			r.ExpectOnce(rig.Table, append(sent, later...))
		})
	}
}

func TestRestartsInTheMiddleOfABacklogRepeatNothing(t *testing.T) {
	r := begin(t)
	topic := r.Topic(4)
	sent := topic.Send(100_000)
	// The backlog is several times what fits in flight.
	config := r.Config(topic, rig.Config{Top: rig.Keys{"memory": "16MiB", "drain_timeout": "10m"}})
	for range 2 {
		r.BigQuery.SetFaults(fakebq.Faults{Stall: true})
		w := r.Start("run", "-c", config)
		r.Await(func() error { return rig.Want(w.Metrics().Sum("weir_records_in_flight") > 0, "nothing is in flight") })
		w.Signal(syscall.SIGTERM)
		w.AwaitCode("/readyz", http.StatusServiceUnavailable)
		r.BigQuery.SetFaults(fakebq.Faults{})
		w.ExpectExit(0)

		delivered := rig.Below(sent, topic.Committed())
		if len(delivered) == 0 || len(delivered) == len(sent) {
			t.Fatalf("%d of %d records are committed, so this is not the middle", len(delivered), len(sent))
		}
		r.ExpectOnce(rig.Table, delivered)
	}
	r.Drain(config)
	r.ExpectOnce(rig.Table, sent)
}

func TestWhatOutlastsTheDrainTimeoutStaysUncommitted(t *testing.T) {
	r := begin(t)
	topic := r.Topic(2)
	config := r.Config(topic, rig.Config{Top: rig.Keys{"drain_timeout": "200ms"}})
	w, sent := stalled(r, topic, 100, "run", "-c", config)
	w.Stop()
	if committed := topic.Committed(); slices.Max(committed) > 0 {
		t.Errorf("committed %v with nothing stored", committed)
	}

	r.BigQuery.SetFaults(fakebq.Faults{})
	r.Drain(config)
	r.ExpectAtLeastOnce(rig.Table, sent)
}

func TestASecondSignalEndsADrainAtOnce(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	w, _ := stalled(r, topic, 10, "run", "-c", r.Config(topic, patientDrain))
	w.Signal(syscall.SIGTERM)
	w.AwaitCode("/readyz", http.StatusServiceUnavailable)
	r.Await(func() error {
		w.Signal(syscall.SIGTERM) // repeated, because one hard on the heels of the first can merge with it
		return rig.Want(!w.Running(), "the drain goes on")
	})
	w.ExpectExit(-1)
}

func TestAnInterruptedCatchUpExitsWithOne(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	w, _ := stalled(r, topic, 10, "run", "--until-caught-up", "-c", r.Config(topic, rig.Config{Top: rig.Keys{"drain_timeout": "200ms"}}))
	w.Signal(syscall.SIGTERM)
	w.ExpectExit(1)
	expectText(t, "stderr", w.Stderr(), "interrupted before catching up")
}

func TestExitCodes(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	good := r.Config(topic, rig.Config{})
	misspelt := r.Config(topic, rig.Config{Output: rig.Keys{"clustr_by": []string{"id"}}})
	noMessage := r.Config(topic, rig.Config{Pipeline: rig.Keys{"schema": rig.Keys{"file": rig.SchemaFile, "message": "rig.Evnt"}}})
	portTaken := r.Config(topic, rig.Config{Top: rig.Keys{"listen": taken.Addr().String()}})

	for _, c := range []struct {
		args   []string
		code   int
		stderr string
	}{
		{[]string{"version"}, 0, ""},
		{[]string{"validate", "-c", good}, 0, ""},
		{[]string{"run", "--until-caught-up", "-c", good}, 0, ""}, // of an empty topic
		{[]string{"run", "--until-caught-up", "-c", portTaken}, 0, "going on without the API"},
		{[]string{"run", "-c", portTaken}, 1, "choose another address"},
		{[]string{"rnu"}, 2, "unknown command"},
		{[]string{"run", "--until-done"}, 2, "unknown flag"},
		{[]string{"run", "-c", "absent.yaml"}, 2, "absent.yaml"},
		{[]string{"run", "-c", misspelt}, 2, `did you mean "cluster_by"?`},
		{[]string{"validate", "-c", misspelt}, 2, `did you mean "cluster_by"?`},
		{[]string{"run", "-c", noMessage}, 2, "rig.Event"},
	} {
		w := r.Start(c.args...)
		name := strings.Join(c.args, " ")
		expectEqual(t, "the exit code of "+name, w.Wait().ExitCode(), c.code)
		expectText(t, "the stderr of "+name, w.Stderr(), c.stderr)
		if c.code != 0 {
			expectEqual(t, "the stdout of "+name, w.Stdout(), "")
		}
	}
}
