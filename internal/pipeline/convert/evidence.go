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
		if !IsTable(spec) || len(spec.Route) > 0 {
			continue
		}
		name, err := c.source.TableFor(spec, e.conversion.Topic, "")
		if err != nil {
			return nil, err
		}
		columns, _, err := c.tables.Table(name).Columns(ctx)
		if err != nil {
			return nil, &OutputError{Output: spec, Err: err}
		}
		tables = append(tables, spec.asRecords(columns))
	}
	return tables, nil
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

// asRecords returns a table's columns as the records have them, without what the output adds, renames and unnests.
func (o *OutputSpec) asRecords(columns []*layout.Column) []*layout.Column {
	columns = slices.DeleteFunc(slices.Clone(columns), func(column *layout.Column) bool { return o.isAdded(column.Name) })
	columns = underKeys(columns, "", o.Columns.Rename)
	// The columns do not say which of the fields on the path were lists, so the records must.
	first, _, _ := strings.Cut(o.Unnest, ".")
	if o.Unnest != "" {
		columns = slices.DeleteFunc(columns, func(column *layout.Column) bool { return strings.EqualFold(column.Name, layout.MendName(first)) })
	}
	return columns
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
