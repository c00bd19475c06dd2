package verify

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

// values spells what --values finds for each output.
func (w *world) values(code int) (found string) {
	w.t.Helper()
	for line := range strings.Lines(w.run(code, "--values", "--json").Stdout()) {
		var r struct{ Values json.RawMessage }
		w.must(json.Unmarshal([]byte(line), &r))
		found += string(r.Values)
	}
	return found
}

func (w *world) expectValues(code int, want string) {
	w.t.Helper()
	if got := w.values(code); got != want {
		w.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestValuesOfEveryTypeAreComparedAndOnlyTheirColumnsAreNamed(t *testing.T) {
	types := rig.Keys{}
	for column, typ := range map[string]string{"price": "NUMERIC", "at": "TIMESTAMP", "wall": "DATETIME", "day": "DATE", "clock": "TIME", "blob": "BYTES"} {
		types[column] = rig.Keys{"type": typ}
	}
	config := schemaless(rig.Keys{"table": "events", "columns": rig.Keys{"types": types, "hash": []string{"email"}, "hash_key": "a long key that is only for this test"}})
	config.Pipeline["dead_letters"] = rig.Keys{"table": "dead"}
	config.Pipeline["json"] = rig.Keys{"as_json": []string{"free"}}
	w := newWorld(t, config)
	const record = `{"n": 9007199254740993, "real": 0.1, "ok": true, "text": "", "price": 12.50, "at": "2024-02-29T12:00:00.25+01:00",
		"wall": "2024-02-29T12:00:00", "day": "2024-02-29", "clock": "01:02:03.5", "blob": "AAEC", "free": {"b": [1.0, 1e30], "a": null},
		"email": "ann@example.org", "shop": {"city": "Oslo", "tags": ["x", "y"]}, "lines": [{"sku": "a"}, {"sku": "b"}]}`
	changes := [][2]string{
		{"993", "992"}, {"0.1", "0.2"}, {"true", "false"}, {`""`, "null"}, {"12.50", "12.51"}, {".25+", ".26+"}, {`T12:00:00",`, `T12:00:01",`}, {`29",`, `28",`},
		{"03.5", "03.6"}, {"AAEC", "AAED"}, {"1e30", "1e31"}, {"ann@", "bob@"}, {"Oslo", "Bern"}, {`, "y"`, ""}, {`"b"}`, `"c"}`}, {`{"n"`, `{"more": 1, "n"`},
	}
	at := time.Now()
	send := func(topic *rig.Topic, changed bool) {
		topic.Produce(&kgo.Record{Value: []byte(record), Timestamp: at}, &kgo.Record{Value: []byte("{}"), Timestamp: at})
		for _, change := range changes {
			if !changed {
				change[1] = change[0]
			}
			topic.Produce(&kgo.Record{Value: []byte(strings.Replace(record, change[0], change[1], 1)), Timestamp: at})
		}
	}
	send(w.topic, false)
	w.drain()
	w.expectValues(clean, `{"compared":18,"uncompared":0,"differing":0}`)

	// The topic is made again with other values, at the same offsets and times.
	_, err := w.Admin.DeleteTopic(t.Context(), w.topic.Name)
	w.must(err)
	w.Await(func() error {
		_, err := w.Admin.CreateTopic(t.Context(), 1, 1, nil, w.topic.Name)
		return err
	})
	send(w.topic.Through(w.Producer()), true)
	w.commit(18)
	w.run(clean)
	var columns []string
	for column := range strings.FieldsSeq("at blob clock day email free lines.sku more n ok price real shop.city shop.tags text wall") {
		columns = append(columns, column+" (1 row)")
	}
	process := w.run(problem, "--values")
	w.expectMention(process.Stdout(), "differing 2-17\n")
	w.expectMention(process.Stdout(), "differing columns: "+strings.Join(columns, ", ")+"\n")
	if all := process.Stdout() + process.Stderr(); strings.Contains(all, "example.org") || strings.Contains(all, "Oslo") {
		t.Errorf("a value is shown:\n%s", all)
	}
}

func TestValuesAreComparedForEachRowOfARecordInItsOwnTable(t *testing.T) {
	outputs := func(env string) rig.Config {
		return schemaless(rig.Keys{
			"table": "of_{kind}", "unnest": "lines", "route": rig.Keys{"kind": "record.lines.kind"},
			"columns": rig.Keys{"add": rig.Keys{"env": fmt.Sprintf(`record.lines.n > 2 ? %q : "low"`, env)}},
		})
	}
	w := newWorld(t, outputs("high"))
	w.sendValues(`{"lines": [{"kind": "a", "n": 1}]}`, "-", `{"lines": [{"kind": "a", "n": 2}, {"kind": "b", "n": 3}, {"kind": "a", "n": 4}]}`)
	w.drain()
	w.expectValues(clean, `{"compared":4,"uncompared":0,"differing":0}`)
	w.config = w.Config(w.topic, outputs("other"))
	w.expectValues(problem, `{"compared":4,"uncompared":0,"differing":2,"differing_offsets":[{"first":2,"last":2}],"differing_columns":{"env":2}}`)
}
