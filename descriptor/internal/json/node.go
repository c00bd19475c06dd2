package json

import (
	"strings"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// nodeKind says which JSON values a node takes apart. Any other value becomes one cell.
type nodeKind uint8

const (
	leaf nodeKind = iota
	object
	array
	dictionary
)

// node is the plan for one place in a record. Nodes form a graph where a schema recurs.
type node struct {
	kind nodeKind
	// convert, if set, gives a cell that is not null its declared meaning.
	convert conversion
	// typ is set for a leaf, a conversion or a stand-in. The type of any other node follows from its parts.
	typ *model.Type
	// isText marks a leaf that a JSON Schema declares as a string, whatever its format.
	isText bool

	// These are set for an object.
	name, doc string
	fields    []*field
	byName    map[string]*field
	// awaited has the folded names of the tables' columns here, each with how many more keys may be learned for it.
	awaited map[string]int
	// strangers are the keys that fold like a column's name, and yet have no column.
	strangers map[string]bool
	// refusesIDs marks an object that was flooded with keys that are data.
	refusesIDs bool

	// element is an array's element, or a dictionary's value.
	element *node
	// key is a dictionary's key, when it is written as an array of pairs.
	key *node
}

// field is a key of an object.
type field struct {
	// lead is the key and colon as most producers write them.
	lead      lead
	cell      int
	node      *node
	name, doc string
	tags      tags
	// keepsText says that some table takes the key's value whole, in a JSON column or rescued.
	keepsText bool
}

func leafOf(kind model.Kind) *node { return &node{typ: model.Scalar(kind)} }

func (n *node) add(name, doc string, value *node) *field {
	f := &field{lead: leadOf(string(tape.AppendQuoted(nil, name)) + ":"), cell: len(n.fields), node: value, name: name, doc: doc}
	if n.byName == nil {
		n.byName = map[string]*field{}
	}
	n.fields = append(n.fields, f)
	n.byName[name] = f
	return f
}

func (n *node) repeats() bool { return n.kind == array || n.kind == dictionary }

// innermost looks through lists and maps. It gives nil for an element that is still being compiled.
func (n *node) innermost() *node {
	for depth := 0; depth < tape.MaxDepth && n != nil && n.repeats(); depth++ {
		n = n.element
	}
	return n
}

func (n *node) isJSON() bool { return n.kind == leaf && n.typ.Kind == model.JSON && n.convert == nil }

// hasScalarKeys reports whether a dictionary's entries can be sorted, and rendered as an object.
func (n *node) hasScalarKeys() bool {
	return n.key == nil || n.key.typ != nil && n.key.typ.Kind != model.JSON
}

// keepingWhole returns n with the field at path as JSON. It copies what it
// changes, since other paths may lead to the same nodes.
func (n *node) keepingWhole(path string, levels int) *node {
	changed := *n
	switch {
	case levels == 0 || n.convert != nil:
		return n
	case n.kind == dictionary && path == valueField:
		changed.element = leafOf(model.JSON)
	case n.repeats():
		inner := path
		found := true
		if n.kind == dictionary {
			inner, found = strings.CutPrefix(inner, valueField+".")
		}
		if found && n.element.repeats() {
			inner, found = strings.CutPrefix(inner, valueField+".")
		}
		if found {
			changed.element = n.element.keepingWhole(inner, levels-1)
		}
		if changed.element == n.element {
			return n
		}
	default:
		changed.fields = nil
		changed.byName = nil
		isChanged := false
		for _, f := range n.fields {
			value := f.node
			tags := f.tags
			if rest, found := strings.CutPrefix(path, f.name+"."); found {
				value = value.keepingWhole(rest, levels-1)
			} else if path == f.name {
				value = leafOf(model.JSON)
				tags.keys = f.declaredKeys()
			}
			changed.add(f.name, f.doc, value).tags = tags
			isChanged = isChanged || value != f.node
		}
		if !isChanged {
			return n
		}
	}
	return &changed
}

// describe returns the type of an object's records.
func describe(root *node) *model.Type {
	d := describer{types: map[*node]*model.Type{}, boxes: map[*node]*model.Type{}}
	return d.typeOf(root)
}

// describer makes each record type once, so that types recur where nodes do.
type describer struct{ types, boxes map[*node]*model.Type }

// fieldOf makes every field nullable: nothing checks that a required key is there.
func (d describer) fieldOf(name, doc string, n *node) *model.Field {
	return &model.Field{Name: name, Doc: doc, Type: d.typeOf(n), Repeated: n.repeats(), Nullable: true}
}

func (d describer) typeOf(n *node) *model.Type {
	switch {
	case n.typ != nil:
		return n.typ
	case n.kind == array:
		return d.elementOf(n.element)
	case d.types[n] != nil:
		return d.types[n]
	}
	record := &model.Type{Kind: model.Record, Name: n.name, Doc: n.doc}
	d.types[n] = record
	for _, f := range n.fields {
		described := d.fieldOf(f.name, f.doc, f.node)
		described.Tags = f.tags.on(f.node)
		described.Keys = f.tags.keys
		record.Fields = append(record.Fields, described)
	}
	if n.kind == dictionary {
		key := &model.Field{Name: "key", Type: model.Scalar(model.String)}
		if n.key != nil {
			key.Type = d.elementOf(n.key)
			key.Nullable = true
		}
		record.MapEntry = n.hasScalarKeys()
		record.Fields = []*model.Field{key, {Name: valueField, Type: d.elementOf(n.element), Nullable: true}}
	}
	return record
}

// elementOf boxes a list in a record, since BigQuery has no arrays of arrays.
func (d describer) elementOf(n *node) *model.Type {
	if !n.repeats() {
		return d.typeOf(n)
	}
	box := d.boxes[n]
	if box == nil {
		box = &model.Type{Kind: model.Record, Wrapper: true}
		d.boxes[n] = box
		box.Fields = []*model.Field{d.fieldOf(valueField, "", n)}
	}
	return box
}
