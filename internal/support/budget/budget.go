// Package budget counts the memory that a process holds, against one total.
//
// There are two kinds of holder. A cache, such as compiled schemas or old profiles, evicts when it is over
// its share. Records cannot be rebuilt that cheaply, so they wait for room, and have all that the caches leave.
package budget

import "sync/atomic"

// Holder is a kind of thing that takes memory.
type Holder int

// The holders.
const (
	// Fetches are answers from Kafka whose records are not queued yet.
	Fetches Holder = iota
	// Queues are records that wait to be converted.
	Queues
	// InFlight are records that were converted, and their rows, until they are delivered.
	InFlight
	// Tapes are the decoded values of large records.
	Tapes
	// Schemas are compiled schemas, and the plans that were made from them.
	Schemas
	// Profiles are the windows of profiles.
	Profiles
	// Results are those that wait for a destination.
	Results
	// Checks is the state that checks keep in memory.
	Checks
	// Tables are the columns of the tables that are written, and their streams.
	Tables
	// Staging are the rows that are being gathered into files for load jobs.
	Staging
	// Holders counts them.
	Holders
)

var names = [Holders]string{"fetches", "queues", "in_flight", "tapes", "schemas", "profiles", "results", "checks", "tables", "staging"}

func (h Holder) String() string { return names[h] }

// shares has the most that each cache may hold, in sixteenths of the total.
var shares = [Holders]int64{Schemas: 2, Profiles: 3, Results: 1, Checks: 1, Tables: 1, Staging: 4}

// DefaultTotal is for a process that has been told of no limit.
const DefaultTotal = 128 << 20

// Budget is safe for concurrent use.
type Budget struct {
	total int64
	held  [Holders]atomic.Int64
}

// New returns a budget of so many bytes, of which none is held.
func New(total int64) *Budget { return &Budget{total: total} }

// Total returns the bytes that all holders may have together.
func (b *Budget) Total() int64 { return b.total }

// Charge adds to what a holder has, or with a negative number gives some back. It returns the new amount.
func (b *Budget) Charge(h Holder, bytes int64) int64 { return b.held[h].Add(bytes) }

// Held returns what a holder has.
func (b *Budget) Held(h Holder) int64 { return b.held[h].Load() }

// Share returns the most that a cache may hold, in all pipelines together.
func (b *Budget) Share(cache Holder) int64 { return b.total / 16 * shares[cache] }

// Over reports that a cache must evict.
func (b *Budget) Over(cache Holder) bool { return b.Held(cache) > b.Share(cache) }

// ForRecords returns what the caches leave. One that cannot evict still takes no more than its share from the records.
func (b *Budget) ForRecords() int64 {
	left := b.total
	for cache := Schemas; cache < Holders; cache++ {
		left -= min(b.Held(cache), b.Share(cache))
	}
	return left
}
