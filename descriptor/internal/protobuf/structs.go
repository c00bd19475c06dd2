package protobuf

import (
	"math"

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

func jsonBy(render func(dst []byte, t *tape.Tape, frame int, asJava bool) []byte) func(*tape.Tape, *message, int) (tape.Cell, error) {
	return func(t *tape.Tape, _ *message, frame int) (tape.Cell, error) {
		return t.Keep(model.JSON, render(t.Scratch(), t, frame, false)), nil
	}
}

// appendStruct spells a Struct as JSON. With asJava it keeps the entries as they came, and spells them as Beast did.
func appendStruct(dst []byte, t *tape.Tape, frame int, asJava bool) []byte {
	if !asJava {
		entries.KeepLast(t, frame)
	}
	dst = append(dst, '{')
	for at := t.Cells[frame].First(); at != 0; at = t.Cells[at].Next() {
		entry := t.Frame(t.Cells[at])
		dst = append(appendString(dst, t.Bytes(t.Cells[entry]), asJava), ':')
		if value := t.Cells[entry+1]; value.Kind == model.Null {
			dst = append(dst, "null"...)
		} else {
			dst = appendValue(dst, t, t.Frame(value), asJava)
		}
		if t.Cells[at].Next() != 0 {
			dst = append(dst, ',')
		}
	}
	return append(dst, '}')
}

func appendListValue(dst []byte, t *tape.Tape, frame int, asJava bool) []byte {
	dst = append(dst, '[')
	for at := t.Cells[frame].First(); at != 0; at = t.Cells[at].Next() {
		dst = appendValue(dst, t, t.Frame(t.Cells[at]), asJava)
		if t.Cells[at].Next() != 0 {
			dst = append(dst, ',')
		}
	}
	return append(dst, ']')
}

func appendValue(dst []byte, t *tape.Tape, frame int, asJava bool) []byte {
	for member := numberValue; member <= listValue; member++ {
		switch cell := t.Cells[frame+member]; {
		case cell.Kind == model.Null:
		case member == structValue:
			return appendStruct(dst, t, t.Frame(cell), asJava)
		case member == listValue:
			return appendListValue(dst, t, t.Frame(cell), asJava)
		case cell.Kind == model.String:
			return appendString(dst, t.Bytes(cell), asJava)
		case asJava && cell.Kind == model.Float && !math.IsNaN(cell.Float()) && !math.IsInf(cell.Float(), 0):
			return appendJavaDouble(dst, cell.Float())
		default:
			return t.AppendJSON(dst, cell, nil, 0)
		}
	}
	return append(dst, "null"...)
}

func appendString(dst, text []byte, asJava bool) []byte {
	if asJava {
		return appendJavaString(dst, text)
	}
	return tape.AppendQuoted(dst, text)
}
