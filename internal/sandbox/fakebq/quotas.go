package fakebq

import (
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

// Quotas lowers quotas, so that a test can reach them. BigQuery's
// own always apply: zero, or anything above them, changes nothing.
type Quotas struct {
	// Connections counts the open connections to a location.
	Connections int `json:"connections,omitempty"`
	// BytesPerSecond counts a project's appends to a location.
	BytesPerSecond int `json:"bytes_per_second,omitempty"`
	// StreamsPerHour counts a project's CreateWriteStream calls in a location.
	StreamsPerHour int `json:"streams_per_hour,omitempty"`
	// UnfinalizedStreams counts a table's.
	UnfinalizedStreams int `json:"unfinalized_streams,omitempty"`
	// LoadsPerTable and LoadsPerProject count a day's load jobs, failed ones too.
	LoadsPerTable   int `json:"loads_per_table,omitempty"`
	LoadsPerProject int `json:"loads_per_project,omitempty"`
	// PartitionChanges counts the partitions that a day's loads touch in a table, and PartitionsPerLoad those of one job.
	PartitionChanges  int `json:"partition_changes,omitempty"`
	PartitionsPerLoad int `json:"partitions_per_load,omitempty"`
}

func lowered[N int | float64](quota N, asked int) N {
	if asked > 0 {
		return min(quota, N(asked))
	}
	return quota
}

func (t *table) location() string { return strings.ToLower(t.Resource.Location) }

func (t *table) multiRegion() bool { return t.location() == "us" || t.location() == "eu" }

// quotaScope is the project and location that t's use is charged to.
func (t *table) quotaScope() string { return t.Resource.Ref.Project + " " + t.location() }

// limitStreams counts one new stream. Like the other limits, it needs s.mu held.
func (s *Server) limitStreams(t *table) error {
	asked := s.faults.get().Quotas
	if limit := lowered(20_000, asked.UnfinalizedStreams); len(s.streams) >= limit {
		open := 0
		for _, st := range s.streams {
			if st.TableID == t.ID && !st.Finalized {
				open++
			}
		}
		if open >= limit {
			return refuse(codes.FailedPrecondition, "The table has %d streams that are not finalized.", open)
		}
	}
	if limit := lowered(10_000, asked.StreamsPerHour); !s.rates.allow("streams "+t.quotaScope(), limit, time.Hour) {
		return refuse(codes.ResourceExhausted, "Exceeds 'CreateWriteStream requests' quota of %d an hour.", limit)
	}
	return nil
}

// limitConnections counts c against its table's location, once.
func (s *Server) limitConnections(c *connection, t *table) error {
	if c.location != "" {
		return nil
	}
	limit := 5000
	if t.multiRegion() {
		limit = 20_000
	}
	limit = lowered(limit, s.faults.get().Quotas.Connections)
	if s.connections[t.location()] >= limit {
		return refuse(codes.ResourceExhausted, "Exceeds 'Concurrent connections' quota of %d.", limit)
	}
	c.location = t.location()
	s.connections[c.location]++
	return nil
}

// backlog is the bytes taken in that a throughput quota has yet to pay for.
type backlog struct {
	bytes float64
	at    time.Time
}

// limitThroughput counts a request, unless a second's worth of bytes is still unpaid for.
func (s *Server) limitThroughput(t *table, size int) error {
	limit := 300e6
	if t.multiRegion() {
		limit = 3e9
	}
	limit = lowered(limit, s.faults.get().Quotas.BytesPerSecond)
	scope := t.quotaScope()
	now := time.Now()
	unpaid := max(0, s.backlogs[scope].bytes-limit*now.Sub(s.backlogs[scope].at).Seconds())
	if unpaid >= limit {
		return refuse(codes.ResourceExhausted, "Exceeds 'AppendRows throughput' quota of %.0f bytes a second.", limit)
	}
	s.backlogs[scope] = backlog{unpaid + float64(size), now}
	return nil
}

const day = 24 * time.Hour

// limitLoads counts one load job, whether it will succeed or not. Quota follows the table's name.
func (s *Server) limitLoads(project string, ref schema.TableRef) error {
	faults := s.faults.get()
	resource := &schema.Table{Ref: ref}
	if t := s.tables[ref]; t != nil {
		resource = t.Resource
	}
	if !faults.NoLoadRateLimit {
		if err := s.limitTableUpdates(resource); err != nil {
			return err
		}
	}
	if !s.rates.allow("loads "+project, lowered(100_000, faults.Quotas.LoadsPerProject), day) {
		return refuse(codes.ResourceExhausted, "Quota exceeded: Your project exceeded quota for imports per project.")
	}
	exempt := resource.Partitioned() && faults.Outcomes.PartitionQuotaOnly
	if !exempt && !s.rates.allow("loads "+ref.String(), lowered(1500, faults.Quotas.LoadsPerTable), day) {
		return refuse(codes.ResourceExhausted, "Quota exceeded: Your table exceeded quota for imports or query appends per table.")
	}
	return nil
}

// limitPartitionChanges counts one change for each partition that a load touches.
func (s *Server) limitPartitionChanges(t *schema.Table, touched int) error {
	if !t.Partitioned() {
		return nil
	}
	asked := s.faults.get().Quotas
	if limit := lowered(4000, asked.PartitionsPerLoad); touched > limit {
		return invalid("Too many partitions produced by query, allowed %d, query produces at least %d partitions", limit, touched)
	}
	limit := 30_000
	if t.TimePartitioning != nil && t.TimePartitioning.Field == "" {
		limit = 11_000
	}
	for range touched {
		if !s.rates.allow("partitions "+t.Ref.String(), lowered(limit, asked.PartitionChanges), day) {
			return refuse(codes.ResourceExhausted, "Quota exceeded: Your table exceeded quota for Number of partition modifications to a partitioned table.")
		}
	}
	return nil
}
