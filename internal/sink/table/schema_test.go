package table_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/worker"
)

const forever = fakebq.Duration(time.Hour)

func TestARequiredColumnThatNothingFeedsIsAHoldThatNamesIt(t *testing.T) {
	w := newWorld(t, worker.Config{})
	w.create(`{"name": "tenant", "type": "STRING", "mode": "REQUIRED"}`)
	_, err := w.client.Table(named("t")).Prepare(t.Context(), recordType(), layout.Policy{}, table.Spec{})
	if err == nil || fault.Of(err).Class != fault.NeedsPerson || !strings.Contains(err.Error(), "tenant") {
		t.Fatalf("got %v, want a hold that names the column", err)
	}
	w.rest("PATCH", "/d/tables/t", `{"schema": {"fields": [{"name": "id", "type": "INTEGER"}, {"name": "tenant", "type": "STRING"}]}}`)
	to, err := w.client.Table(named("t")).Prepare(t.Context(), recordType(), layout.Policy{}, table.Spec{})
	if err != nil {
		t.Fatal(err)
	}
	w.expect(w.send(to, row(0, ""))(), 1)
}

func TestRowsWaitForBigQueryToSeeAChange(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		existing string
		delay    fakebq.Faults
	}{
		"a new table":      {"", fakebq.Faults{NewTableDelay: forever}},
		"a new column":     {`{"name": "other", "type": "STRING"}`, fakebq.Faults{NewColumnDelay: forever}},
		"a relaxed column": {`{"name": "text", "type": "STRING", "mode": "REQUIRED"}`, fakebq.Faults{RelaxedColumnDelay: forever}},
		"a relaxed column that nothing feeds": {
			`{"name": "other", "type": "STRING", "mode": "REQUIRED"}`, fakebq.Faults{RelaxedColumnDelay: forever},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inEachChannel(t, func(w *world, outcomes fakebq.Outcomes) {
				if c.existing != "" {
					w.create(c.existing)
				}
				faults := c.delay
				faults.Outcomes = outcomes
				w.server.SetFaults(faults)
				receipt := w.send(w.prepare("t"), row(0, "x"), row(1, ""), row(2, "x"))
				w.awaitFailure(fault.Passing, fault.Propagating)
				w.server.SetFaults(fakebq.Faults{Outcomes: outcomes})
				w.expect(receipt(), 3)
				w.expectRows("t", 3)
			})
		})
	}
}

func TestOldRowsDoNotWaitForANewColumn(t *testing.T) {
	w := newWorld(t, worker.Config{})
	w.expect(w.send(w.prepare("t"), row(0, "x"))(), 1)
	w.server.SetFaults(fakebq.Faults{NewColumnDelay: forever})
	newer := w.send(w.prepare("t", "note"), row(1, "x"))
	w.awaitFailure(fault.Passing, fault.Propagating)
	w.expect(w.send(w.prepare("t"), row(2, "x"))(), 1)
	w.server.SetFaults(fakebq.Faults{})
	w.expect(newer(), 1)
	w.expectRows("t", 3)
}

func TestPodsThatChangeATableTogetherLoseNoColumn(t *testing.T) {
	w := newWorld(t, worker.Config{})
	// The delays let every pod read before any writes.
	delay := fakebq.Duration(100 * time.Millisecond)
	w.server.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallInsertTable, Delay: delay}, {Call: fakebq.CallPatchTable, Delay: delay}}})
	var pods sync.WaitGroup
	for i := range 6 {
		target := w.open().Table(table.Name{Project: "p", Dataset: "missing", Table: "t"})
		pods.Go(func() {
			for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
				_, err := target.Prepare(t.Context(), recordType("common", fmt.Sprint("own_", i%3)), evolve, table.Spec{})
				if err == nil {
					return
				}
				if fault.Of(err).Class != fault.Passing || time.Since(began) > deadline {
					t.Error(err)
					return
				}
			}
		})
	}
	pods.Wait()
	resource := w.rest("GET", "/missing/tables/t", "")
	for _, column := range []string{"common", "own_0", "own_1", "own_2"} {
		if strings.Count(resource, `"`+column+`"`) != 1 {
			t.Errorf("want %s once in %s", column, resource)
		}
	}
	if stats := w.server.Stats(); stats.TablesCreated != 1 || stats.TablePatches != 2 {
		t.Errorf("%d creations and %d patches, want 1 and 2", stats.TablesCreated, stats.TablePatches)
	}
}

