package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/client/cluster"
)

const (
	// fetchWait bounds how long a resumed partition waits for the fetch in flight.
	fetchWait = 250 * time.Millisecond
	// requestTimeout bounds each request that weir makes itself.
	requestTimeout = 10 * time.Second
	// leaveTimeout bounds the last commit, and then leaving the group.
	leaveTimeout = 4 * time.Second
)

// session is the life of one Kafka client in the group.
type session struct {
	*Consumer
	client    *kgo.Client
	committer *committer.Committer
	throttle  *throttle

	// ctx ends when the session stops taking records. The client and commits outlive it.
	ctx         context.Context
	end         context.CancelCauseFunc
	stopClient  context.CancelFunc
	stopCommits context.CancelFunc
	background  sync.WaitGroup
	// started keeps the client's callbacks waiting until the session is whole.
	started chan struct{}
	joined  atomic.Bool

	// surveys carries what the monitor learns to the poll loop; resurvey asks for it sooner.
	surveys  chan *survey
	resurvey chan struct{}
	// endQuiet, once set, wakes the poll loop if it dozes.
	endQuiet atomic.Pointer[context.CancelFunc]

	// changing is held while partitions are added or given up.
	changing sync.Mutex
	// fetched holds the commits that came with the assignment in progress.
	fetched map[partitionKey]committer.Metadata

	partitionsMu sync.RWMutex
	partitions   map[partitionKey]*partition
}

func newSession(c *Consumer) (*session, error) {
	s := &session{
		Consumer: c, throttle: newThrottle(c.memory), started: make(chan struct{}),
		surveys: make(chan *survey, 1), resurvey: make(chan struct{}, 1), partitions: map[partitionKey]*partition{},
	}
	c.beat.Store(time.Now().UnixNano())
	clientCtx, stopClient := context.WithCancel(context.Background())
	gated := c.config.Cluster
	gated.Wrap = s.throttle.gate
	client, err := cluster.NewClient(gated, append(s.options(), kgo.WithContext(clientCtx))...)
	if err != nil {
		stopClient()
		return nil, err
	}
	s.client = client
	s.stopClient = stopClient
	s.ctx, s.end = context.WithCancelCause(context.Background())
	config := committer.Config{
		Store: &offsetStore{client: client, group: c.config.Group, instance: c.config.InstanceID}, Publisher: c.config.Publisher, ExactlyOnce: c.config.ExactlyOnce,
		OnResult:  s.onCommit,
		OnPublish: func(p committer.Partition, err error) { s.report(concern{"publish", p.Topic, p.Number}, err) },
		OnStop:    func(why error) { s.end(fmt.Errorf("%w: %w", errRejoin, why)) },
	}
	if c.config.UntilCaughtUp {
		config.Interval = 100 * time.Millisecond
	}
	s.committer = committer.New(config)
	close(s.started)
	return s, nil
}

func (s *session) options() []kgo.Opt {
	opts := []kgo.Opt{
		kgo.ConsumerGroup(s.config.Group),
		kgo.SessionTimeout(s.config.SessionTimeout),
		kgo.HeartbeatInterval(min(time.Second, s.config.SessionTimeout/3)),
		kgo.DisableAutoCommit(),
		// No partition changes hands between a poll and the queueing of its records.
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(s.onAssigned),
		kgo.OnOffsetsFetched(s.onOffsetsFetched),
		kgo.AdjustFetchOffsetsFn(s.adopt),
		kgo.OnPartitionsRevoked(s.onRevoked),
		kgo.OnPartitionsLost(s.onLost),

		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// A trailing transaction marker must be committed past, or lag never reaches zero.
		kgo.KeepControlRecords(),
		// The client would pass over deleted records in silence.
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchMaxWait(fetchWait),
		kgo.FetchMaxBytes(s.throttle.fetchBytes),
		kgo.FetchMaxPartitionBytes(s.throttle.partitionBytes()),
		kgo.BrokerMaxReadBytes(1 << 30),
		kgo.WithDecompressor(s.throttle),
		kgo.WithPools(fetchPools{}),
		kgo.MetadataMinAge(time.Second),
		kgo.MetadataMaxAge(10 * time.Second),
	}
	if s.config.InstanceID != "" {
		opts = append(opts, kgo.InstanceID(s.config.InstanceID))
	}
	if s.config.ServerSideGroup {
		opts = append(opts, kgo.ServerSideBalancer(), cluster.AnnouncingClientID(s.config.Cluster))
	} else {
		opts = append(opts, cluster.Balancer(s.config.Cluster, s.balancers()...))
	}
	if s.subscription.Pattern == nil {
		return append(opts, kgo.ConsumeTopics(s.config.Topics...))
	}
	opts = append(opts, kgo.ConsumeRegex(), kgo.ConsumeTopics(s.subscription.Pattern.String()))
	var exclude []string
	for _, pattern := range s.subscription.Exclude {
		exclude = append(exclude, pattern.String())
	}
	if len(exclude) > 0 {
		opts = append(opts, kgo.ConsumeExcludeTopics(exclude...))
	}
	return opts
}

// run consumes until ctx ends or the session ends itself, and returns why.
func (s *session) run(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { s.end(context.Canceled) })()
	commits, stopCommits := context.WithCancel(context.Background())
	s.stopCommits = stopCommits
	s.background.Go(func() { s.committer.Run(commits) })
	s.background.Go(s.monitor)
	if s.config.UntilCaughtUp {
		s.background.Go(s.awaitCaughtUp)
	}
	s.poll()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return context.Cause(s.ctx)
}

// close gives up every partition and leaves the group.
func (s *session) close(drain time.Duration) error {
	s.changing.Lock()
	err := s.giveUp(s.assigned(), drain, true)
	s.changing.Unlock()
	s.stopCommits()

	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	_ = s.client.LeaveGroupContext(ctx) // failing that, the session timeout frees the partitions
	if s.config.InstanceID != "" && s.resigns.Load() && !errors.Is(context.Cause(s.ctx), kerr.FencedInstanceID) {
		_ = s.removeInstance(ctx, s.client) // likewise
	}
	s.stopClient()
	s.client.Close()
	s.background.Wait()
	s.throttle.release()

	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.troubles)
	return err
}

func (s *session) onCommit(err error) {
	// These mean that a rebalance is under way. The next round, or the revoke, commits.
	if errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.StaleMemberEpoch) {
		return
	}
	s.report(wholly("commit"), cluster.Classify(err))
}

func (s *session) assigned() []*partition {
	s.partitionsMu.RLock()
	defer s.partitionsMu.RUnlock()
	return slices.Collect(maps.Values(s.partitions))
}

func (s *session) lookup(topic string, number int32) *partition {
	s.partitionsMu.RLock()
	defer s.partitionsMu.RUnlock()
	return s.partitions[partitionKey{topic, number}]
}
