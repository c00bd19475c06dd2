package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/twmb/avro"

	"github.com/weir/weir/internal/record/model"
)

// withPosition adds the line and column to a mistake in the text's JSON.
func withPosition(err error, text string) error {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return err
	}
	before := text[:max(0, syntax.Offset-1)]
	column := 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	return fmt.Errorf("not JSON at line %d, column %d: %w", 1+strings.Count(before, "\n"), column, err)
}

// withField adds the field at fault, which the library does not name. It
// bisects for the fewest of the schema's fields that give the same mistake.
func withField(err error, tree any, references []any) error {
	whole := pruner{keep: -1}
	whole.prune(tree, "")
	count := sort.Search(len(whole.paths), func(keep int) bool {
		var cache avro.SchemaCache
		for _, reference := range references {
			_, _ = parseTree(&cache, reference) // Each has parsed before.
		}
		_, again := parseTree(&cache, (&pruner{keep: keep}).prune(tree, ""))
		return again != nil && again.Error() == err.Error()
	})
	if count == 0 {
		return err
	}
	return fmt.Errorf("field %s: %w", whole.paths[count-1], err)
}

// pruner copies a schema with only its first fields, counted at every depth in the order of the text.
type pruner struct {
	keep  int // negative for all
	paths []string
}

func (p *pruner) prune(node any, path string) any {
	switch node := node.(type) {
	case []any:
		branches := make([]any, len(node))
		for i := range node {
			branches[i] = p.prune(node[i], path)
		}
		return branches
	case map[string]any:
		pruned := maps.Clone(node)
		for _, key := range childKeys {
			if fields, ok := node[key].([]any); ok && key == "fields" {
				pruned[key] = p.pruneFields(fields, path)
			} else if child, ok := node[key]; ok {
				pruned[key] = p.prune(child, path)
			}
		}
		return pruned
	}
	return node
}

func (p *pruner) pruneFields(fields []any, parent string) []any {
	kept := []any{}
	for i, field := range fields {
		if len(p.paths) == p.keep {
			break
		}
		attributes, _ := field.(map[string]any)
		name := properties(attributes).text("name")
		if name == "" {
			name = fmt.Sprintf("#%d", i+1)
		}
		path := model.Path(parent, name)
		p.paths = append(p.paths, path)
		kept = append(kept, p.prune(field, path))
	}
	return kept
}
