package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/monitor/check"
	"github.com/weir/weir/internal/monitor/watch"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/results"
)

// lineup is what runs for one config. It is immutable, and shares its unchanged parts with the lineup before it.
type lineup struct {
	config    *config.Config
	parts     []*part
	pipelines []*Pipeline
	checks    []*check.Check
	watches   []*watch.Watch
}

// part is a pipeline, a check or a watch, which starts and stops apart from the others.
type part struct {
	kind, name string
	basis      config.Basis
	// One of these is set.
	pipeline *Pipeline
	check    *check.Check
	watch    *watch.Watch
	// run works until ctx ends. It calls stopAll if the process cannot go on.
	run func(ctx context.Context, stopAll func()) error

	stop context.CancelFunc
	done chan struct{}
	err  error
}

func (p *part) String() string { return p.kind + " " + p.name }

func (p *part) start(ctx context.Context, stopAll func()) {
	ctx, p.stop = context.WithCancel(ctx)
	p.done = make(chan struct{})
	go func() {
		defer close(p.done)
		p.err = p.run(ctx, stopAll)
	}()
}

func (p *part) wait() error {
	<-p.done
	return p.err
}

// lineUp readies the parts of a compiled config, and starts none. It takes over those of before whose basis is the same.
func (s *Service) lineUp(c *config.Config, definitions []*convert.Definition, checks []*check.Check, before *lineup) (_ *lineup, err error) {
	if s.tables == nil {
		if s.tables, err = wire.OpenBigQuery(c); err != nil {
			return nil, err
		}
		s.tables.ChargeTo(s.budget)
	}
	next := &lineup{config: c}
	add := func(kind, name string, basis config.Basis) (_ *part, isNew bool) {
		p := &part{kind: kind, name: name, basis: basis}
		at := slices.IndexFunc(before.parts, func(old *part) bool { return old.kind == kind && old.name == name && old.basis.Equal(basis) })
		if at >= 0 {
			p = before.parts[at]
		}
		next.parts = append(next.parts, p)
		return p, at < 0
	}
	for i, d := range definitions {
		p, isNew := add("pipeline", d.Name(), c.PipelineBasis(i))
		if isNew {
			if p.pipeline, err = s.newPipeline(c, d); err != nil {
				release(next.without(before))
				return nil, fmt.Errorf("%s: %w", p, err)
			}
			p.run = p.pipeline.run
		}
		next.pipelines = append(next.pipelines, p.pipeline)
	}
	for i, one := range checks {
		p, isNew := add("check", one.Name(), c.CheckBasis(i))
		if isNew {
			one.Share(s.checks, s.Pod)
			p.check = one
			p.run = s.unlessBrief(func(ctx context.Context) {
				defer one.Close()
				one.Run(ctx, s.results.Deliver)
			})
		}
		next.checks = append(next.checks, p.check)
	}
	for i, w := range watch.OfOthers(c, s.options.Log) {
		p, isNew := add("watch", c.Watch[i].Name, c.WatchBasis(i))
		if isNew {
			p.watch = w
			p.run = s.unlessBrief(func(ctx context.Context) { w.Run(ctx, s.results) })
		}
		next.watches = append(next.watches, p.watch)
	}
	return next, nil
}

// unlessBrief is for the parts that have no end, and which a run that only catches up leaves out.
func (s *Service) unlessBrief(run func(context.Context)) func(context.Context, func()) error {
	return func(ctx context.Context, _ func()) error {
		if !s.options.UntilCaughtUp {
			run(ctx)
		}
		return nil
	}
}

// without returns the parts that another lineup lacks.
func (l *lineup) without(other *lineup) []*part {
	return slices.DeleteFunc(slices.Clone(l.parts), func(p *part) bool { return slices.Contains(other.parts, p) })
}

// release gives back what some parts have of the service's memory and clients. None of them may be running.
func release(parts []*part) {
	for _, p := range parts {
		if p.pipeline != nil {
			p.pipeline.release()
		}
	}
}

// forgetResults leaves no more of some parts' results than a restart would. A new config may hide what they show.
func (s *Service) forgetResults(parts []*part) {
	for _, p := range parts {
		if p.check != nil {
			s.results.Forget(p.name, results.Check, results.Miss)
		} else {
			s.results.Forget(p.name, results.Failure, results.Lag)
		}
	}
}

func titlesOf(parts []*part) (titles []string) {
	for _, p := range parts {
		titles = append(titles, p.String())
	}
	return titles
}
