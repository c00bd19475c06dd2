package pipeline

import (
	"context"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/monitor/check"
	"github.com/weir/weir/internal/sink/results"
)

// checks are the config's checks, as a service runs them.
type checks struct {
	all []*check.Check
	hub *results.Hub
}

// CheckStatus is what a check is doing in this process.
type CheckStatus = check.Status

// OpenChecks compiles the config's checks, and dials nothing. The error is a config.Findings.
func OpenChecks(ctx context.Context, c *config.Config, log *zap.Logger) ([]*check.Check, error) {
	all, findings := compileChecks(ctx, c, log)
	if len(findings) > 0 {
		return nil, findings
	}
	return all, nil
}

// checkChecks finds the mistakes in checks that only files and compilers can show.
func checkChecks(ctx context.Context, c *config.Config) config.Findings {
	_, findings := compileChecks(ctx, c, nil)
	return findings
}

func compileChecks(ctx context.Context, c *config.Config, log *zap.Logger) (all []*check.Check, findings config.Findings) {
	if len(c.Checks) == 0 {
		return nil, nil
	}
	note := func(key string, err error) {
		if err != nil {
			findings = append(findings, c.Finding("", key, err.Error()))
		}
	}
	kafka, err := clusterOf(&c.Kafka)
	note("kafka.tls", err)
	var registry *descriptor.Registry
	if c.Registry.URL != "" {
		registry, err = registryOf(&c.Registry)
		note("registry.tls", err)
	}
	for i, k := range c.Checks {
		settings := check.Config{
			Name: k.Name, Group: k.Group, Cluster: kafka, SessionTimeout: c.Kafka.SessionTimeout,
			Window: k.Window, Grace: k.Grace, IdleAfter: k.IdleAfter, HideKeys: k.HidesKeys,
			ScratchDir: c.Scratch.Dir, ScratchLimit: int64(c.Scratch.Limit), Log: log,
		}
		if a := k.Accuracy; a != nil {
			settings.Source = checkSideOf(c, &a.Source, registry)
			settings.Target = new(checkSideOf(c, &a.Target, registry))
			settings.Within = a.Within
			settings.MinMatched = a.MinMatched
		} else {
			settings.Source = checkSideOf(c, &k.SQL.Source, registry)
			settings.Query = k.SQL.Query
			settings.QueryTimeout = k.SQL.Timeout
		}
		compiled, mistakes := check.New(ctx, settings)
		for _, mistake := range mistakes {
			note(fmt.Sprintf("checks[%d].%s", i, mistake.Key), mistake.Err)
		}
		all = append(all, compiled)
	}
	return all, findings
}

func checkSideOf(c *config.Config, s *config.Side, registry *descriptor.Registry) check.Side {
	side := check.Side{
		Topic: s.Topic, File: s.File, Key: s.Key, Filter: s.Filter, EventTime: s.EventTime, TimeUnit: s.TimeUnit,
		Delimiter: s.CSV.Delimiter, Decimal: s.CSV.Decimal,
		Decoding: descriptor.Config{Format: descriptor.Format(s.Format), Location: locationOf(s.Schema), MaxColumns: s.JSON.MaxColumns, AsJSON: s.JSON.AsJSON},
	}
	if s.Topic != "" {
		side.Decoding.Registry = registry
	}
	if s.Bucket != nil {
		side.Bucket = new(bucketLocation(s.Bucket, c.BigQuery))
		side.Bucket.Prefix = "" // File has it, with any glob
	}
	return side
}

func openChecks(ctx context.Context, c *config.Config, hub *results.Hub, options Options) (*checks, error) {
	all, err := OpenChecks(ctx, c, options.Log)
	return &checks{all, hub}, err
}

func (k *checks) run(ctx context.Context) {
	var running sync.WaitGroup
	for _, one := range k.all {
		running.Go(func() {
			defer one.Close()
			one.Run(ctx, k.hub.Deliver)
		})
	}
	<-ctx.Done()
	running.Wait()
}

// CheckStatuses does no I/O.
func (s *Service) CheckStatuses() []CheckStatus {
	statuses := []CheckStatus{}
	for _, one := range s.checks.all {
		statuses = append(statuses, one.Status())
	}
	return statuses
}

// ReachChecks tries what the config's checks read, and changes none of it.
func ReachChecks(ctx context.Context, c *config.Config) (reached []Reached) {
	all, _ := compileChecks(ctx, c, nil) // Inspect has reported its findings
	for _, one := range all {
		one.Reach(ctx, func(what string, err error) {
			found := Reached{Pipeline: "-", What: "check " + one.Name() + ": " + what, OK: err == nil}
			if err != nil {
				found.Detail = err.Error()
			}
			reached = append(reached, found)
		})
		one.Close()
	}
	return reached
}
