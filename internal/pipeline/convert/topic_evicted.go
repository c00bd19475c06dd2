package convert

import (
	"context"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/support/lru"
)

// A topic output adopts no version that fails a schema whose records it has written, since more of those may come.
// This file keeps that true of the schemas that were evicted.

type evictedSchema struct {
	topic  *topicSchemas
	packed descriptor.PackedSchema
}

func (o *topicOutput) rememberEvicted(s *outputSchema) {
	key := lru.KeyOf([2]any{s.topic, s.schema.Key()})
	if _, isKnown := o.evicted.Load(key); isKnown || s.route.Load() == nil {
		return
	}
	evicted := &evictedSchema{s.topic, s.schema.Pack()}
	if _, isKnown := o.evicted.LoadOrStore(key, evicted); !isKnown {
		o.converter.source.Schemas.Cache().Pin(evicted.packed.Bytes())
	}
}

// judgeEvicted is judge for the evicted schemas that the version in use can read. It holds one of them at a time.
func (o *topicOutput) judgeEvicted(ctx context.Context, target *descriptor.Target) (hidden, err error) {
	// A version that was refused is judged at every refresh, which should take one compilation.
	if o.objector != nil {
		if hidden, err = o.judgeOne(ctx, target, o.objector); hidden != nil || err != nil {
			return hidden, err
		}
	}
	for _, evicted := range o.evicted.Range {
		if hidden, err = o.judgeOne(ctx, target, evicted.(*evictedSchema)); hidden != nil || err != nil {
			o.objector = evicted.(*evictedSchema)
			break
		}
	}
	return hidden, err
}

func (o *topicOutput) judgeOne(ctx context.Context, target *descriptor.Target, evicted *evictedSchema) (hidden, err error) {
	source := o.converter.source
	schema, err := source.Schemas.Unpack(ctx, evicted.packed)
	if err != nil {
		return nil, err
	}
	scope, err := source.scopeOf(ctx, evicted.topic.history, schema)
	if err != nil {
		return nil, err
	}
	s := &outputSchema{schema: schema, view: o.View(KnownSchema{Schema: schema, scope: scope})}
	if _, outgrown := o.judge(o.target.Load(), s); outgrown != nil {
		return nil, nil //nolint:nilerr // the output has moved on without this schema
	}
	return o.judge(target, s)
}
