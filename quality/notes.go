package quality

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"
	"unsafe"
)

// A digest costs the same for one record as for a million. So a part begins as notes: the figures of its sheets,
// one after another, without the names of their columns and without sketches. Notes never leave the process.

// shape says what the figures of a plan's sheets are of.
type shape struct {
	columns         []label
	named           []namedColumn
	grouping, rules []string
	// parts counts those whose notes have this shape. While there are any, the shape's memory is
	// charged, since they keep it alive when its plan is gone. The profiler's mu guards it.
	parts int
}

func (s *shape) bytes() int64 {
	const pathBytes = 32
	return int64(cap(s.columns)) * int64(unsafe.Sizeof(label{})+pathBytes)
}

// maxNotes is the size past which a digest serves better.
func (s *shape) maxNotes() int { return 512 + 96*len(s.columns) + 1024*len(s.named) }

// note adds a sheet to a part's notes, and reports whether it could.
func (p *Profiler) note(own *part, s *sheet) bool {
	shape := s.plan.shape
	isNew := own.records == 0
	if !isNew && own.shape != shape || s.hasFailures() {
		return false
	}
	s.note = s.appendNote(s.note[:0])
	if len(own.notes)+len(s.note) > shape.maxNotes() {
		return false
	}
	own.notes = append(own.notes, s.note...)
	if isNew {
		own.shape = shape
		shape.parts++
		if shape.parts == 1 {
			p.chargeTopic(own.owner, shape.bytes())
		}
	}
	return true
}

func (p *Profiler) dropNotes(own *part) {
	own.notes = nil
	if own.shape == nil {
		return
	}
	own.shape.parts--
	if own.shape.parts == 0 {
		p.chargeTopic(own.owner, -own.shape.bytes())
	}
	own.shape = nil
}

// In a note, each column begins with one of these.
const (
	noValue = iota
	oneInteger
	oneFloat
	oneText
	wholeSummary
)

func (f *figures) appendNote(note []byte) []byte {
	w := wire{data: note}
	w.figures(f)
	note = w.data
	for i := range f.unpacked {
		note = f.unpacked[i].appendNote(note)
	}
	return note
}

func (s *summary) appendNote(note []byte) []byte {
	switch {
	case s.elements > 0 || s.count > 1:
	case s.count == 0:
		return append(note, noValue)
	case s.texts == 1:
		return binary.AppendVarint(append(note, oneText), s.textBytes)
	case !s.integers.isEmpty() && isModest(s.integers.min):
		return binary.AppendVarint(append(note, oneInteger), s.integers.min)
	case !s.floats.isEmpty():
		return binary.LittleEndian.AppendUint64(append(note, oneFloat), math.Float64bits(s.floats.min))
	}
	w := wire{data: append(note, wholeSummary)}
	w.summary(s)
	return w.data
}

// addNote adds one column of a note, and returns the rest of the note.
func (c *column) addNote(note []byte) []byte {
	form := note[0]
	note = note[1:]
	switch form {
	case noValue:
		return note
	case wholeSummary:
		noted := column{c.label, emptySummary}
		w := wire{data: note, reading: true}
		w.summary(&noted.summary)
		c.merge(&noted)
		return w.data
	case oneFloat:
		c.count++
		c.addFloat(math.Float64frombits(binary.LittleEndian.Uint64(note)))
		return note[8:]
	}
	value, size := binary.Varint(note)
	c.count++
	if form == oneText {
		c.addText(value)
		return note[size:]
	}
	base := float64(value)
	c.moments.merge(moments{count: 1, base: base, offset: float64(value - int64(base))}) // a large integer does not fit in a float
	c.integers.include(value, value)
	return note[size:]
}

// figures writes or reads all but the columns.
func (w *wire) figures(f *figures) {
	w.integers(&f.records, &f.untimed)
	f.group = w.bytes(f.group)
	f.delays = resized(f.delays, w.number(len(f.delays), math.MaxInt32))
	for i := range f.delays {
		run := &f.delays[i]
		run.bucket = uint32(w.number(int(run.bucket), math.MaxInt32))
		run.count = uint32(w.number(int(run.count), math.MaxInt32))
	}
	for i := range f.picked {
		values := &f.picked[i]
		values.texts = w.bytes(values.texts)
		values.numbers = resized(values.numbers, w.number(len(values.numbers), math.MaxInt32))
		for j := range values.numbers {
			w.floats(&values.numbers[j])
		}
		values.hashes = resized(values.hashes, w.number(len(values.hashes), math.MaxInt32))
		for j, hash := range values.hashes {
			signed := int64(hash)
			w.integers(&signed)
			values.hashes[j] = uint64(signed)
		}
	}
}

// resized keeps a list's memory where it can.
func resized[T any](list []T, n int) []T { return slices.Grow(list[:0], n)[:n] }

// hasColumns reports whether the table's first columns have these labels.
func (t *table) hasColumns(labels []label) bool {
	if len(t.columns) < len(labels) {
		return false
	}
	for i := range labels {
		if t.columns[i].label != labels[i] {
			return false
		}
	}
	return true
}

// spareFigures are only for reading notes. Their texts point into those, and must not be written to.
var spareFigures = sync.Pool{New: func() any { return new(figures) }}

func (d *digest) addNotes(shape *shape, notes []byte) {
	f := spareFigures.Get().(*figures)
	defer spareFigures.Put(f)
	f.picked = resized(f.picked, len(shape.named))
	for len(notes) > 0 {
		w := wire{data: notes, reading: true}
		w.figures(f)
		notes = w.data
		// The values go straight into the digest's columns if those are the same, and no group needs them too.
		columns := d.columns
		f.unpacked = f.unpacked[:0]
		if len(f.group) > 0 || !d.hasColumns(shape.columns) {
			for _, l := range shape.columns {
				f.unpacked = append(f.unpacked, column{l, emptySummary})
			}
			columns = f.unpacked
		}
		for i := range shape.columns {
			notes = columns[i].addNote(notes)
		}
		d.addFigures(shape, f)
	}
	for _, name := range shape.rules {
		d.rule(name)
	}
}
