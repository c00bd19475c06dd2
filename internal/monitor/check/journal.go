package check

import (
	"encoding/json"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/logging"
)

// fate is what became of a record.
type fate uint8

const (
	judged fate = iota
	filtered
	tombstone
	undecodable
	late
	future
	lost
)

var fateNames = [...]string{"judged", "filtered", "tombstone", "undecodable", "late", "future", "lost"}

// slowDelivery is how long the delivery of results may take before the status reports it.
const slowDelivery = 10 * time.Second

// The states in which nothing is wrong.
const (
	starting = "starting"
	standby  = "standby" // another process owns the check
	running  = "running"
	waiting  = "waiting" // a single run has not begun
	done     = "done"
)

// Status is what a check is doing in this process.
type Status struct {
	Name  string `json:"name"`
	Group string `json:"group,omitempty"`
	// State is starting, standby, running, waiting, done, retrying, held, or failing while its query errs.
	State         string         `json:"state"`
	Owner         bool           `json:"owner"`
	Trouble       *fault.Trouble `json:"trouble,omitempty"`
	ClosedThrough time.Time      `json:"closed_through,omitzero"`
	LagRecords    int64          `json:"lag_records"`
	ScratchBytes  int64          `json:"scratch_bytes"`
	// Records counts by side and fate, and Windows by outcome, since the process began.
	Records map[string]map[string]int64 `json:"records"`
	Windows map[string]int64            `json:"windows"`
	Missed  int64                       `json:"missed"`
	// Last is the value of the newest complete window, which starts at LastWindow. Only the owner has it.
	Last       json.RawMessage `json:"last,omitempty"`
	LastWindow time.Time       `json:"last_window,omitzero"`
	// MatchedRatio is the ratio of the newest complete window that had source records.
	MatchedRatio *float64 `json:"matched_ratio,omitempty"`
	MinMatched   *float64 `json:"min_matched,omitempty"`
	Expect       string   `json:"expect,omitempty"`
	// Passed is the verdict on the newest window that was complete or whose query erred. Error says how it erred.
	Passed *bool  `json:"passed,omitempty"`
	Error  string `json:"error,omitempty"`
}

// journal logs and counts what happens to a check.
type journal struct {
	log     *zap.Logger
	repeats logging.Repeats[string]
	counts  [2][len(fateNames)]atomic.Int64

	mu              sync.Mutex
	status          Status
	deliveringSince time.Time
}

func newJournal(log *zap.Logger) *journal {
	return &journal{log: log, status: Status{State: starting, Windows: map[string]int64{"passed": 0, "failed": 0, "incomplete": 0, "error": 0}}}
}

func (j *journal) update(change func(*Status)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.status)
}

func (j *journal) enter(state string) { j.update(func(s *Status) { s.State = state }) }

// warn logs a warning. Callers must take its message from a fixed set.
func (j *journal) warn(message string, fields ...zap.Field) {
	if heldBack, due := j.repeats.Due(message); due && heldBack > 0 {
		j.log.Warn(message, append(fields, zap.Int("repeats", heldBack))...)
	} else if due {
		j.log.Warn(message, fields...)
	}
}

// trouble records the error that the check is failing with. A nil error clears it.
func (j *journal) trouble(err error) {
	if err == nil {
		j.update(func(s *Status) { s.Trouble = nil })
		return
	}
	t := new(fault.TroubleOf(err, time.Now()))
	j.update(func(s *Status) {
		if s.Trouble != nil {
			t.Since = s.Trouble.Since
		}
		s.Trouble = t
	})
	message := "failed, and will try again"
	level := zap.WarnLevel
	if t.Held {
		message = "held until somebody mends this; the check resumes by itself"
		level = zap.ErrorLevel
	}
	if _, due := j.repeats.Due(message + string(t.ID)); due {
		j.log.Log(level, message, zap.String("error_id", string(t.ID)), zap.String("cause", t.Cause), zap.String("remedy", t.Remedy))
	}
}

func (j *journal) delivering() (finished func()) {
	j.update(func(*Status) { j.deliveringSince = time.Now() })
	return func() { j.update(func(*Status) { j.deliveringSince = time.Time{} }) }
}

func (j *journal) outcome(o Outcome) {
	j.update(func(s *Status) {
		switch {
		case o.Err != nil:
			s.Windows["error"]++
		case o.Incomplete:
			s.Windows["incomplete"]++
		case o.Passed:
			s.Windows["passed"]++
		default:
			s.Windows["failed"]++
		}
		if o.Accuracy != nil {
			s.Missed += o.Accuracy.Miss
		}
		s.Error = ""
		if o.Err != nil {
			s.Error = o.Err.Error()
			s.Passed = new(false)
			s.Last = nil
		}
		if o.Err != nil || o.Incomplete {
			return
		}
		// A window without source records says nothing of whether a target has recovered.
		if o.Accuracy == nil || o.Accuracy.Total > 0 || s.Passed == nil {
			s.Passed = new(o.Passed)
		}
		s.Last = o.Value
		s.LastWindow = o.Time
		if o.Accuracy != nil && o.Accuracy.Total > 0 {
			s.MatchedRatio = new(o.Accuracy.Ratio)
		}
	})
}

var errSlowDelivery = errors.New("the check waits for a destination of its results, and commits nothing meanwhile")

// Status returns what the check is doing. It does no I/O.
func (c *Check) Status() Status {
	j := c.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.status
	s.Name = c.config.Name
	s.Expect = c.config.Expect
	s.Records = map[string]map[string]int64{}
	s.Windows = maps.Clone(s.Windows)
	for side := range c.sides {
		s.Records[sideNames[side]] = map[string]int64{}
		for f, name := range fateNames {
			s.Records[sideNames[side]][name] = j.counts[side][f].Load()
		}
	}
	if c.Live() {
		s.Group = c.config.Group
	}
	if c.config.Target != nil {
		s.MinMatched = new(c.config.MinMatched)
	}
	if s.Trouble == nil && !j.deliveringSince.IsZero() && time.Since(j.deliveringSince) > slowDelivery {
		s.Trouble = new(fault.TroubleOf(errSlowDelivery, j.deliveringSince))
	}
	if s.Trouble != nil && s.Trouble.Held {
		s.State = "held"
	} else if s.Trouble != nil {
		s.State = "retrying"
	} else if s.Error != "" {
		s.State = "failing"
	}
	return s
}
