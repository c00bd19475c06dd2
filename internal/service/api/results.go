package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/sink/results"
)

var (
	resultsWritten  = define(counter, "results_written_total", "Results that a destination has stored.", "destination")
	resultsDropped  = define(counter, "results_dropped_total", "Results that a destination never stored. The reason is unsent, if they were given up, or refused.", "destination", "reason")
	resultsErrors   = define(counter, "results_errors_total", "Failed writes to a destination and reads from it, each retry included.", "destination")
	resultsFailing  = define(gauge, "results_failing", "1 while a destination cannot be written, or read back.", "destination")
	resultsQueued   = define(gauge, "results_queued_bytes", "Size of the results that wait for a destination.", "destination")
	resultsSkipped  = define(counter, "results_skipped_total", "Messages of a results topic that were passed over. The reason is foreign, broken, newer-format or other-config.", "destination", "reason")
	resultsCaughtUp = define(gauge, "results_caught_up", "1 once a results topic's history has been read, and while it can be read.", "destination")
)

// resultPage is what every page of results says about itself.
type resultPage struct {
	Name string `json:"name"`
	results.Scope
	// Truncated says that results up to TruncatedThrough were given up for room.
	Truncated        bool       `json:"truncated"`
	TruncatedThrough *time.Time `json:"truncated_through,omitempty"`
	NextPageToken    string     `json:"next_page_token,omitempty"`

	Results []results.Document `json:"results,omitzero"`
	Misses  []results.Document `json:"misses,omitzero"`
}

func (s *server) resultsOf(kind results.Kind, owner string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		hub := s.service.Results()
		name := r.PathValue("name")
		if names := hub.Names(kind); len(names) == 0 {
			replyError(w, http.StatusNotFound, fmt.Errorf("the config has no %s", owner))
			return
		} else if !slices.Contains(names, name) {
			replyError(w, http.StatusNotFound, fmt.Errorf("no %s is named %.80q; there is %s", owner, name, strings.Join(names, ", ")))
			return
		}
		q, ok := pageQuery(w, r)
		if !ok {
			return
		}
		answer, documents := pageOf(hub, kind, name, q)
		if kind == results.Miss {
			answer.Misses = documents
		} else {
			answer.Results = documents
		}
		reply(w, http.StatusOK, answer)
	}
}

func pageOf(hub *results.Hub, kind results.Kind, name string, q results.Query) (resultPage, []results.Document) {
	scope := hub.ScopeOf(kind, name) // first, so that "caught up" holds for the page
	page := hub.Page(kind, name, q)
	return resultPage{Name: name, Scope: scope, Truncated: page.CutThrough != nil, TruncatedThrough: page.CutThrough, NextPageToken: pageToken(page.Next)}, page.Documents
}

func (s *server) emitResults(e emitter) {
	one := map[bool]float64{true: 1}
	for _, d := range s.service.Results().Status() {
		e.emit(resultsWritten, float64(d.Written), d.Destination)
		e.emit(resultsDropped, float64(d.Dropped), d.Destination, "unsent")
		e.emit(resultsDropped, float64(d.Refused), d.Destination, "refused")
		e.emit(resultsQueued, float64(d.QueuedBytes), d.Destination)
		failures := d.Errors
		failing := d.Trouble != nil
		if back := d.ReadBack; back != nil {
			failures += back.Errors
			failing = failing || back.Trouble != nil
			e.emit(resultsCaughtUp, one[back.CaughtUp], d.Destination)
			for reason, count := range back.Skipped {
				e.emit(resultsSkipped, float64(count), d.Destination, reason)
			}
		}
		e.emit(resultsErrors, float64(failures), d.Destination)
		e.emit(resultsFailing, one[failing], d.Destination)
	}
}
