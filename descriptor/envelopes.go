package descriptor

import (
	"sync"

	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/lru"
)

// envelopes keeps the schemas that came in Kafka Connect's envelopes, by their text.
type envelopes struct {
	options json.Options
	cache   *lru.Cache

	mu      sync.RWMutex
	schemas map[string]envelopeSchema
}

type envelopeSchema struct {
	schema *Schema
	item   *lru.Item
}

func (e *envelopes) lookup(text []byte) (*Schema, error) {
	e.mu.RLock()
	known := e.schemas[string(text)]
	e.mu.RUnlock()
	if known.schema != nil {
		known.item.Use()
		return known.schema, nil
	}
	decoder, err := json.CompileConnect(text, e.options)
	if err != nil {
		return nil, fault.Record(fault.BadSchema, "the schema in the record's envelope cannot be used: %v", err)
	}
	return e.keep(string(text), decoder), nil
}

func (e *envelopes) keep(text string, decoder *json.Decoder) *Schema {
	defer e.cache.Trim()
	e.mu.Lock()
	defer e.mu.Unlock()
	if known := e.schemas[text]; known.schema != nil {
		return known.schema
	}
	if e.schemas == nil {
		e.schemas = map[string]envelopeSchema{}
	}
	schema := &Schema{compiled: decoder, key: lru.KeyOf([2]any{e, text})}
	item := e.cache.Add(schema.key, schema.bytes()+int64(len(text)), func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.schemas, text)
	})
	e.schemas[text] = envelopeSchema{schema, item}
	return schema
}
