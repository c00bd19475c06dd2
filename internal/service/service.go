// Package service starts and stops everything that a config asks for: its pipelines, checks and
// watches, and the hub that takes their results. Its package api shows them.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/monitor/check"
	"github.com/weir/weir/internal/monitor/lag"
	"github.com/weir/weir/internal/monitor/watch"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/support/budget"
	"github.com/weir/weir/internal/support/lru"
	"github.com/weir/weir/quality"
)

// Options say how a Service runs.
type Options struct {
	Log *zap.Logger
	// UntilCaughtUp ends each pipeline at the end offsets that it saw at its start.
	UntilCaughtUp bool
	// LastingHold is how long a hold must last, with nothing else moving, to end such a run. The default is 10 s.
	LastingHold time.Duration
	// Backfill is set in a backfill, and narrows it to its range. EndTime, if set, is where that stops reading.
	Backfill convert.Gate
	EndTime  time.Time
}

// Service is all the pipelines, checks and watches of a config.
type Service struct {
	options   Options
	budget    *budget.Budget
	profiles  *quality.Pool
	records   *consumer.Memory
	pipelines []*Pipeline
	tables    *table.Client
	results   *results.Hub
	checks    []*check.Check
	watcher   *watch.Watcher
}

// Compile finds every mistake in a config that only files and compilers can show, and returns
// its pipelines. It makes no request. The error is a config.Findings.
func Compile(ctx context.Context, c *config.Config) ([]*convert.Definition, error) {
	definitions, findings := convert.Compile(ctx, c)
	for _, d := range definitions {
		if len(findings) > 0 {
			break // a consumer's settings are made of what was just compiled
		}
		settings := consumerConfig(c, d, Options{})
		settings.Handle = func(context.Context, *consumer.Batch) error { return nil }
		if _, err := consumer.New(settings); err != nil {
			findings = append(findings, c.Finding(d.Name(), "kafka", err.Error()))
		}
	}
	_, checkFindings := wire.Checks(ctx, c, nil)
	findings = slices.Concat(findings, watch.Findings(c), checkFindings)
	if len(findings) > 0 {
		return nil, findings
	}
	return definitions, nil
}

// New readies everything, and dials nothing. A mistake in the config is a config.Findings.
func New(ctx context.Context, c *config.Config, options Options) (*Service, error) {
	definitions, err := Compile(ctx, c)
	if err != nil {
		return nil, err
	}
	options.LastingHold = cmp.Or(options.LastingHold, 10*time.Second)
	s := &Service{options: options, budget: budget.New(int64(c.Memory))}
	s.profiles = quality.NewPool(s.budget)
	s.records = consumer.NewMemory(s.budget)
	if s.tables, err = wire.OpenBigQuery(c); err != nil {
		return nil, err
	}
	s.tables.ChargeTo(s.budget)
	if s.results, err = wire.OpenResults(c, s.budget, options.Log); err != nil {
		return nil, err
	}
	var shares []watch.Share
	schemas := lru.New(s.budget, budget.Schemas)
	for _, d := range definitions {
		d.Schemas.KeepIn(schemas)
		p, err := s.newPipeline(c, d)
		if err != nil {
			return nil, fmt.Errorf("pipeline %s: %w", d.Name(), err)
		}
		s.pipelines = append(s.pipelines, p)
		shares = append(shares, watch.Share{Pipeline: d.Config, Kafka: d.Kafka, Positions: p.positions})
	}
	s.checks, _ = wire.Checks(ctx, c, options.Log) // Compile has seen the findings
	check.Share(s.checks, s.budget)
	s.watcher = watch.NewWatcher(c, shares, s.results, options.Log)
	return s, nil
}

// Run runs everything until ctx ends, and then drains the pipelines. If a pipeline cannot run,
// it drains the others at once and returns why. Call it once.
func (s *Service) Run(ctx context.Context) error {
	if s.tables != nil {
		defer s.tables.Close()
	}
	defer outlast(ctx, s.results.Run)()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var running sync.WaitGroup
	if !s.options.UntilCaughtUp {
		running.Go(func() { s.watcher.Run(ctx) })
		running.Go(func() { s.keepHistory(ctx) })
		for _, one := range s.checks {
			running.Go(func() {
				defer one.Close()
				one.Run(ctx, s.results.Deliver)
			})
		}
	}
	errs := make([]error, len(s.pipelines))
	for i, p := range s.pipelines {
		running.Go(func() {
			if err := p.run(ctx, s.options, stop); err != nil {
				errs[i] = fmt.Errorf("pipeline %s: %w", p.Name(), err)
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

// outlast starts something that goes on through the drain. The function that it returns ends it, and waits.
func outlast(ctx context.Context, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// Pipelines returns the pipelines, in the config's order.
func (s *Service) Pipelines() []*Pipeline { return s.pipelines }

// Results returns the hub.
func (s *Service) Results() *results.Hub { return s.results }

// Lag returns the latest reading of each pipeline's partitions in this process, and then of each watch. It does no I/O.
func (s *Service) Lag() []lag.Reading { return s.watcher.Readings() }

// Budget says what holds the process's memory.
func (s *Service) Budget() *budget.Budget { return s.budget }

// CheckStatuses does no I/O.
func (s *Service) CheckStatuses() []check.Status {
	statuses := []check.Status{}
	for _, one := range s.checks {
		statuses = append(statuses, one.Status())
	}
	return statuses
}
