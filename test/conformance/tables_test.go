package conformance

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/bigquery"
	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

func TestDatasets(t *testing.T) {
	e := anywhere(t)
	create := func(name string) error {
		ref := &bq.DatasetReference{ProjectId: e.project, DatasetId: name}
		return errOf(e.rest.Datasets.Insert(e.project, &bq.Dataset{DatasetReference: ref}).Do())
	}
	e.refused(create(e.dataset.DatasetID), 409, "duplicate")
	e.refused(create("no-dashes"), 400, "invalid")
	e.refused(create(strings.Repeat("a", 1025)), 400, "invalid")
	e.refused(errOf(e.client.Dataset(strings.ToUpper(e.dataset.DatasetID)).Metadata(t.Context())), 404, "notFound")
	described, err := e.dataset.Metadata(t.Context())
	e.ok(err)
	e.equal(described.Location, "US")
	e.settled("the dataset is listed", func() bool {
		return slices.ContainsFunc(all(e, e.client.Datasets(t.Context()).Next), func(d *bigquery.Dataset) bool { return d.DatasetID == e.dataset.DatasetID })
	})
	e.idTable()
	e.refused(e.dataset.Delete(t.Context()), 400, "resourceInUse")
}

func TestDeletingADatasetWithItsContentsRemovesItsTables(t *testing.T) {
	e := standIn(t)
	table := e.idTable()
	e.ok(e.dataset.DeleteWithContents(t.Context()))
	e.refused(errOf(e.insert("t", withColumns())), 404, "notFound")
	e.ok(e.dataset.Create(t.Context(), nil))
	e.refused(errOf(e.get(table)), 404, "notFound")
}

func all[T any](e *env, next func() (T, error)) (items []T) {
	for {
		item, err := next()
		if errors.Is(err, iterator.Done) {
			return items
		}
		e.ok(err)
		items = append(items, item)
	}
}

func TestTablesAreCaseSensitiveAndListedInPages(t *testing.T) {
	e := anywhere(t)
	names := []string{"Orders", "orders", "étudiant-01 x"}
	for _, name := range names {
		e.ok(errOf(e.insert(name, withColumns(col("id", "INT64")))))
	}
	e.refused(errOf(e.insert("orders", withColumns(col("id", "INT64")))), 409, "duplicate")
	tables := e.dataset.Tables(t.Context())
	tables.PageInfo().MaxSize = 2
	var listed []string
	for _, table := range all(e, tables.Next) {
		listed = append(listed, table.TableID)
	}
	e.equal(listed, names)
	e.ok(e.dataset.Table("orders").Delete(t.Context()))
	e.refused(errOf(e.get("orders")), 404, "notFound")
	e.ok(errOf(e.get("Orders")))
	e.refused(errOf(e.insert("a.b", withColumns())), 400, "invalid")
	e.refused(errOf(e.insert(strings.Repeat("é", 513), withColumns())), 400, "invalid")
}

func TestATableComesBackAsItWasGivenInLegacyTypeNames(t *testing.T) {
	e := anywhere(t)
	table := withColumns(col("at", "TIMESTAMP"), col("b", "BOOL"), col("r", "STRUCT", col("i", "INT64"), col("f", "FLOAT64")))
	table.TimePartitioning = &bq.TimePartitioning{Type: "HOUR", Field: "at"}
	table.Clustering = &bq.Clustering{Fields: []string{"b"}}
	table.Labels = map[string]string{"team": "data"}
	got, err := e.dataset.Table(e.create(table)).Metadata(t.Context())
	e.ok(err)
	record := got.Schema[2]
	e.equal(fmt.Sprint([]any{got.Schema[1].Type, record.Type, record.Schema[0].Type, record.Schema[1].Type}), "[BOOLEAN RECORD INTEGER FLOAT]")
	e.equal([]any{got.TimePartitioning.Type, got.TimePartitioning.Field, got.Clustering.Fields, got.Labels},
		[]any{bigquery.HourPartitioningType, "at", []string{"b"}, table.Labels})
}

