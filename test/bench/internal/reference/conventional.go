package reference

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/test/bench/internal/workload"
)

// A decoder has a library make objects of a record, and copies them into a row.
type decoder func(record []byte, row protoreflect.Message) error

// Conventional converts as most sinks do: a library decodes the record into
// objects, they are copied into a row object, and a library marshals that.
func Conventional(format, schemaFile string) (Converter, error) {
	decode := decodeJSON
	if format != "json" {
		schema, err := os.ReadFile(schemaFile)
		if err != nil {
			return nil, err
		}
		newDecoder := protobufDecoder
		if format == "avro" {
			newDecoder = avroDecoder
		}
		if decode, err = newDecoder(string(schema)); err != nil {
			return nil, err
		}
	}
	return func(record *kgo.Record, rowType protoreflect.MessageDescriptor) ([]byte, error) {
		row := dynamicpb.NewMessage(rowType)
		if err := decode(record.Value, row); err != nil {
			return nil, err
		}
		fields := rowType.Fields()
		row.Set(fields.ByName("message_topic"), protoreflect.ValueOfString(record.Topic))
		row.Set(fields.ByName("message_partition"), protoreflect.ValueOfInt64(int64(record.Partition)))
		row.Set(fields.ByName("message_offset"), protoreflect.ValueOfInt64(record.Offset))
		row.Set(fields.ByName("message_timestamp"), protoreflect.ValueOfInt64(record.Timestamp.UnixMicro()))
		row.Set(fields.ByName("load_time"), protoreflect.ValueOfInt64(time.Now().UnixMicro()))
		return proto.Marshal(row)
	}, nil
}

func protobufDecoder(schema string) (decoder, error) {
	descriptor, err := workload.CompileProto(schema)
	return func(record []byte, row protoreflect.Message) error {
		message := dynamicpb.NewMessage(descriptor)
		if err := proto.Unmarshal(record, message); err != nil {
			return err
		}
		copyMessage(message, row)
		return nil
	}, err
}

// copyMessage relies on the table having the message's fields in their order.
func copyMessage(from, row protoreflect.Message) {
	fields := from.Descriptor().Fields()
	columns := row.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		column := columns.Get(i)
		switch {
		case field.IsList():
			values := from.Get(field).List()
			list := row.Mutable(column).List()
			for j := range values.Len() {
				list.Append(fromProtobuf(field, values.Get(j), column))
			}
		case !field.HasPresence() || from.Has(field):
			row.Set(column, fromProtobuf(field, from.Get(field), column))
		}
	}
}

func fromProtobuf(field protoreflect.FieldDescriptor, value protoreflect.Value, column protoreflect.FieldDescriptor) protoreflect.Value {
	switch field.Kind() {
	case protoreflect.EnumKind:
		return protoreflect.ValueOfString(string(field.Enum().Values().ByNumber(value.Enum()).Name()))
	case protoreflect.Int32Kind:
		return protoreflect.ValueOfInt64(value.Int())
	case protoreflect.FloatKind:
		return protoreflect.ValueOfFloat64(value.Float())
	case protoreflect.MessageKind:
		message := value.Message()
		fields := field.Message().Fields()
		if field.Message().FullName() == "google.protobuf.Timestamp" {
			return protoreflect.ValueOfInt64(message.Get(fields.Get(0)).Int()*1e6 + message.Get(fields.Get(1)).Int()/1e3)
		}
		nested := dynamicpb.NewMessage(column.Message())
		copyMessage(message, nested)
		return protoreflect.ValueOfMessage(nested)
	}
	return value
}

func avroDecoder(text string) (decoder, error) {
	schema, err := avro.Parse(text)
	return func(record []byte, row protoreflect.Message) error {
		var object map[string]any
		if _, err := schema.Decode(record, &object); err != nil {
			return err
		}
		return copyObject(object, row)
	}, err
}

func decodeJSON(record []byte, row protoreflect.Message) error {
	var object map[string]any
	d := json.NewDecoder(bytes.NewReader(record))
	d.UseNumber() // or large integers would be rounded
	if err := d.Decode(&object); err != nil {
		return err
	}
	return copyObject(object, row)
}

func copyObject(object map[string]any, row protoreflect.Message) error {
	columns := row.Descriptor().Fields()
	for i := range columns.Len() {
		column := columns.Get(i)
		switch member := object[string(column.Name())].(type) {
		case nil:
		case []any:
			list := row.Mutable(column).List()
			for _, element := range member {
				value, err := fromObject(element, column)
				if err != nil {
					return err
				}
				list.Append(value)
			}
		default:
			value, err := fromObject(member, column)
			if err != nil {
				return err
			}
			row.Set(column, value)
		}
	}
	return nil
}

func fromObject(value any, column protoreflect.FieldDescriptor) (protoreflect.Value, error) {
	switch value := value.(type) {
	case bool, int64, float64:
		return protoreflect.ValueOf(value), nil
	case int32:
		return protoreflect.ValueOfInt64(int64(value)), nil
	case time.Time:
		return protoreflect.ValueOfInt64(value.UnixMicro()), nil
	case string:
		if column.Kind() == protoreflect.StringKind {
			return protoreflect.ValueOfString(value), nil
		}
		t, err := time.Parse(time.RFC3339Nano, value)
		return protoreflect.ValueOfInt64(t.UnixMicro()), err
	case json.Number:
		if column.Kind() == protoreflect.DoubleKind {
			f, err := value.Float64()
			return protoreflect.ValueOfFloat64(f), err
		}
		n, err := value.Int64()
		return protoreflect.ValueOfInt64(n), err
	case map[string]any:
		nested := dynamicpb.NewMessage(column.Message())
		return protoreflect.ValueOfMessage(nested), copyObject(value, nested)
	}
	return protoreflect.Value{}, fmt.Errorf("%s cannot take a %T", column.Name(), value)
}
