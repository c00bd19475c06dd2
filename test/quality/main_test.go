package quality

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func begin(t *testing.T) *rig.Rig {
	t.Parallel()
	return rig.New(t)
}

// The API is spelled out again here, so that a renamed field fails a test.
type (
	answer struct {
		Scope    string `json:"scope"`
		CaughtUp bool   `json:"caught_up"`
		Topics   []struct {
			Age   float64 `json:"age_seconds"`
			Stale bool    `json:"stale"`
		} `json:"topics"`
		Profiles []profile `json:"profiles"`
		Next     string    `json:"next_page_token"`
	}
	profile struct {
		Start   time.Time `json:"start"`
		Newest  time.Time `json:"newest_event"`
		Records int       `json:"records"`
		Overlap int       `json:"overlap"`
		Settled bool      `json:"settled"`
		Drift   []struct{ Measure, Column string }
		Rules   []struct {
			Name   string
			Failed int
		}
		Columns []column
		Groups  []struct {
			Key     map[string]any
			Records int
			Columns []column
		}
	}
	column struct {
		Name, Type            string
		Hidden                bool
		Count, Nulls, Empties int
		Min, Max, Mean        any
		Deviation             float64
		Length                map[string]float64
		Distinct              int
		Top                   []struct {
			Value string
			Count int
		}
		Quantiles map[string]float64
	}
)

func (p profile) column(name string) column {
	return p.Columns[slices.IndexFunc(p.Columns, func(c column) bool { return c.Name == name })]
}

func profilesOf(r *rig.Rig, w *rig.Weir, query string) (a answer) {
	w.GetJSON("/api/v1/pipelines/"+r.Name+"/profiles?"+query, &a)
	return a
}

// awaitTotal returns all windows as one, once they have so many records.
func awaitTotal(r *rig.Rig, w *rig.Weir, records int) (total profile) {
	r.Await(func() error {
		if a := profilesOf(r, w, "total=true"); len(a.Profiles) == 1 {
			total = a.Profiles[0]
		}
		return rig.Want(total.Records == records, "%s has %d records, want %d", w, total.Records, records)
	})
	return total
}

// profiling is a config that reads schemaless JSON, with no output.
func profiling(r *rig.Rig, topic *rig.Topic, quality rig.Keys) string {
	return r.Config(topic, rig.Config{Pipeline: rig.Keys{"format": "json", "schema": nil, "outputs": nil, "quality": quality}})
}

func sendLines(topic *rig.Topic, at time.Time, lines ...string) []rig.Sent {
	next := -1
	return topic.SendEach(len(lines), func(int64) *kgo.Record {
		next++
		return &kgo.Record{Timestamp: at, Value: []byte(lines[next])}
	})
}

func expectJSON(t *testing.T, what string, got any, want string) {
	t.Helper()
	if text, err := json.Marshal(got); err != nil || string(text) != want {
		t.Errorf("%s:\n got %s (%v)\nwant %s", what, text, err, want)
	}
}
