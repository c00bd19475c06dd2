// Package tagging puts a schema's tags on its type. Where a tag has no field of
// its own to go on, it goes on more than was meant, and never on less.
package tagging

import (
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
)

// Keyword is the attribute that holds tags in Avro and in JSON Schema.
const Keyword = "confluent:tags"

// maxPaths bounds the walk through a JSON Schema, whose shared types can make very many paths.
const maxPaths = 200_000

// Join returns a new list of the tags, sorted and each once.
func Join(lists ...[]string) []string {
	tags := slices.Concat(lists...)
	slices.Sort(tags)
	return slices.Compact(tags)
}

// Spread puts tags on each field of a root record, because the root has no field of its own to carry them.
func Spread(root *model.Type, tags []string) {
	for _, f := range root.Fields {
		f.Tags = Join(f.Tags, tags)
	}
}

// pattern is a key of a registry's metadata.tags. A ? stands for a character of
// a name, * for several, and ** for any text, dots included.
type pattern struct {
	text string
	*regexp.Regexp
	tags []string
}

var wildcards = strings.NewReplacer(`\*\*\.\*`, `.*`, `\*\*`, `.*`, `\*`, `[^.]*`, `\?`, `[^.]`)

func compile(tags map[string][]string) (patterns []pattern) {
	for text, list := range tags {
		expression, err := regexp.Compile(`(?s)^` + wildcards.Replace(regexp.QuoteMeta(text)) + `$`)
		if err != nil { // only for its size
			expression = regexp.MustCompile(``)
		}
		patterns = append(patterns, pattern{text, expression, list})
	}
	return patterns
}

// reachesBelow reports that the pattern may match something inside the value at a path.
func (p pattern) reachesBelow(path string) bool {
	fixed := p.text[:strings.IndexAny(p.text+"*", "*?")]
	isDeeper := strings.Contains(p.text, "**") || strings.Count(p.text, ".") > strings.Count(path, ".")
	return isDeeper && (strings.HasPrefix(fixed, path+".") || fixed != p.text && strings.HasPrefix(path+".", fixed))
}

// ByName applies a registry's metadata.tags to a fresh Avro or Protobuf type.
// There a field goes by its record's full name and its own.
func ByName(root *model.Type, tags map[string][]string) {
	patterns := compile(tags)
	if len(patterns) == 0 {
		return
	}
	seen := map[*model.Type]bool{root: true}
	for queue := []*model.Type{root}; len(queue) > 0; queue = queue[1:] {
		record := queue[0].Name
		for _, packed := range queue[0].Packed {
			if !seen[packed] {
				seen[packed] = true
				queue = append(queue, packed)
			}
		}
		// Some of Confluent's clients leave out the namespace.
		short := record[strings.LastIndexByte(record, '.')+1:]
		for _, f := range queue[0].Fields {
			for _, p := range patterns {
				if record != "" && (p.MatchString(record+"."+f.Name) || p.MatchString(short+"."+f.Name) || p.text == record) {
					f.Tags = Join(f.Tags, p.tags)
				}
			}
			if !seen[f.Type] {
				seen[f.Type] = true
				queue = append(queue, f.Type)
			}
		}
	}
}

var indexes = regexp.MustCompile(`\[[^]]*]`)

// ByPath does the same for a JSON Schema, where a field goes by its path from $.
// A type that stands at several paths gets the tags of them all.
func ByPath(root *model.Type, tags map[string][]string) {
	plain := map[string][]string{}
	for text, list := range tags {
		text = indexes.ReplaceAllString(text, "")
		plain[text] = Join(plain[text], list)
	}
	if w := (pathWalk{patterns: compile(plain)}); len(w.patterns) > 0 {
		w.visit(model.Ancestry{root}, "$")
	}
}

type pathWalk struct {
	patterns []pattern
	paths    int
}

func (w *pathWalk) visit(ancestry model.Ancestry, parent string) {
	record := ancestry[len(ancestry)-1]
	for _, f := range record.Fields {
		w.paths++
		path := parent + "." + f.Name
		// The keys of a map and of JSON come with the records, so any of them may be the one.
		isOpen := f.Type.Kind == model.JSON || f.Type.MapEntry || w.paths > maxPaths
		recurs := slices.Contains(ancestry, f.Type)
		if record.Wrapper {
			path = parent
		}
		for _, p := range w.patterns {
			// Where a type recurs, its own fields already have what a pattern for any depth gives.
			isBelow := (isOpen || recurs && !strings.HasPrefix(strings.TrimPrefix(p.text, "$."), "**.")) && p.reachesBelow(path)
			if isBelow || p.MatchString(path) || p.MatchString(strings.TrimPrefix(path, "$.")) {
				f.Tags = Join(f.Tags, p.tags)
			}
		}
		if !isOpen && !recurs {
			w.visit(ancestry.Enter(f.Type), path)
		}
	}
}
