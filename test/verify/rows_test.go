package verify

import (
	"testing"

	"cloud.google.com/go/bigquery"

	"github.com/weir/weir/internal/testkit/rig"
)

const fourLines = `{"lines":[{"sku":"a"},{"sku":"b"},{"sku":"long"},{"sku":"longer"}]}`

func TestRowsThatFailAloneAreAccountedForAndReplayedAlone(t *testing.T) {
	for _, delivery := range []string{"at-least-once", "exactly-once"} {
		t.Run(delivery, func(t *testing.T) {
			w := newWorld(t, rig.Config{})
			useSKU := func(expression string) {
				config := schemaless(rig.Keys{"table": rig.Table, "unnest": "lines", "columns": rig.Keys{"add": rig.Keys{"sku": expression}}})
				config.Pipeline["delivery"] = delivery
				w.config = w.Config(w.topic, config)
			}
			expect := func(rows int, verdict string) {
				t.Helper()
				if got := w.Count(rig.Table); got != rows {
					t.Fatalf("there are %d rows, want %d", got, rows)
				}
				w.expect(w.verify(clean), verdict)
			}
			w.must(w.Dataset().Create(t.Context(), nil))
			narrow := bigquery.Schema{{Name: "sku", Type: bigquery.StringFieldType, MaxLength: 3}}
			w.must(w.Dataset().Table(rig.Table).Create(t.Context(), &bigquery.TableMetadata{Schema: narrow}))

			// BigQuery refuses the third row and the fourth.
			useSKU("record.lines.sku")
			w.sendValues(fourLines, `{"lines":[{"sku":"c"}]}`)
			w.drain()
			expect(3, "[0,2) stored=1 letters=1")

			useSKU(`record.lines.sku == "long" ? "l" : record.lines.sku`)
			w.Start("dead-letters", "replay", "-c", w.config).ExpectExit(problem)
			expect(4, "[0,2) stored=1 letters=1")

			useSKU("record.lines.sku.substring(0, 1)")
			w.Start("dead-letters", "replay", "-c", w.config).ExpectExit(clean)
			expect(5, "[0,2) stored=2")
		})
	}
}

func TestADoubledRowDoesNotPassForAMissingOne(t *testing.T) {
	w := newWorld(t, schemaless(rig.Keys{"table": rig.Table, "unnest": "lines"}))
	w.sendValues(fourLines, fourLines, fourLines)
	w.drain()
	w.delete(rig.Table, "message_offset = 1 AND message_index = 2")
	w.double(rig.Table, "message_offset = 1 AND message_index = 0")
	w.expect(w.verify(problem), "[0,3) stored=2 missing=1[1-1] duplicated=1[1-1]")
}

func TestEachRoutedRowIsLookedForInItsOwnTable(t *testing.T) {
	w := newWorld(t, schemaless(rig.Keys{"table": "sku_{sku}", "unnest": "lines", "route": rig.Keys{"sku": "record.lines.sku"}, "max_tables": 3}))
	w.sendValues(`{"lines":[{"sku":"a"},{"sku":"b"}]}`, fourLines)
	w.drain()
	w.expect(w.verify(clean), "[0,2) stored=1 letters=1")
	w.delete("sku_b", "message_offset = 0")
	w.expect(w.verify(problem), "[0,2) letters=1 missing=1[0-0]")
}
