package quality

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/internal/testkit/rig"
)

func TestAContractIsBreachedOnlyWhileAWindowPassesItsThreshold(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	file := filepath.Join(t.TempDir(), "orders.odcs.yaml")
	const contract = `{apiVersion: v3.1.0, kind: DataContract, slaProperties: [{property: latency, value: 1, unit: d}], schema: [{name: orders, properties: [
  {name: id, required: true, unique: true}, {name: note, quality: [{metric: nullValues, mustBeLessThan: 20, unit: percent}]}]}]}`
	if err := os.WriteFile(file, []byte(contract), 0o600); err != nil {
		t.Fatal(err)
	}
	w := r.Start("run", "-c", profiling(r, topic, rig.Keys{"window": "3s", "contract": file}))
	// Events are two days old, so no window waits for the clock, and the latency is not met.
	at := time.Now().Add(-48 * time.Hour).Truncate(3 * time.Second)
	for window, step := range []struct{ nulls, breached int }{{1, 0}, {2, 1}, {0, 0}} {
		sendLines(topic, at, slices.Concat(slices.Repeat([]string{`{}`}, step.nulls), slices.Repeat([]string{`{"id": 1, "note": "a"}`}, 10-step.nulls))...)
		at = at.Add(3 * time.Second)
		awaitTotal(r, w, 10*(window+1))
		r.Await(func() error {
			return rig.Want(profilesOf(r, w, "total=true").Profiles[0].Settled, "some window has not settled")
		})
		w.Metrics().Expect(float64(step.breached), "weir_contract_breached", "rule=contract.note.nullValues")
	}
	metrics := w.Metrics()
	metrics.Expect(3, "weir_rule_failures_total", "rule=contract.id.required")
	metrics.Expect(1, "weir_contract_breached", "rule=contract.latency")
	metrics.Expect(1, "weir_stale")
	var status struct {
		Pipelines []struct {
			Unevaluated []struct{ Rule string } `json:"unevaluated_rules"`
		}
	}
	w.GetJSON("/api/v1/status", &status)
	expectJSON(t, "what is not evaluated", status.Pipelines[0].Unevaluated, `[{"Rule":"contract.id.unique"}]`)
}
