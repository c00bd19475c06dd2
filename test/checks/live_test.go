package checks

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

func TestAnHourBehindWithAnIdlePartitionOnlyTheDroppedRecordsAreMissed(t *testing.T) {
	w := newWorld(t)
	source := w.Topic(3)
	target := w.Topic(3)
	// The third partitions stay empty. The answers are bulky, so that they take many more fetches than the requests.
	s := w.stream(10, 2, 3000)
	source.Produce(s.requests...)
	ahead := &kgo.Record{Timestamp: time.Now().Add(55 * time.Minute), Value: []byte(`{"ref":"3"}`)} // Kafka refuses more than an hour
	wrongClock := w.record(50*time.Minute, 0, `{"ref":"nobody"}`)
	twice := w.record(16*time.Second, 1, `{"ref":"1"}`)
	target.Through(w.Producer(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(32<<10))).
		Produce(slices.Insert(s.answers, 5, ahead, wrongClock, twice, w.record(0, 0, "{broken"))...)

	weir := w.Start("run", "-c", w.config(nil, accuracy(w.Name, source, target, "200ms")))
	source.AwaitCommitted()
	w.awaitClosed(51*time.Minute, source, target)
	results := w.awaitTotal(weir, w.Name, 1000)
	for minute, result := range results[:10] {
		w.expect("a window", []any{result.Tmst, result.number("total"), result.number("matched"), result.number("miss"), result.Value["passed"]},
			[]any{w.start.Add(time.Duration(minute) * time.Minute).UnixMilli(), 100, 96, 4, false})
	}
	w.expect("the misses", misses(weir, w.Name), s.missed())
	for name, want := range map[string]int{"total": 1000, "target_total": 962, "duplicates": 1, "extras": 1, "future": 1, "undecodable": 1, "late": 0} {
		w.expect(name, sum(results, name), want)
	}
	metrics := weir.Metrics()
	metrics.Expect(0.96, "weir_check_matched_ratio", "check="+w.Name)
	metrics.Expect(40, "weir_check_missed_total")
	metrics.Expect(10, "weir_check_windows_total", "outcome=failed")

	source.Produce(w.record(time.Minute, 2, `{"id":-1}`))
	weir.AwaitMetric(1, "weir_check_records_total", "side=source", "fate=late")
	source.AwaitCommitted()
	target.AwaitCommitted()
	w.expect("the results after a late record", all(weir, w.Name, "results"), results)
	weir.Stop()
}

func TestASilentTargetMissesEverythingAndAQueryFollowsItsTopic(t *testing.T) {
	w := newWorld(t)
	source := w.Topic(2)
	target := w.Topic(2)
	w.start = time.Now().Truncate(100 * time.Millisecond)
	var want []string
	for id := range 20 {
		r := w.record(time.Duration(id)*10*time.Millisecond, id%2, `{"id":%d}`, id)
		source.Produce(r)
		want = append(want, fmt.Sprintf(`%s/%d@%d {"id":%d}`, r.Topic, r.Partition, r.Offset, id))
	}
	slices.Sort(want)
	silent := accuracy(w.Name, source, target, "200ms")
	silent["window"] = "100ms"
	silent["accuracy"].(keys)["within"] = "300ms"
	query := keys{"name": w.Name + "-sql", "window": "100ms", "idle_after": "200ms", "sql": keys{
		"source": keys{"topic": source.Name, "format": "json"}, "query": "select count(*) as total, max(id) as most, max(message_offset) as last from source",
		"expect": "result.most < 10",
	}}
	weir := w.Start("run", "-c", w.config(nil, silent, query))
	w.expect("matched", sum(w.awaitTotal(weir, w.Name, 20), "matched"), 0)
	w.expect("the misses", misses(weir, w.Name), want)
	weir.Metrics().Expect(0, "weir_check_matched_ratio")

	results := w.awaitTotal(weir, w.Name+"-sql", 20)
	w.expect("the query's windows", []any{results[0].Value, results[1].Value},
		[]any{map[string]any{"total": 10.0, "most": 9.0, "last": 4.0, "weir": map[string]any{"passed": true}}, map[string]any{"total": 10.0, "most": 19.0, "last": 9.0, "weir": map[string]any{"passed": false}}})
	weir.Metrics().Expect(19, "weir_check_value", "check="+w.Name+"-sql", "column=most")
	weir.Metrics().Expect(0, "weir_check_passed", "check="+w.Name+"-sql")
}

