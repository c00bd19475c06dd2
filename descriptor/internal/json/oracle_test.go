package json

import (
	"encoding/base64"
	stdjson "encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/descriptor/internal/rowtest"
	"github.com/weir/weir/internal/record/layout"
)

// conventional makes a row the usual way: objects, then a message, then bytes.
// It takes records whose every value has a column of its own kind.
func (s *subject) conventional(record []byte) ([]byte, error) {
	value, err := parse(string(record))
	if err != nil {
		return nil, err
	}
	row := s.NewRow()
	if err := fill(row, s.Binding.Record, value.(map[string]any)); err != nil {
		return nil, err
	}
	return proto.Marshal(row)
}

// fill relies on a new table's columns being in the order of the fields.
func fill(message protoreflect.Message, slots []*layout.Slot, object map[string]any) error {
	for i, slot := range slots {
		value := object[slot.Field.Name]
		fd := message.Descriptor().Fields().Get(i)
		if value == nil {
			continue
		}
		if !fd.IsList() {
			converted, err := convertValue(value, slot, func() protoreflect.Value { return message.NewField(fd) })
			if err != nil {
				return err
			}
			message.Set(fd, converted)
			continue
		}
		elements, _ := value.([]any)
		if entries, isMap := value.(map[string]any); isMap {
			for _, key := range slices.Sorted(maps.Keys(entries)) {
				elements = append(elements, map[string]any{"key": key, "value": entries[key]})
			}
		}
		list := message.Mutable(fd).List()
		for _, element := range elements {
			converted, err := convertValue(element, slot, list.NewElement)
			if err != nil {
				return err
			}
			list.Append(converted)
		}
	}
	return nil
}

func convertValue(value any, slot *layout.Slot, newRecord func() protoreflect.Value) (protoreflect.Value, error) {
	switch slot.Column.Type {
	case layout.Record:
		object, isObject := value.(map[string]any)
		if isBox := slot.Slots[0].Field.Name == "value"; isBox || !isObject {
			object = map[string]any{"value": value}
		}
		record := newRecord()
		return record, fill(record.Message(), slot.Slots, object)
	case layout.Int64:
		n, err := value.(stdjson.Number).Int64()
		return protoreflect.ValueOfInt64(n), err
	case layout.Float64:
		f, err := value.(stdjson.Number).Float64()
		return protoreflect.ValueOfFloat64(f), err
	case layout.Numeric:
		exact, _ := new(big.Rat).SetString(string(value.(stdjson.Number)))
		encoded, ok := rowtest.EncodeDecimal(exact, layout.NumericScale)
		if !ok {
			return protoreflect.Value{}, fmt.Errorf("%v is no NUMERIC", value)
		}
		return protoreflect.ValueOfBytes(encoded), nil
	case layout.Timestamp:
		at, err := time.Parse(time.RFC3339Nano, value.(string))
		return protoreflect.ValueOfInt64(at.UnixMicro()), err
	case layout.Date:
		at, err := time.Parse(time.DateOnly, value.(string))
		return protoreflect.ValueOfInt32(int32(at.Unix() / 86_400)), err
	case layout.Bytes:
		decoded, err := base64.StdEncoding.DecodeString(value.(string))
		return protoreflect.ValueOfBytes(decoded), err
	case layout.JSON:
		text, err := stdjson.Marshal(value)
		return protoreflect.ValueOfString(string(text)), err
	default:
		return protoreflect.ValueOf(value), nil
	}
}

// agree checks that the plan and the conventional decoder make the same row.
func (s *subject) agree(t testing.TB, record []byte) {
	t.Helper()
	var rows [2]map[string]any
	for i, convert := range []func([]byte) ([]byte, error){s.conventional, func(r []byte) ([]byte, error) { return s.planned(nil, r) }} {
		row, err := convert(record)
		if err == nil {
			rows[i], err = s.Values(row)
		}
		if err != nil {
			t.Fatalf("%s\n%v", record, err)
		}
	}
	if diff := cmp.Diff(rows[0], rows[1]); diff != "" {
		t.Fatalf("%s\n-conventional +plan\n%s", record, diff)
	}
}
