package api

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/quality"
)

// profilePage is the answer of /api/v1/pipelines/{name}/profiles.
type profilePage struct {
	Pipeline string `json:"pipeline"`
	results.Scope
	// Topics says how each is doing now, whatever the range.
	Topics        []quality.Health  `json:"topics"`
	Profiles      []quality.Profile `json:"profiles"`
	NextPageToken string            `json:"next_page_token,omitempty"`
}

var (
	eventAge       = define(gauge, "event_age_seconds", "Age of a topic's newest event. It grows while nothing arrives.", "pipeline", "topic")
	stale          = define(gauge, "stale", "1 while a topic's newest event is older than max_age. Absent without one.", "pipeline", "topic")
	eventDelay     = define(gauge, "event_delay_seconds", "From event to arrival, in the newest window that has settled. The percentile is 50, 95 or 99.", "pipeline", "topic", "percentile")
	drifting       = define(gauge, "drift", "Columns whose null_rate, empty_rate or mean is in a break; 1 for volume. The API names them.", "pipeline", "topic", "measure")
	tentativeDrift = define(gauge, "drift_tentative", "The part of weir_drift that may be a weekly pattern which has not been learned yet.", "pipeline", "topic", "measure")
	ruleFailures   = define(counter, "rule_failures_total", "Records that failed a quality rule, or a constraint of their schema or contract, in this process.", "pipeline", "topic", "rule")
	profilesBytes  = define(gauge, "profile_bytes", "Memory that the windows of profiles take, with what drift has learned.", "pipeline")
)

func (s *server) ofProfiled(serve func(http.ResponseWriter, *http.Request, *service.Pipeline)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		names := []string{}
		for _, p := range s.service.Pipelines() {
			if p.Profiler() == nil {
				continue
			}
			if p.Name() == r.PathValue("name") {
				serve(w, r, p)
				return
			}
			names = append(names, p.Name())
		}
		reply(w, http.StatusNotFound, map[string]any{"error": "no pipeline has that name", "pipelines": names})
	}
}

func (s *server) failures(w http.ResponseWriter, r *http.Request, p *service.Pipeline) {
	q, ok := pageQuery(w, r)
	if !ok {
		return
	}
	about, failures := pageOf(s.service.Results(), results.Failure, p.Name(), q)
	reply(w, http.StatusOK, struct {
		resultPage
		Failures []results.Document `json:"failures"`
	}{about, failures})
}

func (s *server) profiles(w http.ResponseWriter, r *http.Request, p *service.Pipeline) {
	page, ok := pageQuery(w, r, "topic", "total", "expected")
	if !ok {
		return
	}
	asked := r.URL.Query()
	for _, name := range []string{"total", "expected"} {
		if !slices.Contains([]string{"", "true", "false"}, asked.Get(name)) {
			replyError(w, http.StatusBadRequest, errors.New(name+" must be true or false"))
			return
		}
	}
	q := quality.Query{
		Topic: asked.Get("topic"), From: page.From, To: page.To, Limit: page.Limit,
		Total: asked.Get("total") == "true", Expected: asked.Get("expected") == "true",
	}
	if page.After != nil {
		q.After = quality.Cursor{Start: page.After.Time.UnixMilli(), Topic: page.After.ID}
	}
	// The scope comes first, so that an answer which says it has caught up was made after that.
	answer := profilePage{Pipeline: p.Name(), Scope: s.service.Results().ScopeOf(results.Profile, p.Name())}
	answer.Topics = slices.DeleteFunc(p.Profiler().Health(), func(h quality.Health) bool { return q.Topic != "" && h.Topic != q.Topic })
	var next *quality.Cursor
	if answer.Profiles, next = p.Profiler().Profiles(q); next != nil {
		answer.NextPageToken = pageToken(&results.Position{Time: time.UnixMilli(next.Start), ID: next.Topic})
	}
	reply(w, http.StatusOK, answer)
}

func (s *server) emitQuality(e emitter) {
	for _, p := range s.service.Pipelines() {
		if p.Profiler() == nil {
			continue
		}
		e.emit(profilesBytes, float64(p.Profiler().Bytes()), p.Name())
		if p.Paused() {
			continue // its data is stale on purpose
		}
		for _, h := range p.Profiler().Health() {
			e.emitHealth(p, h)
		}
	}
}

func (e emitter) emitHealth(p *service.Pipeline, h quality.Health) {
	settings := &p.Config().Quality
	e.emit(eventAge, h.AgeSeconds, p.Name(), h.Topic)
	if settings.MaxAge > 0 {
		e.emit(stale, map[bool]float64{true: 1}[h.Stale], p.Name(), h.Topic)
	}
	if h.Delay != nil {
		for percentile, seconds := range map[string]float64{"50": h.Delay.P50, "95": h.Delay.P95, "99": h.Delay.P99} {
			e.emit(eventDelay, seconds, p.Name(), h.Topic, percentile)
		}
	}
	tentative := map[string]float64{}
	measures := map[string]float64{"volume": 0, "null_rate": 0, "empty_rate": 0, "mean": 0}
	for _, d := range h.Drift {
		measures[d.Measure]++
		if d.Tentative {
			tentative[d.Measure]++
		}
	}
	for measure, columns := range measures {
		e.emit(drifting, columns, p.Name(), h.Topic, measure)
		e.emit(tentativeDrift, tentative[measure], p.Name(), h.Topic, measure)
	}
	// A rule of the config may have a constraint's name, and a series must come only once.
	failures := map[string]int64{}
	maps.Copy(failures, h.Constraints)
	for i, rule := range settings.Rules {
		failures[rule.Name] += h.Failures[i]
	}
	for rule, failed := range failures {
		e.emit(ruleFailures, float64(failed), p.Name(), h.Topic, rule)
	}
	e.emitContract(p, h)
}