func TestAKillInTheMiddleOfAWindowChangesNothing(t *testing.T) {
	w := newWorld(t)
	source := w.Topic(3)
	target := w.Topic(2)
	s := w.stream(5, 2, 0)
	scratch := t.TempDir()
	for i, r := range s.requests {
		r.Partition = int32(i % 3)
	}
	const cut = 150 * time.Second
	requests, laterRequests := w.until(cut, s.requests)
	answers, laterAnswers := w.until(cut, s.answers)
	source.Produce(requests...)
	target.Produce(answers...)
	config := w.config(keys{
		"kafka": keys{"brokers": []string{w.Broker}, "session_timeout": "2s"}, "scratch": keys{"dir": scratch},
		"results": []keys{{"topic": w.Name + "-results"}},
	}, accuracy(w.Name, source, target, "1h"))

	first := w.Start("run", "-c", config)
	w.awaitClosed(2*time.Minute, source, target)
	// The third window needs targets from 20 s before it, and their sources from 40 s before.
	for topic, records := range map[*rig.Topic][]*kgo.Record{source: s.requests, target: s.answers} {
		unneeded, _ := w.until(map[*rig.Topic]time.Duration{source: 80 * time.Second, target: 100 * time.Second}[topic], records)
		want := make([]int64, topic.Partitions)
		for _, r := range unneeded {
			want[r.Partition]++
		}
		w.expect("the commit of "+topic.Name, topic.Committed(), want)
	}
	first.Kill()
	killed := time.Now()
	if left, err := os.ReadDir(scratch); len(left) > 0 || err != nil {
		t.Errorf("the scratch folder has %v, %v", left, err)
	}

	source.Produce(laterRequests...)
	target.Produce(laterAnswers...)
	w.tick(7*time.Minute, source, target)
	pods := []*rig.Weir{w.Start("run", "-c", config), w.Start("run", "-c", config)}
	for _, pod := range pods {
		results := w.awaitTotal(pod, w.Name, 500)
		for minute, result := range results[:5] {
			w.expect("a window", []any{result.number("total"), result.number("miss"), result.number("extras") + result.number("duplicates") + result.number("late"), result.Emitted.Before(killed)},
				[]any{100, 4, 0, minute < 2})
		}
		w.Await(func() error { return rig.Want(len(misses(pod, w.Name)) >= 20, "the misses are not all read back") })
		w.expect("the misses", misses(pod, w.Name), s.missed())
	}
}

func TestOneProcessOwnsEveryPartitionAndHandsThemOn(t *testing.T) {
	w := newWorld(t)
	source := w.Topic(3)
	target := w.Topic(5)
	config := w.config(keys{"kafka": keys{"brokers": []string{w.Broker}, "session_timeout": "3s"}}, accuracy(w.Name, source, target, "1h"))
	pods := []*rig.Weir{w.Start("run", "-c", config), w.Start("run", "-c", config), w.Start("run", "-c", config)}
	for ; len(pods) > 1; pods = pods[1:] {
		w.Await(func() error {
			var states []string
			for i, pod := range pods {
				var status struct{ Checks []struct{ State string } }
				pod.GetJSON("/api/v1/status", &status)
				if status.Checks[0].State == "running" {
					pods[i] = pods[0]
					pods[0] = pod
				}
				states = append(states, status.Checks[0].State)
			}
			slices.Sort(states)
			groups, _ := w.Admin.DescribeGroups(t.Context(), w.Group) // tried again
			var shares []int
			for _, member := range groups[w.Group].Members {
				if assigned, ok := member.Assigned.AsConsumer(); ok && len(assigned.Topics) == 2 {
					shares = append(shares, len(assigned.Topics[0].Partitions)+len(assigned.Topics[1].Partitions))
				}
			}
			want := append([]string{"running"}, slices.Repeat([]string{"standby"}, len(pods)-1)...)
			return rig.Want(slices.Equal(states, want) && slices.Equal(shares, []int{8}), "the pods are %v, and hold %v partitions", states, shares)
		})
		pods[0].Stop()
	}
	pods[0].AwaitMetric(1, "weir_check_owner")
}

