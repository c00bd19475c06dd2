package descriptor

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// A history may forget no version, so it keeps only an outline of each: its type, without a decoder.
// Versions are mostly alike, and their outlines share every field and type that they have in common.

// These estimate the memory of a part of an outline, of a reference to one, and of an entry in a map of names.
const (
	bytesPerPart      = 256
	bytesPerReference = 8
	bytesPerName      = 64
)

const errOutline = textError("an outline of a schema decodes no record")

// outline takes the place of a schema's decoder.
type outline struct{ record *model.Type }

func (o outline) Type() *model.Type { return o.record }

func (outline) Decode(*tape.Tape, []byte) error { return errOutline }

// outliner makes outlines that share their parts. The zero value is ready to use.
type outliner struct {
	types  map[digest]*model.Type
	fields map[digest]*model.Field
	// bytes estimates the memory of all its outlines.
	bytes int64
	// text is working space for digests.
	text []byte
}

// typeCopy is a type in an outline. It is cyclic if something inside it refers to it.
type typeCopy struct {
	copied         *model.Type
	done, isCyclic bool
}

// outline returns a schema that has only another's type, and with asBeast the type that AsBeast gives it.
func (o *outliner) outline(schema *Schema, asBeast bool) *Schema {
	if o.types == nil {
		o.types = map[digest]*model.Type{}
		o.fields = map[digest]*model.Field{}
	}
	outlined := &Schema{compiled: outline{o.copyType(schema.Type(), map[*model.Type]*typeCopy{})}, key: schema.key}
	if asBeast && schema.AsBeast() != schema {
		outlined.beast.Store(o.outline(schema.AsBeast(), false))
	}
	o.bytes += bytesPerPart
	return outlined
}

func (o *outliner) copyType(t *model.Type, copies map[*model.Type]*typeCopy) *model.Type {
	if t == nil {
		return nil
	}
	if known := copies[t]; known != nil {
		known.isCyclic = known.isCyclic || !known.done
		return known.copied
	}
	copied := new(*t)
	c := &typeCopy{copied: copied}
	copies[t] = c
	copied.Name = strings.Clone(t.Name)
	copied.Doc = ""
	copied.Origin = o.copyType(t.Origin, copies)
	copied.Fields = make([]*model.Field, len(t.Fields))
	for i, f := range t.Fields {
		copied.Fields[i] = o.copyField(f, copies)
	}
	if t.Packed != nil {
		copied.Packed = map[string]*model.Type{}
		for name, packed := range t.Packed {
			copied.Packed[name] = o.copyType(packed, copies)
		}
	}
	c.done = true
	if !c.isCyclic {
		sum := o.digestOf(*copied)
		if known := o.types[sum]; known != nil {
			c.copied = known
			return known
		}
		o.types[sum] = copied
	}
	o.bytes += bytesPerPart + bytesPerReference*int64(len(t.Fields)) + bytesPerName*int64(len(t.Symbols)+len(t.Packed))
	return copied
}

func (o *outliner) copyField(f *model.Field, copies map[*model.Type]*typeCopy) *model.Field {
	copied := new(*f)
	copied.Name = strings.Clone(f.Name) // or it could keep the whole text of its schema
	copied.Doc = ""
	copied.Type = o.copyType(f.Type, copies)
	sum := o.digestOf(*copied)
	if known := o.fields[sum]; known != nil {
		return known
	}
	o.fields[sum] = copied
	o.bytes += bytesPerPart
	return copied
}

// digestOf covers every member of a field or a type. It takes the parts inside by their addresses, which equal parts share.
func (o *outliner) digestOf(part any) digest {
	o.text = fmt.Appendf(o.text[:0], "%#v", part)
	return sha256.Sum256(o.text)
}
