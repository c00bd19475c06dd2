// Package protofield reads whole fields of encoded Protobuf, and writes values whose length is only known afterwards.
package protofield

import (
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field is one field of an encoded message.
type Field struct {
	Number protowire.Number
	Type   protowire.Type
	// All has the tag and the Value. Body has what a value with a length, or a group, holds.
	All, Value, Body []byte
}

// Next returns a message's first field. It reports false if the message is empty or broken.
func Next(message []byte) (f Field, ok bool) {
	number, wireType, size := protowire.ConsumeField(message)
	if size < 0 {
		return f, false
	}
	_, _, tagSize := protowire.ConsumeTag(message)
	f = Field{Number: number, Type: wireType, All: message[:size], Value: message[tagSize:size]}
	switch wireType {
	case protowire.BytesType:
		f.Body, _ = protowire.ConsumeBytes(f.Value)
	case protowire.StartGroupType:
		f.Body, _ = protowire.ConsumeGroup(number, f.Value)
	}
	return f, true
}

// OpenLength leaves one byte for the length of what follows, which is usually enough.
func OpenLength(dst []byte) (_ []byte, body int) { return append(dst, 0), len(dst) + 1 }

// CloseLength fills in the byte that was left before body, and makes more room if the length needs it.
func CloseLength(dst []byte, body int) []byte {
	length := len(dst) - body
	if length < 0x80 {
		dst[body-1] = byte(length)
		return dst
	}
	extra := protowire.SizeVarint(uint64(length)) - 1
	dst = slices.Grow(dst, extra)[:len(dst)+extra]
	copy(dst[body+extra:], dst[body:])
	binary.PutUvarint(dst[body-1:], uint64(length))
	return dst
}
