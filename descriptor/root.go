package descriptor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir/descriptor/internal/json"
	"github.com/weir/weir/descriptor/internal/tagging"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/support/lru"
	"github.com/weir/weir/internal/support/suggest"
)

// This file lets a field stand for the record: the root that a config names, or the row in a change event.

const rootRemedy = "check root, which starts inside Kafka Connect's and Debezium's envelopes"

// root is the path of Config.Root, with the errors for records that have nothing there.
type root struct {
	names                   []string
	errMissing, errNoRecord error
}

func newRoot(path string) *root {
	if path == "" {
		return nil
	}
	refuse := func(cause string) error {
		return &fault.Error{Class: fault.BadRecord, ID: fault.InvalidValue, Cause: fmt.Errorf("the root %s %s", path, cause), Remedy: rootRemedy}
	}
	return &root{
		names:       strings.Split(path, "."),
		errMissing:  refuse("is null or absent"),
		errNoRecord: refuse("is not a record, a list, or a string that holds one in JSON"),
	}
}

// rootField is where the root is in one declared schema.
type rootField struct {
	// cells has the field's position at each level, and schema describes what stands for the record.
	cells  []int
	schema *Schema
	// isList says that the field becomes the list `value`.
	isList bool
	// isText says that the field holds JSON, in which the root's other names lead on. Its schema then has tags and no fields.
	isText bool
	// lacking is why the schema has no usable root.
	lacking error
	// rescuedAs is the field's path as rescued data spells it.
	rescuedAs []byte

	// learned has, for each *learner, the *Schema that its last schema has inside this field.
	learned sync.Map
}

// below returns the schema of a record that is nested in s. Tags on the way there hold for all of that record.
func (s *Schema) below(record *model.Type, way ...*model.Field) *Schema {
	nested := s.withFields(record, record.Fields)
	nested.record.Tags = tagging.Join(record.Tags, s.Type().Tags)
	for _, f := range way {
		nested.record.Tags = tagging.Join(nested.record.Tags, f.Tags, f.Type.Tags)
	}
	return nested
}

// in finds the root in a declared schema, once.
func (r *root) in(declared *Schema) *rootField {
	declared.rooting.Do(func() {
		at := &rootField{}
		way := r.follow(declared.Type(), at)
		record := &model.Type{Kind: model.Record}
		switch {
		case at.lacking != nil, at.isText:
		case at.isList:
			list := *way[len(way)-1]
			list.Name = scalarField
			record.Fields = []*model.Field{&list}
		default:
			record = way[len(way)-1].Type
		}
		at.schema = declared.below(record, way...)
		at.schema.within = at
		declared.root = at
	})
	return declared.root
}

// follow fills in where the root's names lead in a type, and returns the fields that they pass.
func (r *root) follow(record *model.Type, at *rootField) (way []*model.Field) {
	for i, name := range r.names {
		var known []string
		for _, f := range record.Fields {
			known = append(known, f.Name)
		}
		cell := slices.Index(known, name)
		if cell < 0 {
			at.lacking = r.lacks("the schema has no field %q there%s", name, suggest.Hint(name, known))
			return way
		}
		f := record.Fields[cell]
		way = append(way, f)
		at.cells = append(at.cells, cell)
		if i > 0 {
			at.rescuedAs = append(at.rescuedAs, '.')
		}
		at.rescuedAs = model.AppendPathName(at.rescuedAs, name)
		switch {
		case f.Repeated && i == len(r.names)-1:
			at.isList = true
		case f.Repeated:
			at.lacking = r.lacks("%s is a list; end the root there, and unnest the rest", name)
		case holdsText(f.Type.Kind) && f.Type.Symbols == nil:
			at.isText = true
		case f.Type.Kind != model.Record:
			at.lacking = r.lacks("%s has the type %s, which holds no record", name, f.Type.Kind)
		default:
			record = f.Type
			continue
		}
		break
	}
	return way
}

func (r *root) lacks(format string, args ...any) error {
	cause := fmt.Errorf("the root is %s, and %s", strings.Join(r.names, "."), fmt.Sprintf(format, args...))
	return &fault.Error{Class: fault.BadRecord, ID: fault.InvalidValue, Cause: cause, Remedy: rootRemedy}
}

func holdsText(kind model.Kind) bool {
	return kind == model.String || kind == model.Bytes || kind == model.JSON
}

// inner returns what stands for the records of a declared schema: a change event's row, and then the root within that.
func (s *Source) inner(declared *Schema) *Schema {
	if declared != nil && s.debezium && declared.changeEvent() != nil {
		declared = declared.changeEvent().row
	}
	if declared == nil || s.root == nil || declared.within != nil {
		return declared
	}
	return s.root.in(declared).schema
}

