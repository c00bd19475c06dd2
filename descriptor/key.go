package descriptor

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// The formats that only a key can have, which can be Bytes too. Int is 4 or 8 bytes, big-endian, as Kafka's own serializers write.
const (
	String Format = "string"
	Int    Format = "int"
)

const (
	keySchemaHeader = "__key_schema_id"
	// scalarField names the one field that a key or a record gets if it is a single value.
	scalarField = "value"
)

var errKeyFormat = &fault.Error{
	Class: fault.BadRecord, ID: fault.Undecodable, Cause: textError("it is not in the expected format"), Remedy: "say what it is with key_format",
}

var errGlueKey = fault.Record(fault.Undecodable, "it has AWS Glue's frame, which weir reads only before a value")

// scalar reads a key or a record that is one value.
type scalar struct {
	typ *model.Type
	// misfit is the error for bytes that are no such value.
	misfit error
}

func newScalar(kind model.Kind, misfit error) scalar {
	return scalar{&model.Type{Kind: model.Record, Fields: []*model.Field{{Name: scalarField, Type: model.Scalar(kind)}}}, misfit}
}

func scalarSchema(kind model.Kind) *Schema { return &Schema{compiled: newScalar(kind, errKeyFormat)} }

var scalarSchemas = map[Format]*Schema{String: scalarSchema(model.String), Bytes: scalarSchema(model.Bytes), Int: scalarSchema(model.Int)}

func (k scalar) Type() *model.Type { return k.typ }

func (k scalar) Decode(t *tape.Tape, key []byte) error {
	t.Reset(key, nil)
	cell := tape.Span(k.typ.Fields[0].Type.Kind, tape.InRecord, 0, len(key))
	switch {
	case cell.Kind == model.Int && len(key) == 4:
		cell = tape.Signed(model.Int, int64(int32(binary.BigEndian.Uint32(key))))
	case cell.Kind == model.Int && len(key) == 8:
		cell = tape.Signed(model.Int, int64(binary.BigEndian.Uint64(key)))
	case cell.Kind == model.Int, cell.Kind == model.String && !utf8.Valid(key):
		return k.misfit
	}
	t.Cells = append(t.Cells, cell)
	return nil
}

// DecodeKey parses the key of the record that was last decoded. It returns the key's schema, or nil if there is no usable key.
func (d *Decoder) DecodeKey(ctx context.Context) (*Schema, error) {
	if d.record.Key == nil {
		return nil, nil
	}
	if d.keys == nil {
		d.keys = new(Decoder)
	}
	if d.keys.source == nil {
		d.keys.Begin(d.source.keys, Origin{Topic: d.origin.Topic})
		d.keys.sampler = d.sampler
	}
	schema, err := d.keys.decodeKey(ctx, d.record)
	if err != nil && fault.Of(err).Class == fault.BadRecord {
		return nil, fault.Record(fault.Of(err).ID, "the record's key: %v", err)
	}
	return schema, err
}

// KeyOnTape is DecodeKey, and also copies the key to the record's tape, for expressions to read. Its type is nil if there is no usable key.
func (d *Decoder) KeyOnTape(ctx context.Context) (tape.Cell, *model.Type, error) {
	schema, err := d.DecodeKey(ctx)
	if schema == nil || err != nil {
		return tape.Cell{}, nil, err
	}
	d.tape.Grow(1) // no element may be in cell 0
	cell := d.tape.Copy(&d.keys.tape, tape.Root, schema.Type())
	if d.tape.Full() {
		return tape.Cell{}, nil, tape.ErrTooManyValues
	}
	return cell, schema.Type(), nil
}

func (d *Decoder) decodeKey(ctx context.Context, record *Record) (*Schema, error) {
	key := record.Key
	format := d.source.format
	if schema := scalarSchemas[format]; schema != nil {
		return d.decodeWith(schema, key)
	}
	for _, header := range slices.Backward(record.Headers) {
		if string(header.Key) == keySchemaHeader && header.Value != nil {
			return d.decodeFramed(ctx, header.Value, key, false)
		}
	}
	text := bytes.TrimSpace(key)
	switch {
	case hasFrame(key):
		return d.decodeFramed(ctx, key, nil, true)
	case hasGlueFrame(key):
		return nil, errGlueKey
	case format == Avro, format == Protobuf:
		return nil, errKeyFormat
	case bytes.HasPrefix(text, []byte("{")):
		return d.decodeJSON(ctx, key)
	case bytes.HasPrefix(text, []byte("Struct{")):
		return nil, nil // Connect's StringConverter prints a record so, which matches no row's key
	case bytes.HasPrefix(text, []byte(`"`)):
		if unquoted, err := jsontext.AppendUnquote(nil, text); err == nil {
			key = unquoted
		}
	case bytes.ContainsFunc(key, func(r rune) bool { return r < '\t' }): // a number's bytes, more likely than text
		return nil, errKeyFormat
	}
	return d.decodeWith(scalarSchemas[String], key)
}
