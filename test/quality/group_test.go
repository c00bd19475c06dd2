package quality

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/testkit/rig"
)

func TestTheEarthquakeFiguresHold(t *testing.T) {
	folder := os.Getenv("WEIR_PUBLIC_DATA")
	if folder == "" {
		t.Skip("WEIR_PUBLIC_DATA is not set")
	}
	content, err := os.ReadFile(filepath.Join(folder, "json", "earthquakes.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	r := begin(t)
	topic := r.Topic(3)
	sendLines(topic, time.Now(), slices.Collect(strings.Lines(string(content)))...)
	w := r.Start("run", "-c", profiling(r, topic, rig.Keys{
		"window": "1h", "event_time": "properties.time",
		"profile": rig.Keys{"distinct": []string{"id", "properties.net"}, "top": []string{"properties.type"}},
	}))
	total := awaitTotal(r, w, 500)

	nulls := map[string]int{}
	for _, c := range total.Columns {
		if c.Nulls > 0 {
			nulls[strings.TrimPrefix(c.Name, "properties.")] = c.Nulls
		}
	}
	mag := total.column("properties.mag")
	at := total.column("properties.time")
	expectJSON(t, "nulls", nulls, `{"alert":497,"cdi":456,"dmin":110,"felt":456,"gap":109,"mmi":495,"nst":159,"rms":2}`)
	expectJSON(t, "distinct", []int{total.column("id").Distinct, total.column("properties.net").Distinct}, `[500,12]`)
	expectJSON(t, "mag", []any{mag.Min, mag.Max, fmt.Sprintf("%.9f", mag.Mean)}, `[-0.3,6.4,"1.622280000"]`)
	expectJSON(t, "time", []any{at.Min, at.Max, total.Newest.UnixMilli(), total.Start}, `[1517781975494,1517966773840,1517966773840,"2018-02-04T22:00:00Z"]`)
	expectJSON(t, "type", total.column("properties.type").Top, `[{"Value":"earthquake","Count":491},{"Value":"explosion","Count":6},{"Value":"quarry blast","Count":3}]`)
}

// everyWindow pages through every window, and rounds what the order of adding can change.
func everyWindow(r *rig.Rig, w *rig.Weir) string {
	round := func(columns []column) {
		for i, c := range columns {
			if mean, ok := c.Mean.(float64); ok {
				columns[i].Mean = math.Round(mean*1e3+0.1234) / 1e3
			}
			columns[i].Deviation = math.Round(c.Deviation*1e3+0.1234) / 1e3
		}
	}
	var all []profile
	for token, more := "", true; more; more = token != "" {
		page := profilesOf(r, w, "limit=2&page_token="+token)
		for _, p := range page.Profiles {
			round(p.Columns)
			for _, g := range p.Groups {
				round(g.Columns)
			}
			p.Settled = false
			p.Drift = nil
			all = append(all, p)
		}
		token = page.Next
	}
	text, _ := json.Marshal(all)
	return string(text)
}

func TestThreeProcessesEachGiveASingleProcesssProfile(t *testing.T) {
	r := begin(t)
	topic := r.Topic(6)
	random := rand.New(rand.NewPCG(6, 6))
	r.WriteFile("order.json", `{"properties": {"id": {"type": "integer"}, "at": {"type": "string", "format": "date-time"},
		"total": {"type": "number"}, "region": {"type": "string"}, "items": {"type": "array", "items": {"properties": {"n": {"type": "integer"}}}}}}`)
	config := func(group string, top rig.Keys) string {
		return r.Config(topic, rig.Config{Top: top, Kafka: rig.Keys{"session_timeout": "6s"}, Pipeline: rig.Keys{
			"group": group, "format": "json", "schema": rig.Keys{"file": "order.json"}, "outputs": nil,
			"quality": rig.Keys{
				"window": "3s", "event_time": "at", "rules": []rig.Keys{{"name": "small", "expect": "record.total < 150"}},
				"profile": rig.Keys{"distinct": []string{"id"}, "top": []string{"region"}, "quantiles": []string{"total"}, "group_by": []string{"region"}},
			},
		}})
	}
	sent := 0
	send := func() {
		lines := make([]string, 1500)
		for i := range lines {
			lines[i] = fmt.Sprintf(`{"id": %d, "at": "2025-03-01T10:00:%02dZ", "total": %.2f, "region": %s, "items": [{"n": %d}, {}]}`,
				1e12+random.IntN(900), random.IntN(15), random.ExpFloat64()*50, []string{`"EU"`, `"US"`, `""`, `null`}[random.IntN(4)], random.IntN(9))
		}
		sent += len(sendLines(topic, time.Now(), lines...))
	}
	single := r.Start("run", "-c", config("single-"+r.Name, nil))
	shared := config(r.Group, rig.Keys{"results": []rig.Keys{{"topic": r.Name + "-results"}}})
	expectSame := func(when string, pods ...*rig.Weir) {
		t.Helper()
		awaitTotal(r, single, sent)
		want := everyWindow(r, single)
		for _, w := range pods {
			awaitTotal(r, w, sent)
			if got := everyWindow(r, w); got != want || strings.Count(got, `"start"`) != 5 {
				t.Errorf("%s, %s has\n%s\nwant\n%s", when, w, got, want)
			}
		}
	}

	pods := []*rig.Weir{r.Start("run", "-c", shared), r.Start("run", "-c", shared), r.Start("run", "-c", shared)}
	topic.AwaitShared(pods...)
	send()
	expectSame("at first", pods...)
	expectJSON(t, "the scopes", []string{profilesOf(r, pods[0], "").Scope, profilesOf(r, single, "").Scope}, `["group","pod"]`)

	// The same windows go on filling while one leaves and another joins.
	send()
	pods[0].Stop()
	pods[0] = r.Start("run", "-c", shared)
	send()
	expectSame("after one's restart", pods...)

	topic.AwaitCommitted()
	for _, w := range pods {
		w.Kill()
	}
	expectSame("after all were killed", r.Start("run", "-c", shared))

	ranged := profilesOf(r, single, "from=2025-03-01T10:00:03Z&to=2025-03-01T10:00:09Z").Profiles
	expectJSON(t, "a range", []any{len(ranged), ranged[0].Start}, `[2,"2025-03-01T10:00:06Z"]`)
	for _, query := range []string{"total=yes", "limit=0", "page_token=x", "form=1h"} {
		if code, body := single.Get("/api/v1/pipelines/" + r.Name + "/profiles?" + query); code != 400 {
			t.Errorf("%s gives %d: %s", query, code, body)
		}
	}
}