// Unwrap returns the schema that Decode gives for records of a declared schema. It returns nil if the root is
// JSON in a string, whose schema only records can tell. It returns a hold if the schema has no usable root.
func (s *Source) Unwrap(declared *Schema) (*Schema, error) {
	schema := s.inner(declared)
	switch {
	case schema == nil || schema.within == nil:
		return schema, nil
	case schema.within.lacking != nil:
		return nil, fault.Hold(fault.UnknownField, fault.Of(schema.within.lacking).Cause, rootRemedy)
	case schema.within.isText:
		return nil, nil
	default:
		return schema, nil
	}
}

// enterRoot replaces the record on the tape, which has a declared schema, with its root.
func (d *Decoder) enterRoot(ctx context.Context, declared *Schema) (*Schema, error) {
	t := &d.tape
	r := d.source.root
	at := r.in(declared)
	if at.lacking != nil {
		return nil, at.lacking
	}
	cell := t.At(at.cells)
	isNull := cell.Kind == model.Null
	switch {
	case at.isList && (isNull || cell.Kind == model.List):
		cell = tape.Signed(model.Record, int64(t.NewFrame([]tape.Cell{cell})))
	case isNull && !d.hasNoRow():
		return nil, r.errMissing
	case at.isText && (isNull || holdsText(cell.Kind)):
		var text []byte
		if !isNull {
			text = t.Bytes(cell)
		}
		return d.decodeEmbedded(ctx, at, text, r.names[len(at.cells):])
	case !isNull && (at.isText || at.isList || cell.Kind != model.Record):
		return nil, r.errNoRecord
	}
	t.Reroot(cell, len(at.schema.Type().Fields))
	d.rerootUnmapped(at)
	d.schema = at.schema
	return at.schema, nil
}

// hasNoRow reports a change event that may come without its row, and so without a root.
func (d *Decoder) hasNoRow() bool { return d.Op() == Delete || d.Op() == Truncate || d.lacksDocument }

// rerootUnmapped keeps only the unmapped data that is inside the root, under paths that start below it.
func (d *Decoder) rerootUnmapped(at *rootField) {
	t := &d.tape
	if len(t.Unmapped) == 0 {
		return
	}
	image := ""
	if d.Op() == Delete {
		image = "before."
	} else if d.Op() != "" {
		image = "after."
	}
	// The members' names are still escaped as JSON, so the prefix must be too.
	t.Path = append(append(t.Path[:0], image...), at.rescuedAs...)
	d.unmapped = tape.AppendQuoted(d.unmapped[:0], t.Path)
	prefixEnd := len(d.unmapped) - 1
	d.unmapped = append(append(append(d.unmapped, '{'), t.Unmapped...), '}')
	t.Unmapped = t.Unmapped[:0]
	for path, value := range json.Members(d.unmapped[prefixEnd+1:]) {
		rest, isInside := bytes.CutPrefix(path, d.unmapped[1:prefixEnd])
		if !isInside || len(rest) == 0 || rest[0] != '.' && rest[0] != '[' {
			continue
		}
		if len(t.Unmapped) > 0 {
			t.Unmapped = append(t.Unmapped, ',')
		}
		t.Unmapped = append(t.Unmapped, '"')
		if at.isList {
			t.Unmapped = append(t.Unmapped, scalarField...)
		} else {
			rest = rest[1:]
		}
		t.Unmapped = append(append(append(t.Unmapped, rest...), `":`...), value...)
	}
}

// decodeEmbedded reads, as schemaless JSON, what some names lead to in the text of a declared schema's field.
func (d *Decoder) decodeEmbedded(ctx context.Context, at *rootField, text []byte, names []string) (*Schema, error) {
	learned, err := d.decodeBelow(ctx, d.unquoter.Keep(text), names)
	if err != nil {
		return nil, err
	}
	last, _ := at.learned.Load(d.learner)
	if known, _ := last.(*Schema); known != nil && known.compiled == learned.compiled {
		return known, nil
	}
	// The learned keys are the topic's, while the tags and the other versions are those of the schema around them.
	record := *learned.Type()
	record.Tags = at.schema.Type().Tags
	embedded := &Schema{compiled: learned.compiled, learned: true, record: &record, within: at, key: lru.KeyOf([2]any{d.learner, at.schema.key})}
	at.learned.Store(d.learner, embedded)
	return embedded, nil
}

// decodeBelow cuts the root out of JSON text, so that its keys are inferred like those of any record.
func (d *Decoder) decodeBelow(ctx context.Context, text []byte, names []string) (*Schema, error) {
	body, err := d.unquoter.Below(text, names)
	switch {
	case errors.Is(err, json.ErrMissing) && d.hasNoRow():
		body = emptyObject
	case errors.Is(err, json.ErrMissing):
		return nil, d.source.root.errMissing
	case errors.Is(err, json.ErrNoRecord):
		return nil, d.source.root.errNoRecord
	case err != nil:
		return nil, err
	}
	d.producer.body = body
	return d.decodeLearned(ctx, body)
}

var emptyObject = []byte("{}")
