package convert

import (
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/quality"
)

// rule is a condition that every record should meet. One that cannot be evaluated for a record is not met.
type rule struct {
	name        string
	expect      *expr.Expr
	deadLetters bool
}

func ruleKey(i int) string { return fmt.Sprintf("quality.rules[%d].expect", i) }

func compileRules(settings []config.Rule, report reporter) (rules []rule) {
	for i, r := range settings {
		expect, err := expr.Compile(r.Expect)
		report(ruleKey(i), err)
		rules = append(rules, rule{r.Name, expect, r.DeadLetters()})
	}
	return rules
}

// ruleFailure takes why the rule could not be evaluated, or nil if it was false.
func ruleFailure(name string, why error) error {
	if why == nil {
		return fault.Record(fault.RuleFailed, "the record fails the rule %s", name)
	}
	return fault.Record(fault.RuleFailed, "the record fails the rule %s: %w", name, why)
}

// FailedRule is a rule that a record does not meet.
type FailedRule struct {
	Name string
	// Err is set where the rule could not be evaluated.
	Err error
}

// applyRules tries the rules on the present record. An error makes it a dead letter at every output.
func (c *Conversion) applyRules() (err error) {
	c.failedIndexes = c.failedIndexes[:0]
	for i := range c.converter.source.rules {
		r := &c.converter.source.rules[i]
		met, why := c.evaluator.Bool(r.expect, &c.input)
		if met {
			continue
		}
		c.failedIndexes = append(c.failedIndexes, i)
		c.FailedRules = append(c.FailedRules, FailedRule{r.name, why})
		if r.deadLetters && err == nil {
			err = ruleFailure(r.name, why)
		}
	}
	return err
}

// planProfile compiles the profile of a schema's records, in which hidden fields are only counted.
func (c *Converter) planProfile(topic string, w *writerSchema) *quality.Plan {
	if c.options.Profiler == nil {
		return nil
	}
	schema := w.schema
	record := schema.Type()
	if schema.Learned() {
		record, _ = withoutHiddenKeys(record, "", w.hidden)
	} else {
		c.source.checkQuality(record, func(key string, err error) {
			if err != nil {
				c.options.Observer.Warn(key+" does not fit this schema, and applies as far as it can", "", topic, zap.String("type", schema.Name()), zap.Error(err))
			}
		})
	}
	plan := c.options.Profiler.Plan(topic, record, w.hidden)
	if w.constraints == nil {
		return plan
	}
	var constraints []quality.Constraint
	for _, r := range w.constraints.Rules {
		constraints = append(constraints, quality.Constraint{Name: r.Name, Hidden: r.Hidden, Configured: r.Tolerated})
	}
	return plan.WithConstraints(constraints)
}

// Measured returns the present record as rules see it, and what says which of its paths are hidden. It returns nil for one that rules do not see.
func (c *Conversion) Measured() (_ *expr.Input, hidden func(path string) bool) {
	if !c.hasRow() {
		return nil, nil
	}
	return &c.input, c.writer.hidden
}

// checkQuality finds what the quality block asks of a record type that it cannot give.
func (s *Source) checkQuality(record *model.Type, report reporter) {
	p := s.Config
	for i, r := range s.rules {
		if r.expect != nil {
			report(ruleKey(i), r.expect.CheckTypes(record, p.Format == "json"))
		}
	}
	numbers := []model.Kind{model.Int, model.Uint, model.Float, model.Decimal, model.Number}
	times := slices.Concat(numbers, []model.Kind{model.Timestamp, model.DateTime, model.Date, model.String})
	scalars := slices.Concat(times, []model.Kind{model.Bool, model.Time, model.Bytes, model.JSON})
	q := &p.Quality
	if q.EventTime != "" {
		report("quality.event_time", checkField(record, q.EventTime, false, "a time", times))
	}
	each := func(key string, paths []string, inList bool, wanted string, kinds []model.Kind) {
		for i, path := range paths {
			report(fmt.Sprintf("quality.profile.%s[%d]", key, i), checkField(record, path, inList, wanted, kinds))
		}
	}
	each("distinct", q.Profile.Distinct, true, "one of its fields", scalars)
	each("top", q.Profile.Top, true, "one of its fields", scalars)
	each("quantiles", q.Profile.Quantiles, true, "a number", numbers)
	each("group_by", q.Profile.GroupBy, false, "one of its fields", scalars)
}

func checkField(record *model.Type, path string, inList bool, wanted string, kinds []model.Kind) error {
	if err := checkPath(record, path); err != nil {
		return err
	}
	for rest := path; rest != ""; {
		field := record.Fields[slices.IndexFunc(record.Fields, func(f *model.Field) bool { return rest == f.Name || strings.HasPrefix(rest, f.Name+".") })]
		if field.Repeated && !inList {
			return fmt.Errorf("%q is a list; name a field that a record has once", field.Name)
		}
		record = field.Type
		rest = strings.TrimPrefix(rest[len(field.Name):], ".")
	}
	if !slices.Contains(kinds, record.Kind) {
		return fmt.Errorf("%q has the type %s; name %s", path, record.Kind, wanted)
	}
	return nil
}
