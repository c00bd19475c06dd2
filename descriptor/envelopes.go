package descriptor

import (
	"sync"

	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/internal/fault"
)

// maxEnvelopeBytes bounds the total text of the cached schemas, because any record can bring a new one.
const maxEnvelopeBytes = 4 << 20

// envelopes keeps the schemas that came in Kafka Connect's envelopes, by their text.
type envelopes struct {
	options json.Options

	mu      sync.RWMutex
	schemas map[string]*Schema
	bytes   int
}

func (e *envelopes) lookup(text []byte) (*Schema, error) {
	e.mu.RLock()
	schema := e.schemas[string(text)]
	e.mu.RUnlock()
	if schema != nil {
		return schema, nil
	}
	decoder, err := json.CompileConnect(text, e.options)
	if err != nil {
		return nil, fault.Record(fault.BadSchema, "the schema in the record's envelope cannot be used: %v", err)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	if schema := e.schemas[string(text)]; schema != nil {
		return schema, nil
	}
	e.bytes += len(text)
	if e.schemas == nil || e.bytes > maxEnvelopeBytes {
		e.schemas = map[string]*Schema{}
		e.bytes = len(text)
	}
	schema = &Schema{compiled: decoder}
	e.schemas[string(text)] = schema
	return schema, nil
}
