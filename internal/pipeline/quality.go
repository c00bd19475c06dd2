package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/quality"
)

// measures is a pipeline's inline quality.
type measures struct {
	pipeline *Pipeline
	rules    []rule
	// profiler is nil unless the pipeline reads for its own group. The rules apply either way.
	profiler *quality.Profiler
	hub      *results.Hub
	// gaveUp says that a partition has gone to another pod, which should hear at once what is counted.
	gaveUp chan struct{}
}

// newMeasures compiles the quality block. It runs once the source and the outputs are configured.
func (p *Pipeline) newMeasures(ctx context.Context, check func(key string, err error)) *measures {
	m := &measures{pipeline: p, rules: compileRules(p.config.Quality.Rules, check), gaveUp: make(chan struct{}, 1)}
	if p.source != nil && p.config.Schema != nil && p.config.Schema.File != "" {
		if schema, err := p.source.Located(ctx); err == nil { // checkAgainstFile reports the error
			m.checkAgainst(schema.Type(), check)
		}
	}
	return m
}

// connect is called only for a pipeline that will run, before the hub does.
func (m *measures) connect(hub *results.Hub, options Options) {
	if options.window != nil {
		return // a backfill's records have been counted once
	}
	p := m.pipeline.config
	q := &p.Quality
	settings := quality.Config{
		Window: q.Window, EventTime: q.EventTime, MaxAge: q.MaxAge, Memory: int64(q.MaxMemory), Hiding: hidingOf(p),
		Distinct: q.Profile.Distinct, Top: q.Profile.Top, Quantiles: q.Profile.Quantiles, GroupBy: q.Profile.GroupBy,
		Publish: m.publish,
	}
	for _, r := range m.rules {
		settings.Rules = append(settings.Rules, r.name)
	}
	m.profiler = quality.NewProfiler(settings)
	m.hub = hub
	for _, topic := range p.Topics {
		m.profiler.Expect(topic)
	}
	hub.Listen(results.Profile, func(r results.Result) {
		if r.Name != p.Name {
			return
		}
		if err := m.profiler.Absorb(r.State); err != nil {
			m.pipeline.journal.warn("a profile in the results topic is left out", "", "", zap.Error(err))
		}
	})
}

func (m *measures) publish(part quality.Part) {
	name := m.pipeline.Name()
	profile := &part.Profile
	result := func(kind results.Kind, id string, value any, state []byte) {
		encoded, err := json.Marshal(value)
		if err != nil {
			m.pipeline.journal.warn("a profile cannot be published", "", profile.Topic, zap.Error(err))
			return
		}
		m.hub.Publish(results.Result{ID: id, Kind: kind, Name: name, Time: profile.Start, Value: encoded, State: state})
	}
	result(results.Profile, fmt.Sprintf("%s/%s/%d/%s", name, profile.Topic, profile.Start.UnixMilli(), part.ID), profile, part.State)
	for _, f := range part.Failures {
		result(results.Failure, fmt.Sprintf("%s/%s/%s/%d/%d", name, f.Rule, profile.Topic, f.Partition, f.Offset), struct {
			Topic string `json:"topic"`
			quality.Failure
		}{profile.Topic, f}, nil)
	}
}

// run publishes parts as they change until ctx ends, which is after the drain, and then the rest.
func (m *measures) run(ctx context.Context) {
	if m.profiler == nil {
		return
	}
	defer m.profiler.PublishAll()
	ticker := time.NewTicker(m.profiler.TickEvery())
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.gaveUp:
			m.profiler.PublishAll()
		case <-ticker.C:
			m.profiler.Tick()
		}
	}
}

func (m *measures) onEvent(event consumer.Event) {
	if m.profiler == nil {
		return
	}
	switch event.Kind {
	case consumer.Started, consumer.StartedFresh, consumer.Truncated, consumer.Recreated:
		m.profiler.Resume(event.Topic, event.Partition)
	case consumer.Stopped:
		select {
		case m.gaveUp <- struct{}{}:
		default:
		}
	}
}

// measurePlan measures the records of one shape.
type measurePlan struct {
	rules []rule
	// profile is nil where nothing is profiled.
	profile *quality.Plan
}

// plan compiles the measures of a schema. Hidden says which paths are to be profiled by counts only.
func (m *measures) plan(topic string, schema *descriptor.Schema, hidden func(path string) bool) *measurePlan {
	if m.profiler == nil {
		return &measurePlan{rules: m.rules}
	}
	record := schema.Type()
	if schema.Learned() {
		record, _ = withoutHiddenKeys(record, "", hidden)
	} else {
		m.checkAgainst(record, func(key string, err error) {
			if err != nil {
				m.pipeline.journal.warn(key+" does not fit this schema, and applies as far as it can", "", topic, zap.String("type", schema.Name()), zap.Error(err))
			}
		})
	}
	return &measurePlan{rules: m.rules, profile: m.profiler.Plan(topic, record, hidden)}
}

// meter is a converter's working memory for quality. The zero value is ready.
type meter struct {
	tally     quality.Tally
	evaluator expr.Evaluator
	// failed has the rules that the record last judged fails, by index, and why any could not be evaluated.
	failed []int
	why    []error
}

// judge tries the rules on a decoded record. An error makes it a dead letter at every output.
func (m *meter) judge(plan *measurePlan, in *expr.Input) (err error) {
	m.failed = m.failed[:0]
	m.why = m.why[:0]
	for i := range plan.rules {
		r := &plan.rules[i]
		if holds, why := m.evaluator.Bool(r.expect, in); !holds {
			m.failed = append(m.failed, i)
			m.why = append(m.why, why)
			if r.deadLetters && err == nil {
				err = r.failure(why)
			}
		}
	}
	return err
}

// add counts the record that was last judged, now that it is certain to be taken.
func (m *meter) add(plan *measurePlan, in *expr.Input) {
	if plan.profile != nil {
		m.tally.Add(plan.profile, in.Tape, in.Partition, in.Record, m.failed)
	}
}

func (m *meter) flush() {
	m.tally.Flush()
	m.failed = m.failed[:0]
	m.why = m.why[:0]
}

// Profiler returns the pipeline's windows. It is nil unless the pipeline reads for its own group.
func (p *Pipeline) Profiler() *quality.Profiler { return p.measures.profiler }

// Profiles returns each topic's windows merged into one profile.
func (p *Pipeline) Profiles() []quality.Profile {
	if p.measures.profiler == nil {
		return nil
	}
	profiles, _ := p.measures.profiler.Profiles(quality.Query{Total: true})
	return profiles
}
