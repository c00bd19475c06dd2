package config

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/weir/weir/internal/record/contract"
)

const (
	maxNamedColumns = 16
	maxGroupBy      = 4
	// MaxRules bounds a pipeline's own rules.
	MaxRules = 100
	// IgnoreSchemaRules is the value of schema_rules that turns a schema's constraints off.
	IgnoreSchemaRules = "ignore"
)

var ruleName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,99}$`)

// Quality says what is measured on a pipeline's decoding pass.
type Quality struct {
	// The length of a window: whole seconds, up to `1d`. Windows are aligned to the epoch.
	Window Duration `yaml:"window" default:"1m"`
	// The field that puts a record in its window. See docs/quality.md#windows. Default: the Kafka timestamp.
	EventTime string `yaml:"event_time"`
	// A topic is stale once its newest event is older. See docs/quality.md#freshness-and-delay. Default: the contract's latency, if any.
	MaxAge Duration `yaml:"max_age"`
	// A time such as `2026-03-01T10:00:00Z`. What was drifting then is the new normal. See docs/quality.md#accepting-a-new-normal.
	AcceptDrift string `yaml:"accept_drift"`
	// Caps this pipeline's windows, within the part of `memory` that all profiles share. At least 1MiB.
	MaxMemory Bytes `yaml:"max_memory" default:"32MiB"`
	// Fields that get more than every column does. See docs/quality.md#named-columns.
	Profile Profile `yaml:"profile"`
	// Up to 100 conditions that every record should meet. See docs/quality.md#rules.
	Rules []Rule `yaml:"rules"`
	// What becomes of a record that breaks a constraint of its schema or contract. See docs/quality.md#constraints-in-the-schema.
	SchemaRules string `yaml:"schema_rules" default:"count" oneof:"count dead-letter ignore"`
	// A file in the Open Data Contract Standard, version 3. See docs/quality.md#contracts.
	Contract string `yaml:"contract" path:"true"`

	Terms *contract.Contract `yaml:"-"` // what Contract says
}

// AcceptedAt is AcceptDrift as a time. It is zero without one.
func (q *Quality) AcceptedAt() time.Time {
	at, _ := time.Parse(time.RFC3339, q.AcceptDrift) // a loaded config has a valid time or none
	return at
}

// DeadLettersBySchema reports whether a record that breaks a constraint is kept from the outputs.
func (q *Quality) DeadLettersBySchema() bool { return q.SchemaRules == "dead-letter" }

// Profile names the columns that get more than every column does.
type Profile struct {
	// Up to 16 fields whose different values are counted.
	Distinct []string `yaml:"distinct"`
	// Up to 16 fields whose commonest values are shown.
	Top []string `yaml:"top"`
	// Up to 16 numeric fields whose quantiles are estimated.
	Quantiles []string `yaml:"quantiles"`
	// Up to 4 fields, in no list. Each combination of their values is profiled apart as well.
	GroupBy []string `yaml:"group_by"`
}

// Rule is a condition that every record should meet.
type Rule struct {
	// Its name in metrics, failures and dead letters. Required.
	Name string `yaml:"name"`
	// What a good record meets, in CEL. Required.
	Expect string `yaml:"expect"`
	// `dead-letter` also keeps the record from every output.
	OnFail string `yaml:"on_fail" default:"count" oneof:"count dead-letter"`
}

// DeadLetters reports whether a record that fails the rule is kept from the outputs.
func (r Rule) DeadLetters() bool { return r.OnFail == "dead-letter" }

func (l *loader) checkQuality(p *Pipeline, pipeline string) {
	q := &p.Quality
	path := join(pipeline, "quality")
	if q.Window < time.Second || q.Window > 24*time.Hour || q.Window%time.Second != 0 {
		l.report(join(path, "window"), `"window" must be a whole number of seconds, from 1s to 1d`)
	}
	if q.AcceptDrift != "" && q.AcceptedAt().IsZero() {
		l.report(join(path, "accept_drift"), `"accept_drift" must be a time such as 2026-03-01T10:00:00Z; give the present time to accept what is drifting now`)
	}
	if q.MaxMemory < 1<<20 {
		l.report(join(path, "max_memory"), `"max_memory" must be at least 1MiB`)
	}
	if key := join(path, "event_time"); l.given(key) {
		l.checkFieldPath(key, q.EventTime)
	}
	l.checkProfiled(join(path, "profile.distinct"), q.Profile.Distinct, maxNamedColumns)
	l.checkProfiled(join(path, "profile.top"), q.Profile.Top, maxNamedColumns)
	l.checkProfiled(join(path, "profile.quantiles"), q.Profile.Quantiles, maxNamedColumns)
	l.checkProfiled(join(path, "profile.group_by"), q.Profile.GroupBy, maxGroupBy)

	if q.DeadLettersBySchema() && len(p.Outputs) == 0 && !l.broken[join(pipeline, "outputs")] {
		l.report(join(path, "schema_rules"), "a pipeline with no outputs has no dead letters; use schema_rules: count")
	}
	if q.Contract != "" {
		l.readContract(p, join(path, "contract"))
	}
	if len(q.Rules) > MaxRules {
		l.report(join(path, "rules"), "a pipeline takes up to %d rules; join some with &&", MaxRules)
	}
	named := map[string]bool{}
	for i, rule := range q.Rules {
		at := index(join(path, "rules"), i)
		switch {
		case !l.require(rule.Name != "", at, "name", "failures and metrics go by it"):
		case !ruleName.MatchString(rule.Name):
			l.report(join(at, "name"), "%q is not a rule's name; use up to 100 letters, digits, dots, _ and -, starting with a letter or digit", rule.Name)
		case named[rule.Name]:
			l.report(join(at, "name"), "another rule is named %q; rename one", rule.Name)
		}
		named[rule.Name] = true
		l.require(rule.Expect != "", at, "expect", "write what a good record meets, such as record.total > 0")
		if rule.DeadLetters() && len(p.Outputs) == 0 && !l.broken[join(pipeline, "outputs")] {
			l.report(join(at, "on_fail"), "a pipeline with no outputs has no dead letters; use on_fail: count")
		}
	}
}

// readContract also takes the contract's latency for max_age, unless that is set.
func (l *loader) readContract(p *Pipeline, path string) {
	q := &p.Quality
	text, err := readLimited(q.Contract)
	if err == nil {
		q.Terms, err = contract.Parse(text)
	}
	if err != nil {
		l.report(path, "the contract cannot be used: %v", err)
		return
	}
	object := q.Terms.For(cmp.Or(p.Topics...), p.Name)
	if q.MaxAge == 0 && object != nil && len(object.Latencies) > 0 {
		q.MaxAge = object.Latencies[0].Limit
	}
}

func (l *loader) checkProfiled(path string, fields []string, most int) {
	if len(fields) > most {
		l.report(path, "this takes up to %d fields, since each costs CPU and memory in every window", most)
	}
	for i, field := range fields {
		l.checkFieldPath(index(path, i), field)
		if slices.Contains(fields[:i], field) {
			l.report(index(path, i), "the field %q is listed twice", field)
		}
	}
}
