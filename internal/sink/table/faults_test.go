package table_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/worker"
)

func TestAFailureOfTheServiceBlamesNoRowAndEndsUnaided(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		failure fakebq.Failure
		class   fault.Class
		id      fault.ID
	}{
		{fakebq.Failure{Code: codes.Unavailable}, fault.Passing, fault.Unavailable},
		{fakebq.Failure{Code: codes.Internal}, fault.Passing, fault.Unavailable},
		{fakebq.Failure{Code: codes.Aborted}, fault.Passing, fault.Unavailable},
		{fakebq.Failure{Code: codes.Canceled}, fault.Passing, fault.Unavailable},
		{fakebq.Failure{Code: codes.ResourceExhausted}, fault.Passing, fault.Quota},
		{fakebq.Failure{Code: codes.NotFound}, fault.Passing, fault.Propagating},
		{fakebq.Failure{Code: codes.InvalidArgument, StorageError: "KMS_SERVICE_ERROR"}, fault.Passing, fault.Unavailable},
		{fakebq.Failure{Code: codes.InvalidArgument, StorageError: "KMS_PERMISSION_DENIED"}, fault.NeedsPerson, fault.RequestRefused},
		{fakebq.Failure{Code: codes.InvalidArgument, Message: "Cannot route on empty project id ''"}, fault.Passing, fault.Unavailable},
		{fakebq.Failure{Code: codes.InvalidArgument}, fault.NeedsPerson, fault.RequestRefused},
		{fakebq.Failure{Code: codes.FailedPrecondition}, fault.NeedsPerson, fault.RequestRefused},
		{fakebq.Failure{Code: codes.Unauthenticated}, fault.NeedsPerson, fault.PermissionDenied},
	} {
		for _, inBand := range []bool{false, true} {
			t.Run(fmt.Sprint(c.failure.Code, c.failure.StorageError, " in band ", inBand), func(t *testing.T) {
				w := newWorld(t, worker.Config{})
				failure := c.failure
				failure.Call = fakebq.CallAppend
				failure.InBand = inBand
				to := w.prepare("t")
				w.server.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{failure}})
				receipt := w.send(to, rows(8, "x")...)
				w.awaitFailure(c.class, c.id)
				w.server.SetFaults(fakebq.Faults{})
				w.expect(receipt(), 8)
				w.expectRows("t", 8)
			})
		}
	}
}

func TestADenialThatNoGrantMendsHasItsOwnRemedy(t *testing.T) {
	w := newWorld(t, worker.Config{})
	to := w.prepare("t")
	for message, remedy := range map[string]string{
		"BigQuery Storage API has not been used in project 1 before or it is disabled.": "enable bigquery",
		"Streaming insert is not allowed in the free tier":                              "enable billing",
	} {
		w.server.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallGetStream, Code: codes.PermissionDenied, Message: message}}})
		if got := fault.Of(to.Stream.Table().CheckWrite(t.Context())); got.Class != fault.NeedsPerson || !strings.HasPrefix(got.Remedy, remedy) {
			t.Errorf("%s: got %v", message, got)
		}
	}
}

func TestWritingResumesAfterTenEOFsInARow(t *testing.T) {
	w := newWorld(t, worker.Config{})
	to := w.prepare("t")
	w.server.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallAppend, EOF: true, Times: 10}}})
	for range 10 {
		if err := to.Stream.Write(t.Context(), rows(1, "x")); err == nil || fault.Of(err).Class != fault.Passing {
			t.Fatalf("got %v, want a passing error", err)
		}
	}
	w.expect(w.send(to, rows(5, "x")...)(), 5)
	w.expectRows("t", 5)
	w.await("the broken connections to close", func() bool { return w.server.Stats().ConnectionsOpen == 0 })
}

func TestOnlyWhatIsNotStoredIsSentAgain(t *testing.T) {
	w := newWorld(t, worker.Config{RequestBytes: 100, InFlight: 2})
	to := w.prepare("t")
	w.server.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{
		{Call: fakebq.CallAppend, Code: codes.Unavailable, Skip: 3, Times: 2},
		{Call: fakebq.CallAppend, Code: codes.ResourceExhausted, Skip: 6, Times: 2},
	}})
	w.expect(w.send(to, rows(200, "x")...)(), 200)
	w.expectRows("t", 200)
	if met := w.server.Stats().InjectedFailures; met != 4 {
		t.Errorf("%d failures were met, want 4", met)
	}
}

