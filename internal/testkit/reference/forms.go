package reference

import (
	"reflect"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/config"
)

type object = map[string]any

// form is what a key's value may be.
type form struct {
	name    string   // in words
	choices []string // the words that it may be
	schema  object
}

func (k *key) form() form { return k.formOf(k.Field.Type) }

func (k *key) formOf(t reflect.Type) form {
	switch t {
	case reflect.TypeFor[config.Secret]():
		return form{name: "secret", schema: ref("text")}
	case reflect.TypeFor[config.Bytes]():
		return form{name: "size", schema: ref("size")}
	case reflect.TypeFor[config.Duration]():
		return form{name: "duration", schema: ref("duration")}
	case reflect.TypeFor[config.Start]():
		return form{"RFC 3339 time, or word", config.StartModes, orVariable(object{"enum": config.StartModes}, matching(`^\d{4}-\d\d-\d\dT.+`))}
	case reflect.TypeFor[config.Added]():
		return form{name: "text, or block", schema: object{"anyOf": []object{ref("text"), ref(k.inner.name)}}}
	case reflect.TypeFor[*config.TLS](), reflect.TypeFor[*config.Flatten]():
		return form{name: "boolean, or block", schema: object{"anyOf": []object{ref("boolean"), ref(k.inner.name)}}}
	case reflect.TypeFor[config.ColumnType]():
		return form{"block, or word", config.ColumnTypes(), orVariable(append(typeNames(), ref(k.inner.name))...)}
	case reflect.TypeFor[config.PartitionBy]():
		return form{"block, or word", []string{"none"}, orVariable(object{"const": "none"}, ref(k.inner.name))}
	}
	switch t.Kind() {
	case reflect.Slice:
		item := k.formOf(t.Elem())
		return form{"list of " + item.name, item.choices, object{"type": "array", "items": item.schema}}
	case reflect.Map:
		value := k.formOf(t.Elem())
		return form{"mapping to " + value.name, value.choices, object{"type": "object", "additionalProperties": value.schema}}
	case reflect.Struct, reflect.Pointer:
		return form{name: "block", schema: ref(k.inner.name)}
	case reflect.Bool:
		return form{name: "boolean", schema: ref("boolean")}
	case reflect.Int:
		return form{name: "integer", schema: ref("integer")}
	case reflect.Float64:
		return form{name: "number", schema: ref("number")}
	case reflect.String:
		return k.textForm()
	}
	panic("reference: no form for the type of " + k.id)
}

func (k *key) textForm() form {
	switch choices := strings.Fields(k.Field.Tag.Get("oneof")); {
	case len(choices) > 0:
		return form{"word", choices, orVariable(object{"enum": choices})}
	case k.id == "ColumnType.Type":
		return form{"word", config.ColumnTypes(), orVariable(typeNames()...)}
	case k.id == "Output.Forward":
		choices = []string{"key", "headers"}
		return form{"header, or word", choices, orVariable(object{"enum": choices}, matching(`^headers\..`))}
	case k.Field.Tag.Get("path") != "":
		return form{name: "path", schema: ref("text")}
	}
	return form{name: "text", schema: ref("text")}
}

func typeNames() []object {
	return []object{{"enum": config.ColumnTypes()}, inAnyCase(config.ColumnTypes()...)}
}

// scalars are the schema's definitions of single values. The loader goes by a value's
// text, so it takes 7 for a name, and "7" for a number.
func scalars() object {
	return object{
		"variable": matching(`\$\{[A-Za-z_]\w*(:-.*)?\}`),
		"text":     object{"type": []string{"string", "number", "boolean"}},
		"boolean":  orVariable(object{"type": "boolean"}, inAnyCase("true", "false")),
		"integer":  orVariable(object{"type": "integer"}, matching(`^[+-]?\d+$`)),
		"number":   orVariable(object{"type": "number"}, matching(`^[+-]?[\d.]+([eE][+-]?\d+)?$`)),
		"size":     orVariable(matching(`^\d+(\.\d+)? ?(` + strings.Join(config.SizeUnits(), "|") + `)$`)),
		"duration": orVariable(matching(`^\+?([\d.]+([nuµμm]?s|m|h|d))+$`)),
	}
}

func ref(name string) object { return object{"$ref": "#/definitions/" + name} }

func matching(pattern string) object { return object{"type": "string", "pattern": pattern} }

func orVariable(forms ...object) object { return object{"anyOf": append(forms, ref("variable"))} }

// inAnyCase spells out each letter, since a JSON Schema's patterns take no flags.
func inAnyCase(words ...string) object {
	var pattern strings.Builder
	for _, r := range strings.ToUpper(strings.Join(words, "|")) {
		if unicode.IsLetter(r) {
			pattern.WriteString("[" + string(r) + string(unicode.ToLower(r)) + "]")
		} else {
			pattern.WriteRune(r)
		}
	}
	return matching("^(" + pattern.String() + ")$")
}
