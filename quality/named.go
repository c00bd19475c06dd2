package quality

import (
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// maxValueBytes is the length to which a top value, or a value in a group's key, is cut.
const maxValueBytes = 128

// picked holds a batch's values of a named column, until they go into its sketches.
type picked struct {
	hashes  []uint64
	numbers []float64
	// texts has each value after a byte with its length.
	texts []byte
}

// scalar returns the cell that a route leads to, or null if a list is in the way or it is no scalar.
func (r route) scalar(t *tape.Tape) tape.Cell {
	cell := tape.Cell{Kind: model.Record}
	for _, index := range r {
		if cell.Kind != model.Record {
			return tape.Cell{}
		}
		cell = t.Field(cell, index)
	}
	if cell.Kind == model.Record || cell.Kind == model.List {
		return tape.Cell{}
	}
	return cell
}

// pick takes each scalar that the rest of a route leads to from cell.
func (t *Tally) pick(into *picked, named *namedColumn, record *tape.Tape, cell tape.Cell, rest route) {
	switch {
	case cell.Kind == model.List:
		for at := cell.First(); at != 0; at = record.Cells[at].Next() {
			t.pick(into, named, record, record.Cells[at], rest)
		}
		return
	case cell.Kind == model.Record && len(rest) > 0:
		t.pick(into, named, record, record.Field(cell, rest[0]), rest[1:])
		return
	case cell.Kind == model.Null || cell.Kind == model.Record || len(rest) > 0:
		return
	}
	if named.quantiles {
		if value, ok := numberOf(readNumber(&record.Buffers, cell)); ok {
			into.numbers = append(into.numbers, value)
			t.pickedBytes += 8
		}
	}
	if !named.distinct && !named.top {
		return
	}
	t.text = record.AppendText(t.text[:0], cell)
	if named.distinct {
		into.hashes = append(into.hashes, xxhash.Sum64(t.text))
		t.pickedBytes += 8
	}
	if named.top {
		text := shorten(t.text)
		into.texts = append(append(into.texts, byte(len(text))), text...)
		t.pickedBytes += 1 + len(text)
	}
}

func shorten(text []byte) []byte {
	if len(text) <= maxValueBytes {
		return text
	}
	end := maxValueBytes
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// groupOf spells a record's group as a JSON object.
func (t *Tally) groupOf(plan *Plan, record *tape.Tape) []byte {
	key := t.group[:0]
	key = append(key, '{')
	for i, at := range plan.groupBy {
		t.text = append(t.text[:0], plan.profiler.config.GroupBy[i]...)
		key = append(tape.AppendQuoted(key, t.text), ':')
		if cell := at.scalar(record); cell.Kind == model.Null {
			key = append(key, "null"...)
		} else {
			t.text = record.AppendText(t.text[:0], cell)
			key = tape.AppendQuoted(key, shorten(t.text))
		}
		key = append(key, ',')
	}
	t.group = key
	key[len(key)-1] = '}'
	return key
}
