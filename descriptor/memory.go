package descriptor

import (
	"context"
	"fmt"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/schema/registry"
	"github.com/weir/weir/internal/support/lru"
)

// These estimate the memory of a compiled schema. They were fitted to heap profiles.
const (
	bytesPerSchema = 2 << 10
	bytesPerField  = 600
	// An Avro decoder also keeps the declaration of each field, for projections.
	bytesPerAvroField = 1800
	// A field of a .proto file also has a descriptor, whether or not a record uses its message.
	bytesPerDeclaredField = 1200
)

// KeepIn makes the source count its schemas in a cache that it shares with others. Call it before any record is
// decoded. Without it, a source has a cache of its own.
func (s *Source) KeepIn(cache *lru.Cache) {
	s.cache = cache
	s.envelopes.cache = cache
	if s.registered != nil {
		s.registered.cache = cache
	}
	if s.configured != nil {
		s.configured.keepIn(cache)
	}
	if s.keys != nil {
		s.keys.KeepIn(cache)
	}
}

// Cache returns the cache in which to count whatever is compiled from the source's schemas.
func (s *Source) Cache() *lru.Cache { return s.cache }

// Key is the same for a schema that was evicted and the one that is compiled in its place. A nil schema has one too.
func (s *Schema) Key() lru.Key {
	if s == nil {
		return 0
	}
	return s.key
}

// bytes estimates the schema's memory. It is zero for a nil one.
func (s *Schema) bytes() int64 {
	if s == nil {
		return 0
	}
	if formatOf(s.compiled) == Avro {
		return bytesPerSchema + bytesPerAvroField*int64(s.Size())
	}
	return bytesPerSchema + bytesPerField*int64(s.Size())
}

// Size counts the fields and symbols of the schema's types, each type once.
func (s *Schema) Size() int { return sizeOf(s.Type(), map[*model.Type]bool{}) }

func sizeOf(t *model.Type, seen map[*model.Type]bool) int {
	if len(t.Fields)+len(t.Symbols)+len(t.Packed) == 0 || seen[t] {
		return 0
	}
	seen[t] = true
	const symbolsPerField = 4 // a symbol is only a name and a number
	size := len(t.Fields) + len(t.Symbols)/symbolsPerField
	for _, f := range t.Fields {
		size += sizeOf(f.Type, seen)
	}
	for _, packed := range t.Packed {
		size += sizeOf(packed, seen)
	}
	return size
}

// PackedSchema takes little memory, and is enough to compile a schema again without the registry.
type PackedSchema struct {
	// schema is set for one that is not registered. Otherwise packed is, with the name of a Protobuf message.
	schema  *Schema
	packed  registry.Packed
	message messagePlace
}

// Pack compresses a schema that Decode gave.
func (s *Schema) Pack() PackedSchema {
	if s.entry == nil {
		return PackedSchema{schema: s}
	}
	return PackedSchema{packed: s.entry.found.Pack(), message: placeOf(s)}
}

// Bytes estimates its memory.
func (p PackedSchema) Bytes() int64 { return bytesPerPart + int64(p.packed.Bytes()) }

// Unpack returns the schema that was packed.
func (s *Source) Unpack(ctx context.Context, packed PackedSchema) (*Schema, error) {
	if packed.schema != nil {
		return packed.schema, nil
	}
	e, err := s.registered.compilePacked(ctx, packed.packed)
	if err != nil {
		return nil, err
	}
	schema, _, err := e.schemaFor([]byte(packed.message.indexes))
	return s.inner(schema), err
}

func (r *registrySchemas) compilePacked(ctx context.Context, packed registry.Packed) (*entry, error) {
	found, err := r.client.Unpack(packed)
	if err != nil {
		return nil, err
	}
	return r.compileOnce(ctx, found, fmt.Sprintf("schema %d", found.ID))
}
