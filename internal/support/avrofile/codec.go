package avrofile

import (
	"bytes"
	"compress/bzip2"
	"compress/flate"
	"fmt"
	"io"

	"github.com/twmb/avro/ocf"
	"github.com/ulikunitz/xz"
)

type decompressor interface {
	ocf.BoundedDecompressor
	io.Closer
}

func newDecompressor(name string) (decompressor, error) {
	switch name {
	case "null":
		return streamCodec(func(r io.Reader) (io.Reader, error) { return r, nil }), nil
	case "deflate":
		return streamCodec(func(r io.Reader) (io.Reader, error) { return flate.NewReader(r), nil }), nil
	case "bzip2":
		return streamCodec(func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }), nil
	case "xz":
		return streamCodec(func(r io.Reader) (io.Reader, error) { return xz.NewReader(r) }), nil
	case "snappy":
		return ocf.SnappyCodec().(decompressor), nil
	case "zstandard":
		return ocf.MustZstdCodec(nil, nil).(decompressor), nil
	}
	return nil, fmt.Errorf("unknown Avro codec %.40q; use null, deflate, snappy, zstandard, bzip2 or xz", name)
}

type streamCodec func(io.Reader) (io.Reader, error)

func (open streamCodec) DecompressBounded(block []byte, limit int64) ([]byte, error) {
	r, err := open(bytes.NewReader(block))
	if err != nil {
		return nil, err
	}
	block, err = io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(block)) > limit {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	}
	return block, err
}

func (streamCodec) Close() error { return nil }
