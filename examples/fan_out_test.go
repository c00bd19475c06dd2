package examples

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"go.uber.org/zap/zaptest"

	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/sandbox/traffic"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/tool/lock"
	"github.com/weir/weir/internal/tool/plan"
)

func TestTheFanOutExampleKeepsToItsLockAndRuns(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for _, job := range []string{"fan-out/ci/github.yaml", "fan-out/ci/gitlab.yaml"} {
		text, err := os.ReadFile(job)
		must(t, err)
		must(t, yaml.Unmarshal(text, new(map[string]any)))
	}
	box := startSandbox(t)
	produce(t, box, sandbox.ProduceOptions{
		Topic: "impressions", Register: true, Source: traffic.Source{File: "fan-out/source/impressions.jsonl", SchemaFile: "fan-out/source/impression.avsc"},
	})
	c := loadOn(t, box, "fan-out/weir.yaml")

	pipelines, err := service.Compile(ctx, c)
	must(t, err)
	tables, err := wire.OpenBigQuery(c)
	must(t, err)
	if tables != nil {
		defer tables.Close()
	}
	planned, err := plan.Make(ctx, pipelines, plan.Options{Tables: tables, Fields: true})
	must(t, err)
	reviewed, err := lock.Read("fan-out/weir.lock")
	must(t, err)
	for _, grant := range planned.Grants {
		if gain := reviewed.Gain(grant); len(gain.Fields)+len(gain.Hashed) > 0 || len(grant.Fields) == 0 {
			t.Errorf("%s receives %v, and would gain %v", grant.Output, grant.Fields, gain)
		}
	}
	must(t, planned.Apply(ctx, c, pipelines, tables))

	running, err := service.New(ctx, c, service.Options{Log: zaptest.NewLogger(t), UntilCaughtUp: true})
	must(t, err)
	must(t, running.Run(ctx))
	var written []int64
	for _, output := range running.Pipelines()[0].Status().Topics[0].Outputs {
		written = append(written, output.Written)
	}
	if got := fmt.Sprint(written); got != "[1 2 2 2]" {
		t.Errorf("the outputs wrote %s", got)
	}
}
