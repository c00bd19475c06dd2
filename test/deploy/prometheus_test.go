//go:build interop && linux

package deploy

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/chart"
	"github.com/weir/weir/internal/testkit/rig"
)

// hastened returns the rules with a second for each minute.
func hastened(t *testing.T) string {
	rules := regexp.MustCompile(`\b(\d+)m\b`).ReplaceAllString(string(chart.Read(t, chart.Rules)), "${1}s")
	return strings.ReplaceAll(rules, " * 60", "")
}

type prometheus struct {
	t   *testing.T
	url string
}

func startPrometheus(t *testing.T, r *rig.Rig, w *rig.Weir) prometheus {
	address := freeAddress(t)
	serve(t, "prometheus", "--web.listen-address", address, "--storage.tsdb.path", t.TempDir(), "--config.file", chart.Write(t, rig.Keys{
		"global":         rig.Keys{"scrape_interval": "1s", "evaluation_interval": "500ms"},
		"rule_files":     []string{r.WriteFile("rules.yaml", hastened(t))},
		"scrape_configs": []rig.Keys{{"job_name": "weir", "static_configs": []rig.Keys{{"targets": []string{strings.TrimPrefix(w.URL(), "http://")}}}}},
	}))
	return prometheus{t, "http://" + address}
}

func (p prometheus) get(path string, data any) error {
	text, err := call(p.t, http.DefaultClient, http.MethodGet, p.url+"/api/v1/"+path, http.Header{}, "")
	if err != nil {
		return err
	}
	return json.Unmarshal(text, &struct{ Data any }{data})
}

// query returns the labels of each series in the answer.
func (p prometheus) query(expr string) (series []map[string]string, err error) {
	var data struct {
		Result []struct{ Metric map[string]string }
	}
	err = p.get("query?query="+url.QueryEscape(expr), &data)
	for _, result := range data.Result {
		series = append(series, result.Metric)
	}
	return series, err
}

// fires returns nil if these alerts, in order of name, fire, and no other is even pending.
func (p prometheus) fires(want ...string) error {
	var data struct {
		Groups []struct {
			Rules []struct {
				Name, Health, LastError, State string
				Alerts                         []struct{ Annotations struct{ Summary string } }
			}
		}
	}
	if err := p.get("rules", &data); err != nil || len(data.Groups) == 0 {
		return errors.Join(err, errors.New("there are no rules yet"))
	}
	var got, summaries []string
	for _, rule := range data.Groups[0].Rules {
		switch {
		case rule.Health != "ok":
			got = append(got, rule.Name+" is "+rule.Health+" "+rule.LastError)
		case rule.State == "firing":
			got = append(got, rule.Name)
			summaries = append(summaries, rule.Alerts[0].Annotations.Summary)
		case rule.State == "pending":
			got = append(got, rule.Name+" is pending")
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		return rig.Want(false, "the alerts are %q, want %q", got, want)
	}
	p.t.Logf("%v %q", got, summaries)
	if text := strings.Join(summaries, " "); strings.Contains(text, "<") || strings.Contains(text, "  ") {
		p.t.Errorf("a summary did not expand: %q", summaries)
	}
	return nil
}

func TestPrometheusRaisesTheRightAlertsAndClearsThem(t *testing.T) {
	t.Parallel()
	r, _ := chart.OnSandbox(t)
	topic := r.Topic(2)
	// Five hours, to the hastened rules.
	altered, err := r.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "retention.ms", Value: new("300000")}}, topic.Name)
	chart.Must(t, err)
	chart.Must(t, altered[0].Err)
	w := r.Start("run", "-c", r.Config(topic, rig.Config{}))
	p := startPrometheus(t, r, w)

	var sent []rig.Sent
	expect := func(alerts ...string) {
		t.Helper()
		r.Await(func() error {
			sent = append(sent, topic.Send(2)...)
			return p.fires(alerts...)
		})
	}
	// For longer than any alert's wait, with traffic, nothing may fire.
	r.Await(func() error {
		sent = append(sent, topic.Send(2)...)
		series, err := p.query("weir_rows_written_total offset 20s > 0")
		return errors.Join(err, rig.Want(len(series) > 0, "Prometheus has not seen 20 seconds of rows"))
	})
	expectNoneFiredBut := func(alerts string) {
		t.Helper()
		// Prometheus takes 5 seconds to find its target, and until then weir is rightly down.
		fired, err := p.query(`last_over_time((ALERTS{alertstate="firing", alertname!~"` + alerts + `"} and on () up offset 3s)[10m:500ms])`)
		chart.Must(t, errors.Join(err, rig.Want(len(fired) == 0, "these fired too: %v", fired)))
	}
	expectNoneFiredBut("")

	r.BigQuery.SetFaults(fakebq.Faults{Outage: true})
	// Retries keep their pace of one in 5 seconds while the rules' windows shrink, so WeirRetrying may come and go.
	expect("WeirHeadroomLow", "WeirLagHigh", "WeirStalled")
	r.BigQuery.SetFaults(fakebq.Faults{})
	expect()
	expectNoneFiredBut("WeirHeadroomLow|WeirLagHigh|WeirStalled|WeirRetrying")

	r.BigQuery.SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: fakebq.TablesUpdateData}}})
	expect("WeirHeadroomLow", "WeirHeld", "WeirLagHigh", "WeirStalled")
	r.BigQuery.SetFaults(fakebq.Faults{})
	expect()

	// This weir has no watch, check or rule, and by now no trouble.
	mayBeEmpty := regexp.MustCompile(`weir_(watch|check|rule|lag_unknown|held|drift)`)
	for _, query := range chart.PanelQueries(t) {
		series, err := p.query(query)
		chart.Must(t, err)
		if len(series) == 0 && !mayBeEmpty.MatchString(query) {
			t.Errorf("a panel is empty: %s", query)
		}
	}

	topic.AwaitCommitted()
	r.ExpectAtLeastOnce(rig.Table, sent)
	w.Stop()
	expect("WeirDown")

	// It comes back to find that Kafka has deleted records, so the first scrape already counts them.
	topic.DeleteBefore(0, topic.Ends()[0])
	r.Start("run", "-c", r.Config(topic, rig.Config{Top: rig.Keys{"listen": strings.TrimPrefix(w.URL(), "http://")}}))
	expect("WeirRecordsLost")
}
