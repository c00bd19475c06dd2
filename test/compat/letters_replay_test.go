package compat

import "testing"

// A sample's letters have no identity, and its table has no column for one.
func TestDeadLettersV1AreReplayedByTheirOutputsPlace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.configure(ordersPipeline + "    outputs: [{table: orders}, {table: orders, filter: 'false'}]\n")
	letterTable.restore(w, sample(t, letterTable.format+"/v1").with(t, `"pipeline":"orders","replayed":true`, `"pipeline":"another","replayed":true`))
	expectSaid(t, w.run(0, "dead-letters", "replay", "--error", "rule-failed").Stdout(), "Wrote 1 row")
	expectSaid(t, w.run(0, "dead-letters", "replay", "--error", "rule-failed").Stdout(), "Wrote 0 rows")
	expect(t, "the rows", w.Count("orders"), 1)
}
