package schemas

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sandbox/fakebq"
)

// forGood is a delay that lasts until the test clears it.
const forGood = fakebq.Duration(time.Hour)

// waitOutRefusals checks that rows which BigQuery is not ready for wait uncommitted, and then lets them in.
func (w *world) waitOutRefusals(committed int) {
	w.Helper()
	w.await("appends to be refused", func() bool { return w.box.BigQuery().Stats().RejectedRequests >= 2 })
	if got := w.committed("events", "events"); got != committed {
		w.Errorf("%d records are committed, and only %d are stored", got, committed)
	}
	w.box.BigQuery().SetFaults(fakebq.Faults{})
	w.catchUp()
	w.expectLetters()
}

func TestANewColumnIsWaitedFor(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		before := numbered(`{"id":%d}`, 0, 30)
		after := numbered(`{"id":%[1]d,"note":"n%[1]d"}`, 30, 60)
		w.produce(f, event(id), before...)
		w.start(events(f, "", ""))
		w.catchUp()

		w.box.BigQuery().SetFaults(fakebq.Faults{NewColumnDelay: forGood})
		w.produce(f, event(id, text.called("note")), after...)
		w.waitOutRefusals(len(before))
		w.expectColumns("events", "id INTEGER, note STRING")
		w.expectRows("events", slices.Concat(before, after)...)
	})
}

func TestAFieldIsAddedInsideAList(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		version := func(fields ...field) field { return event(record("order", list(record("items", fields...)))) }
		sku := text.called("sku")
		lines := []string{`{"order":{"items":[{"sku":"a"}]}}`, `{"order":{"items":[{"sku":"b"},{"sku":"c","state":"sent"}]}}`, `{"order":{"items":[{"sku":"d"}]}}`}
		w.produce(f, version(sku), lines[0])
		w.start(events(f, "", ""))
		w.catchUp()
		w.produce(f, version(text.called("state"), sku), lines[1])
		w.produce(f, version(sku), lines[2])
		w.catchUp()
		w.expectColumns("events", "order {items []{sku STRING, state STRING}}")
		w.expectRows("events", lines...)
	})
}

func TestADroppedFieldsColumnStaysAndIsRelaxed(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.createTable("events", "id INTEGER", "legacy STRING REQUIRED", "in RECORD", "in.x INTEGER", "in.legacy STRING REQUIRED")
		w.box.BigQuery().SetFaults(fakebq.Faults{RelaxedColumnDelay: forGood})
		legacy := required(text.called("legacy"))
		x := integer.called("x")
		before := `{"id":1,"legacy":"a","in":{"x":1,"legacy":"b"}}`
		after := `{"id":2,"tier":"gold","in":{"x":2}}`
		w.produce(f, event(id, legacy, record("in", x, legacy)), before)
		w.start(events(f, "", ""))
		w.catchUp()

		w.produce(f, event(id, text.called("tier"), record("in", x)), after)
		w.waitOutRefusals(1)
		w.expectColumns("events", "id INTEGER, legacy STRING, in {x INTEGER, legacy STRING}, tier STRING")
		w.expectRows("events", before, after)
	})
}

func TestAnUpdateLeavesAnOperatorsColumnsAlone(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.createTable("events", "updated DATETIME", "ID NUMERIC", "by_hand GEOGRAPHY")
		table := w.table("events")
		table.Schema.Fields[0].Description = "By the wall clock."
		table.Labels = map[string]string{"team": "data"}
		_, err := w.bigQuery().Tables.Patch(project, dataset, "events", table).Do()
		w.must(err)

		const sent, stored = `"updated":"2024-02-29T12:00:00.000001Z"`, `"updated":"2024-02-29T12:00:00.000001"`
		w.produce(f, event(instant.called("updated"), id), `{`+sent+`,"id":1}`)
		w.start(events(f, "", ""))
		w.catchUp()
		w.produce(f, event(instant.called("updated"), id, text.called("note")), `{`+sent+`,"id":2,"note":"a"}`)
		w.catchUp()
		w.expectColumns("events", "updated DATETIME, ID NUMERIC, by_hand GEOGRAPHY, note STRING")
		w.expectRows("events", `{`+stored+`,"ID":"1"}`, `{`+stored+`,"ID":"2","note":"a"}`)
		table = w.table("events")
		w.expectSame("settings", []string{table.Schema.Fields[0].Description, table.Labels["team"]}, []string{"By the wall clock.", "data"})
	})
}

