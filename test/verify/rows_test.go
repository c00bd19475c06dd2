package verify

import (
	"slices"
	"testing"
	"time"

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
	w.expect(w.verify(problem), "[0,3) stored=2 missing=1[1-1] duplicated=1[1-1] incomplete=1")
	w.expectMention(w.run(problem).Stdout(), "incomplete 1 (these missing records have some of their rows")
}

func TestEachRoutedRowIsLookedForInItsOwnTable(t *testing.T) {
	w := newWorld(t, schemaless(rig.Keys{"table": "sku_{sku}", "unnest": "lines", "route": rig.Keys{"sku": "record.lines.sku"}, "max_tables": 3}))
	w.sendValues(`{"lines":[{"sku":"a"},{"sku":"b"}]}`, fourLines)
	w.drain()
	w.expect(w.verify(clean), "[0,2) stored=1 letters=1")
	w.delete("sku_b", "message_offset = 0")
	w.expect(w.verify(problem), "[0,2) letters=1 missing=1[0-0] incomplete=1")
}

// withHoles leaves whole, incomplete and absent records, the last of which is incomplete. Each one's second row is a dead letter.
func withHoles(t *testing.T, delivery string) *world {
	config := schemaless(rig.Keys{"table": rig.Table, "unnest": "n", "columns": rig.Keys{"add": rig.Keys{"share": "10 / record.n"}}})
	config.Pipeline["delivery"] = delivery
	w := newWorld(t, config)
	w.sendValues(slices.Repeat([]string{`{"n":[1,0,2,3,4]}`}, 5)...)
	w.drain()
	w.delete(rig.Table, "message_offset = 1 AND message_index = 3 OR message_offset = 2 OR message_offset = 4 AND message_index > 0")
	w.expect(w.verify(problem), "[0,5) letters=2 missing=3[1-2 4-4] incomplete=3")
	return w
}

func (w *world) expectHolesFilled() {
	w.t.Helper()
	w.expect(w.verify(clean), "[0,5) letters=5")
	rows := w.Count(rig.Table)
	letters := w.Count(rig.DeadLetters)
	if rows != 20 || letters != 5 {
		w.t.Errorf("there are %d rows and %d dead letters, want 20 and 5", rows, letters)
	}
}

func TestOffsetsFromTheTableWriteOnlyTheRowsThatARecordLacks(t *testing.T) {
	for _, delivery := range []string{"at-least-once", "exactly-once"} {
		t.Run(delivery, func(t *testing.T) {
			w := withHoles(t, delivery)
			w.Start("offsets", "set", "-c", w.config, "--from-table").ExpectExit(clean)
			w.drain()
			w.expectHolesFilled()
		})
	}
}

func TestABackfillWritesNeitherARowNorALetterThatARecordHas(t *testing.T) {
	w := withHoles(t, "at-least-once")
	w.Start("backfill", "-c", w.config, "--from", stamp(time.Now().Add(-time.Hour)), "--to", stamp(time.Now())).ExpectExit(clean)
	w.expectHolesFilled()
}

func TestARecordFromBeforeUnnestIsStoredInItsOneRow(t *testing.T) {
	w := newWorld(t, schemaless(rig.Keys{"table": rig.Table}))
	w.sendValues(`{"n":[1,2]}`, `{"n":[1,2]}`)
	w.drain()
	w.config = w.Config(w.topic, schemaless(rig.Keys{"table": rig.Table, "unnest": "n", "columns": rig.Keys{"rename": rig.Keys{"n": "one"}}}))
	w.sendValues(`{"n":[1,2]}`)
	w.drain()
	w.expect(w.verify(clean), "[0,3) stored=3")
	w.double(rig.Table, "message_offset = 1")
	w.expect(w.verify(problem), "[0,3) stored=3 duplicated=1[1-1]")
}

func TestRowsThatDoNotSayWhichTheyAreAreNotGuessedAt(t *testing.T) {
	w := newWorld(t, schemaless(rig.Keys{"table": rig.Table, "unnest": "n", "evolve": false}))
	w.must(w.Dataset().Create(t.Context(), nil))
	w.must(w.Dataset().Table(rig.Table).Create(t.Context(), &bigquery.TableMetadata{Schema: bigquery.Schema{
		{Name: "n", Type: bigquery.IntegerFieldType}, {Name: "message_topic", Type: bigquery.StringFieldType},
		{Name: "message_partition", Type: bigquery.IntegerFieldType}, {Name: "message_offset", Type: bigquery.IntegerFieldType},
	}}))
	w.sendValues(`{"n":[1,2,3]}`)
	w.drain()
	w.delete(rig.Table, "n = 1")
	refused := w.Start("offsets", "set", "-c", w.config, "--from-table")
	refused.ExpectExit(problem)
	w.expectMention(refused.Stderr(), "no column message_index to say which; delete the rows")

	w.delete(rig.Table, "message_offset = 0")
	w.Start("offsets", "set", "-c", w.config, "--from-table").ExpectExit(clean)
	w.drain()
	w.expect(w.verify(clean), "[0,1) stored=1")
}

func TestTwoLettersForOneRowDoNotPassForTwoRows(t *testing.T) {
	failingOn := func(divisor string) rig.Config {
		return schemaless(rig.Keys{"table": rig.Table, "unnest": "n", "columns": rig.Keys{"add": rig.Keys{"share": "10 / " + divisor}}})
	}
	w := newWorld(t, failingOn("record.n"))
	w.sendValues(`{"n":[0,1,2,3]}`)
	w.drain()
	w.delete(rig.Table, "true")
	w.commit(0)
	w.config = w.Config(w.topic, failingOn("(record.n * (record.n - 1))"))
	w.drain()
	w.expect(w.verify(clean), "[0,1) letters=1")
	w.delete(rig.Table, "message_index = 3")
	w.expect(w.verify(problem), "[0,1) missing=1[0-0] incomplete=1")
}
