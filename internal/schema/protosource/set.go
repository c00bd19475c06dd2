// Package protosource loads Protobuf descriptors from .proto text and from
// descriptor sets. The well-known, google/type and Confluent imports are built in.
package protosource

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

const maxNamesListed = 12

// Set is a group of linked files.
type Set struct {
	// roots are the files that the user named, as opposed to their imports.
	roots []protoreflect.FileDescriptor
	// spelledOut holds the map entries that were declared as messages, and not implied by map<K, V>.
	spelledOut map[protoreflect.FullName]bool
	// texts has the bytes of each file that was compiled from text, by import path.
	texts *sync.Map
}

// Text returns what a file was compiled from. It is empty for a built-in file, and in a descriptor set.
func (s *Set) Text(path string) string {
	if s.texts != nil {
		if text, ok := s.texts.Load(path); ok {
			return string(text.([]byte))
		}
	}
	return ""
}

// Main returns the file that was asked for, or a descriptor set's last file.
func (s *Set) Main() protoreflect.FileDescriptor { return s.roots[len(s.roots)-1] }

// Message finds a message by its full name, by java_package plus its name as
// Stencil's clients do, or by a bare name that only one message has. The empty
// name picks the only top-level message.
func (s *Set) Message(name string) (protoreflect.MessageDescriptor, error) {
	var topLevel []protoreflect.MessageDescriptor
	for _, file := range s.roots {
		for i := range file.Messages().Len() {
			topLevel = append(topLevel, file.Messages().Get(i))
		}
	}
	if name == "" {
		if len(topLevel) == 1 {
			return topLevel[0], nil
		}
		return nil, fmt.Errorf("name the message to read, in schema.message or with --message; the schema has %s", listNames(topLevel))
	}

	name = strings.TrimPrefix(name, ".")
	all := s.messages()
	for _, nameOf := range []func(protoreflect.MessageDescriptor) string{fullName, javaName, localName} {
		matches := slices.DeleteFunc(slices.Clone(all), func(m protoreflect.MessageDescriptor) bool { return nameOf(m) != name })
		if len(matches) == 1 {
			return matches[0], nil
		}
		if len(matches) > 1 {
			return nil, fmt.Errorf("message %q is ambiguous; use one of %s", name, listNames(matches))
		}
	}
	return nil, fmt.Errorf("no message is named %q; the schema has %s", name, listNames(topLevel))
}

// Fields counts those of all messages, in the imports too, but for the files that are part of the program.
func (s *Set) Fields() (count int) {
	for _, message := range s.messages() {
		if !strings.HasPrefix(message.ParentFile().Path(), "google/") {
			count += 1 + message.Fields().Len()
		}
	}
	return count
}

func (s *Set) messages() []protoreflect.MessageDescriptor {
	var all []protoreflect.MessageDescriptor
	var addMessages func(protoreflect.MessageDescriptors)
	addMessages = func(messages protoreflect.MessageDescriptors) {
		for i := range messages.Len() {
			if message := messages.Get(i); !message.IsMapEntry() {
				all = append(all, message)
				addMessages(message.Messages())
			}
		}
	}
	for _, file := range WithImports(s.roots...) {
		addMessages(file.Messages())
	}
	return all
}

// WithImports lists files, each followed by all that it imports, and none twice.
func WithImports(files ...protoreflect.FileDescriptor) (all []protoreflect.FileDescriptor) {
	seen := map[string]bool{}
	var add func(protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		if seen[file.Path()] {
			return
		}
		seen[file.Path()] = true
		all = append(all, file)
		for i := range file.Imports().Len() {
			add(file.Imports().Get(i).FileDescriptor)
		}
	}
	for _, file := range files {
		add(file)
	}
	return all
}

func fullName(m protoreflect.MessageDescriptor) string { return string(m.FullName()) }

func localName(m protoreflect.MessageDescriptor) string {
	return strings.TrimPrefix(fullName(m), string(m.ParentFile().Package())+".")
}

func javaName(m protoreflect.MessageDescriptor) string {
	options, _ := m.ParentFile().Options().(*descriptorpb.FileOptions)
	return options.GetJavaPackage() + "." + localName(m)
}

func listNames(messages []protoreflect.MessageDescriptor) string {
	if len(messages) == 0 {
		return "no message"
	}
	var names []string
	for _, message := range messages[:min(len(messages), maxNamesListed)] {
		names = append(names, fullName(message))
	}
	if more := len(messages) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}
