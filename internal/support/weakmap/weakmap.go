// Package weakmap finds values for as long as something else keeps them in memory.
package weakmap

import (
	"runtime"
	"sync"
	"weak"
)

// Map does not keep its values alive, and drops the key of one that was collected. A key must not refer to its value.
// The zero Map is empty. It is safe for concurrent use.
type Map[K comparable, V any] struct {
	// values has a weak.Pointer[V] for each K. It is allocated apart, so that the cleanups do not keep the map's owner alive.
	values *sync.Map
	once   sync.Once
}

func (m *Map[K, V]) all() *sync.Map {
	m.once.Do(func() { m.values = new(sync.Map) })
	return m.values
}

// Load returns nil if the key has no value, or no longer.
func (m *Map[K, V]) Load(key K) *V {
	pointer, found := m.all().Load(key)
	if !found {
		return nil
	}
	return pointer.(weak.Pointer[V]).Value()
}

// Keep returns the key's value. If there is none, it stores and returns the given one.
func (m *Map[K, V]) Keep(key K, value *V) *V {
	values := m.all()
	pointer := weak.Make(value)
	for {
		other, found := values.LoadOrStore(key, pointer)
		if !found {
			runtime.AddCleanup(value, func(key K) { values.CompareAndDelete(key, pointer) }, key)
			return value
		}
		if known := other.(weak.Pointer[V]).Value(); known != nil {
			return known
		}
		values.CompareAndDelete(key, other)
	}
}
