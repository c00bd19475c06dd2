package fakebq

// Stats counts what a Server has seen since it started.
type Stats struct {
	// AppendRequests counts requests as they arrive, answered or not.
	AppendRequests int64 `json:"append_requests"`
	// RejectedRequests counts the appends that were refused or met an injected failure.
	RejectedRequests int64 `json:"rejected_requests"`
	// Rows counts the rows stored, flushed or not, and the upserts and deletes taken.
	Rows                int64 `json:"rows"`
	LargestRequestBytes int64 `json:"largest_request_bytes"`
	// StaleChanges counts the upserts and deletes that lost to a higher sequence number.
	StaleChanges int64 `json:"stale_changes"`
	// A connection is one AppendRows call.
	ConnectionsOpened int64 `json:"connections_opened"`
	ConnectionsOpen   int64 `json:"connections_open"`
	StreamsCreated    int64 `json:"streams_created"`
	StreamsFinalized  int64 `json:"streams_finalized"`
	Flushes           int64 `json:"flushes"`
	TablesCreated     int64 `json:"tables_created"`
	TableGets         int64 `json:"table_gets"`
	TablePatches      int64 `json:"table_patches"`
	// Queries counts the queries that ran, and QueryRows the rows of their results.
	Queries   int64 `json:"queries"`
	QueryRows int64 `json:"query_rows"`
	// LoadJobs counts the jobs that were made, and DuplicateJobs the inserts refused for a used id. LoadedRows are among Rows.
	LoadJobs       int64 `json:"load_jobs"`
	FailedLoadJobs int64 `json:"failed_load_jobs"`
	DuplicateJobs  int64 `json:"duplicate_jobs"`
	JobGets        int64 `json:"job_gets"`
	LoadedRows     int64 `json:"loaded_rows"`
	// ObjectsWritten counts the uploads that were stored, and ObjectBytes their bytes.
	ObjectsWritten int64 `json:"objects_written"`
	ObjectBytes    int64 `json:"object_bytes"`
	ObjectsDeleted int64 `json:"objects_deleted"`
	// RateLimited counts the REST calls refused with rateLimitExceeded.
	RateLimited int64 `json:"rate_limited"`
	// InjectedFailures counts the calls that met a Failure, a Denial, an outage, a quota or a stall.
	InjectedFailures int64 `json:"injected_failures"`
}

// Stats returns the counters. They are also served at /sandbox/stats.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.InjectedFailures = s.faults.injected.Load()
	return stats
}

func (s *Server) count(update func(*Stats)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	update(&s.stats)
}
