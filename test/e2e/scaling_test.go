package e2e

import (
	"net/http"
	"slices"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/testkit/rig"
)

// As a Deployment does it: pods come and go together when it scales, and in a
// rollout an old one is stopped as soon as a new one is ready, rebalanced or not.
func TestScalingAndARollingRestartMissAndRepeatNothing(t *testing.T) {
	t.Parallel()
	for _, delivery := range []string{"at-least-once", "exactly-once"} {
		t.Run(delivery, func(t *testing.T) {
			r := begin(t)
			topic := r.Topic(8)
			config := r.Config(topic, rig.Config{Top: rig.Keys{"drain_timeout": "10m"}, Pipeline: rig.Keys{"delivery": delivery}})
			r.BigQuery.SetFaults(lateAnswers)
			var pods []*rig.Weir
			var sent []rig.Sent
			underLoad := func(done func() error) {
				r.Await(func() error {
					sent = append(sent, topic.Send(200)...)
					return done()
				})
			}
			add := func(count int) {
				for range count {
					pods = append(pods, r.Start("run", "-c", config))
				}
				underLoad(func() error {
					return rig.Want(!slices.ContainsFunc(pods, func(w *rig.Weir) bool {
						code, _ := w.Get("/readyz")
						return code != http.StatusOK
					}), "a pod is not ready")
				})
			}
			var stopped []*rig.Weir
			remove := func(count int) {
				for _, w := range pods[:count] {
					w.Signal(syscall.SIGTERM)
				}
				stopped = append(stopped, pods[:count]...)
				pods = pods[count:]
			}
			settle := func() {
				underLoad(func() error { return topic.Shared(pods...) })
				for _, w := range pods {
					underLoad(func() error {
						return rig.Want(w.Metrics().Sum("weir_records_in_flight") > 0, "%s has nothing in flight", w)
					})
				}
			}

			add(1)
			settle()
			add(3)
			settle()
			remove(2)
			settle()
			for range len(pods) {
				add(1)
				remove(1)
			}
			settle()

			for _, w := range stopped {
				w.ExpectExit(0)
			}
			topic.AwaitCommitted()
			r.ExpectOnce(rig.Table, sent)
			t.Logf("%d records through %d processes", len(sent), len(stopped)+len(pods))
		})
	}
}
