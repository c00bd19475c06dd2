package descriptor

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/zlib"

	"github.com/weir/weir/descriptor/internal/protobuf"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/tape"
)

// AWS Glue's frame is the byte 3, a byte that says whether the rest is compressed, and the 16-byte id of a
// schema's version. weir does not ask Glue for that version, and reads the rest by the configured schema.
const (
	glueMagic, glueFrameBytes = 3, 18
	gluePlain, glueZlib       = 0, 5
)

var (
	errGlueZlib      = fault.Record(fault.Undecodable, "what follows the frame does not decompress")
	errGlueAmbiguous = fault.Record(fault.Undecodable, "the record can be read both with that frame and as bare Avro")
	errGlueMessage   = &fault.Error{
		Class: fault.BadRecord, ID: fault.Undecodable, Cause: textError("the frame names another message than schema.message"),
		Remedy: "give schema.file the same messages as Glue's version has, since the frame counts them",
	}
)

func hasGlueFrame(b []byte) bool {
	return len(b) >= glueFrameBytes && b[0] == glueMagic && (b[1] == gluePlain || b[1] == glueZlib)
}

// decodeGlue decodes a record that starts like Glue's frame.
func (d *Decoder) decodeGlue(ctx context.Context, value []byte) (*Schema, error) {
	if d.source.format == Avro {
		return d.decodeGlueAvro(ctx, value)
	}
	body, err := d.glueBody(value)
	switch {
	case err != nil:
		return nil, err
	case d.source.format == JSON:
		return d.decodeJSON(ctx, body)
	default:
		return d.decodeGlueProtobuf(ctx, body)
	}
}

// decodeGlueAvro allows for bare Avro that starts like the frame, as it does when its first fields are -2 and 0.
func (d *Decoder) decodeGlueAvro(ctx context.Context, value []byte) (*Schema, error) {
	frame := [glueFrameBytes]byte(value)
	// Bare Avro does not repeat a version's id by chance, so a frame that was in no doubt once needs no second look.
	isBare := false
	if !slices.Contains(d.glueFrames[:], frame) {
		schema, err := d.source.configured.current(ctx)
		if err != nil {
			return nil, err
		}
		_, err = d.decodeBare(schema, value, false)
		if err != nil && !IsBadRecord(err) {
			return nil, err
		}
		isBare = err == nil
	}
	var schema *Schema
	body, err := d.glueBody(value)
	if err == nil {
		schema, err = d.decodeAvro(ctx, body)
	}
	switch {
	case isBare && err == nil:
		return nil, errGlueAmbiguous
	case isBare && IsBadRecord(err):
		return d.decodeAvro(ctx, value)
	case err == nil && !slices.Contains(d.glueFrames[:], frame):
		copy(d.glueFrames[1:], d.glueFrames[:])
		d.glueFrames[0] = frame
	}
	return schema, err
}

// decodeGlueProtobuf decodes a body that starts with the index of its message.
func (d *Decoder) decodeGlueProtobuf(ctx context.Context, body []byte) (*Schema, error) {
	index, size := binary.Uvarint(body)
	if size <= 0 {
		return nil, errBadIndexes
	}
	isNamed := func(schema *Schema) bool { return schema.compiled.(*protobuf.Decoder).GlueIndex() == index }
	schema, err := d.source.configured.current(ctx)
	if err == nil && !isNamed(schema) {
		schema, err = d.refresh(ctx, schema)
	}
	switch {
	case err != nil:
		return nil, err
	case !isNamed(schema):
		return nil, errGlueMessage
	default:
		return d.decodeProtobuf(ctx, body[size:])
	}
}

// glueBody returns what follows the frame. It is valid until the next record.
func (d *Decoder) glueBody(value []byte) ([]byte, error) {
	if value[1] == gluePlain {
		return value[glueFrameBytes:], nil
	}
	return d.inflater.inflate(value[glueFrameBytes:], d.tape.Ask)
}

// inflater decompresses zlib into memory that it reuses.
type inflater struct {
	in     bytes.Reader
	reader io.ReadCloser
	out    []byte
}

// inflate asks for memory as a tape does, since a small record can decompress to a large one.
func (z *inflater) inflate(compressed []byte, ask func(bytes int) bool) (_ []byte, err error) {
	const smallest, unasked = 4 << 10, 128 << 10
	z.in.Reset(compressed)
	if z.reader == nil {
		z.reader, err = zlib.NewReader(&z.in)
	} else {
		err = z.reader.(zlib.Resetter).Reset(&z.in, nil)
	}
	z.out = z.out[:0]
	for err == nil {
		room := min(max(2*len(z.out), smallest), tape.MaxRecordBytes+1)
		if len(z.out) > tape.MaxRecordBytes {
			return nil, tape.ErrTooLong
		}
		if room > unasked && ask != nil && !ask(room) {
			return nil, tape.ErrTooLong
		}
		z.out = slices.Grow(z.out, room-len(z.out))
		var size int
		size, err = z.reader.Read(z.out[len(z.out):room])
		z.out = z.out[:len(z.out)+size]
	}
	if !errors.Is(err, io.EOF) || z.in.Len() > 0 {
		return nil, errGlueZlib
	}
	return z.out, nil
}

// release drops the last record, and any memory that an unusually large one left behind.
func (z *inflater) release() {
	z.in.Reset(nil)
	if cap(z.out) > 1<<20 {
		z.out = nil
	}
}
