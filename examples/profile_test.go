package examples

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap/zaptest"

	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/sandbox/traffic"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/quality"
)

func TestTheProfileExampleDescribesEachHour(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	box := startSandbox(t)
	produce(t, box, sandbox.ProduceOptions{Topic: "rides", Source: traffic.Source{File: "profile/rides.jsonl"}})
	c := loadOn(t, box, "profile/weir.yaml")
	running, err := service.New(ctx, c, service.Options{Log: zaptest.NewLogger(t), UntilCaughtUp: true})
	must(t, err)
	must(t, running.Run(ctx))

	profiler := running.Pipelines()[0].Profiler()
	profiles, _ := profiler.Profiles(quality.Query{})
	var got []string
	for _, p := range profiles {
		column := func(name string) quality.Column {
			return p.Columns[slices.IndexFunc(p.Columns, func(c quality.Column) bool { return c.Name == name })]
		}
		got = append(got, fmt.Sprintf("%s: %d rides on %d bikes, %v; at most %v minutes, %d empty; %d on %s; %d and %d failures",
			p.Start.Format("15:04"), p.Records, *column("bike").Distinct, column("station.name").Top, column("minutes").Max, column("minutes").Empties,
			p.Groups[1].Records, p.Groups[1].Key, p.Rules[0].Failed, p.Rules[1].Failed))
	}
	if want := []string{
		`09:00: 2 rides on 2 bikes, [{Harbour 1}]; at most 18 minutes, 1 empty; 1 on {"plan":"year"}; 1 and 1 failures`,
		`08:00: 3 rides on 2 bikes, [{Harbour 2} {Old Town 1}]; at most 31 minutes, 0 empty; 2 on {"plan":"year"}; 0 and 0 failures`,
	}; !slices.Equal(got, want) {
		t.Errorf(" got %q\nwant %q", got, want)
	}
	if health := profiler.Health(); !health[0].Stale {
		t.Errorf("rides of 2024 are fresh: %+v", health)
	}
}
