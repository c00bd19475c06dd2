package json

import (
	"github.com/weir/weir/internal/record/decimal"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/record/timetext"
)

// maxCandidates bounds the new keys that one survey holds. It is well above any table's columns.
const maxCandidates = 4 * model.MaxColumns

// evidence is what a sample shows of the values in one place.
type evidence struct {
	// types has what was seen. Only an array's elements count their nulls.
	types typeSet
	// typed says that a value had a boolean, a number or a string somewhere in it.
	typed bool
	// count is how often the key had a value.
	count int
	// objects is how many objects were here.
	objects int

	// Of numbers: whether one is too much for INT64, or for FLOAT64, and the digits that they need.
	beyondInt, beyondFloat, nonFinite bool
	wholeDigits, decimals             int
	// time is the kind of time that every string was, or Bytes if each was binary in extended JSON, or else String.
	time model.Kind

	elements *evidence
	names    []string
	keys     map[string]*evidence
}

// survey collects evidence on the keys that a decoder lacks. It reads only what has decoded, so it meets no error.
type survey struct {
	scanner
	root       evidence
	candidates int
}

func (d *Decoder) survey(samples [][]byte) *survey {
	v := &survey{}
	t := &tape.Tape{}
	for _, sample := range samples {
		if d.Decode(t, sample) != nil {
			continue
		}
		// The tape's record is the mended one, if it needed mending.
		v.scanner = d.scan(t, t.Buffers[tape.InRecord])
		if v.peek() == '{' {
			v.members(d.root, &v.root, 1)
		} else {
			v.member(d.root, &v.root, []byte(valueField), 1)
		}
	}
	return v
}

// members reads an object whose keys are at the given level. Its node is nil if it is new itself.
func (v *survey) members(n *node, e *evidence, level int) {
	e.objects++
	for more, _ := v.open('}'); more; more, _ = v.next('}') {
		name, _ := v.key()
		v.member(n, e, v.tape.Bytes(name), level)
	}
}

func (v *survey) member(n *node, e *evidence, name []byte, level int) {
	var known *field
	if n != nil {
		known = n.byName[string(name)]
	}
	child := e.keys[string(name)]
	switch {
	case known != nil && known.node.inner() == nil, known == nil && n != nil && !v.learner.wants(n, name) && !n.awaits(name, v.tape):
		v.rawValue()
	case v.peek() == 'n':
		// A null gives no type, but its key may have a column.
		if known == nil && child == nil && n != nil && n.awaits(name, v.tape) {
			e.add(string(name))
		}
		v.rawValue()
	case known != nil:
		if child == nil {
			child = e.add(string(name))
		}
		v.within(known.node, child, level)
	case child != nil:
		v.observe(child, level)
		e.typed = e.typed || child.typed
	case v.candidates >= maxCandidates && (n == nil || !n.awaits(name, v.tape)):
		v.rawValue()
	default:
		v.candidates++
		child = e.add(string(name))
		v.observe(child, level)
		e.typed = e.typed || child.typed
		// Keys that give no type may not crowd out those that do.
		if !child.typed && v.candidates > maxCandidates/2 && (n == nil || !n.awaits(name, v.tape)) {
			delete(e.keys, string(name))
			e.names = e.names[:len(e.names)-1]
			v.candidates--
		}
	}
}

func (e *evidence) add(name string) *evidence {
	if e.keys == nil {
		e.keys = map[string]*evidence{}
	}
	child := &evidence{}
	e.names = append(e.names, name)
	e.keys[name] = child
	return child
}

// inner returns the object that a learned node is or lists, or nil.
func (n *node) inner() *node {
	switch n.kind {
	case object:
		return n
	case array:
		return n.element.inner()
	default:
		return nil
	}
}

