package fakesr

import (
	"context"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jhump/protoreflect/v2/protoprint"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/weir/weir/internal/schema/protosource"
)

// mainFile names the schema itself; only its dependencies have import paths.
const mainFile = "default"

type protobufSchema struct {
	source     string
	file       protoreflect.FileDescriptor
	descriptor []byte
}

// parseProtobuf takes .proto text or, as Confluent's Python and .NET serializers send
// it, a FileDescriptorProto in base64. Text is never valid base64: it has semicolons or braces.
func parseProtobuf(ctx context.Context, text string, dependencies []dependency) (parsedSchema, error) {
	if data, err := base64.StdEncoding.DecodeString(text); err == nil {
		if text, err = printDescriptor(ctx, data, dependencies); err != nil {
			return nil, fmt.Errorf("serialized descriptor: %w", err)
		}
	}
	file, err := compile(ctx, text, dependencies)
	if err != nil {
		return nil, err
	}
	fd := protodesc.ToFileDescriptorProto(file)
	fd.SourceCodeInfo = nil
	descriptor, err := proto.MarshalOptions{Deterministic: true}.Marshal(fd)
	if err != nil {
		return nil, err
	}
	return protobufSchema{text, file, descriptor}, nil
}

func (s protobufSchema) text() string       { return s.source }
func (s protobufSchema) serialized() string { return base64.StdEncoding.EncodeToString(s.descriptor) }

var mapEntryOption = regexp.MustCompile(`\boption\s+map_entry\b`)

// identity tells the two spellings of a map apart, because message indexes count differently in them.
func (s protobufSchema) identity() []byte {
	if mapEntryOption.MatchString(s.source) {
		return append(slices.Clip(s.descriptor), "map_entry"...)
	}
	return s.descriptor
}

func compile(ctx context.Context, text string, dependencies []dependency) (protoreflect.FileDescriptor, error) {
	sources := map[string]string{}
	for _, d := range dependencies {
		sources[d.name] = d.text
	}
	sources[mainFile] = text
	set, err := protosource.Compile(ctx, mainFile, sources)
	if err != nil {
		return nil, err
	}
	return set.Main(), nil
}

func printDescriptor(ctx context.Context, data []byte, dependencies []dependency) (string, error) {
	fd := new(descriptorpb.FileDescriptorProto)
	if err := proto.Unmarshal(data, fd); err != nil {
		return "", err
	}
	// A file of nothing but the imports resolves references and built-ins alike.
	var imports strings.Builder
	imports.WriteString(`syntax = "proto3";`)
	for _, path := range fd.GetDependency() {
		fmt.Fprintf(&imports, "import %q;", path)
	}
	importer, err := compile(ctx, imports.String(), dependencies)
	if err != nil {
		return "", err
	}
	files := new(protoregistry.Files)
	for _, imported := range protosource.WithImports(importer)[1:] {
		if err := files.RegisterFile(imported); err != nil {
			return "", err
		}
	}

	fd.Name = new(mainFile)
	fd.SourceCodeInfo = new(descriptorpb.SourceCodeInfo)
	for i, message := range fd.GetMessageType() {
		spellOutMaps(message)
		layOut(fd.SourceCodeInfo, []int32{fileMessagesTag, int32(i)}, message)
	}
	file, err := protodesc.NewFile(fd, files)
	if err != nil {
		return "", err
	}
	return (&protoprint.Printer{Compact: true}).PrintProtoToString(file)
}

// spellOutMaps has the printer declare each map's entry as a message, as Confluent does.
// That tells a reader that the producer counted entries among its message indexes.
func spellOutMaps(message *descriptorpb.DescriptorProto) {
	if message.GetOptions().GetMapEntry() {
		message.Options = &descriptorpb.MessageOptions{UninterpretedOption: []*descriptorpb.UninterpretedOption{{
			Name:            []*descriptorpb.UninterpretedOption_NamePart{{NamePart: new("map_entry"), IsExtension: new(false)}},
			IdentifierValue: new("true"),
		}}}
	}
	for _, nested := range message.GetNestedType() {
		spellOutMaps(nested)
	}
}

// Field numbers in descriptor.proto, which source locations use as path elements.
const (
	fileMessagesTag  = 4
	messageFieldsTag = 2
	messageNestedTag = 3
)

// layOut gives a message's fields and nested messages source lines, which the printer
// follows. Records name their message by position, and a group field declares a
// nested message, so printing all fields first would move the messages declared above a group.
func layOut(info *descriptorpb.SourceCodeInfo, path []int32, message *descriptorpb.DescriptorProto) {
	child := func(tag int32, index int) []int32 { return append(slices.Clone(path), tag, int32(index)) }
	place := func(path []int32) {
		line := int32(len(info.Location))
		info.Location = append(info.Location, &descriptorpb.SourceCodeInfo_Location{Path: path, Span: []int32{line, 0, 1}})
	}
	nested := message.GetNestedType()
	placed := 0
	placeNestedBefore := func(end int) {
		for ; placed < end; placed++ {
			layOut(info, child(messageNestedTag, placed), nested[placed])
		}
	}

	place(path)
	for i, field := range message.GetField() {
		placeNestedBefore(slices.IndexFunc(nested, func(n *descriptorpb.DescriptorProto) bool {
			declaredByField := field.GetType() == descriptorpb.FieldDescriptorProto_TYPE_GROUP
			return declaredByField && strings.HasSuffix(field.GetTypeName(), "."+n.GetName())
		}))
		place(child(messageFieldsTag, i))
	}
	placeNestedBefore(len(nested))
}
