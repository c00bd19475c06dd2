package protobuf

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	pr "google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/descriptor/internal/rowtest"
	"github.com/weir/weir/internal/record/layout"
)

// conventional is the decoder that most sinks have: the library builds objects,
// they are copied into a row object, and the library marshals that. It is the
// oracle of the differential tests and the baseline of the benchmark.
type conventional struct {
	source pr.MessageDescriptor
	table  *rowtest.Table
}

var (
	errNoSuchValue = errors.New("no column holds this value")
	// errOutOfRange is a time or a decimal that its column leaves out. In a JSON column it is text, which examples cover.
	errOutOfRange = errors.New("the value is out of range")
)

func (c conventional) row(record []byte) ([]byte, error) {
	message := dynamicpb.NewMessage(c.source)
	if err := proto.Unmarshal(record, message); err != nil {
		return nil, err
	}
	row := c.table.NewRow()
	if err := copyFields(row, c.table.Layout.Columns, message); err != nil {
		return nil, err
	}
	return proto.Marshal(row)
}

func copyFields(row pr.Message, columns []*layout.Column, message pr.Message) error {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		to := row.Descriptor().Fields().Get(i)
		values := valuesOf(message, fields.Get(i))
		for _, value := range values {
			var nested pr.Value
			if to.IsList() {
				nested = row.Mutable(to).List().NewElement()
			} else if to.Message() != nil {
				nested = row.NewField(to)
			}
			cell, err := toCell(fields.Get(i), value, columns[i], nested)
			if errors.Is(err, errOutOfRange) && columns[i].Type != layout.JSON && columns[i].Type != layout.Record {
				continue
			}
			if err != nil {
				return err
			}
			if to.IsList() {
				row.Mutable(to).List().Append(cell)
			} else {
				row.Set(to, cell)
			}
		}
	}
	return nil
}

// valuesOf lists a field's values: none when it is unset, and a map's as entries in key order.
func valuesOf(message pr.Message, fd pr.FieldDescriptor) []pr.Value {
	var values []pr.Value
	value := message.Get(fd)
	switch {
	case fd.IsList():
		for i := range value.List().Len() {
			values = append(values, value.List().Get(i))
		}
	case fd.IsMap():
		var keys []pr.MapKey
		value.Map().Range(func(key pr.MapKey, _ pr.Value) bool { keys = append(keys, key); return true })
		slices.SortFunc(keys, compareKeys)
		for _, key := range keys {
			entry := dynamicpb.NewMessage(fd.Message())
			entry.Set(fd.MapKey(), key.Value())
			entry.Set(fd.MapValue(), value.Map().Get(key))
			values = append(values, pr.ValueOfMessage(entry))
		}
	case !fd.HasPresence() || message.Has(fd):
		values = append(values, value)
	}
	return values
}

func compareKeys(a, b pr.MapKey) int {
	x, isNumber := new(big.Int).SetString(a.String(), 10)
	if _, isString := a.Interface().(string); isString || !isNumber {
		return strings.Compare(a.String(), b.String())
	}
	y, _ := new(big.Int).SetString(b.String(), 10)
	return x.Cmp(y)
}

type (
	instant   struct{ time.Time }
	wallClock struct{ time.Time }
	date      struct{ time.Time }
	clock     struct{ time.Time }
	number    string // a decimal's text
	document  struct{ value any }
)

func toCell(fd pr.FieldDescriptor, value pr.Value, column *layout.Column, nested pr.Value) (pr.Value, error) {
	plain, err := toGo(fd, value)
	if err != nil {
		return pr.Value{}, err
	}
	if column.Type == layout.JSON {
		tree, err := toJSON(plain)
		if err != nil {
			return pr.Value{}, err
		}
		text, err := json.Marshal(tree)
		return pr.ValueOfString(string(text)), err
	}
	packClock := func(t time.Time) int64 {
		return int64(t.Hour()<<12+t.Minute()<<6+t.Second())<<20 + int64(t.Nanosecond()/1000)
	}
	switch v := plain.(type) {
	case pr.Message:
		if column.Type == layout.Bool {
			return pr.ValueOfBool(true), nil
		}
		return nested, copyFields(nested.Message(), column.Fields, v)
	case float32:
		return pr.ValueOfFloat64(float64(v)), nil
	case uint64:
		encoded, _ := rowtest.EncodeDecimal(new(big.Rat).SetUint64(v), 9)
		return pr.ValueOfBytes(encoded), nil
	case number:
		exact, _ := new(big.Rat).SetString(string(v))
		if encoded, ok := rowtest.EncodeDecimal(exact, 38); ok {
			return pr.ValueOfBytes(encoded), nil
		}
		return pr.Value{}, errOutOfRange
	case instant:
		return pr.ValueOfInt64(v.UnixMicro()), nil
	case date:
		return pr.ValueOfInt32(int32(v.Unix() / 86400)), nil
	case clock:
		return pr.ValueOfInt64(packClock(v.Time)), nil
	case wallClock:
		return pr.ValueOfInt64(int64(v.Year()<<26+int(v.Month())<<22+v.Day()<<17)<<20 + packClock(v.Time)), nil
	default:
		return pr.ValueOf(v), nil
	}
}

