// Package parquetfile reads some columns of a Parquet file of any size, by range requests, a row at a time.
//
// parquet-go decodes the pages. It allocates whatever size a file claims, and panics on some
// damage, so this package looks at the sizes first and turns a panic into an error.
package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/weir/weir/internal/record/model"
)

const (
	maxFooterBytes = 32 << 20
	// maxPageBytes bounds the pages that are open at once: one of each column that is read, and its dictionary.
	maxPageBytes = 256 << 20
	// maxListed bounds a list in the footer.
	maxListed = 100_000
	// readAhead lets neighbouring columns share a request.
	readAhead = 256 << 10
	// columnBuffer is how much of each column is kept beyond its open page.
	columnBuffer = 64 << 10
	magic        = "PAR1"
)

var (
	// ErrUnreadable marks an error that lies in the file, and not in fetching it.
	ErrUnreadable = errors.New("not readable as Parquet")
	// ErrLargePages is an ErrUnreadable that fewer columns may avoid.
	ErrLargePages = unreadable("a page of each column that is read comes to more than %d MiB", maxPageBytes>>20)

	errDamaged = unreadable("it is damaged")
)

func unreadable(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnreadable, fmt.Sprintf(format, args...))
}

// Fetch fills buffer from an offset of the file.
type Fetch func(buffer []byte, offset int64) error

// File is a Parquet file whose footer has been read.
type File struct {
	// Type describes the rows, with all of their columns.
	Type *model.Type

	source *source
	file   *parquet.File
	root   *node
}

// Open reads the footer.
func Open(fetch Fetch, size int64) (*File, error) {
	f := &File{source: &source{fetch: fetch, size: size}}
	err := f.guard(func() (err error) {
		if err := f.checkFooter(); err != nil {
			return err
		}
		f.file, err = parquet.OpenFile(f.source, size,
			parquet.SkipMagicBytes(true), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(columnBuffer))
		if err != nil {
			return err
		}
		f.root = newGroup(f.file.Root())
		f.Type = f.root.typ
		return nil
	})
	return f, err
}

// guard runs the library, and tells a failed fetch from a fault of the file. The library's words are left out, since they may quote a value.
func (f *File) guard(do func() error) (err error) {
	defer func() {
		switch panicked := recover() != nil; {
		case f.source.err != nil:
			err = f.source.err
		case panicked, err != nil && !errors.Is(err, ErrUnreadable):
			err = errDamaged
		}
	}()
	return do()
}

func (f *File) checkFooter() error {
	var tail [8]byte
	end := f.source.size - int64(len(tail))
	if _, err := f.source.ReadAt(tail[:], end); err != nil || string(tail[4:]) != magic {
		return unreadable("it is cut short, encrypted, or of another format")
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	if length > maxFooterBytes {
		return unreadable("its footer is larger than %d MiB", maxFooterBytes>>20)
	}
	footer := make([]byte, length)
	if _, err := f.source.ReadAt(footer, end-length); err != nil {
		return err
	}
	_, err := decode(footer, new(format.FileMetaData))
	return err
}

// pageBytes returns about the most memory that reading one column of a row group takes.
func (f *File) pageBytes(chunk *format.ColumnMetaData) (int64, error) {
	if chunk.Codec == format.LZO || chunk.Codec == format.Lz4 {
		return 0, unreadable("it is compressed with %s, which weir does not read", chunk.Codec)
	}
	at := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		at = chunk.DictionaryPageOffset
	}
	var dictionary, largest int64
	for end := at + chunk.TotalCompressedSize; at < end; {
		page, headerBytes, err := f.pageHeader(at, end)
		if err != nil {
			return 0, err
		}
		// As unsigned numbers, the negative sizes of a damaged header are too large.
		size := func(n int32) int64 { return int64(uint32(n)) }
		values := size(page.DataPageHeader.V.NumValues) + size(page.DataPageHeaderV2.V.NumValues) + size(page.DictionaryPageHeader.V.NumValues)
		bytes := size(page.CompressedPageSize) + size(page.UncompressedPageSize) + 8*values
		if bytes > maxPageBytes {
			return 0, ErrLargePages
		}
		if err := f.checkCompressed(chunk.Codec, page, at+headerBytes); err != nil {
			return 0, err
		}
		if page.Type == format.DictionaryPage {
			dictionary += bytes
		} else {
			largest = max(largest, bytes)
		}
		at += headerBytes + size(page.CompressedPageSize)
	}
	return columnBuffer + dictionary + largest, nil
}