func TestAnOpenTransactionHoldsItsWindowAndAnAbortedOneMatchesNothing(t *testing.T) {
	w := newWorld(t)
	source := w.Topic(1)
	target := w.Topic(1)
	silent := w.Topic(1)
	source.Produce(w.record(0, 0, `{"id":1}`), w.record(0, 0, `{"id":2}`))
	producer := w.Producer(kgo.TransactionalID(w.Name), kgo.TransactionTimeout(10*time.Minute))
	w.must(producer.BeginTransaction())
	target.Through(producer).Produce(w.record(time.Second, 0, `{"ref":1}`))
	w.must(producer.EndTransaction(t.Context(), kgo.TryAbort))
	w.must(producer.BeginTransaction())
	target.Through(producer).Produce(w.record(time.Second, 0, `{"ref":2}`))

	weir := w.Start("run", "-c", w.config(nil, accuracy(w.Name, source, target, "50ms"), accuracy(w.Name+"-clock", source, silent, "1s")))
	w.awaitTotal(weir, w.Name+"-clock", 2) // so the other has long been idle
	w.expect("the results while the transaction is open", len(all(weir, w.Name, "results")), 0)
	w.must(producer.EndTransaction(t.Context(), kgo.TryCommit))
	w.awaitTotal(weir, w.Name, 2)
	w.expect("the misses", misses(weir, w.Name), []string{source.Name + `/0@0 {"id":1}`})
}

func TestRecordsDeletedUnreadMakeWindowsIncompleteAndNoMisses(t *testing.T) {
	w := newWorld(t)
	source := w.Topic(1)
	target := w.Topic(1)
	s := w.stream(6, 1, 0)
	requests, laterRequests := w.until(90*time.Second, s.requests)
	answers, laterAnswers := w.until(90*time.Second, s.answers)
	source.Produce(requests...)
	target.Produce(answers...)
	config := w.config(nil, accuracy(w.Name, source, target, "1h"))
	weir := w.Start("run", "-c", config)
	w.awaitClosed(time.Minute, source, target)
	weir.Stop()

	source.Produce(laterRequests...)
	target.Produce(laterAnswers...)
	w.tick(8*time.Minute, source, target)
	gone, _ := w.until(3*time.Minute, s.answers)
	needed := target.Committed()[0]
	target.DeleteBefore(0, int64(len(gone)))
	weir = w.Start("run", "-c", config)
	var got []string
	for _, result := range w.awaitTotal(weir, w.Name, 500)[:5] {
		got = append(got, fmt.Sprint(result.Value["incomplete"], result.number("matched")+result.number("miss")+result.number("unverifiable"), result.number("miss")))
	}
	// Of the fourth minute's drops, at 1.8, 16.8, 31.8 and 46.8 s, two are within reach of what was lost.
	w.expect("the windows", got, []string{"true 100 0", "true 100 0", "true 100 2", "<nil> 100 4", "<nil> 100 4"})
	for _, line := range misses(weir, w.Name) {
		if !slices.Contains(s.missed(), line) {
			t.Errorf("%s was not dropped", line)
		}
	}
	weir.Metrics().Expect(float64(int64(len(gone))-needed), "weir_check_records_total", "fate=lost")
}

func TestNothingIsCommittedUntilItsResultIsDelivered(t *testing.T) {
	w := newWorld(t)
	source := w.Topic(1)
	target := w.Topic(1)
	source.Produce(w.record(0, 0, `{"id":1}`))
	blocker := w.WriteFile("results", "a file, where a folder should be")
	config := w.config(keys{"results": []keys{{"url": "file://" + blocker}}}, accuracy(w.Name, source, target, "100ms"))
	weir := w.Start("run", "-c", config)
	w.awaitTotal(weir, w.Name, 1)
	weir.AwaitMetric(1, "weir_results_failing")
	weir.Kill()
	if committed := source.Committed()[0]; committed > 0 || w.closedThrough(source).After(w.start) {
		t.Errorf("the commit is at %d, closed through %s", committed, w.closedThrough(source))
	}
	w.check(1, "-c", config, "--results-timeout", "100ms")
	w.must(os.Remove(blocker))
	w.check(1, "-c", config)
	if written, _ := filepath.Glob(filepath.Join(blocker, "*")); len(written) == 0 {
		t.Error("weir check delivered nothing")
	}
}

func TestAMissingTopicHoldsTheCheckUntilItExists(t *testing.T) {
	w := newWorld(t)
	source := w.Topic(1)
	target := &rig.Topic{Name: w.Name + "-later"}
	source.Produce(w.record(0, 0, `{"id":1}`))
	config := w.config(nil, accuracy(w.Name, source, target, "100ms"))
	weir := w.Start("run", "-c", config)
	weir.AwaitMetric(1, "weir_check_held")
	w.Start("status", "--url", weir.URL()).ExpectExit(1)
	w.Start("validate", "--connect", "-c", config).ExpectExit(1)
	_, err := w.Admin.CreateTopic(t.Context(), 1, 1, nil, target.Name)
	w.must(err)
	w.awaitTotal(weir, w.Name, 1)
	weir.AwaitMetric(0, "weir_check_held")
}
