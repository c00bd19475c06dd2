package cluster

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file reads a batch that is too large to decompress whole. It is decompressed as a
// stream, and each piece is framed as a batch of its own for the client's parser.

const (
	// RecordBytes is what the client spends on a record besides its bytes.
	RecordBytes = int64(unsafe.Sizeof(kgo.Record{})) + 8
	// pieceBytes is the memory at which a piece ends.
	pieceBytes = 1 << 20
	// largestRecord is what a length may say before it is taken for damage.
	largestRecord = 1 << 30
	// In a batch, the length ends at lengthEnd and counts the bytes after it. The checksum likewise.
	lengthEnd, checksumEnd = 12, 21
	codecBits              = 0b111
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// UnreadableError says that a batch cannot be read in pieces, however often that is tried.
type UnreadableError struct {
	// Last is the batch's last offset.
	Last  int64
	Cause error
}

func (e *UnreadableError) Error() string {
	return fmt.Sprintf("the batch with offset %d is too large to read whole, and cannot be read in pieces: %v", e.Last, e.Cause)
}

// Pieces reads the first batch of an answer, about 1 MiB at a time. Close it afterwards.
type Pieces struct {
	// End is the offset after the batch, and LeaderEpoch is the batch's.
	End         int64
	LeaderEpoch int32
	Close       func()

	answer  *Fetched
	records *bufio.Reader
	// piece has the batch's header, and left counts the records after it.
	piece kmsg.RecordBatch
	left  int32
}

// Pieces opens the answer's first batch.
func (f *Fetched) Pieces() (*Pieces, error) {
	var batch kmsg.RecordBatch
	if batch.ReadFrom(f.RecordBatches) != nil || batch.Magic != 2 {
		return nil, &UnreadableError{f.From.Offset, errors.New("it is in a format from before Kafka 0.11")}
	}
	if int32(crc32.Checksum(f.RecordBatches[checksumEnd:lengthEnd+batch.Length], castagnoli)) != batch.CRC {
		return nil, kerr.CorruptMessage
	}
	end := batch.FirstOffset + int64(batch.LastOffsetDelta) + 1
	stream, done, err := Decompress(batch.Records, kgo.CompressionCodecType(batch.Attributes&codecBits))
	if err != nil {
		return nil, &UnreadableError{end - 1, err}
	}
	batch.Attributes &^= codecBits
	return &Pieces{End: end, LeaderEpoch: batch.PartitionLeaderEpoch, Close: done, answer: f, records: bufio.NewReader(stream), piece: batch, left: batch.NumRecords}, nil
}

// More reports whether any record is left.
func (p *Pieces) More() bool { return p.left > 0 }

// Next decompresses another piece, and returns the memory that Parse will take for it.
func (p *Pieces) Next() (cost int64, err error) {
	piece := &p.piece
	piece.Records = nil
	piece.NumRecords = 0
	for p.More() && cost < pieceBytes {
		if piece.Records, err = p.appendRecord(piece.Records); err != nil {
			return 0, &UnreadableError{p.End - 1, err}
		}
		piece.NumRecords++
		p.left--
		cost = int64(len(piece.Records)) + int64(piece.NumRecords)*RecordBytes
	}
	return cost, nil
}

func (p *Pieces) appendRecord(dst []byte) ([]byte, error) {
	length, err := binary.ReadVarint(p.records)
	if err != nil {
		return nil, err
	}
	if length < 0 || length > largestRecord {
		return nil, fmt.Errorf("a record's length is %d", length)
	}
	dst = binary.AppendVarint(dst, length)
	start := len(dst)
	dst = slices.Grow(dst, int(length))[:start+int(length)]
	_, err = io.ReadFull(p.records, dst[start:])
	return dst, err
}

// Parse returns the committed records of the last piece, from the answer's position on.
func (p *Pieces) Parse() (kgo.FetchPartition, error) {
	framed := p.piece.AppendTo(nil)
	binary.BigEndian.PutUint32(framed[lengthEnd-4:], uint32(len(framed)-lengthEnd))
	binary.BigEndian.PutUint32(framed[checksumEnd-4:], crc32.Checksum(framed[checksumEnd:], castagnoli))
	p.answer.RecordBatches = framed
	fetched, next := p.answer.Parse(ReadCommitted, nil)
	// The parser stops at a damaged record without an error. Otherwise it goes on to the end that the header names.
	if fetched.Err == nil && next < p.End {
		return fetched, &UnreadableError{p.End - 1, errors.New("one of its records is damaged")}
	}
	return fetched, fetched.Err
}

// CountRecords counts those in a decompressed batch, each of which starts with its length.
func CountRecords(records []byte) (count int64) {
	for ; len(records) > 0; count++ {
		length, size := binary.Varint(records)
		if size <= 0 || length < 0 || length > int64(len(records)-size) {
			break
		}
		records = records[size+int(length):]
	}
	return count
}

var errEnough = errors.New("enough was decompressed")

// allowance is a decompressor that stops once its records would take so many bytes.
type allowance struct{ left int64 }

func (a *allowance) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	stream, done, err := Decompress(src, codec)
	if err != nil {
		return nil, err
	}
	defer done()
	records, err := io.ReadAll(io.LimitReader(stream, a.left+1))
	a.left -= int64(len(records)) + CountRecords(records)*RecordBytes
	if err == nil && a.left < 0 {
		return nil, errEnough
	}
	return records, err
}

// Each passes the answer's committed records to take, and holds only about limit bytes of them at a time, however
// well they are compressed. It may leave the answer's end for another fetch. It returns the offset to fetch next.
func (f *Fetched) Each(limit int64, take func([]*kgo.Record) error) (next int64, err error) {
	fetched, next := f.Parse(ReadCommitted, &allowance{limit})
	if !errors.Is(fetched.Err, errEnough) {
		return next, cmp.Or(take(fetched.Records), fetched.Err)
	}
	if next > f.From.Offset {
		return next, take(fetched.Records)
	}
	pieces, err := f.Pieces()
	if err != nil {
		return next, err
	}
	defer pieces.Close()
	for pieces.More() {
		if _, err := pieces.Next(); err != nil {
			return next, err
		}
		if fetched, err = pieces.Parse(); err != nil {
			return next, err
		}
		if err := take(fetched.Records); err != nil {
			return next, err
		}
		if count := len(fetched.Records); count > 0 {
			next = fetched.Records[count-1].Offset + 1
		}
	}
	return pieces.End, nil
}
