package convert

import (
	"fmt"
	"slices"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/fault"
)

// This file is about the records that stand for deletes, as those that Debezium has flattened with __deleted do.

// hasRow reports whether the present record is a row, and not a tombstone, or a change event that comes without one.
func (c *Conversion) hasRow() bool {
	op := c.decoder.Op()
	return c.schema != nil && op != descriptor.Delete && op != descriptor.Truncate && !c.decoder.LacksDocument()
}

// meetsDeleteWhen reports whether the present record is a row that an output's delete_when makes a delete.
func (c *Conversion) meetsDeleteWhen(o *OutputSpec) (bool, error) {
	if o.deleteWhen == nil || !c.hasRow() {
		return false, nil
	}
	if err := requireSent(c, func(_ int, name string) bool { return o.deleteWhen.Reads(name) }); err != nil {
		return false, err
	}
	deletes, err := c.evaluator.Bool(o.deleteWhen, &c.input)
	if err != nil {
		refusal := *fault.Of(err)
		refusal.Cause = fmt.Errorf("delete_when cannot say whether the record is a delete: %w", refusal.Cause)
		return false, &refusal
	}
	return deletes, nil
}

// isDeleteAt is meetsDeleteWhen for callers that leave its error to the output.
func (c *Conversion) isDeleteAt(output Output) bool {
	deletes, _ := c.meetsDeleteWhen(output.spec())
	return deletes
}

// isDeleteEverywhere reports whether no output takes the present record for a row, because each one's delete_when holds.
func (c *Conversion) isDeleteEverywhere() bool {
	outputs := c.converter.outputs
	return len(outputs) > 0 && !slices.ContainsFunc(outputs, func(output Output) bool { return !c.isDeleteAt(output) })
}

// KeyInValue spells the primary key of the present record's row. It returns "" if that row goes by the record's key.
func (c *Conversion) KeyInValue(o *OutputSpec) string {
	if !c.hasRow() {
		return ""
	}
	return c.decoder.SpellValues(c.schema, o.PrimaryKey)
}
