package protosource

import (
	"context"
	"errors"
	"fmt"

	"github.com/bufbuild/protocompile"
	"github.com/jhump/protoreflect/v2/protodescs"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// FromDescriptorSet links a serialized FileDescriptorSet. Its files may come in
// any order and more than once, as they do when sets are concatenated, and it
// may leave out the built-in imports.
func FromDescriptorSet(ctx context.Context, serialized []byte) (*Set, error) {
	var given descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(serialized, &given); err != nil || len(given.GetFile()) == 0 {
		return nil, errors.New("not a descriptor set; write one with `protoc --include_imports --descriptor_set_out`, or name a file that ends in .proto")
	}
	files, err := withBuiltInImports(ctx, given.GetFile())
	if err != nil {
		return nil, err
	}
	if err := protodescs.SortFiles(files); err != nil {
		return nil, fmt.Errorf("order the descriptor set: %w", err)
	}

	var linked protoregistry.Files
	set := &Set{}
	for _, file := range files {
		descriptor, err := protodesc.NewFile(file, &linked)
		if err == nil {
			err = linked.RegisterFile(descriptor)
		}
		if err != nil {
			return nil, fmt.Errorf("link %s: %w", file.GetName(), err)
		}
		if !IsBuiltIn(file.GetName()) {
			set.roots = append(set.roots, descriptor)
		}
	}
	if len(set.roots) == 0 {
		return nil, errors.New("the descriptor set holds only built-in files")
	}
	return set, nil
}

// withBuiltInImports returns each file once, with the built-in files that they need.
func withBuiltInImports(ctx context.Context, given []*descriptorpb.FileDescriptorProto) ([]*descriptorpb.FileDescriptorProto, error) {
	var files []*descriptorpb.FileDescriptorProto
	have := map[string]bool{}
	add := func(file *descriptorpb.FileDescriptorProto) {
		if !have[file.GetName()] {
			have[file.GetName()] = true
			files = append(files, file)
		}
	}
	for _, file := range given {
		add(file)
	}
	for i := 0; i < len(files); i++ {
		for _, path := range files[i].GetDependency() {
			if have[path] {
				continue
			}
			if !IsBuiltIn(path) {
				return nil, fmt.Errorf("the descriptor set lacks %s, which %s imports; build it with --include_imports", path, files[i].GetName())
			}
			compiled, err := (&protocompile.Compiler{Resolver: builtin}).Compile(ctx, path)
			if err != nil {
				return nil, err
			}
			add(protodesc.ToFileDescriptorProto(compiled[0]))
		}
	}
	return files, nil
}
