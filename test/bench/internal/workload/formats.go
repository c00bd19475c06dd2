package workload

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/avro"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// Message is the full name of the Protobuf workload's message.
const Message = "bench.Order"

var (
	protoTypes = map[Kind]string{
		String: "string", Int32: "int32", Int64: "int64", Float: "float", Double: "double", Bool: "bool", Time: "google.protobuf.Timestamp",
	}
	avroTypes = map[Kind]string{
		String: `"string"`, Int32: `"int"`, Int64: `"long"`, Double: `"double"`, Bool: `"boolean"`,
		Time: `{"type": "long", "logicalType": "timestamp-millis"}`,
	}
)

func protoSchema(columns []Column) string {
	return "syntax = \"proto3\";\npackage bench;\nimport \"google/protobuf/timestamp.proto\";\n" + protoMessage("Order", columns)
}

func protoMessage(name string, columns []Column) string {
	var b strings.Builder
	fmt.Fprintf(&b, "message %s {\n", name)
	for i, c := range columns {
		typ := protoTypes[c.Kind]
		own := strings.ToUpper(c.Name[:1]) + c.Name[1:]
		switch c.Kind {
		case Record:
			typ = own
			b.WriteString(protoMessage(own, c.Fields))
		case Enum:
			// The message gives the symbols a scope, which a widened schema needs.
			typ = own + ".Value"
			fmt.Fprintf(&b, "message %s { enum Value {", own)
			for number, symbol := range c.Symbols {
				fmt.Fprintf(&b, " %s = %d;", symbol, number)
			}
			b.WriteString(" } }\n")
		}
		if c.Repeated {
			typ = "repeated " + typ
		}
		fmt.Fprintf(&b, "%s %s = %d;\n", typ, c.Name, i+1)
	}
	return b.String() + "}\n"
}

// CompileProto returns Message from the Protobuf workload's schema.
func CompileProto(schema string) (protoreflect.MessageDescriptor, error) {
	source := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"order.proto": schema})}
	files, err := (&protocompile.Compiler{Resolver: protocompile.WithStandardImports(source)}).Compile(context.Background(), "order.proto")
	if err != nil {
		return nil, err
	}
	return files[0].Messages().Get(0), nil
}

func protoEncoder(schema string, columns []Column) (func(Object) ([]byte, error), error) {
	descriptor, err := CompileProto(schema)
	return func(o Object) ([]byte, error) {
		text, err := appendJSON(nil, columns, o)
		if err != nil {
			return nil, err
		}
		message := dynamicpb.NewMessage(descriptor)
		if err := protojson.Unmarshal(text, message); err != nil {
			return nil, err
		}
		// This puts the fields in order, as generated code does.
		return proto.MarshalOptions{Deterministic: true}.Marshal(message)
	}, err
}

func avroSchema(columns []Column) string {
	var fields []string
	for _, c := range columns {
		typ := avroTypes[c.Kind]
		if c.Repeated {
			typ = `{"type": "array", "items": ` + typ + `}`
		}
		if c.Optional {
			typ = `["null", ` + typ + `], "default": null`
		}
		fields = append(fields, fmt.Sprintf(`{"name": %q, "type": %s}`, c.Name, typ))
	}
	return `{"type": "record", "name": "Event", "fields": [` + strings.Join(fields, ",\n") + "]}\n"
}

func avroEncoder(text string) (func(Object) ([]byte, error), error) {
	schema, err := avro.Parse(text)
	return func(o Object) ([]byte, error) { return schema.Encode(o) }, err
}

// appendJSON writes an object's keys in the order of the columns, as a producer's serializer would.
func appendJSON(b []byte, columns []Column, value any) (_ []byte, err error) {
	switch value := value.(type) {
	case Object:
		b = append(b, '{')
		for _, c := range columns {
			if b, err = appendJSON(fmt.Appendf(b, "%q:", c.Name), c.Fields, value[c.Name]); err != nil {
				return nil, err
			}
			b = append(b, ',')
		}
		return append(b[:len(b)-1], '}'), nil
	case []any:
		b = append(b, '[')
		for _, element := range value {
			if b, err = appendJSON(b, columns, element); err != nil {
				return nil, err
			}
			b = append(b, ',')
		}
		return append(b[:len(b)-1], ']'), nil
	}
	text, err := json.Marshal(value)
	return append(b, text...), err
}
