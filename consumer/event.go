package consumer

// EventKind says what happened.
type EventKind uint8

// The kinds. The comments say what an Event's From and To hold.
const (
	// Started: reading began at To, the group's offset.
	Started EventKind = iota
	// StartedFresh: the group had no offset, or one that expired, and reading began at To.
	// The log starts at From.
	StartedFresh
	// Stopped: the partition was given up, finished below To.
	Stopped
	// Gap: the records from From up to To were deleted unread. Reading goes on at To, unless their topic went with them.
	Gap
	// Truncated: the log no longer reaches From, and reading goes on at To.
	Truncated
	// Recreated: the topic is a new one of the same name, and is read from its start.
	Recreated
	// Replaying: a stream of the stored intent is lost, so the records from From up to To
	// are delivered again to where it led. They may be there already.
	Replaying
	// Rejoining: the consumer gives up its partitions and joins anew, for the reason in Err.
	Rejoining
	// Failed: something went wrong, as Err says, and will be tried again.
	Failed
)

// Event is something that an operator would want to know.
type Event struct {
	Kind EventKind
	// Topic is empty, and Partition is -1, where the event concerns no single one.
	Topic     string
	Partition int32
	From, To  int64
	Err       error
	// Lost has the streams that are the reason for Replaying.
	Lost []string
}
