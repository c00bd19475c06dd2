package json

import (
	"bytes"
	"errors"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// ErrList says that a record has several of the objects that its JSON Schema describes. The decoder from Listed reads it.
var ErrList error = fault.Record(fault.InvalidValue, "the record is not a JSON object, as its schema says it is, but a list of them")

// errLines asks for the record to be read again as an array.
var errLines = errors.New("the record is JSON lines")

// Listed returns the decoder that puts a record's objects in the list `value`.
func (d *Decoder) Listed() *Decoder {
	root := &node{kind: object}
	root.add(valueField, "", &node{kind: array, element: d.root})
	return &Decoder{root: root, typ: model.ListOf(d.typ), wraps: true, source: source{d.source.text, d.source.references, true}}
}

// readsArrays reports whether the schema's own root is an array.
func (d *Decoder) readsArrays() bool { return d.wraps && d.root.fields[0].node.kind == array }

// afterValue says what to make of text that follows a record's first value, which ended at end.
func (d *Decoder) afterValue(s *scanner, end int) error {
	switch {
	case !bytes.ContainsAny(s.text[end:s.pos], "\r\n"):
	case d.learner != nil || d.readsArrays():
		return errLines
	case d.mayList:
		return ErrList
	}
	return s.expected("the end of the record, which holds one value")
}

// opensObjects reports whether the text is an array that starts with an object, or is empty.
func (s scanner) opensObjects() bool {
	return s.punctuation("[") && (s.peek() == '{' || s.peek() == ']')
}

// restart empties the tape, and gives it a copy of the record that may be changed. JSON lines become an array in the copy.
func restart(t *tape.Tape, body []byte, isLines bool) []byte {
	t.Reset(body, nil)
	text := t.Scratch()
	if isLines {
		text = appendAsArray(text, bytes.TrimPrefix(body, byteOrderMark))
	} else {
		text = append(text, body...)
	}
	t.Buffers[tape.InRecord] = t.Bytes(t.Keep(model.JSON, text))
	return t.Buffers[tape.InRecord]
}

// appendAsArray puts a comma in place of the line break after each value. It checks nothing
// else, since text that is not JSON lines gives an array that is not valid.
func appendAsArray(dst, lines []byte) []byte {
	start := len(dst) + 1
	dst = append(append(dst, '['), lines...)
	s := scanner{text: dst[start:]}
	for {
		s.rawValue()
		end := s.pos
		if s.atEnd() {
			return append(dst, ']')
		}
		lineBreak := bytes.IndexAny(s.text[end:s.pos], "\r\n")
		if lineBreak < 0 {
			s.text[s.pos] = 0 // whatever follows a value on its line must not pass for the array's own comma or bracket
			return dst
		}
		s.text[end+lineBreak] = ','
	}
}
