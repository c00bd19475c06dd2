// Package hide decides which fields an output may see, and shows it no others.
//
// Rules and a record type compile into a View, which has a type of its own. A view
// copies a decoded record without what is hidden before any row is written. So
// rescued data and JSON, which are made from that copy, cannot hold what it lacks.
//
// What the rules cannot be applied to is left out: text that a path leads into and that is not
// JSON, an Any of an unknown type, and a new field that may be a hidden one under another name.
package hide

import "github.com/weir/weir/internal/record/model"

// Rules say what is hidden from one output. They name fields by dotted path, in any letter case,
// and by their own names or those of their columns.
type Rules struct {
	// Keep, if it is not empty, hides all that neither it nor Hash names.
	Keep, Drop, Hash []string
	// Sensitive fields, and those that have one of Tags, are hidden unless Allow or Hash names them.
	Sensitive, Tags, Allow []string
	// Key is needed for Hash.
	Key *Key
	// Boxed says that the root's field `value` stands for the whole record, as when that is an array. Paths then also start inside it.
	Boxed bool
	// Learned says that the type was inferred from records, of which some may have been arrays.
	Learned bool

	// history is what Across found in the type's other versions.
	history history
	// outer is set for the message in an Any, and says what holds for all its fields. depth counts the Anys around it.
	outer place
	depth int
	// pathsOnly leaves an Any alone unless a path leads into it.
	pathsOnly bool
}

// boxField names the field that holds a record which is no object, and the bytes of an Any.
const boxField = "value"

// Treatment is what an output sees of a field.
type Treatment uint8

// The treatments. In a list they apply to each element.
const (
	Shown   Treatment = iota // all of it
	Hidden                   // none of it
	Hashed                   // the hash of a value that is no record
	Partial                  // what its Node says of a record's fields, or of the keys in JSON
)

// Node is what an output sees of a record's fields. A nil Node shows them all.
// Nodes form a graph, with a cycle where the type has one.
type Node struct {
	source, seen *model.Type
	fields       []field
	// at is kept for JSON values, whose keys are only known, and matched against the rules, as each record comes.
	at place
	// guarded says that a rule hides something inside the value, so text that cannot be read as JSON is left out.
	guarded bool
	// packed is set for the bytes of an Any.
	packed *packed
}

type field struct {
	treatment Treatment
	node      *Node
}

// Field says how the field in a cell is treated. The Node is nil unless that is Partial.
func (n *Node) Field(cell int) (Treatment, *Node) {
	if n == nil {
		return Shown, nil
	}
	return n.fields[cell].treatment, n.fields[cell].node
}

// View is what one output sees of the records of one type. It is immutable. A nil View shows everything.
type View struct {
	rules *Rules
	root  *Node
}

// Root returns the node of the record's own fields.
func (v *View) Root() *Node {
	if v == nil {
		return nil
	}
	return v.root
}

// Key returns the key for what is Hashed.
func (v *View) Key() *Key {
	if v == nil {
		return nil
	}
	return v.rules.Key
}

// Type describes what the view leaves of records of the type that it was compiled for.
func (v *View) Type(source *model.Type) *model.Type {
	if v.Root() == nil {
		return source
	}
	return v.root.seen
}
