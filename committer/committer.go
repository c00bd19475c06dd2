// Package committer decides which offset is safe for each partition, and commits it.
//
// An offset is safe once every record before it is finished: stored,
// dead-lettered or skipped on purpose. Work finishes in any order, so only the
// unbroken prefix counts. Each partition has a ledger of its own rather than a
// place in one queue: a stuck partition delays no other, and a slow commit
// delays no write, since the next one simply carries the highest safe offset.
//
// For exactly-once, rows wait unseen in streams. The committer then sequences
// commit, publish, commit, through a Publisher that it knows nothing else about.
package committer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/support/backoff"
)

// recommitAfter keeps a quiet partition's offset from expiring.
const recommitAfter = time.Hour

var errHalted = errors.New("this member commits nothing more")

// Partition names one assignment of a partition.
type Partition struct {
	Topic   string
	Number  int32
	TopicID [16]byte
	// Cluster is the id of the topic's cluster.
	Cluster string
	// Count is how many partitions the topic had when this one was assigned.
	Count int32
	// Member is the group member to which it was assigned.
	Member string
}

// Metadata returns that of a plain commit of the partition.
func (p Partition) Metadata(memo Memo) Metadata {
	return Metadata{TopicID: p.TopicID, Cluster: p.Cluster, Partitions: p.Count, Memo: memo}
}

// Commit is one partition's entry in a commit request.
type Commit struct {
	Partition
	Position
	Metadata string
}

// Store keeps offsets. It sends the commits once, under their own Member, and returns
// an error or nil for each, in order. ErrUnanswered and ErrFenced mark those outcomes.
type Store interface {
	Commit(ctx context.Context, commits []Commit) []error
}

// Config configures a Committer. Its functions may be nil, and must not block.
type Config struct {
	Store Store
	// Publisher is needed to finish batches with marks, and to take over from an owner that did so.
	Publisher Publisher
	// ExactlyOnce stops the committer at any unanswered commit, not only at one with an intent.
	ExactlyOnce bool
	// Interval is the pause between commits. The default is a second.
	Interval time.Duration

	// OnResult is called after each of Run's commits, and OnPublish after each attempt to publish.
	OnResult  func(error)
	OnPublish func(Partition, error)
	// OnStop is called when the member must give up its partitions and rejoin its group. After ErrUnanswered
	// or ErrFenced nothing more is committed. After ErrStreamLost that holds only for the stream's partition.
	OnStop func(error)
}

// Committer commits the safe offsets of the partitions that it owns.
type Committer struct {
	config Config
	hurry  chan struct{}
	// commitLock is held for the whole of a commit. Giving up a partition waits for it, so that no commit
	// for that partition can be stamped with a later generation.
	commitLock chan struct{}
	// halted is the reason that nothing more may be committed. It is guarded by commitLock.
	halted error

	// Calls to the Publisher run under the context life. calls waits for them, and slots limits how many run at once.
	life  context.Context
	end   context.CancelFunc
	calls sync.WaitGroup
	slots chan struct{}

	mu      sync.Mutex
	ledgers map[*Ledger]struct{}
}

// New returns a Committer that owns nothing yet.
func New(config Config) *Committer {
	config.Interval = cmp.Or(max(config.Interval, 0), time.Second)
	if config.OnResult == nil {
		config.OnResult = func(error) {}
	}
	if config.OnPublish == nil {
		config.OnPublish = func(Partition, error) {}
	}
	if config.OnStop == nil {
		config.OnStop = func(error) {}
	}
	c := &Committer{config: config, hurry: make(chan struct{}, 1), commitLock: make(chan struct{}, 1), slots: make(chan struct{}, publishers), ledgers: map[*Ledger]struct{}{}}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// Own starts a partition's ledger at start. If Kafka does not hold that offset yet,
// the next round commits it, so that a restart cannot pick a later start.
func (c *Committer) Own(partition Partition, start Position, stored bool) *Ledger {
	return c.add(&Ledger{partition: partition, owner: newOwner(start, stored, nil)})
}

// TakeOver starts the ledger of a partition whose stored commit has an intent.
// Nothing may be tracked until the ledger's Resume says from where.
func (c *Committer) TakeOver(partition Partition, stored Position, intent Intent) *Ledger {
	return c.add(&Ledger{partition: partition, owner: newOwner(stored, true, &intent)})
}

func (c *Committer) add(l *Ledger) *Ledger {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ledgers[l] = struct{}{}
	return l
}

func (c *Committer) owns(l *Ledger) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, owned := c.ledgers[l]
	return owned
}

