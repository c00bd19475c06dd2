package rig

import (
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Metrics is one reading of the counters and gauges at /metrics.
type Metrics struct {
	tb     testing.TB
	series map[string][]series
}

type series struct {
	// labels are spelled name=value.
	labels []string
	value  float64
}

// fates are the metrics that add up to the records consumed, for each output.
var fates = []string{
	"weir_rows_written_total", "weir_dead_letters_total", "weir_records_skipped_total",
	"weir_records_in_flight", "weir_records_handed_back_total",
}

// Metrics reads the metrics. Any reading that does not account for each record consumed fails the test.
func (w *Weir) Metrics() Metrics {
	w.rig.tb.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(w.getOK("/metrics")))
	w.rig.must(err)
	m := Metrics{w.rig.tb, map[string][]series{}}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			s := series{value: metric.GetCounter().GetValue() + metric.GetGauge().GetValue()}
			for _, label := range metric.GetLabel() {
				s.labels = append(s.labels, label.GetName()+"="+label.GetValue())
			}
			m.series[name] = append(m.series[name], s)
		}
	}
	m.expectBalance()
	return m
}

func (m Metrics) expectBalance() {
	m.tb.Helper()
	for _, output := range m.series[fates[0]] {
		source := slices.DeleteFunc(slices.Clone(output.labels), func(label string) bool { return strings.HasPrefix(label, "output=") })
		consumed := m.Sum("weir_records_consumed_total", source...)
		accounted := 0.0
		var terms []float64
		for _, fate := range fates {
			term := m.Sum(fate, output.labels...)
			terms = append(terms, term)
			accounted += term
		}
		if consumed != accounted || slices.Min(terms) < 0 {
			m.tb.Fatalf("%v consumed %v records, but %v are %v", output.labels, consumed, fates, terms)
		}
	}
}

// Sum adds up the series of a metric that have all the labels, each given as name=value.
func (m Metrics) Sum(name string, labels ...string) float64 {
	sum, _ := m.lookup(name, labels)
	return sum
}

func (m Metrics) lookup(name string, labels []string) (sum float64, found bool) {
	for _, s := range m.series[name] {
		if !slices.ContainsFunc(labels, func(label string) bool { return !slices.Contains(s.labels, label) }) {
			sum += s.value
			found = true
		}
	}
	return sum, found
}

// is does not take a metric that is absent for one that is zero.
func (m Metrics) is(want float64, name string, labels []string) error {
	sum, found := m.lookup(name, labels)
	if !found {
		return Want(false, "there is no metric %s%v among %v", name, labels, m.series[name])
	}
	return Want(sum == want, "%s%v is %v, want %v", name, labels, sum, want)
}

// Expect fails the test unless the metric is there, and has this Sum.
func (m Metrics) Expect(want float64, name string, labels ...string) {
	m.tb.Helper()
	if err := m.is(want, name, labels); err != nil {
		m.tb.Error(err)
	}
}

// AwaitMetric waits for a reading in which the metric has this Sum, and returns it.
func (w *Weir) AwaitMetric(want float64, name string, labels ...string) (m Metrics) {
	w.rig.tb.Helper()
	w.rig.Await(func() error {
		m = w.Metrics()
		return m.is(want, name, labels)
	})
	return m
}

// Has reports whether the metric has a series with all the labels.
func (m Metrics) Has(name string, labels ...string) bool {
	_, found := m.lookup(name, labels)
	return found
}
