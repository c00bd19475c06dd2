package table

import (
	"slices"
	"strings"

	rest "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/record/layout"
)

// createdByWeir begins the description of a table that weir created.
const createdByWeir = "Created by weir."

// columnsWithOrigins returns a table's columns, each marked with how it came about. The table is
// the only record of that, so every pod finds the same, also after a restart.
func columnsWithOrigins(resource *rest.Table) []*layout.Column {
	fields := fieldsOf(resource)
	columns := columnsOf(fields)
	if resource == nil {
		return columns
	}
	isDescribed := strings.HasPrefix(resource.Description, createdByWeir)
	original := originalColumns(resource)
	for i, column := range columns {
		markOrigin(column, fields[i], isDescribed || original > 0, !isDescribed && i < original)
	}
	return columns
}

// originalColumns counts the columns that weir created a table with, where no description says so.
// Partitioning is fixed at creation, so a table that is partitioned by weir's own load_time is weir's.
// The first record's fields stand before the metadata. Any later column may be a person's.
func originalColumns(resource *rest.Table) int {
	fields := fieldsOf(resource)
	loadTime := slices.IndexFunc(fields, func(field *rest.TableFieldSchema) bool {
		return field.Name == layout.LoadTimeColumn && field.Description == layout.LoadTimeDescription
	})
	if partitioning := resource.TimePartitioning; loadTime < 0 || partitioning == nil || partitioning.Field != layout.LoadTimeColumn {
		return 0
	}
	return loadTime
}

func markOrigin(column *layout.Column, field *rest.TableFieldSchema, byWeir, isOriginal bool) {
	column.ByWeir = byWeir
	column.Inferred = strings.Contains(field.Description, layout.InferredDescription) || isOriginal && field.Description == ""
	column.Widened = strings.Contains(field.Description, layout.WidenedDescription)
	column.Source = layout.SourceIn(field.Description)
	for i, inner := range column.Fields {
		markOrigin(inner, field.Fields[i], byWeir, isOriginal)
	}
}
