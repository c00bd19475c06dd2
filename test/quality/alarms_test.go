package quality

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

func TestEmptyStringsTripARuleAndDriftAndSteadyTrafficNeither(t *testing.T) {
	r := begin(t)
	topic := r.Topic(3)
	random := rand.New(rand.NewPCG(1, 6))
	w := r.Start("run", "-c", profiling(r, topic, rig.Keys{
		"window": "3s", "rules": []rig.Keys{{"name": "positive_total", "expect": "record.total > 0"}},
	}))
	// Events are ten hours old, so no window waits for the clock, and none that follows counts as empty.
	at := time.Now().Add(-10 * time.Hour).Truncate(3 * time.Second)
	sent := 0
	send := func(windows int, spoilt func(i int) bool) (failing []rig.Sent, newest profile) {
		for range windows {
			lines := make([]string, 190+random.IntN(20))
			for i := range lines {
				lines[i] = fmt.Sprintf(`{"total": %.2f, "note": "n%d"}`, 1+random.ExpFloat64()*40, i)
				if spoilt(i) {
					lines[i] = `{"total": "", "note": "n"}`
				}
			}
			for i, s := range sendLines(topic, at, lines...) {
				sent++
				if spoilt(i) {
					failing = append(failing, s)
				}
			}
			at = at.Add(3 * time.Second)
		}
		awaitTotal(r, w, sent)
		r.Await(func() error {
			return rig.Want(profilesOf(r, w, "total=true").Profiles[0].Settled, "some window has not settled")
		})
		return failing, profilesOf(r, w, "limit=1").Profiles[0]
	}

	_, newest := send(20, func(int) bool { return false })
	expectJSON(t, "steady traffic", []any{newest.Drift, newest.Rules}, `[[],[{"Name":"positive_total","Failed":0}]]`)
	for _, p := range profilesOf(r, w, "").Profiles {
		if len(p.Drift) > 0 {
			t.Errorf("steady traffic drifts: %+v", p.Drift)
		}
	}
	metrics := w.Metrics()
	metrics.Expect(0, "weir_drift")
	metrics.Expect(0, "weir_rule_failures_total", "rule=positive_total")
	if delay := metrics.Sum("weir_event_delay_seconds", "percentile=95"); delay < 35_000 || delay > 37_000 {
		t.Errorf("events of ten hours ago have a delay of %v s", delay)
	}

	failing, newest := send(1, func(i int) bool { return i%4 == 0 })
	expectJSON(t, "the drift", newest.Drift, `[{"Measure":"empty_rate","Column":"total"}]`)
	expectJSON(t, "the empties and failures", []int{newest.column("total").Empties, newest.Rules[0].Failed}, fmt.Sprintf("[%d,%[1]d]", len(failing)))
	metrics = w.Metrics()
	metrics.Expect(1, "weir_drift", "topic="+topic.Name, "measure=empty_rate")
	metrics.Expect(float64(len(failing)), "weir_rule_failures_total", "rule=positive_total")

	var sample struct {
		Failures []struct {
			Value struct {
				Rule, Topic string
				Partition   int32
				Offset      int64
			}
		}
	}
	r.Await(func() error {
		w.GetJSON("/api/v1/pipelines/"+r.Name+"/failures", &sample)
		return rig.Want(len(sample.Failures) == 10, "the sample has %d failures", len(sample.Failures))
	})
	for _, failure := range sample.Failures {
		f := failure.Value
		if f.Rule != "positive_total" || f.Topic != topic.Name || !slices.ContainsFunc(failing, func(s rig.Sent) bool { return s.Partition == f.Partition && s.Offset == f.Offset }) {
			t.Errorf("%+v did not fail", f)
		}
	}
}

func TestASilentTopicGoesStale(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	w := r.Start("run", "-c", profiling(r, topic, rig.Keys{"max_age": "1h"}))
	w.Metrics().Expect(0, "weir_stale", "topic="+topic.Name)

	last := time.Now().Add(2*time.Second - time.Hour)
	sendLines(topic, last, `{"a": 1}`)
	age := w.AwaitMetric(1, "weir_stale").Sum("weir_event_age_seconds")
	if age < 3600 || age > time.Since(last).Seconds()+0.01 {
		t.Errorf("stale at an age of %v s", age)
	}
	r.Await(func() error {
		now := profilesOf(r, w, "").Topics[0]
		return rig.Want(now.Stale && now.Age > age, "the age has not grown from %v: %+v", age, now)
	})
	sendLines(topic, time.Now(), `{"a": 1}`)
	w.AwaitMetric(0, "weir_stale")
}

func TestARuleDeadLettersAndOnlyARunPublishes(t *testing.T) {
	r := begin(t)
	topic := r.Topic(2)
	sent := topic.SendEach(20, func(id int64) *kgo.Record {
		return &kgo.Record{Value: rig.Event{ID: id, Name: "Rumpelstiltskin", Amount: float64(id%5) * 9876.5}.Encode()}
	})
	config := r.Config(topic, rig.Config{
		Top:    rig.Keys{"results": []rig.Keys{{"log": true}}},
		Output: rig.Keys{"columns": rig.Keys{"drop": []string{"name", "amount"}}},
		Pipeline: rig.Keys{"dead_letters": rig.Keys{"table": rig.DeadLetters}, "quality": rig.Keys{
			"profile": rig.Keys{"top": []string{"name"}, "quantiles": []string{"amount"}, "group_by": []string{"name"}},
			"rules":   []rig.Keys{{"name": "paid", "expect": "record.amount > 0", "on_fail": "dead-letter"}, {"name": "odd", "expect": "record.id % 2 == 1"}},
		}},
	})
	w := r.Start("run", "-c", config)
	topic.AwaitCommitted()
	paid := slices.DeleteFunc(sent, func(s rig.Sent) bool { return s.ID%5 == 0 })
	r.ExpectOnce(rig.Table, paid)
	letters, err := r.BigQuery.Query(t.Context(), "select error_id, reason, count(*) from "+rig.DeadLetters+" group by 1, 2")
	if err != nil {
		t.Fatal(err)
	}
	expectJSON(t, "the dead letters", letters.Rows, `[["rule-failed","the record fails the rule paid",4]]`)
	total := awaitTotal(r, w, 20)
	expectJSON(t, "the rules", total.Rules, `[{"Name":"paid","Failed":4},{"Name":"odd","Failed":10}]`)
	if amount := total.column("amount"); !amount.Hidden || amount.Count != 20 || amount.Max != nil {
		t.Errorf("a dropped column has %+v", amount)
	}
	_, shown := w.Get("/api/v1/pipelines/" + r.Name + "/profiles")
	_, metrics := w.Get("/metrics")
	w.Stop()
	if log := w.Stderr(); !strings.Contains(log, `"newest_event"`) || strings.Contains(shown+metrics+log, "Rumpel") || strings.Contains(shown+log, "9876.5") {
		t.Errorf("the profile was not published, or shows what is hidden:\n%s\n%s", shown, log)
	}

	for _, command := range []struct {
		exit int
		args []string
	}{
		{0, []string{"preview"}}, {0, []string{"verify"}}, {1, []string{"dead-letters", "replay"}},
		{0, []string{"backfill", "--from", "1h", "--to", "now", "--table", "again"}},
	} {
		other := r.Start(append(command.args, "-c", config)...)
		other.ExpectExit(command.exit)
		if strings.Contains(other.Stderr(), "newest_event") {
			t.Errorf("%s published a profile", command.args)
		}
	}
	r.ExpectOnce("again", paid)
}
