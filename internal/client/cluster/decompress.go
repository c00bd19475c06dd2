package cluster

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	lz4Readers  = sync.Pool{New: func() any { return lz4.NewReader(nil) }}
	zstdReaders = sync.Pool{New: func() any {
		// With a concurrency of 1 it starts no goroutine, and so needs no closing.
		reader, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
		return reader
	}}
	wholeDecompressor = kgo.DefaultDecompressor()
)

// Decompress opens a batch's records as a stream, so that the caller decides how much of them is in memory.
// Call done afterwards, unless there is an error.
func Decompress(records []byte, codec kgo.CompressionCodecType) (_ io.Reader, done func(), err error) {
	source := bytes.NewReader(records)
	switch codec {
	case kgo.CodecGzip:
		reader := gzipReaders.Get().(*gzip.Reader)
		err = reader.Reset(source)
		return reader, func() { gzipReaders.Put(reader) }, err
	case kgo.CodecLz4:
		reader := lz4Readers.Get().(*lz4.Reader)
		reader.Reset(source)
		return reader, func() {
			reader.Reset(nil)
			lz4Readers.Put(reader)
		}, nil
	case kgo.CodecZstd:
		reader := zstdReaders.Get().(*zstd.Decoder)
		err = reader.Reset(source)
		return reader, func() {
			_ = reader.Reset(nil) // which only drops the source
			zstdReaders.Put(reader)
		}, err
	default:
		// Snappy has no stream in Kafka's framing, and cannot grow much over twentyfold.
		whole, err := wholeDecompressor.Decompress(records, codec)
		return bytes.NewReader(whole), func() {}, err
	}
}
