package protobuf

import (
	"encoding/binary"
	"math"
	"math/bits"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

const (
	highBits    = 0x8080808080808080
	shortString = 32
	// lookAhead is what scanQuick may read from a field's start: a tag, a length and a short string.
	lookAhead = 2 + 1 + shortString
	// quickTags covers the field numbers that most messages use.
	quickTags = 128 << 3
)

// shortcut is all that scanQuick needs to know of a tag.
type shortcut struct {
	as   quickKind
	cell uint16
}

type quickKind uint8

const (
	notQuick quickKind = iota
	quickString
	quickDouble
	quickFloat
	quickBool
	quickEnum
	// These may be varints of several bytes.
	quickInt64
	quickInt32
)

var quickKinds = map[protoreflect.Kind]quickKind{
	protoreflect.StringKind: quickString, protoreflect.DoubleKind: quickDouble, protoreflect.FloatKind: quickFloat,
	protoreflect.Int64Kind: quickInt64, protoreflect.Int32Kind: quickInt32, protoreflect.BoolKind: quickBool, protoreflect.EnumKind: quickEnum,
}

func (m *message) addShortcut(number protowire.Number, f *field) {
	if tag := int(protowire.EncodeTag(number, f.wireType)); f.plain && tag < quickTags && f.cell < 1<<16 {
		m.shortcuts = append(m.shortcuts, make([]shortcut, max(0, tag+1-len(m.shortcuts)))...)
		m.shortcuts[tag] = shortcut{quickKinds[f.kind], uint16(f.cell)}
	}
}

// scanQuick is the hot loop. It takes the commonest fields of record[pos:end] with no call, and returns
// where the first of any other kind starts. It finds no fault: what is at all unusual is left to scan.
// It may read past the end, up to the record's capacity, and uses nothing from there.
func (m *message) scanQuick(cells []tape.Cell, record []byte, pos, end int) int {
	for pos < end && pos+lookAhead <= cap(record) {
		ahead := (*[lookAhead]byte)(record[pos : pos+lookAhead])
		tag := int(ahead[0])
		at := pos + 1
		value := (*[lookAhead - 2]byte)(ahead[1:])
		if tag >= 0x80 {
			// A longer tag comes out too high for any shortcut.
			tag = tag&0x7f | int(ahead[1])<<7
			at = pos + 2
			value = (*[lookAhead - 2]byte)(ahead[2:])
		}
		if uint(tag) >= uint(len(m.shortcuts)) {
			break
		}
		s := &m.shortcuts[tag]
		switch {
		case s.as == quickString:
			size := int(value[0])
			at++
			if size > shortString || at+size > end || !isASCII((*[shortString]byte)(value[1:]), size) {
				return pos
			}
			cells[s.cell] = tape.Span(model.String, tape.InRecord, at, at+size)
			pos = at + size
		case s.as >= quickInt64:
			word := binary.LittleEndian.Uint64(value[:])
			last := ^word & highBits
			at += bits.TrailingZeros64(last)/8 + 1
			if last == 0 || at > end {
				return pos
			}
			word = packSevens(word & (last ^ (last - 1)))
			if s.as == quickInt32 {
				word = uint64(int32(word))
			}
			cells[s.cell] = tape.Cell{Kind: model.Int, Word: word}
			pos = at
		case s.as == quickDouble && at+8 <= end:
			cells[s.cell] = tape.Cell{Kind: model.Float, Word: binary.LittleEndian.Uint64(value[:])}
			pos = at + 8
		case s.as == quickFloat && at+4 <= end:
			wide := float64(math.Float32frombits(binary.LittleEndian.Uint32(value[:])))
			cells[s.cell] = tape.Cell{Kind: model.Float, Word: math.Float64bits(wide)}
			pos = at + 4
		case s.as == quickBool && value[0] <= 1 && at < end:
			cells[s.cell] = tape.Cell{Kind: model.Bool, Word: uint64(value[0])}
			pos = at + 1
		case s.as == quickEnum && at < end:
			names := m.fields[s.cell].enum.dense
			number := int(value[0])
			if number >= min(len(names), 0x80) || names[number].Kind == model.Null {
				return pos
			}
			cells[s.cell] = names[number]
			pos = at + 1
		default:
			return pos
		}
	}
	return pos
}

// highBitsOf has, for each size, the high bit of that many bytes.
var highBitsOf = func() (masks [shortString + 1][shortString / 8]uint64) {
	for size := range masks {
		for i := range size {
			masks[size][i/8] |= 0x80 << (i % 8 * 8)
		}
	}
	return masks
}()

// isASCII looks at the first size bytes, with no branch that depends on how many they are.
func isASCII(text *[shortString]byte, size int) bool {
	mask := &highBitsOf[size]
	words := binary.LittleEndian
	return words.Uint64(text[0:])&mask[0]|words.Uint64(text[8:])&mask[1]|words.Uint64(text[16:])&mask[2]|words.Uint64(text[24:])&mask[3] == 0
}

// packSevens joins the low seven bits of each of a word's bytes.
func packSevens(word uint64) uint64 {
	word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
	word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
	return word&0x000000000fffffff | word&0x0fffffff00000000>>4
}
