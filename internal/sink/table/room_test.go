package table_test

import (
	"testing"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/support/budget"
	"github.com/weir/weir/worker"
)

func TestOneTableTooManyHoldsAndTheOthersGoOn(t *testing.T) {
	w := newWorld(t, worker.Config{})
	client := w.open()
	client.ChargeTo(budget.New(16 << 10))
	prepare := func(name string) error {
		_, err := client.Table(named(name)).Prepare(t.Context(), recordType(), layout.Policy{Evolve: true}, table.Spec{})
		return err
	}
	if err := prepare("first"); err != nil {
		t.Fatal(err)
	}
	if err := prepare("second"); err == nil || fault.Of(err).Class != fault.NeedsPerson {
		t.Errorf("got %v, want a hold", err)
	}
	if err := prepare("first"); err != nil {
		t.Errorf("the table that was in use: %v", err)
	}
}
