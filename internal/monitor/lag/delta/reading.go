package delta

import "time"

// Reading is how far one Spark stream is behind. A figure that is unknown is nil.
type Reading struct {
	Checkpoint string `json:"checkpoint"`
	// Batch is the last that was committed, nil before the first.
	Batch *int64 `json:"batch"`
	// BatchPending says that a later batch is planned: it is running, or has failed.
	BatchPending bool `json:"batch_pending"`
	// ConsumerIdleSeconds is the time since Batch was planned.
	ConsumerIdleSeconds *float64 `json:"consumer_idle_seconds"`
	// Sources are in the query's order. There are none before the first batch is planned.
	Sources []Source `json:"sources"`
}

// Kind is what a source reads.
type Kind string

// The kinds of source.
const (
	Delta Kind = "delta"
	Kafka Kind = "kafka"
	// Other is any other source, and one that has no offset to tell it by.
	Other Kind = "other"
)

// State is where a source stands.
type State string

// The states of a source.
const (
	CaughtUp State = "caught-up"
	Behind   State = "behind"
	// InitialSnapshot is the first pass over the whole table, whose backlog no commit shows.
	InitialSnapshot State = "initial-snapshot"
	NotStarted      State = "not-started"
	// Unknown is also the state of a Kafka source, until its offsets are measured against the brokers.
	Unknown State = "unknown"
)

// The states of a source that has an Err.
const (
	Ahead      State = "ahead-of-table"
	OtherTable State = "other-table"
	LogGone    State = "log-gone"
	Unreadable State = "unreadable"
)

// Source is one of a stream's inputs.
type Source struct {
	Kind  Kind  `json:"kind"`
	State State `json:"state"`

	VersionsBehind *int64 `json:"versions_behind"`
	// LagSeconds is the age of the oldest unread commit that adds data, and 0 when there is none.
	LagSeconds *float64 `json:"lag_seconds"`
	// HeadroomSeconds is the least time left before the log or the files that the stream needs may be deleted.
	HeadroomSeconds *float64 `json:"headroom_seconds"`
	// ProducerIdleSeconds is the time since the table's last commit.
	ProducerIdleSeconds *float64 `json:"producer_idle_seconds"`

	// Table is the location that was matched to the source.
	Table string `json:"table,omitempty"`
	// TableID is the id in the checkpoint.
	TableID     string `json:"table_id,omitempty"`
	HeadVersion *int64 `json:"head_version,omitempty"`
	// NextVersion is the first that is not wholly read.
	NextVersion *int64 `json:"next_version,omitempty"`
	// OldestUnread is the time that LagSeconds counts from, and TimeFrom is where the log gave it.
	OldestUnread time.Time `json:"oldest_unread,omitzero"`
	TimeFrom     string    `json:"time_from,omitempty"`
	// LimitedBy is the table property that sets HeadroomSeconds.
	LimitedBy string `json:"headroom_limit,omitempty"`

	// Offsets are a Kafka source's next offsets to read, by topic and partition.
	// Before the first commit they are nil, and Planned says where the first batch will end.
	Offsets map[string]map[int32]int64 `json:"offsets,omitempty"`
	Planned map[string]map[int32]int64 `json:"planned_offsets,omitempty"`

	// Notes say why a figure is unknown, or what it leaves out.
	Notes []string `json:"notes,omitempty"`
	Err   error    `json:"-"`
}

func (s *Source) note(text string) { s.Notes = append(s.Notes, text) }

func (s *Source) fail(state State, err error) {
	s.State = state
	s.Err = err
	s.VersionsBehind = nil
	s.LagSeconds = nil
	s.HeadroomSeconds = nil
}

// secondsSince counts a time in the future, which another machine's clock can give, as now.
func secondsSince(then, now time.Time) *float64 {
	return new(max(0, now.Sub(then).Round(time.Millisecond).Seconds()))
}
