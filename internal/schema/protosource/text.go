package protosource

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/weir/weir/internal/support/textfile"
)

const maxErrorsListed = 10

// Load reads a .proto file or, under any other name, a binary descriptor set.
// Imports are sought in importPaths, then beside the file, then in its parent folders.
func Load(ctx context.Context, path string, importPaths []string) (*Set, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if !strings.EqualFold(filepath.Ext(path), ".proto") {
		set, err := FromDescriptorSet(ctx, content)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return set, nil
	}

	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	main := filepath.Base(path)
	folders := slices.Clone(importPaths)
	for folder := filepath.Dir(path); ; folder = filepath.Dir(folder) {
		folders = append(folders, folder)
		if folder == filepath.Dir(folder) {
			break
		}
	}
	return compile(ctx, main, func(name string) ([]byte, error) {
		if name == main {
			return []byte(textfile.Unchecked(content)), nil
		}
		for _, folder := range folders {
			if imported, err := os.ReadFile(filepath.Join(folder, name)); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
				return []byte(textfile.Unchecked(imported)), err
			}
		}
		return nil, fmt.Errorf("import %q is not beside the file; give its root folder in schema.import_paths or with --import-path", name)
	})
}

// Compile links .proto texts, keyed by import path, starting from the one named.
// Each may be in any form that a registry serves, a descriptor in base64 included.
func Compile(ctx context.Context, name string, sources map[string]string) (*Set, error) {
	return compile(ctx, name, func(path string) ([]byte, error) {
		if text, ok := sources[path]; ok {
			return []byte(text), nil
		}
		return nil, fmt.Errorf("import %q is neither referenced nor built in", path)
	})
}

func compile(ctx context.Context, main string, read func(path string) ([]byte, error)) (*Set, error) {
	var problems []error
	var served dialect
	var texts sync.Map
	compiler := protocompile.Compiler{
		SourceInfoMode: protocompile.SourceInfoStandard, // comments become column descriptions
		Resolver: protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
			// Built-in files win over vendored copies, which would clash with them.
			if found, err := builtin.FindFileByPath(path); err == nil && path != main {
				return found, nil
			}
			text, err := read(path)
			if err != nil {
				return protocompile.SearchResult{}, err
			}
			texts.Store(path, text)
			return served.read(path, text)
		}),
		Reporter: reporter.NewReporter(func(err reporter.ErrorWithPos) error {
			problems = append(problems, err)
			if len(problems) >= maxErrorsListed {
				return err
			}
			return nil
		}, nil),
	}
	files, err := compiler.Compile(ctx, main)
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	// The linker trusts a descriptor's indexes, and recovers from those that lead nowhere.
	if crash, ok := errors.AsType[protocompile.PanicError](err); ok {
		return nil, fmt.Errorf("%s is malformed: %v", crash.File, crash.Value)
	}
	if err != nil {
		return nil, err
	}
	if err := served.check(files[0]); err != nil {
		return nil, err
	}
	keepOnlyComments(files[0], map[string]bool{})
	return &Set{roots: []protoreflect.FileDescriptor{files[0]}, spelledOut: served.spelledOut, texts: &texts}, nil
}

// keepOnlyComments drops the positions of a file's tokens, and of its imports'. Only the compiler needs them, and they are half of its memory.
func keepOnlyComments(file protoreflect.FileDescriptor, done map[string]bool) {
	compiled, isCompiled := file.(linker.Result)
	if !isCompiled || done[file.Path()] {
		return
	}
	done[file.Path()] = true
	if info := compiled.FileDescriptorProto().GetSourceCodeInfo(); info != nil {
		var kept []*descriptorpb.SourceCodeInfo_Location
		for i, location := range info.Location {
			// The first stays as a sign that the file came as text.
			if i == 0 || location.LeadingComments != nil || location.TrailingComments != nil || len(location.LeadingDetachedComments) > 0 {
				kept = append(kept, location)
			}
		}
		info.Location = kept
		compiled.PopulateSourceCodeInfo()
	}
	for i := range file.Imports().Len() {
		keepOnlyComments(file.Imports().Get(i).FileDescriptor, done)
	}
}
