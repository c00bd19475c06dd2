package table

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	rest "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
)

// Spec shapes a table that weir creates. One that exists keeps its own settings, unless it is aligned.
type Spec struct {
	Unpartitioned bool
	// PartitionColumn is empty for ingestion time.
	PartitionColumn string
	// PartitionUnit is hour, day (the default), month or year.
	PartitionUnit string
	ExpireAfter   time.Duration
	RequireFilter bool
	ClusterBy     []string
	Labels        map[string]string
	// Trace and OrderKind, where they are set, become labels too.
	Trace     *Trace
	OrderKind string
}

// restTypes holds the types that REST spells in legacy SQL.
var restTypes = map[layout.Type]string{layout.Int64: "INTEGER", layout.Float64: "FLOAT", layout.Bool: "BOOLEAN"}

var typeAliases = map[string]layout.Type{
	"INTEGER": layout.Int64, "FLOAT": layout.Float64, "BOOLEAN": layout.Bool, "STRUCT": layout.Record,
	"DECIMAL": layout.Numeric, "BIGDECIMAL": layout.BigNumeric,
}

func columnsOf(fields []*rest.TableFieldSchema) []*layout.Column {
	var columns []*layout.Column
	for _, field := range fields {
		name := strings.ToUpper(field.Type)
		column := &layout.Column{
			Name: field.Name, Type: cmp.Or(typeAliases[name], layout.Type(name)),
			Repeated: strings.EqualFold(field.Mode, "REPEATED"), Required: strings.EqualFold(field.Mode, "REQUIRED"),
			HasDefault: field.DefaultValueExpression != "", Precision: int(field.Precision), Scale: int(field.Scale), MaxLength: int(field.MaxLength),
			Fields: columnsOf(field.Fields),
		}
		if tags := field.PolicyTags; tags != nil && len(tags.Names) > 0 {
			column.PolicyTag = tags.Names[0]
		}
		columns = append(columns, column)
	}
	return columns
}

// grow returns the fields as they were read, relaxed and added to until they match columns.
func grow(fields []*rest.TableFieldSchema, columns []*layout.Column) []*rest.TableFieldSchema {
	var grown []*rest.TableFieldSchema
	for i, column := range columns {
		field := rest.TableFieldSchema{
			Name: column.Name, Type: cmp.Or(restTypes[column.Type], string(column.Type)), Mode: "NULLABLE", Description: column.Description,
		}
		switch {
		case i < len(fields):
			field = *fields[i]
			// BigQuery keeps policy tags that a patch leaves out. Sending them back would need a permission on the taxonomy.
			field.PolicyTags = nil
			if strings.EqualFold(field.Mode, "REQUIRED") && !column.Required {
				field.Mode = "NULLABLE"
			}
		case column.Repeated:
			field.Mode = "REPEATED"
		}
		if column.SetsTag {
			field.PolicyTags = &rest.TableFieldSchemaPolicyTags{Names: []string{column.PolicyTag}}
		}
		if column.Type == layout.Record {
			field.Fields = grow(field.Fields, column.Fields)
		}
		grown = append(grown, &field)
	}
	return grown
}

var (
	partitionTypes = []layout.Type{layout.Timestamp, layout.DateTime, layout.Date}
	clusterTypes   = []layout.Type{
		layout.Bool, layout.Int64, layout.Numeric, layout.BigNumeric, layout.String,
		layout.Date, layout.DateTime, layout.Timestamp, layout.Geography,
	}
)

func (s Spec) resource(name Name, columns []*layout.Column) (*rest.Table, error) {
	resource := &rest.Table{
		TableReference: &rest.TableReference{ProjectId: name.Project, DatasetId: name.Dataset, TableId: name.Table},
		Schema:         &rest.TableSchema{Fields: grow(nil, columns)},
		Labels:         s.allLabels(),
		Description:    createdByWeir,
	}
	for _, wanted := range s.ClusterBy {
		column, err := topLevel(columns, wanted, "cluster_by", clusterTypes)
		if err != nil {
			return nil, err
		}
		resource.Clustering = cmp.Or(resource.Clustering, &rest.Clustering{})
		resource.Clustering.Fields = append(resource.Clustering.Fields, column.Name)
	}
	if s.Unpartitioned {
		return resource, nil
	}
	resource.RequirePartitionFilter = s.RequireFilter
	resource.TimePartitioning = &rest.TimePartitioning{Type: strings.ToUpper(cmp.Or(s.PartitionUnit, "day")), ExpirationMs: s.ExpireAfter.Milliseconds()}
	if s.PartitionColumn == "" {
		return resource, nil
	}
	column, err := topLevel(columns, s.PartitionColumn, "partition_by", partitionTypes)
	if err != nil {
		return nil, err
	}
	if column.Type == layout.Date && s.PartitionUnit == "hour" {
		return nil, fault.Hold(fault.SchemaConflict, fmt.Errorf("partition_by asks for hours, and %s is a DATE", column.Name), "choose day, month or year")
	}
	resource.TimePartitioning.Field = column.Name
	return resource, nil
}

func topLevel(columns []*layout.Column, name, key string, types []layout.Type) (*layout.Column, error) {
	column := findColumn(columns, name)
	if column == nil {
		return nil, fault.Hold(fault.SchemaConflict, fmt.Errorf("%s names %s, which is no top-level column", key, name),
			"name one of the record's top-level fields; if it is under columns.add, give it a type there")
	}
	if column.Repeated || !slices.Contains(types, column.Type) {
		return nil, fault.Hold(fault.SchemaConflict, fmt.Errorf("%s names %s, which is %s and not one of %v", key, name, column.Describe(), types),
			"choose another column, or give it another type under columns.types")
	}
	return column, nil
}

func hasRows(resource *rest.Table) bool {
	return resource.NumRows > 0 || resource.StreamingBuffer != nil
}
