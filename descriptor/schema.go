package descriptor

import (
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/support/lru"
)

// compiled is a schema's decoder, which the package of its format provides.
type compiled interface {
	Type() *model.Type
	Decode(t *tape.Tape, body []byte) error
}

// Schema is one writer schema, compiled. It is immutable, and the same schema is the same pointer.
type Schema struct {
	compiled compiled
	learned  bool
	// record, if set, replaces compiled's type. It describes a record that is assembled after decoding, such as a change's row.
	record *model.Type
	// within is set for the schema of a root in a declared schema.
	within *rootField
	// entry is nil unless the schema is registered.
	entry *entry
	key   lru.Key

	unwrapping sync.Once
	event      *changeEvent
	listing    sync.Once
	list       *Schema
	rooting    sync.Once
	root       *rootField
	beast      atomic.Pointer[Schema]
}

// Name is the full name of the records' type, or empty if it has none.
func (s *Schema) Name() string { return s.Type().Name }

// Learned reports whether the schema was inferred from records. If so, an existing table's column types take precedence.
func (s *Schema) Learned() bool { return s.learned }

// IsJSON reports whether the records are JSON, in which a key can be left out as well as be null.
func (s *Schema) IsJSON() bool {
	_, isJSON := s.compiled.(*json.Decoder)
	return isJSON
}

// Type describes the schema's records, whatever their format.
func (s *Schema) Type() *model.Type {
	if s.record != nil {
		return s.record
	}
	return s.compiled.Type()
}

// FromRegistry reports whether the last record named a schema in the registry.
func (d *Decoder) FromRegistry() bool { return d.frame != nil }

// SchemaName says, for a message, where the schema of the last record came from.
func (d *Decoder) SchemaName() string {
	switch {
	case d.frame == nil && d.source.configured != nil:
		return "the configured schema"
	case d.frame == nil:
		return "the record's own schema"
	case d.frame[0] == guidMagic:
		return fmt.Sprintf("schema %x", d.frame[1:guidFrameBytes])
	default:
		return fmt.Sprintf("schema %d", binary.BigEndian.Uint32(d.frame[1:]))
	}
}
