package protobuf

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	pr "google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/descriptor/internal/flow"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/model"
)

const sameTypeRemedy = "give the field the source's type in the target"

// resolver pairs a source's fields with a target's by name.
type resolver struct {
	messages map[messagePair]*messageMove
}

type messagePair struct {
	source, target *message
	node           *hide.Node
}

// Project compiles a projection from d's records to a target's. It fails if it cannot write them and keep hidden fields hidden.
// With positions, as Tape.At takes them, it projects the nested message that they lead to.
func (d *Decoder) Project(target *Decoder, view *hide.View, positions ...int) (*Projection, []flow.Edge, error) {
	c := resolver{messages: map[messagePair]*messageMove{}}
	source := d.root
	for _, position := range positions {
		source = source.fields[position].message
	}
	root, err := c.message(source, target.root, view.Root(), "")
	if err != nil {
		return nil, nil, err
	}
	return &Projection{root: root, positions: positions, key: view.Key()}, []flow.Edge{{Into: &root.flow}}, nil
}

func (c *resolver) message(source, target *message, node *hide.Node, parent string) (*messageMove, error) {
	pair := messagePair{source, target, node}
	if known := c.messages[pair]; known != nil {
		return known, nil
	}
	plan := &messageMove{}
	c.messages[pair] = plan
	// filling has the source's first field for each of the target's oneofs.
	filling := map[pr.OneofDescriptor]pr.FieldDescriptor{}
	for _, to := range target.fields {
		toField := target.descriptor.Fields().Get(to.cell)
		fromField := source.descriptor.Fields().ByName(pr.Name(to.name))
		path := model.Path(parent, to.name)
		if fromField == nil {
			if to.required {
				return nil, flow.Conflict(path, "make it optional in the target, or take it out", "the source lacks it, and the target requires it")
			}
			plan.flow.Unfilled = append(plan.flow.Unfilled, to.name)
			continue
		}
		from := source.fields[fromField.Index()]
		treatment, inner := node.Field(from.cell)
		if treatment == hide.Hidden {
			switch {
			case target.record.MapEntry:
				return nil, flow.Forbidden(path, "a map's key or value cannot be left out")
			case to.required:
				return nil, flow.Forbidden(path, "the target requires it")
			}
			plan.flow.Forbidden = append(plan.flow.Forbidden, to.name)
			continue
		}
		if err := checkCardinality(fromField, toField, filling, path); err != nil {
			return nil, err
		}
		m := fieldMove{
			cell: from.cell, tag: protowire.EncodeTag(toField.Number(), to.wireType), kind: to.kind, wireType: to.wireType,
			repeated: to.repeated, packed: toField.IsPacked(), path: path,
			skipsZero: !to.repeated && !toField.HasPresence() && !target.record.MapEntry,
		}
		if m.packed {
			m.tag = protowire.EncodeTag(toField.Number(), protowire.BytesType)
		}
		edge, err := c.value(&m, side{from, fromField}, side{to, toField}, treatment, inner)
		if err != nil {
			return nil, err
		}
		edge.Source = to.name
		edge.Target = to.name
		plan.fields = append(plan.fields, m)
		plan.flow.Edges = append(plan.flow.Edges, edge)
	}
	return plan, nil
}

// checkCardinality refuses a target that could not hold all of a field's values, or that needs one where there is none.
func checkCardinality(from, to pr.FieldDescriptor, filling map[pr.OneofDescriptor]pr.FieldDescriptor, path string) error {
	switch {
	case from.IsMap() != to.IsMap() || from.IsList() != to.IsList():
		return errType(from, to, path)
	case to.Cardinality() == pr.Required && from.Cardinality() != pr.Required && from.HasPresence():
		return flow.Conflict(path, "make it optional in the target", "the source can leave it unset, and the target requires it")
	}
	if oneof := to.ContainingOneof(); oneof != nil {
		if first := filling[oneof]; first == nil {
			filling[oneof] = from
		} else if from.ContainingOneof() == nil || from.ContainingOneof() != first.ContainingOneof() {
			return flow.Conflict(path, "take it out of the target's oneof",
				"the source can set both it and %s, and the target's oneof %s holds one", first.Name(), oneof.Name())
		}
	}
	return nil
}

func errType(from, to pr.FieldDescriptor, path string) error {
	return flow.Conflict(path, sameTypeRemedy, "the source has %s, which cannot be written as %s", typeName(from), typeName(to))
}

