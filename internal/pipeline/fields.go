package pipeline

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/support/suggest"
)

// checkAgainstFile finds what the outputs say of fields that the schema file does not have.
// A slip there would skip records in silence, or shape a table that cannot be reshaped.
func (p *Pipeline) checkAgainstFile(ctx context.Context, check func(key string, err error)) {
	for _, o := range p.slices() {
		if o.slice.Schema.File != "" {
			_, err := readTarget(ctx, o)
			check(fmt.Sprintf("outputs[%d].schema", o.index), err)
		}
	}
	if p.source == nil || p.config.Schema == nil || p.config.Schema.File == "" {
		return
	}
	schema, err := p.source.Located(ctx)
	if err != nil {
		check("schema", err)
		return
	}

	for _, n := range p.unresolved.strike(schema) {
		check(n.key, fmt.Errorf("%w (a path that ends with %s may be missing)", checkPath(n.in(schema), n.path), config.Optional))
	}
	for i, o := range p.outputs {
		key := fmt.Sprintf("outputs[%d]", i)
		if o.filter != nil {
			check(key+".filter", o.filter.Check(schema.Type()))
		}
		record := o.sees(schema).Type()
		for _, path := range slices.Sorted(maps.Keys(o.policy.Rename)) {
			check(key+".columns.rename."+path, checkPath(record, path))
		}
		for _, path := range slices.Sorted(maps.Keys(o.policy.Types)) {
			check(key+".columns.types."+path, checkPath(record, path))
		}
		if o.slice == nil {
			_, err := table.Rehearse(nil).Table(o.template).Prepare(ctx, o.rules.Compile(record).Type(record), o.policy, o.spec)
			check(key, err)
		}
	}
}

func checkPath(record *model.Type, path string) error {
	var names []string
	for _, field := range record.Fields {
		if field.Name == path {
			return nil
		}
		if rest, within := strings.CutPrefix(path, field.Name+"."); within {
			return checkPath(field.Type, rest)
		}
		names = append(names, field.Name)
	}
	name, _, _ := strings.Cut(path, ".")
	if nearest := suggest.Nearest(name, names); nearest != "" {
		return fmt.Errorf("the schema has no field %q there; did you mean %q?", name, nearest)
	}
	return fmt.Errorf("the schema has no field %q there", name)
}
