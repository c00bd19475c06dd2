package convert

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/shape"
	"github.com/weir/weir/internal/sink/table"
)

// prepareTable readies a table for a schema. A REQUIRED column that the schema does not fill is relaxed
// only for a delete, which has just the key's columns, or if another version of the schema fills it.
func (o *tableOutput) prepareTable(ctx context.Context, t *table.Table, s *outputSchema, wanted wants) (_ *table.Prepared, _ *shape.Row, err error) {
	var columns []*layout.Column
	if s.shaping != nil {
		if columns, _, err = t.Columns(ctx); err != nil {
			return nil, nil, err
		}
	}
	record, gathering := o.seenType(s, columns)
	policy := o.policyFor(s, columns)
	policy.NeedsRescue = wanted.rescue
	policy.Needs = slices.Concat(policy.Needs, wanted.columns)
	policy.GuardsRequired = s.keyed == nil || !s.keyed.Deletes
	prepared, hold := t.Prepare(ctx, record, policy, o.creationFor(s.topic))
	unfilled, isUnfilled := errors.AsType[*table.Unfilled](hold)
	if !isUnfilled {
		return prepared, gathering, hold
	}
	filled, err := o.otherVersionsFill(ctx, t, s, unfilled.Required)
	if err != nil && fault.Of(err).Class == fault.Passing {
		return nil, nil, err
	}
	if !filled {
		return nil, nil, hold
	}
	policy.GuardsRequired = false
	prepared, err = t.Prepare(ctx, record, policy, o.creationFor(s.topic))
	return prepared, gathering, err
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
			binding, err := o.bindSketch(version, columns)
			if err == nil {
				left = slices.DeleteFunc(left, func(path string) bool { return !layout.Covers(binding.Unfilled, path) })
			}
		}
		return len(left) > 0
	})
	return len(left) == 0, err
}
