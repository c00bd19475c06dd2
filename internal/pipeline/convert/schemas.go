package convert

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/record/constraint"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/support/lru"
	"github.com/weir/weir/quality"
)

const withheldWarning = "this schema lacks a hidden field, and has fields that may be it under another name, which are withheld; " +
	"list each under the output's allow, or else under sensitive.fields"

// topicSchemas caches what was compiled for one topic's records.
type topicSchemas struct {
	name string
	// history is nil where no other version of a schema can hide a field.
	history *descriptor.History
	// id is that of the topic which a live pipeline last read under the name.
	id atomic.Pointer[[16]byte]

	mu      sync.RWMutex
	writers map[writerKey]*writerSchema
	changes map[changeKind]*outputSchema
	// keysInValues has each primary key, with its names joined, whose fields some schema of the topic has had.
	keysInValues sync.Map
}

// writerKey tells apart the records that are compiled for separately.
type writerKey struct {
	schema *descriptor.Schema
	// boxed marks JSON records that are no objects, in a pipeline that hides fields or unnests those. Paths start inside those.
	boxed bool
	// lone marks a schemaless object without the key `value`, in a pipeline that unnests that. It stands for a list of one.
	lone bool
}

// writerSchema is a schema that records of one topic were written with, compiled for a converter.
type writerSchema struct {
	writerKey
	// revision is that of the topic's history when this was compiled.
	revision int64
	// profile is nil where nothing is profiled.
	profile *quality.Plan
	// constraints is nil where none is checked. hidden says which paths anybody is denied.
	constraints *constraint.Set
	hidden      func(path string) bool
	outputs     []outputSchema
	item        *lru.Item
}

// outputSchema is a schema of one topic as one output sees it.
type outputSchema struct {
	topic  *topicSchemas
	schema *descriptor.Schema
	// hiding has the output's rules as they hold in scope. view leaves out the fields that they hide.
	scope  scope
	hiding *hide.Rules
	view   *hide.View
	// shaping is nil unless the output reshapes. Its rows are then written by the variants, which have added and table.
	shaping  *shaping
	variants variants
	added    *addedFields
	table    table.Name
	// keyed is set for the changes to an upsert table.
	keyed *descriptor.Keyed
	// route is made for the first record that is written, and again whenever its destination has changed.
	route atomic.Pointer[Route]
	// conflict is set while the schema's records are dead letters, because it does not fit the destination.
	conflict atomic.Pointer[conflict]
	// item is charged for all this, of which routeBytes is for the route.
	item       *lru.Item
	routeBytes atomic.Int64
}

func (c *Converter) topic(name string) *topicSchemas {
	known, found := c.topics.Load(name)
	if !found {
		known, _ = c.topics.LoadOrStore(name, &topicSchemas{name: name, history: c.source.history(name), writers: map[writerKey]*writerSchema{}, changes: map[changeKind]*outputSchema{}})
	}
	return known.(*topicSchemas)
}

// isCurrent reports whether a compiled schema, which may be nil, knows of every version that the history does.
func (t *topicSchemas) isCurrent(writer *writerSchema) bool {
	return writer != nil && (t.history == nil || writer.revision == t.history.Revision())
}

// writerSchema compiles a schema for records that were fetched at some time, unless it has before.
func (c *Converter) writerSchema(ctx context.Context, t *topicSchemas, key writerKey, fetched time.Time) (*writerSchema, error) {
	if t.history != nil {
		if err := t.history.Watch(ctx, fetched); err != nil {
			return nil, err
		}
	}
	t.mu.RLock()
	writer := t.writers[key]
	t.mu.RUnlock()
	if t.isCurrent(writer) {
		writer.item.Use()
		return writer, nil
	}
	schema := key.schema
	scope, err := c.source.checkedScope(ctx, t.history, schema)
	if err != nil {
		return nil, err
	}
	scope.boxed = scope.boxed || key.boxed
	scope.lone = key.lone
	defer c.source.Schemas.Cache().Trim()
	t.mu.Lock()
	defer t.mu.Unlock()
	if writer := t.writers[key]; writer != nil && writer.revision >= scope.relatives.Revision {
		return writer, nil
	}
	t.dropOutdated(key)
	writer = &writerSchema{
		writerKey: key, revision: scope.relatives.Revision, hidden: concealer(scope, schema.Type()), outputs: make([]outputSchema, len(c.outputs)),
	}
	writer.constraints = c.planConstraints(t.name, schema, writer.hidden)
	writer.profile = c.planProfile(t.name, writer)
	c.keepWriter(t, writer, scope)
	for i, output := range c.outputs {
		spec := output.spec()
		seen := spec.Sees(schema)
		hiding := scope.apply(spec.Hiding, seen.Type())
		writer.outputs[i] = outputSchema{topic: t, schema: seen, scope: scope, hiding: hiding, view: hiding.Compile(seen.Type()), item: writer.item}
		writer.outputs[i].shaping = spec.shapingOf(seen.Type(), scope)
		if withheld := hiding.Withheld(); len(withheld) > 0 {
			c.options.Observer.Warn(withheldWarning, spec.Name, t.name, zap.String("type", schema.Name()), zap.Strings("fields", withheld))
		}
		for key, e := range spec.expressions() {
			if err := writer.outputs[i].shaping.check(e, schema.Type()); err != nil && !schema.Learned() {
				c.options.Observer.Warn("an expression reads a field that this schema lacks, as null", spec.Name, t.name, zap.String("key", key), zap.String("type", schema.Name()), zap.Error(err))
			}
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
