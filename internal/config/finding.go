package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Finding is one mistake. Line and Column count from 1, and are 0 for a mistake
// in the file as a whole.
type Finding struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

// String prints the finding as compilers do, so that editors can jump to it.
func (f Finding) String() string {
	switch {
	case f.File == "":
		return f.Message
	case f.Line == 0:
		return f.File + ": " + f.Message
	}
	return fmt.Sprintf("%s:%d:%d: %s", f.File, f.Line, f.Column, f.Message)
}

// Findings is every error that Load and Parse return.
type Findings []Finding

// Error prints one finding a line.
func (fs Findings) Error() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

func (fs *Findings) add(at position, format string, args ...any) {
	*fs = append(*fs, at.finding(fmt.Sprintf(format, args...)))
}

// sorted also drops repeats, which a mistake under an anchor makes once per alias.
func (fs Findings) sorted() Findings {
	slices.SortFunc(fs, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line),
			cmp.Compare(a.Column, b.Column), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(fs)
}

// Finding places a mistake that a later check found. keyPath, such as
// "outputs[1].filter", starts at the named pipeline, or at the top when pipeline
// is "". A key that the file lacks takes the position of its nearest parent.
func (c *Config) Finding(pipeline, keyPath, message string) Finding {
	path := join(c.source.pipelines[pipeline], keyPath)
	block, _, _ := strings.Cut(keyPath, ".")
	if (block == "kafka" || block == "registry") && !c.source.has(join(c.source.pipelines[pipeline], block)) && c.source.has(block) {
		path = keyPath // the pipeline inherits this block
	}
	return c.source.nearest(path).finding(message)
}

// Gives reports whether the file spells out a key below a pipeline's, as Finding takes it.
func (c *Config) Gives(pipeline, keyPath string) bool {
	return c.source.has(join(c.source.pipelines[pipeline], keyPath))
}

type position struct {
	file         string
	line, column int
}

func (p position) finding(message string) Finding {
	return Finding{File: p.file, Line: p.line, Column: p.column, Message: message}
}

// from names p for a message that is printed at other.
func (p position) from(other position) string {
	if p.file == other.file {
		return fmt.Sprintf("line %d", p.line)
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
}

// sourceMap remembers where each key path, such as "pipelines[0].name", was written.
type sourceMap struct {
	positions map[string]position
	pipelines map[string]string // name to key path
	// root is the file or folder that was loaded. readOnce has the files that it names and nothing follows, by key path.
	root     string
	readOnce map[string]string
	files    Files
}

func (s sourceMap) has(path string) bool {
	_, ok := s.positions[path]
	return ok
}

func (s sourceMap) nearest(path string) position {
	for path != "" && !s.has(path) {
		path = parent(path)
	}
	return s.positions[path]
}

func join(path, key string) string {
	if path == "" || key == "" {
		return path + key
	}
	return path + "." + key
}

func index(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

func parent(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }
