// Package quality measures data as it passes, on the same decoding that makes its rows. It does no I/O.
//
// Each goroutine adds records to a Tally of its own, and merges that once a batch into
// this process's part of a window. Parts are published, and those of other processes
// absorbed. A window's profile is worked out from its parts when asked for. Its drift is
// judged once, when it is whole, against what the windows before it have taught.
package quality

import (
	"cmp"
	"container/list"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Config says what a Profiler measures. The zero value is usable.
type Config struct {
	// Window is a whole number of milliseconds. The default is a minute.
	Window time.Duration
	// EventTime is the path of the field that places a record. The default is the Kafka timestamp.
	EventTime string
	// MaxAge, if set, is the age of the newest event past which a topic is stale.
	MaxAge time.Duration
	// These name columns by their paths.
	Distinct, Top, Quantiles, GroupBy []string
	// Rules are the names that a Tally's failures refer to by index.
	Rules []string
	// Hiding identifies the settings that hide fields, and is empty without any. Parts that were made
	// under other settings show only their counts, since they may hold a field that is now hidden.
	Hiding string
	// Memory bounds the windows that are kept, in bytes. The default is 32 MiB.
	Memory int64
	// Pool, if set, bounds them further, together with those of other profilers.
	Pool *Pool
	// Publish, if set, gets this process's parts as they change. It may call Absorb.
	Publish func(Part)
	// OmitState leaves out a Part's State, for a Publish that has no use for it.
	OmitState bool
	// FailuresOnly publishes only the parts that have new Failures, without an ID, and of their Profile only the topic and the times.
	FailuresOnly bool
	// Pace, if set, is called between the parts that are published, and may wait for a destination to catch up.
	// For an evicted part it must be brief, since a Tally may be waiting.
	Pace func(evicted bool)
	// CaughtUp is set if the parts of other processes are absorbed, and reports whether all earlier ones have been.
	// Drift is judged only then. Without it, drift is learned anew when Resume and Release change the partitions.
	CaughtUp func() bool
	// SaveBaseline, if set, gets what drift has learned of a topic, every hour. Pass the state to RestoreBaseline in any process.
	SaveBaseline func(topic string, state []byte)
	// AcceptDrift, if set, makes a break that had begun by then the new normal, if it still lasted then.
	AcceptDrift time.Time
	// Now is the clock. The default is time.Now.
	Now func() time.Time
}

// Profiler profiles the topics of one pipeline. It is safe for concurrent use.
type Profiler struct {
	config Config
	// width is the window's, in milliseconds.
	width  int64
	policy uint64
	// process begins the ids of this profiler's parts, and tells them from those of others.
	process string

	// hasHistory is the last answer of Config.CaughtUp.
	hasHistory atomic.Bool

	// publishing keeps the versions of a part in order. It is taken before mu.
	publishing sync.Mutex

	mu     sync.Mutex
	topics map[string]*topic
	serial int
	bySize ranking[*topic]
	// open has the parts that have a digest, the idlest first.
	open list.List
	// unpublished has the parts that have changed, and outbox those that were evicted before they were published.
	unpublished                   map[*part]struct{}
	outbox                        []outgoing
	bytes, openBytes, outboxBytes int64
	member                        membership
}

type topic struct {
	name string
	// since is when the profiler first heard of the topic.
	since time.Time
	// hidesTime is set once the event time's field is known to be hidden.
	hidesTime atomic.Bool

	timeline
	past past
	size *ranked[*topic]
	// hidden is replaced as it grows, so it can be read without the lock.
	hidden     map[string]bool
	partitions map[int32]*reading
	// newest is the latest event time, in milliseconds, or 0.
	newest   int64
	failures []int64
	delay    settledDelay
	learning learning
	// constraints counts failures by name.
	constraints map[string]int64
}

// reading is the progress in a partition.
type reading struct {
	// run counts how often this process has started to read.
	run int
	// next is past every offset that it has counted.
	next    int64
	isOwned bool
	// reached is the start of the latest window in which any process has counted a record, and movedAt is when that last changed.
	reached int64
	movedAt time.Time
}

func (r *reading) reach(start int64, now time.Time) {
	if start > r.reached {
		r.reached = start
		r.movedAt = now
	}
}

func (t *topic) reading(partition int32) *reading {
	r := t.partitions[partition]
	if r == nil {
		r = new(reading)
		t.partitions[partition] = r
	}
	return r
}

// NewProfiler returns a profiler that has seen nothing.
func NewProfiler(config Config) *Profiler {
	config.Window = max(cmp.Or(config.Window, time.Minute), time.Millisecond)
	config.Memory = cmp.Or(config.Memory, 32<<20)
	if config.Pace == nil {
		config.Pace = func(bool) {}
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	p := &Profiler{
		config: config, width: config.Window.Milliseconds(), policy: xxhash.Sum64String(config.Hiding),
		process: strings.ToLower(rand.Text()[:12]) + "-",
		topics:  map[string]*topic{}, unpublished: map[*part]struct{}{},
	}
	p.hasHistory.Store(config.CaughtUp == nil)
	if config.Pool != nil {
		config.Pool.join(p)
	}
	return p
}

func (p *Profiler) topic(name string) *topic {
	if p.topics[name] == nil {
		t := &topic{name: name, since: p.config.Now(), past: noPast, partitions: map[int32]*reading{}, failures: make([]int64, len(p.config.Rules))}
		t.size = p.bySize.join(t)
		p.topics[name] = t
	}
	return p.topics[name]
}

// Expect starts a topic's clock, so that it can go stale before its first record.
func (p *Profiler) Expect(topicName string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.topic(topicName)
}

// Resume says that a partition's next record need not follow the last one that was tallied.
func (p *Profiler) Resume(topicName string, partition int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.topic(topicName)
	r := t.reading(partition)
	r.run++
	r.movedAt = p.config.Now()
	p.reassign(t, r, true)
}

// Release says that a partition has gone to another process.
func (p *Profiler) Release(topicName string, partition int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.topic(topicName)
	p.reassign(t, t.reading(partition), false)
}

func (p *Profiler) sortedTopics() []*topic {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.SortedFunc(maps.Values(p.topics), func(a, b *topic) int { return cmp.Compare(a.name, b.name) })
}

// TickEvery is how often Tick should be called.
func (p *Profiler) TickEvery() time.Duration { return min(p.publishEvery()/2, time.Second) }

// publishEvery is how often a part that keeps changing is published.
func (p *Profiler) publishEvery() time.Duration {
	return min(max(p.config.Window/6, time.Second/2), 10*time.Second)
}
