package pipeline

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/model"
)

// rule is a condition that every record should meet. One that cannot be evaluated for a record is not met.
type rule struct {
	name        string
	expect      *expr.Expr
	deadLetters bool
}

func ruleKey(i int) string { return fmt.Sprintf("quality.rules[%d].expect", i) }

func compileRules(settings []config.Rule, check func(key string, err error)) (rules []rule) {
	for i, r := range settings {
		expect, err := expr.Compile(r.Expect)
		check(ruleKey(i), err)
		rules = append(rules, rule{r.Name, expect, r.DeadLetters()})
	}
	return rules
}

// failure takes why the rule could not be evaluated, or nil if it was false.
func (r *rule) failure(why error) error {
	if why == nil {
		return fault.Record(fault.RuleFailed, "the record fails the rule %s", r.name)
	}
	return fault.Record(fault.RuleFailed, "the record fails the rule %s: %w", r.name, why)
}

// checkAgainst finds what the quality block asks of a record type that it cannot give.
func (m *measures) checkAgainst(record *model.Type, check func(key string, err error)) {
	p := m.pipeline.config
	for i, r := range m.rules {
		if r.expect != nil {
			check(ruleKey(i), r.expect.CheckTypes(record, p.Format == "json"))
		}
	}
	numbers := []model.Kind{model.Int, model.Uint, model.Float, model.Decimal, model.Number}
	times := slices.Concat(numbers, []model.Kind{model.Timestamp, model.DateTime, model.Date, model.String})
	scalars := slices.Concat(times, []model.Kind{model.Bool, model.Time, model.Bytes, model.JSON})
	q := &p.Quality
	if q.EventTime != "" {
		check("quality.event_time", checkField(record, q.EventTime, false, "a time", times))
	}
	each := func(key string, paths []string, inList bool, wanted string, kinds []model.Kind) {
		for i, path := range paths {
			check(fmt.Sprintf("quality.profile.%s[%d]", key, i), checkField(record, path, inList, wanted, kinds))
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

// hidingOf spells the settings that hide fields. It is empty without any.
func hidingOf(p *config.Pipeline) string {
	if !p.Hides() {
		return ""
	}
	settings := [][]string{p.Sensitive.Fields, p.Sensitive.Tags}
	for _, o := range p.Outputs {
		if c := o.Columns; len(c.Keep)+len(c.Drop)+len(c.Hash)+len(c.PolicyTags) > 0 {
			settings = append(settings, c.Keep, c.Drop, c.Hash, slices.Sorted(maps.Keys(c.PolicyTags)))
		}
	}
	return fmt.Sprintf("%q", settings)
}
