package constraint

import (
	"cmp"
	"fmt"
	"slices"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	pvcel "buf.build/go/protovalidate/cel"
	"cel.dev/cel-go/cel"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/schema/protosource"
)

// Protovalidate translates the options of buf/validate/validate.proto in a message, whose records have a type.
func (b *Builder) Protovalidate(message protoreflect.MessageDescriptor, record *model.Type) *Node {
	files := protosource.WithImports(message.ParentFile())
	if !slices.ContainsFunc(files, func(f protoreflect.FileDescriptor) bool { return f.Package() == "buf.validate" }) {
		return nil
	}
	v := &validator{
		Builder: b, dialects: dialects{message: message, record: record},
		open: map[*model.Type]*Node{}, constrained: map[protoreflect.FullName]bool{},
	}
	// A name or a number that is taken keeps its first extension, which is the built-in one.
	for _, extension := range []protoreflect.ExtensionType{validate.E_Message, validate.E_Oneof, validate.E_Field, validate.E_Predefined} {
		_ = v.extensions.RegisterExtension(extension)
	}
	for _, file := range files {
		for i := range file.Extensions().Len() {
			if extension := file.Extensions().Get(i); extension.ContainingMessage().FullName().Parent() == "buf.validate" {
				_ = v.extensions.RegisterExtension(dynamicpb.NewExtensionType(extension))
			}
		}
	}
	return v.messageNode(message, record, Place{})
}

type validator struct {
	*Builder
	dialects
	// extensions has the schema's predefined rules.
	extensions protoregistry.Types
	// open has the nodes of the enclosing messages, to which a recursive field leads back.
	open        map[*model.Type]*Node
	constrained map[protoreflect.FullName]bool
}

// option reads an option through its wire form, which is the same whichever copy of validate.proto the schema has.
func option[Rules proto.Message](v *validator, of protoreflect.Descriptor, extension protoreflect.ExtensionType) Rules {
	encoded, _ := proto.MarshalOptions{AllowPartial: true}.Marshal(of.Options())
	options := of.Options().ProtoReflect().Type().New().Interface()
	_ = proto.UnmarshalOptions{Resolver: &v.extensions, AllowPartial: true}.Unmarshal(encoded, options) // it was just encoded
	return proto.GetExtension(options, extension).(Rules)
}

// leadsToRules reports whether a message, or any within it, has rules. Others need no visit at each of their paths.
func (v *validator) leadsToRules(message protoreflect.MessageDescriptor, seen map[protoreflect.FullName]bool) bool {
	name := message.FullName()
	if found, isKnown := v.constrained[name]; isKnown || seen[name] {
		return found
	}
	seen[name] = true
	found := option[*validate.MessageRules](v, message, validate.E_Message) != nil
	for i := 0; i < message.Fields().Len() && !found; i++ {
		fd := message.Fields().Get(i)
		found = option[*validate.FieldRules](v, fd, validate.E_Field) != nil ||
			fd.ContainingOneof() != nil && option[*validate.OneofRules](v, fd.ContainingOneof(), validate.E_Oneof) != nil ||
			fd.Message() != nil && v.leadsToRules(fd.Message(), seen)
	}
	return found
}

func (v *validator) messageNode(message protoreflect.MessageDescriptor, record *model.Type, at Place) *Node {
	v.constrained[message.FullName()] = v.leadsToRules(message, map[protoreflect.FullName]bool{})
	switch {
	case record.Kind != model.Record || !v.constrained[message.FullName()]:
		return nil
	case v.open[record] != nil:
		return v.Recur(at, v.open[record])
	}
	n := new(Node)
	v.open[record] = n
	defer delete(v.open, record)

	rules := option[*validate.MessageRules](v, message, validate.E_Message)
	v.addCEL(n, at, rules.GetCel(), rules.GetCelExpression(), cel.ObjectType(string(message.FullName())), &model.Field{Type: record})
	v.skipUnknown(at, rules)
	var exclusive []string
	for _, oneof := range rules.GetOneof() {
		exclusive = append(exclusive, oneof.GetFields()...)
		v.addOneof(n, at, "message.oneof", message, record, oneof.GetFields(), oneof.GetRequired())
	}
	for i := range message.Oneofs().Len() {
		if oneof := message.Oneofs().Get(i); option[*validate.OneofRules](v, oneof, validate.E_Oneof).GetRequired() {
			var names []string
			for j := range oneof.Fields().Len() {
				names = append(names, string(oneof.Fields().Get(j).Name()))
			}
			v.addOneof(n, at, string(oneof.Name())+".required", message, record, names, true)
		}
	}
	var fields []Field
	for i, field := range record.Fields {
		if node := v.fieldNode(message.Fields().Get(i), field, at.Field(field.Name), slices.Contains(exclusive, field.Name)); node != nil {
			fields = append(fields, Field{field.Name, i, node})
		}
	}
	n.AddFields(fields)
	return n.OrNil()
}

func (v *validator) addOneof(n *Node, at Place, keyword string, message protoreflect.MessageDescriptor, record *model.Type, names []string, required bool) {
	var cells []int
	var isSet []Test
	for _, name := range names {
		fd := message.Fields().ByName(protoreflect.Name(name))
		if fd == nil {
			v.Skip(at, keyword, "the message has no field %s", name)
			return
		}
		cells = append(cells, fd.Index())
		isSet = append(isSet, isPopulated(fd, record.Fields[fd.Index()].Type))
	}
	n.Add(v.Rule(at, keyword, names...), Records, func(c *Checker, value tape.Cell) bool {
		set := 0
		for i, cell := range cells {
			if isSet[i](c, c.tape.Field(value, cell)) {
				set++
			}
		}
		return set == 1 || set == 0 && !required
	})
}

