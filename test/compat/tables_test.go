package compat

import (
	"database/sql"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	rest "google.golang.org/api/bigquery/v2"
)

const (
	// appended has every metadata column, a name that must be mended, and a hash.
	appended = ordersPipeline + `    envelope: debezium
    dead_letters: {table: dead}
    outputs:
      - table: orders
        metadata: {key: true, headers: true}
      - table: hashed
        columns: {hash: [email], hash_key: a key for the samples alone}
`
	mirrored      = ordersPipeline + "    outputs: [{table: orders, mode: upsert, primary_key: [id]}]\n"
	sequencesFile = "sequences.txt"
)

func (w *world) appendChange() {
	w.configure(appended)
	w.order(&kgo.Record{
		Key: []byte(`{"id":1}`), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("t-1")}},
		Value: []byte(`{"op":"c","before":null,"after":{"id":1,"email":"a@example.org","unit price":2.5,"_TABLE_x":true},` +
			`"source":{"connector":"postgresql","ts_ms":1772359200000,"lsn":77},"ts_ms":1772359200500}`),
	})
	w.drain()
}

func writeTable(t *testing.T) files {
	w := newWorld(t)
	w.appendChange()
	written := w.copyOfTable("orders")
	written["hash.txt"] = fmt.Appendln(nil, w.Rows("hashed", "email")[0][0])
	return written
}

// expectSameTable leaves out labels, which name a topic's id, and descriptions.
func expectSameTable(t *testing.T, today, stored files) {
	t.Helper()
	var undescribe func([]*rest.TableFieldSchema)
	undescribe = func(fields []*rest.TableFieldSchema) {
		for _, field := range fields {
			field.Description = ""
			undescribe(field.Fields)
		}
	}
	tables := []*rest.Table{fromJSON[*rest.Table](t, today[tableFile]), fromJSON[*rest.Table](t, stored[tableFile])}
	for _, table := range tables {
		table.Labels = nil
		undescribe(table.Schema.Fields)
	}
	expect(t, "a new table", tables[0], tables[1])
}

func TestTableV1(t *testing.T) {
	t.Parallel()
	stored := sample(t, "table/v1")
	t.Run("a new table is like it", func(t *testing.T) {
		t.Parallel()
		today := writeTable(t)
		expectSameTable(t, today, stored)
		expect(t, "the hash", string(today["hash.txt"]), string(stored["hash.txt"]))
	})
	t.Run("it takes the same row again, and no new column", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		w.restoreTable("orders", stored)
		w.appendChange()
		rows := fromLines[map[string]any](t, w.copyOfTable("orders")[rowsFile])
		for _, row := range rows {
			row["load_time"] = row["load_time"] != nil
		}
		if len(rows) != 2 {
			t.Fatalf("got %d rows, want the sample's and today's", len(rows))
		}
		expect(t, "today's row", rows[1], rows[0])
		expectWithin(t, "the sample's row", rows[0], `{"id": 1, "unit_price": 2.5, "message_topic": "orders", "message_offset": 0, "change_op": "create"}`)
	})
}

// sequences returns, a line for each key, the sections of the sequence number that the stand-in has kept.
func (w *world) sequences() string {
	w.t.Helper()
	db, err := sql.Open("sqlite", "file:"+filepath.Join(w.dir, "bigquery", "bigquery.db")+"?mode=ro")
	check(w.t, err)
	defer db.Close()
	rows, err := db.QueryContext(w.t.Context(), "SELECT sequence FROM t1_changes ORDER BY sequence")
	check(w.t, err)
	defer rows.Close()
	var lines []string
	for rows.Next() {
		var sequence []byte
		check(w.t, rows.Scan(&sequence))
		var sections []string
		for section := range slices.Chunk(sequence, 8) {
			sections = append(sections, fmt.Sprintf("%X", binary.BigEndian.Uint64(section)))
		}
		lines = append(lines, strings.Join(sections, "/"))
	}
	check(w.t, rows.Err())
	return strings.Join(lines, "\n")
}

// writeUpsert backfills two records, and then takes the third live.
func writeUpsert(t *testing.T) files {
	w := newWorld(t)
	w.configure(mirrored)
	w.order(valued(threeOrders...)...)
	w.run(0, "backfill", "--from", "2026-03-01", "--to", "2026-03-01T10:02:00Z")
	w.restoreCommit("weir-orders", commit{Offset: 2})
	w.drain()
	written := w.copyOfTable("orders")
	written[sequencesFile] = []byte(w.sequences() + "\n")
	return written
}

func TestUpsertV1(t *testing.T) {
	t.Parallel()
	stored := sample(t, "upsert/v1")
	t.Run("a backfill of its records numbers them as they were", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		w.configure(mirrored)
		w.restoreTable("orders", stored)
		w.order(valued(threeOrders...)...)
		w.run(0, "backfill", "--from", "2026-03-01", "--to", "2026-03-01T10:02:00Z")
		backfilled := strings.Split(string(stored[sequencesFile]), "\n")[:2]
		expect(t, "the sequence numbers", w.sequences(), strings.Join(backfilled, "\n"))
	})
	t.Run("a new change is of the era after its label's", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		w.configure(mirrored)
		w.restoreTable("orders", stored.with(t, `_0"`, `_9"`))
		w.order(valued(threeOrders[0])...)
		w.drain()
		expect(t, "the sequence number", w.sequences(), fmt.Sprintf("A/%X/0/1", opening.UnixMilli()))
		expect(t, "rows", w.Count("orders"), 3)
	})
}

func TestUpsertV2(t *testing.T) {
	t.Parallel()
	stored := sample(t, "upsert/v2")
	t.Run("changes are numbered as they were", func(t *testing.T) {
		t.Parallel()
		today := writeUpsert(t)
		expectSameTable(t, today, stored)
		expect(t, "the sequence numbers", string(today[sequencesFile]), string(stored[sequencesFile]))
	})
	t.Run("its label gives the era", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		w.configure(mirrored)
		// The group's label has the id of the sample's topic, so today's would count as made again.
		w.restoreTable("orders", stored.with(t, "v2_log_1_", "v2_log_9_").with(t, "weir-group-", "other-"))
		w.order(valued(threeOrders[0])...)
		w.drain()
		expect(t, "the sequence number", w.sequences(), fmt.Sprintf("9/%X/0/1", opening.UnixMilli()))
	})
}

func TestAnUpsertHoldsAtALaterLabel(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"v1", "v2"} {
		expectHoldAt(t, sample(t, "upsert/"+version).with(t, `"`+version+"_", `"v99_`))
	}
}

func expectHoldAt(t *testing.T, later files) {
	t.Helper()
	w := newWorld(t)
	w.configure(mirrored)
	w.restoreTable("orders", later)
	before := w.copyOfTable("orders")
	w.order(valued(`{"id":4}`)...)
	process := w.Start("run")
	expectSaid(t, w.awaitHold(process, "newer-format").Cause, "a later version of weir")
	process.Stop()
	expect(t, "the table", w.copyOfTable("orders"), before)
}