func records(depth int) *column {
	if depth == 0 {
		return col("leaf", "INT64")
	}
	return col("r", "RECORD", records(depth-1))
}

func TestSchemaLimits(t *testing.T) {
	e := anywhere(t)
	e.table(records(15), col(strings.Repeat("é", 300), "INT64"), col("1 a-b&c%d=e+f:g'h<i>j#k|l", "INT64"), col("select", "INT64"))
	refused := map[string]columns{
		"16 levels":                 {records(16)},
		"10,001 columns":            {col("r", "RECORD", numbered(10_000)...)},
		"a long name":               {col(strings.Repeat("a", 301), "INT64")},
		"names that differ in case": {col("id", "INT64"), col("ID", "INT64")},
		"an empty record":           {col("r", "RECORD")},
		"an unknown type":           {col("id", "UINT64")},
		"a long description":        {{Name: "id", Type: "INT64", Description: strings.Repeat("a", 1025)}},
		"a scale of 10":             {{Name: "n", Type: "NUMERIC", Precision: 20, Scale: 10}},
		"a default of another type": {withDefault("id", "INT64", "'one'")},
	}
	for prefix := range strings.FieldsSeq("_TABLE_ _FILE_ _PARTITION _ROW_TIMESTAMP __ROOT__ _COLIDENTIFIER _CHANGE_SEQUENCE_NUMBER _CHANGE_TYPE _CHANGE_TIMESTAMP") {
		refused["the prefix "+prefix] = columns{col(prefix+"x", "INT64")}
	}
	for _, c := range "!\"$()*,./;?@[\\]^{}~`" {
		refused[fmt.Sprintf("the character %U", c)] = columns{col("a"+string(c), "INT64")}
	}
	for name, fields := range refused {
		e.run(name, func(e *env) { e.refused(errOf(e.insert(rand.Text(), withColumns(fields...))), 400, "invalid") })
	}
}

func TestATablesDescriptionIsLimited(t *testing.T) {
	e := anywhere(t)
	e.ok(errOf(e.insert("fits", &bq.Table{Description: strings.Repeat("a", 16_384)})))
	e.refused(errOf(e.insert("too_long", &bq.Table{Description: strings.Repeat("a", 16_385)})), 400, "invalid")
}

func TestPrimaryKeyRules(t *testing.T) {
	e := anywhere(t)
	insert := func(key ...string) error {
		table := withColumns(append(numbered(17), col("f", "FLOAT64"), col("j", "JSON"), col("t", "TIME"), col("r", "RECORD", col("id", "INT64")))...)
		table.TableConstraints = &bq.TableConstraints{PrimaryKey: &bq.TableConstraintsPrimaryKey{Columns: key}}
		return errOf(e.insert(rand.Text(), table))
	}
	var seventeen []string
	for _, c := range numbered(17) {
		seventeen = append(seventeen, c.Name)
	}
	e.ok(insert(seventeen[:16]...))
	for _, key := range [][]string{seventeen, {"f"}, {"j"}, {"t"}, {"r.id"}, {"absent"}} {
		e.run(key[0], func(e *env) { e.refused(insert(key...), 400, "invalid") })
	}
}

