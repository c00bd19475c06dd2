package reference

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
)

func child(tree object, steps ...string) object {
	for _, step := range steps {
		tree, _ = tree[step].(object)
	}
	return tree
}

// listed takes a lone value for a list of one, as JSON Schema's "type" does.
func listed(value any) []any {
	if list, isList := value.([]any); isList || value == nil {
		return list
	}
	return []any{value}
}

// api goes by the OpenAPI document, which internal/service/api's tests hold to the routes and their replies.
func (s *surface) api(document object) {
	s.add("route GET /") // the page
	for route := range child(document, "paths") {
		operation := child(document, "paths", route, "get")
		s.add("route GET %s", route)
		for _, each := range listed(operation["parameters"]) {
			parameter := each.(object)
			if target, isRef := parameter["$ref"].(string); isRef {
				parameter = child(document, "components", "parameters", path.Base(target))
			}
			if parameter["in"] == "query" {
				s.schema("route GET "+route+" ?", parameter["name"].(string), child(parameter, "schema"), nil)
			}
		}
		if reply := child(operation, "responses", "200", "content", "application/json", "schema"); reply != nil {
			s.schema("route GET "+route+" ", "answers", reply, nil)
		}
	}
	for name, schema := range child(document, "components", "schemas") {
		s.schema("api ", name, schema.(object), nil)
	}
}

// schema lists what a JSON Schema names. A reference is followed if inline has it, and else only named.
func (s *surface) schema(prefix, at string, schema, inline object) {
	if target, isRef := schema["$ref"].(string); isRef {
		schema = child(inline, path.Base(target))
		if schema == nil {
			s.add("%s%s %s", prefix, at, path.Base(target))
		}
	}
	if types := listed(schema["type"]); at != "" && types != nil {
		s.add("%s%s %s", prefix, at, strings.Trim(strings.ReplaceAll(fmt.Sprint(types), " ", " or "), "[]"))
	}
	for _, choice := range listed(schema["enum"]) {
		s.add("%s%s = %v", prefix, at, choice)
	}
	for name, property := range child(schema, "properties") {
		s.schema(prefix, strings.TrimPrefix(at+"."+name, "."), property.(object), inline)
		if at != "" && isAnything(property.(object)) {
			s.add("%s%s.%s any", prefix, at, name)
		}
	}
	for step, keyword := range map[string]string{"[]": "items", ".*": "additionalProperties"} {
		if inner := child(schema, keyword); inner != nil {
			s.schema(prefix, at+step, inner, inline)
		}
	}
	for _, branch := range slices.Concat(listed(schema["oneOf"]), listed(schema["anyOf"]), listed(schema["allOf"])) {
		s.schema(prefix, at, branch.(object), inline)
	}
}

func isAnything(schema object) bool {
	return schema["type"] == nil && schema["$ref"] == nil && schema["enum"] == nil
}

// jsonFields lists the fields that encoding/json writes for a type. within ends a recursion.
func (s *surface) jsonFields(prefix, at string, t reflect.Type, within []reflect.Type) {
	switch {
	case slices.Contains(within, t):
	case t.Kind() == reflect.Pointer:
		s.jsonFields(prefix, at, t.Elem(), within)
	case t.Kind() == reflect.Slice:
		s.jsonFields(prefix, at+"[]", t.Elem(), within)
	case t.Kind() == reflect.Map:
		s.jsonFields(prefix, at+".*", t.Elem(), within)
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
			case name == "" && field.Anonymous:
				s.jsonFields(prefix, at, field.Type, append(within, t))
			case name != "-" && field.IsExported():
				name = strings.TrimPrefix(at+"."+cmp.Or(name, field.Name), ".")
				s.add("%s%s", prefix, name)
				s.jsonFields(prefix, name, field.Type, append(within, t))
			}
		}
	}
}