// checkCompressed refuses a page that would not decompress to the size in its header. The library
// believes the size that Snappy's data claims, and doubles its buffer without end for damaged LZ4.
func (f *File) checkCompressed(codec format.CompressionCodec, page *format.PageHeader, at int64) error {
	second := page.DataPageHeaderV2.V
	levels := second.RepetitionLevelsByteLength + second.DefinitionLevelsByteLength // which are not compressed
	stored := page.CompressedPageSize - levels
	want := int(page.UncompressedPageSize - levels)
	switch {
	case levels < 0 || stored < 0:
		return errDamaged
	case codec != format.Snappy && codec != format.Lz4Raw, second.IsCompressed.Valid && !second.IsCompressed.V, stored == 0:
		return nil
	case codec == format.Snappy:
		stored = min(stored, binary.MaxVarintLen32)
	}
	data := make([]byte, stored)
	if _, err := f.source.ReadAt(data, at+int64(levels)); err != nil {
		return err
	}
	got, err := snappy.DecodedLen(data)
	if codec == format.Lz4Raw {
		got, err = lz4.UncompressBlock(data, make([]byte, want))
	}
	if err != nil || got != want {
		return errDamaged
	}
	return nil
}

// pageHeader tries ever longer stretches, since a header does not say how long it is.
func (f *File) pageHeader(at, end int64) (page *format.PageHeader, length int64, err error) {
	for most := int64(512); most <= maxFooterBytes; most *= 16 {
		stretch := make([]byte, min(most, end-at))
		if _, err := f.source.ReadAt(stretch, at); err != nil {
			return nil, 0, err
		}
		page = new(format.PageHeader)
		if length, err = decode(stretch, page); err == nil {
			break
		}
	}
	return page, length, err
}

func decode(data []byte, into any) (length int64, err error) {
	reader := boundedLists{new(thrift.CompactProtocol).NewReaderFromBytes(data)}
	err = thrift.NewDecoder(reader).Decode(into)
	return int64(reader.BytesRead()), err
}

// boundedLists refuses a damaged length, which the decoder would allocate.
type boundedLists struct{ thriftReader }

// thriftReader is named apart from its own method Reader, so that it can be embedded.
type thriftReader = thrift.Reader

func (b boundedLists) ReadList() (thrift.List, error) {
	list, err := b.thriftReader.ReadList()
	if list.Size > maxListed {
		return thrift.List{}, ErrUnreadable
	}
	return list, err
}

// source is the file's bytes. It keeps the last block that it fetched, and the first error.
type source struct {
	fetch   Fetch
	size    int64
	block   []byte
	blockAt int64
	err     error
}

func (s *source) ReadAt(buffer []byte, offset int64) (int, error) {
	end := offset + int64(len(buffer))
	switch {
	case offset < 0 || end > s.size || end < 0:
		return 0, io.ErrUnexpectedEOF
	case s.err != nil, len(buffer) == 0:
	case len(buffer) >= readAhead:
		s.err = s.fetch(buffer, offset)
	case offset < s.blockAt || end > s.blockAt+int64(len(s.block)):
		if s.block == nil {
			s.block = make([]byte, min(readAhead, s.size))
		}
		s.blockAt = min(offset, s.size-int64(len(s.block)))
		s.err = s.fetch(s.block, s.blockAt)
		fallthrough
	default:
		copy(buffer, s.block[offset-s.blockAt:])
	}
	if s.err != nil {
		return 0, s.err
	}
	return len(buffer), nil
}
