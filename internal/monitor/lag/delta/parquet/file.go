// Package parquet reads a few strings out of a Parquet file of any size, by range requests.
//
// It is for columns that are null in nearly every row, as a Delta checkpoint's metadata is.
// Whole Parquet libraries expand every null, and take ten times as long to compile.
package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// maxBytes bounds the footer, one row group of a column, and a page.
	maxBytes = 32 << 20
	// maxValues bounds a column's strings, and a list in the footer.
	maxValues = 100_000
	// readAhead lets neighbouring columns share a request.
	readAhead = 256 << 10
	magic     = "PAR1"
)

// ErrUnreadable marks an error that lies in the file, and not in fetching it.
var ErrUnreadable = errors.New("not readable as Parquet")

func unreadable(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnreadable, fmt.Sprintf(format, args...))
}

// Fetch fills buffer from an offset of the file.
type Fetch func(buffer []byte, offset int64) error

// File is a Parquet file whose footer has been read.
type File struct {
	fetch   Fetch
	size    int64
	footer  format.FileMetaData
	block   []byte
	blockAt int64
}

// Open reads the footer.
func Open(fetch Fetch, size int64) (*File, error) {
	f := &File{fetch: fetch, size: size}
	tail, err := f.read(max(0, size-readAhead), min(size, readAhead))
	if err != nil {
		return nil, err
	}
	if len(tail) < 8 || string(tail[len(tail)-4:]) != magic {
		return nil, unreadable("it is cut short, or encrypted")
	}
	length := int64(binary.LittleEndian.Uint32(tail[len(tail)-8:]))
	footer, err := f.read(size-8-length, length)
	if err == nil {
		_, err = decode(footer, &f.footer)
	}
	return f, err
}

func (f *File) read(offset, length int64) ([]byte, error) {
	switch {
	case offset < 0 || length < 0 || length > f.size-offset:
		return nil, unreadable("it points outside itself")
	case length > maxBytes:
		return nil, unreadable("its footer or a column is over the limit of %d MiB", maxBytes>>20)
	case offset < f.blockAt || offset+length > f.blockAt+int64(len(f.block)):
		block := make([]byte, min(max(length, readAhead), f.size-offset))
		if err := f.fetch(block, offset); err != nil {
			return nil, err
		}
		f.block = block
		f.blockAt = offset
	}
	return f.block[offset-f.blockAt:][:length], nil
}

// Strings returns the values that are not null of the column whose slash-separated path matches pattern.
// They are keyed by their place in the column, which a map's key shares with its value.
func (f *File) Strings(pattern string) (map[int64]string, error) {
	c := column{values: map[int64]string{}}
	for _, group := range f.footer.RowGroups {
		for i := range group.Columns {
			chunk := &group.Columns[i].MetaData
			if matches, _ := path.Match(pattern, strings.Join(chunk.PathInSchema, "/")); !matches {
				continue
			}
			if chunk.Statistics.NullCount == chunk.NumValues {
				c.place += chunk.NumValues
				continue
			}
			if chunk.Type != format.ByteArray {
				return nil, unreadable("%s does not hold strings", pattern)
			}
			start := chunk.DataPageOffset
			if at := chunk.DictionaryPageOffset; at > 0 && at < start {
				start = at
			}
			pages, err := f.read(start, chunk.TotalCompressedSize)
			if err != nil {
				return nil, err
			}
			c.codec = chunk.Codec
			c.definedAt, c.repeated = f.levels(i)
			if err := c.readPages(pages); err != nil {
				return nil, err
			}
		}
	}
	return c.values, nil
}

// levels gives a leaf's highest definition level, and whether it has repetition levels.
func (f *File) levels(leaf int) (definedAt uint32, repeated bool) {
	type group struct {
		childrenLeft int32
		definedAt    uint32
		repeated     bool
	}
	var open []group
	for _, element := range f.footer.Schema {
		for len(open) > 0 && open[len(open)-1].childrenLeft == 0 {
			open = open[:len(open)-1]
		}
		var g group
		if len(open) > 0 { // the root has no level of its own
			open[len(open)-1].childrenLeft--
			g = open[len(open)-1]
			if repetition := element.RepetitionType.V; repetition != format.Required {
				g.definedAt++
				g.repeated = g.repeated || repetition == format.Repeated
			}
		}
		g.childrenLeft = element.NumChildren.V
		if !element.Type.Valid || g.childrenLeft > 0 {
			open = append(open, g)
			continue
		}
		leaf--
		if leaf < 0 {
			return g.definedAt, g.repeated
		}
	}
	return 0, false
}

// decode reads one Thrift struct, and returns what follows it.
func decode(data []byte, into any) (rest []byte, err error) {
	r := boundedLists{new(thrift.CompactProtocol).NewReaderFromBytes(data)}
	if thrift.NewDecoder(r).Decode(into) != nil {
		return nil, unreadable("its footer or a page's header is damaged")
	}
	return data[r.BytesRead():], nil
}

// boundedLists refuses a damaged length, which the decoder would allocate.
type boundedLists struct{ thriftReader }

// thriftReader is named apart from its own method Reader, so that it can be embedded.
type thriftReader = thrift.Reader

func (b boundedLists) ReadList() (thrift.List, error) {
	list, err := b.thriftReader.ReadList()
	if list.Size > maxValues {
		return thrift.List{}, ErrUnreadable
	}
	return list, err
}