// Run commits at every interval until ctx ends. It then cancels any publishing in progress, and waits for it to stop.
func (c *Committer) Run(ctx context.Context) {
	defer c.calls.Wait()
	defer c.end()
	ticker := time.NewTicker(c.config.Interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-c.hurry:
		}
		err := c.Flush(ctx)
		if ctx.Err() == nil {
			c.config.OnResult(err)
		}
	}
}

// Flush sends one commit of the safe offsets that Kafka lacks, and starts to publish the rows that this commit allows.
func (c *Committer) Flush(ctx context.Context) error {
	select {
	case c.commitLock <- struct{}{}:
		defer func() { <-c.commitLock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.halted != nil {
		return c.halted
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	c.mu.Lock()
	ledgers := slices.Collect(maps.Keys(c.ledgers))
	c.mu.Unlock()

	err := c.commit(ctx, ledgers)
	if c.halted != nil {
		c.config.OnStop(c.halted)
		return c.halted
	}
	for _, l := range ledgers {
		c.publish(l)
		c.retire(l, false)
	}
	return err
}

// Hurry has Run commit now, without waiting for the interval to end.
func (c *Committer) Hurry() {
	select {
	case c.hurry <- struct{}{}:
	default:
	}
}

func (c *Committer) commit(ctx context.Context, ledgers []*Ledger) error {
	var commits []Commit
	var proposals []proposal
	var owners []*Ledger
	now := time.Now()
	for _, l := range ledgers {
		if p, due := l.due(now); due {
			metadata := l.partition.Metadata(p.at.Memo)
			metadata.Intent = p.intent
			commits = append(commits, Commit{l.partition, p.at, metadata.String()})
			proposals = append(proposals, p)
			owners = append(owners, l)
		}
	}
	if len(commits) == 0 {
		return nil
	}
	var failures []error
	for i, err := range c.config.Store.Commit(ctx, commits) {
		if err == nil {
			owners[i].confirm(proposals[i], now)
			continue
		}
		owners[i].commitFailed()
		if proposals[i].halts(err, c.config.ExactlyOnce) {
			c.halted = fmt.Errorf("%w: %w", errHalted, err)
		}
		if !slices.ContainsFunc(failures, func(seen error) bool { return errors.Is(seen, err) }) {
			failures = append(failures, fmt.Errorf("commit %s/%d: %w", commits[i].Topic, commits[i].Number, err))
		}
	}
	return errors.Join(failures...)
}

// Settle commits and publishes until Kafka holds a plain commit of all that the ledgers have finished,
// or this owner can do no more. Call it before giving up their partitions.
func (c *Committer) Settle(ctx context.Context, ledgers ...*Ledger) error {
	const rounds = 8
	var err error
	for round := range rounds {
		err = c.Flush(ctx)
		for _, l := range ledgers {
			l.awaitPublishing(ctx)
		}
		if !slices.ContainsFunc(ledgers, (*Ledger).canSettle) {
			return nil
		}
		// Finishing the cycle in progress and then one more takes three rounds.
		if errors.Is(err, errHalted) || ((err != nil || round >= 2) && backoff.Sleep(ctx, backoff.Delay(round)) != nil) {
			break
		}
	}
	if err == nil {
		return errors.New("some rows are not published yet, which the next owner will do")
	}
	return err
}

// Disown forgets ledgers. Once it returns, no commit for them is in flight, and none will be sent.
func (c *Committer) Disown(ledgers ...*Ledger) {
	c.mu.Lock()
	for _, l := range ledgers {
		delete(c.ledgers, l)
	}
	c.mu.Unlock()
	c.commitLock <- struct{}{}
	defer func() { <-c.commitLock }()
	for _, l := range ledgers {
		c.retire(l, c.halted == nil)
	}
}
