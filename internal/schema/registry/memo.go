package registry

import (
	"context"
	"sync"

	"github.com/weir/weir/internal/support/weakmap"
)

// memo caches each successful load for as long as somebody holds it, and lets concurrent callers
// share one load. Unlike singleflight, it cancels a load when the last of its callers has left.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	values  weakmap.Map[K, V]
	flights map[K]*flight[V]
}

type flight[V any] struct {
	askers int
	cancel context.CancelFunc
	done   chan struct{}
	value  *V
	err    error
}

func (m *memo[K, V]) get(ctx context.Context, key K, load func(context.Context) (*V, error)) (*V, error) {
	m.mu.Lock()
	if value := m.values.Load(key); value != nil {
		m.mu.Unlock()
		return value, nil
	}
	f := m.flights[key]
	if f == nil {
		f = m.start(key, load)
	}
	f.askers++
	m.mu.Unlock()

	select {
	case <-f.done:
		return f.value, f.err
	case <-ctx.Done():
		m.mu.Lock()
		defer m.mu.Unlock()
		f.askers--
		if f.askers == 0 {
			m.end(key, f)
		}
		return nil, ctx.Err()
	}
}

func (m *memo[K, V]) start(key K, load func(context.Context) (*V, error)) *flight[V] {
	if m.flights == nil {
		m.flights = map[K]*flight[V]{}
	}
	ctx, cancel := context.WithCancel(context.Background())
	f := &flight[V]{cancel: cancel, done: make(chan struct{})}
	m.flights[key] = f
	go func() {
		defer close(f.done)
		f.value, f.err = load(ctx)
		m.mu.Lock()
		defer m.mu.Unlock()
		if f.err == nil {
			m.values.Keep(key, f.value)
		}
		m.end(key, f)
	}()
	return f
}

func (m *memo[K, V]) end(key K, f *flight[V]) {
	f.cancel()
	if m.flights[key] == f {
		delete(m.flights, key)
	}
}
