package pipeline

import (
	"context"
	"strings"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
)

// sampleRecords is how many records new keys in schemaless JSON are typed from.
const sampleRecords = 1000

// evidence is a descriptor.Evidence: a topic's queued records, or some given ones, and its tables.
type evidence struct {
	pipeline *Pipeline
	topic    string
	batch    *consumer.Batch
	records  []consumer.Record
}

func (e *evidence) Sample(ctx context.Context) []consumer.Record {
	if e.batch == nil {
		return e.records[:min(len(e.records), sampleRecords)]
	}
	return e.batch.Sample(ctx, sampleRecords)
}

func (e *evidence) Columns(ctx context.Context) (descriptor.Columns, error) {
	var tables [][]*layout.Column
	for _, o := range e.pipeline.tables() {
		name, err := e.pipeline.tableFor(o, e.topic, "")
		if err != nil {
			return nil, outputError{o, err}
		}
		columns, _, err := e.pipeline.bigQuery.Table(name).Columns(ctx)
		if err != nil {
			return nil, outputError{o, err}
		}
		tables = append(tables, underKeys(columns, "", o.policy.Rename))
	}
	return tables, nil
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
