package fakebq

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/googlesql"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/store"
)

const (
	maxQueryBytes      = 1 << 20
	maxQueryParameters = 10_000
)

type queryRequest struct {
	Query          string                `json:"query"`
	UseLegacySQL   *bool                 `json:"useLegacySql"`
	DryRun         bool                  `json:"dryRun"`
	Location       string                `json:"location"`
	DefaultDataset schema.DatasetRef     `json:"defaultDataset"`
	ParameterMode  string                `json:"parameterMode"`
	Parameters     []googlesql.Parameter `json:"queryParameters"`
	MaxResults     int64                 `json:"maxResults"`
	Format         struct {
		Int64Timestamps bool `json:"useInt64Timestamp"`
	} `json:"formatOptions"`
}

func invalidQuery(format string, args ...any) *apiError {
	e := invalid(format, args...)
	e.reason = "invalidQuery"
	return e
}

func (q queryRequest) check() error {
	switch {
	case q.UseLegacySQL == nil || *q.UseLegacySQL:
		return unimplemented("legacy SQL, which is the default; set useLegacySql to false")
	case q.DryRun:
		return unimplemented("dry runs")
	case strings.EqualFold(q.ParameterMode, "POSITIONAL"):
		return unimplemented("positional parameters")
	case len(q.Query) > maxQueryBytes:
		return invalid("The query is too large. The maximum standard SQL query length is 1024.00K characters")
	case len(q.Parameters) > maxQueryParameters:
		return invalid("The query has more than %d parameters", maxQueryParameters)
	}
	return nil
}

// query serves jobs.query. Unlike the other REST calls it works outside s.mu, so that appends go on.
func (s *Server) query(r *http.Request) (response any, err error) {
	req, err := readRequest(r)
	if err != nil {
		return nil, err
	}
	var q queryRequest
	if err := cmp.Or(req.decode(&q), q.check()); err != nil {
		return nil, err
	}
	err = s.guard(r.Context(), CallQuery, req.ref, "", func() error {
		j, err := s.run(r.Context(), req.ref.Project, q)
		if err != nil {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.keep(j)
		response, err = j.page("bigquery#queryResponse", 0, cmp.Or(q.MaxResults, maxPageRows), rowFormat{int64Timestamps: q.Format.Int64Timestamps})
		return err
	})
	return response, err
}

func (s *Server) run(ctx context.Context, project string, q queryRequest) (*job, error) {
	j := &job{ref: jobRef{Project: project, ID: "job_" + rand.Text(), Location: q.Location}, polls: s.faults.get().QueryPolls}
	statement, err := googlesql.Translate(q.Query, q.Parameters, func(name string) (*schema.Table, string, error) {
		return s.readable(name, q.DefaultDataset, &j.ref)
	})
	if refusal, ok := errors.AsType[*googlesql.Error](err); ok {
		return nil, invalidQuery("%s", refusal.Message)
	}
	if err != nil {
		return nil, err
	}
	j.ref.Location = cmp.Or(j.ref.Location, "US")
	if statement.DeletesFrom != nil {
		return j, s.runDelete(statement)
	}
	j.columns = statement.Columns
	j.rows, err = store.Select(ctx, s.dir, statement.SQL, statement.Args, statement.Columns)
	if err != nil && strings.Contains(err.Error(), "integer overflow") {
		return nil, invalidQuery("Integer overflow, or division by zero")
	}
	return j, err
}

func (s *Server) runDelete(statement *googlesql.Statement) error {
	ref := statement.DeletesFrom.Ref
	if err := s.faults.denied(ref, TablesUpdateData); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t, err := s.table(ref)
	if err != nil {
		return err
	}
	if t.Changed {
		return invalidQuery("DML is not supported on table %s, which takes change data", ref.Dotted())
	}
	return s.store.DeleteSelected(t.Table, statement.SQL, statement.Args)
}

// readable finds a table that a query names, and settles where the job runs.
func (s *Server) readable(name string, defaults schema.DatasetRef, j *jobRef) (*schema.Table, string, error) {
	parts := strings.Split(name, ".")
	slices.Reverse(parts)
	ref := schema.TableRef{Table: parts[0], DatasetRef: schema.DatasetRef{Project: cmp.Or(defaults.Project, j.Project), Dataset: defaults.Dataset}}
	if len(parts) > 1 {
		ref.Dataset = parts[1]
	}
	if len(parts) > 2 {
		ref.Project = strings.TrimSuffix(name, "."+ref.Dataset+"."+ref.Table)
	}
	if ref.Dataset == "" {
		return nil, "", invalid("Table %q must be qualified with a dataset (e.g. dataset.table).", name)
	}
	if err := s.faults.denied(ref, TablesGetData); err != nil {
		return nil, "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t, err := s.table(ref)
	if err != nil {
		return nil, "", err
	}
	j.Location = cmp.Or(j.Location, t.Resource.Location)
	if !strings.EqualFold(j.Location, t.Resource.Location) {
		return nil, "", refuse(codes.NotFound, "Not found: Dataset %s was not found in location %s", ref.DatasetRef, j.Location)
	}
	from, err := t.From()
	if err != nil {
		return nil, "", invalidQuery("%v", err)
	}
	return t.Resource, from, nil
}
