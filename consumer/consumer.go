// Package consumer reads topics in a consumer group, and commits what its handler finishes.
//
// One loop polls Kafka and queues each partition's records; it never waits for a
// partition. Each partition has a goroutine, which reserves memory and offers its
// records to the handler. The handler takes as many as it can turn into rows, and
// gets a ticket for them, which it finishes when they are delivered.
//
// Memory is split three ways: fetches, queues, and the records and rows in flight.
// A partition that is slow is paused. One that is stuck also gives back its queue,
// to be fetched again, so that it leaves room for the others.
package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/client/subscription"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/backoff"
	"github.com/weir/weir/internal/support/budget"
)

// Cluster names a Kafka cluster and the way in.
type Cluster = cluster.Config

// Handler turns records into rows and sends them on. It calls batch.Take at most
// once, and is offered the rest of the records again: at once, or after a backoff
// if it returned an error. Calls for one partition never overlap; ctx ends on revoke.
type Handler func(ctx context.Context, batch *Batch) error

// StartMode says where to begin on a partition for which the group has no offset.
type StartMode uint8

// The modes.
const (
	Earliest StartMode = iota
	// Latest is the end as it was when Run began. Partitions made after that are read whole.
	Latest
	// AtTime is the first record from Config.StartTime on.
	AtTime
	// CommittedOnly holds the partition.
	CommittedOnly
)

// Config configures a Consumer.
type Config struct {
	Cluster Cluster
	Group   string
	// Set Topics or Pattern. Pattern and Exclude must match whole names.
	Topics  []string
	Pattern string
	Exclude []string

	// Pipeline is the name that remedies give to `weir offsets set`. The default is the group's.
	Pipeline string
	// ResumeRemedy says how to set the group's offsets where it has none that can be used. The default sets them from the tables.
	ResumeRemedy string

	Start     StartMode
	StartTime time.Time
	// Trace, if set, is asked about a topic for which the group lacks offsets, to tell a first run from offsets that were lost.
	Trace func(ctx context.Context, topic string, topicID [16]byte) (Trace, error)
	// CompleteMemo, if set, may add to the memo with which a partition begins. It must not block.
	CompleteMemo func(committer.Memo) committer.Memo
	// HoldOnGap holds a partition whose unread records were deleted, instead of going on.
	HoldOnGap bool
	// UntilCaughtUp ends Run once the group has committed the end offsets seen at its start.
	UntilCaughtUp bool
	// EndTime, if set, moves those ends back to the first record from that time on.
	EndTime time.Time

	// Publisher publishes the streams that tickets are finished with. Without ExactlyOnce
	// it is still needed, to keep the intents of an earlier owner that had it.
	Publisher   committer.Publisher
	ExactlyOnce bool
	// ServerSideGroup uses the group protocol of KIP-848, where the brokers have it. It
	// cannot go with ExactlyOnce, since a member can give up a partition there and keep its epoch.
	ServerSideGroup bool
	// InstanceID, if set, makes this a static member, whose partitions wait for it until its session times out.
	// No two running members may have the same.
	InstanceID string

	// Memory bounds all buffered records and rows, in bytes. The default is 128 MiB.
	Memory int64
	// Shared, if set, takes the place of Memory, and may serve other consumers too.
	Shared *Memory
	// SessionTimeout is how long the group waits for a silent member. The default is 45 s.
	SessionTimeout time.Duration
	// DrainTimeout is how long a shutdown waits for open tickets. The default is 20 s.
	DrainTimeout time.Duration

	Handle Handler
	// ReuseRecords promises that nothing reads a record's bytes once its ticket has ended, so that others can be put there.
	ReuseRecords bool
	// OnEvent, if set, hears what happens. It is called concurrently, and must not block.
	OnEvent func(Event)
}