func TestPartitioningAndClusteringRules(t *testing.T) {
	e := anywhere(t)
	byTime := func(unit, field string) *bq.Table {
		return &bq.Table{TimePartitioning: &bq.TimePartitioning{Type: unit, Field: field}}
	}
	byRange := func(field string, end int64) *bq.Table {
		return &bq.Table{RangePartitioning: &bq.RangePartitioning{Field: field, Range: &bq.RangePartitioningRange{Start: 1, End: end, Interval: 1}}}
	}
	clustered := func(fields ...string) *bq.Table { return &bq.Table{Clustering: &bq.Clustering{Fields: fields}} }
	insert := func(table *bq.Table) error {
		table.Schema = withColumns(append(numbered(5), col("day", "DATE"), col("f", "FLOAT64"),
			mode("REPEATED", col("days", "DATE")), col("r", "RECORD", col("day", "DATE")))...).Schema
		return errOf(e.insert(rand.Text(), table))
	}
	for _, table := range []*bq.Table{byTime("DAY", ""), byTime("MONTH", "day"), byRange("c0", 100), clustered("c0", "c1", "c2", "day")} {
		e.ok(insert(table))
	}
	for name, table := range map[string]*bq.Table{
		"by time on an integer": byTime("DAY", "c0"), "by a nested column": byTime("DAY", "r.day"),
		"by a repeated column": byTime("DAY", "days"), "a date by the hour": byTime("HOUR", "day"),
		"by range on a date": byRange("day", 100), "too many ranges": byRange("c0", 20_000),
		"five clustering columns": clustered("c0", "c1", "c2", "c3", "c4"), "clustered by a float": clustered("f"),
		"clustered by a repeated column": clustered("days"), "clustered by no such column": clustered("absent"),
	} {
		e.run(name, func(e *env) { e.refused(insert(table), 400, "invalid") })
	}
}

func TestDoubtfulNamesAndOrders(t *testing.T) {
	e := standIn(t)
	e.refused(errOf(e.patch(e.idTable(), withColumns(col("first", "INT64"), col("id", "INT64")))), 400, "invalid")
	e.refused(errOf(e.insert("t", withColumns(col("_table_x", "INT64")))), 400, "invalid")
	e.outcomes(fakebq.Outcomes{ExactCasePrefixes: true, ReservedTableNames: []string{"taken"}})
	e.table(col("_table_x", "INT64"))
	e.refused(errOf(e.insert("taken", withColumns())), 400, "invalid")
}

func TestTableDataIsPagedSelectedAndFormatted(t *testing.T) {
	e := anywhere(t)
	table := e.table(col("id", "INT64"), col("inner", "RECORD", col("id", "TIMESTAMP"), col("note", "STRING")))
	var rows [][]byte
	for _, id := range ids(0, 1, 2, 3, 4) {
		rows = append(rows, slices.Concat(id, nested(2, varint(1, 1_500_000))))
	}
	e.ok(e.appendOnce(table, idField+innerField+`nested_type {name: "Inner" `+idField+"}", rows...).err)
	whole := e.rows(table, 5)
	list := func() *bq.TabledataListCall { return e.rest.Tabledata.List(e.project, e.dataset.DatasetID, table) }

	var pages [][]any
	e.ok(list().MaxResults(2).SelectedFields("id").Pages(t.Context(), func(page *bq.TableDataList) error {
		var cells []any
		for _, row := range page.Rows {
			e.equal(len(row.F), 1)
			cells = append(cells, row.F[0].V)
		}
		pages = append(pages, cells)
		return nil
	}))
	id := func(i int) any { return show(whole[i][0]) }
	e.equal(pages, [][]any{{id(0), id(1)}, {id(2), id(3)}, {id(4)}})

	tail, err := list().StartIndex(3).Do()
	e.ok(err)
	e.equal([]any{tail.TotalRows, len(tail.Rows), tail.Rows[0].F[0].V}, []any{int64(5), 2, id(3)})

	micros, err := list().SelectedFields("inner.id").Do(googleapi.QueryParameter("formatOptions.useInt64Timestamp", "true"))
	e.ok(err)
	e.equal(fmt.Sprint(micros.Rows[0].F[0].V), "map[f:[map[v:1500000]]]")
	seconds, err := list().SelectedFields("inner.id").Do()
	e.ok(err)
	e.equal(strings.HasPrefix(fmt.Sprint(seconds.Rows[0].F[0].V), "map[f:[map[v:1.5"), true)
}
