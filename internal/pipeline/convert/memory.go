package convert

import (
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/support/lru"
)

// This file counts what is compiled from a schema in the same cache as the schema, and lets go of what that evicts.
// All of it can be made again from the schema, the config and the topic's history, which is never evicted.

// These estimate memory. They were fitted to heap profiles.
const (
	bytesPerOutput = 2 << 10
	// These are for each of a schema's fields: in a profile's plan, in a view or a change, and in a plan or a projection.
	bytesPerProfiled = 200
	bytesPerViewed   = 200
	bytesPerPlanned  = 300
	// A route to a table has a copy of all its columns, and may be the last to hold a layout.
	bytesPerColumn   = 350
	bytesPerRelative = 16
)

// keepWriter adds a schema to a topic's, until it is evicted. The caller holds the topic's lock.
func (c *Converter) keepWriter(t *topicSchemas, writer *writerSchema, scope scope) {
	fields := int64(writer.schema.Size())
	var bytes int64
	if writer.profile != nil {
		bytes += fields * bytesPerProfiled
	}
	if writer.constraints != nil {
		bytes += writer.constraints.Bytes
	}
	if c.source.Config.Hides() {
		bytes += fields * bytesPerViewed
	}
	for _, output := range c.outputs {
		bytes += bytesPerOutput + bytesPerRelative*int64(len(scope.relatives.Versions)+len(scope.relatives.Others))
		if output.spec().Hiding != nil {
			bytes += fields * bytesPerViewed
		}
	}
	key := lru.KeyOf([4]any{t, writer.schema.Key(), writer.boxed, writer.lone})
	writer.item = c.source.Schemas.Cache().Add(key, bytes, func() {
		for o := range c.topicOutputs {
			o.rememberEvicted(&writer.outputs[o.index])
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.writers[writer.writerKey] == writer {
			delete(t.writers, writer.writerKey)
		}
	})
	t.writers[writer.writerKey] = writer
}

// dropOutdated drops what a schema that is about to be compiled replaces. The caller holds the topic's lock.
func (t *topicSchemas) dropOutdated(key writerKey) {
	for other, writer := range t.writers {
		// Each learned schema takes the place of the one before.
		if other == key || other.schema != key.schema && other.schema.Learned() && other.schema.Key() == key.schema.Key() {
			writer.item.Remove()
			delete(t.writers, other)
			t.dropChangesOf(writer)
		}
	}
}

func (t *topicSchemas) dropChangesOf(writer *writerSchema) {
	for kind, change := range t.changes {
		if kind.value == writer.schema {
			change.item.Remove()
			delete(t.changes, kind)
		}
	}
}

// keepChange adds a kind of change to a topic's, until it is evicted. If another partition was quicker, it returns that one's.
func (c *Converter) keepChange(t *topicSchemas, kind changeKind, s *outputSchema) *outputSchema {
	cache := c.source.Schemas.Cache()
	defer cache.Trim()
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.changes[kind]; known != nil {
		return known
	}
	key := lru.KeyOf([5]any{t, kind.output, kind.value.Key(), kind.key.Key(), kind.deletes})
	s.item = cache.Add(key, bytesPerOutput+2*bytesPerViewed*int64(s.schema.Size()), func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.changes[kind] == s {
			delete(t.changes, kind)
		}
	})
	t.changes[kind] = s
	return s
}

// keepRoute makes a route a schema's, and charges for it in place of the last one.
func (c *Converter) keepRoute(s *outputSchema, route *Route) {
	bytes := bytesPerPlanned * int64(s.schema.Size())
	if route.Table != nil {
		bytes += bytesPerColumn * int64(layout.Count(route.Table.Binding.Columns))
	}
	route.bytes = bytes
	s.route.Store(route)
	s.item.Grow(bytes - s.routeBytes.Swap(bytes))
	c.source.Schemas.Cache().Trim()
}

// maxEvictedInBatch is how much may be evicted while a conversion goes on.
const maxEvictedInBatch = 8 << 20

// MustEnd reports whether to add no more records, because the outcomes may keep too many evicted routes in memory.
// It then adds their routes to Bytes, so call it no more once it is true.
func (c *Conversion) MustEnd() bool {
	if c.converter.source.Schemas.Cache().Evicted()-c.evictedAtBegin < maxEvictedInBatch {
		return false
	}
	counted := map[*Route]bool{}
	for _, outcome := range c.Outcomes {
		if route := outcome.Route; route != nil && !counted[route] {
			counted[route] = true
			c.Bytes += int(route.bytes)
		}
	}
	return true
}
