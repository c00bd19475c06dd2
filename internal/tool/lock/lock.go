// Package lock keeps a reviewed list of the fields that each output receives, and finds what goes beyond it.
package lock

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/support/textfile"
)

const (
	version = 1
	preface = "# The source fields that each output may receive. `weir apply --lock` writes this file.\n"
)

// Grant is what one output receives of its source.
type Grant struct {
	Pipeline string `json:"pipeline" yaml:"-"`
	Output   string `json:"output" yaml:"-"`
	// Fields arrive as they are, and Hashed as hashes. Both are sorted.
	Fields []string `json:"fields" yaml:"fields"`
	Hashed []string `json:"hashed,omitempty" yaml:"hashed,omitempty"`
	// Unknown is set when no source schema was found, so that the lists say nothing.
	Unknown bool `json:"unknown,omitempty" yaml:"-"`
	// Root is the pipeline's. Fields are listed with it, since those of another root are other data.
	Root string `json:"-" yaml:"-"`
}

// Add grants a field by its path below the root, or a part of the record such as "(key)".
func (g *Grant) Add(path string, hashed bool) {
	if g.Root != "" && !strings.HasPrefix(path, "(") {
		path = g.Root + "." + path
	}
	list := &g.Fields
	if hashed {
		list = &g.Hashed
	}
	if at, listed := slices.BinarySearch(*list, path); !listed {
		*list = slices.Insert(*list, at, path)
	}
}

// File is a lock file.
type File struct {
	Version   int                         `yaml:"version"`
	Pipelines map[string]map[string]Grant `yaml:"pipelines"`
}

// Read reads a lock file. One that does not exist grants nothing.
func Read(path string) (*File, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &File{}, nil
	} else if err != nil {
		return nil, err
	}
	if text, err = textfile.Decode(text); err != nil {
		return nil, fmt.Errorf("lock file %s: %w", path, err)
	}
	if err := refuseNewer(path, text); err != nil {
		return nil, err
	}
	var f File
	switch err := yaml.UnmarshalWithOptions(text, &f, yaml.Strict()); {
	case err != nil:
		return nil, fmt.Errorf("%s is not a lock file: %s; mend it, or remove it and run `weir apply --lock`", path, yaml.FormatError(err, false, false))
	case f.Version != version:
		return nil, fmt.Errorf("%s is not a lock file, since it has no version; remove it and run `weir apply --lock`", path)
	}
	return &f, nil
}

// refuseNewer reads the version alone, since the rest of a later file may have any shape.
func refuseNewer(path string, text []byte) error {
	var head struct {
		Version int `yaml:"version"`
	}
	if yaml.Unmarshal(text, &head) == nil && head.Version > version {
		return fmt.Errorf("lock file %s has version %d, and this weir reads %d; upgrade weir", path, head.Version, version)
	}
	return nil
}

// Gain returns what a grant has beyond the file's. A hash or a part of a field that may be read is no gain.
func (f *File) Gain(g Grant) Grant {
	reviewed := f.Pipelines[g.Pipeline][g.Output]
	g.Fields = without(g.Fields, reviewed.Fields)
	g.Hashed = without(without(g.Hashed, reviewed.Fields), reviewed.Hashed)
	return g
}

func without(fields, known []string) []string {
	return slices.DeleteFunc(slices.Clone(fields), func(field string) bool {
		whole, _, _ := strings.Cut(field, hide.InPart)
		return slices.Contains(known, field) || slices.Contains(known, whole)
	})
}

// Replace puts grants in the place of all that the file has for their pipelines.
func (f *File) Replace(grants []Grant) {
	if f.Pipelines == nil {
		f.Pipelines = map[string]map[string]Grant{}
	}
	for _, g := range grants {
		f.Pipelines[g.Pipeline] = map[string]Grant{}
	}
	for _, g := range grants {
		f.Pipelines[g.Pipeline][g.Output] = g
	}
}

// Write writes a field to a line, in a fixed order, so that a review shows just what changed.
func (f *File) Write(path string) error {
	f.Version = version
	text, err := yaml.MarshalWithOptions(f, yaml.IndentSequence(true))
	if err != nil {
		return err
	}
	return os.WriteFile(path, append([]byte(preface), text...), 0o644) //nolint:gosec // it is for reading, and lives in a repository
}
