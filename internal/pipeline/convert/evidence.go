package convert

import (
	"context"
	"slices"
	"strings"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/shape"
	"github.com/weir/weir/internal/sink/table"
)

// SampleRecords is how many records new keys in schemaless JSON are typed from.
const SampleRecords = 1000

// SampleOf returns an Origin's Sample that gives the first of some records.
func SampleOf(records []cluster.PartitionRecord) func(context.Context) []raw.Record {
	var sample []raw.Record
	for _, record := range records[:min(len(records), SampleRecords)] {
		sample = append(sample, record.Record)
	}
	return func(context.Context) []raw.Record { return sample }
}

// evidence gives the decoder what it types new keys from: other records of the topic, and its tables.
type evidence struct{ conversion *Conversion }

func (e evidence) Sample(ctx context.Context) []raw.Record {
	if e.conversion.Sample == nil {
		return nil
	}
	return e.conversion.Sample(ctx)
}

func (e evidence) Columns(ctx context.Context) (tables descriptor.Columns, err error) {
	c := e.conversion.converter
	for _, output := range c.outputs {
		spec := output.spec()
		names, err := e.tablesOf(ctx, spec)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			columns, _, err := c.tables.Table(name).Columns(ctx)
			if err != nil {
				return nil, &OutputError{Output: spec, Err: err}
			}
			tables = append(tables, spec.asRecords(columns))
		}
	}
	return tables, nil
}

func (e evidence) tablesOf(ctx context.Context, o *OutputSpec) ([]table.Name, error) {
	c := e.conversion.converter
	if !IsTable(o) {
		return nil, nil
	}
	if len(o.Route) > 0 {
		// Each table gets all the columns that are known when it gets a row, so some of them tell nearly as much as all.
		const enough = 100
		names, err := c.RoutedTables(ctx, o, e.conversion.Topic)
		return names[:min(len(names), enough)], err
	}
	name, err := c.source.TableFor(o, e.conversion.Topic, "")
	return []table.Name{name}, err
}

// Version adds up the versions of the topic's tables, which only ever rise.
func (e evidence) Version() (sum uint64) {
	c := e.conversion.converter
	for _, output := range c.outputs {
		if !IsTable(output.spec()) {
			continue
		}
		if name, err := c.source.TableFor(output.spec(), e.conversion.Topic, ""); err == nil {
			sum += c.tables.Table(name).Version()
		}
	}
	return sum
}

// asRecords returns a table's columns as the records have them, before the output adds, renames, flattens and unnests.
func (o *OutputSpec) asRecords(columns []*layout.Column) []*layout.Column {
	if !o.Reshapes() {
		return underKeys(columns, "", o.Columns.Rename)
	}
	columns = slices.DeleteFunc(layout.AtSources(columns), func(column *layout.Column) bool { return o.isAdded(column.Name) })
	// The table's columns are also those of a record that is no list.
	if box := layout.Find(columns, shape.Box); box != nil && o.unnestsBox() {
		box.Fields = underKeys(box.Fields, "", belowBox(o.Columns.Rename))
		columns = append(columns, slices.DeleteFunc(slices.Clone(box.Fields), func(c *layout.Column) bool { return layout.Find(columns, c.Name) != nil })...)
	}
	columns = underKeys(columns, "", o.Columns.Rename)
	// Columns that a person made do not say which of the fields on the path are lists, so the records must.
	first, _, _ := strings.Cut(o.Unnest, ".")
	return slices.DeleteFunc(columns, func(column *layout.Column) bool {
		return o.Unnest != "" && strings.EqualFold(column.Name, layout.MendName(first)) && !hasList(column, o.Unnest)
	})
}

// hasList reports whether a column is or holds a list on a path, which starts with the column's own key.
func hasList(column *layout.Column, path string) bool {
	_, rest, _ := strings.Cut(path, ".")
	next, _, _ := strings.Cut(rest, ".")
	inner := layout.Find(column.Fields, layout.MendName(next))
	return column.Repeated || column.Type == layout.JSON && column.Inferred || rest != "" && inner != nil && hasList(inner, rest)
}

// underKeys returns columns with those that were renamed under the names of their keys.
func underKeys(columns []*layout.Column, parent string, renames map[string]string) []*layout.Column {
	if len(renames) == 0 {
		return columns
	}
	var named []*layout.Column
	for _, column := range columns {
		copied := *column
		for path, renamed := range renames {
			if key := path[strings.LastIndexByte(path, '.')+1:]; model.Path(parent, key) == path && strings.EqualFold(renamed, column.Name) {
				copied.Name = key
			}
		}
		copied.Fields = underKeys(column.Fields, model.Path(parent, copied.Name), renames)
		named = append(named, &copied)
	}
	return named
}
