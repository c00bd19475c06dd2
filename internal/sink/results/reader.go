package results

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/support/backoff"
)

const (
	// lookEvery is how soon a reader notices an outage, new partitions, or a topic made anew.
	lookEvery   = 5 * time.Second
	lookTimeout = 15 * time.Second
)

// errReshaped says that the topic was recreated, has new partitions, or is to be read again.
// The reader starts again with a new client, and reports no error.
var errReshaped = errors.New("the topic has changed")

// reader reads a results topic from the start of its retention. It joins no group, since every pod needs all of it.
type reader struct {
	topic    *topic
	health   health
	caughtUp atomic.Bool
	// again asks for the topic to be read from its start.
	again     atomic.Bool
	lookEvery time.Duration

	// Only run's goroutine uses these.
	topicID kadm.TopicID
	next    map[int32]int64
	parts   assembler

	mu      sync.Mutex
	read    int64
	skipped map[string]int64
	// unechoed has, by key, when this process emitted the results that it has not yet read back.
	unechoed map[string]int64
}

func newReader(t *topic, log *zap.Logger) *reader {
	r := &reader{topic: t, lookEvery: lookEvery, next: map[int32]int64{}, unechoed: map[string]int64{}, skipped: map[string]int64{foreign: 0, broken: 0, newer: 0, elsewhere: 0}}
	r.health.log = log
	return r
}

func (r *reader) status() *ReadStatus {
	health := r.health.status()
	r.mu.Lock()
	defer r.mu.Unlock()
	return &ReadStatus{CaughtUp: r.isCaughtUp(), Read: r.read, Skipped: maps.Clone(r.skipped), Errors: health.Errors, Trouble: health.Trouble}
}

func (r *reader) isCaughtUp() bool { return !r.again.Load() && r.caughtUp.Load() }

func (r *reader) run(ctx context.Context, h *Hub) {
	for failures := 1; ; failures++ {
		err := r.follow(ctx, h)
		if r.caughtUp.Swap(false) {
			failures = 1
		}
		if ctx.Err() == nil && !errors.Is(err, errReshaped) {
			r.health.fail(err)
		}
		if backoff.Sleep(ctx, backoff.Delay(failures)) != nil {
			return
		}
	}
}

// rewind also stops waiting for this process's own results, since those who came after them have not heard them.
func (r *reader) rewind() {
	clear(r.next)
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.unechoed)
}

// follow reads on from where the last call stopped, until something goes wrong.
func (r *reader) follow(ctx context.Context, h *Hub) error {
	if r.again.Swap(false) {
		r.rewind()
	}
	client, err := cluster.NewClient(r.topic.Cluster, kgo.RequestRetries(2), kgo.KeepControlRecords(), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.FetchMaxWait(500*time.Millisecond), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		// Results compress well, and all brokers would otherwise answer at once.
		kgo.FetchMaxBytes(256<<10), kgo.MaxConcurrentFetches(2))
	if err != nil {
		return err
	}
	defer client.Close()
	goal, err := r.look(ctx, client)
	if cluster.IsMissingTopic(err) {
		if err = r.topic.Prepare(ctx); err == nil {
			err = errReshaped
		}
	}
	if err != nil {
		return err
	}
	id := r.topicID
	from := map[int32]kgo.Offset{}
	for partition := range goal {
		from[partition] = kgo.NewOffset().At(r.next[partition])
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{r.topic.Topic: from})
	for {
		if err := r.poll(ctx, client, h, goal); err != nil {
			return err
		}
		if r.again.Load() {
			return errReshaped
		}
		ends, err := r.look(ctx, client)
		if cluster.IsMissingTopic(err) || err == nil && (id != r.topicID || len(ends) != len(from)) {
			return errReshaped
		} else if err != nil {
			return err
		}
		for partition, end := range ends {
			goal[partition] = min(goal[partition], end) // the log may have been cut
		}
	}
}

// poll reads until it is time to look at the topic again.
func (r *reader) poll(ctx context.Context, client *kgo.Client, h *Hub, goal map[int32]int64) error {
	round, cancel := context.WithTimeout(ctx, r.lookEvery)
	defer cancel()
	for round.Err() == nil {
		behind := false
		for partition, end := range goal {
			behind = behind || r.next[partition] < end
		}
		if !behind {
			r.health.mend()
			r.caughtUp.Store(true)
		}
		fetches := client.PollFetches(round)
		for message := range fetches.RecordsAll() {
			r.next[message.Partition] = message.Offset + 1
			if !message.Attrs.IsControl() {
				r.take(h, message)
			}
		}
		switch err := fetches.Err(); {
		case cluster.IsMissingTopic(err), errors.Is(err, kerr.UnknownTopicID):
			return errReshaped
		case err != nil && round.Err() == nil:
			return r.topic.Explain("read", "Read", err)
		}
	}
	return ctx.Err()
}

// look returns where each partition ends, and moves the reader's positions into what the topic holds.
func (r *reader) look(ctx context.Context, client *kgo.Client) (map[int32]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	ranges, id, err := cluster.Ranges(ctx, client, r.topic.Topic, cluster.ReadUncommitted)
	if err == nil && len(ranges) == 0 {
		err = errors.New("it has no partitions yet")
	}
	if err != nil {
		return nil, r.topic.Explain("look at", "Describe", err)
	}
	if id != r.topicID {
		r.topicID = id
		clear(r.next)
	}
	ends := map[int32]int64{}
	for partition, held := range ranges {
		if r.next[partition] < held.Start || r.next[partition] > held.End {
			r.next[partition] = held.Start
		}
		ends[partition] = held.End
	}
	return ends, nil
}
