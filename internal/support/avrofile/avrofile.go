// Package avrofile splits an Avro container file into its records' own bytes.
// The Avro library's reader gives only decoded values, which cannot be encoded back to the same bytes.
package avrofile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/avro"
)

// Magic begins every container file.
const Magic = "Obj\x01"

const (
	markerBytes   = 16
	maxHeaderKeys = 1000
	// maxEmptyRecords limits a block's count of records. Its size does not, since a record may have no bytes.
	maxEmptyRecords = 1 << 20
)

var (
	errDamaged  = errors.New("the Avro container file is damaged")
	errMismatch = errors.New("the bytes do not match the file's schema")
)

// Reader reads one container file. If the file is cut short, its errors are io.ErrUnexpectedEOF.
type Reader struct {
	// Schema is the text of the schema that the records were written with.
	Schema string

	in     *bufio.Reader
	limit  int64
	plain  *avro.Schema
	codec  decompressor
	marker [markerBytes]byte
	// block holds the unread records of the current block, and left counts them.
	block []byte
	left  int64
}

// NewReader reads the header of a file that begins with Magic. A block may have limit bytes, compressed or not.
func NewReader(in *bufio.Reader, limit int64) (*Reader, error) {
	r := &Reader{in: in, limit: limit}
	metadata, err := r.readHeader()
	if err != nil {
		return nil, unexpected(err)
	}
	r.Schema = metadata["avro.schema"]
	// The canonical form has no logical types, so an odd value of one cannot hide where its record ends.
	r.plain, err = avro.Parse(r.Schema, avro.WithLaxNames(nil))
	if err == nil {
		r.plain, err = avro.Parse(string(r.plain.Canonical()), avro.WithLaxNames(nil))
	}
	if err != nil {
		return nil, fmt.Errorf("the file's schema: %w", err)
	}
	r.codec, err = newDecompressor(cmp.Or(metadata["avro.codec"], "null"))
	return r, err
}

// Close frees the decompressor. It does not close the input.
func (r *Reader) Close() error { return r.codec.Close() }

// Next returns the next record, or io.EOF after the last.
func (r *Reader) Next() ([]byte, error) {
	for r.left == 0 {
		if len(r.block) > 0 {
			return nil, errMismatch
		}
		if _, err := r.in.Peek(1); err != nil {
			return nil, err
		}
		if err := r.readBlock(); err != nil {
			return nil, unexpected(err)
		}
	}
	rest, err := r.plain.Decode(r.block, new(any), avro.AliasInput())
	if err != nil {
		return nil, errMismatch
	}
	record := r.block[:len(r.block)-len(rest)]
	r.block = rest
	r.left--
	return record, nil
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (r *Reader) readHeader() (map[string]string, error) {
	if _, err := r.in.Discard(len(Magic)); err != nil {
		return nil, err
	}
	metadata := map[string]string{}
	for {
		count, err := binary.ReadVarint(r.in)
		if err == nil && count < 0 { // A negative count is followed by a size.
			count = -count
			_, err = binary.ReadVarint(r.in)
		}
		switch {
		case err != nil:
			return nil, err
		case count < 0 || count > int64(maxHeaderKeys-len(metadata)):
			return nil, errDamaged
		case count == 0:
			_, err := io.ReadFull(r.in, r.marker[:])
			return metadata, err
		}
		for range count {
			key, keyErr := r.readBytes()
			value, valueErr := r.readBytes()
			if err := cmp.Or(keyErr, valueErr); err != nil {
				return nil, err
			}
			metadata[string(key)] = string(value)
		}
	}
}

func (r *Reader) readBytes() ([]byte, error) {
	size, err := binary.ReadVarint(r.in)
	if err != nil {
		return nil, err
	} else if size < 0 || size > r.limit {
		return nil, fmt.Errorf("%w, or has a block of more than %d MiB", errDamaged, r.limit>>20)
	}
	content := make([]byte, size)
	_, err = io.ReadFull(r.in, content)
	return content, err
}

func (r *Reader) readBlock() error {
	count, err := binary.ReadVarint(r.in)
	if err != nil {
		return err
	}
	compressed, err := r.readBytes()
	if err != nil {
		return err
	}
	marker := make([]byte, markerBytes)
	if _, err := io.ReadFull(r.in, marker); err != nil {
		return err
	}
	if !bytes.Equal(marker, r.marker[:]) {
		return errDamaged
	}
	block, err := r.codec.DecompressBounded(compressed, r.limit)
	if err != nil {
		return fmt.Errorf("decompress a block: %w", err)
	}
	if count < 0 || count > int64(len(block))+maxEmptyRecords {
		return errDamaged
	}
	r.block = block
	r.left = count
	return nil
}
