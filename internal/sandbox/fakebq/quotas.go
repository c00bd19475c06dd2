package fakebq

import (
	"strings"
	"time"

	"google.golang.org/grpc/codes"
)

// Quotas lowers the Write API's quotas, so that a test can reach them. BigQuery's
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
