// Package service starts, reloads and stops everything that a config asks for: its pipelines, checks and
// watches, and the hub that takes their results. Its package api shows them.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/monitor/check"
	"github.com/weir/weir/internal/monitor/lag"
	"github.com/weir/weir/internal/monitor/watch"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/load"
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
	// Load, if set, reads the config again. Run calls it when the config's files change, and for each value from Reloads.
	Load    func() (*config.Config, error)
	Reloads <-chan os.Signal
	// RenewEvery is how often a paused pipeline renews its offsets. The default is an hour.
	RenewEvery time.Duration
}

// Service is all the pipelines, checks and watches of a config.
type Service struct {
	options Options
	// These are shared by all parts, and last as long as the service.
	budget   *budget.Budget
	profiles *quality.Pool
	records  *consumer.Memory
	staging  *load.Room
	schemas  *lru.Cache
	checks   *check.Pool
	results  *results.Hub
	// updateResults tells the hub of a reloaded config.
	updateResults func(*config.Config)
	// tables is nil until a pipeline needs it.
	tables *table.Client

	// current is replaced whole by a reload.
	current    atomic.Pointer[lineup]
	lastReload atomic.Pointer[Reload]
	pod        atomic.Pointer[string]
}

// Compile finds every mistake in a config that only files and compilers can show, and returns
// its pipelines. It makes no request. The error is a config.Findings.
func Compile(ctx context.Context, c *config.Config) ([]*convert.Definition, error) {
	definitions, _, err := compile(ctx, c, nil)
	return definitions, err
}

func compile(ctx context.Context, c *config.Config, log *zap.Logger) ([]*convert.Definition, []*check.Check, error) {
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
	checks, checkFindings := wire.Checks(ctx, c, log)
	findings = slices.Concat(findings, watch.Findings(c), checkFindings)
	if len(findings) > 0 {
		return nil, nil, findings
	}
	return definitions, checks, nil
}

// New readies everything, and dials nothing. A mistake in the config is a config.Findings.
func New(ctx context.Context, c *config.Config, options Options) (*Service, error) {
	definitions, checks, err := compile(ctx, c, options.Log)
	if err != nil {
		return nil, err
	}
	options.LastingHold = cmp.Or(options.LastingHold, 10*time.Second)
	options.RenewEvery = cmp.Or(options.RenewEvery, time.Hour)
	s := &Service{options: options, budget: budget.New(int64(c.Memory))}
	s.profiles = quality.NewPool(s.budget)
	s.records = consumer.NewMemory(s.budget)
	s.staging = load.NewRoom(s.budget)
	s.schemas = lru.New(s.budget, budget.Schemas)
	s.checks = check.NewPool(s.budget)
	s.Announce("")
	if s.results, s.updateResults, err = wire.OpenResults(c, s.budget, options.Log); err != nil {
		return nil, err
	}
	first, err := s.lineUp(c, definitions, checks, &lineup{})
	if err != nil {
		return nil, err
	}
	s.current.Store(first)
	s.lastReload.Store(&Reload{Succeeded: true, Time: time.Now()})
	return s, nil
}

// Run runs everything until ctx ends, and then drains the pipelines. If a pipeline cannot run,
// it drains the others at once and returns why. Call it once.
func (s *Service) Run(ctx context.Context) error {
	defer func() {
		if s.tables != nil {
			_ = s.tables.Close()
		}
	}()
	defer outlast(ctx, s.results.Run)()
	ctx, stopAll := context.WithCancel(ctx)
	defer stopAll()
	for _, p := range s.current.Load().parts {
		p.start(ctx, stopAll)
	}
	if !s.options.UntilCaughtUp {
		defer outlast(ctx, s.keepHistory)()
		s.followConfig(ctx, stopAll)
	}
	var errs []error
	for _, p := range s.current.Load().parts {
		if err := p.wait(); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", p, err))
		}
	}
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

// Config returns the config that is running.
func (s *Service) Config() *config.Config { return s.current.Load().config }

// Pipelines returns the pipelines, in the config's order.
func (s *Service) Pipelines() []*Pipeline { return s.current.Load().pipelines }

// Results returns the hub.
func (s *Service) Results() *results.Hub { return s.results }

// Watches returns the latest reading of each watch. It does no I/O.
func (s *Service) Watches() []lag.Reading {
	readings := []lag.Reading{}
	for _, w := range s.current.Load().watches {
		readings = append(readings, w.Reading())
	}
	return readings
}

// Lag returns the latest reading of each pipeline, and then of each watch. It does no I/O.
func (s *Service) Lag() []lag.Reading {
	readings := []lag.Reading{}
	for _, p := range s.Pipelines() {
		readings = append(readings, p.Lag())
	}
	return append(readings, s.Watches()...)
}

// Budget says what holds the process's memory.
func (s *Service) Budget() *budget.Budget { return s.budget }

// CheckStatuses does no I/O.
func (s *Service) CheckStatuses() []check.Status {
	statuses := []check.Status{}
	for _, one := range s.current.Load().checks {
		statuses = append(statuses, one.Status())
	}
	return statuses
}
