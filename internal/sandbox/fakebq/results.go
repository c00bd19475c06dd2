package fakebq

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/store"
)

// Results are kept in memory. Past either bound, those read least lately are forgotten.
const (
	maxJobs     = 1000
	maxJobBytes = 256 << 20
)

type jobRef struct {
	Project  string `json:"projectId"`
	ID       string `json:"jobId"`
	Location string `json:"location"`
}

// job is a query that has run.
type job struct {
	ref     jobRef
	columns []*schema.Field
	rows    [][]any
	bytes   int
	// polls is how many more answers will say that it is still running.
	polls int
}

func (s *Server) keep(j *job) {
	for _, values := range j.rows {
		j.bytes += store.RowBytes(values)
	}
	s.stats.Queries++
	s.stats.QueryRows += int64(len(j.rows))
	total := j.bytes
	for _, older := range s.jobs {
		total += older.bytes
	}
	for s.jobs = append(s.jobs, j); len(s.jobs) > 1 && (len(s.jobs) > maxJobs || total > maxJobBytes); {
		total -= s.jobs[0].bytes
		s.jobs = slices.Delete(s.jobs, 0, 1)
	}
}

func (s *Server) getQueryResults(r restRequest) (any, error) {
	id := r.PathValue("job")
	location := r.URL.Query().Get("location")
	i := slices.IndexFunc(s.jobs, func(j *job) bool {
		// Only in the two multi-regions can a job be found without its location.
		found := strings.EqualFold(location, j.ref.Location) || location == "" && slices.Contains([]string{"US", "EU"}, strings.ToUpper(j.ref.Location))
		return found && j.ref.ID == id && j.ref.Project == r.ref.Project
	})
	if i < 0 {
		return nil, refuse(codes.NotFound, "Not found: Job %s:%s", r.ref.Project, id)
	}
	j := s.jobs[i]
	s.jobs = append(slices.Delete(s.jobs, i, i+1), j)
	skip, skipErr := r.number("startIndex", 0)
	first, firstErr := r.number("pageToken", skip)
	limit, limitErr := r.number("maxResults", maxPageRows)
	format, formatErr := parseRowFormat(r, j.columns)
	if err := cmp.Or(skipErr, firstErr, limitErr, formatErr); err != nil {
		return nil, err
	}
	return j.page("bigquery#getQueryResultsResponse", first, limit, format)
}

func (j *job) page(kind string, next, limit int64, format rowFormat) (any, error) {
	response := object{"kind": kind, "jobReference": j.ref, "jobComplete": j.polls <= 0}
	if j.polls > 0 {
		j.polls--
		return response, nil
	}
	total := int64(len(j.rows))
	response["schema"] = schema.Schema{Fields: j.columns}
	response["totalRows"] = schema.Int64(total)
	var rows []restRow
	for size := 0; next < total && int64(len(rows)) < min(limit, maxPageRows) && size < maxPageBytes; next++ {
		row, err := format.row(j.columns, j.rows[next])
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
		size += store.RowBytes(j.rows[next])
	}
	if rows != nil {
		response["rows"] = rows
	}
	if next < total {
		response["pageToken"] = strconv.FormatInt(next, 10)
	}
	return response, nil
}
