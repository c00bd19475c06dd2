package convert

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/sink/table"
)

// prepareTable readies a table for a schema. A REQUIRED column that the schema does not fill is relaxed
// only for a delete, which has just the key's columns, or if another version of the schema fills it.
func (o *tableOutput) prepareTable(ctx context.Context, t *table.Table, s *outputSchema, policy layout.Policy) (*table.Prepared, error) {
	record := s.view.Type(s.schema.Type())
	policy.GuardsRequired = s.keyed == nil || !s.keyed.Deletes
	prepared, hold := t.Prepare(ctx, record, policy, o.creationFor(s.topic))
	unfilled, isUnfilled := errors.AsType[*table.Unfilled](hold)
	if !isUnfilled {
		return prepared, hold
	}
	filled, err := o.otherVersionsFill(ctx, t, s, unfilled.Required)
	if err != nil && fault.Of(err).Class == fault.Passing {
		return nil, err
	}
	if !filled {
		return nil, hold
	}
	policy.GuardsRequired = false
	return t.Prepare(ctx, record, policy, o.creationFor(s.topic))
}

// otherVersionsFill reports whether each of some columns is filled by a version of the topic's subject.
func (o *tableOutput) otherVersionsFill(ctx context.Context, t *table.Table, s *outputSchema, paths []string) (bool, error) {
	columns, _, err := t.Columns(ctx)
	if err != nil {
		return false, err
	}
	left := slices.Clone(paths)
	err = o.converter.source.eachVersion(ctx, s.topic.name, func(schemas []KnownSchema) bool {
		for _, version := range schemas {
			if version.Secondary && version.Name() != s.schema.Name() {
				continue
			}
			record := o.Sees(version.Schema).Type()
			binding, err := layout.Bind(o.Hiding.Compile(record).Type(record), columns, o.policy)
			if err == nil {
				left = slices.DeleteFunc(left, func(path string) bool { return !layout.Covers(binding.Unfilled, path) })
			}
		}
		return len(left) > 0
	})
	return len(left) == 0, err
}
