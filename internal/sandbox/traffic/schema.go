package traffic

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/google/uuid"

	"github.com/weir/weir/internal/schema/protosource"
	"github.com/weir/weir/internal/support/textfile"
)

// A Format is an encoding of values, spelt as in a pipeline's config.
type Format string

// The formats.
const (
	JSON     Format = "json"
	Protobuf Format = "protobuf"
	Avro     Format = "avro"
	Text     Format = "text"
	Bytes    Format = "bytes"
	CSV      Format = "csv"
)

// A Schema describes values.
type Schema struct {
	Format Format
	// Text is the Avro schema or the JSON Schema. It is empty for JSON with no schema.
	Text string
	// References are the files that a JSON Schema refers to, in the order they were found.
	References []Reference
	// Message is the Protobuf type.
	Message protoreflect.MessageDescriptor
}

// A Reference is a document that a JSON Schema needs.
type Reference struct {
	Name, Text string
}

// An encoder turns JSON into the values of one schema.
type encoder interface {
	schema() Schema
	// encode takes valid JSON. Its errors say where the fault is, and never quote a value.
	encode(line []byte) ([]byte, error)
	// key returns a top-level field of an encoded value as text, or nil if it is null.
	key(value []byte, field string) ([]byte, error)
}

// LoadSchema reads only the source's schema file, and tells its format.
func LoadSchema(ctx context.Context, src Source) (Schema, error) {
	enc, err := loadSchema(ctx, src)
	if err != nil {
		return Schema{}, err
	}
	return enc.schema(), nil
}

func loadSchema(ctx context.Context, src Source) (encoder, error) {
	var content []byte
	if src.SchemaFile != "" {
		var err error
		if content, err = os.ReadFile(src.SchemaFile); err != nil {
			return nil, err
		}
	}
	// A descriptor set is binary, so only the other formats have to be text.
	text, notText := textfile.Decode(content)
	if notText != nil {
		text = content
	}
	format := formatOf(src.SchemaFile, text)
	if format == Protobuf {
		set, err := protosource.Load(ctx, src.SchemaFile, src.ImportPaths)
		if err != nil {
			return nil, err
		}
		message, err := set.Message(src.Message)
		if err != nil {
			return nil, err
		}
		return newProtobufEncoder(message), nil
	}
	if notText != nil {
		return nil, fmt.Errorf("%s: %w", src.SchemaFile, notText)
	}
	if src.Message != "" || len(src.ImportPaths) > 0 {
		return nil, errors.New("a message name and import paths need a Protobuf schema: a .proto file or a descriptor set")
	}

	var enc encoder = jsonEncoder{}
	var err error
	if format == Avro {
		enc, err = newAvroEncoder(string(text))
	} else if src.SchemaFile != "" {
		enc, err = newJSONEncoder(string(text), filepath.Dir(src.SchemaFile))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", src.SchemaFile, err)
	}
	return enc, nil
}

// formatOf goes by a schema file's extension where that settles it, else by its content.
func formatOf(path string, text []byte) Format {
	extension := strings.ToLower(filepath.Ext(path))
	var top struct {
		Type any `json:"type"`
	}
	_ = json.Unmarshal(text, &top) // Anything else is simply not an Avro record.
	switch {
	case extension == ".avsc" || top.Type == "record":
		return Avro
	case path == "" || extension == ".json" || json.Valid(text):
		return JSON
	}
	return Protobuf
}

var (
	errNoKeyField   = errors.New("the record has no such top-level field")
	errKeyNotScalar = errors.New("it must be a string, a number or a boolean")
)

// keyOf picks a field of a decoded record.
func keyOf(record any, field string) ([]byte, error) {
	fields, _ := record.(map[string]any)
	value, ok := fields[field]
	if !ok {
		return nil, errNoKeyField
	}
	return keyText(value)
}

func keyText(value any) ([]byte, error) {
	switch v := value.(type) {
	case nil:
		return nil, nil
	case []byte:
		return append([]byte{}, v...), nil
	case [16]byte:
		return []byte(uuid.UUID(v).String()), nil
	case time.Time:
		return v.AppendFormat(nil, time.RFC3339Nano), nil
	case string, json.Number, bool, int32, int64, uint32, uint64, float32, float64, protoreflect.EnumNumber:
		return fmt.Append([]byte{}, v), nil
	}
	return nil, errKeyNotScalar
}
