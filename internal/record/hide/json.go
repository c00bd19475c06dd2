package hide

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

var anyJSON = model.Scalar(model.JSON)

// json applies the rules that reach into a value that is kept as text. Unlike the rest, it allocates.
func (c *copier) json(at place, cell tape.Cell) tape.Cell {
	text, ok := c.appendDocument(c.tape.Scratch(), c.tape.Bytes(cell), at)
	if !ok {
		return tape.Cell{}
	}
	return c.tape.Keep(cell.Kind, text)
}

// startsLikeJSON reports a string that may hold fields, as a database's JSON column does in many producers' records.
func startsLikeJSON(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) > 0 && (text[0] == '{' || text[0] == '[')
}

// appendDocument applies the rules to JSON text. It withholds text that is not exactly one JSON value.
func (c *copier) appendDocument(dst, text []byte, at place) (_ []byte, ok bool) {
	decoder := jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true))
	dst, err := c.appendJSON(dst, decoder, at)
	ok = err == nil && len(bytes.TrimSpace(text[decoder.InputOffset():])) == 0
	c.withheld = c.withheld || !ok
	return dst, ok
}

// appendString applies the rules to the JSON in a quoted string. It withholds other text that may hold what is hidden.
func (c *copier) appendString(dst []byte, quoted jsontext.Value, at place) ([]byte, error) {
	text, err := jsontext.AppendUnquote(nil, quoted)
	switch {
	case err != nil:
		return nil, err
	case startsLikeJSON(text):
		if text, ok := c.appendDocument(nil, text, at); ok {
			return tape.AppendQuoted(dst, text), nil
		}
	case len(text) == 0 || len(c.hiddenBelow(at)) == 0:
		return append(dst, quoted...), nil
	}
	c.withheld = true
	return append(dst, "null"...), nil
}

func (c *copier) appendJSON(dst []byte, decoder *jsontext.Decoder, at place) ([]byte, error) {
	if kind := decoder.PeekKind(); (kind == '{' || kind == '[') && at.hasRules() {
		return c.appendMembers(dst, decoder, at, byte(kind))
	}
	value, err := decoder.ReadValue()
	switch {
	case err != nil:
		return nil, err
	case at.hidesByDefault() || value.Kind() == 'n':
		return append(dst, "null"...), nil
	case !at.hashed && value.Kind() == '"' && at.hasRules():
		return c.appendString(dst, value, at)
	case !at.hashed:
		return append(dst, value...), nil
	case value.Kind() == '"':
		value, err = jsontext.AppendUnquote(nil, value)
	}
	var text tape.Tape
	text.Reset(value, nil)
	return append(c.Key.AppendHash(append(dst, '"'), &text, tape.Span(model.String, tape.InRecord, 0, len(value))), '"'), err
}

func (c *copier) appendMembers(dst []byte, decoder *jsontext.Decoder, at place, opening byte) ([]byte, error) {
	_, err := decoder.ReadToken()
	dst = append(dst, opening)
	closing := opening + ']' - '['
	opened := len(dst)
	for err == nil && byte(decoder.PeekKind()) != closing {
		inner := at
		name := ""
		if opening == '{' {
			token, err := decoder.ReadToken()
			if err != nil {
				return nil, err
			}
			var dropped bool
			name = token.String()
			if inner, dropped = c.enter(at, jsonKey(name)); dropped || c.hidesAll(inner) {
				if err := decoder.SkipValue(); err != nil {
					return nil, err
				}
				continue
			}
		}
		if len(dst) > opened {
			dst = append(dst, ',')
		}
		if opening == '{' {
			dst = append(tape.AppendQuoted(dst, name), ':')
		}
		dst, err = c.appendJSON(dst, decoder, inner)
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return append(dst, closing), err
}
