// Package lax parses schemas as forgivingly as real registries and files hold them.
package lax

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/twmb/avro"
)

// ParseAvro parses text after the schemas that it refers to, which come in dependency order.
// It allows any name, and ignores each default and logical type that is invalid.
func ParseAvro(text string, references ...string) (*avro.Schema, error) {
	var mended []string
	var schema *avro.Schema
	for _, text := range append(slices.Clone(references), text) {
		var err error
		if schema, err = parseAfter(mended, text); err != nil {
			text = mend(mended, text)
			if schema, err = parseAfter(mended, text); err != nil {
				return nil, err
			}
		}
		mended = append(mended, text)
	}
	return schema, nil
}

func parseAfter(references []string, text string) (*avro.Schema, error) {
	var cache avro.SchemaCache
	for _, reference := range references {
		if _, err := cache.Parse(reference, avro.WithLaxNames(nil)); err != nil {
			return nil, err
		}
	}
	return cache.Parse(text, avro.WithLaxNames(nil))
}

// An attribute is a default or a logical type that was taken out of its owner.
type attribute struct {
	owner map[string]any
	key   string
	value any
}

// mend takes out every default and logical type, then puts back those that parse.
func mend(references []string, text string) string {
	tree, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return text
	}
	render := func() string {
		data, _ := json.Marshal(tree) // What was decoded can be encoded.
		return string(data)
	}
	parses := func() bool {
		_, err := parseAfter(references, render())
		return err == nil
	}
	removed := strip(tree, nil)
	if parses() {
		restore(removed, parses)
	}
	return render()
}

func strip(node any, removed []attribute) []attribute {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			removed = strip(child, removed)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			if key == "default" || key == "logicalType" {
				removed = append(removed, attribute{node, key, node[key]})
				delete(node, key)
			} else {
				removed = strip(node[key], removed)
			}
		}
	}
	return removed
}

// restore bisects, so that one bad default among hundreds costs few parses.
func restore(attributes []attribute, parses func() bool) {
	for _, a := range attributes {
		a.owner[a.key] = a.value
	}
	if parses() {
		return
	}
	for _, a := range attributes {
		delete(a.owner, a.key)
	}
	if half := len(attributes) / 2; half > 0 {
		restore(attributes[:half], parses)
		restore(attributes[half:], parses)
	}
}
