package config

import (
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// replacedBySandbox matches the keys whose variables need not be set in a sandbox.
var replacedBySandbox = regexp.MustCompile(`^(pipelines\[\d+\]\.)?(kafka|registry)\.|^bigquery\.(credentials_file|impersonate|emulator)|results\[\d+\]\.elasticsearch\.(url|username|password|api_key|tls)`)

func setDefaults(v reflect.Value) {
	if v.Kind() != reflect.Struct {
		return
	}
	for _, k := range KeysOf(v.Type()) {
		field := v.FieldByIndex(k.Field.Index)
		if text, ok := k.Field.Tag.Lookup("default"); !ok {
			setDefaults(field)
		} else if err := setScalar(field, text, k); err != nil {
			panic(fmt.Sprintf("config: the default of %s %v", k.Name, err))
		}
	}
}

// refuse reports a value that cannot be read.
func (l *loader) refuse(path string, k Key, format string, args ...any) {
	l.broken[path] = true
	l.findings.add(l.config.source.nearest(path), "%q %s", k.Name, fmt.Sprintf(format, args...))
}

// locate points a path at its value, or at its key where the value is a block or absent.
func (l *loader) locate(path string, e entry) {
	if e.value.kind == scalarNode {
		e.at = e.value.at
	}
	l.config.source.positions[path] = e.at
}

func (l *loader) decodeStruct(n *node, v reflect.Value, path string) {
	keys := KeysOf(v.Type())
	for _, e := range n.entries {
		i := slices.IndexFunc(keys, func(k Key) bool { return k.Name == e.key })
		if i < 0 {
			l.unknownKey(e, v.Type(), path)
			continue
		}
		l.locate(join(path, e.key), e)
		l.decode(e.value, v.FieldByIndex(keys[i].Field.Index), join(path, e.key), keys[i])
	}
}

// decode stores n in v. k is the key that n stands under, perhaps inside a list or map.
func (l *loader) decode(n *node, v reflect.Value, path string, k Key) {
	switch {
	case n.kind == invalidNode:
		l.broken[path] = true
	case n.kind == nullNode:
		l.refuse(path, k, "has no value here; give it one, or remove it")
	case n.kind == scalarNode && takesScalar(v.Type()):
		l.decodeScalar(n, v, path, k)
	case n.kind != shapeOf(v.Type()):
		l.refuse(path, k, "needs %s here, not %s%s", shapeOf(v.Type()), n.kind, shapeHint(n, v.Type()))
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), len(n.items), len(n.items)))
		for i, item := range n.items {
			l.config.source.positions[index(path, i)] = item.at
			setDefaults(v.Index(i))
			l.decode(item, v.Index(i), index(path, i), k)
		}
	case v.Kind() == reflect.Map:
		l.decodeMap(n, v, path, k)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		setDefaults(v.Elem())
		l.decodeStruct(n, v.Elem(), path)
	default:
		l.decodeStruct(n, v, path)
	}
}

// decodeMap adds to v, which the key's twin may have started.
func (l *loader) decodeMap(n *node, v reflect.Value, path string, k Key) {
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for _, e := range n.entries {
		name := reflect.ValueOf(e.key)
		value := reflect.New(v.Type().Elem()).Elem()
		if earlier := v.MapIndex(name); earlier.IsValid() {
			value.Set(earlier)
		}
		l.locate(join(path, e.key), e)
		l.decode(e.value, value, join(path, e.key), k)
		v.SetMapIndex(name, value)
	}
}

func (l *loader) decodeScalar(n *node, v reflect.Value, path string, k Key) {
	text, problems := expand(n.text, l.LookupEnv)
	if len(problems) > 0 {
		l.broken[path] = true
		if l.Sandbox == nil || !replacedBySandbox.MatchString(path) {
			for _, problem := range problems {
				l.findings.add(n.at, "%s", problem)
			}
		}
		return
	}
	if text != "" && (k.Twin || k.Field.Tag.Get("path") != "") {
		if !filepath.IsAbs(text) {
			text = filepath.Join(filepath.Dir(n.at.file), text)
		}
		if absolute, err := filepath.Abs(text); err == nil {
			text = absolute
		}
		l.noteFile(path, k, text)
	}
	if err := setScalar(v, text, k); err != nil {
		l.refuse(path, k, "%v", err)
	}
}

func shapeOf(t reflect.Type) nodeKind {
	switch {
	case t == reflect.TypeFor[Secret](), t == reflect.TypeFor[Start]():
		return scalarNode
	case t.Kind() == reflect.Slice:
		return listNode
	case t.Kind() == reflect.Map, t.Kind() == reflect.Struct, t.Kind() == reflect.Pointer:
		return mappingNode
	}
	return scalarNode
}

// takesScalar includes the mappings that have a short form: tls: true and partition_by: none.
func takesScalar(t reflect.Type) bool {
	return shapeOf(t) == scalarNode || slices.Contains([]reflect.Type{
		reflect.TypeFor[*TLS](), reflect.TypeFor[PartitionBy](), reflect.TypeFor[ColumnType](), reflect.TypeFor[*Flatten](), reflect.TypeFor[Added](),
	}, t)
}

func shapeHint(n *node, t reflect.Type) string {
	switch want := shapeOf(t); {
	case want == listNode && n.kind == scalarNode:
		return "; put it in [ ]"
	case want == listNode:
		return `; start each entry with "- "`
	case want == scalarNode && len(n.entries) == 1 && n.entries[0].value.kind == nullNode:
		return "; " + quoteBraces
	case want == mappingNode && strings.Contains(n.text, ":"):
		return "; a colon after a key needs a space after it"
	}
	return ""
}
