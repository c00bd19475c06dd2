package checks

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

// hostile would end a string or a name, if it were pasted into a query.
const hostile = "it's `a\"); DROP TABLE x; --"

// fill puts the same JSON lines in a table and in a file, both of a name.
func (w *world) fill(name string, lines []string) (file string) {
	topic := w.Topic(1)
	var records []*kgo.Record
	for _, line := range lines {
		records = append(records, &kgo.Record{Value: []byte(line)})
	}
	topic.Produce(records...)
	types := keys{"at": keys{"type": "TIMESTAMP"}, "day": keys{"type": "DATE"}, "amount": keys{"type": "NUMERIC"}, "text": keys{"type": "STRING"}}
	output := keys{"table": name, "columns": keys{"types": types}}
	w.Drain(w.Config(topic, rig.Config{Pipeline: keys{"name": w.Name + name, "format": "json", "schema": nil, "outputs": []keys{output}}}))
	w.expect("the rows of "+name, w.Count(name), len(lines))
	return w.WriteFile(name+".jsonl", strings.Join(lines, "\n"))
}

func (w *world) tableConfig(checks ...keys) string {
	emulator := keys{"http": w.BigQuery.HTTPAddr(), "grpc": w.BigQuery.GRPCAddr()}
	return w.write(keys{"bigquery": keys{"project": rig.Project, "dataset": rig.Dataset, "emulator": emulator}, "checks": checks})
}

func pick[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

// randomLines has few keys and times, around the epoch, so that repeats, ties and the edges of `within` are common.
func randomLines(random *rand.Rand, count int) (lines []string) {
	for range count {
		at := time.Unix(random.Int64N(40)-20, 0).Add(pick(random, 0, 0, time.Millisecond, 999*time.Microsecond)).UTC()
		fields := map[string]any{
			"id": random.IntN(12), "text": pick(random, "1", "2", "3", "1.5", "true", "", hostile), "amount": pick(random, 1, 2, 1.5, 40),
			"ok": random.IntN(2) == 0, "at": at, "day": at.Format(time.DateOnly), "order": map[string]any{"group": random.IntN(3)},
		}
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if random.IntN(10) == 0 {
				delete(fields, name)
			}
		}
		line, _ := json.Marshal(fields)
		lines = append(lines, string(line))
	}
	return lines
}

func randomSide(random *rand.Rand, key []string) keys {
	side := keys{"key": key}
	if at := pick(random, "at", "at", "at", "at", "day", ""); at != "" {
		side["event_time"] = at
	}
	if filter := pick(random, "", "", "record.ok", "!record.ok || record.id >= 6", "!(record.order.group < 1)", "record.id != record.order.group",
		"record.id in [1, 2, 3, null]", "has(record.order.group) && record.text != null", fmt.Sprintf("record.text != %q", hostile),
		`record.text > "1" && record.ok == true`, `record.at <= timestamp("1970-01-01T00:00:05Z")`); filter != "" {
		side["filter"] = filter
	}
	return side
}

func with(side keys, key string, value any) keys {
	side = maps.Clone(side)
	side[key] = value
	return side
}

// byCheck spells each check's results and misses in order, without what only says where a record is.
func byCheck(lines []document, windowed map[string]bool) map[string][]string {
	spelled := map[string][]string{}
	for _, line := range lines {
		maps.DeleteFunc(line.Value, func(key string, _ any) bool { return key == "file" || key == "line" || key == "table" })
		if !windowed[line.Name] {
			line.Tmst = 0 // which is the time of the run
		}
		value, _ := json.Marshal(line.Value)
		spelled[line.Name] = append(spelled[line.Name], fmt.Sprint(line.Tmst, " ", string(value)))
	}
	for _, lines := range spelled {
		slices.Sort(lines)
	}
	return spelled
}

