package traffic

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/internal/schema/protosource"
)

// A protobufEncoder reads Protobuf's standard JSON form.
type protobufEncoder struct {
	message protoreflect.MessageDescriptor
	parser  protojson.UnmarshalOptions
}

func newProtobufEncoder(message protoreflect.MessageDescriptor) protobufEncoder {
	// Any and extensions name types, from the message's file or from what it imports.
	files := new(protoregistry.Files)
	for _, file := range protosource.WithImports(message.ParentFile()) {
		_ = files.RegisterFile(file) // They were linked together, so they cannot clash.
	}
	return protobufEncoder{message, protojson.UnmarshalOptions{Resolver: dynamicpb.NewTypes(files)}}
}

func (e protobufEncoder) schema() Schema { return Schema{Format: Protobuf, Message: e.message} }

func (e protobufEncoder) encode(line []byte) ([]byte, error) {
	message := dynamicpb.NewMessage(e.message)
	if err := e.parser.Unmarshal(line, message); err != nil {
		return nil, explainProtoJSON(line, err.Error())
	}
	return proto.MarshalOptions{Deterministic: true}.Marshal(message)
}

func (e protobufEncoder) key(value []byte, name string) ([]byte, error) {
	field := e.message.Fields().ByName(protoreflect.Name(name))
	if field == nil {
		field = e.message.Fields().ByJSONName(name)
		if field == nil {
			return nil, errNoKeyField
		}
	}
	message := dynamicpb.NewMessage(e.message)
	if err := proto.Unmarshal(value, message); err != nil {
		return nil, err
	}
	if field.HasPresence() && !message.Has(field) {
		return nil, nil
	}
	return keyText(message.Get(field).Interface())
}

var (
	protoJSONColumn   = regexp.MustCompile(`\(line \d+:(\d+)\): (.*)`)
	protoJSONRequired = regexp.MustCompile(`^proto:.required field (\S+) not set`)
	protoJSONType     = regexp.MustCompile(`^(?:invalid value for (\w+)|invalid (google\.protobuf\.\w+)|(google\.protobuf\.\w+))`)
)

// explainProtoJSON rewords protojson's errors, which quote values and give no path.
func explainProtoJSON(line []byte, message string) error {
	if found := protoJSONRequired.FindStringSubmatch(message); found != nil {
		return misfitAt(nil, "lacks the required field %s", found[1])
	}
	var path []string
	var cause string
	if found := protoJSONColumn.FindStringSubmatch(message); found != nil {
		column, _ := strconv.Atoi(found[1])
		path = pathAtColumn(line, column)
		cause = found[2]
	}
	switch found := protoJSONType.FindStringSubmatch(cause); {
	case found != nil:
		return misfitAt(path, "is not a valid %s", strings.Join(found[1:], ""))
	case strings.HasPrefix(cause, "unknown field"):
		return misfitAt(path, notInSchema)
	case strings.HasPrefix(cause, "duplicate"):
		return misfitAt(path, "is given twice")
	case strings.HasPrefix(cause, "error parsing"):
		return misfitAt(path, "is in a oneof that is already set")
	case strings.HasPrefix(cause, "unable to resolve"):
		return misfitAt(path, "names a type that the schema does not import")
	}
	return misfitAt(path, "does not have the shape that the schema gives it")
}

// pathAtColumn returns the path of the name or value that starts at a column, counted in runes from 1.
func pathAtColumn(line []byte, column int) []string {
	offset := 0
	for range column - 1 {
		_, size := utf8.DecodeRune(line[offset:])
		offset += size
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(line), jsontext.AllowDuplicateNames(true))
	for decoder.InputOffset() <= int64(offset) {
		if _, err := decoder.ReadToken(); err != nil {
			break
		}
	}
	return slices.Collect(decoder.StackPointer().Tokens())
}
