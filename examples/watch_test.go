package examples

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/monitor/watch"
	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/sandbox/traffic"
)

func TestWatchMeasuresAGroupAndASparkStream(t *testing.T) {
	t.Parallel()
	_, err := config.Load("watch/weir.yaml", config.Options{})
	must(t, err)
	box := startSandbox(t)
	produce(t, box, sandbox.ProduceOptions{Topic: "orders", Source: traffic.Source{File: "schemaless/app-events.jsonl"}})

	client, err := cluster.NewClient(cluster.Config{Brokers: []string{box.Endpoints().Kafka}})
	must(t, err)
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(t.Context(), "orders")
	must(t, err)
	committed, err := kadm.NewClient(client).CommitOffsets(t.Context(), "billing", ends.Offsets())
	must(t, errors.Join(err, committed.Error()))

	c := loadOn(t, box, "watch/weir.yaml")
	readings, err := watch.Read(t.Context(), c, 0)
	must(t, err)
	var got []string
	for _, r := range readings {
		got = append(got, fmt.Sprintf("%s %s %v", r.Name, r.State, r.LagRecords))
	}
	if want := []string{"enrich behind 2", "billing caught-up 0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
