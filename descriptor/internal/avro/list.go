package avro

import (
	"github.com/weir/weir/descriptor/internal/entries"
	"github.com/weir/weir/internal/record/tape"
)

var errBadCount = undecodable("the block counts more items than the rest of the record can hold")

// readBlocks reads an array or a map into the list in cell at.
func (s *step) readBlocks(t *tape.Tape, at int, src []byte, pos, depth int) (end int, err error) {
	for {
		var count uint64
		if count, pos, err = readCount(src, pos); err != nil {
			return 0, err
		}
		if count == 0 {
			break
		}
		// Items of no bytes are legal, so only the tape bounds their count.
		least := s.element[0].least
		if least.bytes > 0 && count > uint64((len(src)-pos)/least.bytes) {
			return 0, errBadCount
		}
		if count > tape.MaxCells || !t.Fits(int(count)*(1+least.cells)) {
			return 0, tape.ErrTooManyValues
		}
		for range count {
			t.Push(at, tape.Cell{})
			if t.Full() {
				return 0, tape.ErrTooManyValues
			}
			if pos, err = fill(t, len(t.Cells)-1, s.element, src, pos, depth); err != nil {
				return 0, err
			}
		}
	}
	if s.op == readMap {
		entries.KeepLast(t, at)
	}
	return pos, nil
}

// readCount reads a block's header. After a negative count comes the block's
// size, which is only there for readers that skip it.
func readCount(src []byte, pos int) (count uint64, end int, err error) {
	signed, pos, err := readVarint(src, pos)
	if err != nil || signed >= 0 {
		return uint64(signed), pos, err
	}
	_, pos, err = readVarint(src, pos)
	return -uint64(signed), pos, err
}
