package results

import (
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/logging"
)

// Status is the health of one destination. Its counts run from the start of the process.
type Status struct {
	Destination string `json:"destination"`
	Written     int64  `json:"written"`
	// Dropped results were given up for room, or at the end. Refused ones were turned down for good.
	Dropped     int64 `json:"dropped"`
	Refused     int64 `json:"refused"`
	Errors      int64 `json:"errors"`
	QueuedBytes int64 `json:"queued_bytes"`
	// Trouble is why writing fails now.
	Trouble     *fault.Trouble `json:"trouble,omitempty"`
	LastRefusal *fault.Trouble `json:"last_refusal,omitempty"`
	// ReadBack is set only if the destination is a topic.
	ReadBack *ReadStatus `json:"read_back,omitempty"`
}

// ReadStatus is the health of the reader of a results topic.
type ReadStatus struct {
	CaughtUp bool  `json:"caught_up"`
	Read     int64 `json:"read"`
	// Skipped counts messages by reason.
	Skipped map[string]int64 `json:"skipped"`
	Errors  int64            `json:"errors"`
	Trouble *fault.Trouble   `json:"trouble,omitempty"`
}

// Scope says whose results an answer shows.
type Scope struct {
	// Scope is "group" where a topic shares results, and else "pod".
	Scope string `json:"scope"`
	// CaughtUp is false while such a topic's history is being read, or it cannot be read.
	CaughtUp bool `json:"caught_up"`
}

// ScopeOf returns the scope of the results of a kind and name.
func (h *Hub) ScopeOf(kind Kind, name string) Scope {
	source, _ := h.sourceOf(kind, name)
	scope := Scope{"pod", true}
	for _, destination := range source.Destinations {
		if r := h.queueOf(destination).reader; r != nil {
			// Every topic has every result, so one is enough.
			scope = Scope{"group", r.isCaughtUp() || scope == Scope{"group", true}}
		}
	}
	return scope
}

// Status returns the status of every destination.
func (h *Hub) Status() []Status {
	all := []Status{}
	for _, q := range h.queues {
		status := q.health.status()
		status.Destination = q.destination.Name()
		if q.reader != nil {
			status.ReadBack = q.reader.status()
		}
		all = append(all, status)
	}
	return all
}

// health counts and logs the errors in writing to a destination, or in reading from it.
type health struct {
	log                                       *zap.Logger
	repeats                                   logging.Repeats[fault.ID]
	written, dropped, refused, errors, queued atomic.Int64
	loggedDrops                               int64

	mu               sync.Mutex
	trouble, refusal *fault.Trouble
}

func (h *health) status() Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	return Status{
		Written: h.written.Load(), Dropped: h.dropped.Load(), Refused: h.refused.Load(), Errors: h.errors.Load(),
		QueuedBytes: h.queued.Load(), Trouble: h.trouble, LastRefusal: h.refusal,
	}
}

func (h *health) note(message string, err error) *fault.Trouble {
	t := new(fault.TroubleOf(err, time.Now()))
	// The clients are shared with dead letters, and have only one error ID for a destination that refuses data.
	if t.ID == fault.DeadLetterRefused {
		t.ID = fault.ResultRefused
	}
	if t.Remedy == "" && fault.Of(err).Class == fault.Passing {
		t.Remedy = "weir keeps trying; if it lasts, check that the destination is up and can be reached"
	}
	if heldBack, due := h.repeats.Due(t.ID); due {
		level := zap.WarnLevel
		if t.Held {
			level = zap.ErrorLevel
		}
		h.log.Log(level, message, zap.String("error", string(t.ID)), zap.String("cause", t.Cause), zap.String("remedy", t.Remedy), zap.Int("repeats", heldBack))
	}
	return t
}

func (h *health) fail(err error) {
	t := h.note("a results destination fails", err)
	h.errors.Add(1)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.trouble != nil {
		t.Since = h.trouble.Since
	}
	h.trouble = t
}

func (h *health) mend() {
	h.mu.Lock()
	was := h.trouble
	h.trouble = nil
	h.mu.Unlock()
	if was != nil {
		h.log.Info("a results destination works again")
	}
}

func (h *health) refuse(err error) {
	t := h.note("a result was refused for good", err)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refusal = t
	h.refused.Add(1)
}

// logDrops logs how many results were dropped. The writing goroutine calls it, so that a stuck log cannot block Publish.
func (h *health) logDrops() {
	dropped := h.dropped.Load()
	if dropped == h.loggedDrops {
		return
	}
	if _, due := h.repeats.Due("dropped"); due {
		h.log.Warn("results were dropped, since their destination is down or too slow", zap.Int64("dropped", dropped-h.loggedDrops))
		h.loggedDrops = dropped
	}
}

func (h *health) close() {
	if dropped := h.dropped.Load(); dropped > 0 {
		h.log.Warn("some results never reached their destination", zap.Int64("dropped", dropped))
	}
}
