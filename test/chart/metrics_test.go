//go:build interop

package chart

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/chart"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

var (
	matcher  = regexp.MustCompile(`(\w+)(?:=~?|![=~])"`)
	grouping = regexp.MustCompile(`\b(?:by|on|ignoring) \(([^)]*)\)`)
	// Prometheus adds these itself.
	targetLabels = map[string]bool{"namespace": true, "job": true, "instance": true}
)

// startEverything runs a weir that has cause to serve each metric.
func startEverything(t *testing.T) (*rig.Rig, *rig.Weir) {
	r, endpoints := chart.OnSandbox(t)
	topic := r.Topic(1)
	topic.Produce(&kgo.Record{Value: []byte(`{"id": 1}`)}, &kgo.Record{Value: []byte(`{"id": 2}`)})
	var offsets kadm.Offsets
	offsets.AddOffset(topic.Name, 0, 1, -1)
	chart.Must(t, r.Admin.CommitAllOffsets(t.Context(), "billing", offsets))
	r.WriteFile("ids.jsonl", `{"id": 1}`)
	r.WriteFile("contract.yaml", "{apiVersion: v3.1.0, kind: DataContract, slaProperties: [{property: latency, value: 1, unit: h}]}")
	config := strings.NewReplacer(
		"BROKER", r.Broker, "REGISTRY", endpoints.Registry, "TOPIC", topic.Name, "HTTP", r.BigQuery.HTTPAddr(), "GRPC", r.BigQuery.GRPCAddr(),
	).Replace(string(chart.Read(t, "testdata/every_metric.yaml")))
	w := r.Start("run", "-c", r.WriteFile("weir.yaml", config))
	return r, w
}

// served returns nil if the metrics have each name and label that the query uses.
func served(labels map[string]map[string]bool, query string) error {
	ofAny := map[string]bool{}
	for _, found := range selector.FindAllStringSubmatch(query, -1) {
		has, exists := labels[found[1]]
		if !exists && found[1] != "up" {
			return fmt.Errorf("there is no metric %s, for %s", found[1], query)
		}
		for _, label := range matcher.FindAllStringSubmatch(found[2], -1) {
			if !has[label[1]] && !targetLabels[label[1]] {
				return fmt.Errorf("%s has no label %s, for %s", found[1], label[1], query)
			}
		}
		for label := range has {
			ofAny[label] = true
		}
	}
	for _, found := range grouping.FindAllStringSubmatch(query, -1) {
		for label := range strings.SplitSeq(found[1], ", ") {
			if !ofAny[label] && !targetLabels[label] {
				return fmt.Errorf("no metric has the label %s, for %s", label, query)
			}
		}
	}
	return rig.Want(selector.MatchString(query), "no known kind of metric is in %s", query)
}

func TestLiveMetricsPassPromtoolAndHaveAllThatRulesAndPanelsName(t *testing.T) {
	t.Parallel()
	queries := chart.PanelQueries(t)
	for _, rule := range chart.ParseRules(t, chart.Read(t, chart.Rules)) {
		queries = append(queries, rule.Expr)
	}
	r, w := startEverything(t)
	var text string
	r.Await(func() error {
		_, text = w.Get("/metrics")
		parser := expfmt.NewTextParser(model.LegacyValidation)
		families, err := parser.TextToMetricFamilies(strings.NewReader(text))
		chart.Must(t, err)
		labels := map[string]map[string]bool{}
		for name, family := range families {
			labels[name] = map[string]bool{}
			for _, label := range family.GetMetric()[0].GetLabel() {
				labels[name][label.GetName()] = true
			}
		}
		for _, query := range queries {
			if err := served(labels, query); err != nil {
				return err
			}
		}
		return nil
	})

	promtool := chart.Command(t, "promtool", "check", "metrics")
	promtool.Stdin = strings.NewReader(text)
	if output, err := promtool.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, output)
	}
}
