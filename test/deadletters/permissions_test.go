package deadletters

import (
	"testing"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

func TestAnAccountThatMayOnlyReadTheLettersReplaysNoRow(t *testing.T) {
	r := begin(t)
	d := inTable(t, r)
	topic := r.Topic(1)
	d.seed(t, r, topic, 1)
	config := r.Config(topic, rig.Config{Pipeline: rig.Keys{"dead_letters": d.keys}})
	r.BigQuery.SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: fakebq.TablesUpdateData, Table: "dead"}}})
	for range 2 {
		expectText(t, "the error", command(r, 1, "replay", config).Stderr(), "no row was written", "grant weir's account bigquery.tables.updateData")
	}
	r.BigQuery.SetFaults(fakebq.Faults{})
	command(r, 0, "replay", config)
	r.ExpectOnce(rig.Table, []rig.Sent{{}})
}
