package traffic

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/avro"

	"github.com/weir/weir/internal/sandbox/lax"
)

// An avroEncoder reads JSON as people write it: unions bare or tagged, times as numbers
// or RFC 3339, decimals as digits. The library's JSON decoder would drop a misspelt
// field in silence, and take the decimal "1.25" for four bytes.
type avroEncoder struct {
	text     string
	compiled *avro.Schema
	root     *avroType
	defaults map[*avro.SchemaField][]byte
}

func newAvroEncoder(text string) (*avroEncoder, error) {
	compiled, err := lax.ParseAvro(text)
	if err != nil {
		return nil, err
	}
	root, err := avroTypes{}.resolve(compiled.Root(), "")
	return &avroEncoder{text, compiled, root, map[*avro.SchemaField][]byte{}}, err
}

func (e *avroEncoder) schema() Schema { return Schema{Format: Avro, Text: e.text} }

func (e *avroEncoder) sameEncoding(other encoder) bool {
	o, ok := other.(*avroEncoder)
	return ok && bytes.Equal(e.compiled.Canonical(), o.compiled.Canonical())
}

func (e *avroEncoder) key(value []byte, field string) ([]byte, error) {
	var record any
	if _, err := e.compiled.Decode(value, &record); err != nil {
		return nil, errors.New("the bytes do not match the file's schema")
	}
	return keyOf(record, field)
}

func (e *avroEncoder) encode(line []byte) ([]byte, error) {
	document, err := decodeJSON(line)
	if err != nil {
		return nil, err
	}
	value, bad := e.appendValue(nil, e.root, document)
	if bad != nil {
		return nil, bad
	}
	return value, nil
}

func (e *avroEncoder) appendValue(dst []byte, t *avroType, v any) ([]byte, *misfit) {
	object, isObject := v.(map[string]any)
	list, isList := v.([]any)
	var bad *misfit
	switch {
	case t.leaf != nil:
		if v, ok := leafValue(t, v); ok {
			if dst, err := t.leaf.AppendEncode(dst, v); err == nil {
				return dst, nil
			}
		}
	case t.Type == "union":
		return e.appendUnion(dst, t, v)
	case t.isRecord() && isObject:
		return e.appendRecord(dst, t, object)
	case t.Type == "array" && isList:
		dst = appendBlockStart(dst, len(list))
		for i, item := range list {
			if dst, bad = e.appendValue(dst, t.children[0], item); bad != nil {
				return nil, bad.under(strconv.Itoa(i))
			}
		}
		return append(dst, 0), nil
	case t.Type == "map" && isObject:
		dst = appendBlockStart(dst, len(object))
		for _, key := range slices.Sorted(maps.Keys(object)) {
			if dst, bad = e.appendValue(appendString(dst, key), t.children[0], object[key]); bad != nil {
				return nil, bad.under(key)
			}
		}
		return append(dst, 0), nil
	}
	return nil, misfitAt(nil, "is not a valid %s", describe(t))
}

func describe(t *avroType) string {
	if t.LogicalType == "decimal" {
		return "decimal(" + strconv.Itoa(t.Precision) + "," + strconv.Itoa(t.Scale) + ")"
	}
	return cmp.Or(t.LogicalType, t.fullName())
}

// appendBlockStart opens the one block of an array or a map. A zero byte must follow the items.
func appendBlockStart(dst []byte, count int) []byte {
	if count == 0 {
		return dst
	}
	return binary.AppendVarint(dst, int64(count))
}

func appendString(dst []byte, s string) []byte {
	return append(binary.AppendVarint(dst, int64(len(s))), s...)
}

// leafValue converts a JSON value to what the library takes for a leaf.
func leafValue(t *avroType, v any) (any, bool) {
	if t.Type == "null" || v == nil {
		return nil, t.Type == "null" && v == nil
	}
	text, isString := v.(string)
	switch {
	case !isString:
		_, isList := v.([]any)
		return v, !isList
	case t.Type == "float" || t.Type == "double":
		f, err := strconv.ParseFloat(text, 64)
		return f, err == nil && slices.Contains([]string{"NaN", "Infinity", "-Infinity"}, text)
	case t.Type != "bytes" && t.Type != "fixed", t.LogicalType == "uuid":
		return v, true
	case strings.HasSuffix(t.LogicalType, "decimal"):
		_, isNumber := new(big.Rat).SetString(text)
		return json.Number(text), isNumber
	}
	// Avro's JSON spells a byte as the character with that code.
	raw := make([]byte, 0, len(text))
	for _, r := range text {
		if r > 0xff {
			return nil, false
		}
		raw = append(raw, byte(r))
	}
	return raw, true
}

func (e *avroEncoder) appendRecord(dst []byte, t *avroType, object map[string]any) ([]byte, *misfit) {
	var missing *misfit
	found := 0
	for i := range t.Fields {
		field := &t.Fields[i]
		v, given := object[field.Name]
		if given {
			found++
		} else if field.HasDefault {
			encoded, bad := e.encodedDefault(field)
			if bad != nil {
				return nil, bad
			}
			dst = append(dst, encoded...)
			continue
		}
		switch longer, bad := e.appendValue(dst, t.children[i], v); {
		case bad == nil:
			dst = longer
		case given:
			return nil, bad.under(field.Name)
		case missing == nil:
			missing = misfitAt([]string{field.Name}, "is missing and has no default")
		}
	}
	// A stray name comes first, as it is often the missing one misspelt.
	if found < len(object) {
		for _, name := range slices.Sorted(maps.Keys(object)) {
			if !slices.ContainsFunc(t.Fields, func(f avro.SchemaField) bool { return f.Name == name }) {
				return nil, misfitAt([]string{name}, notInSchema)
			}
		}
	}
	return dst, missing
}

func (e *avroEncoder) encodedDefault(field *avro.SchemaField) ([]byte, *misfit) {
	if encoded, ok := e.defaults[field]; ok {
		return encoded, nil
	}
	schema, err := field.Type.Schema(avro.WithLaxNames(nil))
	if err == nil {
		e.defaults[field], err = schema.Encode(field.Default)
	}
	if err != nil {
		delete(e.defaults, field)
		return nil, misfitAt([]string{field.Name}, "is missing, and its default cannot be used: %v", err)
	}
	return e.defaults[field], nil
}

// appendUnion takes the branch that a tag names, or else the first that the value fits.
func (e *avroEncoder) appendUnion(dst []byte, t *avroType, v any) ([]byte, *misfit) {
	var deepest *misfit
	try := func(branch int, v any) []byte {
		longer, bad := e.appendValue(binary.AppendVarint(dst, int64(branch)), t.children[branch], v)
		if bad == nil {
			return longer
		}
		if deepest == nil || len(bad.path) > len(deepest.path) {
			deepest = bad
		}
		return nil
	}
	if object, _ := v.(map[string]any); len(object) == 1 {
		for i, branch := range t.children {
			if tagged, ok := object[branch.fullName()]; ok {
				if longer := try(i, tagged); longer != nil {
					return longer, nil
				}
			}
		}
	}
	for i := range t.children {
		if longer := try(i, v); longer != nil {
			return longer, nil
		}
	}
	if deepest != nil && len(deepest.path) > 0 {
		return nil, deepest
	}
	var names []string
	for _, branch := range t.children {
		names = append(names, describe(branch))
	}
	return nil, misfitAt(nil, "is not a valid %s", strings.Join(names, " or "))
}
