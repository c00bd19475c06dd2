package reference

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/config"
)

const topLevel = "top level"

// block is one of the config's structs: a mapping that may stand under several keys.
type block struct {
	name  string   // the first key that it stands under
	under []string // each of those, after the name of its own block
	typ   reflect.Type
	keys  []*key
}

// key is a field of a block, with its comment taken apart.
type key struct {
	config.Key
	id       string // in Go, such as Output.Table
	twin     string // the name of its _file twin, if it has one
	meaning  string
	fallback string // the default in words, where no tag has it
	required string // "Required", perhaps with a condition
	inner    *block // what it holds, alone or in a list
}

var commentParts = regexp.MustCompile(`^(.*?) ?(?:\b(?:Default: (.*)|(Required\b.*))\.)?$`)

// readBlocks returns the config's blocks, each before those that it holds.
func readBlocks(repository string) ([]*block, error) {
	comments, err := fieldComments(filepath.Join(repository, "internal", "config"))
	var blocks []*block
	var read func(t reflect.Type, name string) *block
	read = func(t reflect.Type, name string) *block {
		b := &block{name: name, typ: t}
		blocks = append(blocks, b)
		for _, declared := range config.KeysOf(t) {
			if declared.Twin {
				b.keys[len(b.keys)-1].twin = declared.Name
				continue
			}
			k := &key{Key: declared, id: t.Name() + "." + declared.Field.Name}
			parts := commentParts.FindStringSubmatch(comments[k.id])
			k.meaning = parts[1]
			k.fallback = parts[2]
			k.required = parts[3]
			b.keys = append(b.keys, k)

			inner := structIn(k.Field.Type)
			path := strings.TrimPrefix(name+"."+k.Name, topLevel+".")
			switch known := slices.IndexFunc(blocks, func(b *block) bool { return b.typ == inner }); {
			case inner == nil:
				continue
			case known >= 0:
				k.inner = blocks[known]
			case slices.ContainsFunc(blocks, func(b *block) bool { return b.name == k.Name }):
				k.inner = read(inner, path)
			default:
				k.inner = read(inner, k.Name)
			}
			k.inner.under = append(k.inner.under, path)
		}
		return b
	}
	read(reflect.TypeFor[config.Config](), topLevel)
	return blocks, err
}

// structIn returns the struct with keys that a field holds, or nil.
func structIn(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || len(config.KeysOf(t)) == 0 {
		return nil
	}
	return t
}

// fieldComments returns the comment above each field of a package's structs, on one line, by Type.Field.
func fieldComments(folder string) (map[string]string, error) {
	comments := map[string]string{}
	names, _ := filepath.Glob(filepath.Join(folder, "*.go"))
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			spec, isType := node.(*ast.TypeSpec)
			if !isType {
				continue
			}
			if fields, isStruct := spec.Type.(*ast.StructType); isStruct {
				for _, field := range fields.Fields.List {
					for _, name := range field.Names {
						comments[spec.Name.Name+"."+name.Name] = strings.Join(strings.Fields(field.Doc.Text()), " ")
					}
				}
			}
		}
	}
	return comments, nil
}
