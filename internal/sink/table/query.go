package table

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	rest "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/support/backoff"
)

const (
	// pageRows bounds a page of small rows. BigQuery bounds one of large rows, to about 10 MB.
	pageRows = 10_000
	// pollFor is how long BigQuery may keep a call waiting for a query to end.
	pollFor = 10 * time.Second
	// queryTries is how often one call is made before its passing error is given up on.
	queryTries       = 6
	queryPermissions = "bigquery.jobs.create on the project and bigquery.tables.getData on the table"
)

// Query runs one GoogleSQL SELECT or DELETE, billed to project, and calls each for every row, a page at a time.
// An error from each ends it, and is returned as it is.
//
// A parameter is a string, bool, int, int32, int64, []byte, time.Time, a struct of
// those, or a slice of any one of them. A value in a row is nil, or a string, bool, int64,
// float64, []byte or time.Time (TIMESTAMP), or an []any for a RECORD's fields or an
// array's elements. Other types come as BigQuery's text.
func (c *Client) Query(ctx context.Context, project, sql string, params map[string]any, each func(row []any) error) error {
	return c.Select(ctx, project, sql, params, func(_ []*layout.Column, row []any) error { return each(row) })
}

// Select is Query for a caller that also needs the result's columns.
func (c *Client) Select(ctx context.Context, project, sql string, params map[string]any, each func(columns []*layout.Column, row []any) error) error {
	if c.rehearsing {
		if c.real == nil {
			return errors.New("a query needs a connection to BigQuery")
		}
		c = c.real
	}
	parameters, err := parametersOf(params)
	if err != nil {
		return err
	}
	// It names no location: BigQuery then runs the query where its tables are.
	request := &rest.QueryRequest{
		Query: sql, UseLegacySql: new(false), UseQueryCache: new(false), ParameterMode: "NAMED", QueryParameters: parameters,
		MaxResults: pageRows, TimeoutMs: pollFor.Milliseconds(), FormatOptions: &rest.DataFormatOptions{UseInt64Timestamp: true},
	}
	// A job that nobody waits for would go on, and be billed.
	if deadline, isSet := ctx.Deadline(); isSet {
		request.JobTimeoutMs = max(time.Until(deadline), 0).Milliseconds() + time.Second.Milliseconds()
	}
	// A job that has failed gives the same error for ever, so until there are rows each try is a new job.
	page, err := persist(ctx, func() (*rest.GetQueryResultsResponse, error) { return c.runJob(ctx, project, request) })
	if err != nil {
		return err
	}
	job := page.JobReference
	total := page.TotalRows
	columns := columnsOf(page.Schema.Fields)
	for read := uint64(0); ; {
		if err := emitRows(page, func(row []any) error { return each(columns, row) }); err != nil {
			return err
		}
		read += uint64(len(page.Rows))
		token := page.PageToken
		switch {
		case token == "" && read < total:
			return fault.Wait(fault.Unavailable, fmt.Errorf("run a query: BigQuery gave %d of its %d rows", read, total))
		case token == "":
			return nil
		}
		// Query's callers cannot try again: they would get the earlier pages twice.
		if page, err = persist(ctx, func() (*rest.GetQueryResultsResponse, error) { return c.results(ctx, job, token) }); err != nil {
			return err
		}
	}
}

// runJob returns a query's first page, once its job has ended.
func (c *Client) runJob(ctx context.Context, project string, request *rest.QueryRequest) (*rest.GetQueryResultsResponse, error) {
	first, err := queryCall(ctx, c, func(ctx context.Context) (*rest.QueryResponse, error) {
		return c.rest.Jobs.Query(project, request).Context(ctx).Do()
	})
	if err != nil {
		return nil, err
	}
	page := &rest.GetQueryResultsResponse{
		JobComplete: first.JobComplete, PageToken: first.PageToken, Schema: first.Schema, Rows: first.Rows, TotalRows: first.TotalRows,
	}
	for !page.JobComplete {
		if page, err = c.results(ctx, first.JobReference, ""); err != nil {
			return nil, err
		}
	}
	if page.Schema == nil { // which even an empty result has
		return nil, fault.Wait(fault.Unavailable, errors.New("run a query: its job ended without a result"))
	}
	page.JobReference = first.JobReference
	return page, nil
}

func (c *Client) results(ctx context.Context, job *rest.JobReference, token string) (*rest.GetQueryResultsResponse, error) {
	if job == nil {
		return nil, fault.Wait(fault.Unavailable, errors.New("run a query: BigQuery named no job to fetch the rest from"))
	}
	return queryCall(ctx, c, func(ctx context.Context) (*rest.GetQueryResultsResponse, error) {
		request := c.rest.Jobs.GetQueryResults(job.ProjectId, job.JobId).Location(job.Location).
			MaxResults(pageRows).TimeoutMs(pollFor.Milliseconds()).FormatOptionsUseInt64Timestamp(true)
		if token != "" {
			request.PageToken(token)
		}
		return request.Context(ctx).Do()
	})
}

func queryCall[T any](ctx context.Context, c *Client, do func(context.Context) (T, error)) (T, error) {
	result, err := call(ctx, c, do)
	if err == nil {
		return result, nil
	}
	classed := *fault.Of(classifyREST(err, "run a query", queryPermissions))
	if classed.ID == fault.RequestRefused {
		classed.Remedy = "check that the table has the columns that weir gave it, or ask for a shorter time range"
	}
	return result, &classed
}

func persist[T any](ctx context.Context, try func() (T, error)) (T, error) {
	for tries := 1; ; tries++ {
		result, err := try()
		if err != nil && ctx.Err() != nil {
			return result, ctx.Err()
		}
		if err == nil || fault.Of(err).Class != fault.Passing || tries == queryTries {
			return result, err
		}
		if err := backoff.Sleep(ctx, backoff.Delay(tries)); err != nil {
			return result, err
		}
	}
}

// unquotable matches what could end or escape a quoted name. No name in BigQuery has any of it.
var unquotable = regexp.MustCompile("[`\\\\\\p{Cc}]|^$")

// Quote returns a column's name, or a table's dotted one, as a GoogleSQL identifier.
func Quote(name string) (string, error) {
	if unquotable.MatchString(name) {
		return "", fault.Hold(fault.RequestRefused, fmt.Errorf("%q is no name for a table or a column", name), "remove its backticks, backslashes and control characters")
	}
	return "`" + name + "`", nil
}

// SQL returns the name as a GoogleSQL identifier.
func (n Name) SQL() (string, error) {
	if strings.Contains(n.Dataset+n.Table, ".") {
		return "", fault.Hold(fault.RequestRefused, fmt.Errorf("%q is no name for a table", n), "remove the dots from its dataset and table")
	}
	return Quote(n.String())
}
