package json

import (
	"bytes"
	"encoding/base64"

	"github.com/weir/weir/descriptor/internal/connect"
	"github.com/weir/weir/internal/record/decimal"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/record/timetext"
)

// conversion gives a cell its declared meaning. It passes on a cell of a kind that
// it does not expect, and a string that has no such meaning. The value's column judges those.
type conversion func(t *tape.Tape, cell tape.Cell) (tape.Cell, error)

func bytesLeaf() *node { return &node{typ: model.Scalar(model.Bytes), convert: fromBase64} }

func fromBase64(t *tape.Tape, cell tape.Cell) (tape.Cell, error) {
	if cell.Kind == model.String {
		if decoded, err := base64.StdEncoding.AppendDecode(t.Scratch(), t.Bytes(cell)); err == nil {
			cell = t.Keep(model.Bytes, decoded)
		}
	}
	return cell, nil
}

// timeLeaf reads text as a Timestamp, a Date or a Time. A date or a wall clock is in UTC.
func timeLeaf(kind model.Kind) *node {
	return &node{typ: model.Scalar(kind), convert: func(t *tape.Tape, cell tape.Cell) (tape.Cell, error) {
		if cell.Kind != model.String {
			return cell, nil
		}
		text := t.Bytes(cell)
		if kind == model.Time {
			// RFC 3339 gives a time of day a zone. TIME has none, so it can stand only for UTC.
			text = bytes.TrimSuffix(bytes.TrimRight(text, "Zz"), []byte("+00:00"))
		}
		count, found := timetext.Parse(text)
		fits := found != model.Null && (found == model.Time) == (kind == model.Time)
		if kind == model.Date {
			fits = fits && count%model.MicrosPerDay == 0
			count /= model.MicrosPerDay
		}
		if !fits {
			return cell, nil
		}
		if kind == model.Timestamp && found != kind {
			return tape.Signed(kind, count).WithoutZone(), nil
		}
		return tape.Signed(kind, count), nil
	}}
}

// withLogical returns n with the meaning of Connect's or Debezium's logical type, if the name is one.
func withLogical(n *node, name string, parameters map[string]string) *node {
	if name == "" || n.repeats() {
		return n
	}
	underlying := n.typ
	if underlying == nil {
		underlying = &model.Type{Kind: model.Record}
		for _, f := range n.fields {
			if f.node.typ == nil {
				return n
			}
			underlying.Fields = append(underlying.Fields, &model.Field{Name: f.name, Type: f.node.typ})
		}
	}
	logical := connect.Lookup(name, parameters, underlying)
	if logical == nil {
		return n
	}
	meant := *n
	meant.typ = logical.Type
	meant.convert = func(t *tape.Tape, cell tape.Cell) (tape.Cell, error) {
		switch isText := cell.Kind == model.Number || cell.Kind == model.Decimal; {
		case underlying.Kind == model.Bytes && cell.Kind == model.Number:
			return logical.Convert(t, cell)
		case underlying.Kind == model.Bytes:
			cell, _ = fromBase64(t, cell)
		case underlying.Kind == model.Int && isText:
			value, isNumber := decimal.Parse(t.Bytes(cell))
			count, isWhole := value.Int64()
			if !isNumber || !isWhole {
				cell.Kind = model.String
				return cell, nil
			}
			cell = tape.Signed(model.Int, count)
		}
		if cell.Kind != underlying.Kind {
			return cell, nil
		}
		return logical.Convert(t, cell)
	}
	return &meant
}
