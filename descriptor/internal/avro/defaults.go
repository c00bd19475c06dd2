package avro

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
)

// maxDefaultValues ends a default that stands for itself, or that doubles at each level.
const maxDefaultValues = 100_000

// CheckDefaults returns an error for the first field whose default does not fit its type.
func (d *Decoder) CheckDefaults() error {
	seen := map[*record]bool{}
	for queue := []step{*d.top}; len(queue) > 0; queue = queue[1:] {
		queue = append(queue, queue[0].element...)
		r := queue[0].record
		if r == nil || seen[r] {
			continue
		}
		seen[r] = true
		queue = append(queue, r.steps...)
		for i, field := range r.fields {
			if _, declared, fits := r.defaultOf(i); declared && !fits {
				return fmt.Errorf("field %s of %s: the default does not fit the field's type", field.Name, r.typ.Name)
			}
		}
	}
	return nil
}

// defaultOf encodes the default of a declared record's field.
func (r *record) defaultOf(field int) (encoded []byte, declared, fits bool) {
	value, declared := r.fields[field].Props[defaultKey]
	if !declared {
		return nil, false, false
	}
	var e defaultEncoder
	fits = e.value(&r.steps[field], value)
	return e.bytes, true, fits
}

type defaultEncoder struct {
	bytes  []byte
	values int
}

// value gives a union's default to the first branch that it fits.
func (e *defaultEncoder) value(s *step, value any) bool {
	start := len(e.bytes)
	for _, b := range s.branches() {
		e.values++
		if e.values > maxDefaultValues {
			return false
		}
		e.bytes = append(e.bytes[:start], b.prefix...)
		if e.plain(b.step, value) {
			return true
		}
	}
	return false
}

func (e *defaultEncoder) long(n int) { e.bytes = binary.AppendVarint(e.bytes, int64(n)) }

func (e *defaultEncoder) plain(s *step, value any) bool {
	text, isText := value.(string)
	switch kind := s.kind(); kind {
	case "null":
		return value == nil
	case "boolean":
		e.bytes = append(e.bytes, 0)
		if value == true {
			e.bytes[len(e.bytes)-1] = 1
		}
		return value == true || value == false
	case "int", "long":
		n, isWhole := value.(int64)
		if f, isFloat := value.(float64); isFloat && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
			n = int64(f)
			isWhole = true
		}
		e.bytes = binary.AppendVarint(e.bytes, n)
		return isWhole && (kind == "long" || n == int64(int32(n)))
	case "float":
		f, ok := floatOf(value)
		e.bytes = binary.LittleEndian.AppendUint32(e.bytes, math.Float32bits(float32(f)))
		return ok
	case "double":
		f, ok := floatOf(value)
		e.bytes = binary.LittleEndian.AppendUint64(e.bytes, math.Float64bits(f))
		return ok
	case "string":
		e.long(len(text))
		e.bytes = append(e.bytes, text...)
		return isText
	case "bytes", "fixed":
		points := []rune(text)
		if kind == "bytes" {
			e.long(len(points))
		}
		for _, point := range points {
			e.bytes = append(e.bytes, byte(point))
			isText = isText && point <= math.MaxUint8
		}
		return isText && (kind == "bytes" || len(points) == s.node.Size)
	case "enum":
		e.long(slices.Index(s.node.Symbols, text))
		return isText && slices.Contains(s.node.Symbols, text)
	case "array":
		items, ok := value.([]any)
		return ok && e.block(len(items), func(i int) bool { return e.value(s.element[0].unboxed(), items[i]) })
	case "map":
		entries, ok := value.(map[string]any)
		keys := slices.Sorted(maps.Keys(entries))
		parts := s.element[0].record.steps
		return ok && e.block(len(keys), func(i int) bool { return e.value(&parts[0], keys[i]) && e.value(parts[1].unboxed(), entries[keys[i]]) })
	default:
		given, ok := value.(map[string]any)
		return ok && e.record(s.record, given)
	}
}

func (e *defaultEncoder) block(count int, item func(int) bool) bool {
	if count > 0 {
		e.long(count)
	}
	for i := range count {
		if !item(i) {
			return false
		}
	}
	e.long(0)
	return true
}

func (e *defaultEncoder) record(r *record, given map[string]any) bool {
	for i, field := range r.fields {
		value, ok := given[field.Name]
		if !ok {
			value, ok = field.Props[defaultKey]
		}
		if !ok || !e.value(&r.steps[i], value) {
			return false
		}
	}
	return true
}

// floatOf also takes the names that Java writes for what JSON has no number for.
func floatOf(value any) (float64, bool) {
	switch value := value.(type) {
	case int64:
		return float64(value), true
	case float64:
		return value, true
	case json.Number:
		f, err := value.Float64()
		return f, err == nil
	case string:
		f, err := strconv.ParseFloat(value, 64)
		return f, err == nil && (math.IsNaN(f) || math.IsInf(f, 0))
	}
	return 0, false
}
