package constraint

import (
	"bytes"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/record/decimal"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// This file reads values alike, whether the tape has taken them apart or keeps them as JSON text.

// Kinds is a set of the kinds of cells.
type Kinds uint32

// A test sees these kinds in place of the tape's that mean several things.
const (
	absent = model.List + 1 + iota
	entries
	objectText
	arrayText
)

// The sets.
const (
	Absent  Kinds = 1 << absent
	Null    Kinds = 1 << model.Null
	Bools   Kinds = 1 << model.Bool
	Strings Kinds = 1 << model.String
	Records Kinds = 1 << model.Record
	// Integers are whole by their kind. The other Numbers may be by their value.
	Integers Kinds = 1<<model.Int | 1<<model.Uint
	Numbers  Kinds = Integers | 1<<model.Float | 1<<model.Decimal | 1<<model.Number
	Arrays   Kinds = 1<<model.List | 1<<arrayText
	// Maps are the objects whose members can all be listed.
	Maps    Kinds = 1<<entries | 1<<objectText
	Objects       = Records | Maps
	Any           = ^Kinds(0)
	Present       = Any &^ Absent
	Unset         = Absent | Null

	unsettled Kinds = Null | Records | 1<<model.List | 1<<model.JSON
)

// KindOf returns the set of one kind.
func KindOf(kind model.Kind) Kinds { return 1 << kind }

func (k Kinds) has(kind model.Kind) bool { return k>>(kind&31)&1 != 0 }

const whiteSpace = " \t\r\n"

// settle gives a cell the kind that tests go by.
func (c *Checker) settle(n *Node, value tape.Cell) tape.Cell {
	if n.Boxed && value.Kind == model.Record {
		value = c.tape.Field(value, 0)
	}
	switch {
	case value.IsAbsent():
		value.Kind = absent
	case value.IsEmptyList():
		value = tape.Cell{Kind: model.List}
	case value.Kind == model.JSON:
		text := c.tape.Bytes(value)
		end := int(uint32(value.Word)) - (len(text) - len(bytes.TrimRight(text, whiteSpace)))
		return c.fromJSON(tape.Span(model.JSON, value.Buffer, end-len(bytes.Trim(text, whiteSpace)), end))
	}
	if n.IsMap && value.Kind == model.List {
		value.Kind = entries
	}
	return value
}

// unsettle gives a cell back the kind that it has on the tape.
func unsettle(value tape.Cell) tape.Cell {
	switch value.Kind {
	case absent:
		return tape.Cell{}
	case entries:
		value.Kind = model.List
	case objectText, arrayText:
		value.Kind = model.JSON
	}
	return value
}

// Text returns the bytes of a cell without a copy. They are valid while the record is checked.
func (c *Checker) Text(value tape.Cell) string {
	content := c.tape.Bytes(value)
	return unsafe.String(unsafe.SliceData(content), len(content))
}

// fromJSON takes a cell that spans one valid JSON value.
func (c *Checker) fromJSON(value tape.Cell) tape.Cell {
	text := c.tape.Bytes(value)
	switch {
	case len(text) == 0 || text[0] == 'n':
		return tape.ExplicitNull
	case text[0] == 't':
		return tape.Signed(model.Bool, 1)
	case text[0] == 'f':
		return tape.Signed(model.Bool, 0)
	case text[0] == '{':
		value.Kind = objectText
	case text[0] == '[':
		value.Kind = arrayText
	case text[0] != '"':
		value.Kind = model.Number
	case bytes.IndexByte(text, '\\') >= 0:
		unquoted, _ := jsontext.AppendUnquote(c.tape.Scratch(), text) // the decoder has checked it
		return c.tape.Keep(model.String, unquoted)
	default:
		start := int(value.Word >> 32)
		return tape.Span(model.String, value.Buffer, start+1, start+len(text)-1)
	}
	return value
}

// unquoteWide undoes the quotes that the decoder puts, in a copy of JSON text, around the numbers that BigQuery would round.
func (c *Checker) unquoteWide(value tape.Cell) tape.Cell {
	const floatDigits = 17
	if value.Buffer == tape.InScratch && value.Kind == model.String && value.Size() > floatDigits {
		if _, isNumber := decimal.Parse(c.tape.Bytes(value)); isNumber {
			value.Kind = model.Decimal
		}
	}
	return value
}

// cursor visits the elements of one of the Arrays, or the members of one of the Maps.
type cursor struct {
	over tape.Cell
	// at is the next element's cell, or the position in the text.
	at         int
	key, value tape.Cell
}

func iterate(container tape.Cell) cursor {
	if container.Kind == objectText || container.Kind == arrayText {
		return cursor{over: container, at: 1}
	}
	return cursor{over: container, at: container.First()}
}

func (c *Checker) next(cu *cursor) bool {
	c.steps--
	switch cu.over.Kind {
	case objectText:
		cu.key, _ = c.cut(cu)
		fallthrough
	case arrayText:
		value, found := c.cut(cu)
		cu.value = c.unquoteWide(value)
		return found && c.steps >= 0
	}
	if cu.at == 0 {
		return false
	}
	cu.value = c.tape.Cells[cu.at]
	cu.at = cu.value.Next()
	if cu.over.Kind == entries {
		cu.key = c.tape.Field(cu.value, 0)
		cu.value = c.tape.Field(cu.value, 1)
	}
	return true
}

// cut takes the next name or value from JSON text.
func (c *Checker) cut(cu *cursor) (_ tape.Cell, found bool) {
	text := c.Text(cu.over)
	token, rest := expr.CutJSON(text[cu.at : len(text)-1])
	cu.at = len(text) - 1 - len(rest)
	c.steps -= len(token) / bytesPerStep
	end := int(cu.over.Word>>32) + cu.at
	return c.fromJSON(tape.Span(model.JSON, cu.over.Buffer, end-len(token), end)), len(token) > 0
}

// Field is what a node for an object asks of one member.
type Field struct {
	Name string
	// Cell is its position in a record, or -1 if the type lacks it.
	Cell int
	Node *Node
}

// AddFields has some of an object's members checked. One that it lacks is Absent.
func (n *Node) AddFields(fields []Field) {
	if len(fields) == 0 {
		return
	}
	n.Add(Unnamed, Records, func(c *Checker, record tape.Cell) bool {
		passes := true
		for i := range fields {
			var value tape.Cell
			f := &fields[i]
			if f.Cell >= 0 {
				value = c.tape.Field(record, f.Cell)
			}
			// Most fields have one test for their kind or none, and pass. That is found here without a call of Run.
			switch steps := f.Node.steps; {
			case unsettled.has(value.Kind):
			case !f.Node.kinds.has(value.Kind):
				continue
			case len(steps) == 1 && steps[0].rule != Unnamed && steps[0].holds(c, value):
				continue
			}
			passes = c.Run(f.Node, value) && passes
		}
		return passes
	})
	slots := map[string]int{}
	for i, f := range fields {
		slots[f.Name] = i
	}
	n.Add(Unnamed, Maps, func(c *Checker, object tape.Cell) bool {
		base := len(c.found)
		for range fields {
			c.found = append(c.found, tape.Cell{})
		}
		for members := iterate(object); c.next(&members); {
			if slot, isWanted := slots[c.key(members.key)]; isWanted {
				c.found[base+slot] = members.value
			}
		}
		passes := true
		for _, f := range fields {
			passes = c.Run(f.Node, c.found[base+slots[f.Name]]) && passes
		}
		c.found = c.found[:base]
		return passes
	})
}

// key returns a member's name. Only Avro's and Protobuf's maps can have keys that are no text.
func (c *Checker) key(key tape.Cell) string {
	if key.Kind != model.String {
		return ""
	}
	return c.Text(key)
}

// Each returns a test that visits all the elements or members of a container. An element has no key.
func Each(holds func(c *Checker, index int, key, value tape.Cell) bool) Test {
	return func(c *Checker, container tape.Cell) bool {
		passes := true
		index := 0
		for members := iterate(container); c.next(&members); index++ {
			passes = holds(c, index, members.key, members.value) && passes
		}
		return passes
	}
}

// AddItems has every element or member's value checked by a node, which may be nil.
func (n *Node) AddItems(kinds Kinds, items *Node) {
	if items != nil {
		n.Add(Unnamed, kinds, func(c *Checker, container tape.Cell) bool {
			passes := true
			for members := iterate(container); c.next(&members); {
				passes = c.Run(items, members.value) && passes
			}
			return passes
		})
	}
}

// AddKeys has every key of a map checked by a node, which may be nil.
func (n *Node) AddKeys(keys *Node) {
	if keys != nil {
		n.Add(Unnamed, Maps, Each(func(c *Checker, _ int, key, _ tape.Cell) bool { return c.Run(keys, key) }))
	}
}

// Count counts the elements or members of a container that pass a node, which may be nil.
func (c *Checker) Count(container tape.Cell, n *Node) (count int) {
	if n == nil && container.Kind != objectText && container.Kind != arrayText {
		return container.Len()
	}
	for members := iterate(container); c.next(&members); {
		if c.Try(n, members.value) {
			count++
		}
	}
	return count
}

// InBox returns the node for a record whose only field is checked by another node, which may be nil.
func InBox(value *Node) *Node {
	if value == nil {
		return nil
	}
	box := new(Node)
	box.AddFields([]Field{{Node: value}})
	return box
}

// InList returns the node for a list whose elements are checked by another node, which may be nil.
func InList(each *Node) *Node {
	list := new(Node)
	list.AddItems(Arrays, each)
	return list.OrNil()
}
