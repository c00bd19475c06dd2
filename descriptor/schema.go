package descriptor

import (
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// compiled is what each format's package makes of a schema.
type compiled interface {
	Type() *model.Type
	Decode(t *tape.Tape, body []byte) error
}

// Schema is one writer schema, compiled. It is immutable, and the same schema is the same pointer.
type Schema struct {
	compiled compiled
	learned  bool
	// record, if set, is a type that is put together from what compiled decodes.
	record *model.Type

	unwrapping sync.Once
	event      *changeEvent
	beast      atomic.Pointer[Schema]
}

// Name is the full name of the records' type, or empty if it has none.
func (s *Schema) Name() string { return s.Type().Name }

// Learned reports that the schema was inferred from records, so that a table's types outrank it.
func (s *Schema) Learned() bool { return s.learned }

// Type describes the schema's records, whatever their format.
func (s *Schema) Type() *model.Type {
	if s.record != nil {
		return s.record
	}
	return s.compiled.Type()
}
