package parquet

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"
)

var errPage = unreadable("a page is damaged")

// column gathers one column's values, page by page.
type column struct {
	codec      format.CompressionCodec
	definedAt  uint32
	repeated   bool
	dictionary []string

	// place counts the entries so far, nulls included.
	place  int64
	values map[int64]string
	bytes  int
}

func (c *column) readPages(pages []byte) (err error) {
	for len(pages) > 0 && err == nil {
		var header format.PageHeader
		if pages, err = decode(pages, &header); err != nil {
			return err
		}
		page, rest, ok := cut(pages, int64(header.CompressedPageSize))
		if !ok || (header.CRC != 0 && crc32.ChecksumIEEE(page) != uint32(header.CRC)) {
			return errPage
		}
		pages = rest
		switch header.Type {
		case format.DictionaryPage:
			if page, err = decompress(c.codec, page, header.UncompressedPageSize); err == nil {
				c.dictionary, err = plainStrings(page, int(header.DictionaryPageHeader.V.NumValues))
			}
		case format.DataPage:
			err = c.readV1(page, header.UncompressedPageSize, header.DataPageHeader.V)
		case format.DataPageV2:
			err = c.readV2(page, header.UncompressedPageSize, header.DataPageHeaderV2.V)
		}
	}
	return err
}

// readV1 reads a page that is compressed whole, and has a length before each kind of level.
func (c *column) readV1(page []byte, size int32, header format.DataPageHeader) error {
	page, err := decompress(c.codec, page, size)
	if err != nil {
		return err
	}
	var levels []byte
	ok := true
	if c.repeated {
		_, page, ok = cutPrefixed(page)
	}
	if ok && c.definedAt > 0 {
		levels, page, ok = cutPrefixed(page)
	}
	if !ok || header.DefinitionLevelEncoding != format.RLE {
		return errPage
	}
	return c.readValues(levels, page, header.NumValues, header.Encoding)
}

// readV2 reads a page whose levels are not compressed.
func (c *column) readV2(page []byte, size int32, header format.DataPageHeaderV2) (err error) {
	_, page, skipped := cut(page, int64(header.RepetitionLevelsByteLength))
	levels, page, ok := cut(page, int64(header.DefinitionLevelsByteLength))
	if !skipped || !ok {
		return errPage
	}
	if compressed, stated := header.IsCompressed.Get(); len(page) > 0 && (compressed || !stated) {
		if page, err = decompress(c.codec, page, size-header.RepetitionLevelsByteLength-header.DefinitionLevelsByteLength); err != nil {
			return err
		}
	}
	return c.readValues(levels, page, header.NumValues, header.Encoding)
}

func (c *column) readValues(levels, data []byte, entries int32, encoding format.Encoding) error {
	var places []int64
	err := runs(levels, bits.Len32(c.definedAt), int64(entries), func(level uint32, n int64) error {
		if level == c.definedAt {
			if int64(len(c.values)+len(places))+n > maxValues {
				return unreadable("a column has over %d values", maxValues)
			}
			for i := range n {
				places = append(places, c.place+i)
			}
		}
		c.place += n
		return nil
	})
	if err != nil || len(places) == 0 {
		return err
	}
	values, err := c.decodeStrings(data, len(places), encoding)
	if err != nil {
		return err
	}
	for i, place := range places {
		c.bytes += len(values[i])
		if c.bytes > maxBytes {
			return unreadable("a column's values are over the limit of %d MiB", maxBytes>>20)
		}
		c.values[place] = values[i]
	}
	return nil
}

func cut(data []byte, length int64) (first, rest []byte, ok bool) {
	if length < 0 || length > int64(len(data)) {
		return nil, nil, false
	}
	return data[:length], data[length:], true
}

// cutPrefixed cuts off bytes that follow their own length.
func cutPrefixed(data []byte) (first, rest []byte, ok bool) {
	if len(data) < 4 {
		return nil, nil, false
	}
	return cut(data[4:], int64(binary.LittleEndian.Uint32(data)))
}
