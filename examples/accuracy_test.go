package examples

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/monitor/check"
	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/sandbox/traffic"
	"github.com/weir/weir/internal/sink/results"
)

// expectChecks fills the topics, runs a config's checks once, and compares a line for each result and miss.
func expectChecks(t *testing.T, path string, topics map[string]traffic.Source, want ...string) {
	t.Helper()
	_, err := config.Load(path, config.Options{})
	must(t, err)
	box := startSandbox(t)
	for topic, source := range topics {
		produce(t, box, sandbox.ProduceOptions{Topic: topic, Source: source})
	}
	c := loadOn(t, box, path)
	checks, findings := wire.Checks(t.Context(), c, nil)
	if len(findings) > 0 {
		t.Fatal(findings)
	}

	var got []string
	deliver := func(_ context.Context, found ...results.Result) error {
		for _, result := range found {
			if result.Kind == results.Miss {
				var miss check.Miss
				must(t, json.Unmarshal(result.Value, &miss))
				got = append(got, fmt.Sprintf("%s misses %s", result.Name, miss.Key))
			}
		}
		return nil
	}
	for _, one := range checks {
		must(t, one.Once(t.Context(), check.Range{}, deliver, func(o check.Outcome) {
			text := string(o.Value)
			if a := o.Accuracy; a != nil {
				text = fmt.Sprintf("%d of %d, %d duplicates, %d extras, passed %t", a.Matched, a.Total, a.Duplicates, a.Extras, a.Passed)
			}
			got = append(got, o.Name+" "+text)
		}))
		one.Close()
	}
	if d := cmp.Diff(want, got); d != "" {
		t.Error(d)
	}
}

func TestAccuracyFindsTheOrdersWithoutTheirInvoice(t *testing.T) {
	t.Parallel()
	expectChecks(t, "accuracy/weir.yaml", map[string]traffic.Source{
		"orders":   {File: "accuracy/orders.jsonl", SchemaFile: "accuracy/order.avsc"},
		"invoices": {File: "accuracy/invoices.jsonl"},
	},
		"orders_invoiced 2 of 4, 1 duplicates, 1 extras, passed false",
		`orders_invoiced misses {"id":2,"total_cents":1200}`,
		`orders_invoiced misses {"id":4,"total_cents":9925}`,
	)
}
