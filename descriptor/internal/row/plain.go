package row

import (
	"encoding/binary"
	"math/bits"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

const (
	// shortText is copied as whole words, whatever its length.
	shortText = 48
	// slack is the most that copyPlain writes for a value, a part of which the next one overwrites.
	slack = 3 + 1 + shortText
)

// copyPlain is the hot loop, and makes no calls. It writes the values that need no conversion into row's spare
// capacity from end on, and stops at the first other one. It returns the row's new end and how many steps it took.
func copyPlain(row []byte, end int, t *tape.Tape, cells []tape.Cell, steps []step) (_, taken int) {
	for i := range steps {
		s := &steps[i]
		cell := &cells[s.cell]
		if cell.Kind != s.plainKind || end+slack > cap(row) {
			if cell.Kind == model.Null && !s.required {
				continue
			}
			return end, i
		}
		room := (*[slack]byte)(row[end : end+slack])
		at := int(s.tagBytes & 3)
		binary.LittleEndian.PutUint16(room[:], s.shortTag)
		word := cell.Word
		switch s.move {
		case copyBytes:
			size := cell.Size()
			start := int(word >> 32)
			buffer := t.Buffers[cell.Buffer&3]
			if size > shortText || start+shortText > cap(buffer) {
				return end, i
			}
			room[at] = byte(size)
			from := (*[shortText]byte)(buffer[start : start+shortText])
			to := (*[shortText]byte)(room[at+1:])
			*(*[16]byte)(to[0:]) = [16]byte(from[0:])
			*(*[16]byte)(to[16:]) = [16]byte(from[16:])
			*(*[16]byte)(to[32:]) = [16]byte(from[32:])
			end += at + 1 + size
		case copyByte:
			room[at] = byte(word)
			end += at + 1
		case copyFixed64:
			binary.LittleEndian.PutUint64(room[at:], word)
			end += at + 8
		default:
			if word >= 1<<56 {
				return end, i
			}
			size := (bits.Len64(word|1)*9 + 64) / 64
			binary.LittleEndian.PutUint64(room[at:], spreadSevens(word)|0x0080808080808080>>(uint(64-8*size)&63))
			end += at + size
		}
	}
	return end, len(steps)
}

// spreadSevens gives each seven of a word's low 56 bits a byte of their own.
func spreadSevens(word uint64) uint64 {
	word = word&0x000000000fffffff | word<<4&0x0fffffff00000000
	word = word&0x00003fff00003fff | word<<2&0x3fff00003fff0000
	return word&0x007f007f007f007f | word<<1&0x7f007f007f007f00
}
