package compat

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/testkit/rig"
)

const (
	orderSchema = `{"type": "object", "properties": {
		"id": {"type": "integer"}, "total": {"type": "number"}, "region": {"type": "string"}, "paid": {"type": "boolean"},
		"at": {"type": "string", "format": "date-time"}, "tags": {"type": "array", "items": {"type": "string"}},
		"customer": {"type": "object", "properties": {"name": {"type": "string"}}}}}`
	// measured gives a result of each kind.
	measured = ordersPipeline + `    schema: {file: order.schema.json}
    quality:
      window: 1h
      profile: {distinct: [id], top: [region], quantiles: [total], group_by: [region]}
      rules: [{name: positive, expect: record.total > 0}]
checks:
  - name: invoiced
    window: 1h
    idle_after: 1s
    accuracy:
      source: {topic: orders, format: json, key: [id]}
      target: {topic: invoices, format: json, key: [order]}
watch: [{group: billing}]
`
)

var measuredOrders = []string{
	`{"id":1,"total":10.5,"region":"EU","paid":true,"at":"2026-03-01T09:00:00Z","tags":["a","b"],"customer":{"name":"x"}}`,
	`{"id":2,"total":-4,"region":"EU","paid":false,"at":"2026-03-01T09:30:00Z"}`,
	`{"id":3,"total":20.5,"region":"US"}`,
}

func newMeasuredWorld(t *testing.T, destinations string) *world {
	w := newWorld(t)
	w.WriteFile("order.schema.json", orderSchema)
	w.createTopic("invoices", nil)
	w.configure(measured + "results: [" + destinations + "]\n")
	return w
}

// measure runs until there is a result of each kind.
func (w *world) measure() {
	w.order(valued(measuredOrders...)...)
	w.send("invoices", valued(`{"order":1}`, `{"order":3}`))
	w.restoreCommit("billing", commit{Offset: 1})
	process := w.Start("run")
	w.awaitCommit("weir-orders", func(c commit) bool { return c.Offset == 3 })
	// The API has a check's results at once, and every destination has them by its commit.
	w.awaitCommit("weir-check-invoiced", func(c commit) bool { return c.Offset == 3 })
	for _, route := range []string{"/api/v1/checks/invoiced/results", "/api/v1/results/lag/billing"} {
		w.Await(func() error {
			_, body := process.Get(route)
			return rig.Want(strings.Contains(body, `"tmst"`), "%s gives %s", route, body)
		})
	}
	process.Stop()
}

// measureIntoTopic has messages so small that a profile goes in parts.
func measureIntoTopic(t *testing.T, profiles bool) files {
	w := newMeasuredWorld(t, "{topic: results}")
	w.createTopic("results", map[string]*string{"max.message.bytes": new("4000")})
	w.measure()
	return files{messagesFile: toLines(t, slices.DeleteFunc(w.messagesOf("results"), func(m message) bool {
		return bytes.Contains(m.Headers[0].JSON, []byte(`"kind":"profile"`)) != profiles
	}))}
}

func writeResultsTopic(t *testing.T) files { return measureIntoTopic(t, false) }
func writeProfileState(t *testing.T) files { return measureIntoTopic(t, true) }

func writeResultsTable(t *testing.T) files {
	w := newMeasuredWorld(t, "{table: results}")
	w.measure()
	return w.copyOfTable("results")
}

func writeResultsObjects(t *testing.T) files {
	w := newMeasuredWorld(t, `{url: "file://results"}`)
	w.measure()
	return readFolder(t, filepath.Join(w.dir, "results"))
}

var emitted = regexp.MustCompile(`"emitted":"[^"]*"`)

// readBack starts weir on a results topic. Only `emitted` is brought up to date, since the API's retention counts from it.
func readBack(t *testing.T, messages []message) *rig.Weir {
	w := newMeasuredWorld(t, "{topic: results}")
	for i := range messages {
		messages[i].Value = emitted.ReplaceAll(messages[i].Value, fmt.Appendf(nil, `"emitted":%q`, time.Now().UTC().Format(time.RFC3339)))
	}
	w.restoreTopic("results", messages)
	process := w.Start("run")
	process.AwaitMetric(1, "weir_results_caught_up")
	return process
}

