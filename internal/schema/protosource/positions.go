package protosource

import "google.golang.org/protobuf/reflect/protoreflect"

// MessageAt follows a registry frame's indexes through the main file's messages.
//
// It counts what the schema declares, as Confluent's deserializer does. Producers
// that register a descriptor count its map entries, and the registry then spells
// those out. Java's skips them when it normalizes, and the registry then says map<K, V>.
func (s *Set) MessageAt(indexes []int) (protoreflect.MessageDescriptor, bool) {
	var message protoreflect.MessageDescriptor
	siblings := indexedFile(s.Main()).Messages()
	for _, index := range indexes {
		message = s.siblingAt(siblings, index)
		if message == nil || message.IsMapEntry() {
			return nil, false
		}
		siblings = message.Messages()
	}
	return message, message != nil
}

// indexedFile looks through a file that only passes another on.
func indexedFile(file protoreflect.FileDescriptor) protoreflect.FileDescriptor {
	if imports := file.Imports(); file.Messages().Len() == 0 && imports.Len() == 1 && imports.Get(0).IsPublic {
		return imports.Get(0).FileDescriptor
	}
	return file
}

func (s *Set) siblingAt(siblings protoreflect.MessageDescriptors, index int) protoreflect.MessageDescriptor {
	var declared []protoreflect.MessageDescriptor
	for i := range siblings.Len() {
		if sibling := siblings.Get(i); !sibling.IsMapEntry() || s.spelledOut[sibling.FullName()] {
			declared = append(declared, sibling)
		}
	}
	switch last := len(declared) - 1; {
	case index < 0 || index >= siblings.Len() || last < 0:
		return nil
	case index <= last:
		return declared[index]
	case last == 0 || index == siblings.Len()-1:
		// Python's serializer counts entries even when it has the registry normalize. The
		// registry moves fields above messages, so only these two cases have one meaning.
		return declared[last]
	default:
		return nil
	}
}
