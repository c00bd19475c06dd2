package service

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/support/logging"
	"github.com/weir/weir/quality"
)

// lastPacing is how long a slow destination may delay a stop, while the last profiles are published.
const lastPacing = 5 * time.Second

// profiles joins a pipeline's profiler to the results hub, through which the pods of a group share their counts.
type profiles struct {
	*quality.Profiler
	pipeline string
	hub      *results.Hub
	log      *zap.Logger
	repeats  logging.Repeats[string]
	// gaveUp says that a partition has gone to another pod, which should hear at once what is counted.
	gaveUp chan struct{}
	// isTaken says that some destination gets profiles. Failures are published without one too, for the API.
	isTaken bool
	// Publishing keeps pace with the destinations until pacing ends.
	pacing     context.Context
	stopPacing context.CancelFunc
	// stopListening ends the absorbing of other pods' counts.
	stopListening func()
}

func newProfiles(p *config.Pipeline, pool *quality.Pool, hub *results.Hub, log *zap.Logger) *profiles {
	m := &profiles{pipeline: p.Name, hub: hub, log: log, gaveUp: make(chan struct{}, 1), stopListening: func() {}}
	q := &p.Quality
	isTaken, isShared := hub.Takers(results.Profile, p.Name)
	m.isTaken = isTaken
	m.pacing, m.stopPacing = context.WithCancel(context.Background())
	settings := quality.Config{
		Window: q.Window, EventTime: q.EventTime, MaxAge: q.MaxAge, Memory: int64(q.MaxMemory), Hiding: spellHiding(p),
		Distinct: q.Profile.Distinct, Top: q.Profile.Top, Quantiles: q.Profile.Quantiles, GroupBy: q.Profile.GroupBy,
		Pool: pool, Publish: m.publish, FailuresOnly: !isTaken, OmitState: !isShared, Pace: m.pace,
		AcceptDrift: q.AcceptedAt(),
	}
	for _, rule := range q.Rules {
		settings.Rules = append(settings.Rules, rule.Name)
	}
	if isShared {
		settings.CaughtUp = func() bool { return hub.ScopeOf(results.Profile, p.Name).CaughtUp }
		settings.SaveBaseline = m.saveBaseline
	}
	m.Profiler = quality.NewProfiler(settings)
	for _, topic := range p.Topics {
		m.Expect(topic)
	}
	if isShared {
		stopAbsorbing := hub.Listen(results.Profile, m.absorb)
		stopRestoring := hub.Listen(results.Baseline, m.restoreBaseline)
		m.stopListening = func() {
			stopAbsorbing()
			stopRestoring()
		}
	}
	return m
}

func (m *profiles) pace(evicted bool) {
	switch {
	case !m.isTaken:
	case evicted:
		m.hub.Yield()
	default:
		m.hub.Pace(m.pacing)
	}
}

func (m *profiles) absorb(r results.Result) {
	if r.Name == m.pipeline {
		m.warnIf(m.Absorb(r.State), "a profile in the results topic is left out")
	}
}

// saveBaseline gives every pod's baseline of a topic the same id, so that the results topic keeps only the latest.
func (m *profiles) saveBaseline(topic string, state []byte) {
	value, _ := json.Marshal(map[string]string{"topic": topic}) // text cannot fail
	m.hub.Publish(results.Result{ID: m.pipeline + "/" + topic, Kind: results.Baseline, Name: m.pipeline, Time: time.Now(), Value: value, State: state})
}

func (m *profiles) restoreBaseline(r results.Result) {
	if r.Name == m.pipeline {
		m.warnIf(m.RestoreBaseline(r.State), "a baseline in the results topic is left out, so drift is learned anew")
	}
}

// spellHiding spells the settings that hide fields. It is empty without any.
func spellHiding(p *config.Pipeline) string {
	if !p.Hides() {
		return ""
	}
	settings := [][]string{p.Sensitive.Fields, p.Sensitive.Tags}
	for _, o := range p.Outputs {
		if c := o.Columns; len(c.Keep)+len(c.Drop)+len(c.Hash)+len(c.PolicyTags) > 0 {
			settings = append(settings, c.Keep, c.Drop, c.Hash, slices.Sorted(maps.Keys(c.PolicyTags)))
		}
	}
	return fmt.Sprintf("%q", settings)
}

func (m *profiles) warnIf(err error, message string) {
	if err == nil {
		return
	}
	if _, due := m.repeats.Due(message); due {
		m.log.Warn(message, zap.Error(err))
	}
}

func (m *profiles) publish(part quality.Part) {
	profile := &part.Profile
	result := func(kind results.Kind, id string, value any, state []byte) {
		encoded, err := json.Marshal(value)
		m.warnIf(err, "a profile cannot be published")
		if err == nil {
			m.hub.Publish(results.Result{ID: id, Kind: kind, Name: m.pipeline, Time: profile.Start, Value: encoded, State: state})
		}
	}
	if m.isTaken {
		result(results.Profile, fmt.Sprintf("%s/%s/%d/%s", m.pipeline, profile.Topic, profile.Start.UnixMilli(), part.ID), profile, part.State)
	}
	for _, f := range part.Failures {
		result(results.Failure, fmt.Sprintf("%s/%s/%s/%d/%d", m.pipeline, f.Rule, profile.Topic, f.Partition, f.Offset), struct {
			Topic string `json:"topic"`
			quality.Failure
		}{profile.Topic, f}, nil)
	}
}

// run publishes the counts as they change until ctx ends, which is after the drain, and then the rest.
func (m *profiles) run(ctx context.Context) {
	context.AfterFunc(ctx, func() { time.AfterFunc(lastPacing, m.stopPacing) })
	defer m.SaveBaselines()
	defer m.PublishAll()
	ticker := time.NewTicker(m.TickEvery())
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.gaveUp:
			m.PublishAll()
		case <-ticker.C:
			m.Tick()
		}
	}
}

func (m *profiles) onEvent(event consumer.Event) {
	switch event.Kind {
	case consumer.Started, consumer.StartedFresh, consumer.Truncated, consumer.Recreated:
		m.Resume(event.Topic, event.Partition)
	case consumer.Stopped:
		m.Release(event.Topic, event.Partition)
		select {
		case m.gaveUp <- struct{}{}:
		default:
		}
	}
}

// Profiler returns the pipeline's windows. It is nil in a backfill.
func (p *Pipeline) Profiler() *quality.Profiler {
	if p.profiles == nil {
		return nil
	}
	return p.profiles.Profiler
}

// Profiles returns each topic's windows merged into one profile. It is not for a backfill.
func (p *Pipeline) Profiles() []quality.Profile {
	merged, _ := p.profiles.Profiles(quality.Query{Total: true})
	return merged
}
