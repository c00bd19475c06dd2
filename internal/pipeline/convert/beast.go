package convert

import (
	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/config"
)

// Sees returns a schema as the output's columns have it.
func (o *OutputSpec) Sees(schema *descriptor.Schema) *descriptor.Schema {
	if o.Values == config.BeastValues {
		return schema.AsBeast()
	}
	return schema
}
