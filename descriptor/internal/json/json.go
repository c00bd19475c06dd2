// Package json decodes JSON records onto a tape: by a JSON Schema, by the schema
// in Kafka Connect's envelope, or by keys learned from the records themselves.
//
// JSON says what each value is, and so do the cells. A field's type decides its
// column; a value of another kind or shape keeps its own, and the row writer
// converts it exactly or not at all.
package json

import (
	"bytes"
	"errors"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// Options shape a decoder's type.
type Options struct {
	// MaxColumns caps the keys that a schemaless decoder learns, nested ones included.
	// Zero means BigQuery's limit.
	MaxColumns int
	// AsJSON has the dotted paths of fields to keep whole.
	AsJSON []string
	// Extended has a schemaless decoder read MongoDB's extended JSON.
	Extended bool
}

const (
	// valueField holds a value that needs a record around it.
	valueField = "value"
	// originalPath is where the text of a mended record is rescued. No key has this path.
	originalPath = "#original"
)

var (
	byteOrderMark = []byte("\uFEFF")

	errNoObject = fault.Record(fault.InvalidValue, "the record is not a JSON object, as its schema says it is")
)

// Decoder decodes the records of one type. It is immutable.
type Decoder struct {
	root *node
	typ  *model.Type
	// wraps marks a schema whose own root is the field valueField.
	wraps bool
	// mayList marks a JSON Schema of an object, of which a record may have several.
	mayList bool
	// learner is nil when there is a schema.
	learner *learner
	// source is set for a JSON Schema.
	source source
}

// newDecoder makes the decoder for a schema's root.
func newDecoder(root *node, opts Options) *Decoder {
	wraps := root.kind != object || root.convert != nil
	if wraps {
		wrapper := &node{kind: object, name: root.name}
		wrapper.add(valueField, "", root)
		root = wrapper
	}
	for _, path := range opts.AsJSON {
		root = root.keepingWhole(path, tape.MaxDepth)
	}
	return &Decoder{root: root, typ: describe(root), wraps: wraps}
}

// Type describes the decoded records.
func (d *Decoder) Type() *model.Type { return d.typ }

// Decode fills the tape with one record. JSON lines are read as an array of them. Only a schemaless decoder sets Unknown.
//
// BigQuery can store neither a repeated key nor half a surrogate pair. A record
// with one is read as the last value of each key and with U+FFFD, and its text is rescued.
func (d *Decoder) Decode(t *tape.Tape, body []byte) error {
	t.Reset(body, nil)
	if len(body) > tape.MaxRecordBytes {
		return tape.ErrTooLong
	}
	s := d.scan(t, body)
	err := d.record(&s)
	isLines := errors.Is(err, errLines)
	if isLines {
		s = d.scan(t, restart(t, body, true))
		err = d.record(&s)
	}
	if err != nil || !s.flawed {
		return err
	}

	mended := restart(t, body, isLines)
	s = d.scan(t, mended)
	s.mending = true
	if err := s.skip(); err != nil {
		return err
	}
	s = d.scan(t, mended)
	if err := d.record(&s); err != nil {
		return err
	}
	t.Path = append(t.Path[:0], originalPath...)
	t.BeginUnmapped(t.Path)
	t.Unmapped = tape.AppendQuoted(t.Unmapped, body)
	return nil
}

// scan starts on a record that is the tape's.
func (d *Decoder) scan(t *tape.Tape, body []byte) scanner {
	t.Indexes = t.Indexes[:0]
	t.Path = t.Path[:0]
	s := scanner{tape: t, text: body, learner: d.learner}
	if bytes.HasPrefix(body, byteOrderMark) {
		s.pos = len(byteOrderMark)
	}
	return s
}

func (d *Decoder) record(s *scanner) error {
	var err error
	switch {
	case s.peek() == '{' && !d.wraps:
		var root tape.Cell
		root, err = s.object(d.root, true)
		s.tape.Undeclared = root.HasUndeclared()
	case s.peek() == '{' && d.readsArrays():
		return errLines // of which there may be just one
	case d.mayList && s.opensObjects():
		return ErrList
	case d.wraps || d.learner != nil:
		err = s.wrapped(d.root)
	default:
		if err = s.skip(); err == nil {
			err = errNoObject
		}
	}
	if err != nil {
		return err
	}
	end := s.pos
	if !s.atEnd() {
		return d.afterValue(s, end)
	}
	if s.tape.Full() {
		return tape.ErrTooManyValues
	}
	return nil
}
