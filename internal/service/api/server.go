// Package api serves weir's page, API, metrics and probes.
package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir/internal/monitor/check"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/sink/results"
)

// Status is the answer of /api/v1/status.
type Status struct {
	Version   string            `json:"version"`
	Pod       Identity          `json:"pod"`
	Reload    service.Reload    `json:"reload"`
	Pipelines []pipeline.Status `json:"pipelines"`
	Checks    []check.Status    `json:"checks"`
}

type server struct {
	version  string
	service  *service.Service
	started  time.Time
	surveyor surveyor
}

// Handler serves every route. All of them only read.
func Handler(version string, service *service.Service) http.Handler {
	s := &server{version: version, service: service, started: time.Now()}
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collector{s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	// Health asks whether a restart would help, so no outage fails it.
	mux.HandleFunc("GET /healthz", s.probe("has stopped polling", func(p pipeline.Status) bool { return !p.Wedged }))
	mux.HandleFunc("GET /readyz", s.probe("is not in its consumer group", func(p pipeline.Status) bool { return p.Ready }))
	mux.HandleFunc("GET /api/v1/status", s.serveStatus)
	mux.HandleFunc("GET /api/v1/group", always(s.group))
	mux.HandleFunc("GET /api/v1/overview", always(s.overview))
	mux.HandleFunc("GET /api/v1/pipelines/{name}/activity", s.activity)
	mux.HandleFunc("GET /api/v1/pipelines/{name}/profiles", s.ofProfiled(s.profiles))
	mux.HandleFunc("GET /api/v1/pipelines/{name}/failures", s.ofProfiled(s.failures))
	mux.HandleFunc("GET /api/v1/checks", always(func() any { return map[string]any{"checks": service.CheckStatuses()} }))
	mux.HandleFunc("GET /api/v1/checks/{name}/results", s.resultsOf(results.Check, "check"))
	mux.HandleFunc("GET /api/v1/checks/{name}/misses", s.resultsOf(results.Miss, "check"))
	mux.HandleFunc("GET /api/v1/lag", always(s.lagSummaries))
	mux.HandleFunc("GET /api/v1/lag/{name...}", s.lagOfOne)
	mux.HandleFunc("GET /api/v1/results", always(func() any { return map[string]any{"destinations": service.Results().Status()} }))
	mux.HandleFunc("GET /api/v1/results/lag/{name...}", s.resultsOf(results.Lag, "pipeline or watch"))
	s.routePage(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func (s *server) status() Status {
	status := Status{Version: s.version, Pod: s.identity(), Reload: s.service.LastReload(), Pipelines: []pipeline.Status{}, Checks: s.service.CheckStatuses()}
	for _, p := range s.service.Pipelines() {
		status.Pipelines = append(status.Pipelines, p.Status())
	}
	return status
}

func (s *server) probe(otherwise string, passes func(pipeline.Status) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, p := range s.status().Pipelines {
			if !passes(p) {
				http.Error(w, "pipeline "+p.Name+" "+otherwise, http.StatusServiceUnavailable)
				return
			}
		}
		fmt.Fprintln(w, "ok")
	}
}

// always serves a route that takes no parameter and cannot fail.
func always[T any](answer func() T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, answer()) }
}

func reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(body) // it fails only when the caller has gone
}
