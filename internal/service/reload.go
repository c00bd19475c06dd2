package service

import (
	"context"
	"errors"
	"maps"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/config"
)

const (
	// lookEvery is how often the config's files are read. A change counts once two looks agree, since a file may be half written.
	lookEvery = time.Second
	// retryEvery is how often a config that failed is tried again. What it lacked may be a file that has come since.
	retryEvery = 10 * time.Second
)

// Reload says how the last reading of the config went. The first is the one at the start.
type Reload struct {
	Succeeded bool `json:"succeeded"`
	// Time is when the config was applied, or since when it has failed in this way.
	Time time.Time `json:"time"`
	// Count is the number of reloads that have succeeded.
	Count int `json:"count"`
	// Cause has a line for each mistake.
	Cause  string `json:"cause,omitempty"`
	Remedy string `json:"remedy,omitempty"`
}

// LastReload does no I/O.
func (s *Service) LastReload() Reload { return *s.lastReload.Load() }

// followConfig reloads the config whenever there is cause to, one reload at a time, until ctx ends.
func (s *Service) followConfig(ctx context.Context, stopAll func()) {
	if s.options.Load == nil {
		<-ctx.Done()
		return
	}
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	tried := s.Config().FilesAsLoaded()
	seen := tried
	var triedAt time.Time
	var edited edits
	edited.look(seen)
	for {
		isRetry := false
		select {
		case <-ctx.Done():
			return
		case <-s.options.Reloads:
			seen = s.Config().FilesNow()
			edited.look(seen)
			edited.trust()
		case <-ticker.C:
			before := seen
			seen = s.Config().FilesNow()
			edited.look(seen)
			isRetry = maps.Equal(seen, tried)
			isRetryDue := !s.LastReload().Succeeded && time.Since(triedAt) >= retryEvery
			if !maps.Equal(seen, before) || isRetry && !isRetryDue {
				continue
			}
		}
		next, err := s.prepare(ctx, seen, edited.mayBePartial())
		if errors.Is(err, errStillChanging) || ctx.Err() != nil {
			continue
		}
		tried = seen
		triedAt = time.Now()
		if err != nil {
			s.noteFailure(err, isRetry)
			continue
		}
		edited.trust()
		tried = next.config.FilesAsLoaded()
		s.switchTo(ctx, next, stopAll)
	}
}

var errStillChanging = errors.New("the config changed while it was read")

// prepare does all of a reload that can fail, and disturbs nothing that runs. It takes the files as they were just seen.
func (s *Service) prepare(ctx context.Context, seen config.Files, mayBePartial bool) (*lineup, error) {
	running := s.current.Load()
	c, err := s.options.Load()
	if !maps.Equal(seen, running.config.FilesNow()) {
		return nil, errStillChanging // some of a folder's files may be old, and others new
	}
	if err != nil {
		return nil, err
	}
	if err := c.RequireReloadable(running.config); err != nil {
		return nil, err
	}
	if mayBePartial {
		if err := c.RequireSafeguards(running.config); err != nil {
			return nil, err
		}
	}
	definitions, checks, err := compile(ctx, c, s.options.Log)
	if err != nil {
		return nil, err
	}
	return s.lineUp(c, definitions, checks, running)
}

func (s *Service) noteFailure(err error, isRetry bool) {
	last := s.LastReload()
	failure := &Reload{
		Time: time.Now(), Count: last.Count, Cause: err.Error(),
		Remedy: "mend the config, and weir reloads it by itself; until then the last good one runs",
	}
	if failure.Cause == last.Cause {
		failure.Time = last.Time
	}
	s.lastReload.Store(failure)
	if failure.Cause != last.Cause || !isRetry {
		s.options.Log.Error("the config cannot be reloaded", zap.String("cause", failure.Cause), zap.String("remedy", failure.Remedy))
	}
}

// switchTo drains all that goes before it starts what comes, since a new part may have the group or the table of an old one.
func (s *Service) switchTo(ctx context.Context, next *lineup, stopAll func()) {
	running := s.current.Load()
	going := running.without(next)
	coming := next.without(running)
	for _, p := range going {
		if p.pipeline != nil && !p.pipeline.Paused() {
			p.pipeline.consumer.Resign() // a static member would else keep its partitions, and the group's offsets locked
		}
		s.options.Log.Info("stopping for a change to the config", zap.String(p.kind, p.name))
		p.stop()
	}
	for _, p := range going {
		if err := p.wait(); err != nil {
			s.options.Log.Warn("the last commit failed, so some records will be read again", zap.String(p.kind, p.name), zap.Error(err))
		}
	}
	release(going)
	s.updateResults(next.config)
	s.forgetResults(going)
	if len(coming) > 0 {
		s.results.ReadAgain()
	}
	for _, p := range coming {
		p.start(ctx, stopAll)
	}
	s.current.Store(next)
	s.lastReload.Store(&Reload{Succeeded: true, Time: time.Now(), Count: s.LastReload().Count + 1})
	s.options.Log.Info("the config is reloaded", zap.Strings("stopped", titlesOf(going)), zap.Strings("started", titlesOf(coming)))
}