func answer(process *rig.Weir, route string) (body any) {
	process.GetJSON(route, &body)
	return body
}

func messagesIn(t *testing.T, stored ...files) (messages []message) {
	for _, f := range stored {
		messages = append(messages, fromLines[message](t, f[messagesFile])...)
	}
	return messages
}

func TestResultsTopicV1AndProfileStateV1(t *testing.T) {
	t.Parallel()
	profiles := sample(t, "profile-state/v1")
	profiles.with(t, `"part":2`, "") // it has parts
	others := sample(t, "results-topic/v1")
	// The time tells the sample's reading of lag from the one that weir takes now.
	var lagAt int64
	for _, m := range messagesIn(t, others) {
		if result := fromJSON[map[string]any](t, m.Value); result["name"] == "billing" {
			lagAt = int64(result["tmst"].(float64))
		}
	}
	process := readBack(t, messagesIn(t, others, profiles))
	for route, want := range map[string]string{
		"checks/invoiced/results":   `{"results": [{"kind": "check", "name": "invoiced", "time": "2026-03-01T10:00:00Z", "value": {"total": 3, "matched": 2, "miss": 1}}]}`,
		"checks/invoiced/misses":    `{"misses": [{"kind": "miss", "value": {"topic": "orders", "partition": 0, "offset": 1, "key": {"id": 2}}}]}`,
		"pipelines/orders/failures": `{"failures": [{"kind": "failure", "group": "weir-orders", "value": {"rule": "positive", "offset": 1}}]}`,
		fmt.Sprintf("results/lag/billing?from=%d&to=%d", lagAt, lagAt+1): `{"results": [{"kind": "lag", "value": {"lag_records": 2}}]}`,
		// These are worked out from the state alone.
		"pipelines/orders/profiles": `{"profiles": [{
			"topic": "orders", "start": "2026-03-01T10:00:00Z", "end": "2026-03-01T11:00:00Z", "records": 3, "newest_event": "2026-03-01T10:02:10Z",
			"rules": [{"name": "positive", "failed": 1}],
			"columns": [
				{"name": "id", "type": "integer", "count": 3, "min": 1, "max": 3, "mean": 2, "deviation": 1, "distinct": 3},
				{"name": "total", "type": "number", "min": -4, "max": 20.5, "mean": 9, "quantiles": {"p1": -4}},
				{"name": "region", "type": "string", "length": {"max": 2}, "top": [{"value": "EU", "count": 2}, {"value": "US", "count": 1}]},
				{"name": "paid", "type": "boolean", "count": 2, "nulls": 1, "mean": 0.5},
				{"name": "at", "type": "timestamp", "min": "2026-03-01T09:00:00Z", "max": "2026-03-01T09:30:00Z"},
				{"name": "tags", "type": "string", "repeated": true, "count": 2},
				{"name": "customer", "type": "record", "count": 1, "nulls": 2},
				{"name": "customer.name", "type": "string", "count": 1, "nulls": 2}],
			"groups": [{"key": {"region": "EU"}, "records": 2}, {"key": {"region": "US"}, "records": 1}]}]}`,
	} {
		expectWithin(t, route, answer(process, "/api/v1/"+route), want)
	}
}

func TestLaterResultsAreSkippedAndCounted(t *testing.T) {
	t.Parallel()
	later := messagesIn(t, sample(t, "results-topic/v1").with(t, `"format":1`, `"format":99`))
	process := readBack(t, later)
	process.Metrics().Expect(float64(len(later)), "weir_results_skipped_total", "reason=newer-format")
	expectWithin(t, "the results", answer(process, "/api/v1/checks/invoiced/results"), `{"results": []}`)
}