// within looks for new keys where the decoder takes a known key's value apart.
func (v *survey) within(n *node, e *evidence, level int) {
	if _, found := v.extended(); found {
		return
	}
	switch c := v.peek(); {
	case c == '{' && n.kind == object:
		v.members(n, e, level+1)
	case c == '[' && n.kind == array:
		for more, _ := v.open(']'); more; more, _ = v.next(']') {
			v.within(n.element, e, level)
		}
	default:
		v.rawValue()
	}
}

// observe reads the value of a new key.
func (v *survey) observe(e *evidence, level int) {
	e.count++
	if v.peek() != '[' {
		v.observeOne(e, level)
		return
	}
	e.types |= typeArray
	if e.elements == nil {
		e.elements = &evidence{}
	}
	for more, _ := v.open(']'); more; more, _ = v.next(']') {
		v.observeOne(e.elements, level)
	}
	e.typed = e.typed || e.elements.typed
}

func (v *survey) observeOne(e *evidence, level int) {
	if cell, found := v.extended(); found {
		e.noteScalar(v.tape, cell)
		return
	}
	switch c := v.peek(); {
	case c == '{' && level <= model.MaxRecordLevels:
		e.types |= typeObject
		v.members(nil, e, level+1)
	case c == '{' || c == '[':
		// No column can be this deep, or an array of arrays.
		e.types = typeAny
		_, _ = v.whole()
		e.typed = e.typed || v.sawScalar
	default:
		cell, _ := v.scalar(c)
		e.noteScalar(v.tape, cell)
	}
}

func (e *evidence) noteScalar(t *tape.Tape, cell tape.Cell) {
	e.typed = e.typed || cell.Kind != model.Null
	switch cell.Kind {
	case model.Null:
		e.types |= typeNull
	case model.Bool:
		e.types |= typeBoolean
	case model.String, model.Timestamp, model.Bytes:
		e.types |= typeString
		kind := cell.Kind
		if kind == model.String {
			_, kind = timetext.Parse(t.Bytes(cell))
		}
		// A clock alone is as likely a duration or a score.
		if kind == model.Null || kind == model.Time || e.time != model.Null && e.time != kind {
			kind = model.String
		}
		e.time = kind
	case model.Float:
		e.types |= typeNumber
		e.nonFinite = true
	case model.Int:
		const lastExactFloat = 1 << 53
		e.types |= typeInteger
		e.beyondFloat = e.beyondFloat || cell.Int() > lastExactFloat || cell.Int() < -lastExactFloat
		e.wholeDigits = max(e.wholeDigits, decimal.FromInt(cell.Int()).WholeDigits())
	default:
		text := t.Bytes(cell)
		typ := typeOfNumber(string(text))
		if string(text) == "-0" {
			typ = typeNumber
		}
		e.types |= typ
		e.beyondInt = e.beyondInt || typ == typeInteger
		e.beyondFloat = e.beyondFloat || typ == typeInteger || cell.Kind == model.Decimal
		value, fits := decimal.Parse(text)
		if !fits {
			e.wholeDigits = layout.BigNumericWholeDigits + 1
		}
		e.wholeDigits = max(e.wholeDigits, value.WholeDigits())
		e.decimals = max(e.decimals, value.Decimals())
	}
}

// scalarType returns the type that holds every value seen exactly, which may have to be JSON.
func (e *evidence) scalarType() *model.Type {
	switch isNumber := e.types == typeInteger || e.types == typeNumber; {
	case e.types == typeBoolean:
		return model.Scalar(model.Bool)
	case e.types == typeString:
		return model.Scalar(e.time)
	case e.types == typeInteger && !e.beyondInt:
		return model.Scalar(model.Int)
	case isNumber && !e.beyondFloat:
		return model.Scalar(model.Number)
	case !isNumber || e.nonFinite:
	case e.wholeDigits <= layout.NumericWholeDigits && e.decimals <= layout.NumericScale:
		return columnType(layout.Numeric)
	case e.wholeDigits <= layout.BigNumericWholeDigits && e.decimals <= layout.BigNumericScale:
		return columnType(layout.BigNumeric)
	}
	return model.Scalar(model.JSON)
}
