package convert

import (
	"context"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/quality"
)

// maxSchemas bounds what is kept for a topic, since envelopes and learning can bring any number of schemas.
const maxSchemas = 256

// topicSchemas caches what was compiled for one topic's records.
type topicSchemas struct {
	name string

	mu      sync.RWMutex
	writers map[*descriptor.Schema]*writerSchema
	changes map[changeKind]*outputSchema
}

// writerSchema is a schema that records of one topic were written with, compiled for a converter.
type writerSchema struct {
	schema *descriptor.Schema
	// profile is nil where nothing is profiled.
	profile *quality.Plan
	outputs []outputSchema
}

// outputSchema is a schema of one topic as one output sees it.
type outputSchema struct {
	topic  *topicSchemas
	schema *descriptor.Schema
	// view leaves out the fields that the output may not see.
	view *hide.View
	// keyed is set for the changes to an upsert table.
	keyed *descriptor.Keyed
	// route is made for the first record that is written, and again whenever its destination has changed.
	route atomic.Pointer[Route]
}

func (c *Converter) topic(name string) *topicSchemas {
	known, found := c.topics.Load(name)
	if !found {
		known, _ = c.topics.LoadOrStore(name, &topicSchemas{name: name, writers: map[*descriptor.Schema]*writerSchema{}})
	}
	return known.(*topicSchemas)
}

// writerSchema compiles a schema, unless it has before.
func (c *Converter) writerSchema(ctx context.Context, t *topicSchemas, schema *descriptor.Schema) (*writerSchema, error) {
	t.mu.RLock()
	writer := t.writers[schema]
	t.mu.RUnlock()
	if writer != nil {
		return writer, nil
	}
	if err := c.source.RequirePaths(ctx, schema); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if writer := t.writers[schema]; writer != nil {
		return writer, nil
	}
	for other := range t.writers {
		// Each learned schema takes the place of the one before.
		if len(t.writers) >= maxSchemas || other.Learned() && schema.Learned() {
			delete(t.writers, other)
		}
	}
	writer = &writerSchema{schema: schema, profile: c.planProfile(t.name, schema), outputs: make([]outputSchema, len(c.outputs))}
	t.writers[schema] = writer
	for i, output := range c.outputs {
		spec := output.spec()
		seen := spec.Sees(schema)
		writer.outputs[i] = outputSchema{topic: t, schema: seen, view: spec.Hiding.Compile(seen.Type())}
		if spec.filter == nil || schema.Learned() {
			continue
		}
		if err := spec.filter.Check(schema.Type()); err != nil {
			c.options.Observer.Warn("a filter reads a field that this schema lacks, as null", spec.Name, t.name, zap.String("type", schema.Name()), zap.Error(err))
		}
	}
	return writer, nil
}

// routedTo returns the schemas of which records have been written to the output at an index.
func (c *Converter) routedTo(output int) (schemas []*outputSchema) {
	for _, known := range c.topics.Range {
		t := known.(*topicSchemas)
		t.mu.RLock()
		for _, writer := range t.writers {
			if s := &writer.outputs[output]; s.route.Load() != nil {
				schemas = append(schemas, s)
			}
		}
		t.mu.RUnlock()
	}
	return schemas
}
