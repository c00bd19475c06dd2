package conformance

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/iterator"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

type cells = []bigquery.Value

// naming puts a table's full name in place of $t.
func (e *env) naming(table, sql string) string {
	return strings.ReplaceAll(sql, "$t", "`"+e.project+"."+e.dataset.DatasetID+"."+table+"`")
}

// job runs GoogleSQL through Google's client.
func (e *env) job(table, sql string, parameters ...bigquery.QueryParameter) (rows []cells) {
	e.Helper()
	query := e.client.Query(e.naming(table, sql))
	query.Parameters = parameters
	it, err := query.Read(e.Context())
	e.ok(err)
	for {
		var row cells
		if err := it.Next(&row); errors.Is(err, iterator.Done) {
			return rows
		} else {
			e.ok(err)
		}
		rows = append(rows, row)
	}
}

func (e *env) startJob(table, sql string, pageRows int64) (*bq.QueryResponse, error) {
	request := &bq.QueryRequest{Query: e.naming(table, sql), UseLegacySql: new(false), MaxResults: pageRows, TimeoutMs: 120_000}
	return e.rest.Jobs.Query(e.project, request).Context(e.Context()).Do()
}

func TestAJobGroupsJoinsAndNumbersRows(t *testing.T) {
	e := anywhere(t)
	table := e.idTable()
	e.ok(e.appendOnce(table, idField, append(ids(1, 2, 2, 3, 7, 8), nil)...).err)
	type span struct{ Low, High int64 }
	parameters := []bigquery.QueryParameter{
		{Name: "spans", Value: []span{{1, 2}, {8, 9}}}, {Name: "some", Value: []int64{3, 7, 9}}, {Name: "n", Value: 2},
	}
	n := func(numbers ...int64) (row cells) {
		for _, number := range numbers {
			row = append(row, number)
		}
		return row
	}
	for sql, want := range map[string][]cells{
		"SELECT COUNT(*), COUNT(id), COUNT(DISTINCT id), COUNTIF(id > 2), SUM(id), MIN(id), MAX(id) FROM $t": {n(7, 6, 5, 3, 23, 1, 8)},
		"SELECT id, COUNT(*) AS copies FROM $t GROUP BY id HAVING copies >= @n":                              {n(2, 2)},
		"SELECT id FROM $t ORDER BY id LIMIT @n":                                                             {{nil}, n(1)},
		"SELECT DISTINCT id FROM $t WHERE id IN (1, 2) OR id IN UNNEST(@some) ORDER BY 1 DESC":               {n(7), n(3), n(2), n(1)},
		"SELECT DIV(-7, 2), MOD(-7, 2), 1 + 2 * 3 - 4, IF(NULL, 1, 2), IFNULL(NULL, 5)":                      {n(-3, -1, 3, 2, 5)},
		"SELECT UNIX_MILLIS(TIMESTAMP '1969-12-31 23:59:59.999'), 1 + NULL, LOGICAL_OR(id = 3) FROM $t":      {{int64(-1), nil, true}},

		"SELECT s.Low, COUNT(*) FROM $t AS t JOIN UNNEST(@spans) AS s ON t.id BETWEEN s.Low AND s.High GROUP BY 1 ORDER BY 1": {n(1, 3), n(8, 1)},

		`WITH ids AS (SELECT id FROM $t WHERE id IS NOT NULL GROUP BY id)
		SELECT MIN(id) AS low, MAX(id) FROM (SELECT *, id - ROW_NUMBER() OVER (ORDER BY id) AS island FROM ids)
		GROUP BY island ORDER BY low`: {n(1, 3), n(7, 8)},
	} {
		e.run(sql, func(e *env) { e.equal(e.job(table, sql, parameters...), want) })
	}
}

func TestAJobDeletesRowsThatWereJustAppended(t *testing.T) {
	e := anywhere(t)
	table := e.idTable()
	e.ok(e.appendOnce(table, idField, ids(1, 2, 2, 3)...).err)
	e.refused(errOf(e.startJob(table, "DELETE FROM $t", 0)), 400, "invalidQuery")
	e.job(table, "DELETE FROM $t WHERE id IN UNNEST(@some)", bigquery.QueryParameter{Name: "some", Value: []int64{2, 3}})
	e.equal(e.job(table, "SELECT * FROM $t"), []cells{{int64(1)}})
}

func TestAJobKeepsTheTypesOfColumnsAndParameters(t *testing.T) {
	e := anywhere(t)
	table := e.table(col("v", "RECORD", col("seconds", "INT64"), col("nanos", "INT64")))
	c := valueCase{column: v("RECORD"), protoType: "Duration"}
	e.ok(e.appendOnce(table, c.descriptor(), nested(1, varint(1, 4))).err)
	e.equal(e.job(table, "SELECT v, t.v.Seconds, `v`.`nanos` FROM $t AS t"), []cells{{cells{int64(4), nil}, int64(4), nil}})

	moment := time.Date(2024, 2, 29, 12, 0, 0, 123456000, time.UTC)
	for _, value := range []any{"it's \"text\" -- `still`", true, int64(-1 << 63), []byte{0, 255}, moment} {
		e.equal(e.job(table, "SELECT @p", bigquery.QueryParameter{Name: "p", Value: value}), []cells{{value}})
	}
}

