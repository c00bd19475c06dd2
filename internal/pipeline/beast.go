package pipeline

import (
	"context"
	"slices"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/record/model"
)

// sees returns a schema as the output's columns have it.
func (o *output) sees(schema *descriptor.Schema) *descriptor.Schema {
	if o.asBeast {
		return schema.AsBeast()
	}
	return schema
}

// in returns the type in which to look for the path.
func (n namedPath) in(schema *descriptor.Schema) *model.Type {
	if n.asBeast {
		return schema.AsBeast().Type()
	}
	return schema.Type()
}

// convertRefused adds the outcomes of a record that could not be decoded. It is a dead letter, except
// at an output with Beast's values that has a place for what has no exact one.
func (c *converter) convertRefused(ctx context.Context, refusal error) error {
	p := c.pipeline
	schema := c.decoder.Inexact(refusal)
	return c.forEachOutput(func(o *output) (err error) {
		if schema == nil || !p.takesInexact(o) {
			return refusal
		}
		if c.shape, err = p.shape(ctx, c.topic, schema); err != nil {
			return err
		}
		return c.convertFor(ctx, o)
	})
}

// takesInexact reports whether the output can do without a record's exact values, which filters and rules read.
func (p *Pipeline) takesInexact(o *output) bool {
	return o.asBeast && o.filter == nil && !slices.ContainsFunc(p.config.Quality.Rules, config.Rule.DeadLetters)
}
