package schemas

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/tool/plan"
)

// plan plans some pipelines against the sandbox's tables.
func (w *world) plan(pipelines ...string) *plan.Plan {
	w.Helper()
	c := w.load(pipelines...)
	definitions, findings := convert.Compile(w.Context(), c)
	if len(findings) > 0 {
		w.Fatal(findings)
	}
	tables, err := wire.OpenBigQuery(c)
	w.must(err)
	defer tables.Close()
	planned, err := plan.Make(w.Context(), definitions, plan.Options{Tables: tables})
	w.must(err)
	for _, d := range definitions {
		d.Schemas.Close()
	}
	return planned
}

func TestAPlanListsUnfilledColumnsAndBreaksOnARequiredOne(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.createTable("events", "id INTEGER", "address_city STRING", "env STRING REQUIRED", "address RECORD", "address.city STRING", "address.zip STRING")
		w.produce(f, event(id, text.called("stage"), record("address", text.called("city"))), `{"id":1,"stage":"prod","address":{"city":"Oslo"}}`)

		planned := w.plan(events(f, "", ""))
		if table := planned.Tables[0]; !planned.Breaks() || !slices.Equal(table.Unfilled, []string{"address_city", "env", "address.zip"}) {
			w.Errorf("%+v", table)
		}
		w.expectMentions(strings.Join(planned.Tables[0].Breaking, ""), "column env is REQUIRED", "columns.rename")

		mended := events(f, "", "columns: {rename: {stage: env}}")
		planned = w.plan(mended)
		if table := planned.Tables[0]; planned.Breaks() || !slices.Equal(table.Unfilled, []string{"address_city", "address.zip"}) {
			w.Errorf("with the remedy: %+v", table)
		}
		w.drain(mended)
		w.expectRows("events", `{"id":1,"env":"prod","address":{"city":"Oslo"}}`)
	})
}

func TestAPlanSaysThatATableCannotBeClusteredByItsColumn(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "id FLOAT")
	w.produce(schemaless, event(id), `{"id":1}`)
	settings := w.plan(events(schemaless, "", "cluster_by: [id]")).Tables[0].Settings
	if len(settings) != 1 || !strings.Contains(settings[0].Obstacle, "FLOAT64") {
		w.Errorf("%+v", settings)
	}
}

func TestAPlanSaysWhereTwoOutputsDisagreeAboutTheirTable(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "id INTEGER", "note STRING")
	w.produce(avro, event(id, text.called("note")), `{"id":1}`)
	planned := w.plan(`{name: events, topics: [events], format: avro, outputs: [
		{table: events, cluster_by: [id], filter: record.id > 0}, {table: events, cluster_by: [note], filter: record.id < 9}]}`)
	settings := planned.Tables[0].Settings
	if len(settings) != 2 || settings[0].Obstacle != "" || !strings.Contains(settings[1].Obstacle, "an earlier output") {
		w.Errorf("%+v", settings)
	}
}
