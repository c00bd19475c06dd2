package checks

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func publicFile(t *testing.T, name string) string {
	folder := os.Getenv("WEIR_PUBLIC_DATA")
	if folder == "" {
		t.Skip("WEIR_PUBLIC_DATA is not set")
	}
	return filepath.Join(folder, name)
}

func TestGriffinsAccuracy(t *testing.T) {
	source := publicFile(t, "griffin/users_info_src.avro")
	target := publicFile(t, "griffin/users_info_target.avro")
	w := newWorld(t)
	on := func(name string, key ...string) keys {
		return keys{"name": name, "accuracy": keys{"source": keys{"file": source, "key": key}, "target": keys{"file": target, "key": key}, "min_matched": 0.93}}
	}
	config := w.write(keys{"checks": []keys{on("all", "user_id", "first_name", "last_name", "address", "email", "phone", "post_code"), on("id", "user_id")}})
	lines := w.check(1, "all", "-c", config, "--misses")
	w.expect("the figures", []any{lines[0].number("total"), lines[0].number("matched"), lines[0].number("miss"), lines[0].Value["matched_ratio"]}, []any{50, 46, 4, 0.92})
	var ids []float64
	for _, miss := range lines[1:] {
		ids = append(ids, miss.Value["key"].(map[string]any)["user_id"].(float64))
	}
	slices.Sort(ids)
	w.expect("the missed users", ids, []float64{10039, 10044, 10050, 10050})
	byID := w.check(0, "id", "-c", config)[0]
	w.expect("misses and extras by id alone", []int{byID.number("miss"), byID.number("extras")}, []int{0, 1})
}

func TestTheDocumentedQueriesGiveGriffinsFigures(t *testing.T) {
	users := publicFile(t, "griffin/users_info_src.avro")
	times := publicFile(t, "griffin/timeliness_data.avro")
	w := newWorld(t)
	manual, err := os.ReadFile("../../docs/checks.md")
	w.must(err)
	checks := []keys{{"name": "earthquakes", "sql": keys{
		"source": keys{"file": publicFile(t, "json/earthquakes.jsonl")},
		"query": `select count(distinct id) as ids, sum(properties ->> 'felt' is null) as unfelt, round(avg(properties ->> 'mag'), 5) as mean,
			count(distinct properties ->> 'net') as nets, max(properties ->> 'time') as last from source`,
	}}}
	for _, found := range regexp.MustCompile("(?s)```sql\n-- (.*?)\n(.*?)```").FindAllStringSubmatch(string(manual), -1) {
		file := users
		if strings.HasPrefix(found[1], "timeliness") {
			file = times
		}
		checks = append(checks, keys{"name": strings.ReplaceAll(found[1], " ", "-"), "sql": keys{"source": keys{"file": file}, "query": found[2]}})
	}
	got := map[string]string{}
	for _, line := range w.check(0, "-c", w.write(keys{"checks": checks})) {
		text, err := json.Marshal(line.Value)
		w.must(err)
		got[line.Name] = string(text)
	}
	w.expect("the figures", got, map[string]string{
		"earthquakes":                 `{"ids":500,"last":1517966773840,"mean":1.62228,"nets":12,"unfelt":456}`,
		"completeness":                `{"complete":49,"incomplete":1,"total":50}`,
		"uniqueness-and-distinctness": `{"distinct":49,"duplicate":1,"non_unique":1,"total":50,"unique":48}`,
		"repeats":                     `{"dup":1,"num":1}`,
		"profile":                     `{"avg":10007,"distinct":13,"max":10013,"max_length":5,"min":10001,"min_length":5,"nulls":0,"std_dev":3.89,"total":13,"variance":15.17}`,
		"timeliness":                  `{"avg":276000,"late":4,"p95":660000,"total":10}`,
		"timeliness-in-steps":         `{"rows":[{"count":6,"step":0},{"count":1,"step":3},{"count":1,"step":4},{"count":2,"step":5}]}`,
	})
}
