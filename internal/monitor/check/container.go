package check

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/flate"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"github.com/ulikunitz/xz"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/record/raw"
)

const (
	containerMagic = "Obj\x01"
	markerBytes    = 16
	maxHeaderKeys  = 1000
	// maxEmptyRecords bounds a block's count where its size does not.
	maxEmptyRecords = 1 << 20
)

var errDamaged = errors.New("the Avro container is damaged")

// readContainer hands on each record's own bytes, which the library's reader does not give.
func (r *run) readContainer(ctx context.Context, s *side, index int32, in *bufio.Reader) error {
	schema, codec, marker, err := readHeader(in)
	if err != nil {
		return damaged(err)
	}
	decoding := *s
	if decoding.schemas, err = descriptor.Open(ctx, descriptor.Config{Format: descriptor.Avro, Location: &descriptor.Location{Text: schema}}); err != nil {
		return damaged(fmt.Errorf("its schema: %w", err))
	}
	own, _ := decoding.schemas.Located(ctx) // Open has compiled it
	if err := r.admit(ctx, s, own.Type()); err != nil {
		return err
	}
	// Only a record's end is wanted of the library, which an odd value of a logical type must not hide.
	plain, err := avro.Parse(schema, avro.WithLaxNames(nil))
	if err == nil {
		plain, err = avro.Parse(string(plain.Canonical()), avro.WithLaxNames(nil))
	}
	if err != nil {
		return damaged(fmt.Errorf("its schema: %w", err))
	}
	decompress, release, err := decompressorOf(codec)
	if err != nil {
		return err
	}
	defer release()

	r.decoder.Begin(decoding.schemas, descriptor.Origin{Received: time.Now()})
	raw := raw.Record{Timestamp: -1}
	for {
		if _, err := in.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		count, block, err := readBlock(in, marker, decompress)
		if err != nil {
			return damaged(err)
		}
		for range count {
			rest, err := plain.Decode(block, new(any), avro.AliasInput())
			raw.Offset++
			if err != nil {
				return damaged(fmt.Errorf("record %d does not fit the file's schema", raw.Offset))
			}
			raw.Value = block[:len(block)-len(rest)]
			block = rest
			if err := r.takeFromFile(ctx, r.decode(ctx, s, index, &raw)); err != nil {
				return err
			}
		}
		if len(block) > 0 {
			return damaged(errDamaged)
		}
	}
}

func readHeader(in *bufio.Reader) (schema, codec string, marker []byte, err error) {
	_, _ = in.Discard(len(containerMagic)) // it was seen there
	for keys := int64(0); ; {
		count, err := binary.ReadVarint(in)
		if err == nil && count < 0 { // a size follows
			count = -count
			_, err = binary.ReadVarint(in)
		}
		keys += count
		if err == nil && (count < 0 || count > maxHeaderKeys || keys > maxHeaderKeys) {
			err = errDamaged
		}
		if err != nil || count == 0 {
			marker = make([]byte, markerBytes)
			_, cut := io.ReadFull(in, marker)
			return schema, codec, marker, errors.Join(err, cut)
		}
		for range count {
			key, keyErr := readBytes(in)
			value, valueErr := readBytes(in)
			switch {
			case keyErr != nil || valueErr != nil:
				return "", "", nil, errors.Join(keyErr, valueErr)
			case string(key) == "avro.schema":
				schema = string(value)
			case string(key) == "avro.codec":
				codec = string(value)
			}
		}
	}
}

func readBytes(in *bufio.Reader) ([]byte, error) {
	size, err := binary.ReadVarint(in)
	if err != nil {
		return nil, err
	} else if size < 0 || size > maxFileRecord {
		return nil, fmt.Errorf("%w, or has a block of more than %d MiB", errDamaged, maxFileRecord>>20)
	}
	content := make([]byte, size)
	_, err = io.ReadFull(in, content)
	return content, err
}

type decompressor func(block []byte, limit int64) ([]byte, error)

func readBlock(in *bufio.Reader, marker []byte, decompress decompressor) (count int64, block []byte, err error) {
	if count, err = binary.ReadVarint(in); err == nil {
		block, err = readBytes(in)
	}
	end := make([]byte, markerBytes)
	if err == nil {
		_, err = io.ReadFull(in, end)
	}
	if err == nil {
		block, err = decompress(block, maxFileRecord)
	}
	if err == nil && (!bytes.Equal(end, marker) || count < 0 || count > int64(len(block))+maxEmptyRecords) {
		err = errDamaged
	}
	return count, block, err
}

func openStream(codec string, block io.Reader) (io.Reader, error) {
	switch codec {
	case "deflate":
		return flate.NewReader(block), nil
	case "bzip2":
		return bzip2.NewReader(block), nil
	default:
		return xz.NewReader(block)
	}
}

func decompressorOf(name string) (_ decompressor, release func(), _ error) {
	var codec ocf.Codec
	switch name {
	case "", "null":
		return func(block []byte, _ int64) ([]byte, error) { return block, nil }, func() {}, nil
	case "deflate", "bzip2", "xz":
		return func(block []byte, limit int64) ([]byte, error) {
			stream, err := openStream(name, bytes.NewReader(block))
			if err == nil {
				block, err = io.ReadAll(io.LimitReader(stream, limit+1))
			}
			if int64(len(block)) > limit {
				return nil, errLongRecord
			}
			return block, err
		}, func() {}, nil
	case "snappy":
		codec = ocf.SnappyCodec()
	case "zstandard":
		codec = ocf.MustZstdCodec(nil, nil)
	default:
		return nil, nil, mend(fmt.Errorf("its codec %.40q is unknown", name), "write it with null, deflate, snappy, zstandard, bzip2 or xz")
	}
	return codec.(ocf.BoundedDecompressor).DecompressBounded, func() { _ = codec.Close() }, nil
}
