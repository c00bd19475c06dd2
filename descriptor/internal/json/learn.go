package json

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// learner holds what a schemaless decoder needs in order to learn more keys.
type learner struct {
	asJSON []string
	// room is how many more columns the cap allows.
	room int
}

// Schemaless returns a decoder that knows no keys yet.
func Schemaless(opts Options) *Decoder {
	root := &node{kind: object}
	room := min(cmp.Or(opts.MaxColumns, model.MaxColumns), model.MaxColumns)
	return &Decoder{root: root, typ: describe(root), learner: &learner{asJSON: slices.Clone(opts.AsJSON), room: room}}
}

// wants reports whether a key that the object lacks is worth learning. Past the cap
// only one with a column is: after a restart, other keys may have come first.
func (l *learner) wants(n *node, name []byte, t *tape.Tape) bool {
	if l.room > 0 || len(n.awaited) == 0 {
		return l.room > 0
	}
	grown := appendFolded(t.Path, name)
	t.Path = grown[:len(t.Path)]
	return n.awaited[string(grown[len(t.Path):])] > 0
}

// Learn returns a decoder that knows the samples' keys too, and sets Unknown for
// none of them. It returns d if there is nothing to add, or if d has a schema.
//
// A key takes its type from the column that it has in one of the tables, and else
// from all its values. Where the cap forces a choice, the most frequent keys win.
func (d *Decoder) Learn(samples [][]byte, columns ...[]*layout.Column) *Decoder {
	for again := d.learner != nil; again; {
		seen := d.survey(samples)
		l := learningRound{learner: *d.learner, wasFull: d.learner.room <= 0}
		root := &draft{known: d.root, isObject: true, isChosen: true, tables: columns}
		l.draftKeys(root, &seen.root)
		l.choose()
		if !l.isChanged {
			break
		}
		grown := l.build(root)
		d = &Decoder{root: grown, typ: describe(grown), learner: &learner{asJSON: l.asJSON, room: l.room}}
		again = seen.overflowed || l.room <= 0
	}
	return d
}

// learningRound is the state of one call to Learn.
type learningRound struct {
	learner
	wasFull, isChanged bool
	// candidates are the new keys that have no column yet, and hold no object.
	candidates []*draft
}

// draft is a key as the next decoder may have it.
type draft struct {
	name, path string
	parent     *draft
	level      int
	count      int
	isChosen   bool

	repeated, isObject bool
	// known is the present decoder's object or leaf, and nil for a new key.
	known *node
	// typ is a new leaf's, or stands in for a RECORD column's.
	typ    *model.Type
	keys   []*draft
	tables tables
	// answered are the keys that a full decoder asked about.
	answered []string
}

// draftKeys drafts an object's known keys, and after them the new ones that were seen.
func (l *learningRound) draftKeys(parent *draft, seen *evidence) {
	known := cmp.Or(parent.known, &node{})
	var names []string
	for _, f := range known.fields {
		names = append(names, f.name)
	}
	for _, name := range seen.names {
		if known.byName[name] == nil {
			names = append(names, name)
		}
	}
	for i, columns := range parent.tables.match(names, parent.parent == nil) {
		key := &draft{name: names[i], path: model.Path(parent.path, names[i]), parent: parent, level: parent.level + 1, tables: inside(columns)}
		parent.keys = append(parent.keys, key)
		e := cmp.Or(seen.keys[key.name], &evidence{})
		if f := known.byName[key.name]; f != nil {
			key.isChosen = true
			key.known = f.node
			if inner := f.node.inner(); inner != nil {
				key.known = inner
				key.isObject = true
				key.repeated = f.node.repeats()
				l.draftKeys(key, e)
			}
			continue
		}
		if len(columns) > 0 {
			l.draftFromColumn(key, decidingColumn(columns), e)
		} else {
			l.draftFromValues(key, e)
		}
		if l.wasFull && parent.known != nil && (e.typed || key.isChosen) {
			parent.answered = append(parent.answered, key.name)
			l.isChanged = true
		}
	}
}

func (l *learningRound) draftFromColumn(key *draft, column *layout.Column, e *evidence) {
	l.take(key)
	key.repeated = column.Repeated
	key.typ = columnType(column.Type)
	key.isObject = len(column.Fields) > 0
	if !key.isObject {
		return
	}
	key.typ = standIn(column)
	if key.repeated {
		e = cmp.Or(e.elements, &evidence{})
	}
	l.draftKeys(key, e)
}

func (l *learningRound) draftFromValues(key *draft, e *evidence) {
	isWhole := slices.Contains(l.asJSON, key.path)
	if !isWhole && !e.typed && !slices.ContainsFunc(l.asJSON, key.encloses) {
		return
	}
	key.count = e.count
	key.repeated = e.types == typeArray
	if key.repeated {
		e = e.elements
	}
	key.isObject = e.types == typeObject && !isWhole
	if key.isObject {
		l.draftKeys(key, e)
		return
	}
	key.typ = e.scalarType()
	if isWhole || key.typ.Kind == model.JSON {
		key.typ = model.Scalar(model.JSON)
		key.repeated = false
	}
	if isWhole || e.typed {
		l.candidates = append(l.candidates, key)
	}
}

func (d *draft) encloses(path string) bool {
	return len(path) > len(d.path) && path[:len(d.path)+1] == d.path+"."
}

// choose accepts candidates while there is room. As in a table, a RECORD gets its first field even past the cap.
func (l *learningRound) choose() {
	slices.SortStableFunc(l.candidates, func(a, b *draft) int { return cmp.Or(b.count-a.count, a.level-b.level) })
	for _, key := range l.candidates {
		if l.room > 0 {
			l.take(key)
		}
	}
}

func (l *learningRound) take(key *draft) {
	for ; !key.isChosen; key = key.parent {
		key.isChosen = true
		l.isChanged = true
		l.room--
	}
}

// build makes the node for a chosen key.
func (l *learningRound) build(key *draft) *node {
	n := cmp.Or(key.known, &node{typ: key.typ})
	if key.isObject {
		n = l.buildObject(key, n)
	}
	if key.repeated {
		return &node{kind: array, element: n}
	}
	return n
}

func (l *learningRound) buildObject(key *draft, old *node) *node {
	n := &node{kind: object}
	var names []string
	for _, member := range key.keys {
		if member.isChosen {
			n.add(member.name, "", l.build(member))
			names = append(names, member.name)
		}
	}
	if len(names) == 0 {
		n.typ = old.typ
	}
	switch {
	case l.room > 0:
	case l.wasFull && key.known != nil:
		// Counts only fall, so a full decoder asks a bounded number of times.
		n.awaited = maps.Clone(old.awaited)
		for _, name := range key.answered {
			n.awaited[string(appendFolded(nil, []byte(name)))]--
		}
	default:
		n.awaited = key.tables.unclaimed(names, key.parent == nil)
	}
	return n
}
