package table_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/worker"
)

func TestRowsOutsideThePartitionWindowAreRefusedAndTheRestLandOnce(t *testing.T) {
	inEachChannel(t, func(w *world, outcomes fakebq.Outcomes) {
		w.server.SetFaults(fakebq.Faults{Outcomes: outcomes, MaxRowErrors: 1})
		batch := rows(100, "x")
		for _, i := range []int{1, 40} {
			batch[i] = protowire.AppendVarint(append(batch[i], 3<<3), 1) // at, in 1970
		}
		w.expect(w.send(w.prepare("t"), batch...)(), 98, 1, 40)
		w.expectRows("t", 98)
	})
}

func TestALargeBatchIsCutByBytes(t *testing.T) {
	w := newWorld(t, worker.Config{})
	w.expect(w.send(w.prepare("t"), rows(500, strings.Repeat("x", 30_000))...)(), 500)
	w.expectRows("t", 500)
	if largest := w.server.Stats().LargestRequestBytes; largest > 1_010_000 {
		t.Errorf("a request had %d bytes", largest)
	}
}

func TestARowOverTheLimitTakesNoLargeNeighbourWithIt(t *testing.T) {
	w := newWorld(t, worker.Config{})
	to := w.prepare("t")
	// The stall lines both up before the first ends its connection.
	w.server.SetFaults(fakebq.Faults{Stall: true})
	over := w.send(to, row(0, strings.Repeat("x", 20_000_000)))
	w.await("the first request", func() bool { return w.server.Stats().AppendRequests == 1 })
	large := w.send(to, row(1, strings.Repeat("x", 9_500_000)))
	w.await("the second request", func() bool { return w.server.Stats().AppendRequests == 2 })
	w.server.SetFaults(fakebq.Faults{Outcomes: fakebq.Outcomes{Channel: fakebq.RPCLevel}})

	w.expect(over(), 0, 0)
	w.expect(large(), 1)
}

func TestARowFarOverTheLimitIsRefusedUnsent(t *testing.T) {
	w := newWorld(t, worker.Config{})
	receipt := w.send(w.prepare("t"), row(0, "x"), make([]byte, 22<<20), row(2, "x"))()
	w.expect(receipt, 2, 1)
	if !t.Failed() && fault.Of(receipt.Refused[0].Reason).ID != fault.OverLimit {
		t.Errorf("refused with %v", receipt.Refused[0].Reason)
	}
	if largest := w.server.Stats().LargestRequestBytes; largest > 1_000_000 {
		t.Errorf("a request had %d bytes", largest)
	}
}

func TestAQuotedValueCannotPassForBigQuerysOwnWords(t *testing.T) {
	w := newWorld(t, worker.Config{})
	to := w.prepare("t")
	refuse := func(message, value string) error {
		w.server.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallAppend, Code: codes.InvalidArgument, Message: message, InBand: true}}})
		return to.Stream.Write(t.Context(), [][]byte{row(0, value)})
	}
	for _, value := range []string{"This is a required field", "cannot be empty", "secret extra fields"} {
		err := refuse("Invalid geography '"+value+"' in field text", value)
		if _, searched := errors.AsType[*worker.Rejection](err); !searched || strings.Contains(err.Error(), value) {
			t.Errorf("%q: got %v, want a search for the row that does not quote it", value, err)
		}
	}
	for message, value := range map[string]string{"Field value of text cannot be empty.": "cannot be empty", "Field 'text' cannot be empty.": "x"} {
		if err := refuse(message, value); fault.Of(err).ID != fault.Propagating {
			t.Errorf("%q: got %v, want a wait", message, err)
		}
	}
}

func TestRowsAreNotBlamedForAColumnWhoseTypeHasChanged(t *testing.T) {
	w := newWorld(t, worker.Config{})
	w.create(`{"name": "text", "type": "STRING"}`)
	to := w.prepare("t")
	schema := w.rest("GET", "/d/tables/t", "")
	w.rest("DELETE", "/d/tables/t", "")
	w.rest("POST", "/d/tables", strings.Replace(schema, `"STRING"`, `"JSON"`, 1))
	time.Sleep(table.Fresh)
	w.expectStale(w.send(to, row(0, "plain text"))(), 1)
}

func (w *world) expectStale(receipt worker.Receipt, n int) {
	w.Helper()
	for _, refusal := range receipt.Refused {
		if errors.Is(refusal.Reason, table.ErrStale) {
			n--
		}
	}
	if n != 0 {
		w.Errorf("got %+v, want every row handed back as stale", receipt)
	}
}
