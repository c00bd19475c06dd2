package table

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	rest "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/record/layout"
)

// Description is what a query needs to know of a table.
type Description struct {
	Columns []*layout.Column
	// Spec has the table's own partitioning, whatever the config says. PartitionUnit is empty for ranges of an integer.
	Spec
}

// Describe reads the table afresh. It returns nil for one that does not exist.
func (t *Table) Describe(ctx context.Context) (*Description, error) {
	resource, err := persist(ctx, func() (*rest.Table, error) { return t.get(ctx) })
	if resource == nil {
		return nil, err
	}
	return describe(resource), nil
}

func describe(resource *rest.Table) *Description {
	d := &Description{Columns: columnsOf(fieldsOf(resource)), Spec: Spec{RequireFilter: resource.RequirePartitionFilter}}
	switch byTime := resource.TimePartitioning; {
	case byTime != nil:
		d.PartitionColumn = byTime.Field
		d.PartitionUnit = strings.ToLower(cmp.Or(byTime.Type, "day"))
		d.ExpireAfter = time.Duration(byTime.ExpirationMs) * time.Millisecond
		d.RequireFilter = d.RequireFilter || byTime.RequirePartitionFilter
	case resource.RangePartitioning != nil:
		d.PartitionColumn = resource.RangePartitioning.Field
	default:
		d.Unpartitioned = true
	}
	if resource.Clustering != nil {
		d.ClusterBy = resource.Clustering.Fields
	}
	return d
}

// PartitionStart returns when the partition that holds a time begins.
func (s Spec) PartitionStart(at time.Time) time.Time {
	year, month, day := at.UTC().Date()
	switch s.PartitionUnit {
	case "hour":
		return at.UTC().Truncate(time.Hour)
	case "month":
		day = 1
	case "year":
		month = time.January
		day = 1
	}
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

var leastValues = map[layout.Type]string{
	layout.Timestamp: "TIMESTAMP '0001-01-01 00:00:00'", layout.DateTime: "DATETIME '0001-01-01 00:00:00'",
	layout.Date: "DATE '0001-01-01'", layout.Int64: "-9223372036854775808",
}

// Partitions returns a condition in GoogleSQL for the partitions from since on, of the table under an alias.
// With an empty since it leaves nothing out, and satisfies a table that requires a filter.
func (d *Description) Partitions(alias, since string) (string, error) {
	if d.Unpartitioned || since == "" && !d.RequireFilter {
		return "TRUE", nil
	}
	// _PARTITIONTIME is NULL in rows that were just streamed.
	column := alias + "._PARTITIONTIME"
	least := leastValues[layout.Timestamp]
	if found := layout.Find(d.Columns, d.PartitionColumn); found != nil {
		quoted, err := Quote(found.Name)
		if err != nil {
			return "", err
		}
		column = alias + "." + quoted
		least = leastValues[found.Type]
	}
	return fmt.Sprintf("%[1]s >= %[2]s OR %[1]s IS NULL", column, cmp.Or(since, least)), nil
}
