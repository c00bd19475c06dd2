// Package protobuf compiles a message descriptor into a decoder that fills a tape.
//
// Decoding has two steps, because valid Protobuf may come in any order. The scan
// follows the wire and merges as it goes. Only then is it known which values
// survived, so settling does what depends on that: it drops shadowed map keys,
// checks required fields, and turns well-known messages into scalars.
package protobuf

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/descriptor/internal/tagging"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// denseNumbers is where field and enum numbers stop indexing a slice and go to a map.
const denseNumbers = 2048

// Decoder decodes one message type. It is immutable.
type Decoder struct {
	descriptor protoreflect.MessageDescriptor
	root       *message
	constants  []byte
	// hasZones marks a schema with a google.type.DateTime, whose zone has no column.
	hasZones bool
	// glueIndex is what GlueIndex returns.
	glueIndex uint64
}

// message is a compiled message type. Its frame has a cell per field, in
// declaration order, and then a list of its unknown fields.
type message struct {
	descriptor protoreflect.MessageDescriptor
	record     *model.Type
	fields     []*field
	// shortcuts are indexed by tag.
	shortcuts []shortcut
	dense     []*field
	sparse    map[uint64]*field
	// blank is the frame of a message with nothing on the wire.
	blank []tape.Cell
	// unsettled are the fields that settling must visit.
	unsettled []*field
	wellKnown *wellKnown
}

type field struct {
	kind     protoreflect.Kind
	wireType protowire.Type
	// plain marks a singular field outside any oneof, which a value simply overwrites.
	plain    bool
	repeated bool
	// lateUTF8 marks a string that may legally be invalid on the wire, as long as a later one replaces it.
	lateUTF8 bool
	required bool
	cell     int
	// oneofSiblings are the cells of the other members of the field's oneof.
	oneofSiblings []int
	message       *message
	enum          *enum
	name          string
}

type enum struct {
	dense  []tape.Cell
	sparse map[int32]tape.Cell
	typ    *model.Type
}

// Compile builds the decoder for a message.
func Compile(descriptor protoreflect.MessageDescriptor) *Decoder {
	c := compiler{messages: map[protoreflect.FullName]*message{}, enums: map[protoreflect.FullName]*enum{}}
	c.root = c.message(descriptor)
	c.descriptor = descriptor
	c.findUnsettled()
	c.describeAny(descriptor.ParentFile())
	tagging.Spread(c.root.record, c.root.record.Tags)
	c.glueIndex = countBefore(descriptor.FullName(), descriptor.ParentFile().Messages())
	return &c.Decoder
}

// Type describes the decoded records.
func (d *Decoder) Type() *model.Type { return d.root.record }

// Message returns the descriptor that the decoder was compiled from.
func (d *Decoder) Message() protoreflect.MessageDescriptor { return d.descriptor }

type compiler struct {
	Decoder
	messages map[protoreflect.FullName]*message
	enums    map[protoreflect.FullName]*enum
}

func (c *compiler) message(descriptor protoreflect.MessageDescriptor) *message {
	if m, ok := c.messages[descriptor.FullName()]; ok {
		return m
	}
	fields := descriptor.Fields()
	m := &message{
		descriptor: descriptor,
		record:     &model.Type{Kind: model.Record, Name: string(descriptor.FullName()), Doc: docOf(descriptor), MapEntry: descriptor.IsMapEntry(), Tags: tagsOf(descriptor)},
		sparse:     map[uint64]*field{},
		blank:      make([]tape.Cell, fields.Len()+1),
		wellKnown:  wellKnownOf(descriptor),
	}
	c.messages[descriptor.FullName()] = m
	c.hasZones = c.hasZones || descriptor.FullName() == dateTimeName

	for i := range fields.Len() {
		fd := fields.Get(i)
		f := c.field(fd)
		m.fields = append(m.fields, f)
		m.addShortcut(fd.Number(), f)
		if number := int(fd.Number()); number < denseNumbers {
			m.dense = append(m.dense, make([]*field, max(0, number+1-len(m.dense)))...)
			m.dense[number] = f
		} else {
			m.sparse[uint64(number)] = f
		}
		hasDefault := !f.repeated && (!fd.HasPresence() || descriptor.IsMapEntry())
		if hasDefault && f.message == nil {
			m.blank[i] = zeroOf(fd, f)
		}
		m.record.Fields = append(m.record.Fields, &model.Field{
			Name: f.name, Doc: docOf(fd), Type: typeOf(fd, f), Repeated: f.repeated, Tags: tagsOf(fd), Number: int32(fd.Number()),
			Nullable: !hasDefault && !f.required && !f.repeated,
		})
	}
	return m
}

