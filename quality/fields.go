package quality

import (
	"math"
	"math/bits"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// addFields is the hot path: it runs for every record, and every record inside one.
func (s *sheet) addFields(t *tape.Tape, f *frame, at int) {
	for next := 0; next < f.quads; {
		cells := t.Cells[at+next*quadLanes : at+f.quads*quadLanes]
		done, left := addQuads(&s.quads[f.firstQuad+next], &cells[0], f.quads-next)
		for next += done; left != 0; left &= left - 1 {
			q := f.firstQuad + next - 1
			lane := bits.TrailingZeros32(left)
			column := s.plan.lanes[q*quadLanes+lane]
			cell := &cells[(done-1)*quadLanes+lane]
			s.addValue(t, column, cell)
			if cell.Kind == s.slots[column].kind {
				s.quads[q].start(lane, *cell)
			}
		}
	}
	for i := range f.decimals {
		field := &f.decimals[i]
		if cell := &t.Cells[at+field.cell]; cell.Kind != model.Number || !s.slots[field.column].addShort(t.Bytes(*cell)) {
			s.addValue(t, field.column, cell)
		}
	}
	for i := range f.fields {
		field := &f.fields[i]
		cell := &t.Cells[at+field.cell]
		a := &s.slots[field.column]
		next := 0
		if field.repeated && cell.Kind == model.List && cell.First() != 0 {
			a.elements += int64(cell.Len())
			cell = &t.Cells[cell.First()]
			next = cell.Next()
		} else if field.repeated && (cell.Kind == model.List || cell.Kind == model.Null) {
			continue
		} else if field.repeated { // JSON can bring a lone value where a list was expected
			a.elements++
		}
		for {
			switch {
			case cell.Kind == model.Record && field.frame != nil:
				a.count++
				s.addFields(t, field.frame, t.Frame(*cell))
			case cell.Kind == model.String && a.kind == model.String:
				a.addText(int64(cell.Size()))
			default:
				s.addValue(t, field.column, cell)
			}
			if next == 0 {
				break
			}
			cell = &t.Cells[next]
			next = t.Cells[next].Next()
		}
	}
}

func (s *sheet) addValue(t *tape.Tape, column int, cell *tape.Cell) {
	a := &s.slots[column]
	isDecimal := a.kind == model.Number || a.kind == model.Decimal
	switch {
	case cell.Kind == model.Null:
		return
	case isDecimal && (cell.Kind == model.Number || cell.Kind == model.Decimal):
		if value := parseFloat(t.Bytes(*cell)); isFinite(value) {
			a.addFloat(value)
			return
		}
	case isDecimal && cell.Kind == model.Int && math.Abs(float64(cell.Int())) < 1<<53:
		a.addFloat(float64(cell.Int()))
		return
	case a.kind == model.Timestamp && cell.Kind == model.String: // as schemaless JSON has its times
		if at := s.dates.read(&t.Buffers, *cell); at.Kind == model.Timestamp {
			a.addInteger(at.Int())
			return
		}
	case cell.Kind != a.kind:
	case a.kind == model.String || a.kind == model.Bytes:
		a.addText(int64(cell.Size()))
		return
	case a.kind == model.JSON:
		a.count++
		return
	case a.kind == model.Float:
		if isFinite(cell.Float()) {
			a.addFloat(cell.Float())
			return
		}
	case isModest(cell.Int()) && (a.kind != model.Uint || cell.Int() >= 0):
		a.addInteger(cell.Int())
		return
	}
	s.addOdd(t, column, *cell)
}

// addOdd adds a value that its column's slot cannot take. Mostly that is a JSON value of an unexpected kind.
func (s *sheet) addOdd(t *tape.Tape, column int, cell tape.Cell) {
	c := &s.unpack()[column]
	c.count++
	if isTime(c.kind) {
		cell = s.dates.read(&t.Buffers, cell)
	}
	switch {
	case cell.Kind == model.String || cell.Kind == model.Bytes:
		c.addText(int64(cell.Size()))
	case isTime(c.kind):
		if micros, ok := timeOf(cell); ok {
			c.addInteger(micros)
		}
	case cell.Kind == model.Int || cell.Kind == model.Bool || (cell.Kind == model.Uint && cell.Int() >= 0):
		c.addInteger(cell.Int())
	default:
		if value, ok := numberOf(readNumber(&t.Buffers, cell)); ok {
			c.addFloat(value)
		}
	}
}

// drain moves the figures in the sheet's quads and slots into its unpacked columns.
func (s *sheet) drain() {
	columns := s.unpack()
	for i := range s.slots {
		s.slots[i].drain(&columns[i].summary)
	}
	for i, column := range s.plan.lanes {
		if q := &s.quads[i/quadLanes]; q.count[i%quadLanes] > 0 {
			lane := q.slot(i % quadLanes)
			lane.drain(&columns[column].summary)
		}
	}
}
