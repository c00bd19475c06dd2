package quality

import (
	"slices"
	"time"
)

// maxConstraints bounds the names that a topic's constraints are counted under, since any producer can register more.
const maxConstraints = 200

// OtherConstraints is the name that counts the failures of a topic's constraints beyond the first 200 that failed.
const OtherConstraints = "schema.other"

// Constraint is a rule that only some schemas have. It is first listed once a record has failed it.
type Constraint struct {
	Name string
	// Hidden keeps the records that fail it from being sampled.
	Hidden bool
	// Configured says that its name comes from the config, so that it needs no bound.
	Configured bool
}

// WithConstraints returns a plan for which a Tally's failures go on after Config.Rules with these.
func (p *Plan) WithConstraints(constraints []Constraint) *Plan {
	plan := *p
	plan.constraints = constraints
	return &plan
}

// Settled is what the newest settled window counted. After a silence it is an empty one.
type Settled struct {
	Records int64
	Rules   []Rule
}

// Failed returns how many of the window's records failed a rule.
func (s *Settled) Failed(rule string) int64 {
	if at := slices.IndexFunc(s.Rules, func(r Rule) bool { return r.Name == rule }); at >= 0 {
		return s.Rules[at].Failed
	}
	return 0
}

// isSilentSince reports whether the window after the one at a start is overdue, judged by that one's delay.
func (p *Profiler) isSilentSince(t *topic, start int64, delay *Quantiles, now time.Time) bool {
	_, isFollowed := t.search(start + p.width)
	return !isFollowed && delay != nil && p.overdue(delay, now) >= start+p.width
}

// fail counts a record's failure of the rule or the constraint at an index.
func (s *sheet) fail(index int, failure Failure) {
	rules := len(s.plan.rules)
	if index < rules {
		s.failed[index].add(1, failure)
		return
	}
	constraint := &s.plan.constraints[index-rules]
	at := slices.Index(s.broken, constraint)
	if at < 0 {
		at = len(s.broken)
		s.broken = append(s.broken, constraint)
		s.failed = slices.Grow(s.failed, 1)[:len(s.failed)+1]
		s.failed[rules+at] = ruleCount{sample: s.failed[rules+at].sample[:0]}
	}
	if constraint.Hidden {
		s.failed[rules+at].add(1)
	} else {
		s.failed[rules+at].add(1, failure)
	}
}

// countConstraint adds to a topic's total, and returns the name that the failures go under.
func (t *topic) countConstraint(constraint *Constraint, failed int64) string {
	name := constraint.Name
	if t.constraints == nil {
		t.constraints = map[string]int64{}
	}
	if t.constraints[name] == 0 && len(t.constraints) >= maxConstraints && !constraint.Configured {
		name = OtherConstraints
	}
	t.constraints[name] += failed
	return name
}
