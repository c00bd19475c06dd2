package results

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/support/backoff"
	"github.com/weir/weir/internal/support/budget"
)

const (
	flushTime = 5 * time.Second
	// stuckAfter is how long Run waits for a write that cannot be cancelled, such
	// as one to a hung disk, before it returns without it.
	stuckAfter = 2 * time.Second
	sweepEvery = time.Minute
)

// ErrStopped is Deliver's error when Run has ended.
var ErrStopped = errors.New("results are no longer being sent")

// Config says where results go.
type Config struct {
	Destinations []Destination
	// Pipelines, Checks and Watches are by name. A topic's results for any other name are another deployment's.
	Pipelines, Checks, Watches map[string]Source
	Log                        *zap.Logger
	// FlushTime bounds the last sending, at the end of Run. The default is 5 s.
	FlushTime time.Duration
	// Budget is charged for the queues and for what the API shows. The default is one of the hub's own.
	Budget *budget.Budget
}

// Source is a pipeline, a check or a watched consumer.
type Source struct {
	// Group is its consumer group, which tells it from a namesake that shares a destination.
	Group string
	// History is how long the API shows its results. The default is DefaultHistory.
	History time.Duration
	// Destinations replace the Config's, unless they are nil.
	Destinations []Destination
}

// Hub takes results from those who find them. It is safe for concurrent use. The zero Hub keeps them in memory only.
type Hub struct {
	config Config
	// queues has one for each destination, in the order in which they were first named.
	queues []*queue
	store  store
	// sourcesMu guards the config's Pipelines, Checks and Watches.
	sourcesMu sync.RWMutex

	// mu gives the store, the listeners and the queues one order of results.
	mu        sync.Mutex
	listeners map[Kind][]*func(Result)
}

// New returns a hub. It does no I/O. A destination that is named in several places must be the same value in each.
func New(config Config) *Hub {
	h := &Hub{config: config}
	h.needBudget()
	all := slices.Clone(config.Destinations)
	for _, sources := range []map[string]Source{config.Pipelines, config.Checks} {
		for _, name := range slices.Sorted(maps.Keys(sources)) {
			all = append(all, sources[name].Destinations...)
		}
	}
	for _, destination := range all {
		if h.queueOf(destination) == nil {
			h.queues = append(h.queues, newQueue(destination, h.config.Budget, cmp.Or(config.Log, zap.NewNop())))
		}
	}
	for _, q := range h.queues {
		q.batchBytes = batchBytes(h.config.Budget, len(h.queues))
	}
	return h
}

// needBudget gives the hub a budget if it has none. Outside New, the caller must hold h.mu.
func (h *Hub) needBudget() {
	if h.config.Budget == nil {
		h.config.Budget = budget.New(budget.DefaultTotal)
	}
	if h.store.budget == nil {
		h.store.budget = h.config.Budget
	}
}

func (h *Hub) queueOf(destination Destination) *queue {
	for _, q := range h.queues {
		if q.destination == destination {
			return q
		}
	}
	return nil
}

// sourceOf fills in the destinations that the source's results go to.
func (h *Hub) sourceOf(kind Kind, name string) (source Source, known bool) {
	h.sourcesMu.RLock()
	defer h.sourcesMu.RUnlock()
	switch kind {
	case Profile, Failure, Baseline:
		source, known = h.config.Pipelines[name]
	case Check, Miss:
		source, known = h.config.Checks[name]
	case Lag:
		_, own := h.config.Pipelines[name]
		_, watched := h.config.Watches[name]
		known = own || watched
	}
	if source.Destinations == nil {
		source.Destinations = h.config.Destinations
	}
	if kind == Baseline {
		source.Destinations = slices.DeleteFunc(slices.Clone(source.Destinations), func(d Destination) bool { return h.queueOf(d).reader == nil })
	}
	return source, known
}

// Publish hands results on without waiting. A destination that stays down loses the oldest, and counts them.
func (h *Hub) Publish(results ...Result) { h.hand(results, nil) }

// Deliver returns nil once every destination has the results, or has refused them for good. It keeps
// trying until ctx ends. The API and the listeners have them at once.
func (h *Hub) Deliver(ctx context.Context, results ...Result) error {
	r := newReceipt()
	h.hand(results, r)
	r.settle()
	select {
	case <-r.done:
	case <-ctx.Done():
	}
	select {
	case <-r.done:
		return r.err()
	default:
		for _, q := range h.queues {
			q.withdraw(r)
		}
		return ctx.Err()
	}
}

func (h *Hub) hand(results []Result, r *receipt) {
	now := time.Now()
	for _, result := range results {
		source, _ := h.sourceOf(result.Kind, result.Name)
		if err := result.check(); err != nil {
			for _, destination := range source.Destinations {
				h.queueOf(destination).health.refuse(err)
			}
			continue
		}
		it := &item{Result: result, group: source.Group, emitted: now}
		if len(source.Destinations) > 0 {
			it.encode()
		}
		h.mu.Lock()
		h.show(it, source, now)
		for _, destination := range source.Destinations {
			h.queueOf(destination).add(it, r)
		}
		h.makeRoom()
		h.mu.Unlock()
	}
}

// show gives a result to the API's store and to the listeners. The caller must hold h.mu.
func (h *Hub) show(it *item, source Source, now time.Time) {
	h.needBudget()
	h.store.add(it, source.History, now)
	for _, listen := range h.listeners[it.Kind] {
		(*listen)(it.Result)
	}
}

// Listen has listen called with each result of a kind: this process's, and those read back
// from a results topic. One may come more than once. Call it before Run or ReadAgain; listen must not block.
func (h *Hub) Listen(kind Kind, listen func(Result)) (stop func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listeners == nil {
		h.listeners = map[Kind][]*func(Result){}
	}
	h.listeners[kind] = append(h.listeners[kind], &listen)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.listeners[kind] = slices.DeleteFunc(h.listeners[kind], func(other *func(Result)) bool { return other == &listen })
	}
}

// Page returns a page of the results that the hub keeps. It keeps no profiles.
func (h *Hub) Page(kind Kind, name string, q Query) Page {
	return h.store.page(kind, name, q, time.Now())
}

// Names returns, sorted, the config's names that results of a kind may have.
func (h *Hub) Names(kind Kind) (names []string) {
	h.sourcesMu.RLock()
	all := []map[string]Source{h.config.Pipelines, h.config.Checks, h.config.Watches}
	h.sourcesMu.RUnlock()
	for _, sources := range all {
		for name := range sources {
			if _, known := h.sourceOf(kind, name); known {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Run writes and reads back until ctx ends, and then takes a moment to send what is left.
func (h *Hub) Run(ctx context.Context) {
	var reading sync.WaitGroup
	defer reading.Wait()
	for _, q := range h.queues {
		if q.reader != nil {
			reading.Go(func() { q.reader.run(ctx, h) })
		}
	}
	h.Send(ctx)
}

// Send is Run for a command that serves no API: it reads nothing back.
func (h *Hub) Send(ctx context.Context) {
	flushing, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	var writing sync.WaitGroup
	for _, q := range h.queues {
		writing.Go(func() { q.run(flushing, ctx.Done()) })
	}
	for backoff.Sleep(ctx, sweepEvery) == nil {
		h.store.sweep(time.Now())
	}
	limit := cmp.Or(h.config.FlushTime, flushTime)
	defer time.AfterFunc(limit, giveUp).Stop()
	flushed := make(chan struct{})
	go func() {
		writing.Wait()
		close(flushed)
	}()
	select {
	case <-flushed:
	case <-time.After(limit + stuckAfter):
	}
}
