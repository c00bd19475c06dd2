package convert

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/record/constraint"
	"github.com/weir/weir/internal/record/model"
)

// This file applies the constraints in a record's schema and in the pipeline's contract, as rules.

// Unevaluated is a constraint on a topic's records that weir does not check.
type Unevaluated struct {
	Topic  string `json:"topic,omitempty"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// unevaluatedList keeps the first of them. The zero value is ready, and it is safe for concurrent use.
type unevaluatedList struct {
	mu  sync.Mutex
	all []Unevaluated
}

// add returns how many are new.
func (l *unevaluatedList) add(topic string, set *constraint.Set) (added int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, u := range set.Unevaluated {
		if one := (Unevaluated{topic, u.Rule, u.Reason}); len(l.all) < constraint.MaxUnevaluated && !slices.Contains(l.all, one) {
			l.all = append(l.all, one)
			added++
		}
	}
	return added
}

// Unevaluated lists the constraints that are not checked, of the schemas that records have had.
func (c *Converter) Unevaluated() []Unevaluated {
	c.unevaluated.mu.Lock()
	defer c.unevaluated.mu.Unlock()
	return slices.Clone(c.unevaluated.all)
}

// constraints compiles those of a topic's schema, which is nil if only the contract is known.
func (s *Source) constraints(topic string, schema *descriptor.Schema, hidden func(path string) bool) *constraint.Set {
	q := &s.Config.Quality
	b := constraint.NewBuilder(func(path string) bool { return path == "" && s.Config.Hides() || hidden(path) })
	record := &model.Type{Kind: model.JSON}
	if schema != nil {
		record = schema.Type()
	}
	if schema != nil && q.SchemaRules != config.IgnoreSchemaRules {
		s.Schemas.Constrain(b, schema)
	}
	encoding := constraint.Binary
	if config.IsPlain(s.Config.Format) {
		encoding = constraint.Text
	} else if schema == nil || schema.IsJSON() {
		encoding = constraint.JSON
	}
	if q.Terms != nil {
		b.Contract(q.Terms.For(topic, s.Name()), record, encoding)
	}
	return b.Set()
}

// planConstraints returns nil where no record can fail, or where nobody would hear of it.
func (c *Converter) planConstraints(topic string, schema *descriptor.Schema, hidden func(path string) bool) *constraint.Set {
	if c.options.Profiler == nil && !c.options.NamesFailures && !c.source.Config.Quality.DeadLettersBySchema() {
		return nil
	}
	set := c.source.constraints(topic, schema, hidden)
	if added := c.unevaluated.add(topic, set); added > 0 {
		c.options.Observer.Warn("some constraints cannot be evaluated; `weir status` lists them", "", topic, zap.String("type", schema.Name()), zap.Int("constraints", added))
	}
	if set.IsEmpty() {
		return nil
	}
	return set
}

// ListUnevaluated compiles the constraints of the contract and of the schema file. If it may connect, it takes each
// topic's schemas from wherever they are. It passes over those that it cannot read, which other checks report.
func (s *Source) ListUnevaluated(ctx context.Context, connects bool) []Unevaluated {
	var list unevaluatedList
	topics := s.Config.Topics
	if connects {
		topics, _ = s.Topics(ctx)
	}
	if len(topics) == 0 {
		topics = []string{""}
	}
	hidesNothing := func(string) bool { return false }
	for _, topic := range topics {
		var known []KnownSchema
		if connects && topic != "" || s.Config.Schema != nil && s.Config.Schema.File != "" {
			known, _ = s.Declared(ctx, topic)
		}
		if len(known) == 0 {
			known = []KnownSchema{{}}
		}
		for _, schema := range slices.Backward(known) {
			if !schema.Secondary {
				list.add(topic, s.constraints(topic, schema.Schema, hidesNothing))
			}
		}
	}
	return list.all
}

// applyConstraints goes on from applyRules. The profile numbers constraints after the config's rules.
func (c *Conversion) applyConstraints() (err error) {
	set := c.writer.constraints
	deadLetters := c.converter.source.Config.Quality.DeadLettersBySchema()
	for _, i := range c.checker.Check(set, c.input.Tape, c.input.Record) {
		broken := &set.Rules[i]
		if c.isUnsent(broken.Path) {
			continue
		}
		c.failedIndexes = append(c.failedIndexes, len(c.converter.source.rules)+i)
		c.FailedRules = append(c.FailedRules, FailedRule{Name: broken.Name})
		if deadLetters && !broken.Tolerated && err == nil {
			err = ruleFailure(broken.Name, nil)
		}
	}
	return err
}

// isUnsent reports whether a path is in a field that a database left out of its log, and whose value is so unknown.
func (c *Conversion) isUnsent(path string) bool {
	if c.decoder.Op() == "" {
		return false
	}
	top, _, _ := strings.Cut(path, ".")
	return slices.ContainsFunc(c.decoder.Unsent(c.schema), func(cell int) bool { return c.schema.Type().Fields[cell].Name == top })
}

// checkRecord applies the config's rules and then the constraints. An error makes the record a dead letter at every output.
func (c *Conversion) checkRecord() error {
	err := c.applyRules()
	if c.writer.constraints == nil {
		return err
	}
	return cmp.Or(err, c.applyConstraints())
}
