package fakebq

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

const (
	maxBodyBytes     = 32 << 20
	defaultListItems = 50
	maxListItems     = 1000
)

type object = map[string]any

// restRequest is a REST call, with its body read and its path parsed.
type restRequest struct {
	*http.Request
	ref  schema.TableRef
	body []byte
}

func readRequest(r *http.Request) (restRequest, error) {
	body, err := readBody(r)
	dataset := schema.DatasetRef{Project: r.PathValue("project"), Dataset: r.PathValue("dataset")}
	return restRequest{r, schema.TableRef{DatasetRef: dataset, Table: r.PathValue("table")}, body}, err
}

func (s *Server) routes() http.Handler {
	const (
		datasets = "/bigquery/v2/projects/{project}/datasets"
		tables   = datasets + "/{dataset}/tables"
		queries  = "/bigquery/v2/projects/{project}/queries"
		jobs     = "/bigquery/v2/projects/{project}/jobs"
	)
	mux := http.NewServeMux()
	mux.Handle("POST "+datasets, s.rest(CallInsertDataset, s.insertDataset))
	mux.Handle("GET "+datasets, s.rest(CallListDatasets, s.listDatasets))
	mux.Handle("GET "+datasets+"/{dataset}", s.rest(CallGetDataset, s.getDataset))
	mux.Handle("DELETE "+datasets+"/{dataset}", s.rest(CallDeleteDataset, s.deleteDataset))
	mux.Handle("POST "+tables, s.rest(CallInsertTable, s.insertTable))
	mux.Handle("GET "+tables, s.rest(CallListTables, s.listTables))
	mux.Handle("GET "+tables+"/{table}", s.rest(CallGetTable, s.getTable))
	mux.Handle("PATCH "+tables+"/{table}", s.rest(CallPatchTable, s.patchTable))
	mux.Handle("DELETE "+tables+"/{table}", s.rest(CallDeleteTable, s.deleteTable))
	mux.Handle("POST "+tables+"/{table}", jsonHandler(s.postToTable))
	mux.Handle("GET "+tables+"/{table}/data", s.rest(CallListRows, s.listRows))
	mux.Handle("POST "+queries, jsonHandler(s.query))
	mux.Handle("GET "+queries+"/{job}", s.rest(CallGetQueryResults, s.getQueryResults))
	mux.Handle("POST "+jobs, s.rest(CallInsertJob, s.insertJob))
	mux.Handle("GET "+jobs+"/{job}", s.rest(CallGetJob, s.getJob))
	mux.Handle("POST "+jobs+"/{job}/cancel", s.rest(CallCancelJob, s.cancelJob))
	s.routeBuckets(mux)
	mux.Handle("GET /sandbox/stats", jsonHandler(func(*http.Request) (any, error) { return s.Stats(), nil }))
	mux.Handle("GET /sandbox/faults", jsonHandler(func(*http.Request) (any, error) { return s.Faults(), nil }))
	mux.Handle("PUT /sandbox/faults", jsonHandler(s.putFaults))
	mux.Handle("/", jsonHandler(func(r *http.Request) (any, error) { return nil, unimplemented(r.Method + " " + r.URL.Path) }))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if method := r.Header.Get("X-HTTP-Method-Override"); method != "" && r.Method == http.MethodPost {
			r.Method = strings.ToUpper(method)
		}
		mux.ServeHTTP(w, r)
	})
}

// jsonHandler answers with a JSON body, an error body or, given neither, 204.
type jsonHandler func(*http.Request) (any, error)

func (h jsonHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := h(r)
	code := http.StatusOK
	if err != nil {
		code, body = asAPIError(err).rest()
	}
	if body == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // fails only when the client has gone
}

// rest runs work under the faults and s.mu. What work returns is encoded after s.mu is released.
func (s *Server) rest(call Call, work func(restRequest) (any, error)) jsonHandler {
	return func(r *http.Request) (response any, err error) {
		req, err := readRequest(r)
		if err != nil {
			return nil, err
		}
		switch call {
		case CallInsertTable, CallInsertDataset:
			req.nameFromBody()
		case CallInsertJob, CallGetJob, CallCancelJob:
			req.ref = s.jobTable(call, req)
		default:
		}
		err = s.guard(r.Context(), call, req.ref, "", func() (err error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if err = s.limitUser(call); err == nil {
				response, err = work(req)
			}
			return err
		})
		return response, err
	}
}

// nameFromBody completes ref with the name of what an insert creates, so that faults can match it.
func (r *restRequest) nameFromBody() {
	var names struct {
		Dataset schema.DatasetRef `json:"datasetReference"`
		Table   schema.TableRef   `json:"tableReference"`
	}
	if json.Unmarshal(r.body, &names) == nil {
		r.ref.Dataset = cmp.Or(r.ref.Dataset, names.Dataset.Dataset)
		r.ref.Table = names.Table.Table
	}
}

func (r restRequest) decode(into any) error {
	if err := json.Unmarshal(r.body, into); err != nil {
		return invalid("Invalid JSON payload received: %v", err)
	}
	return nil
}

// number reads a query parameter that is a count.
func (r restRequest) number(name string, otherwise int64) (int64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		return 0, invalid("Invalid value for %s: %q is not a whole number", name, text)
	}
	return n, nil
}

func (r restRequest) flag(name string) bool {
	return strings.EqualFold(r.URL.Query().Get(name), "true")
}

func readBody(r *http.Request) (body []byte, err error) {
	var source io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" && r.ContentLength != 0 {
		if source, err = gzip.NewReader(source); err != nil {
			return nil, invalid("The request body is not gzip: %v", err)
		}
	}
	if body, err = io.ReadAll(io.LimitReader(source, maxBodyBytes+1)); err != nil {
		return nil, invalid("The request body cannot be read: %v", err)
	}
	if len(body) > maxBodyBytes {
		return nil, invalid("The request body is larger than %d bytes", maxBodyBytes)
	}
	return body, nil
}

// listPage adds to response the page of items that the request asks for, in order of name.
func listPage(r restRequest, response object, key string, items map[string]any) (any, error) {
	limit, err := r.number("maxResults", 0)
	if err != nil {
		return nil, err
	}
	var names []string
	after := r.URL.Query().Get("pageToken")
	for name := range items {
		if name > after {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	limit = min(cmp.Or(limit, defaultListItems), maxListItems)
	if int64(len(names)) > limit {
		names = names[:limit]
		response["nextPageToken"] = names[limit-1]
	}
	var page []any
	for _, name := range names {
		page = append(page, items[name])
	}
	if page != nil {
		response[key] = page
	}
	return response, nil
}

// touch gives a resource a new ETag and modification time.
func touch(c *schema.Common) {
	c.ETag = rand.Text()
	c.Modified = schema.Int64(time.Now().UnixMilli())
}

func (s *Server) putFaults(r *http.Request) (any, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	var f Faults
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&f); err == nil {
		err = f.Validate()
	}
	if err != nil {
		return nil, invalid("Invalid faults: %v", err)
	}
	s.SetFaults(f)
	return f, nil
}
