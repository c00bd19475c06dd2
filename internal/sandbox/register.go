package sandbox

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jhump/protoreflect/v2/protoprint"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/sandbox/lax"
	"github.com/weir/weir/internal/sandbox/traffic"
	"github.com/weir/weir/internal/schema/protosource"
)

// register registers a schema, after each file that it needs, and returns its id.
// Such a file's subject is its path, as with Confluent's serializers.
func register(ctx context.Context, url, subject string, schema traffic.Schema) (int, error) {
	client, err := sr.NewClient(sr.URLs(url))
	if err != nil {
		return 0, err
	}
	r := registrar{client, map[string]sr.SchemaReference{}}
	top := sr.Schema{Schema: schema.Text}
	switch {
	case schema.Format == traffic.Protobuf:
		top, err = r.protobuf(ctx, schema.Message.ParentFile())
	case schema.Text == "":
		err = errors.New("JSON lines have no schema of their own; give one with --schema")
	case schema.Format == traffic.JSON:
		top, err = r.jsonSchema(ctx, schema)
	}
	if err != nil {
		return 0, err
	}
	return client.RegisterSchema(ctx, subject, top, -1, -1)
}

type registrar struct {
	client *sr.Client
	done   map[string]sr.SchemaReference
}

func (r registrar) reference(ctx context.Context, path string, schema sr.Schema) (sr.SchemaReference, error) {
	created, err := r.client.CreateSchema(ctx, path, schema)
	if err != nil {
		return sr.SchemaReference{}, fmt.Errorf("%s: %w", path, err)
	}
	r.done[path] = sr.SchemaReference{Name: path, Subject: path, Version: created.Version}
	return r.done[path], nil
}

func (r registrar) protobuf(ctx context.Context, file protoreflect.FileDescriptor) (sr.Schema, error) {
	schema := sr.Schema{Type: sr.TypeProtobuf}
	for i := range file.Imports().Len() {
		imported := file.Imports().Get(i).FileDescriptor
		if protosource.IsBuiltIn(imported.Path()) {
			continue
		}
		ref, done := r.done[imported.Path()]
		if !done {
			dependency, err := r.protobuf(ctx, imported)
			if err == nil {
				ref, err = r.reference(ctx, imported.Path(), dependency)
			}
			if err != nil {
				return sr.Schema{}, err
			}
		}
		schema.References = append(schema.References, ref)
	}
	// Text keeps the comments, but only source positions keep its messages in order.
	if goesAsText(file) {
		text, err := new(protoprint.Printer).PrintProtoToString(file)
		schema.Schema = text
		return schema, err
	}
	descriptor, err := proto.Marshal(protodesc.ToFileDescriptorProto(file))
	schema.Schema = base64.StdEncoding.EncodeToString(descriptor)
	return schema, err
}

// jsonSchema registers the documents in rounds, since the registry refuses each
// until those that it needs are among its references.
func (r registrar) jsonSchema(ctx context.Context, schema traffic.Schema) (sr.Schema, error) {
	var references []sr.SchemaReference
	for waiting := slices.Clone(schema.References); len(waiting) > 0; {
		var refusal error
		before := len(waiting)
		waiting = slices.DeleteFunc(waiting, func(document traffic.Reference) bool {
			ref, err := r.reference(ctx, document.Name, sr.Schema{Type: sr.TypeJSON, Schema: document.Text, References: references})
			if err != nil {
				refusal = err
				return false
			}
			references = append(references, ref)
			return true
		})
		if len(waiting) == before {
			return sr.Schema{}, refusal
		}
	}
	return sr.Schema{Type: sr.TypeJSON, Schema: schema.Text, References: references}, nil
}

func goesAsText(file protoreflect.FileDescriptor) bool { return file.SourceLocations().Len() > 0 }

// position is a message's among those that the registered schema declares. A text declares no map entries.
func position(message protoreflect.Descriptor) int {
	position := message.Index()
	if parent, ok := message.Parent().(protoreflect.MessageDescriptor); ok && goesAsText(message.ParentFile()) {
		for i := range message.Index() {
			if parent.Messages().Get(i).IsMapEntry() {
				position--
			}
		}
	}
	return position
}

// framer returns a function that puts Confluent's frame before a value.
func framer(id int, schema traffic.Schema) func([]byte) []byte {
	var indexes []int
	if schema.Format == traffic.Protobuf {
		for d := protoreflect.Descriptor(schema.Message); d.Parent() != nil; d = d.Parent() {
			indexes = slices.Insert(indexes, 0, position(d))
		}
	}
	header, _ := new(sr.ConfluentHeader).AppendEncode(nil, id, indexes) // It never fails.
	lengthless := schema.Format == traffic.Avro && isPlainBytes(schema.Text)
	return func(value []byte) []byte {
		if lengthless {
			_, n := binary.Varint(value)
			value = value[n:]
		}
		return slices.Concat(header, value)
	}
}

// isPlainBytes finds the one Avro schema whose values Confluent frames without their length.
func isPlainBytes(text string) bool {
	schema, err := lax.ParseAvro(text)
	return err == nil && string(schema.Canonical()) == `"bytes"`
}
