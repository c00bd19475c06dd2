package avro

import (
	"encoding/binary"
	"math"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// isShortASCII passes most strings with no loop. It reads on past a string's end, and shifts that out.
func isShortASCII(rest []byte, length uint64) bool {
	if length > 16 || len(rest) < 16 {
		return false
	}
	first := binary.LittleEndian.Uint64(rest) << (64 - 8*min(length, 8))
	second := binary.LittleEndian.Uint64(rest[8:]) << (128 - 8*length)
	return (first|second)&highBits == 0
}

func fourBytes(op op, bits uint32) tape.Cell {
	if op == readUint32 {
		return tape.Signed(model.Int, int64(bits))
	}
	return tape.Cell{Kind: model.Float, Word: math.Float64bits(float64(math.Float32frombits(bits)))}
}

func readVarint(src []byte, pos int) (value int64, end int, err error) {
	word, size := binary.Uvarint(src[pos:])
	switch {
	case size > 0:
		return unzigzag(word), pos + size, nil
	case size == 0:
		return 0, 0, errCutShort
	default:
		return 0, 0, errBadVarint
	}
}

func readVarint32(src []byte, pos int) (value int64, end int, err error) {
	value, end, err = readVarint(src, pos)
	if end-pos > binary.MaxVarintLen32 || value != int64(int32(value)) {
		return 0, 0, errBadInt
	}
	return value, end, err
}

func unzigzag(word uint64) int64 { return int64(word>>1) ^ -int64(word&1) }
