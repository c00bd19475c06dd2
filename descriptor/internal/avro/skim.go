package avro

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

const (
	// window is how far skim may read past a value's start.
	window = 32
	// leastSkimmed is how many plain fields make a record worth the switching between skim and fill.
	leastSkimmed = 8
	highBits     = 0x8080808080808080
)

type skimOp uint8

const (
	skimNothing skimOp = iota
	skimString
	skimInt
	skimLong
	skimCount
	skimDouble
	skimBool
)

// skimStep is all that skim reads of most steps, so that a wide record's stay in the cache.
type skimStep struct {
	op skimOp
	// indexSize is 1 in a union with null. Then indexMask is all ones, and valueByte is the value's encoded index.
	indexSize, indexMask, valueByte uint8
}

// skimSteps returns nil if too few of the steps are plain.
func skimSteps(steps []step) []skimStep {
	all := make([]skimStep, len(steps))
	plain := 0
	for i := range steps {
		s := &steps[i]
		switch {
		case s.choices == 1:
		case s.op == readLong && s.count != nil:
			all[i].op = skimCount
		case s.convert == nil:
			all[i].op = skimOps[s.op]
		}
		if s.choices == 2 {
			all[i].indexSize = 1
			all[i].indexMask = 0xff
			all[i].valueByte = s.valueIndex << 1
		}
		if all[i].op != skimNothing {
			plain++
		}
	}
	if plain < leastSkimmed || plain < len(steps)/2 {
		return nil
	}
	return all
}

var skimOps = map[op]skimOp{readString: skimString, readInt: skimInt, readLong: skimLong, readDouble: skimDouble, readBool: skimBool}

// readWide does what fill does, and leaves to it each step that skim stops at.
func (r *record) readWide(t *tape.Tape, frame int, src []byte, pos, depth int) (end int, err error) {
	var unchecked suspects
	for i := 0; i < len(r.steps) && err == nil; {
		var notes []uint32
		if t.Noting {
			t.GrowNotes()
			notes = t.Notes[frame:]
		}
		i, pos = r.skim(t.Cells[frame:], notes, &unchecked, i, src, pos)
		for _, cell := range unchecked.cells[:unchecked.count] {
			if !utf8.Valid(t.Bytes(t.Cells[frame+int(cell)])) {
				return 0, r.steps[cell].blame(errNotUTF8)
			}
		}
		unchecked.count = 0
		next := min(i+1, len(r.steps))
		for next < len(r.steps) && (r.skimmed[next].op == skimNothing || len(src)-pos < window) {
			next++
		}
		pos, err = fill(t, frame+i, r.steps[i:next], src, pos, depth)
		i = next
	}
	return pos, err
}

// suspects are the strings that skim has not seen to be ASCII.
type suspects struct {
	count uint
	cells [32]uint32
}

// textMasks has, by a string's length, the high bits of its first sixteen bytes.
var textMasks = func() (masks [64][2]uint64) {
	for length := range masks {
		for i := range min(length, 16) {
			masks[length][i/8] |= 0x80 << (i % 8 * 8)
		}
	}
	return masks
}()

// skim reads steps from i on, and stops before the first that is unusual or wrong.
//
// Whether a field is null, and how long its varint is, follow no pattern, and a wrong
// guess costs the processor more than the field does. So neither takes a branch: a null
// is read as a value of zeros and no length, under a mask.
func (r *record) skim(cells []tape.Cell, notes []uint32, unchecked *suspects, i int, src []byte, pos int) (next, end int) {
	steps := r.skimmed
	cells = cells[:len(steps)]
	for ; uint(i) < uint(len(steps)) && len(src)-pos >= window; i++ {
		s := &steps[i]
		ahead := (*[window]byte)(src[pos : pos+window : pos+window])
		index := ahead[0] & s.indexMask
		if index&^2 != 0 {
			break
		}
		if uint(i) < uint(len(notes)) {
			notes[i] = uint32(pos)
		}
		present := uint64(index^s.valueByte)>>1 - 1
		skip := int(s.indexSize & 1)
		word := binary.LittleEndian.Uint64(ahead[skip:])

		switch {
		case s.op == skimString:
			word &= present
			length := int(word & 0xff >> 1)
			start := pos + skip + 1
			masks := &textMasks[length&63]
			if word&0x81 != 0 || length > len(src)-start || unchecked.count >= uint(len(unchecked.cells)) {
				return i, pos
			}
			doubt := binary.LittleEndian.Uint64(ahead[skip+1:])&masks[0] | binary.LittleEndian.Uint64(ahead[skip+9:])&masks[1] | uint64(16-length)&(1<<63)
			unchecked.cells[unchecked.count] = uint32(i)
			unchecked.count += uint((doubt | -doubt) >> 63)
			cells[i] = tape.Cell{Kind: model.String & model.Kind(present), Word: (uint64(start)<<32 | uint64(start+length)) & present}
			pos += skip + (length+1)&int(present)

		case s.op-skimInt <= skimCount-skimInt:
			stops := ^word & highBits
			// A varint of over eight bytes has no stop, and comes out as nine.
			size := (bits.TrailingZeros64(stops)>>3 + 1) & int(present)
			word &= (stops ^ (stops - 1)) & present
			word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
			word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
			word = word&0x000000000fffffff | word&0x0fffffff00000000>>4
			kind := model.Int
			n := unzigzag(word)
			if size > 8 || s.op == skimInt && (word>>32 != 0 || size > binary.MaxVarintLen32) {
				return i, pos
			}
			if s.op == skimCount {
				count := r.steps[i].count
				if n < count.Least || n > count.Most {
					return i, pos
				}
				kind = count.Kind
				n *= count.Factor
			}
			cells[i] = tape.Cell{Kind: kind & model.Kind(present), Word: uint64(n)}
			pos += skip + size

		case s.op == skimDouble:
			cells[i] = tape.Cell{Kind: model.Float & model.Kind(present), Word: word & present}
			pos += skip + int(8&present)

		case s.op == skimBool && word&present&0xfe == 0:
			cells[i] = tape.Cell{Kind: model.Bool & model.Kind(present), Word: word & present & 1}
			pos += skip + int(1&present)

		default:
			return i, pos
		}
	}
	return i, pos
}
