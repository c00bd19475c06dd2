package convert

import (
	"context"
	"slices"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/config"
)

// lenientOutput is an output that has a place for some of the records that the decoder refuses.
type lenientOutput interface {
	// writeUnreadable adds the present record's outcome, or else returns why the record is bad.
	writeUnreadable(ctx context.Context, c *Conversion) error
}

// beastOutput is a table with Beast's values. Beast stored some values that have no exact form.
type beastOutput struct{ tableOutput }

func (o *beastOutput) writeUnreadable(ctx context.Context, c *Conversion) error {
	// Filters and rules read the exact values, which this record lacks.
	if o.filter != nil || slices.ContainsFunc(o.converter.source.Config.Quality.Rules, config.Rule.DeadLetters) {
		return c.Unreadable
	}
	c.schema = c.decoder.Inexact(c.Unreadable)
	if c.schema == nil {
		return c.Unreadable
	}
	if err := c.compileSchema(ctx); err != nil {
		return err
	}
	return c.decideAndWrite(ctx, o.index)
}

// Sees returns a schema as the output's columns have it.
func (o *OutputSpec) Sees(schema *descriptor.Schema) *descriptor.Schema {
	if o.Values == config.BeastValues {
		return schema.AsBeast()
	}
	return schema
}
