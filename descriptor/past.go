package descriptor

import (
	"context"
	"crypto/sha256"
	"sync/atomic"

	"github.com/weir/weir/internal/schema/registry"
	"github.com/weir/weir/internal/support/lru"
)

// pastVersion is what a history keeps of a version. That is enough to compile it again without the registry.
type pastVersion struct {
	number, id int
	// text is a digest of the schema's own text.
	text   digest
	packed registry.Packed
	// tag is one of the history's that the version may have. hasMetadata says that it has tags outside its text.
	tag         string
	hasMetadata bool
	// compiled is nil until it is needed, and after its eviction.
	compiled atomic.Pointer[entry]
	// outlines has those that were asked for. Only Protobuf has several, so any other format has the zero key alone.
	outlines map[messagePlace]counterparts
}

func (h *History) pastVersionOf(found *registry.Schema, number int) *pastVersion {
	return &pastVersion{
		number: number, id: found.ID, text: sha256.Sum256([]byte(found.Text)), packed: found.Pack(),
		tag: h.tagIn(found), hasMetadata: len(found.Tags) > 0, outlines: map[messagePlace]counterparts{},
	}
}

// bytes estimates the version's memory besides its outlines.
func (v *pastVersion) bytes() int64 { return 2*bytesPerPart + int64(v.packed.Bytes()) }

// messagePlace is a Protobuf message's name, and its indexes in its own file as a frame has them.
type messagePlace struct{ name, indexes string }

// counterparts outlines the schemas of a version that may stand for a message. All are nil if the version does not compile.
type counterparts struct {
	// same has the message's name, or is the version's only schema.
	same *Schema
	// Failing that, inPlace is where the message is in its own file, and is named placeHolder. first is the file's first.
	inPlace, first *Schema
	placeHolder    string
}

// counterpart returns an outline of the version's schema that stands for another, whose entry is own if it is registered.
// Where a Protobuf file has no such message, it returns the first, and false. It returns nil if the version does not compile.
func (h *History) counterpart(ctx context.Context, v *pastVersion, message messagePlace, own *entry) (_ *Schema, isCounterpart bool, _ error) {
	if v.packed.Type != "PROTOBUF" {
		message = messagePlace{}
	}
	found, isKnown := v.outlines[message]
	if !isKnown {
		e, err := h.compile(ctx, v)
		if err != nil {
			return nil, false, err
		}
		found = h.outlineCounterparts(e, message)
		v.outlines[message] = found
	}
	switch {
	case found.same != nil:
		return found.same, true, nil
	case found.inPlace != nil && messageIndexes(own.files, found.placeHolder) == nil:
		// A message that was renamed is in the same place, under a name that the other file lacks.
		return found.inPlace, true, nil
	}
	return found.first, false, nil
}

// placeOf has no indexes unless the schema is a message of a registered file.
func placeOf(schema *Schema) messagePlace {
	place := messagePlace{name: schema.compiled.Type().Name}
	if own := schema.entry; own != nil && own.files != nil {
		if indexes := messageIndexes(own.files, place.name); indexes != nil {
			place.indexes = string(appendIndexes(nil, indexes))
		}
	}
	return place
}

func (h *History) outlineCounterparts(e *entry, message messagePlace) (found counterparts) {
	outlineAt := func(indexes []byte) (_ *Schema, name string) {
		schema, _, err := e.schemaFor(indexes)
		if err != nil {
			return nil, ""
		}
		return h.outlines.outline(h.source.inner(schema), h.AsBeast), schema.Name()
	}
	if e.unusable != nil || e.files == nil {
		found.same, _ = outlineAt(nil)
		return found
	}
	if indexes := messageIndexes(e.files, message.name); indexes != nil {
		found.same, _ = outlineAt(appendIndexes(nil, indexes))
		return found
	}
	found.inPlace, found.placeHolder = outlineAt([]byte(message.indexes))
	found.first, _ = outlineAt(appendIndexes(nil, []int{0}))
	return found
}

func (h *History) compile(ctx context.Context, v *pastVersion) (*entry, error) {
	if e := v.compiled.Load(); e != nil {
		return e, nil
	}
	r := h.source.registered
	e, err := r.compilePacked(ctx, v.packed)
	if err != nil || e.files == nil {
		return e, err
	}
	// The file may soon be asked for another of its messages.
	v.compiled.Store(e)
	r.cache.Add(lru.KeyOf(v), e.bytes.Load(), func() { v.compiled.Store(nil) })
	r.cache.Trim()
	return e, nil
}
