package expr

import (
	"bytes"
	"encoding/base64"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

var errDuration = &fault.Error{
	Class: fault.BadRecord, ID: fault.FilterFailed, Cause: &failure{place: "its end", reason: "no column holds a duration"},
	Remedy: "count it, as with .getSeconds()",
}

// Cell evaluates a selector, and puts the result on the input's tape, as a value of the field that Selector.Field gave.
func (ev *Evaluator) Cell(s *Selector, in *Input, field *model.Field) (tape.Cell, error) {
	ev.begin(in, s.locals)
	var cell tape.Cell
	v, err := s.pick(ev)
	switch {
	case err != nil:
	case v.kind < durationKind:
		cell = ev.scalarCell(&v, field.Type.Kind)
	default:
		cell, err = ev.store(v, field.Type, field.Repeated)
	}
	return cell, ev.end(s.locals, err)
}

func (ev *Evaluator) store(v value, typ *model.Type, repeated bool) (tape.Cell, error) {
	t := ev.in.Tape
	switch {
	case v.kind == durationKind && typ.Kind != model.Time:
		return tape.Cell{}, errDuration
	case v.kind <= durationKind:
		return ev.scalarCell(&v, typ.Kind), nil
	case v.kind == recordKind && v.typ == typ && !repeated:
		return tape.Cell{Kind: model.Record, Word: v.word}, nil
	case (v.kind == tapeListKind || v.kind == tapeMapKind) && v.typ == typ && repeated:
		return tape.Cell{Kind: model.List, Word: v.word << 32, Link: v.small}, nil
	case v.kind.isList() && repeated:
		return ev.storeList(v, typ)
	case v.kind == mapKind && typ.Kind == model.Record && !repeated:
		return ev.storeRecord(v, typ)
	}
	return t.Keep(model.JSON, ev.appendJSON(t.Scratch(), v)), nil
}

var cellKinds = [...]model.Kind{model.Null, model.Bool, model.Int, model.Uint, model.Float, model.Decimal, model.String, model.Bytes, model.Timestamp, model.Time}

// scalarCell goes by the kind that is wanted where CEL has one kind for several.
func (ev *Evaluator) scalarCell(v *value, wanted model.Kind) tape.Cell {
	t := ev.in.Tape
	micros := int64(v.word)*model.MicrosPerSecond + int64(v.small/1000)
	kind := cellKinds[v.kind]
	switch {
	case kind == model.Null:
		return tape.ExplicitNull
	case kind == model.Timestamp && wanted == model.Date:
		return tape.Signed(wanted, micros/model.MicrosPerDay)
	case kind == model.Timestamp && wanted == model.DateTime:
		return tape.Signed(wanted, micros)
	case kind == model.Timestamp:
		return tape.Signed(kind, micros)
	case kind == model.Time:
		return tape.Signed(kind, int64(v.word)/1000)
	case kind == model.Decimal && v.small == 0:
		return t.Keep(model.Number, append(t.Scratch(), v.text...))
	case kind >= model.String:
		return t.Keep(kind, append(t.Scratch(), v.text...))
	}
	return tape.Cell{Kind: kind, Word: v.word}
}

func (ev *Evaluator) storeList(list value, typ *model.Type) (tape.Cell, error) {
	t := ev.in.Tape
	at := t.NewFrame([]tape.Cell{{Kind: model.List}})
	for elements := ev.iterate(&list); elements.next() && ev.spend(itemCost+len(elements.value.text)/bytesPerStep); {
		cell, err := ev.store(elements.value, typ, false)
		if err != nil {
			return cell, err
		}
		t.Push(at, cell)
	}
	return t.Cells[at], nil
}

// storeRecord takes a map that the expression spells out, whose entries are the type's fields in order.
func (ev *Evaluator) storeRecord(entries value, typ *model.Type) (tape.Cell, error) {
	t := ev.in.Tape
	frame := t.Grow(len(typ.Fields))
	for i, field := range typ.Fields {
		cell, err := ev.store(entries.built.items[2*i+1], field.Type, field.Repeated)
		if err != nil {
			return cell, err
		}
		t.Cells[frame+i] = cell
	}
	return tape.Signed(model.Record, int64(frame)), nil
}

// appendJSON spells scalars as a table's JSON columns have them.
func (ev *Evaluator) appendJSON(dst []byte, v value) []byte {
	t := ev.in.Tape
	ev.spend(len(v.text) / bytesPerStep)
	switch {
	case v.kind == decimalKind && v.small != 0: // a JSON column would round it as a number
		return tape.AppendQuoted(dst, v.text)
	case v.kind == jsonArrayKind, v.kind == jsonObjectKind, v.kind == decimalKind:
		return append(dst, v.text...)
	case v.kind == stringKind:
		return tape.AppendQuoted(dst, v.text)
	case v.kind == bytesKind:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), bytesOf(v.text)), '"')
	case v.kind == durationKind:
		return t.AppendJSON(dst, tape.Signed(model.Float, int64(float(float64(int64(v.word))/1e9).word)), nil, 0)
	case v.kind < durationKind:
		return t.AppendJSON(dst, ev.scalarCell(&v, model.Null), nil, 0)
	}
	brackets := "[]"
	if v.kind.isMap() {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	opened := len(dst)
	for members := ev.iterate(&v); members.next() && ev.spend(itemCost); {
		if len(dst) > opened {
			dst = append(dst, ',')
		}
		if v.kind.isMap() {
			dst = append(ev.appendName(dst, members.key), ':')
		}
		dst = ev.appendJSON(dst, members.value)
	}
	return append(dst, brackets[1])
}

func (ev *Evaluator) appendName(dst []byte, key value) []byte {
	if key.kind == stringKind {
		return tape.AppendQuoted(dst, bytes.ToValidUTF8(bytesOf(key.text), []byte("\uFFFD")))
	}
	return tape.AppendQuoted(dst, ev.appendJSON(nil, key))
}
