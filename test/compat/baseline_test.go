package compat

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/weir/weir/internal/testkit/rig"
)

func newDriftWorld(t *testing.T, moreKeys string) *world {
	w := newWorld(t)
	w.configure(ordersPipeline + "    quality: {window: 1s, event_time: at" + moreKeys + "}\nresults: [{topic: results}]\n")
	return w
}

// writeBaseline has a total that is there for 20 windows, and null for the next 20.
func writeBaseline(t *testing.T) files {
	w := newDriftWorld(t, "")
	w.createTopic("results", nil)
	var orders []string
	for i := range 40 * 30 {
		total := fmt.Sprint(i % 7)
		if i >= 20*30 {
			total = "null"
		}
		orders = append(orders, fmt.Sprintf(`{"at":%d,"total":%s}`, opening.Unix()+int64(i/30), total))
	}
	w.order(valued(orders...)...)
	process := w.Start("run")
	process.AwaitMetric(1, "weir_drift", "measure=null_rate")
	process.Stop()
	return files{messagesFile: toLines(t, slices.DeleteFunc(w.messagesOf("results"), func(m message) bool {
		return !bytes.Contains(m.Headers[0].JSON, []byte(`"kind":"baseline"`))
	}))}
}

func startOnBaseline(t *testing.T, stored files, moreKeys string) *rig.Weir {
	w := newDriftWorld(t, moreKeys)
	w.restoreTopic("results", messagesIn(t, stored))
	process := w.Start("run")
	process.AwaitMetric(1, "weir_results_caught_up")
	return process
}

const stillBroken = `{"topics": [{"drift": [{"measure": "null_rate", "column": "total", "value": 1, "since": "2026-03-01T10:00:30Z"}]}]}`

func TestBaselineV1(t *testing.T) {
	t.Parallel()
	process := startOnBaseline(t, sample(t, "baseline/v1"), "")
	expectWithin(t, "the drift", answer(process, "/api/v1/pipelines/orders/profiles"), stillBroken)
}

func TestABreakOutlastsItsProcessAndItsWindowsUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	stored := writeBaseline(t)
	expectWithin(t, "after a restart", answer(startOnBaseline(t, stored, ""), "/api/v1/pipelines/orders/profiles"), stillBroken)
	accepting := startOnBaseline(t, stored, ", accept_drift: 2026-03-01T11:00:00Z")
	expectWithin(t, "once it is accepted", answer(accepting, "/api/v1/pipelines/orders/profiles"), `{"topics": [{"drift": []}]}`)
}