func (c *compiler) field(fd protoreflect.FieldDescriptor) *field {
	f := &field{
		name: string(fd.Name()), cell: fd.Index(), kind: fd.Kind(), wireType: scalars[fd.Kind()].wireType,
		repeated: fd.Cardinality() == protoreflect.Repeated,
		required: fd.Cardinality() == protoreflect.Required,
		lateUTF8: fd.Kind() == protoreflect.StringKind && fd.ParentFile().Syntax() != protoreflect.Proto3,
	}
	if oneof := fd.ContainingOneof(); oneof != nil {
		for i := range oneof.Fields().Len() {
			if rival := oneof.Fields().Get(i); rival != fd {
				f.oneofSiblings = append(f.oneofSiblings, rival.Index())
			}
		}
	}
	f.plain = !f.repeated && len(f.oneofSiblings) == 0
	if fd.Enum() != nil {
		f.enum = c.enum(fd.Enum())
	}
	if fd.Message() != nil {
		f.message = c.message(fd.Message())
		// A file's default of delimited encoding does not reach into maps.
		if fd.IsMap() || fd.ContainingMessage().IsMapEntry() {
			f.kind = protoreflect.MessageKind
			f.wireType = protowire.BytesType
		}
	}
	return f
}

func (c *compiler) enum(descriptor protoreflect.EnumDescriptor) *enum {
	if e, ok := c.enums[descriptor.FullName()]; ok {
		return e
	}
	e := &enum{sparse: map[int32]tape.Cell{}, typ: &model.Type{Kind: model.String, Doc: docOf(descriptor), Tags: tagsOf(descriptor), Symbols: map[string]int32{}}}
	c.enums[descriptor.FullName()] = e
	// Go backwards, so that the first of several aliases wins.
	for i := descriptor.Values().Len() - 1; i >= 0; i-- {
		value := descriptor.Values().Get(i)
		number := int32(value.Number())
		start := len(c.constants)
		c.constants = append(c.constants, value.Name()...)
		cell := tape.Span(model.String, tape.InConstants, start, len(c.constants))
		e.typ.Symbols[string(value.Name())] = number
		e.sparse[number] = cell
		if number >= 0 && number < denseNumbers {
			e.dense = append(e.dense, make([]tape.Cell, max(0, int(number)+1-len(e.dense)))...)
			e.dense[number] = cell
		}
	}
	return e
}

// findUnsettled repeats until nothing changes, because types may be recursive.
func (c *compiler) findUnsettled() {
	for changed := true; changed; {
		changed = false
		for _, m := range c.messages {
			unsettled := slices.DeleteFunc(slices.Clone(m.fields), func(f *field) bool {
				inner := f.message
				return !f.required && !f.lateUTF8 && (inner == nil || (inner.wellKnown == nil && !inner.record.MapEntry && len(inner.unsettled) == 0))
			})
			changed = changed || len(unsettled) != len(m.unsettled)
			m.unsettled = unsettled
		}
	}
}

var scalars = map[protoreflect.Kind]struct {
	wireType protowire.Type
	kind     model.Kind
}{
	protoreflect.BoolKind:     {protowire.VarintType, model.Bool},
	protoreflect.EnumKind:     {protowire.VarintType, model.String},
	protoreflect.Int32Kind:    {protowire.VarintType, model.Int},
	protoreflect.Sint32Kind:   {protowire.VarintType, model.Int},
	protoreflect.Uint32Kind:   {protowire.VarintType, model.Int},
	protoreflect.Int64Kind:    {protowire.VarintType, model.Int},
	protoreflect.Sint64Kind:   {protowire.VarintType, model.Int},
	protoreflect.Uint64Kind:   {protowire.VarintType, model.Uint},
	protoreflect.Sfixed32Kind: {protowire.Fixed32Type, model.Int},
	protoreflect.Fixed32Kind:  {protowire.Fixed32Type, model.Int},
	protoreflect.FloatKind:    {protowire.Fixed32Type, model.Float},
	protoreflect.Sfixed64Kind: {protowire.Fixed64Type, model.Int},
	protoreflect.Fixed64Kind:  {protowire.Fixed64Type, model.Uint},
	protoreflect.DoubleKind:   {protowire.Fixed64Type, model.Float},
	protoreflect.StringKind:   {protowire.BytesType, model.String},
	protoreflect.BytesKind:    {protowire.BytesType, model.Bytes},
	protoreflect.MessageKind:  {protowire.BytesType, model.Record},
	protoreflect.GroupKind:    {protowire.StartGroupType, model.Record},
}

func typeOf(fd protoreflect.FieldDescriptor, f *field) *model.Type {
	switch {
	case f.enum != nil:
		return f.enum.typ
	case f.message == nil:
		return &model.Type{Kind: scalars[f.kind].kind, Is32Bit: f.kind == protoreflect.FloatKind}
	case f.message.wellKnown == nil:
		return f.message.record
	}
	typ := model.Scalar(f.message.wellKnown.kind)
	typ.Is32Bit = fd.Message().FullName() == floatValueName
	if typ.Kind == model.Decimal {
		typ.Precision, typ.Scale = declaredDigits(fd)
	}
	return typ
}

func zeroOf(fd protoreflect.FieldDescriptor, f *field) tape.Cell {
	if f.enum != nil {
		if cell, named := f.enum.sparse[int32(fd.Default().Enum())]; named {
			return cell
		}
		return f.enum.sparse[int32(fd.Enum().Values().Get(0).Number())]
	}
	return tape.Cell{Kind: scalars[f.kind].kind}
}
