package main

import (
	"slices"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

// The field numbers of AppendRowsRequest and the messages in it.
const (
	fieldWriteStream    = 1
	fieldProtoRows      = 4
	fieldWriterSchema   = 1
	fieldRows           = 2
	fieldDescriptor     = 1
	fieldSerializedRows = 1
)

// skimmed is a connection's latest request. The stream and the descriptor last until
// they are sent again. The rows point into a buffer that the next request reuses.
type skimmed struct {
	stream     string
	descriptor *descriptorpb.DescriptorProto
	rows       [][]byte
	buffer     []byte
}

// skimmingCodec finds a request's rows without an allocation for each.
type skimmingCodec struct{ encoding.CodecV2 }

func newSkimmingCodec() skimmingCodec { return skimmingCodec{encoding.GetCodecV2("proto")} }

func (c skimmingCodec) Unmarshal(data mem.BufferSlice, into any) error {
	s, ok := into.(*skimmed)
	if !ok {
		return c.CodecV2.Unmarshal(data, into)
	}
	s.rows = s.rows[:0]
	s.buffer = slices.Grow(s.buffer[:0], data.Len())[:data.Len()]
	data.CopyTo(s.buffer)
	err := visit(s.buffer, func(name []byte) error {
		s.stream = string(name)
		return nil
	}, fieldWriteStream)
	if err != nil {
		return err
	}
	err = visit(s.buffer, func(descriptor []byte) error {
		s.descriptor = new(descriptorpb.DescriptorProto)
		return proto.Unmarshal(descriptor, s.descriptor)
	}, fieldProtoRows, fieldWriterSchema, fieldDescriptor)
	if err != nil {
		return err
	}
	return visit(s.buffer, func(row []byte) error {
		s.rows = append(s.rows, row)
		return nil
	}, fieldProtoRows, fieldRows, fieldSerializedRows)
}

// visit calls found with each value at a path of length-delimited fields.
func visit(message []byte, found func([]byte) error, path ...protowire.Number) error {
	if len(path) == 0 {
		return found(message)
	}
	for len(message) > 0 {
		number, typ, size := protowire.ConsumeField(message)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if number == path[0] && typ == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			if err := visit(value, found, path[1:]...); err != nil {
				return err
			}
		}
		message = message[size:]
	}
	return nil
}