func typeName(fd pr.FieldDescriptor) string {
	name := fd.Kind().String()
	switch {
	case fd.IsMap():
		return "map<" + typeName(fd.MapKey()) + ", " + typeName(fd.MapValue()) + ">"
	case fd.Message() != nil:
		name = string(fd.Message().FullName())
	case fd.Enum() != nil:
		name = "enum " + string(fd.Enum().FullName())
	}
	if fd.IsList() {
		return "repeated " + name
	}
	return name
}

type side struct {
	*field
	descriptor pr.FieldDescriptor
}

var (
	signed32   = []pr.Kind{pr.Int32Kind, pr.Sint32Kind, pr.Sfixed32Kind}
	signed64   = []pr.Kind{pr.Int64Kind, pr.Sint64Kind, pr.Sfixed64Kind}
	unsigned32 = []pr.Kind{pr.Uint32Kind, pr.Fixed32Kind}
	unsigned64 = []pr.Kind{pr.Uint64Kind, pr.Fixed64Kind}
)

// holds reports whether one scalar type has every value of another. Bytes are checked one by one for a string.
func holds(to, from pr.Kind) bool {
	wider := []pr.Kind{from}
	switch {
	case slices.Contains(signed32, from):
		wider = slices.Concat(signed32, signed64)
	case slices.Contains(signed64, from):
		wider = signed64
	case slices.Contains(unsigned32, from):
		wider = slices.Concat(unsigned32, unsigned64, signed64)
	case slices.Contains(unsigned64, from):
		wider = unsigned64
	case from == pr.FloatKind:
		wider = []pr.Kind{pr.FloatKind, pr.DoubleKind}
	case from == pr.StringKind || from == pr.BytesKind:
		wider = []pr.Kind{pr.StringKind, pr.BytesKind}
	case from == pr.EnumKind:
		wider = []pr.Kind{pr.EnumKind, pr.StringKind}
	}
	return slices.Contains(wider, to)
}

func (c *resolver) value(m *fieldMove, from, to side, treatment hide.Treatment, node *hide.Node) (edge flow.Edge, err error) {
	isRecord := from.message != nil && from.message.wellKnown == nil && len(from.message.fields) > 0
	switch {
	case node.IsPacked() && to.kind == pr.BytesKind:
		m.repacks = node
	case treatment == hide.Partial && !isRecord:
		return edge, flow.Forbidden(m.path, "only a message with fields of its own can be hidden in part")
	case treatment == hide.Hashed:
		isWrapped := to.message != nil && to.message.wellKnown != nil && to.message.record.Name == "google.protobuf.StringValue"
		if to.kind != pr.StringKind && !isWrapped {
			return edge, flow.Conflict(m.path, "give the field the type string in the target", "the output gets its hash, and the target has %s", typeName(to.descriptor))
		}
		m.hashed = true
		edge.Hashed = true
	case from.message != nil && to.message != nil:
		// A message that stands for a time or a number means just that, whatever its fields are called.
		if from.message.wellKnown != to.message.wellKnown {
			return edge, flow.Conflict(m.path, sameTypeRemedy, "the source has %s and the target has %s, so its values would change their meaning",
				typeName(from.descriptor), typeName(to.descriptor))
		}
		if m.message, err = c.message(from.message, to.message, node, m.path); err == nil && from.message.wellKnown == nil && len(from.message.fields)+len(to.message.fields) > 0 {
			edge.Into = &m.message.flow
		}
	case from.message != nil || !holds(to.kind, from.kind):
		err = errType(from.descriptor, to.descriptor, m.path)
	case to.enum != nil:
		m.enum, err = resolveEnum(from, to.descriptor.Enum(), m.path)
	default:
		m.checksText = from.kind == pr.BytesKind && to.kind == pr.StringKind
	}
	return edge, err
}

func resolveEnum(from side, to pr.EnumDescriptor, path string) (*enumMove, error) {
	m := &enumMove{numbers: map[uint64]int32{}, target: to.Values(), keepsNumbers: !to.IsClosed()}
	values := from.descriptor.Enum().Values()
	// Any of a number's aliases may match. Go backwards, so that the first one wins.
	for i := values.Len() - 1; i >= 0; i-- {
		value := values.Get(i)
		if named := to.Values().ByName(value.Name()); named != nil {
			m.numbers[from.enum.sparse[int32(value.Number())].Word] = int32(named.Number())
			m.keepsNumbers = m.keepsNumbers && named.Number() == value.Number()
		}
	}
	for i := range values.Len() {
		if _, found := m.numbers[from.enum.sparse[int32(values.Get(i).Number())].Word]; !found {
			return nil, flow.Conflict(path, "add the value to the target's enum, or make the field a string", "the target's enum lacks the value %s", values.Get(i).Name())
		}
	}
	return m, nil
}