// startGroup starts pods of one group, and waits until each has partitions of its own.
func (w *world) startGroup(n int, pipeline string) (pods []*pod) {
	w.Helper()
	w.createTopic("events")
	for range n {
		pods = append(pods, w.start(pipeline))
	}
	w.await("the partitions to be shared", func() bool {
		assigned := 0
		for _, p := range pods {
			own := len(p.status().Partitions)
			assigned += own
			if own == 0 {
				return false
			}
		}
		return assigned == partitions
	})
	return pods
}

func TestPodsRaceIntoTheUpdateRateLimit(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.createTable("events", "id INTEGER") // unpartitioned, so it takes five updates in ten seconds
		pods := w.startGroup(partitions, events(f, "", ""))
		bigQuery := w.box.BigQuery()

		// Each pod has read the table and sent its update before any is answered.
		bigQuery.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallPatchTable, Stall: true}}})
		lines := numbered(`{"id":%[1]d,"note":"n%[1]d"}`, 0, 30)
		w.produce(f, event(id, text.called("note")), lines...)
		w.await("every pod's update", func() bool { return bigQuery.Stats().InjectedFailures >= partitions })
		limit := fakebq.Failure{Call: fakebq.CallPatchTable, Code: codes.PermissionDenied, Reason: "rateLimitExceeded"}
		bigQuery.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{limit}})
		w.catchUp()
		if patches := bigQuery.Stats().TablePatches; patches != 1 {
			w.Errorf("the same change was made %d times", patches)
		}

		// Then each meets a field of its own, while updates are refused.
		for _, name := range []string{"a", "b", "c"} {
			lines = append(lines, `{"`+name+`":true}`)
			w.produce(f, event(boolean.called(name)), lines[len(lines)-1])
		}
		for _, p := range pods {
			if trouble := w.awaitTrouble(p); trouble.Held || trouble.ID != fault.Quota {
				w.Errorf("%+v", trouble)
			}
		}
		bigQuery.SetFaults(fakebq.Faults{})
		w.catchUp()
		w.expectRows("events", lines...)
		w.expectLetters()
	})
}

func TestTheStandInsOwnRateLimitIsWaitedOut(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "id INTEGER")
	w.startGroup(partitions, events(avro, "", ""))
	var lines []string
	for n := 0; w.box.BigQuery().Stats().RateLimited == 0; n++ {
		if n == 50 {
			w.Fatal("the limit was never reached")
		}
		name := fmt.Sprint("field", n)
		added := numbered(`{"id":%[1]d,"`+name+`":%[1]d}`, 0, partitions)
		lines = append(lines, added...)
		w.produce(avro, event(id, integer.called(name)), added...)
		w.catchUp()
	}
	w.expectRows("events", lines...)
	w.expectLetters()
}

func TestASchemaChangedUnderLiveTrafficWithTwoPodsLosesNoValue(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.box.BigQuery().SetFaults(fakebq.Faults{NewColumnDelay: fakebq.Duration(200 * time.Millisecond)})
		pods := w.startGroup(2, events(f, "", ""))
		sku := text.called("sku")
		note := text.called("note")
		versions := []struct {
			root field
			line string
		}{
			{event(id, list(record("items", sku))), `{"id":%[1]d,"items":[{"sku":"s%[1]d"}]}`},
			{event(id, note, list(record("items", sku))), `{"id":%[1]d,"note":"n%[1]d","items":[{"sku":"s%[1]d"}]}`},
			{event(id, note, list(record("items", integer.called("n"), sku))), `{"id":%[1]d,"note":"n%[1]d","items":[{"n":%[1]d,"sku":"s%[1]d"}]}`},
			{event(id, record("buyer", double.called("score"))), `{"id":%[1]d,"buyer":{"score":%[1]d.5}}`},
		}
		// Producers upgrade one by one, so every older version goes on beside the newest.
		var lines []string
		for round := range 5 * len(versions) {
			for _, version := range versions[:round/5+1] {
				more := numbered(version.line, len(lines), len(lines)+20)
				lines = append(lines, more...)
				w.produce(f, version.root, more...)
			}
			if round%5 == 0 {
				w.await("the pods to be under way", func() bool { return w.committed("events", "events") >= len(lines)/2 })
			}
		}
		w.catchUp()
		w.expectRows("events", lines...)
		w.expectLetters()
		for _, p := range pods {
			if p.counts().Written == 0 {
				w.Error("one pod did all the work")
			}
		}
	})
}
