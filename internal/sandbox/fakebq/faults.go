package fakebq

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc/codes"
)

// Faults is the misbehaviour asked of a Server. The zero value asks for none.
// Wherever a fault has a Table, that is [[project.]dataset.]table, and empty means all.
type Faults struct {
	// AppendLatency holds each answer back until this long after its request
	// arrived. Requests in flight wait side by side.
	AppendLatency Duration `json:"append_latency,omitempty"`
	// ConnectionBytesPerSecond holds answers back so that no connection goes faster.
	ConnectionBytesPerSecond int `json:"connection_bytes_per_second,omitempty"`
	// Stall accepts appends, and neither stores nor answers them until it is cleared.
	Stall bool `json:"stall,omitempty"`
	// Outage answers every call with UNAVAILABLE or 503.
	Outage bool `json:"outage,omitempty"`
	// QuotaExhausted answers appends and stream creations with RESOURCE_EXHAUSTED.
	QuotaExhausted bool `json:"quota_exhausted,omitempty"`
	// Failures are tried in order; the first that matches a call applies.
	Failures []Failure `json:"failures,omitempty"`
	Denials  []Denial  `json:"denials,omitempty"`

	// Each delay applies to the changes made while it is set. Clearing it ends their wait.

	// NewTableDelay is how long the Write API takes a new table for absent.
	NewTableDelay Duration `json:"new_table_delay,omitempty"`
	// RecreatedTableDelay is how long it answers NOT_FOUND for a table dropped and made again.
	RecreatedTableDelay Duration `json:"recreated_table_delay,omitempty"`
	// NewColumnDelay is how long appends refuse a column that GetWriteStream already shows.
	NewColumnDelay Duration `json:"new_column_delay,omitempty"`
	// RelaxedColumnDelay is how long appends still require a relaxed column.
	RelaxedColumnDelay Duration `json:"relaxed_column_delay,omitempty"`

	// StaleEndDelay is how long after an append other connections still take the stream to end before it.
	StaleEndDelay Duration `json:"stale_end_delay,omitempty"`
	// MaxRowErrors truncates row_errors lists.
	MaxRowErrors int `json:"max_row_errors,omitempty"`
	// IdleClose replaces the 600 s after which an idle connection is aborted.
	IdleClose Duration `json:"idle_close,omitempty"`
	// StreamExpiry replaces the 3 or 7 days after which an idle stream is gone.
	StreamExpiry Duration `json:"stream_expiry,omitempty"`
	// DeleteRetention replaces the 2 days for which a delete holds off older changes to its key.
	DeleteRetention Duration `json:"delete_retention,omitempty"`
	// QueryPolls is how many answers about each query say that it is still running.
	QueryPolls int `json:"query_polls,omitempty"`
	// LoadPending and LoadRunning keep each load job in that state for so long, or until they are cleared. Its files are read after both.
	LoadPending Duration `json:"load_pending,omitempty"`
	LoadRunning Duration `json:"load_running,omitempty"`
	// NoLoadRateLimit keeps loads from counting against a table's 5 or 50 updates in 10 s, so that a test can load often.
	NoLoadRateLimit bool `json:"no_load_rate_limit,omitempty"`
	// UserRateLimits allows 10 tables.insert calls a second, and 100 of each other REST call.
	UserRateLimits bool `json:"user_rate_limits,omitempty"`

	Quotas   Quotas   `json:"quotas,omitzero"`
	Outcomes Outcomes `json:"outcomes,omitzero"`
}

