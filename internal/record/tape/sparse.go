package tape

import (
	"sort"

	"github.com/weir/weir/internal/record/model"
)

// A frame has a cell for every field, set or not, which is fastest. But a long list of wide, nearly empty
// records would take gigabytes that way. So once a tape is large, such records are stored sparsely:
//
//	a header that leads to the Form, then (field's index, value) for each field that is set
//
// The Word of a sparse record's cell has the header's index in its low half, and its length in cells in the high half.
const (
	// sparseFrom is how many cells make a tape large.
	sparseFrom = 32 << 10
	// Wide is how many fields a record needs to be stored sparsely.
	Wide = 8
	// widestFixed is the size of the records that decoders count on being frames, such as a map's entries.
	widestFixed = 3
)

// Form is what the sparse records of one type share, at one depth. It is two frames on the tape.
// The first has the values of unset fields. In the second, one record at a time is built or read.
type Form struct{ Blank, Size int }

// Frame returns the frame in which the form's records are built and read.
func (f Form) Frame() int { return f.Blank + f.Size }

type formKey struct {
	blank       *Cell
	size, depth int
}

// IsSparse reports whether a record has cells only for the fields that are set.
func (c Cell) IsSparse() bool { return c.Word>>32 != 0 }

// Frame returns the index of the first of a record's cells, which follow in the order of its fields.
//
// The frame is for reading, and it stays valid while the records inside it are read. Reading any other record may
// overwrite it. So keep the record's cell and call Frame again, or use Field, which overwrites nothing.
func (t *Tape) Frame(record Cell) int {
	if record.IsSparse() {
		return t.expand(record)
	}
	return int(record.Word)
}

// Field returns one field of a record.
func (t *Tape) Field(record Cell, field int) Cell { return t.Cells[t.Index(record, field)] }

// Index returns where one field of a record is on the tape. The cell may be changed only if the field is set.
func (t *Tape) Index(record Cell, field int) int {
	if record.IsSparse() {
		return t.search(record, field)
	}
	return int(record.Word) + field
}

// FormOf returns the form of a sparse record.
func (t *Tape) FormOf(record Cell) Form {
	header := int(uint32(record.Word))
	word := t.Cells[header].Word
	return Form{Blank: header - int(word>>32), Size: int(uint32(word))}
}

// pairs returns where a sparse record's indexes and values start and end.
func (c Cell) pairs() (start, end int) {
	header := int(uint32(c.Word))
	return header + 1, header + int(c.Word>>32)
}

func (t *Tape) search(record Cell, field int) int {
	start, end := record.pairs()
	at := start + 2*sort.Search((end-start)/2, func(i int) bool { return int(t.Cells[start+2*i].Word) >= field })
	if at < end && int(t.Cells[at].Word) == field {
		return at + 1
	}
	return t.FormOf(record).Blank + field
}

func (t *Tape) expand(record Cell) int {
	form := t.FormOf(record)
	frame := t.Clear(form)
	start, end := record.pairs()
	for at := start; at < end; at += 2 {
		t.Cells[frame+int(t.Cells[at].Word)] = t.Cells[at+1]
	}
	if !t.Noting {
		return frame
	}
	for field := range form.Size {
		if start < end && int(t.Cells[start].Word) == field {
			t.Notes[frame+field] = t.Notes[start+1]
			start += 2
		} else {
			t.Notes[frame+field] = t.Notes[frame+field-1] + 1
		}
	}
	return frame
}

// WantsSparse reports whether a decoder should build its next nested record, of so many fields, in a Form.
func (t *Tape) WantsSparse(size int) bool {
	if t.Eager {
		return len(t.Cells) > 0 && size > widestFixed
	}
	return len(t.Cells) >= sparseFrom && size >= Wide
}

// Form returns the form in which a decoder builds its next record. blank has the unset fields, or is nil if those are null.
// Records that enclose each other must differ in depth.
func (t *Tape) Form(blank []Cell, size, depth int) Form {
	t.fields += size
	if t.fields > MaxFields {
		t.room = 0 // so that Fits looks at the limits
	}
	key := formKey{size: size, depth: depth}
	if blank != nil {
		key.blank = &blank[0]
	}
	form, found := t.forms[key]
	if found {
		return form
	}
	form = t.NewForm(size)
	copy(t.Cells[form.Blank:], blank)
	if t.forms == nil {
		t.forms = map[formKey]Form{}
	}
	t.forms[key] = form
	return form
}

// NewForm adds a form whose unset fields are null.
func (t *Tape) NewForm(size int) Form {
	form := Form{Blank: len(t.Cells), Size: size}
	t.Cells = append(t.Cells, make([]Cell, 2*size)...)
	return form
}

// Clear unsets every field in a form's frame, and returns that frame. Fill it, and then call Store.
func (t *Tape) Clear(form Form) (frame int) {
	frame = form.Frame()
	copy(t.Cells[frame:], t.Cells[form.Blank:frame])
	return frame
}

// Store copies the record in a form's frame to the end of the tape, and returns its cell.
func (t *Tape) Store(form Form) Cell {
	frame := form.Frame()
	header := len(t.Cells)
	t.Cells = append(t.Cells, Cell{Word: uint64(header-form.Blank)<<32 | uint64(form.Size)})
	blank := t.Cells[form.Blank:frame]
	for field, cell := range t.Cells[frame:][:len(blank)] {
		if cell == blank[field] && (!t.Noting || t.noteFollows(frame, field)) {
			continue
		}
		if len(t.Cells)-header+2 > form.Size {
			t.Cells = t.Cells[:header]
			return t.StoreDense(form)
		}
		t.Cells = append(t.Cells, Cell{Word: uint64(field)}, cell)
		t.copyNotes(len(t.Cells)-1, frame+field, 1)
	}
	return Cell{Kind: model.Record, Word: uint64(len(t.Cells)-header)<<32 | uint64(header)}
}

// StoreDense is Store for a record that needs a frame of its own, in which any field can be changed.
func (t *Tape) StoreDense(form Form) Cell {
	frame := t.NewFrame(t.Cells[form.Frame():][:form.Size])
	t.copyNotes(frame, form.Frame(), form.Size)
	return Signed(model.Record, int64(frame))
}

// noteFollows reports that a field starts one byte after the one before it, as it does after an Avro null. Such a note is not stored.
func (t *Tape) noteFollows(frame, field int) bool {
	t.GrowNotes()
	return field > 0 && t.Notes[frame+field] == t.Notes[frame+field-1]+1
}

func (t *Tape) copyNotes(to, from, count int) {
	if t.Noting {
		t.GrowNotes()
		copy(t.Notes[to:], t.Notes[from:from+count])
	}
}
