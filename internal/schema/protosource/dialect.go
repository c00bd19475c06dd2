package protosource

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"github.com/bufbuild/protocompile/sourceinfo"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// dialect reads what registries serve and protoc would refuse: a descriptor in
// base64, map entries that are spelled out, and Confluent's options without
// their import. The compiler calls it from several goroutines.
type dialect struct {
	mu         sync.Mutex
	spelledOut map[protoreflect.FullName]bool
	// serialized lists the files that no parser has checked.
	serialized []string
}

func (d *dialect) read(path string, text []byte) (protocompile.SearchResult, error) {
	// Text is never valid base64: it has semicolons or braces.
	if data, err := base64.StdEncoding.AppendDecode(nil, bytes.TrimSpace(text)); err == nil && len(data) > 0 {
		file, err := d.readSerialized(path, data)
		return protocompile.SearchResult{Proto: file}, err
	}
	if file := d.readLax(path, text); file != nil {
		return protocompile.SearchResult{Proto: file}, nil
	}
	return protocompile.SearchResult{Source: bytes.NewReader(text)}, nil
}

func (d *dialect) readSerialized(path string, data []byte) (*descriptorpb.FileDescriptorProto, error) {
	file := new(descriptorpb.FileDescriptorProto)
	if err := proto.Unmarshal(data, file); err != nil {
		return nil, fmt.Errorf("%s is neither .proto text nor a file descriptor in base64", path)
	}
	// Importers know it by the reference's name, whatever its producer called it.
	file.Name = &path
	fillJSONNames(file.GetMessageType())
	d.mu.Lock()
	defer d.mu.Unlock()
	d.serialized = append(d.serialized, path)
	d.markEntries(file, func(message *descriptorpb.DescriptorProto) bool { return message.GetOptions().GetMapEntry() })
	return file, nil
}

// fillJSONNames adds what generated code leaves out of its descriptors, and the linker takes for empty names.
func fillJSONNames(messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		for _, field := range message.GetField() {
			if field.JsonName == nil {
				field.JsonName = new(camelCase(field.GetName()))
			}
		}
		fillJSONNames(message.GetNestedType())
	}
}

// readLax returns nil for a text that needs no mending or does not parse.
// The compiler reads that itself, and so can say where its mistakes are.
func (d *dialect) readLax(path string, text []byte) *descriptorpb.FileDescriptorProto {
	if !bytes.Contains(text, []byte("map_entry")) && !bytes.Contains(text, []byte("_meta)")) {
		return nil
	}
	tree, err := parser.Parse(path, bytes.NewReader(text), reporter.NewHandler(nil))
	if err != nil {
		return nil
	}
	entries := takeMapEntryOptions(tree)
	usesMeta := usesConfluentOption(tree)
	parsed, err := parser.ResultFromAST(tree, true, reporter.NewHandler(nil))
	if err != nil {
		return nil
	}
	file := parsed.FileDescriptorProto()
	lacksMeta := usesMeta && !slices.Contains(file.GetDependency(), confluentMeta)
	if len(entries) == 0 && !lacksMeta {
		return nil
	}
	if lacksMeta {
		file.Dependency = append(file.Dependency, confluentMeta)
	}
	file.SourceCodeInfo = sourceinfo.GenerateSourceInfo(tree, nil)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.markEntries(file, func(message *descriptorpb.DescriptorProto) bool { return entries[parsed.MessageNode(message)] })
	return file
}

// takeMapEntryOptions removes each map_entry option, and returns the value that its message had.
func takeMapEntryOptions(tree *ast.FileNode) map[ast.Node]bool {
	entries := map[ast.Node]bool{}
	_ = ast.Walk(tree, &ast.SimpleVisitor{DoVisitMessageNode: func(message *ast.MessageNode) error {
		message.Decls = slices.DeleteFunc(message.Decls, func(element ast.MessageElement) bool {
			option, ok := element.(*ast.OptionNode)
			if !ok || len(option.Name.Parts) != 1 || option.Name.Parts[0].Value() != "map_entry" {
				return false
			}
			entries[message] = option.Val.Value() == ast.Identifier("true")
			return true
		})
		return nil
	}})
	return entries
}

func usesConfluentOption(tree *ast.FileNode) (found bool) {
	_ = ast.Walk(tree, &ast.SimpleVisitor{DoVisitFieldReferenceNode: func(option *ast.FieldReferenceNode) error {
		name := strings.TrimPrefix(string(option.Name.AsIdentifier()), ".")
		found = found || strings.HasPrefix(name, "confluent.") && strings.HasSuffix(name, "_meta")
		return nil
	}})
	return found
}

// check validates the serialized files, which the linker takes on trust.
func (d *dialect) check(main linker.File) error {
	if len(d.serialized) == 0 {
		return nil
	}
	seen := map[string]bool{}
	for files := []linker.File{main}; len(files) > 0; files = files[1:] {
		file := files[0]
		if slices.Contains(d.serialized, file.Path()) {
			if _, err := protodesc.NewFile(protodesc.ToFileDescriptorProto(file), linker.ResolverFromFile(file)); err != nil {
				return fmt.Errorf("%s: %w", file.Path(), err)
			}
		}
		for i := range file.Imports().Len() {
			if path := file.Imports().Get(i).Path(); !seen[path] {
				seen[path] = true
				files = append(files, file.FindImportByPath(path))
			}
		}
	}
	return nil
}