func TestAJobRefusesWhatOnlySQLiteAllows(t *testing.T) {
	e := anywhere(t)
	table := e.table(col("id", "INT64"), col("name", "STRING"), mode("REPEATED", col("tags", "STRING")))
	e.ok(e.appendOnce(table, idField, ids(2)...).err)
	for _, sql := range []string{
		"SELECT id FROM $t WHERE id == 2",
		"SELECT id % 2 FROM $t",
		"SELECT [id FROM $t",
		"SELECT rowid FROM $t",
		"SELECT typeof(id), iif(true, 1, 2) FROM $t",
		"SELECT max(id, 1) FROM $t",
		"SELECT id FROM $t LIMIT 0, 1",
		"SELECT id FROM $t LIMIT -1",
		"SELECT id AS rows FROM $t",
		"SELECT id FROM $t WHERE id",
		"SELECT id FROM $t WHERE id = '2'",
		"SELECT id FROM $t WHERE id = @absent",
		"SELECT id AS other FROM $t WHERE other = 2",
		"SELECT SUM(id > 1) FROM $t",
		"SELECT name, COUNT(*) FROM $t",
		"SELECT name FROM $t GROUP BY id",
		"SELECT id FROM $t GROUP BY id ORDER BY name",
		"SELECT DISTINCT id FROM $t ORDER BY name",
		"SELECT id FROM $t ORDER BY tags",
		"SELECT id FROM $t WHERE COUNT(*) > 0",
		"SELECT id FROM $t WHERE ROW_NUMBER() OVER () = 1",
		"SELECT ROW_NUMBER() FROM $t",
		"SELECT id FROM $t AS a JOIN $t AS b ON a.id = b.id",
		"SELECT id * 9223372036854775807 FROM $t",
		"SELECT DIV(1, id - 2) FROM $t",
	} {
		e.run(sql, func(e *env) { e.refused(errOf(e.startJob(table, sql, 0)), 400, "invalidQuery") })
	}
	e.refused(errOf(e.startJob("absent", "SELECT 1 FROM $t", 0)), 404, "notFound")
	e.refused(errOf(e.startJob(table, "SELECT 1 FROM "+table, 0)), 400, "invalid")
}

func TestAJobNeedsAPartitionFilterWhereTheTableRequiresOne(t *testing.T) {
	e := anywhere(t)
	for _, field := range []string{"moment", ""} {
		resource := withColumns(col("id", "INT64"), col("moment", "TIMESTAMP"))
		resource.TimePartitioning = &bq.TimePartitioning{Type: "DAY", Field: field}
		resource.RequirePartitionFilter = true
		table := e.create(resource)
		e.ok(e.appendOnce(table, idField, ids(1)...).err)
		if field == "" {
			field = "_PARTITIONTIME"
		}
		recent := field + " >= TIMESTAMP '2020-01-01 00:00:00'"
		e.equal(e.job(table, "SELECT id FROM $t WHERE id = 1 AND ("+recent+" OR "+field+" IS NULL)"), []cells{{int64(1)}})
		for _, where := range []string{"", "WHERE id = 1", "WHERE id = 1 OR " + recent} {
			e.refused(errOf(e.startJob(table, "SELECT id FROM $t "+where, 0)), 400, "invalidQuery")
		}
	}
}

func TestAJobsRowsComeInPages(t *testing.T) {
	e := anywhere(t)
	table := e.idTable()
	e.ok(e.appendOnce(table, idField, ids(5, 4, 3, 2, 1)...).err)
	first, err := e.startJob(table, "SELECT id FROM $t ORDER BY id", 2)
	e.ok(err)
	pages := [][]*bq.TableRow{first.Rows}
	for token := first.PageToken; token != ""; {
		page, err := e.rest.Jobs.GetQueryResults(e.project, first.JobReference.JobId).PageToken(token).MaxResults(2).Do()
		e.ok(err)
		pages = append(pages, page.Rows)
		token = page.PageToken
	}
	var got []any
	for _, row := range slices.Concat(pages...) {
		got = append(got, row.F[0].V)
	}
	e.equal([]any{len(pages), first.TotalRows, got}, []any{3, uint64(5), []any{"1", "2", "3", "4", "5"}})
}

func TestASlowJobInARegionIsFoundOnlyByItsLocation(t *testing.T) {
	e := standIn(t)
	e.dataset = e.client.Dataset("regional")
	e.ok(e.dataset.Create(t.Context(), &bigquery.DatasetMetadata{Location: "europe-west1"}))
	e.server.SetFaults(fakebq.Faults{QueryPolls: 1})
	first, err := e.startJob(e.idTable(), "SELECT COUNT(*) FROM $t", 0)
	e.ok(err)
	e.equal([]any{first.JobComplete, len(first.Rows)}, []any{false, 0})
	results := e.rest.Jobs.GetQueryResults(e.project, first.JobReference.JobId)
	e.refused(errOf(results.Do()), 404, "notFound")
	page, err := results.Location(first.JobReference.Location).Do()
	e.ok(err)
	e.equal([]any{page.JobComplete, page.Rows[0].F[0].V}, []any{true, "0"})
}

func TestAJobNeedsBothPermissions(t *testing.T) {
	e := standIn(t)
	table := e.idTable()
	for _, denial := range []fakebq.Denial{{Permission: fakebq.JobsCreate}, {Permission: fakebq.TablesGetData, Table: table}} {
		e.server.SetFaults(fakebq.Faults{Denials: []fakebq.Denial{denial}})
		e.refused(errOf(e.startJob(table, "SELECT id FROM $t", 0)), 403, "accessDenied")
	}
}