// Failure makes matching calls go wrong.
type Failure struct {
	Call  Call   `json:"call"`
	Table string `json:"table,omitempty"`
	// Object limits a failure of Cloud Storage to the objects whose names contain it.
	Object string `json:"object,omitempty"`
	// Skip lets this many matching calls through first. Times then limits the
	// failure to that many calls; zero means until it is cleared.
	Skip  int `json:"skip,omitempty"`
	Times int `json:"times,omitempty"`

	// Code is the answer. REST calls get the HTTP status that matches it.
	Code    codes.Code `json:"code,omitempty"`
	Message string     `json:"message,omitempty"`
	// StorageError names a code to put in the status details, such as STREAM_NOT_FOUND.
	StorageError string `json:"storage_error,omitempty"`
	// Reason replaces the reason in a REST error, such as rateLimitExceeded.
	Reason string `json:"reason,omitempty"`
	// InBand answers an append in its response, and keeps the connection.
	InBand bool `json:"in_band,omitempty"`
	// EOF, in place of Code, ends an append connection cleanly with the request unanswered.
	EOF bool `json:"eof,omitempty"`
	// Stall holds the call until this failure is cleared, and then lets it go on.
	Stall bool `json:"stall,omitempty"`
	// Delay holds it for this long, or until this failure is cleared.
	Delay Duration `json:"delay,omitempty"`
	// Applied does the call's work before failing or stalling: the reply is what is lost.
	Applied bool `json:"applied,omitempty"`
	// ExpireStream and FinalizeStream end the call's stream first, as the server might.
	ExpireStream   bool `json:"expire_stream,omitempty"`
	FinalizeStream bool `json:"finalize_stream,omitempty"`
}

// Call is a method of BigQuery or of Cloud Storage.
type Call string

// The calls that a Failure can name.
const (
	CallAppend        Call = "append"
	CallFlush         Call = "flush"
	CallCreateStream  Call = "create_stream"
	CallGetStream     Call = "get_stream"
	CallFinalize      Call = "finalize"
	CallInsertDataset Call = "datasets.insert"
	CallGetDataset    Call = "datasets.get"
	CallListDatasets  Call = "datasets.list"
	CallDeleteDataset Call = "datasets.delete"
	CallInsertTable   Call = "tables.insert"
	CallGetTable      Call = "tables.get"
	CallPatchTable    Call = "tables.patch"
	CallListTables    Call = "tables.list"
	CallDeleteTable   Call = "tables.delete"
	CallListRows      Call = "tabledata.list"

	CallTestPermissions Call = "tables.testIamPermissions"
	CallQuery           Call = "jobs.query"
	CallGetQueryResults Call = "jobs.getQueryResults"
	CallInsertJob       Call = "jobs.insert"
	CallGetJob          Call = "jobs.get"
	CallCancelJob       Call = "jobs.cancel"
	// CallLoad is the work of a load job. A failure's code and reason become the job's errorResult.
	CallLoad Call = "load"

	CallGetBucket    Call = "buckets.get"
	CallInsertObject Call = "objects.insert"
	CallGetObject    Call = "objects.get"
	CallListObjects  Call = "objects.list"
	CallDeleteObject Call = "objects.delete"
)

// Permission is an IAM permission, less its "bigquery." prefix. Cloud Storage's keep their own.
type Permission string

// The permissions that a Denial can name.
const (
	TablesUpdateData  Permission = "tables.updateData"
	TablesGet         Permission = "tables.get"
	TablesGetData     Permission = "tables.getData"
	TablesCreate      Permission = "tables.create"
	TablesUpdate      Permission = "tables.update"
	TablesList        Permission = "tables.list"
	TablesDelete      Permission = "tables.delete"
	TablesSetCategory Permission = "tables.setCategory"
	DatasetsCreate    Permission = "datasets.create"
	DatasetsGet       Permission = "datasets.get"
	DatasetsDelete    Permission = "datasets.delete"
	JobsCreate        Permission = "jobs.create"
	JobsGet           Permission = "jobs.get"
	JobsUpdate        Permission = "jobs.update"

	BucketsGet    Permission = "storage.buckets.get"
	ObjectsCreate Permission = "storage.objects.create"
	ObjectsGet    Permission = "storage.objects.get"
	ObjectsList   Permission = "storage.objects.list"
	ObjectsDelete Permission = "storage.objects.delete"
)

