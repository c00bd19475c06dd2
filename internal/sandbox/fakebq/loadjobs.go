package fakebq

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

const maxURIs = 10_000

// The states of a job.
const (
	pending = "PENDING"
	running = "RUNNING"
	done    = "DONE"
)

var (
	jobID     = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	sourceURI = regexp.MustCompile(`^gs://[^/*]+(/[^/]+)+$`)
)

// loadJob is the REST resource. It is passed by value, so that an answer does not change while it is encoded.
type loadJob struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
	Ref  jobRef `json:"jobReference"`
	// Configuration is kept as it was sent.
	Configuration json.RawMessage `json:"configuration"`
	Status        struct {
		State  string   `json:"state"`
		Result object   `json:"errorResult,omitempty"`
		Errors []object `json:"errors,omitempty"`
	} `json:"status"`
	Statistics struct {
		Created schema.Int64   `json:"creationTime"`
		Started schema.Int64   `json:"startTime,omitempty"`
		Ended   schema.Int64   `json:"endTime,omitempty"`
		Load    loadStatistics `json:"load,omitzero"`
	} `json:"statistics"`
}

type loadStatistics struct {
	Files     schema.Int64 `json:"inputFiles"`
	FileBytes schema.Int64 `json:"inputFileBytes"`
	Rows      schema.Int64 `json:"outputRows"`
}

type loadConfig struct {
	URIs          []string        `json:"sourceUris"`
	Format        string          `json:"sourceFormat"`
	Table         schema.TableRef `json:"destinationTable"`
	Schema        schema.Schema   `json:"schema"`
	Create        string          `json:"createDisposition"`
	Write         string          `json:"writeDisposition"`
	LogicalTypes  bool            `json:"useAvroLogicalTypes"`
	DecimalTypes  []string        `json:"decimalTargetTypes"`
	SchemaUpdates []string        `json:"schemaUpdateOptions"`
	CharacterMap  string          `json:"columnNameCharacterMap"`
}

// config reads the job's configuration, and refuses one that could never run.
func (j loadJob) config() (loadConfig, error) {
	var sent struct {
		Load   *loadConfig `json:"load"`
		DryRun bool        `json:"dryRun"`
	}
	if j.Configuration == nil {
		return loadConfig{}, invalid("Required parameter is missing: configuration")
	}
	if err := json.Unmarshal(j.Configuration, &sent); err != nil {
		return loadConfig{}, invalid("Invalid job configuration: %v", err)
	}
	if sent.Load == nil || sent.DryRun {
		return loadConfig{}, unimplemented("dry runs, or jobs.insert for anything but a load")
	}
	return *sent.Load, sent.Load.check()
}

func (c *loadConfig) check() error {
	switch {
	case c.Format != "AVRO":
		return unimplemented("loads of any format but AVRO")
	case cmp.Or(c.Write, "WRITE_APPEND") != "WRITE_APPEND" || len(c.SchemaUpdates) > 0 || strings.Contains(c.Table.Table, "$"):
		return unimplemented("loads that replace rows, change the schema or name a partition")
	case !slices.Contains([]string{"", "CREATE_NEVER", "CREATE_IF_NEEDED"}, c.Create):
		return invalid("Invalid value for createDisposition: %s", c.Create)
	case c.Table.Project == "" || c.Table.Dataset == "" || c.Table.Table == "":
		return invalid("Required parameter is missing: destinationTable")
	case c.CharacterMap != "":
		return invalid("columnNameCharacterMap is only for CSV and Parquet")
	case len(c.URIs) == 0:
		return invalid("Load configuration must specify at least one source URI")
	case len(c.URIs) > maxURIs:
		return invalid("Too many source URIs: %d. The limit is %d.", len(c.URIs), maxURIs)
	}
	for _, uri := range c.URIs {
		if !sourceURI.MatchString(uri) || strings.Count(uri, "*") > 1 {
			return invalid("Source URI must be a Google Cloud Storage location: %s", uri)
		}
	}
	for _, name := range c.DecimalTypes {
		if name != schema.Numeric && name != schema.BigNumeric && name != schema.String {
			return invalid("Invalid value for decimalTargetTypes: %s", name)
		}
	}
	// This also gives each type the spelling that tables have.
	if err := new(schema.Rules).CheckTable(&schema.Table{Ref: c.Table, Schema: c.Schema}); err != nil {
		return invalid("%v", err)
	}
	return nil
}

// name is unique, since an id is so within a project and a location.
func (r jobRef) name() string { return r.Project + ":" + strings.ToUpper(r.Location) + "." + r.ID }

func nowMillis() schema.Int64 { return schema.Int64(time.Now().UnixMilli()) }

