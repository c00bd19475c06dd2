package protobuf

import (
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/weir/weir/descriptor/internal/tagging"
	"github.com/weir/weir/internal/record/protofield"
)

// Field numbers of Confluent's option, and within it.
const (
	confluentMeta = 1088
	metaDoc       = 1
	metaParams    = 2
	metaTags      = 3
)

// redactTag stands for the option of that name.
const redactTag = "debug_redact"

// tagsOf returns the tags in the Confluent option of a field, a message or an enum.
func tagsOf(descriptor protoreflect.Descriptor) (tags []string) {
	for _, tag := range metaValues(descriptor, metaTags) {
		tags = append(tags, string(tag))
	}
	if options, ok := descriptor.Options().(*descriptorpb.FieldOptions); ok && (options.GetDebugRedact() || hasRedactingValue(options.ProtoReflect())) {
		tags = append(tags, redactTag)
	}
	return tagging.Join(tags)
}

// hasRedactingValue finds a custom option that is set to an enum value with debug_redact, which passes that on.
func hasRedactingValue(options protoreflect.Message) (found bool) {
	options.Range(func(fd protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		redacts := func(value protoreflect.Value) bool {
			if fd.Enum() == nil {
				return fd.Message() != nil && hasRedactingValue(value.Message())
			}
			named := fd.Enum().Values().ByNumber(value.Enum())
			if named == nil {
				return false
			}
			own, _ := named.Options().(*descriptorpb.EnumValueOptions)
			return own.GetDebugRedact()
		}
		if fd.IsList() {
			for i := range value.List().Len() {
				found = found || redacts(value.List().Get(i))
			}
		} else if !fd.IsMap() {
			found = redacts(value)
		}
		return !found
	})
	return found
}

// docOf returns the comment on a declaration, or the doc in its Confluent option.
func docOf(descriptor protoreflect.Descriptor) string {
	location := descriptor.ParentFile().SourceLocations().ByDescriptor(descriptor)
	for _, comment := range []string{location.LeadingComments, location.TrailingComments} {
		if words := strings.Fields(comment); len(words) > 0 {
			return strings.ToValidUTF8(strings.Join(words, " "), "")
		}
	}
	if docs := metaValues(descriptor, metaDoc); len(docs) > 0 {
		return strings.ToValidUTF8(string(docs[0]), "")
	}
	return ""
}

// declaredDigits returns the precision and scale that Kafka Connect's converter puts on a decimal field.
func declaredDigits(fd protoreflect.FieldDescriptor) (precision, scale int) {
	params := map[string]int{}
	for _, entry := range metaValues(fd, metaParams) {
		for _, key := range bytesFields(entry, 1) {
			for _, value := range bytesFields(entry, 2) {
				params[string(key)], _ = strconv.Atoi(string(value))
			}
		}
	}
	if _, hasScale := params["scale"]; !hasScale {
		return 0, 0
	}
	return params["precision"], params["scale"]
}

// metaValues reads the option from its wire form, which is the same whether or not its extension was linked.
func metaValues(descriptor protoreflect.Descriptor, number protowire.Number) (values [][]byte) {
	options, _ := proto.Marshal(descriptor.Options())
	for _, meta := range bytesFields(options, confluentMeta) {
		values = append(values, bytesFields(meta, number)...)
	}
	return values
}

func bytesFields(message []byte, wanted protowire.Number) (values [][]byte) {
	for f, ok := protofield.Next(message); ok; f, ok = protofield.Next(message) {
		message = message[len(f.All):]
		if f.Number == wanted && f.Type == protowire.BytesType {
			values = append(values, f.Body)
		}
	}
	return values
}