func TestBigQueryJudgesTablesAsWeirJudgesTheSameFiles(t *testing.T) {
	const cases = 30
	w := newWorld(t)
	random := rand.New(rand.NewPCG(20, 4))
	sourceFile := w.fill("sent", randomLines(random, 150))
	targetFile := w.fill("received", randomLines(random, 200))

	var ofFiles, ofTables []keys
	windowed := map[string]bool{}
	for i := range cases {
		key := pick(random, [2]string{"id", "id"}, [2]string{"id text", "id text"}, [2]string{"id", "text"}, [2]string{"amount id", "text order.group"},
			[2]string{"ok id", "text amount"}, [2]string{"day id ok", "day id ok"})
		source := randomSide(random, strings.Fields(key[0]))
		target := randomSide(random, strings.Fields(key[1]))
		check := keys{"name": fmt.Sprint("case", i)}
		spans := keys{}
		if window := pick(random, "", "7s", "10s"); window != "" {
			check["window"] = window
			windowed[fmt.Sprint("case", i)] = source["event_time"] != nil && target["event_time"] != nil
		}
		if within := pick(random, "", "1s", "3s"); within != "" {
			spans["within"] = within
		}
		ofFiles = append(ofFiles, with(check, "accuracy", with(with(spans, "source", with(source, "file", sourceFile)), "target", with(target, "file", targetFile))))
		ofTables = append(ofTables, with(check, "accuracy", with(with(spans, "source", with(source, "table", "sent")), "target", with(target, "table", "received"))))
	}
	for _, period := range [][]string{nil, {"--from", "1969-12-31T23:59:52Z", "--to", "1970-01-01T00:00:11Z"}} {
		flags := slices.Concat(period, []string{"--misses", "-c"})
		want := byCheck(w.check(0, append(flags, w.tableConfig(ofFiles...))...), windowed)
		before := w.BigQuery.Stats()
		got := byCheck(w.check(0, append(flags, w.tableConfig(ofTables...))...), windowed)
		w.expect("the queries, one for each check", w.BigQuery.Stats().Queries-before.Queries, int64(cases))
		w.expect("the checks with results", len(want), cases)
		for _, check := range ofTables {
			name := check["name"].(string)
			for i, line := range got[name] { // a date is text in a file, and an instant in a table
				got[name][i] = strings.NewReplacer(`"day":"1969-12-31T00:00:00Z"`, `"day":"1969-12-31"`, `"day":"1970-01-01T00:00:00Z"`, `"day":"1970-01-01"`).Replace(line)
			}
			w.expect(fmt.Sprint(check, period), got[name], want[name])
		}
	}
}

func TestOnlyCountsAndMissesComeBackUnlessWeirMustReadTheRows(t *testing.T) {
	w := newWorld(t)
	var lines []string
	for id := range 50 {
		lines = append(lines, fmt.Sprintf(`{"id":%d,"text":"Page%[1]d","amount":%[1]d.5,"order":{"tags":["a","b%[1]d"]}}`, id))
	}
	w.fill("sent", lines)
	file := w.fill("received", lines[2:])
	for _, c := range []struct {
		source, target keys
		rows           int64
		missed         string
	}{
		{keys{"key": []string{"id"}}, keys{"table": "received"}, 3, `{"id":0}`},
		{keys{"key": []string{"record.text.lowerAscii()"}}, keys{"table": "received"}, 98, `{"record.text.lowerAscii()":"page0"}`},
		{keys{"key": []string{"amount", "record.order.tags[1]"}, "filter": "record.id < 40"}, keys{"file": file}, 40, `{"amount":0.5,"record.order.tags[1]":"b0"}`},
	} {
		sides := keys{"source": with(c.source, "table", "sent"), "target": with(c.target, "key", c.source["key"])}
		before := w.BigQuery.Stats().QueryRows
		got := byCheck(w.check(0, "--misses", "-c", w.tableConfig(keys{"name": "c", "accuracy": sides})), nil)["c"]
		w.expect("the rows that BigQuery sent", w.BigQuery.Stats().QueryRows-before, c.rows)
		w.expect("the first of two misses", got[1:], []string{`0 {"key":` + c.missed + `}`, `0 {"key":` + strings.ReplaceAll(c.missed, "0", "1") + `}`})
	}
}

