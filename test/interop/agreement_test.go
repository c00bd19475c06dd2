//go:build interop

package interop

import (
	"encoding/json"
	"strings"
	"testing"
)

// These tests keep to the column types that bqemulator can append. docs/stand-in.md lists the others.

// expectInBoth drains the same records into both stand-ins. It compares each table's
// own rows with those wanted, and its columns and metadata with the other stand-in's.
func expectInBoth(t *testing.T, theirs dataset, want map[string][]row, pipelines ...string) {
	t.Helper()
	// One at a time: bqemulator creates tables and appends on one DuckDB connection, under different locks.
	for _, pipeline := range pipelines {
		theirs.catchUp(t, pipeline)
	}
	got := theirs.read(t)
	reference := inOurStandIn(theirs.name+"_ours").drain(t, pipelines...)
	for name, rows := range want {
		expect(t, name+" in bqemulator", got[name].own().Rows, rows)
		for _, table := range []table{got[name], reference[name]} {
			for _, r := range table.Rows {
				delete(r, "load_time")
			}
		}
	}
	expect(t, "bqemulator, against our stand-in", got, reference)
}

func TestBqemulatorGetsTheSameRows(t *testing.T) {
	t.Parallel()
	theirs := startEmulator(t)

	t.Run("of each type", func(t *testing.T) {
		want := parse[[]row](t, []byte(`[
			{"sensor": "Grüße 🌊", "count": -9223372036854775808, "level": 0.1, "valid": true, "raw": "0x00ff", "note": "", "samples": [0, -1],
			 "at": "1969-12-31T23:59:59.999999+00:00", "day": "0001-01-01", "extra": {"a": [1, null]}},
			{"sensor": "", "count": 0, "level": 0, "valid": false, "raw": "0x", "note": null, "samples": [], "at": null, "day": null, "extra": null}
		]`))
		expectInBoth(t, theirs.create(t, "types"), map[string][]row{"readings": want},
			sendProtobuf(t, "readings", 1, "reading.proto", "plant.Reading", testdata(t, "readings.jsonl")))
	})

	// It takes no RECORD, so each of an event's two gets a table.
	t.Run("of earthquakes", func(t *testing.T) {
		_, events := earthquakes(t)
		want := map[string][]row{}
		var pipelines []string
		for part, message := range map[string]string{"properties": "usgs.Earthquake.Properties", "geometry": "usgs.Earthquake.Geometry"} {
			var lines strings.Builder
			for _, event := range events {
				want[part] = append(want[part], event[part].(row))
				check(t, json.NewEncoder(&lines).Encode(event[part]))
			}
			pipelines = append(pipelines, sendProtobuf(t, part, 1, "earthquake.proto", message, writeFile(t, lines.String())))
		}
		expectInBoth(t, theirs.create(t, "parts"), want, pipelines...)
	})
}
