package conformance

import (
	"testing"

	bq "google.golang.org/api/bigquery/v2"
)

func TestAPatchChangesClusteringExpiryAndTheFilterButNotPartitioning(t *testing.T) {
	e := anywhere(t)
	const week = 7 * 24 * 3600 * 1000
	wanted := withColumns(col("id", "INT64"), col("at", "TIMESTAMP"), col("paid", "TIMESTAMP"))
	wanted.TimePartitioning = &bq.TimePartitioning{Type: "DAY", Field: "at"}
	table := e.create(wanted)

	changed, err := e.patch(table, &bq.Table{
		Clustering: &bq.Clustering{Fields: []string{"id"}}, RequirePartitionFilter: true,
		TimePartitioning: &bq.TimePartitioning{Type: "DAY", Field: "at", ExpirationMs: week},
	})
	e.ok(err)
	e.equal([]any{changed.Clustering.Fields, changed.RequirePartitionFilter, changed.TimePartitioning.ExpirationMs}, []any{[]string{"id"}, true, int64(week)})
	e.refused(errOf(e.patch(table, &bq.Table{TimePartitioning: &bq.TimePartitioning{Type: "DAY", Field: "paid"}})), 400, "invalid")
	e.refused(errOf(e.patch(table, &bq.Table{TimePartitioning: &bq.TimePartitioning{Type: "HOUR", Field: "at"}})), 400, "invalid")

	plain := e.idTable()
	e.refused(errOf(e.patch(plain, &bq.Table{RequirePartitionFilter: true})), 400, "invalid")
	e.refused(errOf(e.patch(plain, &bq.Table{TimePartitioning: &bq.TimePartitioning{Type: "DAY", ExpirationMs: week}})), 400, "invalid")
}
