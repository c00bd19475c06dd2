package json

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
)

// ExternalRefs returns the other documents that a JSON Schema's $refs name, as
// written but without fragments, each once and in order of appearance.
func ExternalRefs(schema string) ([]string, error) {
	l, err := newLibrary(schema, nil)
	if err != nil {
		return nil, err
	}
	var targets []string
	listed := map[string]bool{}
	for _, ref := range l.refs {
		target, _, _ := strings.Cut(ref.text, "#")
		if target != "" && !listed[target] && !isMetaSchema(target) && l.resources[l.absolute(ref, target)] == nil {
			targets = append(targets, target)
			listed[target] = true
		}
	}
	return targets, nil
}

// library resolves $refs among documents that it was given. It fetches nothing.
type library struct {
	root *term
	// documents are by the names they were given under, and resources by their $ids.
	documents, resources map[string]*term
	ids                  map[*term]*url.URL
	anchors              map[anchor]*term
	refs                 []*term
}

type anchor struct {
	resource *term
	name     string
}

var refKeywords = []string{"$ref", "$dynamicRef", "$recursiveRef"}

func newLibrary(schema string, references map[string]string) (*library, error) {
	root, err := parseDocument("", []byte(schema))
	if err != nil {
		return nil, err
	}
	l := &library{
		root: root, documents: map[string]*term{}, resources: map[string]*term{},
		ids: map[*term]*url.URL{root: {Path: "/"}}, anchors: map[anchor]*term{},
	}
	l.index(root)
	for _, name := range slices.Sorted(maps.Keys(references)) {
		document, err := parseDocument(name, []byte(references[name]))
		if err != nil {
			return nil, err
		}
		l.documents[name] = document
		l.ids[document] = resolveURL(l.ids[root], name)
		l.index(document)
	}
	return l, nil
}

func resolveURL(base *url.URL, target string) *url.URL {
	parsed, err := url.Parse(target)
	if err != nil {
		parsed = &url.URL{Path: target}
	}
	return base.ResolveReference(parsed)
}

// index notes the ids, anchors and refs of a schema and of those in it.
func (l *library) index(schema *term) {
	if schema.is('{') {
		id, fragment, _ := strings.Cut(cmp.Or(schema.get("$id").str(), schema.get("id").str()), "#")
		if id != "" {
			l.ids[schema] = resolveURL(l.ids[l.resourceOf(schema)], id)
		}
		if own := l.ids[schema]; own != nil && l.resources[own.String()] == nil {
			l.resources[own.String()] = schema
		}
		for _, name := range []string{fragment, schema.get("$anchor").str(), schema.get("$dynamicAnchor").str()} {
			if name != "" {
				l.anchors[anchor{l.resourceOf(schema), name}] = schema
			}
		}
	}
	for _, part := range schema.all() {
		switch part.name {
		case "const", "default", "enum", "example", "examples": // data, whatever it looks like
		case "properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies":
			for _, named := range part.all() {
				l.index(named)
			}
		default:
			if part.is('"') && slices.Contains(refKeywords, part.name) {
				l.refs = append(l.refs, part)
			}
			l.index(part)
		}
	}
}

// resourceOf returns the nearest schema that has an id, which a document always has.
func (l *library) resourceOf(t *term) *term {
	for l.ids[t] == nil {
		t = t.parent
	}
	return t
}

func (l *library) absolute(ref *term, target string) string {
	return resolveURL(l.ids[l.resourceOf(ref)], target).String()
}

// isMetaSchema spots the schema of schemas, whose values are plain JSON here.
func isMetaSchema(target string) bool {
	return strings.HasPrefix(target, "http://json-schema.org/") || strings.HasPrefix(target, "https://json-schema.org/")
}

// resolve returns the schema that a ref names.
func (l *library) resolve(ref *term) (*term, error) {
	target, fragment, _ := strings.Cut(ref.text, "#")
	if isMetaSchema(target) {
		return &term{kind: 't'}, nil
	}
	resource := l.resourceOf(ref)
	if target != "" {
		document := ref
		for document.parent != nil {
			document = document.parent
		}
		absolute := l.absolute(ref, target)
		resource = cmp.Or(l.resources[absolute], l.documents[absolute], l.documents[path.Join(path.Dir(document.name), target)], l.documents[target])
	}
	if resource == nil {
		return nil, fmt.Errorf("%w; put the file beside the schema, or register it as a reference under that name",
			ref.errorf("the schema %q is missing", target))
	}
	if unescaped, err := url.PathUnescape(fragment); err == nil {
		fragment = unescaped
	}
	found := l.anchors[anchor{resource, fragment}]
	if steps := strings.Split(fragment, "/"); steps[0] == "" {
		found = resource
		for _, step := range steps[1:] {
			found = found.get(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
		}
		if fragment == "/" {
			found = cmp.Or(found, resource) // a common slip for "#"
		}
	}
	if found == nil {
		return nil, ref.errorf("%q points at nothing", ref.text)
	}
	return found, nil
}

// walk calls visit for the keywords of some schemas, of those that they refer to, and of those that visit returns.
// It passes over data and definitions.
func (l *library) walk(schemas []*term, visit func(keyword *term) (inner []*term)) {
	seen := map[*term]bool{}
	for queue := slices.Clone(schemas); len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		for _, part := range queue[0].all() {
			switch part.name {
			case "const", "default", "enum", "example", "examples", "$defs", "definitions":
			case "$ref", "$dynamicRef", "$recursiveRef":
				if target, err := l.resolve(part); err == nil {
					queue = append(queue, target)
				}
			default:
				queue = append(queue, visit(part)...)
			}
		}
	}
}