// needs lists every call, with the permissions that it takes.
var needs = map[Call][]Permission{
	CallAppend:        {TablesUpdateData},
	CallFlush:         {TablesUpdateData},
	CallCreateStream:  {TablesUpdateData},
	CallGetStream:     {TablesGet},
	CallFinalize:      {TablesUpdateData},
	CallInsertDataset: {DatasetsCreate},
	CallGetDataset:    {DatasetsGet},
	CallListDatasets:  nil,
	CallDeleteDataset: {DatasetsDelete},
	CallInsertTable:   {TablesCreate},
	CallGetTable:      {TablesGet},
	CallPatchTable:    {TablesUpdate, TablesGet},
	CallListTables:    {TablesList},
	CallDeleteTable:   {TablesDelete},
	CallListRows:      {TablesGetData},

	CallTestPermissions: nil,
	CallQuery:           {JobsCreate}, // and TablesGetData, on each table that it names
	CallGetQueryResults: {JobsCreate},
	CallInsertJob:       {JobsCreate, TablesCreate, TablesUpdate, TablesUpdateData},
	CallGetJob:          {JobsGet},
	CallCancelJob:       {JobsUpdate},
	CallLoad:            {BucketsGet, ObjectsGet},

	CallGetBucket:    {BucketsGet},
	CallInsertObject: {ObjectsCreate},
	CallGetObject:    {ObjectsGet},
	CallListObjects:  {ObjectsList},
	CallDeleteObject: {ObjectsDelete},
}

func knownPermissions() []Permission {
	permissions := []Permission{TablesSetCategory}
	for _, needed := range needs {
		permissions = append(permissions, needed...)
	}
	slices.Sort(permissions)
	return slices.Compact(permissions)
}

func (p Permission) isKnown() bool { return slices.Contains(knownPermissions(), p) }

// IsStorage reports whether p is a permission of Cloud Storage.
func (p Permission) IsStorage() bool { return strings.HasPrefix(string(p), "storage.") }

// Denial takes a permission away.
type Denial struct {
	Permission Permission `json:"permission"`
	Table      string     `json:"table,omitempty"`
	// Times limits the denial to that many calls; zero means until it is cleared.
	Times int `json:"times,omitempty"`
}

// Duration is a time.Duration that JSON spells as text, such as "100ms".
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// Validate reports a fault that could never fire, so that a typo cannot pass for a survived fault.
func (f Faults) Validate() error {
	if c := f.Outcomes.Channel; c != "" && c != InBand && c != RPCLevel {
		return fmt.Errorf("outcomes.channel is %q; use %q or %q", c, InBand, RPCLevel)
	}
	for i, failure := range f.Failures {
		if problem := failure.problem(); problem != "" {
			return fmt.Errorf("failures[%d] %s", i, problem)
		}
	}
	for i, denial := range f.Denials {
		if denial.Times < 0 {
			return fmt.Errorf("denials[%d] has a negative times", i)
		}
		if denial.Permission.IsStorage() && denial.Table != "" {
			return fmt.Errorf("denials[%d] names a table for %s; leave it out, since that permission is for every bucket", i, denial.Permission)
		}
		if !denial.Permission.isKnown() {
			return fmt.Errorf("denials[%d] names the permission %q; use one of %v", i, denial.Permission, knownPermissions())
		}
	}
	return nil
}

func (f Failure) problem() string {
	_, knownCall := needs[f.Call]
	_, knownError := storagepb.StorageError_StorageErrorCode_value[f.StorageError]
	switch {
	case !knownCall:
		return fmt.Sprintf("names the call %q; use one such as append, flush, create_stream or tables.get", f.Call)
	case f.StorageError != "" && !knownError:
		return fmt.Sprintf("names the storage error %q; use one such as STREAM_NOT_FOUND", f.StorageError)
	case f.Skip < 0 || f.Times < 0:
		return "has a negative skip or times"
	case (f.ExpireStream || f.FinalizeStream) && !slices.Contains([]Call{CallAppend, CallFlush, CallGetStream, CallFinalize}, f.Call):
		return "sets expire_stream or finalize_stream, which suit only the calls append, flush, get_stream and finalize"
	case (f.InBand || f.EOF) && f.Call != CallAppend:
		return "sets in_band or eof, which suit only the call append"
	case f.Applied && f.Call == CallLoad:
		return "sets applied, but a load that has done its work has succeeded; lose the answer of jobs.insert or jobs.get instead"
	case f.Object != "" && !strings.HasPrefix(string(f.Call), "objects."):
		return "sets object, which suits only calls such as objects.insert"
	case f.Code == codes.OK && !f.EOF && !f.Stall && f.Delay <= 0 && !f.ExpireStream && !f.FinalizeStream:
		return "does nothing; set code, eof, stall, delay, expire_stream or finalize_stream"
	}
	return ""
}
