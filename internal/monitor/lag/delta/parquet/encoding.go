package parquet

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

func decompress(codec format.CompressionCodec, page []byte, size int32) (plain []byte, err error) {
	if size < 0 || size > maxBytes {
		return nil, unreadable("a page is over the limit of %d MiB", maxBytes>>20)
	}
	plain = make([]byte, size)
	switch codec {
	case format.Uncompressed:
		return page, nil
	case format.Snappy:
		if stated, _ := snappy.DecodedLen(page); stated != len(plain) {
			return nil, errPage
		}
		plain, err = snappy.Decode(plain, page)
	case format.Lz4Raw:
		_, err = lz4.UncompressBlock(page, plain)
	case format.Gzip:
		var r *gzip.Reader
		if r, err = gzip.NewReader(bytes.NewReader(page)); err == nil {
			_, err = io.ReadFull(r, plain)
		}
	case format.Zstd:
		var r *zstd.Decoder
		if r, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBytes)); err == nil {
			plain, err = r.DecodeAll(page, plain[:0])
			r.Close()
		}
	default:
		return nil, unreadable("it is compressed with %s, and weir reads Snappy, gzip, Zstandard and raw LZ4", codec)
	}
	if err != nil {
		return nil, errPage
	}
	return plain, nil
}

// runs walks count numbers of a width in bits, in Parquet's mix of repeats and packed groups of eight.
// A repeat is one call, however long.
func runs(data []byte, width int, count int64, each func(number uint32, times int64) error) error {
	if width == 0 {
		return each(0, max(count, 0))
	}
	for count > 0 {
		header, n := binary.Uvarint(data)
		if n <= 0 || width > 32 || header >= 1<<32 {
			return errPage
		}
		data = data[n:]
		numbers := int64(1)
		times := int64(header >> 1)
		size := int64(width+7) / 8
		if packed := header&1 == 1; packed {
			numbers = min(8*times, count)
			times = 1
			size = (numbers*int64(width) + 7) / 8
		}
		run, rest, ok := cut(data, size)
		data = rest
		if !ok {
			return errPage
		}
		for i := range numbers {
			var word [8]byte
			bit := i * int64(width)
			copy(word[:], run[bit/8:])
			number := binary.LittleEndian.Uint64(word[:]) >> (bit % 8) & (1<<width - 1)
			if err := each(uint32(number), min(times, count)); err != nil {
				return err
			}
			count -= times
		}
	}
	return nil
}

// decodeStrings returns exactly count strings.
func (c *column) decodeStrings(data []byte, count int, how format.Encoding) (values []string, err error) {
	switch how {
	case format.Plain:
		return plainStrings(data, count)
	case format.DeltaByteArray:
		return deltaStrings(&delta.ByteArrayEncoding{}, data, count)
	case format.DeltaLengthByteArray:
		return deltaStrings(&delta.LengthByteArrayEncoding{}, data, count)
	case format.PlainDictionary, format.RLEDictionary: //nolint:staticcheck // Spark still writes the old one
		if len(data) == 0 {
			return nil, errPage
		}
		err = runs(data[1:], int(data[0]), int64(count), func(index uint32, times int64) error {
			if int64(index) >= int64(len(c.dictionary)) {
				return errPage
			}
			values = append(values, slices.Repeat(c.dictionary[index:index+1], int(times))...)
			return nil
		})
		return values, err
	default:
		return nil, unreadable("it has strings in the encoding %s", how)
	}
}

func plainStrings(data []byte, count int) (values []string, err error) {
	for range count {
		value, rest, ok := cutPrefixed(data)
		data = rest
		if !ok || count > maxValues {
			return nil, errPage
		}
		values = append(values, string(value))
	}
	return values, nil
}

func deltaStrings(e encoding.Encoding, data []byte, count int) (values []string, err error) {
	// The decoder allocates by the block size and the count that the page states, so they are checked first.
	header := bytes.NewReader(data)
	for range 3 {
		if stated, err := binary.ReadUvarint(header); err != nil || stated > maxValues {
			return nil, errPage
		}
	}
	defer func() {
		if recover() != nil { // as it does on some damaged lengths
			values = nil
			err = errPage
		}
	}()
	text, ends, err := e.DecodeByteArray(nil, data, nil)
	if err != nil || len(ends) != count+1 {
		return nil, errPage
	}
	for i := range count {
		values = append(values, string(text[ends[i]:ends[i+1]]))
	}
	return values, nil
}
