package fakesr

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// wireFamily groups the kinds that read each other's bytes.
var wireFamily = map[protoreflect.Kind]protoreflect.Kind{
	protoreflect.Int32Kind:    protoreflect.Int64Kind,
	protoreflect.Uint32Kind:   protoreflect.Int64Kind,
	protoreflect.Uint64Kind:   protoreflect.Int64Kind,
	protoreflect.BoolKind:     protoreflect.Int64Kind,
	protoreflect.EnumKind:     protoreflect.Int64Kind,
	protoreflect.Sint32Kind:   protoreflect.Sint64Kind,
	protoreflect.Sfixed32Kind: protoreflect.Fixed32Kind,
	protoreflect.Sfixed64Kind: protoreflect.Fixed64Kind,
	protoreflect.StringKind:   protoreflect.BytesKind,
}

func family(f protoreflect.FieldDescriptor) protoreflect.Kind {
	return cmp.Or(wireFamily[f.Kind()], f.Kind())
}

func (s protobufSchema) cannotRead(writer parsedSchema) []string {
	w, ok := writer.(protobufSchema)
	if !ok {
		return otherFormat
	}
	if s.file.Package() != w.file.Package() {
		return []string{fmt.Sprintf("package %q is read as %q", w.file.Package(), s.file.Package())}
	}
	d := protobufDiff{seen: map[protoreflect.FullName]bool{}}
	d.declarations(s.file.Messages(), w.file.Messages())
	return d.problems
}

// A protobufDiff pairs messages by name and fields by number.
type protobufDiff struct {
	seen     map[protoreflect.FullName]bool
	problems []string
}

func (d *protobufDiff) report(at protoreflect.Descriptor, format string, args ...any) {
	d.problems = append(d.problems, string(at.FullName())+": "+fmt.Sprintf(format, args...))
}

func (d *protobufDiff) declarations(reader, writer protoreflect.MessageDescriptors) {
	for i := range writer.Len() {
		w := writer.Get(i)
		if w.IsMapEntry() {
			continue // compared through its field, whose name may change
		}
		if r := reader.ByName(w.Name()); r == nil {
			d.report(w, "the reader lacks this message")
		} else {
			d.message(r, w)
			d.declarations(r.Messages(), w.Messages())
		}
	}
}

func (d *protobufDiff) message(reader, writer protoreflect.MessageDescriptor) {
	if d.seen[writer.FullName()] {
		return
	}
	d.seen[writer.FullName()] = true

	for i := range writer.Fields().Len() {
		w := writer.Fields().Get(i)
		switch r := reader.Fields().ByNumber(w.Number()); {
		case r != nil:
			d.field(r, w)
		case w.Cardinality() == protoreflect.Required:
			d.report(w, "the reader lacks this required field")
		case realOneof(w) != nil && reader.Oneofs().ByName(realOneof(w).Name()) != nil:
			d.report(w, "the reader's oneof lacks this member")
		}
	}
	for i := range reader.RequiredNumbers().Len() {
		number := reader.RequiredNumbers().Get(i)
		if w := writer.Fields().ByNumber(number); w == nil || w.Cardinality() != protoreflect.Required {
			d.report(reader.Fields().ByNumber(number), "the reader requires this field and the writer does not")
		}
	}
	for i := range reader.Oneofs().Len() {
		d.oneof(reader.Oneofs().Get(i), writer)
	}
}

func (d *protobufDiff) field(r, w protoreflect.FieldDescriptor) {
	lengthDelimited := family(w) == protoreflect.BytesKind || w.Message() != nil
	switch {
	case family(r) != family(w):
		d.report(w, "%v is read as %v", w.Kind(), r.Kind())
	case r.IsMap() != w.IsMap():
		d.report(w, "only one side is a map")
	case r.IsList() != w.IsList() && !lengthDelimited:
		d.report(w, "only one side is repeated")
	case w.Message() == nil:
	case !w.IsMap() && r.Message().FullName() != w.Message().FullName():
		d.report(w, "%s is read as %s", w.Message().FullName(), r.Message().FullName())
	default:
		d.message(r.Message(), w.Message())
	}
}

// oneof refuses members that the writer could set together, since all but one would be lost.
func (d *protobufDiff) oneof(reader protoreflect.OneofDescriptor, writer protoreflect.MessageDescriptor) {
	independent := map[protoreflect.FullName]bool{}
	for i := range reader.Fields().Len() {
		w := writer.Fields().ByNumber(reader.Fields().Get(i).Number())
		switch {
		case w == nil:
		case realOneof(w) != nil:
			independent[realOneof(w).FullName()] = true
		default:
			independent[w.FullName()] = true
		}
	}
	if len(independent) > 1 {
		d.report(reader, "the writer can set several members of this oneof at once")
	}
}

func realOneof(f protoreflect.FieldDescriptor) protoreflect.OneofDescriptor {
	if o := f.ContainingOneof(); o != nil && !o.IsSynthetic() {
		return o
	}
	return nil
}