func TestAPatchLeavesTheRestAsItFoundIt(t *testing.T) {
	w := newWorld(t, worker.Config{})
	w.create(`{"name": "text", "type": "STRING", "maxLength": "77", "description": "Kept.", "policyTags": {"names": ["projects/p/locations/us/taxonomies/1/policyTags/2"]}},
		{"name": "region", "type": "STRING", "defaultValueExpression": "'EU'"},
		{"name": "card", "type": "RECORD", "fields": [
			{"name": "number", "type": "NUMERIC", "precision": "19", "description": "Nested.", "policyTags": {"names": ["projects/p/locations/us/taxonomies/1/policyTags/3"]}}]}`)
	w.server.SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: fakebq.TablesSetCategory}}})
	w.prepare("t", "note")
	resource := w.rest("GET", "/d/tables/t", "")
	for _, kept := range []string{`"note"`, `"77"`, "Kept.", "Nested.", "policyTags/2", "policyTags/3", "'EU'", `"19"`} {
		if !strings.Contains(resource, kept) {
			t.Errorf("want %s in %s", kept, resource)
		}
	}
}

func TestRowsForADroppedTableOrColumnAreHandedBack(t *testing.T) {
	t.Parallel()
	for name, remaining := range map[string]string{"table": "", "column": `{"name": "at", "type": "TIMESTAMP"}`} {
		t.Run(name, func(t *testing.T) {
			inEachChannel(t, func(w *world, _ fakebq.Outcomes) {
				old := w.prepare("t")
				w.expect(w.send(old, row(0, "x"))(), 1)
				w.expect(w.send(old, row(1, "x"))(), 1)
				// The stand-in runs no DDL, so a column is dropped by making the table again.
				w.rest("DELETE", "/d/tables/t", "")
				if remaining != "" {
					w.create(remaining)
				}
				w.expectStale(w.send(old, rows(3, "x")...)(), 3)
				if old.Current() {
					w.Error("the old route still counts as current")
				}
				w.expect(w.send(w.prepare("t"), rows(3, "x")...)(), 3)
				w.expectRows("t", 3)
			})
		})
	}
}

func TestARefusedDescriptorIsAHoldInBigQuerysWords(t *testing.T) {
	inEachChannel(t, func(w *world, _ fakebq.Outcomes) {
		w.create(`{"name": "at", "type": "TIMESTAMP", "timestampPrecision": "12"}`)
		err := w.prepare("t").Stream.Write(w.Context(), rows(2, "x"))
		_, searched := errors.AsType[*worker.Rejection](err)
		if searched || fault.Of(err).Class != fault.NeedsPerson || !strings.Contains(err.Error(), "mismatched with BigQuery field at at") {
			w.Errorf("got %v, want a hold that names the column", err)
		}
	})
}

func TestRESTRefusalsAreClassedByReason(t *testing.T) {
	w := newWorld(t, worker.Config{})
	for _, c := range []struct {
		failure fakebq.Failure
		class   fault.Class
		says    string
	}{
		{fakebq.Failure{Call: fakebq.CallInsertTable, Code: codes.PermissionDenied, Reason: "rateLimitExceeded"}, fault.Passing, "403"},
		{fakebq.Failure{Call: fakebq.CallInsertTable, Code: codes.ResourceExhausted}, fault.Passing, "403"},
		{fakebq.Failure{Call: fakebq.CallGetTable, Code: codes.Unavailable}, fault.Passing, "503"},
		{fakebq.Failure{Call: fakebq.CallInsertTable, Code: codes.PermissionDenied}, fault.NeedsPerson, "bigquery.tables.create"},
		{fakebq.Failure{Call: fakebq.CallGetTable, Code: codes.PermissionDenied}, fault.NeedsPerson, "bigquery.tables.get"},
		{fakebq.Failure{Call: fakebq.CallGetTable, Code: codes.PermissionDenied, Reason: "accessNotConfigured"}, fault.NeedsPerson, "enable bigquery"},
		{fakebq.Failure{Call: fakebq.CallInsertTable, Code: codes.PermissionDenied, Reason: "billingNotEnabled"}, fault.NeedsPerson, "enable billing"},
		{fakebq.Failure{Call: fakebq.CallInsertTable, Code: codes.InvalidArgument}, fault.NeedsPerson, "p.d.t"},
	} {
		w.server.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{c.failure}})
		_, err := w.open().Table(named("t")).Prepare(t.Context(), recordType(), evolve, table.Spec{})
		if err == nil || fault.Of(err).Class != c.class || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%+v: got %v, want a %s error that says %s", c.failure, err, c.class, c.says)
		}
	}
}
