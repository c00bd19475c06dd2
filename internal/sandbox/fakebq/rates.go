package fakebq

import (
	"time"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

const (
	tableUpdateWindow          = 10 * time.Second
	maxTableUpdates            = 5
	maxPartitionedTableUpdates = 50
	maxTableInsertsPerSecond   = 10
	maxOtherCallsPerSecond     = 100
)

// rates holds, for each limited thing, the times of its recent uses.
type rates map[string][]time.Time

// allow counts one use, unless the last window already holds limit of them.
func (r rates) allow(key string, limit int, window time.Duration) bool {
	now := time.Now()
	recent := r[key]
	for len(recent) > 0 && now.Sub(recent[0]) >= window {
		recent = recent[1:]
	}
	allowed := len(recent) < limit
	if allowed {
		recent = append(recent, now)
	}
	r[key] = recent
	return allowed
}

func (s *Server) limitTableUpdates(t *schema.Table) error {
	limit := maxTableUpdates
	if t.Partitioned() {
		limit = maxPartitionedTableUpdates
	}
	if s.rates.allow("update "+t.Ref.String(), limit, tableUpdateWindow) {
		return nil
	}
	return s.rateLimited("too many table update operations for this table")
}

func (s *Server) limitUser(call Call) error {
	limit := maxOtherCallsPerSecond
	if call == CallInsertTable {
		limit = maxTableInsertsPerSecond
	}
	if !s.faults.get().UserRateLimits || s.rates.allow("user "+string(call), limit, time.Second) {
		return nil
	}
	return s.rateLimited("too many api requests per user per method for this user_method")
}

func (s *Server) rateLimited(why string) error {
	s.stats.RateLimited++
	e := refuse(codes.ResourceExhausted, "Exceeded rate limits: %s.", why)
	e.reason = "rateLimitExceeded"
	return e
}
