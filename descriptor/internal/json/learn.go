package json

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
)

// learner holds what a schemaless decoder needs in order to learn more keys.
type learner struct {
	asJSON     []string
	isExtended bool
	// limit is the cap on columns, and room how many more it allows.
	limit, room int
}

// Schemaless returns a decoder that knows no keys yet.
func Schemaless(opts Options) *Decoder {
	root := &node{kind: object}
	room := min(cmp.Or(opts.MaxColumns, model.MaxColumns), model.MaxColumns)
	return &Decoder{root: root, typ: describe(root), learner: &learner{asJSON: slices.Clone(opts.AsJSON), isExtended: opts.Extended, limit: room, room: room}}
}

// wants reports whether a key that the object lacks, and whose value gives a type, is worth a new column.
func (l *learner) wants(n *node, name []byte) bool {
	return l.room > 0 && (!n.refusesIDs || !mayBeID(name))
}

// Learn returns a decoder that knows the samples' keys too, and sets Unknown for
// none of them. It returns d if there is nothing to add, or if d has a schema.
//
// A key takes its type from the column that it has in one of the tables, and else
// from all its values. Where the cap forces a choice, the most frequent keys win.
// Call Learn again, even with no samples, when the tables' columns have changed.
func (d *Decoder) Learn(samples [][]byte, columns ...[]*layout.Column) *Decoder {
	for again := d.learner != nil; again; {
		seen := d.survey(samples)
		l := learningRound{learner: *d.learner}
		root := &draft{known: d.root, isObject: true, isChosen: true, tables: columns}
		l.draftKeys(root, &seen.root)
		l.choose()
		grown := l.build(root)
		if !l.isChanged && !l.readsOtherwise {
			break
		}
		// If no key has changed, neither has the type.
		typ := d.typ
		if l.isChanged {
			typ = describe(grown)
		}
		d = &Decoder{root: grown, typ: typ, learner: new(l.learner)}
		// A survey passes over the keys that its decoder does not want, and the new one may await some of them.
		again = len(samples) > 0
	}
	return d
}

// learningRound is the state of one call to Learn.
type learningRound struct {
	learner
	// isChanged says that the keys have changed, and readsOtherwise that only the way to read them has.
	isChanged, readsOtherwise bool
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
	// columnless are the new keys that have no column in any of the tables.
	columnless []string
	refusesIDs bool
	keepsText  bool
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
	matches := parent.tables.match(names, parent.parent == nil)
	for i := len(known.fields); i < len(names); i++ {
		if len(matches[i]) == 0 {
			parent.columnless = append(parent.columnless, names[i])
		}
	}
	spellings := map[*layout.Column]int{}
	for _, column := range slices.Concat(matches...) {
		spellings[column]++
	}
	// A key that shares its column may have to be rescued, in a record that has the other spelling too.
	mayTakeWhole := func(column *layout.Column) bool {
		return (column.Type == layout.JSON || column.Type == layout.Geography) && !column.Repeated || spellings[column] > 1
	}
	isNew := parent.known == nil && parent.typ == nil // and so was judged as a whole
	parent.refusesIDs = known.refusesIDs || !isNew && l.isFlooded(parent, seen, names[:len(known.fields)], parent.columnless)
	for i, columns := range matches {
		key := &draft{name: names[i], path: model.Path(parent.path, names[i]), parent: parent, level: parent.level + 1, tables: inside(columns)}
		key.keepsText = len(columns) < len(parent.tables) || slices.ContainsFunc(columns, mayTakeWhole)
		parent.keys = append(parent.keys, key)
		e := cmp.Or(seen.keys[key.name], &evidence{})
		switch f := known.byName[key.name]; {
		case f != nil && (len(columns) == 0 || f.node.hasShapeOf(decidingColumn(columns))):
			l.draftFromNode(key, f.node, e)
		case len(columns) > 0:
			// A known key comes here if another pod, or a person, gave it a column of another shape.
			key.isChosen = f != nil
			l.isChanged = true
			l.draftFromColumn(key, decidingColumn(columns), e)
		case !parent.refusesIDs || !mayBeID([]byte(key.name)):
			l.draftFromValues(key, e)
		}
	}
}

func (l *learningRound) draftFromNode(key *draft, known *node, e *evidence) {
	key.isChosen = true
	key.known = known
	if inner := known.inner(); inner != nil {
		key.known = inner
		key.isObject = true
		key.repeated = known.repeats()
		l.draftKeys(key, e)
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
	isWhole = isWhole || e.types == typeObject && l.hasDataForKeys(e) && !slices.ContainsFunc(l.asJSON, key.encloses)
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
			f := n.add(member.name, "", l.build(member))
			f.keepsText = member.keepsText && (member.isObject || member.repeated)
			if before := old.byName[f.name]; before != nil && before.keepsText != f.keepsText {
				l.readsOtherwise = true
			}
			names = append(names, member.name)
		}
	}
	if len(names) == 0 {
		n.typ = old.typ
	}
	n.refusesIDs = key.refusesIDs
	n.awaited = key.tables.awaited(names)
	n.strangers = strangersOf(key, old, n)
	if n.refusesIDs != old.refusesIDs || !maps.Equal(n.awaited, old.awaited) || !maps.Equal(n.strangers, old.strangers) {
		l.readsOtherwise = true
	}
	return n
}

// strangersOf returns the keys that an object must not ask about again, and counts them against its awaited names.
func strangersOf(key *draft, old, n *node) map[string]bool {
	names := slices.Concat(slices.Sorted(maps.Keys(old.strangers)), key.columnless)
	strangers := map[string]bool{}
	for i, columns := range key.tables.match(names, key.parent == nil) {
		folded := string(appendFolded(nil, []byte(names[i])))
		if len(columns) == 0 && n.byName[names[i]] == nil && !strangers[names[i]] && n.awaited[folded] > 0 {
			strangers[names[i]] = true
			n.awaited[folded]--
		}
	}
	return strangers
}