func TestALaterProfileStateIsLeftOutAndSaidSo(t *testing.T) {
	t.Parallel()
	messages := messagesIn(t, sample(t, "profile-state/v1"))
	changed := false
	for i, m := range messages {
		// The version is the first byte. In base64 a 1 begins with A, and a 97 with Y.
		messages[i].Value = bytes.Replace(m.Value, []byte(`"state":"A`), []byte(`"state":"Y`), 1)
		changed = changed || !bytes.Equal(m.Value, messages[i].Value)
	}
	expect(t, "a state was found", changed, true)
	process := readBack(t, messages)
	expectSaid(t, fmt.Sprint(process.AwaitLog("left out")), "a later version of weir")
	expectWithin(t, "the profiles", answer(process, "/api/v1/pipelines/orders/profiles"), `{"profiles": []}`)
}

// weir never reads these two. Their readers are users' queries, so today's results must have all that the samples' have.
func TestResultsTableV1AndObjectsV1(t *testing.T) {
	t.Parallel()
	table := sample(t, "results-table/v1")
	w := newMeasuredWorld(t, `{table: results}, {table: earlier}, {url: "file://results"}, {topic: results}`)
	w.restoreTable("earlier", table)
	w.createTopic("results", nil)
	w.measure()

	today := w.copyOfTable("results")
	expectSameTable(t, today, table)
	expectAllOf(t, "rows", outlineOfRows(t, today), outlineOfRows(t, table))
	expect(t, "rows in the sample's table", w.Count("earlier"), bytes.Count(table[rowsFile], []byte("\n"))+w.Count("results"))
	expectAllOf(t, "objects", outlineOfObjects(t, readFolder(t, filepath.Join(w.dir, "results"))), outlineOfObjects(t, sample(t, "results-objects/v1")))

	// A repeat replaces a result only under the same key, in a topic and in Elasticsearch.
	keys := func(messages []message) outline {
		found := outline{}
		for _, m := range messages {
			if kind := fromJSON[struct{ Kind string }](t, m.Headers[0].JSON).Kind; hasStableID(kind) {
				found[kind+" "+m.Key] = true
			}
		}
		return found
	}
	expectAllOf(t, "keys", keys(w.messagesOf("results")), keys(messagesIn(t, sample(t, "results-topic/v1"))))
}

func hasStableID(kind string) bool { return kind != "profile" && kind != "lag" }

// outline has a line for each field of some results, with its kind of result and its type, and one for each stable id.
type outline map[string]bool

func (o outline) addResult(result map[string]any) {
	kind := fmt.Sprint(result["kind"])
	// A pipeline's own readings depend on when they are taken.
	if kind == "lag" && result["name"] == "orders" {
		return
	}
	o.add(kind, result)
	if hasStableID(kind) {
		o[fmt.Sprint(kind, " id ", result["id"])] = true
	}
}

func (o outline) add(at string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for name, inner := range value {
			o.add(at+"."+name, inner)
		}
	case []any:
		for _, inner := range value {
			o.add(at+"[]", inner)
		}
	default:
		o[fmt.Sprintf("%s %T", at, value)] = true
	}
}

func outlineOfRows(t *testing.T, table files) outline {
	o := outline{}
	for _, row := range fromLines[map[string]any](t, table[rowsFile]) {
		row["value"] = fromJSON[any](t, []byte(row["value"].(string)))
		o.addResult(row)
	}
	return o
}

var objectName = regexp.MustCompile(`^\w+/\d{4}-\d\d-\d\d/\d{6}\.\d{6}Z-\w+\.jsonl$`)

func outlineOfObjects(t *testing.T, objects files) outline {
	o := outline{}
	for name, content := range objects {
		o[fmt.Sprint("folder ", path.Dir(path.Dir(name)), " with dated names: ", objectName.MatchString(name))] = true
		for _, result := range fromLines[map[string]any](t, content) {
			o.addResult(result)
		}
	}
	return o
}

func expectAllOf(t *testing.T, what string, today, stored outline) {
	t.Helper()
	if len(stored) == 0 {
		t.Errorf("the sample has no %s", what)
	}
	for _, line := range slices.Sorted(maps.Keys(stored)) {
		if !today[line] {
			t.Errorf("today's %s lack what the sample's have: %s", what, line)
		}
	}
}
