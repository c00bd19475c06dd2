package protosource

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// markEntries makes map entries, as the linker wants them, of the messages that
// claim to be. One that no map could have stays a message: the bytes are the same.
func (d *dialect) markEntries(file *descriptorpb.FileDescriptorProto, claims func(*descriptorpb.DescriptorProto) bool) {
	if d.spelledOut == nil {
		d.spelledOut = map[protoreflect.FullName]bool{}
	}
	var mark func(scope protoreflect.FullName, parent *descriptorpb.DescriptorProto)
	mark = func(scope protoreflect.FullName, parent *descriptorpb.DescriptorProto) {
		for _, message := range parent.GetNestedType() {
			if claims(message) {
				if message.Options == nil {
					message.Options = &descriptorpb.MessageOptions{}
				}
				message.Options.MapEntry = nil
				if adoptEntry(scope, parent, message) {
					d.spelledOut[scope.Append(protoreflect.Name(message.GetName()))] = true
				}
			}
			mark(scope.Append(protoreflect.Name(message.GetName())), message)
		}
	}
	mark(protoreflect.FullName(file.GetPackage()), &descriptorpb.DescriptorProto{NestedType: file.GetMessageType()})
}

// adoptEntry also gives the entry protoc's name for it. Confluent calls that of the field tags tagsEntry.
func adoptEntry(scope protoreflect.FullName, parent, entry *descriptorpb.DescriptorProto) bool {
	qualified := "." + string(scope) + "." + entry.GetName()
	users := slices.DeleteFunc(slices.Clone(parent.GetField()), func(field *descriptorpb.FieldDescriptorProto) bool {
		return field.GetTypeName() != qualified && !strings.HasSuffix(qualified, "."+field.GetTypeName())
	})
	if len(users) != 1 || !isRepeated(users[0]) || !hasEntryShape(entry) {
		return false
	}
	name := camelCase("_"+users[0].GetName()) + "Entry"
	if slices.ContainsFunc(parent.GetNestedType(), func(other *descriptorpb.DescriptorProto) bool { return other != entry && other.GetName() == name }) {
		return false
	}
	entry.Name = &name
	entry.Options.MapEntry = new(true)
	users[0].TypeName = new("." + string(scope) + "." + name)
	return true
}

func hasEntryShape(entry *descriptorpb.DescriptorProto) bool {
	fields := entry.GetField()
	if len(fields) != 2 || len(entry.GetNestedType())+len(entry.GetEnumType())+len(entry.GetOneofDecl()) > 0 {
		return false
	}
	key := fields[0]
	value := fields[1]
	notKeys := []protoreflect.Kind{protoreflect.FloatKind, protoreflect.DoubleKind, protoreflect.BytesKind}
	return key.GetName() == "key" && key.GetNumber() == 1 && !isRepeated(key) &&
		key.GetTypeName() == "" && !slices.Contains(notKeys, protoreflect.Kind(key.GetType())) &&
		value.GetName() == "value" && value.GetNumber() == 2 && !isRepeated(value)
}

func isRepeated(field *descriptorpb.FieldDescriptorProto) bool {
	return field.GetLabel() == descriptorpb.FieldDescriptorProto_LABEL_REPEATED
}

// camelCase drops each underscore, and puts the letter after it in upper case.
func camelCase(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words {
		if i > 0 && word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}
