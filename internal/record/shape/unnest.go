// Package shape changes a record's form on its tape: it unnests a list, adds computed fields, and flattens records.
//
// Each step compiles into a type and a way to copy cells, so the rest of weir sees just another record.
package shape

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// Box is the field that holds a record which is a list.
const Box = "value"

// Unnest replaces each list on a path by one of its elements. It is immutable.
type Unnest struct {
	// Type describes the record with one element in place of each list.
	Type  *model.Type
	steps []unnestStep
}

type unnestStep struct {
	name string
	// cell is the field's place among the size fields of its record.
	cell, size int
}

// NewUnnest follows a dotted path as far as the type has it.
func NewUnnest(record *model.Type, path string) *Unnest {
	u := new(Unnest)
	u.Type = u.follow(record, path)
	return u
}

func (u *Unnest) follow(record *model.Type, path string) *model.Type {
	cell := slices.IndexFunc(record.Fields, func(f *model.Field) bool { return path == f.Name || strings.HasPrefix(path, f.Name+".") })
	if cell < 0 || path == "" {
		return record
	}
	field := *record.Fields[cell]
	u.steps = append(u.steps, unnestStep{field.Name, cell, len(record.Fields)})
	if field.Repeated {
		field.Source = field.Name + model.ListMark
	}
	field.Nullable = field.Nullable || field.Repeated
	field.Repeated = false
	field.Type = u.follow(field.Type, path[min(len(field.Name)+1, len(path)):])
	changed := *record
	changed.Fields = slices.Clone(record.Fields)
	changed.Fields[cell] = &field
	return &changed
}

// Cursor is the working memory for unnesting, for one goroutine. The zero value is ready.
type Cursor struct {
	tape     *tape.Tape
	see      func() error
	unmapped unmappedByElement
}

// Each calls see once for each row, while the tape holds that row as a record of the Unnest's Type. An empty or absent
// list gives one row. What see adds to the tape is taken off again, and in the end the tape is as it was.
func (c *Cursor) Each(u *Unnest, t *tape.Tape, see func() error) error {
	c.tape = t
	c.see = see
	c.unmapped.sort(t, u.steps)
	defer c.unmapped.restore(t)
	return c.within(0, u.steps)
}

// within goes through the elements at the first step, in a frame that may be written to.
func (c *Cursor) within(frame int, steps []unnestStep) error {
	t := c.tape
	if len(steps) == 0 {
		c.unmapped.narrow(t)
		return c.see()
	}
	at := frame + steps[0].cell
	whole := t.Cells[at]
	defer func() { t.Cells[at] = whole }()
	defer c.unmapped.leave(c.unmapped.enter(steps[0].name))
	switch {
	case whole.Kind == model.JSON && bytes.HasPrefix(bytes.TrimSpace(t.Bytes(whole)), []byte("[")):
		return c.eachInText(at, whole)
	case whole.Kind != model.List:
		return c.with(at, whole, -1, steps[1:])
	case whole.Len() == 0:
		return c.with(at, tape.Cell{}, -1, nil)
	}
	for index, next := 0, whole.First(); next != 0; index++ {
		element := t.Cells[next]
		next = element.Next()
		element.Link = 0
		if err := c.with(at, element, index, steps[1:]); err != nil {
			return err
		}
	}
	return nil
}

// with puts a value in a cell, and goes on along the path. index is the value's place in its list, or -1.
func (c *Cursor) with(at int, value tape.Cell, index int, rest []unnestStep) error {
	t := c.tape
	defer t.Rewind(t.Mark())
	defer c.unmapped.leave(c.unmapped.enterElement(index))
	if value.Kind != model.Record || len(rest) == 0 {
		t.Cells[at] = value
		return c.within(0, nil)
	}
	// The record's own frame may be shared with others, so its copy takes the element.
	from := t.Frame(value)
	frame := t.NewFrame(t.Cells[from : from+rest[0].size])
	t.Cells[at] = tape.Signed(model.Record, int64(frame))
	return c.within(frame, rest)
}

// eachInText is for an array that was kept as JSON, whose elements are JSON too.
func (c *Cursor) eachInText(at int, array tape.Cell) error {
	text := c.tape.Bytes(array)
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if _, err := decoder.ReadToken(); err != nil || decoder.PeekKind() == ']' {
		return c.with(at, tape.Cell{}, -1, nil)
	}
	for decoder.PeekKind() != ']' {
		element, err := decoder.ReadValue()
		if err != nil {
			return fault.Record(fault.Undecodable, "the list to unnest is not valid JSON")
		}
		var cell tape.Cell
		end := array.Start() + int(decoder.InputOffset())
		if element.Kind() != 'n' {
			cell = tape.Span(model.JSON, array.Buffer, end-len(element), end)
		}
		if err := c.with(at, cell, -1, nil); err != nil {
			return err
		}
	}
	return nil
}
