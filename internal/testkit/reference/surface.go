package reference

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/service/api"
)

// surface gathers the public names that are not Go. Each line is a promise by itself,
// so that a new choice, field or shorthand adds a line and changes none.
type surface struct {
	repository string
	lines      []string
	err        error
}

// Surface returns those lines in order. printed has, by command, the types that it prints as JSON.
func Surface(repository string, root *cobra.Command, printed map[string][]any) ([]string, error) {
	s := &surface{repository: repository}
	s.commands(Complete(root), printed)
	blocks, err := readBlocks(repository)
	s.keys(blocks[0], "")
	for _, m := range api.Metrics() {
		s.add("metric %s %s {%s}", m.Name, m.Type, strings.Join(slices.Sorted(slices.Values(m.Labels)), ","))
	}
	s.matches("error", "internal/fault/fault.go", `\w+ +ID = "([^"]+)"`)
	s.matches("alert", "charts/weir/files/rules.yaml", `- alert: (\w+)`)
	s.api(s.document("internal/service/api/openapi.yaml"))
	chart := s.document("charts/weir/values.schema.json")
	s.schema("helm ", "", chart, child(chart, "definitions"))
	slices.Sort(s.lines)
	return slices.Compact(s.lines), errors.Join(err, s.err)
}

func (s *surface) add(format string, args ...any) {
	s.lines = append(s.lines, strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (s *surface) read(path string) []byte {
	text, err := os.ReadFile(filepath.Join(s.repository, path))
	s.err = errors.Join(s.err, err)
	return text
}

func (s *surface) document(path string) (tree object) {
	s.err = errors.Join(s.err, yaml.Unmarshal(s.read(path), &tree))
	return tree
}

func (s *surface) matches(kind, path, pattern string) {
	for _, found := range regexp.MustCompile(pattern).FindAllSubmatch(s.read(path), -1) {
		s.add("%s %s", kind, found[1])
	}
}

func (s *surface) commands(root *cobra.Command, printed map[string][]any) {
	for _, cmd := range commandsFrom(root) {
		if !isPublic(cmd) {
			continue
		}
		s.add("command %s", cmd.CommandPath())
		values, known := printed[cmd.CommandPath()]
		if !known && cmd.Flag("json") != nil {
			s.err = errors.Join(s.err, fmt.Errorf("%s takes --json, so list the types that it prints", cmd.CommandPath()))
		}
		for _, value := range values {
			s.jsonFields("json "+cmd.CommandPath()+" ", "", reflect.TypeOf(value), nil)
		}
		for _, f := range flagsOf(cmd) {
			if f.Hidden {
				continue
			}
			s.add("flag %s --%s %s", cmd.CommandPath(), f.Name, f.Value.Type())
			if f.Shorthand != "" {
				s.add("flag %s --%s is also -%s", cmd.CommandPath(), f.Name, f.Shorthand)
			}
		}
	}
}

func (s *surface) keys(b *block, prefix string) {
	for _, k := range b.keys {
		f := k.form()
		path := prefix + k.Name
		s.add("key %s %s", path, f.name)
		if short, found := strings.CutPrefix(f.name, "mapping to block, or "); found {
			s.add("key %s mapping to %s", path, short)
		}
		if k.twin != "" {
			s.add("key %s %s", prefix+k.twin, strings.Replace(f.name, "secret", "path", 1))
		}
		for _, choice := range f.choices {
			s.add("key %s = %s", path, choice)
		}
		if k.Field.Type.Kind() == reflect.Slice {
			path += "[]"
		}
		if k.inner != nil {
			s.keys(k.inner, path+".")
		}
	}
}
