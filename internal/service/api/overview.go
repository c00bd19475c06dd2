package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/weir/weir/internal/monitor/check"
	"github.com/weir/weir/internal/monitor/history"
	"github.com/weir/weir/internal/monitor/lag"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/quality"
)

// overviewSamples is shared among the pipelines, so that a hundred of them make no huge reply.
const overviewSamples = 1500

// overview has all that it takes to say what is wrong, in one reply.
type overview struct {
	Version      string             `json:"version"`
	Host         string             `json:"host"`
	Time         time.Time          `json:"time"`
	Started      time.Time          `json:"started"`
	Reload       service.Reload     `json:"reload"`
	Pipelines    []pipelineOverview `json:"pipelines"`
	Checks       []checkOverview    `json:"checks"`
	Watches      []lag.Reading      `json:"watches"`
	Destinations []results.Status   `json:"destinations"`
}

type pipelineOverview struct {
	Status   pipeline.Status `json:"status"`
	Format   string          `json:"format"`
	Delivery string          `json:"delivery"`
	// Scope is that of Freshness. The rest is this process's.
	results.Scope
	Lag        lag.Figures           `json:"lag"`
	Unknown    []lag.Gap             `json:"unknown"`
	History    []history.Sample      `json:"history"`
	BadRecords []pipeline.BadRecords `json:"bad_records"`
	Freshness  []quality.Health      `json:"freshness"`
	MaxAge     float64               `json:"max_age_seconds,omitempty"`
}

type checkOverview struct {
	Status check.Status `json:"status"`
	results.Scope
	// Results are the newest few, which another pod may have found.
	Results []results.Document `json:"results"`
}

type activity struct {
	Pipeline      string                  `json:"pipeline"`
	History       []history.Sample        `json:"history"`
	Partitions    []partitionActivity     `json:"partitions"`
	SchemaChanges []pipeline.SchemaChange `json:"schema_changes"`
	DeadLetters   string                  `json:"dead_letters_go_to,omitempty"`
}

type partitionActivity struct {
	Status pipeline.PartitionStatus `json:"status"`
	Lag    lag.Figures              `json:"lag"`
}

func (s *server) overview() overview {
	hub := s.service.Results()
	pipelines := s.service.Pipelines()
	host, _ := os.Hostname() // the page does without
	o := overview{
		Version: s.version, Host: host, Time: time.Now(), Started: s.started, Reload: s.service.LastReload(),
		Pipelines: []pipelineOverview{}, Checks: []checkOverview{}, Watches: []lag.Reading{}, Destinations: append([]results.Status{}, hub.Status()...),
	}
	for _, p := range pipelines {
		reading := p.Lag()
		c := p.Config()
		samples := p.History().Minutes()
		each := pipelineOverview{
			Status: p.Status(), Format: c.Format, Delivery: c.Delivery, Scope: hub.ScopeOf(results.Profile, p.Name()),
			Unknown: append([]lag.Gap{}, reading.Gaps...), History: samples[max(len(samples)-max(overviewSamples/len(pipelines), 5), 0):],
			BadRecords: p.BadRecords(), Freshness: []quality.Health{}, MaxAge: c.Quality.MaxAge.Seconds(),
		}
		each.Lag, _ = service.Figures(each.Status, reading)
		if p.Profiler() != nil {
			each.Freshness = append(each.Freshness, p.Profiler().Health()...)
		}
		o.Pipelines = append(o.Pipelines, each)
	}
	for _, c := range s.service.CheckStatuses() {
		few := results.Query{Limit: 1} // a query's result can be large
		if c.MinMatched != nil {
			few.Limit = 30
		}
		o.Checks = append(o.Checks, checkOverview{c, hub.ScopeOf(results.Check, c.Name), hub.Page(results.Check, c.Name, few).Documents})
	}
	for _, r := range s.service.Watches() {
		o.Watches = append(o.Watches, r.Summary())
	}
	lag.SortWorstFirst(o.Watches)
	return o
}

func (s *server) activity(w http.ResponseWriter, r *http.Request) {
	pipelines := s.service.Pipelines()
	at := slices.IndexFunc(pipelines, func(p *service.Pipeline) bool { return p.Name() == r.PathValue("name") })
	if at < 0 {
		replyError(w, http.StatusNotFound, fmt.Errorf("no pipeline is named %.80q; /api/v1/status lists them", r.PathValue("name")))
		return
	}
	span := cmp.Or(r.URL.Query().Get("span"), "5m")
	if span != "5m" && span != "6h" {
		replyError(w, http.StatusBadRequest, errors.New("span must be 5m or 6h"))
		return
	}
	p := pipelines[at]
	answer := activity{Pipeline: p.Name(), History: p.History().Minutes(), Partitions: []partitionActivity{}, SchemaChanges: p.SchemaChanges()}
	if span == "6h" {
		answer.History = p.History().Hours()
	}
	status := p.Status()
	_, figures := service.Figures(status, p.Lag())
	for i, partition := range status.Partitions {
		answer.Partitions = append(answer.Partitions, partitionActivity{partition, figures[i]})
	}
	switch letters := p.Config().DeadLetters; {
	case len(status.Outputs) == 0:
	case letters.Topic != "":
		answer.DeadLetters = "the topic " + letters.Topic
	case letters.URL != "": // its query may hold a secret
		answer.DeadLetters = "the objects under dead_letters.url"
	default:
		answer.DeadLetters = "the table " + letters.Table
	}
	reply(w, http.StatusOK, answer)
}