// isPopulated is Protobuf's own test of whether a field is set.
func isPopulated(fd protoreflect.FieldDescriptor, typ *model.Type) Test {
	if fd.HasPresence() {
		return func(_ *Checker, value tape.Cell) bool { return !Unset.has(value.Kind) }
	}
	return isNotZero(typ)
}

func isNotZero(typ *model.Type) Test {
	return func(c *Checker, value tape.Cell) bool {
		switch {
		case value.Kind == model.String && typ.Symbols != nil:
			return expr.EnumNumber(c.tape, value, typ) != 0
		case value.Kind == model.String, value.Kind == model.Bytes:
			return value.Size() > 0
		}
		return value.Word != 0
	}
}

// onlyIf returns a node that passes the values for which a test does not hold.
func onlyIf(applies Test, inner *Node) *Node {
	if inner == nil {
		return nil
	}
	n := &Node{IsMap: inner.IsMap}
	n.Add(Unnamed, Any, func(c *Checker, value tape.Cell) bool { return !applies(c, value) || c.Run(inner, value) })
	return n
}

func (v *validator) fieldNode(fd protoreflect.FieldDescriptor, field *model.Field, at Place, isExclusive bool) *Node {
	rules := option[*validate.FieldRules](v, fd, validate.E_Field)
	if rules == nil && fd.Message() == nil || rules.GetIgnore() == validate.Ignore_IGNORE_ALWAYS || !v.Enter(at) {
		return nil
	}
	n := v.valueNode(fd, field, rules, at)
	isSet := isPopulated(fd, field.Type)
	ignoresZero := rules.GetIgnore() == validate.Ignore_IGNORE_IF_ZERO_VALUE || isExclusive && !rules.HasIgnore()
	if !fd.HasPresence() && (ignoresZero || rules.GetRequired()) {
		n = onlyIf(isSet, n)
	}
	if rules.GetRequired() {
		n = cmp.Or(n, new(Node))
		// A field without presence is missing if it is zero, which tells its value.
		if fd.HasPresence() {
			n.Add(v.Structural(at, "required"), Unset, Never)
		} else {
			n.Add(v.Rule(at, "required"), Any, isSet)
		}
	}
	return n
}

// valueNode takes the rules for a field, or for each of its elements. The model's field says which.
func (v *validator) valueNode(fd protoreflect.FieldDescriptor, field *model.Field, rules *validate.FieldRules, at Place) *Node {
	n := &Node{IsMap: fd.IsMap()}
	v.addCEL(n, at, rules.GetCel(), rules.GetCelExpression(), pvcel.ProtoFieldToType(fd, false, !field.Repeated), field)
	v.addStandard(n, fd, field, rules, at)
	switch {
	case fd.IsMap():
		n.AddKeys(v.elementNode(fd.MapKey(), field.Type.Fields[0].Type, rules.GetMap().GetKeys(), at.Field("key")))
		n.AddItems(Maps, v.elementNode(fd.MapValue(), field.Type.Fields[1].Type, rules.GetMap().GetValues(), at.Field("value")))
	case field.Repeated:
		n.AddItems(Arrays, v.elementNode(fd, field.Type, rules.GetRepeated().GetItems(), at.Items()))
	case fd.Message() != nil && n.OrNil() == nil && !rules.GetRequired():
		return v.messageNode(fd.Message(), field.Type, at)
	case fd.Message() != nil:
		n.Include(Records, v.messageNode(fd.Message(), field.Type, at))
	}
	return n.OrNil()
}

func (v *validator) elementNode(fd protoreflect.FieldDescriptor, typ *model.Type, rules *validate.FieldRules, at Place) *Node {
	if rules.GetIgnore() == validate.Ignore_IGNORE_ALWAYS {
		return nil
	}
	n := v.valueNode(fd, &model.Field{Type: typ}, rules, at)
	if rules.GetIgnore() == validate.Ignore_IGNORE_IF_ZERO_VALUE && fd.Message() == nil {
		return onlyIf(isNotZero(typ), n)
	}
	return n
}

// kindsOf returns the cells that a field's rules are about. An unset list is an empty one, and any other unset field passes.
func kindsOf(field *model.Field) Kinds {
	if field.Repeated {
		return Any
	}
	return Any &^ Unset
}

func (v *validator) addCEL(n *Node, at Place, rules []*validate.Rule, bare []string, this *cel.Type, field *model.Field) {
	// A bare expression is its own id, but a name must not quote it.
	for _, text := range bare {
		rules = append(slices.Clip(rules), validate.Rule_builder{Expression: &text}.Build())
	}
	for i, r := range rules {
		keyword := cmp.Or(r.GetId(), fmt.Sprint("cel_", i+1))
		if rule, test := v.compile(at, keyword, v.check(r.GetExpression(), "this", this, nil), field, nil); test != nil {
			n.Add(rule, kindsOf(field), test)
		}
	}
}

func (v *validator) skipUnknown(at Place, rules proto.Message) {
	if len(rules.ProtoReflect().GetUnknown()) > 0 {
		v.Skip(at, "unknown", "a rule is not in the version of protovalidate that weir has")
	}
}
