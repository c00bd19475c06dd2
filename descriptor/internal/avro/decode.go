package avro

import (
	"encoding/binary"
	"errors"
	"unicode/utf8"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// ErrNull says that the value is the null branch of a schema that is a record
// or null, as Kafka Connect registers an optional struct. It is a tombstone.
var ErrNull = errors.New("the record is null")

var (
	errCutShort  = undecodable("the record ends before its value does")
	errLeftover  = undecodable("bytes are left over after the schema's last field")
	errBadVarint = undecodable("the integer has more than 64 bits")
	errBadInt    = undecodable("the int has more than 32 bits")
	errBadBool   = undecodable("the boolean is neither 0 nor 1")
	errBadLength = undecodable("the length is negative, or reaches past the record's end")
	errBadBranch = undecodable("the union has no such branch")
	errBadSymbol = undecodable("the enum has no such symbol")
	errNotUTF8   = undecodable("the string is not UTF-8")
)

// Avro's bytes do not describe themselves, so the wrong schema looks just like damage.
func undecodable(cause string) error {
	err := fault.Record(fault.Undecodable, "%s", cause)
	err.Remedy = "check that the record was written with this Avro schema"
	return err
}

// Decode fills the tape from one value in Avro's binary encoding, which must take up all of body.
func (d *Decoder) Decode(t *tape.Tape, body []byte) error {
	t.Reset(body, d.constants)
	t.Noting = d.projected.Load()
	if len(body) > tape.MaxRecordBytes {
		return tape.ErrTooLong
	}
	start, err := d.readRootBranch(body)
	if err != nil {
		return err
	}
	_, end, err := d.root.read(t, body, start, 0)
	if err == nil && end != len(body) {
		return errLeftover
	}
	return err
}

// readRootBranch returns where the root's fields start, which is after an index if the record is in a union.
func (d *Decoder) readRootBranch(body []byte) (start int, err error) {
	if d.wraps || d.top.choices == 0 {
		return 0, nil
	}
	index, start, err := readVarint32(body, 0)
	switch {
	case err != nil:
		return 0, err
	case uint64(index) >= uint64(d.top.choices):
		return 0, errBadBranch
	case index == int64(d.top.valueIndex):
		return start, nil
	case start != len(body):
		return 0, errLeftover
	default:
		return 0, ErrNull
	}
}

func (r *record) read(t *tape.Tape, src []byte, pos, depth int) (_ tape.Cell, end int, err error) {
	frame, form, err := r.open(t, r.least.cells, depth)
	if err != nil {
		return tape.Cell{}, 0, err
	}
	if r.skimmed != nil {
		end, err = r.readWide(t, frame, src, pos, depth+1)
	} else {
		end, err = fill(t, frame, r.steps, src, pos, depth+1)
	}
	return finish(t, frame, form), end, err
}

// open adds a frame, if the tape has room for the cells that are sure to come with it.
// It returns a form too if the record is to be stored sparsely.
func (r *record) open(t *tape.Tape, cells, depth int) (frame int, form tape.Form, err error) {
	switch {
	case depth > tape.MaxDepth:
		return 0, form, tape.ErrTooDeep
	case !t.Fits(cells):
		return 0, form, tape.ErrTooManyValues
	case t.WantsSparse(len(r.blank)):
		form = t.Form(nil, len(r.blank), depth)
		return t.Clear(form), form, nil
	}
	return t.NewFrame(r.blank), form, nil
}

// finish returns the cell of a record that has been filled.
func finish(t *tape.Tape, frame int, form tape.Form) tape.Cell {
	if form.Size > 0 {
		return t.Store(form)
	}
	return tape.Cell{Kind: model.Record, Word: uint64(frame)}
}

// fill is the hot loop. It runs steps from src[pos:] into the null cells that start at first.
func fill(t *tape.Tape, first int, steps []step, src []byte, pos, depth int) (end int, err error) {
	if t.Noting {
		t.GrowNotes()
	}
	for i := range steps {
		s := &steps[i]
		if t.Noting {
			t.Notes[first+i] = uint32(pos)
		}
		var n int64
		if s.choices != 0 {
			if pos < len(src) && src[pos]&^2 == 0 {
				n = int64(src[pos] >> 1)
				pos++
			} else if n, pos, err = readVarint32(src, pos); err != nil {
				return 0, s.blame(err)
			}
			if uint64(n) >= uint64(s.choices) {
				return 0, s.blame(errBadBranch)
			}
			if n != int64(s.valueIndex) {
				continue
			}
		}
		switch {
		case s.op > readBytes:
		case pos < len(src) && src[pos] < 0x80:
			n = unzigzag(uint64(src[pos]))
			pos++
		case s.op < readLong:
			n, pos, err = readVarint32(src, pos)
		default:
			n, pos, err = readVarint(src, pos)
		}
		if err != nil {
			return 0, s.blame(err)
		}

		var cell tape.Cell
		switch s.op {
		case readInt, readLong:
			cell = tape.Signed(model.Int, n)
		case readString:
			if uint64(n) > uint64(len(src)-pos) {
				return 0, s.blame(errBadLength)
			}
			if !isShortASCII(src[pos:], uint64(n)) && !utf8.Valid(src[pos:pos+int(n)]) {
				return 0, s.blame(errNotUTF8)
			}
			cell = tape.Span(model.String, tape.InRecord, pos, pos+int(n))
			pos += int(n)
		case readBytes:
			if uint64(n) > uint64(len(src)-pos) {
				return 0, s.blame(errBadLength)
			}
			cell = tape.Span(model.Bytes, tape.InRecord, pos, pos+int(n))
			pos += int(n)
		case readEnum:
			if uint64(n) >= uint64(len(s.symbols)) {
				return 0, s.blame(errBadSymbol)
			}
			cell = s.symbols[n]
		case readBool:
			if pos >= len(src) {
				return 0, s.blame(errCutShort)
			}
			if src[pos] > 1 {
				return 0, s.blame(errBadBool)
			}
			cell = tape.Cell{Kind: model.Bool, Word: uint64(src[pos])}
			pos++
		case readDouble:
			if len(src)-pos < 8 {
				return 0, s.blame(errCutShort)
			}
			cell = tape.Cell{Kind: model.Float, Word: binary.LittleEndian.Uint64(src[pos:])}
			pos += 8
		case readFloat, readUint32:
			if len(src)-pos < 4 {
				return 0, s.blame(errCutShort)
			}
			cell = fourBytes(s.op, binary.LittleEndian.Uint32(src[pos:]))
			pos += 4
		case readFixed:
			if len(src)-pos < s.size {
				return 0, s.blame(errCutShort)
			}
			cell = tape.Span(model.Bytes, tape.InRecord, pos, pos+s.size)
			pos += s.size
		case readRest:
			cell = tape.Span(model.Bytes, tape.InRecord, pos, len(src))
			pos = len(src)
		case readRecord:
			if cell, pos, err = s.record.read(t, src, pos, depth); err != nil {
				return 0, s.blame(err)
			}
		case readUnion:
			if cell, pos, err = s.readBranch(t, n, src, pos, depth); err != nil {
				return 0, s.blame(err)
			}
		case readArray, readMap:
			if pos, err = s.readBlocks(t, first+i, src, pos, depth); err != nil {
				return 0, s.blame(err)
			}
			continue
		}
		if s.convert != nil {
			if cell, err = s.convert(t, cell); err != nil {
				return 0, s.blame(err)
			}
		}
		t.Cells[first+i] = cell
	}
	return pos, nil
}

func (s *step) blame(err error) error {
	if s.name == "" {
		return err
	}
	return fault.Within(s.name, err)
}

func (s *step) readBranch(t *tape.Tape, index int64, src []byte, pos, depth int) (_ tape.Cell, end int, err error) {
	if uint64(index) >= uint64(len(s.cells)) {
		return tape.Cell{}, 0, errBadBranch
	}
	cell := s.cells[index]
	if cell == noCell {
		return tape.Cell{}, pos, nil
	}
	frame, form, err := s.record.open(t, 1, depth)
	if err != nil {
		return tape.Cell{}, 0, err
	}
	end, err = fill(t, frame+cell, s.record.steps[cell:cell+1], src, pos, depth+1)
	return finish(t, frame, form), end, err
}