func (s *Server) insertJob(r restRequest) (any, error) {
	var sent loadJob
	if err := r.decode(&sent); err != nil {
		return nil, err
	}
	config, err := sent.config()
	if err != nil {
		return nil, err
	}
	j := loadJob{Kind: "bigquery#job", Ref: sent.Ref, Configuration: sent.Configuration}
	j.Ref.Project = r.PathValue("project")
	j.Ref.ID = cmp.Or(j.Ref.ID, "job_"+rand.Text())
	if !jobID.MatchString(j.Ref.ID) || len(j.Ref.ID) > 1024 {
		return nil, invalid("Invalid job ID. Job IDs must be alphanumeric (plus underscores and dashes) and must be at most 1024 characters long.")
	}
	dataset, err := s.dataset(config.Table.DatasetRef)
	if err != nil {
		return nil, err
	}
	if j.Ref.Location != "" && !strings.EqualFold(j.Ref.Location, dataset.Location) {
		return nil, refuse(codes.NotFound, "Not found: Dataset %s was not found in location %s", dataset.Ref, j.Ref.Location)
	}
	j.Ref.Location = dataset.Location
	j.ID = j.Ref.Project + ":" + j.Ref.Location + "." + j.Ref.ID
	if _, taken := s.loads[j.Ref.name()]; taken {
		s.stats.DuplicateJobs++
		return nil, refuse(codes.AlreadyExists, "Already Exists: Job %s", j.ID)
	}
	overQuota := s.limitLoads(j.Ref.Project, config.Table)
	if overQuota != nil && s.faults.get().Outcomes.LoadQuotaAtInsert {
		return nil, overQuota
	}
	j.Status.State = pending
	j.Statistics.Created = nowMillis()
	if err := s.saveJob(j); err != nil {
		return nil, err
	}
	s.stats.LoadJobs++
	s.startLoad(j, overQuota)
	return j, nil
}

// saveJob needs s.mu held.
func (s *Server) saveJob(j loadJob) error {
	err := s.store.SaveJob(j.Ref.name(), j)
	if err == nil {
		s.loads[j.Ref.name()] = j
	}
	return err
}

// findJob looks only in the US unless the request names a location. The caller holds s.mu.
func (s *Server) findJob(r *http.Request) (loadJob, error) {
	ref := jobRef{Project: r.PathValue("project"), ID: r.PathValue("job"), Location: cmp.Or(r.URL.Query().Get("location"), "US")}
	if j, ok := s.loads[ref.name()]; ok {
		return j, nil
	}
	if slices.ContainsFunc(s.jobs, func(query *job) bool { return query.ref.name() == ref.name() }) {
		return loadJob{}, unimplemented("jobs.get or jobs.cancel for a query")
	}
	return loadJob{}, refuse(codes.NotFound, "Not found: Job %s:%s", ref.Project, ref.ID)
}

// jobTable returns the table of the job that a request makes or names, so that faults can match it.
func (s *Server) jobTable(call Call, r restRequest) schema.TableRef {
	var j loadJob
	if call == CallInsertJob {
		_ = r.decode(&j) // the call itself reports what is wrong
	} else {
		s.mu.Lock()
		j, _ = s.findJob(r.Request)
		s.mu.Unlock()
	}
	config, _ := j.config()
	return cmp.Or(config.Table, r.ref)
}

func (s *Server) getJob(r restRequest) (any, error) {
	s.stats.JobGets++
	return s.findJob(r.Request)
}

// cancelJob stops a job that is still pending. Cancelling is only a request, so one that is running goes on and may commit.
func (s *Server) cancelJob(r restRequest) (any, error) {
	j, err := s.findJob(r.Request)
	if err == nil && j.Status.State == pending {
		stopped := invalid("Job execution was cancelled: User requested cancellation")
		stopped.reason = "stopped"
		err = s.failJob(j, stopped)
	}
	return object{"kind": "bigquery#jobCancelResponse", "job": j}, err
}

// failJob ends a job with an errorResult. The caller holds s.mu.
func (s *Server) failJob(j loadJob, cause error) error {
	e := asAPIError(cause)
	reason := cmp.Or(e.reason, restForms[e.code].reason, "jobInternalError")
	switch {
	case e.reason == "" && reason == "backendError":
		reason = "jobBackendError"
	case reason == "rateLimitExceeded":
		reason = "jobRateLimitExceeded"
	}
	j.Status.State = done
	j.Status.Result = object{"reason": reason, "message": e.message}
	j.Status.Errors = []object{j.Status.Result}
	j.Statistics.Ended = nowMillis()
	s.stats.FailedLoadJobs++
	return s.saveJob(j)
}
