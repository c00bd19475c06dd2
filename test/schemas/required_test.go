package schemas

import (
	"testing"

	"github.com/weir/weir/internal/fault"
)

func TestARequiredColumnThatNoFieldEverFilledHoldsUntilItIsRelaxed(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.createTable("events", "id INTEGER", "env STRING REQUIRED", "in RECORD", "in.id INTEGER", "in.city STRING REQUIRED")
		w.produce(f, event(id, record("in", id)), `{"id":1,"in":{"id":2}}`)
		p := w.start(events(f, "", ""))
		if w.awaitHoldOrCommit(p, 0) == "" {
			w.Fatal("the columns were relaxed")
		}
		trouble := w.awaitTrouble(p)
		w.expectMentions(trouble.Cause, "env", "in.city", "REQUIRED")
		w.expectMentions(trouble.Remedy, "NULLABLE")
		table := w.table("events")
		if trouble.ID != fault.SchemaConflict || table.Schema.Fields[1].Mode != "REQUIRED" {
			w.Errorf("%+v, and env is %s", trouble, table.Schema.Fields[1].Mode)
		}

		table.Schema.Fields[1].Mode = "NULLABLE"
		table.Schema.Fields[2].Fields[1].Mode = "NULLABLE"
		_, err := w.bigQuery().Tables.Patch(project, dataset, "events", table).Do()
		w.must(err)
		w.catchUp()
		w.expectRows("events", `{"id":1,"in":{"id":2}}`)
	})
}

func TestARequiredColumnIsRelaxedWhenItsFieldIsRemovedAcrossARestart(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.createTable("events", "id INTEGER", "env STRING REQUIRED")
		w.produce(f, event(id, required(text.called("env"))), `{"id":1,"env":"prod"}`)
		w.drain(events(f, "", ""))
		w.produce(f, event(id), `{"id":2}`)
		w.drain(events(f, "", ""))
		w.expectRows("events", `{"id":1,"env":"prod"}`, `{"id":2}`)
	})
}

func TestARequiredColumnIsRelaxedIfAnotherVersionOfTheSubjectFillsIt(t *testing.T) {
	in(t, registrable, func(w *world, f format) {
		w.createTable("events", "id INTEGER", "env STRING REQUIRED")
		w.registerAs("events-value", f, event(id, required(text.called("env"))))
		w.registerAs("events-value", f, event(id))
		w.produce(f, event(id), `{"id":2}`)
		w.drain(events(f, "", ""))
		w.expectRows("events", `{"id":2}`)
	})
}
