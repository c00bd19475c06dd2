package protobuf

import (
	"github.com/weir/weir/descriptor/internal/entries"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// The cells of a google.protobuf.Value.
const (
	numberValue = iota + 1
	_           // string
	_           // bool
	structValue
	listValue
)

func jsonBy(render func(dst []byte, t *tape.Tape, frame int) []byte) func(*tape.Tape, *message, int) (tape.Cell, error) {
	return func(t *tape.Tape, _ *message, frame int) (tape.Cell, error) {
		return t.Keep(model.JSON, render(t.Scratch(), t, frame)), nil
	}
}

func appendStruct(dst []byte, t *tape.Tape, frame int) []byte {
	entries.KeepLast(t, frame)
	dst = append(dst, '{')
	for at := t.Cells[frame].First(); at != 0; at = t.Cells[at].Next() {
		entry := t.Cells[at].Frame()
		dst = append(tape.AppendQuoted(dst, t.Bytes(t.Cells[entry])), ':')
		if value := t.Cells[entry+1]; value.Kind == model.Null {
			dst = append(dst, "null"...)
		} else {
			dst = appendValue(dst, t, value.Frame())
		}
		if t.Cells[at].Next() != 0 {
			dst = append(dst, ',')
		}
	}
	return append(dst, '}')
}

func appendListValue(dst []byte, t *tape.Tape, frame int) []byte {
	dst = append(dst, '[')
	for at := t.Cells[frame].First(); at != 0; at = t.Cells[at].Next() {
		dst = appendValue(dst, t, t.Cells[at].Frame())
		if t.Cells[at].Next() != 0 {
			dst = append(dst, ',')
		}
	}
	return append(dst, ']')
}

func appendValue(dst []byte, t *tape.Tape, frame int) []byte {
	for member := numberValue; member <= listValue; member++ {
		switch cell := t.Cells[frame+member]; {
		case cell.Kind == model.Null:
		case member == structValue:
			return appendStruct(dst, t, cell.Frame())
		case member == listValue:
			return appendListValue(dst, t, cell.Frame())
		default:
			return t.AppendJSON(dst, cell, nil, 0)
		}
	}
	return append(dst, "null"...)
}