func toGo(fd pr.FieldDescriptor, value pr.Value) (any, error) {
	switch v := value.Interface().(type) {
	case int32:
		return int64(v), nil
	case uint32:
		return int64(v), nil
	case string:
		if !utf8.ValidString(v) {
			return nil, errNoSuchValue
		}
	case pr.EnumNumber:
		if named := fd.Enum().Values().ByNumber(v); named != nil {
			return string(named.Name()), nil
		}
		return strconv.Itoa(int(v)), nil
	case pr.Message:
		return wellKnownToGo(v)
	}
	return value.Interface(), nil
}

var decimalText = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,4})?$`)

func wellKnownToGo(m pr.Message) (any, error) {
	fields := m.Descriptor().Fields()
	get := func(i int) pr.Value { return m.Get(fields.Get(i)) }
	civil := func(parts ...int64) (time.Time, error) {
		t := time.Date(int(parts[0]), time.Month(parts[1]), int(parts[2]), int(parts[3]), int(parts[4]), int(parts[5]), int(parts[6]), time.UTC)
		again := []int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond()}
		if t.Year() < 1 || t.Year() > 9999 || fmt.Sprint(again) != fmt.Sprint(parts) {
			return t, errOutOfRange
		}
		return t.Truncate(time.Microsecond), nil
	}
	switch name := string(m.Descriptor().FullName()); name {
	case "google.protobuf.Timestamp":
		if get(0).Int() < -62135596800 || get(0).Int() > 253402300799 || get(1).Int() < 0 || get(1).Int() >= 1e9 {
			return nil, errOutOfRange
		}
		return instant{time.Unix(get(0).Int(), get(1).Int()).UTC().Truncate(time.Microsecond)}, nil
	case "google.type.Date":
		t, err := civil(get(0).Int(), get(1).Int(), get(2).Int(), 0, 0, 0, 0)
		return date{t}, err
	case "google.type.TimeOfDay":
		t, err := civil(1970, 1, 1, get(0).Int(), get(1).Int(), get(2).Int(), get(3).Int())
		return clock{t}, err
	case "google.type.DateTime":
		t, err := civil(get(0).Int(), get(1).Int(), get(2).Int(), get(3).Int(), get(4).Int(), get(5).Int(), get(6).Int())
		return wallClock{t}, err
	case "google.type.Decimal":
		if get(0).String() == "" {
			return number("0"), nil
		}
		if !decimalText.MatchString(get(0).String()) {
			return nil, errOutOfRange
		}
		return number(get(0).String()), nil
	case "confluent.type.Decimal":
		unscaled := new(big.Int).SetBytes(get(0).Bytes())
		scale := get(2).Int()
		if raw := get(0).Bytes(); len(raw) > 0 && raw[0] >= 0x80 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
		}
		if scale < -1000 || scale > 1000 {
			return nil, errOutOfRange
		}
		exact, _ := new(big.Rat).SetString(fmt.Sprintf("%ve%d", unscaled, -scale))
		return number(exact.FloatString(int(max(scale, 0)))), nil
	case "google.protobuf.Struct", "google.protobuf.ListValue", "google.protobuf.Value":
		return document{structToGo(m)}, nil
	default:
		if strings.HasPrefix(name, "google.protobuf.") && strings.HasSuffix(name, "Value") {
			return toGo(fields.Get(0), get(0))
		}
		return m, nil
	}
}

func structToGo(m pr.Message) any {
	first := m.Descriptor().Fields().Get(0)
	switch m.Descriptor().Name() {
	case "Struct":
		object := map[string]any{}
		m.Get(first).Map().Range(func(key pr.MapKey, value pr.Value) bool {
			object[key.String()] = structToGo(value.Message())
			return true
		})
		return object
	case "ListValue":
		array := []any{}
		for _, element := range valuesOf(m, first) {
			array = append(array, structToGo(element.Message()))
		}
		return array
	}
	switch member := m.WhichOneof(first.ContainingOneof()); {
	case member == nil || member == first:
		return nil
	case member.Message() != nil:
		return structToGo(m.Get(member).Message())
	default:
		tree, _ := toJSON(m.Get(member).Interface())
		return tree
	}
}

func toJSON(plain any) (any, error) {
	switch v := plain.(type) {
	case float32:
		shortest, _ := strconv.ParseFloat(fmt.Sprint(v), 64)
		return toJSON(shortest)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return strings.NewReplacer("+Inf", "Infinity", "Inf", "Infinity").Replace(fmt.Sprint(v)), nil
		}
	case []byte:
		return append([]byte{}, v...), nil
	case document:
		return v.value, nil
	case instant:
		return v.Format(time.RFC3339Nano), nil
	case wallClock:
		return v.Format("2006-01-02T15:04:05.999999"), nil
	case date:
		return v.Format(time.DateOnly), nil
	case clock:
		return v.Format("15:04:05.999999"), nil
	case pr.Message:
		return messageToJSON(v)
	}
	return plain, nil
}

func messageToJSON(m pr.Message) (map[string]any, error) {
	object := map[string]any{}
	for i := range m.Descriptor().Fields().Len() {
		fd := m.Descriptor().Fields().Get(i)
		array := []any{}
		entries := map[string]any{}
		for _, value := range valuesOf(m, fd) {
			plain, err := toGo(fd, value)
			if err == nil {
				plain, err = toJSON(plain)
			}
			switch {
			case err != nil:
				return nil, err
			case fd.IsMap():
				entry := plain.(map[string]any)
				object[string(fd.Name())] = entries
				entries[fmt.Sprint(entry["key"])] = entry["value"]
			case fd.IsList():
				array = append(array, plain)
				object[string(fd.Name())] = array
			default:
				object[string(fd.Name())] = plain
			}
		}
	}
	return object, nil
}
