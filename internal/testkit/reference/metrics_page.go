package reference

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/service/api"
)

// subjects sort the metrics by their first label. The last takes the rest.
var subjects = []struct{ label, heading string }{
	{"pipeline", "Pipelines"}, {"check", "Checks"}, {"watch", "Watched consumers"}, {"destination", "Destinations of results"}, {"", "The process"},
}

func metricsPage(metrics []api.Metric) (string, error) {
	p := newPage("Metrics", "the descriptors of internal/service/api",
		"`/metrics` serves these, and Go's usual `go_*` and `process_*`. [Monitoring](../monitoring.md#metrics) explains the labels, and how the counts add up.")
	metrics = slices.SortedFunc(slices.Values(metrics), func(a, b api.Metric) int { return cmp.Compare(a.Name, b.Name) })
	listed := map[string]bool{}
	for _, subject := range subjects {
		p.paragraph("## " + subject.heading)
		p.table("Metric", "Type", "Labels", "Meaning")
		for _, m := range metrics {
			if !listed[m.Name] && (subject.label == "" || slices.Index(m.Labels, subject.label) == 0) {
				listed[m.Name] = true
				p.require(m.Help, "the metric "+m.Name, "give it a help text")
				p.row(code(m.Name), m.Type, code(m.Labels...), m.Help)
			}
		}
	}
	return p.finish()
}