func TestAQueryOverATableGivesWhatItGivesOverAFile(t *testing.T) {
	w := newWorld(t)
	file := w.fill("sent", randomLines(rand.New(rand.NewPCG(20, 5)), 100))
	var checks []keys
	windowed := map[string]bool{}
	queries := []string{
		"select count(*) as total, count(distinct text) as texts, avg(id) as mean, max(length(text)) as longest from source; -- the end",
		"with counted as (select id, count(*) as n from source where text != ';' group by id) select n, count(*) as ids from counted group by n order by n desc",
	}
	expectations := []string{"result.total > 0 && result.mean > 1.5", "result.rows.all(row, row.ids >= 1)"}
	for i, query := range queries {
		for place, name := range map[string]string{"file": file, "table": "sent"} {
			source := keys{place: name, "event_time": "at", "filter": "record.id > 1"}
			checks = append(checks, keys{"name": fmt.Sprint(place, i), "window": "15s", "sql": keys{"source": source, "query": query, "expect": expectations[i]}})
			windowed[fmt.Sprint(place, i)] = true
		}
	}
	got := byCheck(w.check(0, "-c", w.tableConfig(checks...)), windowed)
	for i := range queries {
		w.expect("the windows", len(got[fmt.Sprint("table", i)]), 4)
		w.expect(queries[i], got[fmt.Sprint("table", i)], got[fmt.Sprint("file", i)])
	}

	for query, want := range map[string]string{
		"delete from source where true":                          "may only select",
		`select "\";" from source; delete from sent where true`:  "several statements",
		"select 1 # '\n; delete from sent where true; select ''": "several statements",
		"select nothing from source":                             "Unrecognized name: nothing",
	} {
		weir := w.Start("check", "-c", w.tableConfig(keys{"name": "c", "sql": keys{"source": keys{"table": "sent"}, "query": query}}))
		if weir.Wait().Success() || !strings.Contains(weir.Stdout()+weir.Stderr(), want) {
			t.Errorf("%s: got %s%s, want %q", query, weir.Stdout(), weir.Stderr(), want)
		}
	}
	w.expect("the rows that are left", w.Count("sent"), 100)
}

func TestAColumnWithAPolicyTagIsNeverShown(t *testing.T) {
	w := newWorld(t)
	w.fill("sent", []string{`{"id":1,"text":"secret"}`})
	file := w.fill("received", []string{`{"id":2,"text":"other"}`})
	table := w.Dataset().Table("sent")
	described, err := table.Metadata(t.Context())
	w.must(err)
	for _, field := range described.Schema {
		if field.Name == "text" {
			field.PolicyTags = &bigquery.PolicyTagList{Names: []string{"projects/p/locations/us/taxonomies/1/policyTags/2"}}
		}
	}
	_, err = table.Update(t.Context(), bigquery.TableMetadataToUpdate{Schema: described.Schema, RequirePartitionFilter: true}, "")
	w.must(err)

	source := keys{"table": "sent", "key": []string{"text"}}
	got := byCheck(w.check(0, "--misses", "-c", w.tableConfig(
		keys{"name": "inside", "accuracy": keys{"source": source, "target": with(source, "table", "received")}},
		keys{"name": "outside", "accuracy": keys{"source": source, "target": keys{"file": file, "key": []string{"text"}}}},
		keys{"name": "all", "sql": keys{"source": keys{"table": "sent"}, "query": "select * from source"}},
	)), nil)
	if text := fmt.Sprint(got); strings.Contains(text, "secret") || strings.Count(text, `"miss":1`) != 2 || !strings.Contains(text, `"id":1`) {
		t.Errorf("got %s", text)
	}
}
