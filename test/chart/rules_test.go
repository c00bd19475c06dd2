//go:build interop

package chart

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/chart"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/internal/testkit/rig"
)

const scope = `job="weir"`

var (
	labelInText = regexp.MustCompile(`\$labels\.(\w+)`)
	selector    = regexp.MustCompile(`\b((?:weir|process|go)_\w+|up)\b(\{[^}]*\})?`)
)

// alertCase is one story of testdata/alerts.yaml.
type alertCase struct {
	Name   string
	Series map[string]string
	Firing map[string][]string
}

// forPromtool spells the case as one of promtool's tests.
func (c alertCase) forPromtool() rig.Keys {
	var series, checks []rig.Keys
	for labels, values := range c.Series {
		series = append(series, rig.Keys{"series": strings.Replace(labels, "{", "{"+scope+",", 1), "values": values})
	}
	for at, firing := range c.Firing {
		var samples []rig.Keys
		for _, labels := range firing {
			samples = append(samples, rig.Keys{"labels": "{" + scope + "," + labels + "}", "value": 1})
		}
		checks = append(checks, rig.Keys{"expr": `sum without (alertname, alertstate, severity) (ALERTS{alertstate="firing"})`, "eval_time": at, "exp_samples": samples})
	}
	return rig.Keys{"name": c.Name, "interval": "1m", "input_series": series, "promql_expr_test": checks}
}

func ruleFile(t *testing.T, rules any) string {
	return chart.Write(t, rig.Keys{"groups": []rig.Keys{{"name": "weir", "rules": rules}}})
}

func TestEachAlertFiresAndStaysQuiet(t *testing.T) {
	t.Parallel()
	var cases map[string][]alertCase
	chart.Decode(t, chart.Read(t, "testdata/alerts.yaml"), &cases)
	args := []string{"test", "rules"}
	for _, rule := range chart.ParseRules(t, chart.Read(t, chart.Rules)) {
		var tests []rig.Keys
		var fires, quiet bool
		for _, c := range cases[rule.Alert] {
			c.Name = rule.Alert + ": " + c.Name
			tests = append(tests, c.forPromtool())
			for _, firing := range c.Firing {
				fires = fires || len(firing) > 0
				quiet = quiet || len(firing) == 0
				for _, labels := range firing {
					for _, named := range labelInText.FindAllStringSubmatch(rule.Annotations["summary"], -1) {
						if !strings.Contains(scope+labels, named[1]+"=") {
							t.Errorf("%s: the summary names %s, which the alert lacks", c.Name, named[1])
						}
					}
				}
			}
		}
		if !fires || !quiet {
			t.Errorf("testdata/alerts.yaml must show %s both firing and quiet", rule.Alert)
		}
		delete(cases, rule.Alert)
		args = append(args, chart.Write(t, rig.Keys{"rule_files": []string{ruleFile(t, []chart.Rule{rule})}, "tests": tests}))
	}
	if len(cases) > 0 {
		t.Errorf("there are cases, but no rules, for %v", slices.Sorted(maps.Keys(cases)))
	}
	chart.Run(t, "promtool", args...)
}

func TestRulesAndPanelsParse(t *testing.T) {
	t.Parallel()
	var panels []rig.Keys
	for i, query := range chart.PanelQueries(t) {
		panels = append(panels, rig.Keys{"record": fmt.Sprint("panel", i), "expr": query})
	}
	chart.Run(t, "promtool", "check", "rules", "--lint-fatal", chart.Rules, ruleFile(t, panels))
}

func TestTheChartHasTheSameRulesForItsOwnPodsOnly(t *testing.T) {
	t.Parallel()
	objects := chart.Render(t, values, everyOption)
	service := objects.Get(t, "Service", name)
	want := chart.ParseRules(t, chart.Read(t, chart.Rules))
	for i, rule := range want {
		for _, found := range selector.FindAllStringSubmatch(rule.Expr, -1) {
			if !strings.Contains(found[2], scope) {
				t.Errorf("%s reads %s of every job", rule.Alert, found[1])
			}
		}
		want[i].Expr = strings.TrimSpace(strings.ReplaceAll(rule.Expr, scope, fmt.Sprintf(`namespace="data", job=%q`, service.Metadata.Name)))
	}
	if diff := cmp.Diff(want, chart.ParseRules(t, objects.Get(t, "PrometheusRule", name).Spec)); diff != "" {
		t.Errorf("the chart's rules (-want +got):\n%s", diff)
	}

	var monitor struct {
		Selector struct{ MatchLabels map[string]string }
	}
	chart.Decode(t, objects.Get(t, "ServiceMonitor", name).Spec, &monitor)
	for _, label := range []string{"app.kubernetes.io/name", "app.kubernetes.io/instance"} {
		if got := monitor.Selector.MatchLabels[label]; got == "" || got != service.Metadata.Labels[label] {
			t.Errorf("the ServiceMonitor selects %s=%q, and the Service has %v", label, got, service.Metadata.Labels)
		}
	}
	if strings.TrimSpace(objects.Get(t, "ConfigMap", name+"-grafana").Data["weir.json"]) != strings.TrimSpace(string(chart.Read(t, chart.Dashboard))) {
		t.Error("the dashboard changed on its way through Helm")
	}
}

func TestAlertsCanBeChanged(t *testing.T) {
	t.Parallel()
	spec := chart.Render(t, values, everyOption, "--values", chart.Write(t, rig.Keys{"prometheusRule": rig.Keys{
		"alertLabels": rig.Keys{"team": "data"},
		"runbookUrl":  "https://wiki.example.com/weir",
		"alerts": rig.Keys{
			"WeirLagHigh":            rig.Keys{"threshold": 90, "for": "1m", "severity": "warning"},
			"WeirHeadroomLow":        rig.Keys{"threshold": 2_000_000},
			"WeirDeadLetterRateHigh": rig.Keys{"threshold": 0},
			"WeirDown":               rig.Keys{"enabled": false},
		},
	}})).Get(t, "PrometheusRule", name).Spec
	rules := chart.ParseRules(t, spec)
	got := map[string]string{}
	for _, r := range rules {
		got[r.Alert] = fmt.Sprintln(r.Expr[strings.LastIndex(r.Expr, "\n")+1:], r.For, r.Labels, r.Annotations["runbook_url"])
	}
	for alert, want := range map[string]string{
		"WeirLagHigh":            "> 90 1m map[severity:warning team:data] https://wiki.example.com/weir#weirlaghigh\n",
		"WeirHeadroomLow":        "< 2e+06 5m map[severity:critical team:data] https://wiki.example.com/weir#weirheadroomlow\n",
		"WeirDeadLetterRateHigh": "> 0 5m map[severity:warning team:data] https://wiki.example.com/weir#weirdeadletterratehigh\n",
		"WeirDown":               "",
	} {
		if got[alert] != want {
			t.Errorf("%s is %q, want %q", alert, got[alert], want)
		}
	}
	chart.Run(t, "promtool", "check", "rules", ruleFile(t, rules))
}
