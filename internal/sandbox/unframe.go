package sandbox

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/internal/sandbox/lax"
	"github.com/weir/weir/internal/sandbox/traffic"
	"github.com/weir/weir/internal/schema/protosource"
)

// maxNesting bounds the message indexes in a Protobuf frame.
const maxNesting = 100

var errNotOfSchema = errors.New("the value is not of its schema")

// An unframer reads values in Confluent's frame, as a team's own consumer would.
type unframer struct {
	client   *sr.Client
	decoders map[int]decoder
}

// A decoder turns what follows a frame's id into JSON.
type decoder func(payload []byte) ([]byte, error)

func newUnframer(url string) (*unframer, error) {
	client, err := sr.NewClient(sr.URLs(url))
	return &unframer{client, map[int]decoder{}}, err
}

func (u *unframer) toJSON(ctx context.Context, value []byte) ([]byte, error) {
	id, payload, err := new(sr.ConfluentHeader).DecodeID(value)
	if err != nil {
		return nil, err
	}
	if u.decoders[id] == nil {
		if u.decoders[id], err = u.load(ctx, id); err != nil {
			u.decoders[id] = func([]byte) ([]byte, error) { return nil, err }
		}
	}
	return u.decoders[id](payload)
}

func (u *unframer) load(ctx context.Context, id int) (decoder, error) {
	schema, err := u.client.SchemaByID(ctx, id)
	if err != nil {
		return nil, err
	}
	needed, err := u.appendNeeded(ctx, nil, schema)
	switch {
	case err != nil:
		return nil, err
	case schema.Type == sr.TypeProtobuf:
		return protobufDecoder(ctx, schema.Schema, needed)
	case schema.Type == sr.TypeAvro:
		return avroDecoder(schema.Schema, needed)
	}
	return func(payload []byte) ([]byte, error) { return payload, nil }, nil
}

type neededSchema struct{ name, text string }

// appendNeeded adds what a schema refers to, each after what that needs in turn.
func (u *unframer) appendNeeded(ctx context.Context, needed []neededSchema, schema sr.Schema) ([]neededSchema, error) {
	for _, reference := range schema.References {
		if slices.ContainsFunc(needed, func(n neededSchema) bool { return n.name == reference.Name }) {
			continue
		}
		found, err := u.client.SchemaByVersion(ctx, reference.Subject, reference.Version)
		if err != nil {
			return nil, err
		}
		if needed, err = u.appendNeeded(ctx, needed, found.Schema); err != nil {
			return nil, err
		}
		needed = append(needed, neededSchema{reference.Name, found.Schema.Schema})
	}
	return needed, nil
}

func avroDecoder(text string, needed []neededSchema) (decoder, error) {
	var references []string
	for _, n := range needed {
		references = append(references, n.text)
	}
	schema, err := lax.ParseAvro(text, references...)
	if err != nil {
		return nil, err
	}
	lengthless := isPlainBytes(text)
	return func(payload []byte) ([]byte, error) {
		var value any
		if lengthless {
			value = payload
		} else if rest, err := schema.Decode(payload, &value); err != nil || len(rest) > 0 {
			return nil, errNotOfSchema
		}
		return traffic.AvroJSON(value)
	}, nil
}

func protobufDecoder(ctx context.Context, text string, needed []neededSchema) (decoder, error) {
	const main = "(registered).proto" // which no import is called
	sources := map[string]string{main: text}
	for _, n := range needed {
		sources[n.name] = n.text
	}
	set, err := protosource.Compile(ctx, main, sources)
	if err != nil {
		return nil, err
	}
	return func(payload []byte) ([]byte, error) {
		indexes, payload, err := new(sr.ConfluentHeader).DecodeIndex(payload, maxNesting)
		if err != nil {
			return nil, err
		}
		descriptor, found := set.MessageAt(indexes)
		if !found {
			return nil, errNotOfSchema
		}
		message := dynamicpb.NewMessage(descriptor)
		if err := proto.Unmarshal(payload, message); err != nil {
			return nil, err
		}
		return protojson.MarshalOptions{UseProtoNames: true}.Marshal(message)
	}, nil
}
