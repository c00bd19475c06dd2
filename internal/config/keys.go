package config

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/weir/weir/internal/support/suggest"
)

const twinSuffix = "_file"

// Key is one name that a mapping accepts.
type Key struct {
	Name  string
	Field reflect.StructField
	Twin  bool // it names the file that holds the field's secret
}

// KeysOf returns the keys of one of the config's structs.
func KeysOf(t reflect.Type) []Key {
	var keys []Key
	for field := range t.Fields() {
		name := field.Tag.Get("yaml")
		if name == "" || name == "-" {
			continue
		}
		keys = append(keys, Key{Name: name, Field: field})
		if field.Type == reflect.TypeFor[Secret]() || field.Type == reflect.TypeFor[map[string]Secret]() {
			keys = append(keys, Key{Name: name + twinSuffix, Field: field, Twin: true})
		}
	}
	return keys
}

// walkKeys visits every key below t with the path of its mapping, such as "pipelines[].schema".
func walkKeys(t reflect.Type, path string, visit func(path string, k Key)) {
	for _, k := range KeysOf(t) {
		visit(path, k)
		inner := k.Field.Type
		innerPath := join(path, k.Name)
		if inner.Kind() == reflect.Slice {
			innerPath += "[]"
		}
		if inner.Kind() == reflect.Slice || inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if inner.Kind() == reflect.Struct {
			walkKeys(inner, innerPath, visit)
		}
	}
}

func (l *loader) unknownKey(e entry, owner reflect.Type, path string) {
	if name, _, glued := strings.Cut(e.key, ":"); glued { // the rest may be a secret
		l.broken[join(path, name)] = true
		l.findings.add(e.at, "the colon after %q needs a space after it", name)
		return
	}
	var names []string
	for _, k := range KeysOf(owner) {
		names = append(names, k.Name)
	}
	if meant := suggest.Nearest(e.key, names); meant != "" {
		l.broken[join(path, meant)] = true
		l.findings.add(e.at, "unknown key %q; did you mean %q?", e.key, meant)
	} else if homes := homesOf(e.key, owner); len(homes) > 0 {
		l.findings.add(e.at, "unknown key %q here; it belongs %s", e.key, either(homes))
	} else {
		l.findings.add(e.at, "unknown key %q; this level takes %s", e.key, either(names))
	}
}

// homesOf says where a key is right: below owner if it can be, since a missing
// level is the usual slip, and else anywhere.
func homesOf(name string, owner reflect.Type) []string {
	for _, root := range []reflect.Type{owner, reflect.TypeFor[Config]()} {
		var homes []string
		walkKeys(root, "", func(path string, k Key) {
			switch {
			case k.Name != name:
			case strings.HasPrefix(path, "pipelines[].kafka"), strings.HasPrefix(path, "pipelines[].registry"), strings.HasPrefix(path, "watch[].kafka"): // repeats of the top level
			case path == "":
				homes = append(homes, "at the top level")
			default:
				homes = append(homes, "under "+path)
			}
		})
		if len(homes) > 0 {
			return homes
		}
	}
	return nil
}

// either joins choices as "a, b or c".
func either(choices []string) string {
	last := len(choices) - 1
	if last < 1 {
		return strings.Join(choices, "")
	}
	return fmt.Sprintf("%s or %s", strings.Join(choices[:last], ", "), choices[last])
}