func TestAStalledAppendEnds(t *testing.T) {
	w := newWorld(t, worker.Config{})
	w.client.SetPatience(time.Second)
	to := w.prepare("t")
	w.server.SetFaults(fakebq.Faults{Stall: true})

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := to.Stream.Write(ctx, rows(1, "x")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
	receipt := w.send(to, rows(3, "x")...)
	w.awaitFailure(fault.Passing, fault.Unavailable)
	w.server.SetFaults(fakebq.Faults{})
	w.expect(receipt(), 3)
}

// The library keeps a connection for each location, and one link stands for them all.
func TestAStalledAppendEndsWhileAnotherLocationAnswers(t *testing.T) {
	w := newWorld(t, worker.Config{})
	w.client.SetPatience(time.Second)
	w.rest("POST", "", `{"datasetReference": {"projectId": "p", "datasetId": "far"}, "location": "asia-south1"}`)
	far, err := w.client.Table(table.Name{Project: "p", Dataset: "far", Table: "stalled"}).Prepare(t.Context(), recordType(), evolve, table.Spec{})
	if err != nil {
		t.Fatal(err)
	}
	near := w.prepare("t")
	w.expect(w.send(far, row(0, "x"))(), 1)
	w.expect(w.send(near, row(0, "x"))(), 1)

	w.server.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallAppend, Table: "stalled", Stall: true, Times: 1}}})
	w.send(far, row(1, "x"))
	w.await("the row to be sent again", func() bool {
		w.expect(w.send(near, row(0, "x"))(), 1)
		result, err := w.server.Query(t.Context(), "select id from stalled where id = 1")
		return err == nil && len(result.Rows) > 0
	})
}

func TestThinTablesShareAConnectionAndAFailingOneLeavesIt(t *testing.T) {
	inEachChannel(t, func(w *world, outcomes fakebq.Outcomes) {
		var tables []*table.Prepared
		for i := range 8 {
			tables = append(tables, w.prepare(fmt.Sprint("t", i)))
		}
		round := func(id int, tables []*table.Prepared) {
			var receipts []func() worker.Receipt
			for _, to := range tables {
				receipts = append(receipts, w.send(to, row(id, "x")))
			}
			for _, receipt := range receipts {
				w.expect(receipt(), 1)
			}
		}
		round(0, tables)
		round(1, tables)
		w.await("one connection for all", func() bool { return w.server.Stats().ConnectionsOpen == 1 })

		w.server.SetFaults(fakebq.Faults{Outcomes: outcomes, Denials: []fakebq.Denial{{Permission: fakebq.TablesUpdateData, Table: "t0"}}})
		denied := w.send(tables[0], row(2, "x"))
		round(2, tables[1:])
		w.await("three denials", func() bool { return w.server.Stats().InjectedFailures >= 3 })
		for id, met := 3, w.server.Stats().InjectedFailures; w.server.Stats().InjectedFailures == met; id++ {
			if err := tables[1].Stream.Write(w.Context(), [][]byte{row(id, "x")}); err != nil {
				w.Fatalf("another table's denial reached this one: %v", err)
			}
			time.Sleep(10 * time.Millisecond)
		}
		w.server.SetFaults(fakebq.Faults{})
		w.expect(denied(), 1)
		w.expectRows("t0", 3)
		w.expectRows("t7", 3)
	})
}

func TestAConnectionClosedWhileIdleCostsNoRow(t *testing.T) {
	w := newWorld(t, worker.Config{})
	to := w.prepare("t")
	w.expect(w.send(to, row(0, "x"))(), 1)
	w.expect(w.send(to, row(1, "x"))(), 1)
	w.server.SetFaults(fakebq.Faults{IdleClose: fakebq.Duration(time.Millisecond)})
	w.await("the close", func() bool { return w.server.Stats().ConnectionsOpen == 0 })
	w.server.SetFaults(fakebq.Faults{})
	w.expect(w.send(to, row(2, "x"))(), 1)
	w.expectRows("t", 3)
}