// Consumer is one member of a group.
type Consumer struct {
	config       Config
	subscription subscription.Subscription
	memory       *memory

	// census is nil until Kafka has first answered.
	census  atomic.Pointer[census]
	session atomic.Pointer[session]
	// knownAtStart is from the group's commits as Run first found them.
	knownAtStart atomic.Pointer[knownPartitions]
	// beat is when the poll loop last came round, in Unix nanoseconds.
	beat atomic.Int64
	// resigns says that a static member leaves its group when it stops.
	resigns atomic.Bool

	mu         sync.Mutex
	troubles   map[concern]Trouble
	remainders map[partitionKey]remainder
}

// New checks the config. Nothing is dialled until Run.
func New(config Config) (*Consumer, error) {
	if config.Group == "" || config.Handle == nil || (len(config.Topics) == 0) == (config.Pattern == "") {
		return nil, errors.New("a consumer needs a group, a handler, and either topics or a pattern")
	}
	if config.ExactlyOnce && config.ServerSideGroup {
		return nil, errors.New("exactly-once needs a classic group")
	}
	config.Pipeline = cmp.Or(config.Pipeline, config.Group)
	config.ResumeRemedy = cmp.Or(config.ResumeRemedy, fault.SetOffsets(config.Pipeline, "--from-table"))
	if config.Memory <= 0 {
		config.Memory = budget.DefaultTotal
	}
	if config.Shared == nil {
		config.Shared = NewMemory(budget.New(config.Memory))
	}
	if config.SessionTimeout <= 0 {
		config.SessionTimeout = 45 * time.Second
	}
	if config.DrainTimeout <= 0 {
		config.DrainTimeout = 20 * time.Second
	}
	if config.OnEvent == nil {
		config.OnEvent = func(Event) {}
	}
	c := &Consumer{config: config, memory: config.Shared.join(), troubles: map[concern]Trouble{}, remainders: map[partitionKey]remainder{}}
	c.resigns.Store(config.UntilCaughtUp)
	var err error
	if c.subscription, err = subscription.New(config.Topics, config.Pattern, config.Exclude); err != nil {
		return nil, err
	}
	unstarted := &session{Consumer: c, throttle: newThrottle(c.memory)}
	if err := cluster.CheckOptions(config.Cluster, unstarted.options()...); err != nil {
		return nil, fmt.Errorf("the Kafka client refuses these settings: %w", err)
	}
	return c, nil
}

// ErrCannotStart is in Run's error when no Kafka client could be made, so that nothing is being consumed.
var ErrCannotStart = errors.New("the consumer cannot start")

var (
	errCaughtUp = errors.New("caught up")
	// errRejoin ends a session, so that the next reads again from the committed offsets.
	errRejoin = errors.New("rejoining the group")
)

// Run consumes until ctx ends. It then stops taking records, waits for open tickets,
// commits and leaves the group. It waits out every outage, so an error means
// ErrCannotStart, or a last commit that failed, whose records will be read again.
func (c *Consumer) Run(ctx context.Context) error {
	var why error
	for rejoins := 1; ; rejoins++ {
		c.awaitInstance(ctx, errors.Is(why, kerr.FencedInstanceID))
		if ctx.Err() != nil && c.config.InstanceID != "" {
			return nil
		}
		began := time.Now()
		s, err := newSession(c)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrCannotStart, err)
		}
		c.session.Store(s)
		why = s.run(ctx)
		if !errors.Is(why, errRejoin) {
			return s.close(c.config.DrainTimeout)
		}
		drain := c.revokeTimeout()
		if errors.Is(why, committer.ErrFenced) || errors.Is(why, committer.ErrUnanswered) {
			drain = 0 // as if every partition were lost
		}
		c.config.OnEvent(Event{Kind: Rejoining, Partition: -1, Err: why})
		if err := s.close(drain); err != nil && drain > 0 {
			c.config.OnEvent(Event{Kind: Failed, Partition: -1, Err: err})
		}
		if time.Since(began) > time.Minute {
			rejoins = 1
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(backoff.Delay(rejoins)):
		}
	}
}

// revokeTimeout is shorter than a shutdown's, because the whole group waits for it.
func (c *Consumer) revokeTimeout() time.Duration { return min(c.config.DrainTimeout, 10*time.Second) }
